import copy
import traceback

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
    crowd,
    engine_with,
    hashes,
    jitter,
    move,
    refused,
)


@pytest.mark.parametrize("separate_memory", [False, True])
@pytest.mark.parametrize("math", MATHS)
def test_a_host_system_gives_the_bits_of_the_same_script(math, separate_memory):
    def run(system):
        engine = engine_with(jitter, system, move, math=math, _separate_memory=separate_memory)
        engine.world.add(crowd(engine, 500)[::2], Frozen)
        # Each product is then exact, so that fx rounds nowhere but in the store.
        engine.world.write(Body, velocity=(3, -2))
        return hashes(engine, 5)

    @rt.system(name="bounce")
    def script(body: rt.Mut[Body], tick: rt.Tick) -> None:
        body.position += body.velocity * tick.dt
        body.velocity.y -= 1.0

    assert run(rt.host_system(name="bounce")(script.function)) == run(script)


def test_it_is_called_once_for_each_matching_table_in_row_order():
    @rt.host_system
    def look(me: rt.Entity, health: Health, _: rt.With[Body], __: rt.Without[Frozen]) -> None:
        calls.append((me.tolist(), health.points.tolist()))

    engine, calls = engine_with(look), []
    world, body = engine.world, Body(position=(0, 0))
    world.register(Frozen, Everything)
    engine.step()
    later = world.spawn(2, body, rt.columns(Health, points=[1, 2]))
    earlier = world.spawn(1, body, Health(points=3), Everything)
    world.spawn(1, body, Health, Frozen), world.spawn(1, body), world.spawn(1, Health)
    engine.step()
    assert calls == [(earlier.tolist(), [3]), (later.tolist(), [1, 2])]


def test_resources_inputs_and_the_tick_are_plain_values():
    @rt.host_system
    def add(health: Health, score: rt.Mut[Score], push: Push, *, tick: rt.Tick) -> None:
        score.total += health.points.sum() * push.amount
        seen.append((tick.index, tick.rate_hz, tick.dt, push.amount))

    engine, seen = engine_with(add, tick_rate_hz=60), []
    engine.world.spawn(2, Health(points=1)), engine.world.spawn(3, Health(points=1), Frozen)
    engine.step(inputs=[Push(amount=9), Push(amount=2)])
    engine.step()
    assert engine.world.resource(Score).total == 10
    assert seen == [(0, 60, 1092 / 65536, 2)] * 2 + [(1, 60, 1092 / 65536, 0)] * 2


def test_all_inputs_come_with_their_players():
    @rt.host_system
    def listen(pushes: rt.Inputs[Push]) -> None:
        seen.append([(push.player, push.amount) for push in pushes])

    engine, seen = engine_with(listen), []
    engine.step(inputs={4: [Push(amount=1)], 2: [Push(amount=5), Push(amount=6)]})
    engine.step()
    assert seen == [[(2, 5), (2, 6), (4, 1)], []]


def test_a_grid_is_whole_arrays_indexed_by_x_and_y():
    @rt.host_system
    def drift(soil: rt.Grid[rt.Mut[Soil]]) -> None:
        soil.water = np.roll(soil.water, 1, axis=0)
        soil.flow.y[2, 1] = soil.shape[0]

    engine = engine_with(drift)
    engine.world.add_grid(Soil, shape=(3, 2))
    engine.world.write(Soil, water=[[1, 2], [3, 4], [5, 6.5]])
    engine.step()
    found = engine.world.read(Soil)
    assert found.water.tolist() == [[5, 6.5], [1, 2], [3, 4]]
    assert found.flow[2, 1].tolist() == [0, 3] and found.flow.sum() == 3


def test_fx_is_seen_as_float64_and_comes_back_exactly():
    @rt.host_system
    def nudge(each: rt.Mut[Everything]) -> None:
        assert each.fixed.dtype == each.path.dtype == np.float64
        each.fixed += 2**-16
        each.path[:, 3] = rt.vec2(1.0, 2.0)
        each.single = np.array([0xFFC00001] * 2, np.uint32).view(np.float32)

    engine = engine_with(nudge)
    engine.world.spawn(2, rt.columns(Everything, fixed=[-32768, 32767]))
    engine.step(3)
    [table] = engine.world.tables(Everything)
    assert table.fixed.tolist() == [-(2**31) + 3, 32767 * 65536 + 3]
    assert table.path[1].tolist() == [[0, 0]] * 3 + [[65536, 131072]]
    assert table.single.view(np.uint32).tolist() == [0x7FC00000] * 2


