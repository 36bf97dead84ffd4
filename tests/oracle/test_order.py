"""Results that depend on timing in other engines have one documented order here."""

import math
from fractions import Fraction
from typing import Annotated

import numpy as np
import pytest

import retick as rt
from tests.ops import harness
from tests.ops.oracle import nearest_float
from tests.oracle.checker import EXECUTORS, Executor, drop_caches

FLOAT = rt.Config(math="fp32_pinned", seed=3)
each_executor = pytest.mark.parametrize(
    "executor", [*EXECUTORS, Executor("interp", 8), Executor("native", 8)], ids=str
)


@rt.component
class Cell:
    position: rt.vec2 = rt.vec2(0.0, 0.0)
    mass: rt.f32 = 0.0
    parent: rt.Entity = rt.Entity(0)
    memory: Annotated[rt.Array[rt.i32], 3] = rt.Array([0] * 3)


@rt.resource
class Soil:
    food: rt.f32 = 0.0


@rt.resource
class Census:
    mass: rt.f32 = 0.0
    wide: rt.f64 = 0.0


@rt.event
class Nudge:
    push: rt.f32


@rt.system
def weigh(cell: Cell, total: rt.Total[Census], soil: rt.Grid[Soil]) -> None:
    total.add(mass=cell.mass, wide=rt.f64(cell.mass))
    soil.deposit((0, 0), food=cell.mass)


@each_executor
def test_a_sum_of_mixed_sizes_has_one_bit_pattern(executor):
    sizes = harness.spread("sizes", 100_000, -20, 20).astype(np.int32)
    masses = np.ldexp(harness.spread("masses", 100_000, -1, 1), sizes).astype(np.float32)
    in_row_order = np.cumsum(masses, dtype=np.float32)[-1]
    exact = Fraction(sum(int(mass) for mass in np.ldexp(masses.astype(float), 149)), 2**149)
    assert in_row_order != np.cumsum(masses[::-1], dtype=np.float32)[-1]
    with executor.engine(FLOAT) as engine:
        engine.world.add_grid(Soil, shape=(1, 1))
        engine.world.add_system(weigh)
        engine.world.spawn(len(masses), Cell(mass=masses))
        engine.step()
        census = engine.world.resource(Census)
        assert census.mass == nearest_float(exact, "f32")
        assert census.wide == math.fsum(masses.tolist())
        assert engine.world.read(Soil).food[0, 0] == in_row_order


@rt.system
def add_then_assign(cell: rt.Mut[Cell]) -> None:
    cell.mass += 1.0
    cell.mass = 5.0


@rt.system
def deposit_then_assign(site: rt.Site[Soil], soil: rt.Grid[Soil]) -> None:
    soil.deposit((site.x, site.y), food=1.0)
    site.food = 5.0


@rt.system
def total_then_assign(census: rt.Mut[Census], total: rt.Total[Census]) -> None:
    total.mass.add(1.0)
    census.mass = 5.0


@each_executor
def test_deposits_and_totals_land_after_plain_stores_and_nothing_else_is_deferred(executor):
    with executor.engine(FLOAT) as engine:
        world = engine.world
        world.add_grid(Soil, shape=(30, 20))
        for system in (add_then_assign, deposit_then_assign, total_then_assign):
            world.add_system(system)
        world.spawn(600, Cell())
        engine.step(2)
        assert set(world.read(Cell).mass) == {5.0}
        assert set(world.read(Soil).food.flat) == {6.0}
        assert world.resource(Census).mass == 1.0


@rt.system
def divide(cell: rt.Mut[Cell], me: rt.Entity, commands: rt.Commands) -> None:
    cell.mass /= 2.0
    commands.spawn(Cell(position=cell.position, mass=cell.mass, parent=me))


@rt.system
def jostle(
    cell: rt.Mut[Cell],
    near: rt.Neighbours[Cell],
    cells: rt.Lookup[Cell],
    emit: rt.Emit[Nudge],
    nudges: rt.Events[Nudge],
    rng: rt.Random,
) -> None:
    for other in near.within(cell.position, 1.0):
        cell.mass = cell.mass * 0.9 + cells[other].mass * 0.1
        if rng.chance(0.1):
            emit.to(other, Nudge(push=rng.uniform(-1.0, 1.0)))
    for nudge in nudges:
        cell.position.x += nudge.push
        cell.memory[rng.integers(0, 3)] += 1


def crowd(executor, *systems):
    engine = executor.engine(FLOAT)
    engine.world.add_grid(Soil, shape=(1, 1))
    engine.world.add_space(Cell, "position", radius=1.0, wrap=25.0)
    for system in systems:
        engine.world.add_system(system)
    positions = harness.spread("positions", 2000, 0, 25).reshape(-1, 2)
    engine.world.spawn(1000, Cell(position=positions, mass=harness.spread("mass", 1000, 1, 9)))
    return engine


def hashes(engine, ticks, between=lambda engine: None):
    found = []
    for _ in range(ticks):
        between(engine)
        engine.step()
        found.append(engine.state_hash())
    return found


@each_executor
def test_cells_that_divide_at_once_get_ids_in_their_parents_row_order(executor):
    with crowd(executor, divide, jostle) as ours, crowd(EXECUTORS[0], divide, jostle) as plain:
        parents = ours.world.read(Cell).entity
        assert hashes(ours, 1) == hashes(plain, 1)
        children = ours.world.read(Cell)
        assert children.parent[1000:].tolist() == parents.tolist()
        assert children.entity[1000:].tolist() == (parents + 1000).tolist()
        assert hashes(ours, 2) == hashes(plain, 2)


@rt.system(every=3)
def renew(cell: Cell, me: rt.Entity, commands: rt.Commands, rng: rt.Random) -> None:
    if rng.chance(0.2):
        commands.despawn(me)
        commands.spawn(cell)


@each_executor
def test_dropping_and_poisoning_every_cache_between_ticks_changes_no_hash(executor):
    systems = (jostle, weigh, renew)
    with crowd(executor, *systems) as ours, crowd(EXECUTORS[0], *systems) as plain:
        expected = hashes(plain, 12)
        assert hashes(ours, 12, drop_caches) == expected
        assert len(set(expected)) == 12


@rt.system
def stray(cell: rt.Mut[Cell], near: rt.Neighbours[Cell]) -> None:
    for _ in near.within(cell.position, 1.0):
        cell.memory[0] += 1
    rt.check(cell.mass < 8.5, "too heavy")
    cell.memory[rt.i32(cell.mass < 1.1) * 3] = 1


@each_executor
def test_the_first_failing_row_is_named_though_later_rows_fail_on_earlier_lines(executor):
    with crowd(executor, stray) as engine:
        ids = engine.world.read(Cell).entity
        masses = np.full(1000, 2.0)
        masses[300], masses[301:] = 1.0, 9.0
        engine.world.write(Cell, mass=masses)
        with pytest.raises(rt.RetickError, match=f"entity {ids[300]}: index 3 is out of range"):
            engine.step()
