"""Two players order armies round a map until a base falls; bots play for those who don't."""

import math
from typing import Annotated

import numpy as np

import retick as rt

config = rt.Config(math="fpx16_16", churn_per_frame_budget=0)

# Walls, and the bases of players 0 and 1. Each character is a square of tiles.
MAP = """
########################
#......#...............#
#......#.......##......#
#..........#....#......#
#...###....#....#......#
#..0..#....##...###....#
#....###...##....#..1..#
#......#....#....###...#
#......#....#..........#
#......##.......#......#
#...............#......#
########################
"""

SPEED = 0.1  # tiles per tick
ELBOW_ROOM = 0.7
RANGE = 3.0
RELOAD_TICKS = 20
HEALTH = 10  # of a soldier, and what recruiting one costs its base
NOBODY = -1
FAR = 1_000_000
WAYS = ((1, 0), (0, 1), (-1, 0), (0, -1))


@rt.input
class Order:
    """Sends a player's army to a tile. An order for a wall, or off the map, is ignored."""

    x: rt.i32 = -1
    y: rt.i32 = -1


@rt.component
class Body:
    position: rt.vec2
    team: rt.i32
    health: rt.i32 = HEALTH


@rt.component
class Soldier:
    reload: rt.i32 = 0


@rt.component
class Base:
    pass


@rt.event
class Hit:
    damage: rt.i32


@rt.resource
class Tile:
    wall: bool
    steps: Annotated[rt.Array[rt.i32], 2]  # from here to each team's goal


@rt.resource
class Rules:
    army: rt.i32
    base_health: rt.i32
    bases: Annotated[rt.Array[rt.vec2], 2]
    endless: bool


@rt.resource
class Match:
    goals: Annotated[rt.Array[rt.vec2], 2]
    human: Annotated[rt.Array[bool], 2]
    winner: rt.i32 = NOBODY


@rt.resource
class Armies:
    soldiers: Annotated[rt.Array[rt.i32], 2]


@rt.system
def take_orders(orders: rt.Inputs[Order], match: rt.Mut[Match], tiles: rt.Grid[Tile]) -> None:
    for player, order in orders.with_players():
        if player < 2 and not tiles[order.x, order.y].wall:
            match.goals[player] = rt.vec2(order.x, order.y)
            match.human[player] = True


@rt.system(every=240)
def play_bots(match: rt.Mut[Match], rules: Rules, tiles: rt.Grid[Tile], rng: rt.Random) -> None:
    for team in range(2):
        goal = rules.bases[1 - team]
        if rng.chance(0.3):  # a feint
            goal = rt.vec2(rng.integers(0, tiles.shape[0]), rng.integers(0, tiles.shape[1]))
        if not match.human[team] and not tiles.sample(goal).wall:
            match.goals[team] = goal


@rt.system
def find_paths(tile: rt.Site[Tile], tiles: rt.Grid[Tile], match: Match) -> None:
    """A tile is one step farther than its nearest neighbour: news spreads a tile per tick."""
    if tile.wall:
        return
    for team in range(2):
        steps = FAR
        for dx, dy in WAYS:
            steps = min(steps, tiles[tile.x + dx, tile.y + dy].steps[team] + 1)
        tile.steps[team] = 0 if rt.vec2(tile.x, tile.y) == match.goals[team] else steps


@rt.system
def march(
    body: rt.Mut[Body],
    soldier: Soldier,
    tiles: rt.Grid[Tile],
    near: rt.Neighbours[Body],
    bodies: rt.Lookup[Body],
) -> None:
    here = tiles.sample(body.position).steps[body.team]
    downhill = rt.vec2(0.0, 0.0)
    for dx, dy in WAYS:
        if tiles.sample(body.position + rt.vec2(dx, dy)).steps[body.team] < here:
            downhill += rt.vec2(dx, dy)
            if downhill == rt.vec2(0.0, 0.0):  # opposite ways are equally short
                downhill = rt.vec2(dx, dy)
    push = rt.normalize(downhill) * (0.2 if soldier.reload > 0 else 1.0)
    for other in near.within(body.position, ELBOW_ROOM):
        push += rt.normalize(body.position - bodies[other].position) * 0.6

    # One axis at a time, so that a soldier slides along a wall.
    step = push * (SPEED / max(rt.length(push), 1.0))
    if not tiles.sample(body.position + rt.vec2(step.x, 0.0)).wall:
        body.position.x += step.x
    if not tiles.sample(body.position + rt.vec2(0.0, step.y)).wall:
        body.position.y += step.y


