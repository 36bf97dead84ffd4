"""Types, systems and small tools that the engine's tests share."""

import contextlib
import enum
from typing import Annotated

import numpy as np
import pytest

import retick as rt

MATHS = ["fpx16_16", "fp32_pinned"]


class Team(enum.IntEnum):
    RED = 0
    BLUE = 5


@rt.component
class Body:
    position: rt.vec2
    velocity: rt.vec2 = rt.vec2(0.0, 0.0)


@rt.component
class Health:
    points: rt.i32 = 10


@rt.component
class Frozen:
    pass


@rt.component
class Everything:
    flag: bool = False
    small: rt.i32 = 0
    count: rt.u32 = 0
    big: rt.i64 = 0
    bits: rt.u64 = 0
    fixed: rt.fx = 0.0
    single: rt.f32 = 0.0
    double: rt.f64 = 0.0
    friend: rt.Entity = 0
    team: Team = Team.RED
    point: rt.vec3 = rt.vec3(0.0, 0.0, 0.0)
    slots: Annotated[rt.Array[rt.i32], 3] = 0
    path: Annotated[rt.Array[rt.vec2], 4] = 0


@rt.resource
class Score:
    total: rt.i64 = 0


@rt.resource
class Soil:
    water: rt.real = 0.0
    flow: rt.vec2 = rt.vec2(0.0, 0.0)


@rt.input
class Push:
    amount: rt.i32 = 0


@rt.event
class Ping:
    strength: rt.i32


@rt.system
def move(body: rt.Mut[Body]) -> None:
    body.position += body.velocity


@rt.system
def jitter(body: rt.Mut[Body], rng: rt.Random) -> None:
    body.position.x += rng.uniform(-1.0, 1.0)


@rt.system
def tally(score: rt.Mut[Score], push: Push) -> None:
    score.total += rt.i64(push.amount + 1)


@rt.system
def stop_at_seven(tick: rt.Tick, commands: rt.Commands) -> None:
    if tick.index == 6:
        commands.stop()


@rt.system
def decay(health: rt.Mut[Health]) -> None:
    health.points -= 1
    rt.check(health.points >= 0, "health ran out")


def engine_with(*systems, math="fpx16_16", seed=0, backend="interp", threads=1, **options):
    config = {k: options.pop(k) for k in ("tick_rate_hz", "entity_budget") if k in options}
    engine = rt.Engine(
        rt.Config(math=math, seed=seed, **config), backend=backend, threads=threads, **options
    )
    for system in systems:
        engine.world.add_system(system)
    return engine


def crowd(engine, count):
    start = np.random.default_rng(1).uniform(-50, 50, (count, 2))
    return engine.world.spawn(count, Body(position=start, velocity=start / 1024))


@rt.system
def seep(body: Body, soil: rt.Grid[Soil], near: rt.Neighbours[Body], emit: rt.Emit[Ping]) -> None:
    soil.deposit(body.position, water=0.25)
    for other in near.nearest(body.position, 8.0, 1):
        emit.to(other, Ping(strength=1))


@rt.system(every=2)
def suffer(me: rt.Entity, health: rt.Mut[Health], pings: rt.Events[Ping], do: rt.Commands) -> None:
    for ping in pings:
        health.points -= ping.strength
    if health.points < 0:
        do.despawn(me)
        do.spawn(Body(position=rt.vec2(0.0, 0.0)), Health())


@rt.host_system
def drag(body: rt.Mut[Body]) -> None:
    body.velocity *= 0.5


def busy_engine(**options):
    engine = engine_with(move, jitter, tally, seep, suffer, drag, **options)
    engine.world.add_grid(Soil, shape=(8, 8), edges="wrap")
    engine.world.add_space(Body, "position", radius=8.0)
    engine.world.add(crowd(engine, 100), Health)
    return engine


def hashes(engine, ticks, **options):
    return [(engine.step(**options), engine.state_hash())[1] for _ in range(ticks)]


@contextlib.contextmanager
def refused(engine, match=None, code="invalid_argument"):
    """The block must raise a RetickError, and leave the state and the program as they were."""
    before = engine.state_hash(), engine.program_digest
    with pytest.raises(rt.RetickError, match=match) as caught:
        yield caught
    assert caught.value.code == code
    assert (engine.state_hash(), engine.program_digest) == before


def named(log, name):
    return [entry for entry in log if entry["event"] == name]


class FakeClock:
    """Time passes only in sleeps, and when a test says so."""

    def __init__(self, start=10**12):
        self.start = self.now = start
        self.sleeps = []

    def now_ns(self):
        return self.now

    def sleep_ns(self, duration_ns):
        self.sleeps.append(duration_ns)
        self.now += duration_ns
