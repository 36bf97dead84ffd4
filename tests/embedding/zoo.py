"""A model with every kind of field, and with names that C cannot take as they are."""

import enum
import math
from typing import Annotated

import numpy as np

import retick as rt

config = rt.Config(math="fp32_pinned")


class Mood(enum.IntEnum):
    CALM = 1
    WILD = -2


@rt.component
class Animal:
    position: rt.vec2
    tame: bool = True
    age: rt.i64 = -(2**63)
    mood: Mood = Mood.WILD
    weight: rt.f64 = -math.inf
    trail: Annotated[rt.Array[rt.vec3], 2] = rt.vec3(1.0, -2.5, 0.1)
    friend: rt.Entity = rt.Entity(0)
    default: rt.u64 = 2**64 - 1
    größe: rt.fx = -1.5


@rt.component(name='the "*/ tag??/')
class Tag:
    pass


@rt.resource
class Weather:
    turn: rt.vec2 = rt.vec2(0.6, 0.8)


@rt.input
class Treat:
    fresh: bool = False
    new: rt.i64 = 0


@rt.system
def circle(animal: rt.Mut[Animal], weather: Weather, treat: Treat, rng: rt.Random) -> None:
    here, turn = animal.position, weather.turn
    animal.position = rt.vec2(here.x * turn.x - here.y * turn.y, here.x * turn.y + here.y * turn.x)
    animal.position.x += rt.sin(rt.length(here)) * rng.uniform(0.0, 0.125)
    if treat.fresh:
        animal.age += treat.new


def build(context: rt.Context) -> rt.Engine:
    engine = context.engine()
    engine.world.add_system(circle)
    engine.world.register(Tag)
    engine.world.spawn(300, Animal(position=np.arange(600).reshape(-1, 2) / 7))
    return engine
