"""A small game with every kind of state, and helpers that record it."""

import enum
from typing import Annotated

import numpy as np

import retick as rt
from retick_replay import Recorder


class Mood(enum.IntEnum):
    CALM = 0
    CROSS = 1


@rt.component
class Ball:
    position: rt.vec2
    velocity: rt.vec2 = rt.vec2(0.25, 0.5)
    bits: rt.u32 = 0
    mood: Mood = Mood.CALM


@rt.component
class Marked:
    pass


@rt.resource
class Score:
    points: rt.i64 = 0
    recent: Annotated[rt.Array[rt.i32], 3] = 0


@rt.resource
class Soil:
    wear: rt.i32 = 0


@rt.input
class Wind:
    force: rt.vec2 = rt.vec2(0.0, 0.0)


@rt.event
class Bump:
    strength: rt.i32


@rt.system
def blow(ball: rt.Mut[Ball], wind: Wind, rng: rt.Random) -> None:
    ball.velocity += (wind.force + rt.vec2(rng.uniform(-1.0, 1.0), 0.0)) * 0.125
    ball.velocity *= 0.75


@rt.system
def move(ball: rt.Mut[Ball], me: rt.Entity, bumps: rt.Emit[Bump], soil: rt.Grid[Soil]) -> None:
    ball.position += ball.velocity * 0.125
    soil.deposit(ball.position, wear=1)
    if ball.velocity.x > 0.1:
        bumps.to(me, Bump(strength=2))


@rt.system
def count(ball: rt.Mut[Ball], bumps: rt.Events[Bump]) -> None:
    for bump in bumps:
        ball.bits += rt.u32(bump.strength)


@rt.system
def tally(score: rt.Mut[Score], tick: rt.Tick) -> None:
    score.points += 1
    score.recent[rt.i32(tick.index % 3)] = rt.i32(tick.index)


@rt.host_system
def nudge(ball: rt.Mut[Ball], tick: rt.Tick) -> None:
    ball.position.y += 0.25 * (tick.index % 2)


SYSTEMS = (blow, move, count, tally)


def game(*, systems=SYSTEMS, backend="interp", **settings):
    engine = rt.Engine(rt.Config(**{"seed": 7, **settings}), backend=backend, threads=1)
    world = engine.world
    world.add_grid(Soil, shape=(4, 3), edges="wrap")
    world.register(Ball, Marked, Score, Wind, Bump)
    for system in systems:
        world.add_system(system)
    world.spawn(4, Ball(position=np.arange(8).reshape(4, 2)))
    return engine


def play(engine, ticks, meddle=None):
    """Run with inputs and commands that follow from the tick. Return each tick's hash."""
    hashes = {engine.tick: engine.state_hash()}
    for _ in range(ticks):
        tick, world = engine.tick, engine.world
        if tick % 7 == 3:
            world.add(world.spawn(2, Ball(position=(tick % 5, 1)))[0], Marked())
        if tick % 11 == 5:
            world.despawn(world.read(Ball).entity[1:3])
        if meddle:
            meddle(engine)
        engine.step(inputs={tick % 2: [Wind(force=(tick % 3, -1))]} if tick % 4 == 1 else None)
        hashes[engine.tick] = engine.state_hash()
    return hashes


def record(path, ticks=30, *, meddle=None, keyframe_ticks=8, **options):
    with game(**options) as engine:
        engine.attach(Recorder(path, keyframe_ticks=keyframe_ticks))
        return play(engine, ticks, meddle)
