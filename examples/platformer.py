"""A platformer's physics: runners jump between moving platforms, and ride them.

retick view examples/platformer.py       # bots play; a host feeds a `Pad` for each of `players`
"""

import enum

import numpy as np

import retick as rt

config = rt.Config(tick_rate_hz=64)  # A tick is then exact in either math.

GRAVITY, RUN_SPEED, JUMP_SPEED, FALL_SPEED = 32.0, 6.0, 16.0, 24.0
HEIGHT = 1.0  # of a runner
HALF_WIDTH = 2.0  # of a platform
REACH = 3.0  # the farthest that a platform's centre can be from a runner who touches it
BOT = -1


class Kind(enum.IntEnum):
    ONE_WAY = 0  # runners jump up through it, and can drop down through it
    SOLID = 1


@rt.component
class Platform:
    position: rt.vec2  # the middle of its surface
    velocity: rt.vec2 = rt.vec2(0.0, 0.0)
    turn_ticks: rt.i32 = 128  # it turns back this often
    kind: Kind = Kind.ONE_WAY


@rt.component
class Runner:
    position: rt.vec2  # of its feet
    velocity: rt.vec2 = rt.vec2(0.0, 0.0)
    platform: rt.Entity = rt.Entity(0)  # the one that it stands on
    player: rt.i32 = BOT


@rt.input
class Pad:
    run: rt.i32 = 0  # -1 is left and 1 right; it holds until the next Pad
    jump: bool = False
    drop: bool = False


@rt.resource
class Level:
    width: rt.real


@rt.system
def glide(platform: rt.Mut[Platform], tick: rt.Tick) -> None:
    if tick.index > 0 and tick.index % rt.i64(platform.turn_ticks) == 0:
        platform.velocity = -platform.velocity
    platform.position += platform.velocity * tick.dt


@rt.function
def press(runner: rt.Mut[Runner], pad: Pad, platforms: rt.Lookup[Platform]) -> None:
    runner.velocity.x = rt.clamp(pad.run, -1, 1) * RUN_SPEED
    if pad.jump and (runner.platform or runner.position.y == 0):
        runner.velocity.y = JUMP_SPEED
        runner.platform = rt.Entity(0)
    elif pad.drop and runner.platform and platforms[runner.platform].kind == Kind.ONE_WAY:
        runner.position.y -= 0.125
        runner.platform = rt.Entity(0)


@rt.system
def steer(
    runner: rt.Mut[Runner], pads: rt.Inputs[Pad], platforms: rt.Lookup[Platform], rng: rt.Random
) -> None:
    for player, pad in pads.with_players():
        if player == runner.player:
            press(runner, pad, platforms)
    if runner.player == BOT and rng.chance(1 / 16):
        whim = Pad(run=rng.integers(-1, 2), jump=rng.chance(0.6), drop=rng.chance(0.1))
        press(runner, whim, platforms)


@rt.system(after=(glide, steer))
def move(
    runner: rt.Mut[Runner],
    near: rt.Neighbours[Platform],
    platforms: rt.Lookup[Platform],
    level: Level,
    tick: rt.Tick,
) -> None:
    runner.position.x = rt.clamp(runner.position.x + runner.velocity.x * tick.dt, 0, level.width)
    if runner.platform:
        ridden = platforms[runner.platform]
        runner.position.x += ridden.velocity.x * tick.dt
        runner.position.y = ridden.position.y
        if abs(runner.position.x - ridden.position.x) > HALF_WIDTH:
            runner.platform = rt.Entity(0)
        return

    before = runner.position.y
    runner.velocity.y = max(runner.velocity.y - GRAVITY * tick.dt, -FALL_SPEED)
    runner.position.y += runner.velocity.y * tick.dt
    for other in near.within(runner.position, REACH):
        platform = platforms[other]
        if abs(runner.position.x - platform.position.x) > HALF_WIDTH:
            continue
        # Both have moved, so it is their order before and after that tells of a crossing.
        surface = platform.position.y
        was_above = before - (surface - platform.velocity.y * tick.dt)
        is_above = runner.position.y - surface
        if was_above >= 0 >= is_above:
            runner.position.y, runner.velocity.y, runner.platform = surface, 0, other
        elif platform.kind == Kind.SOLID and was_above <= -HEIGHT < is_above:
            runner.position.y = surface - HEIGHT
            runner.velocity.y = min(platform.velocity.y, 0)
    if runner.position.y <= 0:
        runner.position.y, runner.velocity.y = 0, 0


def empty_level(context: rt.Context, width: float) -> rt.Engine:
    engine = context.engine()
    engine.world.add_space(Platform, "position", radius=REACH)
    for system in (glide, steer, move):
        engine.world.add_system(system)
    engine.world.set_resource(Level(width=width))
    engine.draw(Platform, direction="velocity", colour="kind", size=HALF_WIDTH)
    engine.draw(Runner, size=HEIGHT)
    return engine


def build(context: rt.Context) -> rt.Engine:
    towers = context.parameter("towers", 6, lowest=1, highest=3000)
    players = context.parameter("players", 1, lowest=0)
    bots = context.parameter("bots", 30, lowest=0)
    engine, draw = empty_level(context, 10 * towers), context.generator

    places = [(10 * tower + 3, 3 * floor) for tower in range(towers) for floor in range(1, 9)]
    count = len(places)
    platforms = rt.columns(
        Platform,
        position=places,
        velocity=np.array([(2, 0), (1, 0), (0, 1)])[draw.integers(3, size=count)],
        turn_ticks=draw.integers(96, 160, count),
        kind=np.where(draw.random(count) < 0.2, Kind.SOLID, Kind.ONE_WAY),
    )
    engine.world.spawn(count, platforms)
    who = [*range(players), *[BOT] * bots]
    starts = rt.vec2(draw.uniform(0, 10 * towers, len(who)), 0)
    engine.world.spawn(len(who), rt.columns(Runner, position=starts, player=who))
    return engine
