"""A fountain of sparks that fly, bounce, come to rest and are thrown up again."""

import retick as rt

GRAVITY = 9.8
DRAG = 0.02
BOUNCE = 0.6  # the share of its speed that a spark keeps
RESTING_SPEED = 1.0

config = rt.Config(math="fp32_pinned")


@rt.component
class Spark:
    position: rt.vec2
    velocity: rt.vec2


@rt.system
def fly(spark: rt.Mut[Spark], tick: rt.Tick, rng: rt.Random) -> None:
    v = spark.velocity
    speed = rt.sqrt(v.x * v.x + v.y * v.y)
    spark.velocity -= (v * (DRAG * speed) + rt.vec2(0.0, GRAVITY)) * tick.dt
    spark.position += spark.velocity * tick.dt
    if spark.position.y >= 0.0:
        return
    if speed > RESTING_SPEED:
        spark.position.y = 0.0
        spark.velocity = rt.vec2(spark.velocity.x, -spark.velocity.y) * BOUNCE
    else:
        spark.position = rt.vec2(0.0, 0.0)
        spark.velocity = rt.vec2(rng.uniform(-3.0, 3.0), rng.uniform(8.0, 14.0))


def build(context: rt.Context) -> rt.Engine:
    count = context.parameter("count", 10_000, lowest=0)
    velocities = context.generator.uniform((-3.0, 0.0), (3.0, 14.0), (count, 2))
    engine = context.engine()
    engine.world.add_system(fly)
    engine.world.spawn(count, Spark(position=(0.0, 0.0), velocity=velocities))
    return engine
