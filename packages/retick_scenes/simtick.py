"""Laige's sim-tick benchmark: 10,000 entities, of which 2,000 move."""

import numpy as np

import retick as rt

ENTITIES = 10_000
MOVERS = 2_000

config = rt.Config(seed=0x1F055EED)


@rt.component
class Velocity:
    per_tick: rt.vec2


@rt.system(budget_ms=1.0)
def move(place: rt.Mut[rt.Position2D], velocity: Velocity) -> None:
    place.position += velocity.per_tick


def build(context: rt.Context) -> rt.Engine:
    i = np.arange(MOVERS)
    engine = context.engine()
    engine.world.add_system(move)
    engine.world.spawn(
        MOVERS,
        rt.Position2D(position=np.column_stack([i // 50 - 25, i % 50])),
        Velocity(per_tick=np.column_stack([i % 7 - 3, i % 11 - 5])),
    )
    engine.world.spawn(ENTITIES - MOVERS)
    return engine
