"""The steer workload: 30 flops, two selects, a square root, a divide and a congruential draw."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import retick as rt

Columns = Sequence[NDArray[Any]]

GOAL = (3.0, -2.0)
PULL, DRAG, DT, TOP_SPEED, FULL_TANK = 0.5, 0.125, 0.015625, 20.0, 100.0
MULTIPLIER, INCREMENT, UNIT, BIAS = 1664525, 1013904223, 2.0**-31, 0.25


@rt.component
class Body:
    position: rt.vec2
    velocity: rt.vec2


@rt.component
class Pilot:
    fuel: rt.f32
    noise: rt.u32


@rt.resource
class Goal:
    position: rt.vec2


@rt.system
def steer(body: rt.Mut[Body], pilot: rt.Mut[Pilot], goal: Goal) -> None:
    pilot.noise = pilot.noise * MULTIPLIER + INCREMENT
    swerve = rt.f32(rt.i32(pilot.noise)) * UNIT + BIAS
    ahead = goal.position - body.position
    force = ahead * PULL + rt.vec2(-ahead.y, ahead.x) * swerve - body.velocity * DRAG
    velocity = body.velocity + force * DT
    speed = rt.length(velocity)
    body.velocity = velocity * (TOP_SPEED / speed if speed > TOP_SPEED else 1.0)
    body.position += body.velocity * DT
    left = pilot.fuel - speed * DT
    pilot.fuel = FULL_TANK if left < 0.0 else left


def starting_columns(count: int) -> Columns:
    """x, y, their velocities, fuel and noise, each aligned to a cache line."""
    generator = np.random.default_rng(1)
    ranges = [(-100, 100), (-100, 100), (-10, 10), (-10, 10), (0, FULL_TANK)]
    floats = [generator.uniform(*limits, count).astype(np.float32) for limits in ranges]
    return [_aligned(c) for c in (*floats, generator.integers(2**32, size=count, dtype=np.uint32))]


def _aligned(values: NDArray[Any]) -> NDArray[Any]:
    spare = np.empty(len(values) + 16, values.dtype)
    start = -spare.ctypes.data % 64 // values.itemsize
    column = spare[start : start + len(values)]
    column[:] = values
    return column


def build(system: Any, columns: Columns, **options: Any) -> rt.Engine:
    x, y, vx, vy, fuel, noise = columns
    engine = rt.Engine(rt.Config(math="fp32_pinned"), **options)
    engine.world.add_system(system)
    engine.world.set_resource(Goal(position=GOAL))
    body = rt.columns(Body, position=np.column_stack([x, y]), velocity=np.column_stack([vx, vy]))
    engine.world.spawn(len(x), body, rt.columns(Pilot, fuel=fuel, noise=noise))
    return engine


def columns_of(engine: rt.Engine) -> Columns:
    body, pilot = engine.world.read(Body), engine.world.read(Pilot)
    return [*body.position.T, *body.velocity.T, pilot.fuel, pilot.noise]
