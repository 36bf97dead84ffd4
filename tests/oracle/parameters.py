"""What the evaluator passes to a system. Each is made once a run, and reads `run.row`."""

import functools
import math
import operator
import struct
from fractions import Fraction

import numpy as np
import xxhash

from tests.ops import oracle
from tests.oracle.values import (
    FLOATS,
    INTEGERS,
    Failure,
    Number,
    Real,
    Vector,
    by_lane,
    checked_index,
    common_kind,
    compute,
    convert,
    stored,
)


def mix(digest, value):
    if isinstance(value, str):
        value = xxhash.xxh3_64_intdigest(value.encode())
    return xxhash.xxh3_64_intdigest(struct.pack("<QQ", digest, value))


class Parameter:
    def __init__(self, run, cls):
        self._run, self._world, self._cls = run, run.world, cls

    def _later(self, *effect):
        self._run.effects.append(functools.partial(*effect))


class Tick(Parameter):
    def __init__(self, run, _):
        self.index = Number("i64", run.world.tick)
        self.rate_hz = run.world.setup.tick_rate_hz
        self.dt = convert(1 / self.rate_hz, Real.kind)


class Random(Parameter):
    def _bits(self):
        run = self._run
        run.draws += 1
        return oracle.threefry(run.key, run.row % 2**32, run.draws - 1)

    def uniform(self, lo=0.0, hi=1.0):
        kind = Real.kind
        bits = np.uint64(self._bits()) if kind == "f32" else self._bits()
        return compute("uniform", kind, bits, convert(lo, kind).raw, convert(hi, kind).raw)

    def integers(self, lo, hi):
        kind = common_kind((lo, hi))
        return compute("integers", kind, self._bits(), *map(operator.index, (lo, hi)))

    def normal(self, *shape):
        draw = compute("normal", Real.kind, self._bits())
        return shape[0] + shape[1] * draw if shape else draw

    def chance(self, p):
        p = convert(p, Real.kind).raw
        return (self._bits() >> 16) / 2**48 < (p / 65536 if Real.kind == "fx" else float(p))


class Lookup(Parameter):
    def __init__(self, run, cls):
        self._rows = {
            entity: components[cls] if run.sequential else components[cls].copy()
            for entity, components in run.world.entities.items()
            if cls in components
        }

    def __contains__(self, entity):
        return entity.raw in self._rows

    def __getitem__(self, entity):
        if entity not in self:
            raise Failure(f"looked up entity {entity.raw},")
        return self._rows[entity.raw]

    def __setitem__(self, entity, value):
        self[entity].assign(value)


class Neighbours(Parameter):
    """Measures the distance to everybody."""

    def __init__(self, run, cls):
        super().__init__(run, cls)
        setup = run.world.setup
        self._wrap = Vector(*setup.wrap)
        side = convert(setup.radius, Real.kind).raw
        placed = []
        for entity, components in run.world.entities.items():
            if cls in components and self._is_finite(point := components[cls].position):
                cell = [
                    min(max(float((c % size if size else c).raw) / float(side), -(2**30)), 2**30)
                    for c, size in zip(point, self._wrap, strict=True)
                ]
                placed.append((list(map(math.floor, cell[::-1])), entity, [c.raw for c in point]))
        placed.sort()
        self._ids = np.array([entity for _, entity, _ in placed], np.uint64)
        dtype = np.float32 if Real.kind == "f32" else np.int64
        self._axes = np.array([p for *_, p in placed], dtype).reshape(-1, len(setup.wrap)).T

    @staticmethod
    def _is_finite(point):
        return all(math.isfinite(lane.raw) for lane in point)

    def _found(self, point, radius):
        radius = convert(radius, Real.kind).raw
        squares = 0
        for ours, theirs, size in zip(point, self._axes, self._wrap, strict=True):
            if Real.kind == "f32":
                squares = squares + oracle.float_offset(ours.raw, theirs, size.raw) ** 2
            else:
                d = abs(theirs - ours.raw)
                d = np.minimum(d % size.raw, -d % size.raw) if size else np.minimum(d, 2**31)
                squares = squares + (d * d).astype(np.uint64)
        near = (squares <= radius * radius) & (self._ids != self._run.entity)
        near &= bool(radius >= 0) and self._is_finite(point)
        return zip(squares[near].tolist(), self._ids[near].tolist(), strict=True)

    def within(self, point, radius):
        return (Number("entity", entity) for _, entity in self._found(point, radius))

    def nearest(self, point, radius, k):
        found = sorted(self._found(point, radius))[: max(operator.index(k), 0)]
        return (Number("entity", entity) for _, entity in found)

    def offset(self, a, b):
        def one(*lanes):
            return compute("offset", Real.kind, *(lane.raw for lane in lanes))

        return by_lane(one, a, b, self._wrap)


