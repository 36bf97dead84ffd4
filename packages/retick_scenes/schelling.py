"""Schelling's segregation: a mild wish for similar neighbours divides a whole town."""

import math

import numpy as np

import retick as rt

VACANT = 0  # the groups are 1 and 2


@rt.component
class Household:
    x: rt.i32
    y: rt.i32
    group: rt.i32


@rt.resource
class Lot:
    group: rt.i32 = VACANT


@rt.resource
class Taste:
    similar: rt.real  # the least share of its neighbours that a household wants from its group


@rt.resource
class Census:
    moved: rt.i32 = 0


# Households take turns, and each sees the moves before its own, so no two claim one lot.
@rt.system(order="random")
def settle(
    home: rt.Mut[Household],
    town: rt.Grid[rt.Mut[Lot]],
    taste: Taste,
    census: rt.Total[Census],
    rng: rt.Random,
) -> None:
    neighbours = 0
    similar = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            if dx != 0 or dy != 0:
                group = town[home.x + dx, home.y + dy].group
                neighbours += rt.i32(group != VACANT)
                similar += rt.i32(group == home.group)
    if similar >= taste.similar * neighbours:
        return

    x, y = home.x, home.y
    while town[x, y].group != VACANT:
        x = rng.integers(0, town.shape[0])
        y = rng.integers(0, town.shape[1])
    town[home.x, home.y].group = VACANT
    town[x, y].group = home.group
    home.x, home.y = x, y
    census.moved.add(1)


def build(context: rt.Context) -> rt.Engine:
    count = context.parameter("count", 8000, lowest=0)
    occupancy = context.parameter("occupancy", 0.8, lowest=0.01, highest=1)
    side = math.isqrt(int(count / occupancy)) + 1  # so that some lot is always vacant
    x, y = np.divmod(context.generator.choice(side * side, count, replace=False), side)
    groups = 1 + np.arange(count) % 2
    lots = np.full((side, side), VACANT)
    lots[x, y] = groups

    engine = context.engine()
    world = engine.world
    world.add_grid(Lot, shape=(side, side), edges="wrap")
    world.add_system(settle)
    world.set_resource(Taste(similar=context.parameter("similar", 0.5, lowest=0, highest=1)))
    world.write(Lot, group=lots)
    world.spawn(count, rt.columns(Household, x=x, y=y, group=groups))
    engine.measure(Census)
    engine.draw(Household, colour="group")
    return engine
