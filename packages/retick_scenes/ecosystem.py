"""Foxes eat rabbits, rabbits eat grass, and the three rise and fall in turn."""

import math

import retick as rt

config = rt.Config(churn_per_frame_budget=0)  # births and deaths are no cause for a warning

AREA_PER_ANIMAL = 5.0
SPEED = 0.25  # this and the other rates are per tick
HUNGER = 0.01
BITE = 0.05
REACH = 0.5
BREEDING_ENERGY = 2.0


@rt.component
class Animal:
    position: rt.vec2
    heading: rt.real
    energy: rt.real


@rt.component
class Rabbit:
    pass


@rt.component
class Fox:
    pass


@rt.resource
class Meadow:
    grass: rt.real = 0.0


@rt.resource
class Nature:
    growth: rt.real  # of grass
    skill: rt.real  # the chance that a fox's pounce succeeds


@rt.resource
class Census:
    rabbits: rt.i32 = 0
    foxes: rt.i32 = 0


@rt.event
class Pounce:
    fox: rt.Entity


@rt.event
class Meal:
    energy: rt.real


@rt.system
def grow(patch: rt.Site[Meadow], nature: Nature) -> None:
    patch.grass = min(patch.grass + nature.growth, 1.0)


@rt.system
def graze(rabbit: rt.Mut[Animal], _: rt.With[Rabbit], meadow: rt.Grid[Meadow]) -> None:
    # Rabbits on one patch all bite at once, and can eat it below zero, down to the roots.
    bite = rt.clamp(meadow.sample(rabbit.position).grass * 0.25, 0.0, BITE)
    meadow.deposit(rabbit.position, grass=-bite)
    rabbit.energy += bite


@rt.system
def hunt(
    fox: Animal,
    _: rt.With[Fox],
    me: rt.Entity,
    near: rt.Neighbours[Animal],
    rabbits: rt.Lookup[Rabbit],
    nature: Nature,
    pounces: rt.Emit[Pounce],
    rng: rt.Random,
) -> None:
    for other in near.nearest(fox.position, REACH, 1):
        if other in rabbits and rng.chance(nature.skill):
            pounces.to(other, Pounce(fox=me))


@rt.system
def fall_prey(
    rabbit: rt.Mut[Animal], _: rt.With[Rabbit], pounces: rt.Events[Pounce], meals: rt.Emit[Meal]
) -> None:
    for pounce in pounces:  # the first fox leaves nothing for a second
        meals.to(pounce.fox, Meal(energy=rabbit.energy * 0.5))
        rabbit.energy = 0.0


@rt.system
def feast(fox: rt.Mut[Animal], _: rt.With[Fox], meals: rt.Events[Meal]) -> None:
    for meal in meals:
        fox.energy += meal.energy


@rt.system
def live(
    animal: rt.Mut[Animal],
    me: rt.Entity,
    foxes: rt.Lookup[Fox],
    meadow: rt.Grid[Meadow],
    commands: rt.Commands,
    census: rt.Total[Census],
    rng: rt.Random,
) -> None:
    animal.energy -= HUNGER
    if animal.energy <= 0.0:
        commands.despawn(me)
        return

    animal.heading = (animal.heading + rng.uniform(-0.5, 0.5)) % math.tau
    step = rt.vec2(rt.cos(animal.heading), rt.sin(animal.heading)) * SPEED
    animal.position = (animal.position + step) % rt.real(meadow.shape[0])

    breeds = animal.energy >= BREEDING_ENERGY
    if breeds:
        animal.energy /= 2
        if me in foxes:
            commands.spawn(animal, Fox())
        else:
            commands.spawn(animal, Rabbit())
    family = 2 if breeds else 1
    if me in foxes:
        census.foxes.add(family)
    else:
        census.rabbits.add(family)


def build(context: rt.Context) -> rt.Engine:
    count = context.parameter("count", 3000, lowest=0)
    nature = Nature(
        growth=context.parameter("growth", 0.004, lowest=0),
        skill=context.parameter("skill", 0.3, lowest=0, highest=1),
    )
    side = math.ceil(math.sqrt(max(count, 1) * AREA_PER_ANIMAL))
    uniform = context.generator.uniform

    engine = context.engine()
    world = engine.world
    world.add_grid(Meadow, shape=(side, side), edges="wrap")
    world.add_space(Animal, "position", radius=2.0, wrap=side)
    for system in grow, graze, hunt, fall_prey, feast, live:
        world.add_system(system)
    world.set_resource(nature)
    world.write(Meadow, grass=uniform(0, 0.3, (side, side)))
    for species, number in (Rabbit(), count - count // 5), (Fox(), count // 5):
        animals = rt.columns(
            Animal,
            position=uniform(0, side, (number, 2)),
            heading=uniform(0, math.tau, number),
            energy=uniform(0, BREEDING_ENERGY, number),
        )
        world.spawn(number, animals, species)
    engine.measure(Census)
    engine.draw(Animal, direction="heading", size=1.2)
    return engine
