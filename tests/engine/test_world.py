"""Values into a world and out again, and bad ones that change nothing."""

import gc
import itertools
import tracemalloc
from typing import Annotated

import numpy as np
import pytest

import retick as rt
from tests.engine.models import (
    MATHS,
    Body,
    Everything,
    Frozen,
    Health,
    Push,
    Score,
    Soil,
    Team,
    crowd,
    engine_with,
    move,
    named,
    refused,
)

EXTREMES = {
    "flag": [True, False],
    "small": [-(2**31), 2**31 - 1],
    "count": [0, 2**32 - 1],
    "big": [-(2**63), 2**63 - 1],
    "bits": [1, 2**64 - 1],
    "fixed": [-32768, 32768 - 2**-16],
    "single": [2**-149, float("inf")],
    "double": [0.1, -1e308],
    "friend": [0, 2**63 + 1],
    "team": [Team.BLUE, Team.RED],
    "point": [[1, 2, 3], [4, 5, 6.5]],
    "slots": [[1, 2, 3], [4, 5, 6]],
    "path": np.arange(16).reshape(2, 4, 2).tolist(),
}


def fields(rows):
    return {name: array.tolist() for name, array in vars(rows).items() if name != "entity"}


@pytest.mark.parametrize("math", MATHS)
def test_every_field_type_comes_back_exactly_by_every_route(math):
    world = engine_with(math=math).world
    ids = world.spawn(2, rt.columns(Everything, **EXTREMES))
    assert fields(world.read(Everything)) == EXTREMES
    backwards = {name: values[::-1] for name, values in EXTREMES.items()}
    assert fields(world.read(Everything, ids[::-1])) == backwards
    world.write(Everything, ids[::-1], **EXTREMES)
    assert fields(world.read(Everything)) == backwards
    [table] = world.tables(Everything)
    assert table.fixed.tolist() == [2**31 - 1, -(2**31)]
    scale = 65536 if math == "fpx16_16" else 1
    assert (table.path / scale).tolist() == backwards["path"]


@pytest.mark.parametrize("count", [2, 3])
def test_a_vector_of_arrays_is_one_vector_for_each_row(count):
    xs = np.arange(count)
    with rt.Engine() as engine:
        engine.world.spawn(count, rt.Position2D(position=rt.vec2(xs, xs + 5)))
        assert engine.world.read(rt.Position2D).position.tolist() == [[x, x + 5] for x in xs]
        engine.world.write(rt.Position2D, position=rt.vec2(xs, 0.5))
        assert engine.world.read(rt.Position2D).position.tolist() == [[x, 0.5] for x in xs]


def test_only_the_number_of_axes_says_whether_a_value_is_per_row():
    world = engine_with().world
    ids = world.spawn(2, Body(position=[1, 2]), rt.columns(Health, points=[1, 2]))
    assert world.read(Body, ids).position.tolist() == [[1, 2], [1, 2]]
    assert world.read(Health, ids).points.tolist() == [1, 2]


@pytest.mark.parametrize("math", MATHS)
def test_arrays_of_any_layout_and_size_are_stored_alike(math):
    values = np.arange(200_000).reshape(-1, 2) % 30_000
    unaligned = np.frombuffer(b"\0" + values.astype("f4").tobytes(), "f4", offset=1)
    forms = [
        np.asfortranarray(values),
        values.astype(">f4"),
        values[::-1].astype("f4")[::-1],
        unaligned.reshape(-1, 2),
    ]
    for form in forms:
        world = engine_with(math=math).world
        world.spawn(len(values), Body(position=form))
        assert np.array_equal(world.read(Body).position, values)


@pytest.mark.parametrize(("math", "dtype", "copies"), [(MATHS[0], "f8", 1), (MATHS[1], "f4", 0)])
def test_a_large_spawn_copies_no_more_than_conversion_needs(math, dtype, copies):
    count = 1_000_000
    world, values = engine_with(math=math).world, np.ones((count, 2), dtype)
    tracemalloc.start()
    try:
        world.spawn(count, Body(position=values))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (8 + 8 * copies + 1) * count


