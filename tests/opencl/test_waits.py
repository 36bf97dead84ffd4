"""Which models make the host wait for the device, and whose time that is."""

import time
from typing import Annotated

import pytest
import structlog.testing

import retick as rt
from retick_opencl import _driver, _memory, traffic
from retick_profiler import Profiler


@rt.component
class Lamp:
    level: rt.i32 = 1


@rt.event
class Flash:
    level: rt.i32


@rt.resource
class Floor:
    heat: rt.i32 = 0
    bands: Annotated[rt.Array[rt.i32], 2] = rt.Array([0, 0])


@rt.system
def warms(lamp: rt.Mut[Lamp], floor: rt.Grid[Floor]) -> None:
    lamp.level += 1
    assert lamp.level > 0
    floor.deposit(rt.vec2(0.0, 0.0), heat=lamp.level)


@rt.system
def may_send(lamp: Lamp, flashes: rt.Emit[Flash]) -> None:
    if lamp.level < 0:
        flashes.all(Flash(level=lamp.level))


@rt.system
def may_despawn(lamp: Lamp, me: rt.Entity, commands: rt.Commands) -> None:
    if lamp.level < 0:
        commands.despawn(me)


@rt.system
def picks_a_band(lamp: Lamp, floor: rt.Grid[Floor]) -> None:
    floor.deposit(rt.vec2(0.0, 0.0), "bands", lamp.level % 2, 1)


@rt.system
def deposits_in_a_loop(lamp: Lamp, floor: rt.Grid[Floor]) -> None:
    for _ in range(lamp.level):
        floor.deposit(rt.vec2(0.0, 0.0), heat=1)


@rt.system(order="rows")
def in_turn(lamp: rt.Mut[Lamp]) -> None:
    lamp.level += 1


def lamps(*systems, backend="opencl"):
    engine = rt.Engine(backend=backend)
    engine.world.add_grid(Floor, shape=(1, 1))
    for system in systems:
        engine.world.add_system(system)
    engine.world.spawn(5, Lamp())
    return engine


@pytest.mark.parametrize(
    ("systems", "waits_each_tick"),
    [
        ([warms], False),
        ([may_send], True),
        ([may_despawn], True),
        ([picks_a_band], True),
        ([deposits_in_a_loop], True),
        ([warms, in_turn], True),
    ],
)
def test_the_models_that_the_manual_names_wait_at_every_tick(systems, waits_each_tick):
    with lamps(*systems) as engine:
        engine.step(2)
        before = traffic(engine)
        engine.step(10)
        waits = (traffic(engine) - before).waits
    assert waits >= 10 if waits_each_tick else waits == 1


@pytest.mark.parametrize(
    ("owner", "name"),
    [(_driver.Driver, "build_routine"), (_driver.Driver, "wait"), (_memory.Memory, "allocate")],
)
def test_a_stall_is_no_part_of_a_systems_time(owner, name, monkeypatch):
    original, calls = getattr(owner, name), []

    def slow(*arguments):
        calls.append(name)
        time.sleep(0.5 if len(calls) == stalled else 0)
        return original(*arguments)

    # The first allocation of a tick comes before any system.
    stalled = 2 if name == "allocate" else 1
    with lamps(may_despawn) as engine:
        profiler = Profiler(engine)
        monkeypatch.setattr(owner, name, slow)
        engine.step()
        [row] = [row for row in profiler.read().rows if row.name == "may_despawn"]
    assert len(calls) >= stalled and 0 < row.total_ms < 500


def test_a_batch_says_that_it_leaves_the_device():
    with lamps(warms) as engine, structlog.testing.capture_logs() as logs:
        engine.step()
        with rt.Batch(engine, 2) as worlds:
            worlds.step(2)
            engine.step(2)
            assert worlds[0].backend != engine.backend == "opencl"
            assert worlds.state_hashes()[0] == engine.state_hash()
    assert sum("a batch runs on the processor" in str(each) for each in logs) == 1