@pytest.mark.parametrize("math", MATHS)
def test_nothing_that_it_keeps_can_change_the_world_later(math):
    @rt.host_system
    def keep(body: rt.Mut[Body], health: Health) -> None:
        kept.extend([body, body.position, body.position[:, 0], health.points])

    engine, kept = engine_with(keep, math=math), []
    engine.world.add(crowd(engine, 4), Health)
    engine.step()
    before = engine.world.read(Body).position
    body, position, lane, points = kept
    with pytest.raises(rt.RetickError, match="whose call has ended"):
        body.position = (0, 0)
    for array in (position, points):
        with pytest.raises(ValueError, match="read-only"):
            array += 1
    lane += 1
    engine.step()
    assert np.array_equal(engine.world.read(Body).position, before)


def test_an_exception_fails_the_tick_and_comes_back_with_its_traceback():
    def helper(index):
        return 1 // (2 - index)

    @rt.host_system
    def divide(tick: rt.Tick) -> None:
        helper(tick.index)

    engine = engine_with(divide)
    saved = engine.snapshot()
    with pytest.raises(rt.RetickError) as caught:
        engine.step(5)
    place = f"test_host_systems.py:{helper.__code__.co_firstlineno + 1}"
    for part in (place, "tick 2", "'divide'", "ZeroDivisionError", "return 1 // (2 - index)"):
        assert part in str(caught.value)
    frames = traceback.extract_tb(caught.value.__cause__.__traceback__)
    assert [frame.name for frame in frames[-2:]] == ["divide", "helper"]
    assert (caught.value.code, engine.failed, engine.tick) == ("system_failed", True, 2)
    engine.restore(saved)
    assert engine.step(2) == 2


FAULTS = {
    r"read-only here; ask for rt.Mut\[Body\]": lambda e, body, _: setattr(body, "position", (1, 1)),
    r"read-only; .* rt.Mut\[T\]": lambda e, body, _: body.position.fill(1),
    "no field 'smal'; did you mean 'small'": lambda e, _, each: setattr(each, "smal", 1),
    r"small has shape \(3,\)": lambda e, _, each: setattr(each, "small", [1, 2, 3]),
    "small: 0.5 does not fit i32": lambda e, _, each: setattr(each, "small", 0.5),
    r"fixed: nan at index \[0\]": lambda e, _, each: each.fixed.fill(np.nan),
    "team: 1 is no Team": lambda e, _, each: each.team.fill(1),
    "cannot change the world from inside system": lambda e, *_: e.world.spawn(),
    "copy its arrays instead": lambda e, body, _: copy.copy(body),
    r"step\(\) was called from": lambda e, *_: e.step(),
}


@pytest.mark.parametrize("math", MATHS)
@pytest.mark.parametrize("message", FAULTS)
def test_a_write_that_it_may_not_make_fails_the_tick(message, math):
    @rt.host_system
    def misbehave(body: Body, each: rt.Mut[Everything]) -> None:
        FAULTS[message](engine, body, each)

    engine = engine_with(misbehave, math=math)
    engine.world.spawn(2, Body(position=(0, 0)), Everything)
    with pytest.raises(rt.RetickError, match=message):
        engine.step()
    assert engine.failed and not engine.world.read(Body).position.any()


def test_returning_a_result_is_an_error_rather_than_ignored():
    @rt.host_system
    def compute(body: Body) -> None:
        return body.position + 1

    engine = engine_with(compute)
    crowd(engine, 1)
    with pytest.raises(rt.RetickError, match=r"it returned .* writing to its rt\.Mut"):
        engine.step()


def random(body: Body, rng: rt.Random) -> None: ...
def site(soil: rt.Site[Soil]) -> None: ...
def number(body: Body, count: int) -> None: ...
def writes_input(push: rt.Mut[Push]) -> None: ...
def twice(old: Body, new: rt.Mut[Body]) -> None: ...
def no_rows(me: rt.Entity, score: Score) -> None: ...


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (random, "'rng' has the type Random; a host system takes"),
        (site, "'soil' has the type"),
        (number, "'count' has the type int"),
        (writes_input, "'push' cannot be written"),
        (twice, "two parameters name Body"),
        (no_rows, "no component to run over"),
    ],
)
def test_a_parameter_that_it_cannot_have_is_refused_at_its_line(function, message):
    engine = engine_with()
    with refused(engine, message) as caught:
        engine.world.add_system(rt.host_system(function))
    assert caught.value.line == function.__code__.co_firstlineno


def test_a_component_has_its_entities_and_their_count():
    seen = []

    @rt.host_system
    def look(place: rt.Position2D):
        seen.append((len(place), place.entity.tolist()))

    with rt.Engine() as engine:
        engine.world.add_system(look)
        entities = engine.world.spawn(3, rt.Position2D(position=(0, 0)))
        engine.step()
    assert seen == [(3, entities.tolist())]
