"""A model that keeps every kind of state, and every cache, in use."""

from typing import Annotated

import numpy as np

import retick as rt


@rt.component
class Ant:
    position: rt.vec2
    carries: bool = False
    trail: Annotated[rt.Array[rt.i32], 3] = (0, 0, 0)
    friend: rt.Entity = 0
    age: rt.i32 = 0


@rt.component
class Queen:
    pass


@rt.resource
class Census:
    ants: rt.i64 = 0
    spread: rt.real = 0.0


@rt.resource
class Soil:
    scent: rt.real = 0.0


@rt.input
class Rain:
    amount: rt.real = 0.0


@rt.event
class Touch:
    strength: rt.i32


@rt.system
def roam(
    me: rt.Entity,
    ant: rt.Mut[Ant],
    near: rt.Neighbours[Ant],
    ants: rt.Lookup[Ant],
    touch: rt.Emit[Touch],
    soil: rt.Grid[Soil],
    rng: rt.Random,
    rain: Rain,
) -> None:
    for other in near.nearest(ant.position, 3.0, 2):
        ant.trail[0] += ants[other].age
        ant.friend = other
    if ant.friend in ants:
        ant.trail[1] = ants[ant.friend].trail[1] + 1
    touch.to(me, Touch(strength=1))
    soil.deposit(ant.position, scent=0.25 + rain.amount)
    ant.position += rt.vec2(rng.uniform(-0.5, 0.5), rng.uniform(-0.5, 0.5))


@rt.system(order="random")
def renew(
    me: rt.Entity, ant: rt.Mut[Ant], touches: rt.Events[Touch], commands: rt.Commands
) -> None:
    for touch in touches:
        ant.age += touch.strength
    if ant.age >= 4:
        commands.despawn(me)
        commands.spawn(Ant(position=ant.position))
    elif ant.age == 2:
        commands.add(me, Queen())


@rt.system
def count(ant: Ant, census: rt.Total[Census]) -> None:
    census.ants.add(1)
    census.spread.add(ant.position.x)


@rt.system
def fade(site: rt.Site[Soil], soil: rt.Grid[Soil]) -> None:
    site.scent = (site.scent + soil[site.x + 1, site.y].scent) * 0.25


def populate(engine, ants=600):
    world = engine.world
    world.add_space(Ant, "position", radius=3.0, wrap=32.0)
    world.add_grid(Soil, shape=(32, 32), edges="wrap")
    for system in (roam, renew, count, fade):
        world.add_system(system)
    places = np.random.default_rng(1).integers(0, 32 * 16, (ants, 2)) / 16
    world.spawn(ants, rt.columns(Ant, position=places, age=np.arange(ants) % 4))
    return engine