class Commands(Parameter):
    def spawn(self, *components):
        self._later(self._world.spawn, [each.copy() for each in components])

    def despawn(self, entity):
        self._later(self._world.despawn, entity.raw)

    def add(self, entity, component):
        self._later(self._world.change, entity.raw, type(component), component.copy())

    def remove(self, entity, cls):
        self._later(self._world.change, entity.raw, cls, None)

    def stop(self):
        self._later(setattr, self._world, "stopped", True)


class Emit(Parameter):
    def _send(self, target, event):
        self._later(self._world.events.append, (self._world.tick, target, event.copy()))

    def to(self, entity, event):
        if entity:
            self._send(entity.raw, event)

    def all(self, event):
        self._send(0, event)


class Events(Parameter):
    def __init__(self, run, cls):
        super().__init__(run, cls)
        self._new = [(to, event) for _, to, event in run.unseen if isinstance(event, cls)]

    def with_targets(self):
        run = self._run
        seen = (pair for pair in self._new if run.once or pair[0] in (0, run.entity))
        return ((Number("entity", target), event) for target, event in seen)

    def __iter__(self):
        return (event for _, event in self.with_targets())


class Inputs(Parameter):
    def with_players(self):
        return ((Number("i32", player), value) for player, value in self._world.inputs)

    def __iter__(self):
        return (value for _, value in self._world.inputs)


class Total(Parameter):
    """`total.field[index].mode(value)`: it keeps every term, and the run folds them."""

    def __init__(self, run, cls, field=None, index=None):
        super().__init__(run, cls)
        self._field, self._index = field, index

    def __getattr__(self, name):
        if name in ("add", "min", "max"):
            return self._keep
        return Total(self._run, self._cls, name)

    def __getitem__(self, index):
        index = checked_index(index, self._cls.kinds[self._field][1])
        return Total(self._run, self._cls, self._field, index)

    def _keep(self, *value, **fields):
        for field, term in ({self._field: value[0]} if value else fields).items():
            kind = self._cls.kinds[field]
            term = stored(term, kind if self._index is None else kind[0])
            self._run.terms[field, self._index].append(term)


def fold(mode, kind, terms):
    if kind.startswith("vec"):
        lanes = range(int(kind[3]))
        return Vector(*(fold(mode, Real.kind, [term.lanes[i] for term in terms]) for i in lanes))
    raws = [term.raw.item() if kind in FLOATS else term.raw for term in terms]
    if any(map(math.isnan, raws)):
        return Number(kind, math.nan)
    if mode != "add":
        low, high = oracle.LIMITS.get(kind, (-math.inf, math.inf))
        pick, empty = (min, high) if mode == "min" else (max, low)
        return Number(kind, pick(raws, key=lambda x: (x, math.copysign(1, x)), default=empty))
    if kind in INTEGERS:
        return Number(kind, oracle.wrap(sum(raws), kind))
    if kind == "fx":
        return Number(kind, oracle.saturate(sum(raws)))
    if infinities := list(filter(math.isinf, raws)):
        return Number(kind, sum(infinities))
    return Number(kind, oracle.nearest_float(sum(map(Fraction, raws)), kind))


class Grid(Parameter):
    def __init__(self, run, cls):
        super().__init__(run, cls)
        self._sides = run.world.setup.shape
        self.shape = tuple(Number("i32", side) for side in self._sides)
        self._sites = [site if run.sequential else site.copy() for site in run.world.sites]

    def _row(self, coordinates):
        if isinstance(coordinates, Vector):
            coordinates = [convert(Number.apply("floor", lane), "i32") for lane in coordinates]
        row, edges = 0, self._world.setup.edges
        for at, side in reversed(
            [*zip(map(operator.index, coordinates), self._sides, strict=True)]
        ):
            if edges == "error" and not 0 <= at < side:
                raise Failure("outside the grid")
            row = row * side + (at % side if edges == "wrap" else min(max(at, 0), side - 1))
        return row

    def contains(self, *coordinates):
        pairs = zip(map(operator.index, coordinates), self._sides, strict=True)
        return all(0 <= at < side for at, side in pairs)

    def __getitem__(self, coordinates):
        return self._sites[self._row(coordinates)]

    def __setitem__(self, coordinates, value):
        self[coordinates].assign(value)

    sample = __getitem__

    def deposit(self, point, **amounts):
        site = self._world.sites[self._row(point)]
        for field, amount in amounts.items():
            self._later(self._add, site, field, stored(amount, site.kinds[field]))

    @staticmethod
    def _add(site, field, amount):
        setattr(site, field, getattr(site, field) + amount)


class Site(Parameter):
    def __getattr__(self, name):
        if name not in ("x", "y", "z"):
            return getattr(self._world.sites[self._run.row], name)
        sides, axis = self._world.setup.shape, "xyz".index(name)
        return Number("i32", self._run.row // math.prod(sides[:axis]) % sides[axis])

    def __setattr__(self, name, value):
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            setattr(self._world.sites[self._run.row], name, value)
