"""Boids: each bird follows three local rules, and flocks emerge."""

import math

import numpy as np

import retick as rt

SPEED = 10.0
SIGHT = 5.0
PERSONAL_SPACE = 2.0
AREA_PER_BOID = 10.0


@rt.component
class Boid:
    position: rt.vec2
    heading: rt.vec2


@rt.resource
class Rules:
    side: rt.real  # of the square sky, which wraps
    cohesion: rt.real
    alignment: rt.real
    separation: rt.real


@rt.system
def fly(
    boid: rt.Mut[Boid],
    near: rt.Neighbours[Boid],
    boids: rt.Lookup[Boid],
    rules: Rules,
    tick: rt.Tick,
) -> None:
    seen = 0
    centre = rt.vec2(0.0, 0.0)
    heading = rt.vec2(0.0, 0.0)
    crowding = rt.vec2(0.0, 0.0)
    for other in near.within(boid.position, SIGHT):
        offset = near.offset(boid.position, boids[other].position)
        seen += 1
        centre += offset
        heading += boids[other].heading
        if rt.dot(offset, offset) < PERSONAL_SPACE * PERSONAL_SPACE:
            crowding += offset

    if seen > 0:
        follow = (centre * rules.cohesion + heading * rules.alignment) / seen
        turn = follow - crowding * rules.separation
        boid.heading = rt.normalize(boid.heading + turn * tick.dt)
    boid.position = (boid.position + boid.heading * (SPEED * tick.dt)) % rules.side


def build(context: rt.Context) -> rt.Engine:
    count = context.parameter("count", 2000, lowest=0)
    rules = Rules(
        side=math.ceil(math.sqrt(max(count, 40) * AREA_PER_BOID)),
        cohesion=context.parameter("cohesion", 1.0),
        alignment=context.parameter("alignment", 6.0),
        separation=context.parameter("separation", 2.0),
    )
    positions = context.generator.uniform(0, rules.side, (count, 2))
    headings = context.generator.uniform(-1, 1, (count, 2))
    headings /= np.linalg.norm(headings, axis=1, keepdims=True)

    engine = context.engine()
    world = engine.world
    world.add_space(Boid, "position", radius=SIGHT, wrap=rules.side)
    world.add_system(fly)
    world.set_resource(rules)
    world.spawn(count, Boid(position=positions, heading=headings))
    return engine
