"""The public names, and the examples that outside programs are written against."""

import subprocess
import sys

import numpy as np
import pytest

import retick as rt

config = rt.Config(tick_rate_hz=60, math="fp32_pinned")


@rt.component
class Ball:
    position: rt.vec2
    velocity: rt.vec2
    bounces: rt.i32 = 0


@rt.resource
class Room:
    floor: rt.real = 0.0


@rt.input
class Wind:
    force: rt.vec2 = rt.vec2(0.0, 0.0)


@rt.function
def rebound(speed: rt.real) -> rt.real:
    return abs(speed) * 0.9


@rt.system(budget_ms=1.0)
def fall(ball: rt.Mut[Ball], room: Room, wind: Wind, tick: rt.Tick, rng: rt.Random) -> None:
    ball.velocity += (wind.force + rt.vec2(rng.uniform(-1.0, 1.0), -9.8)) * tick.dt
    ball.position += ball.velocity * tick.dt
    if ball.position.y < room.floor:
        ball.velocity.y = rebound(ball.velocity.y)
        ball.bounces += 1


def build(context: rt.Context) -> rt.Engine:
    count = context.parameter("count", 1000)
    heights = np.column_stack([np.zeros(count), context.generator.uniform(5, 10, count)])
    engine = context.engine()
    engine.world.add_system(fall)
    engine.world.spawn(count, Ball(position=heights, velocity=(0.0, 0.0)))
    return engine


def test_the_package_shows_no_name_that_it_does_not_export():
    public = {name for name in vars(rt) if not name.startswith(("_", "@py"))}
    assert public - {"native", "script"} == set(rt.__all__)


def test_importing_and_running_an_empty_world_loads_no_compiler_or_tool():
    code = "import sys, retick; retick.Engine().step(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    unwanted = ("retick.native", "retick_", "pyopencl", "structlog", "rich", "dask")
    assert [name for name in loaded if name.startswith(unwanted)] == []


def test_the_model_example_falls_as_the_closed_form_says_and_then_bounces():
    with build(rt.Context(config, parameters={"count": 50})) as engine:
        start = engine.world.read(Ball).position[:, 1]
        engine.step(30)
        drop = 9.8 * 30 * 31 / 2 / 60**2
        assert engine.world.read(Ball).position[:, 1] == pytest.approx(start - drop, abs=1e-4)
        engine.step(70)
        assert (engine.world.read(Ball).bounces >= 1).all()


def test_the_engine_example_restores_what_it_saved(capsys):
    with rt.Engine(rt.Config(seed=7, math="fpx16_16"), backend="interp", threads=2) as engine:
        world = engine.world
        world.add_system(fall)
        balls = world.spawn(
            3, rt.columns(Ball, position=(0, 5), velocity=(1, 0), bounces=[0, 1, 2])
        )
        world.set_resource(Room(floor=1.0))
        engine.step(10, inputs=[Wind(force=(2, 0))])
        saved, expected = engine.snapshot(), engine.state_hash()
        world.write(Ball, balls[:1], velocity=(0, 0))
        world.despawn(balls[1:2])
        engine.restore(saved)
        state = world.read(Ball, balls)
        print(engine.tick, f"{engine.state_hash():016x}", world.resource(Room).floor)
    assert capsys.readouterr().out == f"10 {expected:016x} 1.0\n"
    assert state.entity.tolist() == balls.tolist()
    assert state.bounces.tolist() == [0, 1, 2]
    assert (state.position.shape, state.position.dtype) == ((3, 2), np.float64)
    assert state.velocity[:, 0] == pytest.approx(1 + 2 * 10 / 60, abs=10 / 60)