def test_a_bad_value_deep_in_a_large_array_is_named_by_its_index():
    engine, values = engine_with(), np.zeros((100_000, 2))
    values[99_999, 1] = np.nan
    with refused(engine, r"Body.position: nan at index \[99999, 1\]"):
        engine.world.spawn(len(values), Body(position=values))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"point": (1, 2)}, r"point has shape \(2,\); give shape \(3,\) .* or shape \(2, 3\)"),
        ({"point": 1.0}, "point is the lone value 1.0"),
        ({"point": [[1], [2]]}, r"point has shape \(2, 1\)"),
        ({"point": [[1, 2, 3]]}, r"point has shape \(1, 3\)"),
        ({"point": [[1, 2, 3], [1]]}, "point: .* regular array"),
        ({"small": [1]}, r"small has shape \(1,\); give one value"),
        ({"slots": [1, 2]}, r"slots has shape \(2,\)"),
        ({"small": 2**31}, "small: 2147483648 does not fit i32"),
        ({"small": [1, 1.5]}, r"small: 1.5 at index \[1\] .* whole number"),
        ({"count": -1}, "count: -1 does not fit u32"),
        ({"bits": 2**64}, "bits: 18446744073709551616 does not fit"),
        ({"fixed": 32768}, "fixed: 32768 does not fit fx"),
        ({"fixed": float("nan")}, "fixed: nan does not fit fx"),
        ({"single": 1e39}, "single: 1e.39 does not fit f32"),
        ({"flag": 2}, "flag: 2 does not fit bool"),
        ({"team": [0, 1]}, r"team: 1 is no Team; choose from RED \(0\), BLUE \(5\)"),
        ({"double": "1"}, "double: '1' is not f64"),
        ({"double": None}, "double: None is not f64"),
        ({"smal": 1}, "no field 'smal'; did you mean 'small'"),
    ],
)
def test_a_bad_value_names_the_field_and_the_fix_and_changes_nothing(values, message):
    fresh, filled = engine_with(), engine_with()
    with refused(fresh, message):
        fresh.world.spawn(2, Health, rt.columns(Everything, **values))
    ids = filled.world.spawn(2, Everything)
    with refused(filled, message):
        filled.world.write(Everything, ids, big=1, **values)
    with refused(filled, message):
        filled.world.add(ids, Frozen, rt.columns(Everything, **values))


BAD_CALLS = {
    "count, is -1": lambda w, ids: w.spawn(-1),
    "count, is 1.5": lambda w, ids: w.spawn(1.5),
    "count, is Health": lambda w, ids: w.spawn(Health()),
    r"spawn\(\) got 3": lambda w, ids: w.spawn(1, 3),
    "Health is given twice": lambda w, ids: w.spawn(1, Health, Health()),
    "Body.position has no default": lambda w, ids: w.spawn(1, rt.columns(Body)),
    "Score is a resource, but spawn": lambda w, ids: w.spawn(1, Score()),
    "Health is a component in this world, but set_resource": lambda w, _: w.set_resource(Health()),
    r"Score.total has shape \(1,\); give one value$": lambda w, _: w.write(Score, total=[1]),
    "Push is an input, but write": lambda w, ids: w.write(Push, amount=1),
    "this world has no Score": lambda w, ids: w.resource(Score),
    "'int' is not a declared type": lambda w, ids: w.read(int),
    "given twice; give each entity once": lambda w, ids: w.despawn([ids[0], ids[1], ids[0]]),
    "for a mask, ids": lambda w, ids: w.despawn(ids == ids[0]),
    "give integer ids": lambda w, ids: w.despawn(ids.astype(float)),
    "entities: -1 does not fit": lambda w, ids: w.despawn(-1),
    r"entities has shape \(1, 2\)": lambda w, ids: w.despawn([ids]),
    "has no Frozen": lambda w, ids: w.read(Frozen, ids),
    "Body": lambda w, ids: w.write(Body, ids, position=(0, 0)),
    r"shape is \(4,\)": lambda w, ids: w.add_grid(Soil, shape=(4,)),
    "a side in shape is 0": lambda w, ids: w.add_grid(Soil, shape=(4, 0)),
    "edges is 'warp'; did you mean 'wrap'": lambda w, _: w.add_grid(
        Soil, shape=(2, 2), edges="warp"
    ),
    "Health is a component in this world, but add_grid": lambda w, _: w.add_grid(
        Health, shape=(2, 2)
    ),
    "Health.points is not a vector": lambda w, ids: w.add_space(Health, "points", radius=1),
    "radius is 0": lambda w, ids: w.add_space(Body, "position", radius=0),
    "radius is 1e-09": lambda w, ids: w.add_space(Body, "position", radius=1e-9),
    "wrap is -5": lambda w, ids: w.add_space(Body, "position", radius=1, wrap=-5),
    "each of 2 axes": lambda w, ids: w.add_space(Body, "position", radius=1, wrap=(9, 9, 9)),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_call_says_why_and_changes_nothing(message):
    engine = engine_with()
    ids = engine.world.spawn(2, Health)
    with refused(engine, message):
        BAD_CALLS[message](engine.world, ids)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ticks": -1}, "ticks is -1"),
        ({"ticks": 2.0}, "ticks is 2.0"),
        ({"inputs": Push()}, r"inputs holds Push.*give a list"),
        ({"inputs": [Push(), Health()]}, "Health is a component, but inputs takes an input"),
        ({"inputs": [Push(amount=0.5)]}, "Push.amount: 0.5"),
        ({"inputs": {0: [Push()], -1: [Push()]}}, "a player in inputs is -1"),
    ],
)
def test_a_bad_step_neither_ticks_nor_seals(arguments, message):
    engine = engine_with()
    with refused(engine, message):
        engine.step(**arguments)
    engine.world.add_system(move)


