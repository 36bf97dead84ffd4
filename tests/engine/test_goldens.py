"""Scripts reproduce the values that Laige publishes."""

import struct

import numpy as np
import pytest

import retick as rt
from retick_scenes import simtick
from tests.engine.models import Body, engine_with

MASK = 2**64 - 1
GOLDEN_GAMMA = 0x9E3779B97F4A7C15


def fnv(data):
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 & MASK
    return value


def words(*values):
    return struct.pack(f">{len(values)}Q", *values)


@rt.system
def sequence(body: rt.Mut[Body], tick: rt.Tick) -> None:
    p = body.position
    v = body.velocity
    v.y -= 1 / 64
    v = rt.clamp(v * (127 / 128), -16.0, 16.0)
    p = rt.clamp(p + v, -32.0, 32.0)
    if tick.index % 512 == 255:
        p = rt.lerp(p, rt.vec2(5.0, -3.0), 0.125)
    if tick.index % 1024 == 511:
        v.x += rt.from_raw(6554)
        # Laige rounds each product, where rt.normalize keeps 64 bits.
        v = v / rt.sqrt(v.x * v.x + v.y * v.y)
    if tick.index % 2048 == 1023:
        v.x /= 2.0
    body.position = p
    body.velocity = v


@pytest.mark.parametrize("backend", ["interp", "auto"])
def test_the_fixed_point_sequence(backend):
    engine = engine_with(sequence, backend=backend)
    engine.world.spawn(1, Body(position=(1.5, -2.25), velocity=(0.25, 0.75)))
    engine.step(4096)
    [table] = engine.world.tables(Body)
    raws = [*table.position[0], *table.velocity[0]]
    assert fnv(struct.pack(">4i", *raws)) == 0xF02728762777C581


def mix(z):
    z &= MASK
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ z >> 27) * 0x94D049BB133111EB & MASK
    return z ^ z >> 31


def laige_hash(engine, velocity):
    """Laige's hash of our columns. It hands out slots from the top, and we from 0."""
    world, top = engine.world, simtick.ENTITIES - 1
    [places], [speeds] = world.tables(rt.Position2D), world.tables(velocity)
    data = words(engine.tick, world.count())
    data += b"".join(words(top - slot, 1) for slot in reversed(range(world.count())))
    rows = np.hstack([places.position, speeds.per_tick])[np.argsort(places.entity)[::-1]]
    data += words(2, 1, 2, len(rows)) + rows.astype(rows.dtype.newbyteorder("<")).tobytes()
    for system in (1, 2):
        seed = engine.seed + system * GOLDEN_GAMMA & MASK
        data += words(system, 1, seed, mix(seed + GOLDEN_GAMMA), mix(seed + 2 * GOLDEN_GAMMA))
    return fnv(data)


@pytest.mark.parametrize("backend", ["interp", "auto"])
@pytest.mark.parametrize(
    ("math", "golden"), [("fpx16_16", 0x7840644A24334CD0), ("fp32_pinned", 0x7A60D70232E448C7)]
)
def test_the_sim_tick_world_after_4000_ticks(math, golden, backend):
    engine = simtick.build(rt.Context(simtick.config.merge(math=math), backend=backend))
    engine.step(4000)
    assert laige_hash(engine, simtick.Velocity) == golden
