"""Runs one model in the evaluator and in engines, and compares every bit after every tick."""

import ast
import contextlib
import functools
import hashlib
import linecache
import math
import random
import re
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

import retick as rt
from retick import script
from retick._ffi import lib
from tests.ops import harness
from tests.oracle import evaluator
from tests.oracle.values import FLOATS, INTEGERS, Number, Real, Vector, convert, raw

TICKS = 4


class Executor(NamedTuple):
    backend: str
    threads: int = 1
    isa: str | None = None
    separate_memory: bool = False
    drops_caches: bool = False
    rolls_back: bool = False

    def __str__(self):
        notes = ["separate"] * self.separate_memory + ["dropping"] * self.drops_caches
        notes += ["rolling"] * self.rolls_back
        return "-".join([self.backend, self.isa or "widest", str(self.threads), *notes])

    def engine(self, config):
        options = {"backend": self.backend, "threads": self.threads, "isa": self.isa}
        return rt.Engine(config, **options, _separate_memory=self.separate_memory)


INTERPRETERS = [
    *(Executor("interp", isa=isa) for isa in rt.instruction_sets()),
    Executor("interp", 7, separate_memory=True),
    Executor("interp", 2, drops_caches=True),
    Executor("interp", 3, separate_memory=True, rolls_back=True),
]
EXECUTORS = [
    *INTERPRETERS,
    Executor("native", rolls_back=True),
    Executor("native", 7, separate_memory=True, drops_caches=True),
]


class Mismatch(AssertionError):
    pass


def drop_caches(engine):
    with engine._core as pointer:
        engine._core.check(lib.rtk_engine_drop_caches(pointer))


def mispredict(engine):
    """Run two ticks with no inputs and take them back, which leaves caches from another future."""
    saved = engine.snapshot()
    with contextlib.suppress(rt.RetickError):
        engine.step(2)
    engine.state_hash()
    engine.restore(saved)


def load(source):
    """A model's names, with its text filed as a notebook's would be."""
    file = f"<model {hashlib.sha1(source.encode()).hexdigest()[:8]}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    names = {"__name__": "model"}
    exec(compile(source, file, "exec"), names)
    return names


def random_value(data, kind, rows):
    """Mostly everyday, with the edges of each type mixed in."""
    if isinstance(kind, tuple):
        return [random_value(data, kind[0], rows) for _ in range(kind[1])]
    if kind.startswith("vec"):
        return Vector(*(random_value(data, Real.kind, rows) for _ in range(int(kind[3]))))
    if kind == "bool":
        return data.random() < 0.5
    if kind == "entity":
        return data.choice([0] + [evaluator.GENERATION + data.randrange(rows + 1)] * 7)
    if data.random() < 0.06:
        return Number(kind, data.choice(harness.edges(kind).tolist()))
    if kind in INTEGERS:
        return convert(data.randrange(-9 if kind[0] == "i" else 0, 40), kind)
    return convert(data.choice([data.uniform(-9, 9), data.randrange(-8, 17) / 2]), kind)


def random_record(data, cls, rows):
    return cls(**{name: random_value(data, kind, rows) for name, kind in cls.kinds.items()})