@rt.system
def shoot(
    body: Body,
    soldier: rt.Mut[Soldier],
    near: rt.Neighbours[Body],
    bodies: rt.Lookup[Body],
    hits: rt.Emit[Hit],
    rng: rt.Random,
) -> None:
    if soldier.reload > 0:
        soldier.reload -= 1
        return
    target, closest = rt.Entity(0), RANGE
    for other in near.within(body.position, RANGE):
        if bodies[other].team != body.team:
            distance = rt.distance(body.position, bodies[other].position)
            if distance < closest:
                target, closest = other, distance
    if target:
        hits.to(target, Hit(damage=rng.integers(1, 4)))
        soldier.reload = RELOAD_TICKS


@rt.system
def suffer(body: rt.Mut[Body], hits: rt.Events[Hit]) -> None:
    for hit in hits:
        body.health -= hit.damage


@rt.system
def muster(
    body: Body, _: rt.With[Soldier], me: rt.Entity, commands: rt.Commands, armies: rt.Total[Armies]
) -> None:
    if body.health <= 0:
        commands.despawn(me)
    else:
        armies.soldiers[body.team].add(1)


@rt.system(every=4)
def recruit(
    base: rt.Mut[Body],
    _: rt.With[Base],
    armies: Armies,
    rules: Rules,
    commands: rt.Commands,
    rng: rt.Random,
) -> None:
    missing = rules.army - armies.soldiers[base.team]
    for _recruit in range(min(missing, 1 + rules.army // 400)):
        door = base.position + rt.vec2(rng.uniform(-1.0, 1.0), rng.uniform(-1.0, 1.0))
        commands.spawn(Body(position=door, team=base.team), Soldier())
        base.health -= HEALTH


@rt.system(order="random")  # should both bases fall at once, chance decides
def judge(
    base: rt.Mut[Body], _: rt.With[Base], rules: Rules, match: rt.Mut[Match], commands: rt.Commands
) -> None:
    if base.health > 0:
        return
    if rules.endless:
        base.health = rules.base_health
    else:
        match.winner = 1 - base.team
        commands.stop()


def build(context: rt.Context) -> rt.Engine:
    army = context.parameter("count", 400, lowest=0) // 2
    zoom = max(2, round(math.sqrt(army / 50)))
    chart = np.array([list(row) for row in MAP.split()]).T
    bases = [np.argwhere(chart == team)[0] * zoom + zoom // 2 for team in "01"]
    walls = (chart == "#").repeat(zoom, axis=0).repeat(zoom, axis=1)
    base_health = 3 * HEALTH * max(army, 1)
    endless = context.parameter("endless", False)

    engine = context.engine()
    world = engine.world
    world.add_grid(Tile, shape=walls.shape, edges="clamp")  # off the map is the outer wall
    world.add_space(Body, "position", radius=RANGE / 2)
    for system in (
        *(take_orders, play_bots, find_paths),
        *(march, shoot, suffer, muster, recruit, judge),
    ):
        world.add_system(system)
    world.write(Tile, wall=walls, steps=FAR)
    world.set_resource(
        rt.columns(Rules, army=army, base_health=base_health, bases=bases, endless=endless)
    )
    world.set_resource(rt.columns(Match, goals=bases, human=False))

    floor = np.argwhere(~walls)
    for team, base in enumerate(bases):
        world.spawn(1, Body(position=base, team=team, health=base_health), Base())
        camp = floor[np.abs(floor[:, 0] - base[0]) < 4 * zoom]
        places = context.generator.choice(camp, army) + context.generator.uniform(0, 0.9, (army, 2))
        world.spawn(army, Body(position=places, team=team), Soldier())
    engine.measure(Armies)
    engine.draw(Body, colour="team", size=ELBOW_ROOM)
    return engine
