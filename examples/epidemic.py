"""An epidemic on a contact network, in which people and contacts are both entities.

python examples/epidemic.py              # prints the curve; a tick is a day
retick view examples/epidemic.py --parameter chance=0.2
"""

import enum
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike

import retick as rt
from retick_runner import load

config = rt.Config(tick_rate_hz=10)


class Stage(enum.IntEnum):
    SUSCEPTIBLE = 0
    EXPOSED = 1
    INFECTIOUS = 2
    RECOVERED = 3


@rt.component
class Person:
    position: rt.vec2  # only for drawing
    stage: Stage = Stage.SUSCEPTIBLE
    days: rt.i32 = 0  # in this stage
    source: rt.Entity = rt.Entity(0)  # who infected them


@rt.component
class Contact:
    a: rt.Entity
    b: rt.Entity


@rt.resource
class Disease:
    chance: rt.real  # of passing along a contact in a day
    exposed_days: rt.i32
    infectious_days: rt.i32


@rt.resource
class Census:
    people: Annotated[rt.Array[rt.i32], len(Stage)] = rt.Array([0, 0, 0, 0])


@rt.event
class Exposure:
    source: rt.Entity


@rt.system
def meet(
    contact: Contact,
    people: rt.Lookup[Person],
    disease: Disease,
    rng: rt.Random,
    emit: rt.Emit[Exposure],
) -> None:
    for source, target in ((contact.a, contact.b), (contact.b, contact.a)):
        is_open = people[target].stage == Stage.SUSCEPTIBLE
        if is_open and people[source].stage == Stage.INFECTIOUS and rng.chance(disease.chance):
            emit.to(target, Exposure(source=source))


@rt.system(after=meet)
def progress(
    person: rt.Mut[Person],
    exposures: rt.Events[Exposure],
    disease: Disease,
    census: rt.Total[Census],
) -> None:
    person.days += 1
    for exposure in exposures:
        person.stage, person.days, person.source = Stage.EXPOSED, 0, exposure.source
    if person.stage == Stage.EXPOSED and person.days == disease.exposed_days:
        person.stage, person.days = Stage.INFECTIOUS, 0
    elif person.stage == Stage.INFECTIOUS and person.days == disease.infectious_days:
        person.stage, person.days = Stage.RECOVERED, 0
    census.people[person.stage].add(1)


@rt.system(after=progress)
def end(census: Census, commands: rt.Commands) -> None:
    if census.people[Stage.EXPOSED] + census.people[Stage.INFECTIOUS] == 0:
        commands.stop()


def outbreak(
    context: rt.Context, positions: ArrayLike, edges: ArrayLike, first_cases: ArrayLike
) -> rt.Engine:
    """Start on any network. Edges and cases give people by their index in `positions`."""
    disease = Disease(
        chance=context.parameter("chance", 0.125, lowest=0, highest=1),
        exposed_days=context.parameter("exposed_days", 3, lowest=0),
        infectious_days=context.parameter("infectious_days", 6, lowest=1),
    )
    engine = context.engine()
    world = engine.world
    for system in (meet, progress, end):
        world.add_system(system)
    world.set_resource(disease)
    people = world.spawn(len(np.asarray(positions)), rt.columns(Person, position=positions))
    a, b = people[np.asarray(edges)].T
    world.spawn(len(a), rt.columns(Contact, a=a, b=b))
    world.write(Person, people[np.asarray(first_cases)], stage=Stage.INFECTIOUS)
    engine.draw(Person, colour="stage", size=0.8)
    return engine


def build(context: rt.Context) -> rt.Engine:
    """A small world: a square of neighbours, some of whose contacts lead anywhere instead."""
    side = context.parameter("side", 60, lowest=3)
    far_share = context.parameter("far_share", 0.02, lowest=0, highest=1)
    index = np.arange(side * side).reshape(side, side)
    pairs = [
        (index[1:], index[:-1]),
        (index[:, 1:], index[:, :-1]),
        (index[1:, 1:], index[:-1, :-1]),
    ]
    edges = np.concatenate([np.stack(pair, axis=-1).reshape(-1, 2) for pair in pairs])
    is_far = context.generator.random(len(edges)) < far_share
    edges[is_far, 1] = context.generator.integers(index.size, size=is_far.sum())
    positions = np.stack(np.divmod(index.ravel(), side), axis=1)
    return outbreak(context, positions, edges, context.generator.choice(index.size, 3, False))


if __name__ == "__main__":
    with load(build) as engine:
        engine.measure(Census, every=10)
        engine.step(1000)
        print("day", *(stage.name.lower() for stage in Stage), sep="\t")
        for row in engine.measurements():
            print(row.tick, *row.people, sep="\t")
