"""Scripts' queries against a search of every entity, written in NumPy."""

import itertools
from typing import Annotated

import numpy as np
import pytest

import retick as rt

MOST = 160
CELL = 1.5
EXECUTORS = list(itertools.product(["interp", "native"], rt.instruction_sets()))
MATHS = ["fp32_pinned", "fpx16_16"]


@rt.component
class Flat:
    position: rt.vec2


@rt.component
class Solid:
    position: rt.vec3


@rt.component
class Odd:
    """Splits the entities between two tables."""


@rt.component
class Search:
    radius: rt.real
    k: rt.i32
    """How many of the nearest to find; below 0, all within the radius."""
    found: Annotated[rt.Array[rt.u64], MOST]
    count: rt.i32 = 0


def searcher(body):
    @rt.system
    def search(me: body, search: rt.Mut[Search], near: rt.Neighbours[body]) -> None:
        if search.k < 0:
            for other in near.within(me.position, search.radius):
                search.found[search.count] = rt.u64(other)
                search.count += 1
        else:
            for other in near.nearest(me.position, search.radius, search.k):
                search.found[search.count] = rt.u64(other)
                search.count += 1

    return search


def expected(math, ids, positions, wrap, row, radius, k):
    with np.errstate(all="ignore"):
        if math == "fpx16_16":
            positions, wrap, radius, cell = (
                np.rint(np.multiply(x, 65536)).astype(np.int64).astype(object)
                for x in (positions, wrap, [radius], [CELL])
            )
            offsets = abs(positions - positions[row])
            for axis in np.flatnonzero(wrap):
                offsets[:, axis] %= wrap[axis]
                offsets[:, axis] = np.minimum(offsets[:, axis], wrap[axis] - offsets[:, axis])
            finite = np.ones(len(ids), bool)
        else:
            positions, wrap, radius, cell = map(np.float32, (positions, wrap, [radius], [CELL]))
            offsets = positions - positions[row]
            around = (wrap > 0) & (2 * abs(offsets) > wrap)
            offsets -= np.where(around, wrap * np.rint(offsets / wrap), 0)
            finite = np.isfinite(positions).all(axis=1)
        squares = sum((offsets * offsets).T)
        inside = (squares <= radius * radius) & (radius >= 0) & finite & finite[row]
        others = [other for other in np.flatnonzero(inside) if other != row]

    def cells(other):
        folded = [x % size if size else x for x, size in zip(positions[other], wrap, strict=True)]
        return [np.clip(float(x) // float(cell[0]), -(2**30), 2**30) for x in reversed(folded)]

    if k < 0:
        return [ids[o] for o in sorted(others, key=lambda o: (cells(o), ids[o]))]
    return [ids[o] for o in sorted(others, key=lambda o: (squares[o], ids[o]))][:k]


def search_all(math, executor, positions, wrap, radii, ks, threads=1):
    """Return the ids, and what each entity found. Neither rows nor slots are in order of id."""
    body = {2: Flat, 3: Solid}[positions.shape[1]]
    backend, isa = executor
    with rt.Engine(rt.Config(math=math), backend=backend, isa=isa, threads=threads) as engine:
        world = engine.world
        world.add_space(body, "position", radius=CELL, wrap=list(wrap))
        world.add_system(searcher(body))
        world.despawn(world.spawn(40, Odd())[::-3])
        ids = np.zeros(len(positions), np.uint64)
        for rows, extra in ((slice(0, None, 2), []), (slice(1, None, 2), [Odd()])):
            found = np.zeros(MOST, np.uint64)
            search = rt.columns(Search, radius=radii[rows], k=ks[rows], found=found)
            where = rt.columns(body, position=positions[rows])
            ids[rows] = world.spawn(len(ids[rows]), where, search, *extra)
        engine.step()
        state = world.read(Search, ids)
    return ids, [list(found[:count]) for found, count in zip(state.found, state.count, strict=True)]


@pytest.mark.parametrize("math", MATHS)
@pytest.mark.parametrize("wrap", [(0, 0), (10, 10), (0, 2), (0, 0, 0), (10, 4, 0)], ids=str)
@pytest.mark.parametrize("layout", ["scattered", "lattice", "outliers"])
def test_queries_equal_a_search_of_every_entity(math, wrap, layout):
    random = np.random.default_rng(5)
    positions = random.uniform(-2, 12, (MOST, len(wrap)))
    radii = [0, 0.5, CELL, CELL, 2, 5, 40, -1]
    if layout == "lattice":
        positions = np.round(positions * 2 / 3) * 1.5
    elif layout == "outliers":
        far = [32767, -32768, 20000] if math == "fpx16_16" else [3e38, -1e9, np.nan, np.inf]
        positions[:12, 0], positions[10:20, -1] = np.resize(far, 12), np.resize(far, 10)
        radii += [32767] if math == "fpx16_16" else [np.inf, np.nan, 1e20]
    radii = random.choice(radii, MOST)
    ks = random.choice([-1, -1, -1, -1, 0, 1, 5, 64, 65, 1000], MOST)

    ids, found = search_all(math, EXECUTORS[0], positions, wrap, radii, ks)
    assert sum(map(len, found)) > 1000
    for row in range(MOST):
        assert found[row] == expected(math, ids, positions, wrap, row, radii[row], ks[row]), row
    for executor in EXECUTORS[1:]:
        assert search_all(math, executor, positions, wrap, radii, ks)[1] == found, executor


@pytest.mark.parametrize("math", MATHS)
@pytest.mark.parametrize("executor", EXECUTORS, ids="-".join)
def test_the_nearest_of_a_hundred_equally_far_are_those_with_the_lowest_ids(math, executor):
    ring = [(5, 0), (0, 5), (-5, 0), (0, -5), (3, 4), (-3, 4), (3, -4), (-4, -3), (4, 3), (-4, 3)]
    positions = np.array([(0, 0), *ring * 10], float)
    ids, found = search_all(math, executor, positions, (0, 0), np.full(101, 9), np.full(101, 5))
    assert found[0] == sorted(ids[1:])[:5]


@rt.component
class Digest:
    value: rt.u64 = 0


@rt.system
def fold(me: Flat, digest: rt.Mut[Digest], near: rt.Neighbours[Flat]) -> None:
    for other in near.within(me.position, CELL):
        digest.value = digest.value * 31 + rt.u64(other)


@pytest.mark.parametrize("executor", EXECUTORS, ids="-".join)
@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_thousand_in_one_cell_come_in_order_of_id(executor, threads):
    backend, isa = executor
    with rt.Engine(rt.Config(), backend=backend, isa=isa, threads=threads) as engine:
        world = engine.world
        world.add_space(Flat, "position", radius=CELL)
        world.add_system(fold)
        world.despawn(world.spawn(700, Odd())[::2])
        positions = np.random.default_rng(1).uniform(0, 1, (1000, 2))
        ids = world.spawn(1000, rt.columns(Flat, position=positions), Digest())
        digests = np.zeros(1000, np.uint64)
        for _ in range(4):
            engine.step()
            for other in np.sort(ids):
                digests = np.where(ids == other, digests, digests * np.uint64(31) + other)
            assert (world.read(Digest, ids).value == digests).all()


@pytest.mark.parametrize("wrap", [True, (True, False), np.True_], ids=str)
def test_true_is_not_taken_for_a_space_one_unit_wide(wrap):
    with rt.Engine() as engine, pytest.raises(rt.RetickError, match="give the size at which"):
        engine.world.add_space(Flat, "position", radius=CELL, wrap=wrap)