def populate(world, data):
    """Give the main table exactly `rows` rows, and four others a few each."""
    rows, types = world.setup.rows, world.types
    groups = [(rows, "Body Extra"), (rows // 9, "Body"), (rows // 20, "Body Extra Tag")]
    groups += [(min(rows - 1, 3), "Extra Tag"), (min(rows - 1, 2), "Body Tag")]
    data.shuffle(groups)
    spawned = []
    for count, names in groups:
        spawned.append({types[name]: [] for name in names.split()})
        for _ in range(count):
            records = [random_record(data, cls, rows) for cls in spawned[-1]]
            world.spawn(records)
            for record in records:
                spawned[-1][type(record)].append(record)
        spawned[-1] = count, spawned[-1]
    world.sites = [random_record(data, types["Cell"], rows) for _ in world.sites]
    world.resources[types["Store"]] = random_record(data, types["Store"], rows)
    return [group for group in spawned if group[0]]


def columns(cls, records):
    """The records' fields as `world.read` gives them."""
    arrays = {}
    for name, kind in cls.kinds.items():
        kind, shape = (kind[0], [kind[1]]) if isinstance(kind, tuple) else (kind, [])
        if kind.startswith("vec"):
            kind, shape = Real.kind, [*shape, int(kind[3])]
        dtype = bool if kind == "bool" else harness.DTYPES[kind]
        array = np.array([raw(getattr(each, name)) for each in records], dtype)
        array = array.reshape(len(records), *shape)
        if kind in FLOATS:
            array[np.isnan(array)] = math.nan
        arrays[name] = array / 65536 if kind == "fx" else array
    return arrays


def single(record):
    return {name: array[0] for name, array in columns(type(record), [record]).items()}


def sites(world):
    shape = world.setup.shape
    return {
        name: array.reshape(*shape[::-1], *array.shape[1:]).swapaxes(0, len(shape) - 1)
        for name, array in columns(world.types["Cell"], world.sites).items()
    }


def build(engine, names, world, groups):
    setup, ours = world.setup, engine.world
    ours.add_grid(names["Cell"], shape=setup.shape, edges=setup.edges)
    ours.add_space(names["Body"], "position", radius=setup.radius, wrap=setup.wrap)
    ours.register(*(names[name] for name in world.types))
    for name in world.systems:
        ours.add_system(names[name])
    for count, group in groups:
        parts = [rt.columns(names[cls.__name__], **columns(cls, group[cls])) for cls in group]
        ours.spawn(count, *parts)
    ours.write(names["Cell"], **sites(world))
    ours.write(names["Store"], **single(world.resources[world.types["Store"]]))


def meddle(world, data, engines, names):
    """As the host, overwrite one body between ticks and despawn another."""
    cls = world.types["Body"]
    if len(bodies := world.matching([cls])) > 2:
        changed, gone = data.sample(bodies, 2)
        record = world.entities[changed][cls] = random_record(data, cls, world.setup.rows)
        world.despawn(gone)
        for engine in engines:
            engine.world.write(names["Body"], changed, **single(record))
            engine.world.despawn(gone)


def expected_state(world):
    state = {"Cell": sites(world)}
    for name, cls in world.types.items():
        if cls.role == "component":
            ids = world.matching([cls])
            state[name] = columns(cls, [world.entities[entity][cls] for entity in ids])
            state[name]["entity"] = np.array(ids, np.uint64)
        elif cls in world.resources:
            state[name] = single(world.resources[cls])
        elif cls.role == "event":
            events = [(to, event) for tick, to, event in world.events if tick == world.tick - 1]
            state[name] = columns(cls, [event for _, event in events])
            state[name]["target"] = np.array([to for to, _ in events], np.uint64)
    state["counts"] = {"entities": np.array(len(world.entities)), "stop": np.array(world.stopped)}
    return state


def actual_state(engine, names):
    world = engine.world
    state = {name: vars(world.read(names[name])) for name in ("Body", "Extra", "Tag", "Cell")}
    state |= {name: vars(world.resource(names[name])) for name in ("Store", "Sums")}
    state["Note"] = vars(engine.events(names["Note"]))
    state["counts"] = {"entities": world.count(), "stop": engine.stopped}
    return state


def compare(expected, actual, where):
    for name, fields in expected.items():
        for field, ours in sorted(fields.items()):
            ours = np.atleast_1d(ours)
            theirs = np.atleast_1d(np.asarray(actual[name][field], ours.dtype))
            if ours.shape != theirs.shape:
                raise Mismatch(f"{where}: {name} has {len(theirs)} rows, not {len(ours)}")
            unsigned = f"u{ours.itemsize}"
            if len(wrong := np.argwhere(ours.view(unsigned) != theirs.view(unsigned))):
                at = tuple(wrong[0].tolist())
                raise Mismatch(
                    f"{where}: {name}.{field}{list(at)} is {theirs[at].item()!r}, not "
                    f"{ours[at].item()!r}; {len(wrong)} of {ours.size} differ"
                )


def compare_failures(expected, error, where):
    if expected is None or error is None:
        if expected is not error:
            raise Mismatch(f"{where}: the failure is {error}, not {expected!r}")
        return
    whom = f" for entity {expected.entity}" * bool(expected.entity)
    start = f":{expected.line}: system '{expected.system}' failed at tick {expected.tick}{whom}: "
    if not re.search(f"{re.escape(start)}.*{re.escape(expected.phrase)}", error.message):
        raise Mismatch(f"{where}: the failure is {error}, not {expected!r}")


def check(source, setup, executors, *, engine_source=None):
    """Return how it ended: "finished", "stopped", "failed" or "too slow", and the tick."""
    world, data = evaluator.World(source, setup), random.Random(setup.seed)
    groups = populate(world, data)
    names = load(engine_source or source)
    config = rt.Config(seed=setup.seed, math=setup.math, tick_rate_hz=setup.tick_rate_hz)
    with contextlib.ExitStack() as stack:
        engines = {each: stack.enter_context(each.engine(config)) for each in executors}
        # Compiling each system once, for all the engines, halves the time.
        with mock.patch.object(script, "compile_system", functools.cache(script.compile_system)):
            for engine in engines.values():
                build(engine, names, world, groups)
        while world.tick < TICKS and not world.stopped:
            tick, failed = world.tick, None
            inputs = [
                (data.choice((0, 1, 5)), random_record(data, world.types["Order"], setup.rows))
                for _ in range(data.choice((0, 1, 4)))
            ]
            fed = {player: [] for player, _ in inputs}
            for player, order in inputs:
                fed[player].append(names["Order"](**single(order)))
            if tick == 2:
                meddle(world, data, engines.values(), names)
            try:
                world.step(inputs)
            except evaluator.TooSlow:
                return "too slow", tick
            except evaluator.Failed as failure:
                failed = failure
            expected, hashes = failed or expected_state(world), {}
            for executor, engine in engines.items():
                where, error = f"tick {tick} on {executor}", None
                if executor.rolls_back:
                    mispredict(engine)
                if executor.drops_caches:
                    drop_caches(engine)
                try:
                    engine.step(inputs=fed)
                except rt.RetickError as caught:
                    error = caught
                compare_failures(failed, error, where)
                if not failed:
                    hashes[executor] = engine.state_hash()
                    compare(expected, actual_state(engine, names), where)
            if failed:
                return "failed", tick
            if len(set(hashes.values())) > 1:
                raise Mismatch(f"tick {tick}: the hashes differ: {hashes}")
    return "stopped" if world.stopped else "finished", world.tick


def reduced(source, is_wrong):
    """Deletes definitions and statements for as long as the model stays wrong."""
    tree = ast.parse(source)

    def prune(body, can_go):
        for node in body[::-1]:
            at, size = body.index(node), len(body)
            if can_go(node):
                body[at : at + 1] = [ast.Pass()] * (size == 1)
                if is_wrong(ast.unparse(tree) + "\n"):
                    continue
                body[at : at + (size == 1)] = [node]
            for inner in ("body", "orelse") if can_go(node) else ():
                prune(getattr(node, inner, []), lambda node: not isinstance(node, ast.Pass))

    prune(tree.body, lambda node: isinstance(node, ast.FunctionDef))
    return ast.unparse(tree) + "\n"


def check_and_reduce(source, setup, executors):
    """As `check`, but a mismatch fails the test with a small model that shows it."""
    try:
        return check(source, setup, executors)
    except Mismatch as mismatch:
        messages = [str(mismatch)]
    suspects = [each for each in executors if f" {each}:" in messages[0]] or executors

    def is_wrong(candidate):
        try:
            check(candidate, setup, suspects)
        except Mismatch as mismatch:
            messages.append(str(mismatch))
            return True
        except Exception:
            pass  # A deletion can leave a name unset.
        return False

    small = reduced(source, is_wrong)
    pytest.fail(f"{messages[-1]}\n{setup}\n{small}", pytrace=False)