def test_the_check_for_changes_notices_a_change_of_state_or_program():
    for change in (lambda world: world.spawn(), lambda world: world.register(Frozen)):
        engine = engine_with()
        with pytest.raises(AssertionError), refused(engine):
            change(engine.world)
            raise rt.RetickError("planted")


def test_a_stale_id_spoils_the_whole_command_and_is_logged(log):
    engine = engine_with()
    world = engine.world
    live, dead = world.spawn(2, Health)
    world.despawn(dead)
    [reused] = world.spawn(1, Health)
    assert reused == dead + 2**32
    for call in (
        lambda ids: world.despawn(ids),
        lambda ids: world.read(Health, ids),
        lambda ids: world.write(Health, ids, points=1),
        lambda ids: world.add(ids, Frozen),
        lambda ids: world.remove(ids, Health),
    ):
        with refused(engine, str(dead)):
            call([live, dead])
    assert named(log, "ecs/stale_entity_destroy") and named(log, "ecs/stale_entity_access")
    assert world.alive([live, dead, reused, 0]).tolist() == [True, False, True, False]
    assert (world.has(live, Health), world.has(dead, Health)) == (True, False)


def test_a_spawn_beyond_the_budget_makes_no_entity():
    engine = engine_with(entity_budget=4)
    engine.world.spawn(3)
    with refused(engine, "4", code="budget_exhausted"):
        engine.world.spawn(2, Health)
    assert len(engine.world.spawn(1, Health)) == 1


def test_reading_a_type_that_nothing_uses_finds_nothing_and_registers_nothing():
    engine = engine_with()
    world, before = engine.world, engine.program_digest
    [entity] = world.spawn()
    assert world.read(Body).position.shape == (0, 2)
    assert (world.tables(Body), world.count(Body), world.has(entity, Body)) == ([], 0, False)
    assert engine.program_digest == before


def test_a_type_is_known_by_its_name_and_fields():
    def declare(default):
        @rt.component(name="Health")
        class Again:
            points: rt.i32 = default

        return Again

    engine = engine_with()
    engine.world.spawn(1, Health(points=3))
    assert engine.world.read(declare(10)).points.tolist() == [3]
    with refused(engine, "a different type named 'Health'"):
        engine.world.spawn(1, declare(11))


def test_a_resource_comes_back_as_its_class_with_host_values():
    @rt.resource
    class Settings:
        wind: rt.vec2 = rt.vec2(1.0, 2.0)
        team: Team = Team.RED
        seen: Annotated[rt.Array[rt.fx], 2] = 0

    world = engine_with().world
    world.set_resource(Settings(wind=(0.5, 3), team=Team.BLUE))
    world.write(Settings, seen=[0.25, 7])
    found = world.resource(Settings)
    assert (found.wind.x, found.team.name, found.seen.tolist()) == (0.5, "BLUE", [0.25, 7])
    world.set_resource(rt.columns(Settings, team=5))
    assert world.resource(Settings) == Settings(team=Team.BLUE, seen=[0, 0])


@pytest.mark.parametrize("shape", [(3, 2), (2, 2), (4, 3, 2)])
def test_grids_are_indexed_as_scripts_index_them(shape):
    @rt.system
    def rain(site: rt.Site[Soil]) -> None:
        site.water += site.x * 100 + site.y * 10

    world = (engine := engine_with(rain)).world
    with refused(engine, r"add_grid\(Soil"):
        world.read(Soil)
    world.add_grid(Soil, shape=shape)
    flow = np.arange(np.prod(shape) * 2).reshape(*shape, 2)
    world.write(Soil, water=np.indices(shape)[0], flow=flow)
    engine.step()
    found, [raw] = world.read(Soil), world.tables(Soil)
    for site in itertools.product(*map(range, shape)):
        assert found.water[site] == raw.water[site] / 65536 == site[0] * 101 + site[1] * 10
    assert np.array_equal(found.flow, flow)


@pytest.mark.parametrize(
    ("wrap", "expected"), [(None, 0), (10, 2), ((10, None), 1), ([0, 10], 1), ((10, 20), 1)]
)
def test_a_space_wraps_along_the_axes_given(wrap, expected):
    @rt.system
    def meet(body: Body, health: rt.Mut[Health], near: rt.Neighbours[Body]) -> None:
        for _ in near.within(body.position, 1.5):
            health.points += 1

    world = (engine := engine_with(meet)).world
    world.add_space(Body, "position", radius=1.5, wrap=wrap)
    ids = world.spawn(3, Body(position=[(0.5, 0.5), (9.5, 0.5), (0.5, 9.5)]), Health(points=0))
    engine.step()
    assert world.read(Health, ids[0]).points == [expected]


def test_a_read_is_a_copy_and_a_table_is_live_and_read_only():
    engine = engine_with(move, math="fp32_pinned")
    engine.world.spawn(3, Body(position=(0, 0), velocity=(1, 2)))
    copy, [table] = engine.world.read(Body), engine.world.tables(Body)
    engine.step(2)
    assert (copy.position.tolist(), table.position.tolist()) == ([[0, 0]] * 3, [[2, 4]] * 3)
    assert table.position[:, 0].flags.c_contiguous
    with pytest.raises(ValueError, match="read-only"):
        table.position[0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        table.position.flags.writeable = True


def test_tables_outlive_growth_shutdown_and_the_engine():
    engine = engine_with(math="fp32_pinned")
    crowd(engine, 100_000)
    expected = engine.world.read(Body).position
    before_growth = engine.world.tables(Body)[0].position[::2]
    crowd(engine, 300_000)
    before_shutdown = engine.world.tables(Body)[0].position
    del engine
    gc.collect()
    crowd(engine_with(), 400_000)
    assert np.array_equal(before_growth, expected[::2])
    assert np.array_equal(before_shutdown[:100_000], expected)


def test_a_worlds_own_views_can_be_handed_back_to_it():
    world = engine_with().world
    ids = world.spawn(50, rt.columns(Health, points=np.arange(50)))
    [table] = world.tables(Health)
    world.write(Health, ids[::-1], points=table.points)
    assert world.read(Health).points.tolist() == list(range(50))[::-1]
    world.despawn(table.entity)
    assert world.count() == 0


def test_a_copy_that_finds_no_memory_says_so_and_changes_nothing(monkeypatch):
    def exhausted(*_, **__):
        raise MemoryError("Unable to allocate 76 MiB")

    with rt.Engine() as engine:
        world = engine.world
        world.spawn(3, rt.Position2D(position=(0, 0)))
        before = engine.state_hash()
        monkeypatch.setattr(np, "empty", exhausted)
        for call in (world.read, lambda cls: world.write(cls, position=(1, 1))):
            with pytest.raises(rt.RetickError, match=r"76 MiB.*free some") as caught:
                call(rt.Position2D)
            assert caught.value.code == "out_of_memory"
        assert engine.state_hash() == before


def test_rows_give_a_field_by_its_name():
    with rt.Engine() as engine:
        engine.world.spawn(2, rt.Position2D(position=(1, 2)))
        rows = engine.world.read(rt.Position2D)
    assert rows["position"].tolist() == [[1, 2], [1, 2]]
    with pytest.raises(rt.RetickError, match="did you mean 'position'"):
        rows["positoin"]


def test_a_grid_asked_for_as_a_resource_says_how_to_read_it():
    @rt.resource
    class Heat:
        level: rt.i32 = 0

    with rt.Engine() as engine:
        engine.world.add_grid(Heat, shape=(2, 2))
        with pytest.raises(rt.RetickError, match=r"world\.read\(Heat\)"):
            engine.world.resource(Heat)
