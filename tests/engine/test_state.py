"""Snapshots, clones, and what the hash does and does not depend on."""

import copy
import ctypes
import ctypes.util
import platform
import sys

import numpy as np
import pytest

import retick as rt
from tests.engine.models import (
    MATHS,
    Body,
    Everything,
    Frozen,
    Push,
    Score,
    Soil,
    Team,
    busy_engine,
    crowd,
    engine_with,
    hashes,
    jitter,
    move,
    refused,
)


@pytest.mark.parametrize("math", MATHS)
def test_a_restore_repeats_the_run_here_and_in_any_engine_with_the_program(math):
    engine = busy_engine(math=math, seed=1)
    engine.step(5)
    saved, expected = engine.snapshot(), hashes(engine, 30)
    engine.restore(saved)
    assert saved.tick == engine.tick == 5 and hashes(engine, 30) == expected
    engine.shutdown()
    other = busy_engine(math=math, seed=2, threads=2, backend="auto", _separate_memory=True)
    other.restore(saved)
    assert other.seed == 1 and hashes(other, 30) == expected


def test_a_snapshot_of_another_program_is_refused():
    engine = engine_with(move)
    for other in (engine_with(jitter), engine_with(move, tick_rate_hz=30)):
        with refused(engine, "program"):
            engine.restore(other.snapshot())
    with refused(engine, r"restore\(\) got None"):
        engine.restore(None)
    engine.world.add_system(jitter)


@pytest.mark.parametrize("backend", ["interp", "auto"])
@pytest.mark.parametrize("duplicate", [rt.Engine.clone, copy.deepcopy])
def test_a_clone_goes_the_same_way_and_leaves_the_original_alone(duplicate, backend):
    engine = busy_engine(backend=backend)
    engine.step(9)
    twin, before = duplicate(engine), engine.state_hash()
    assert (twin.program_digest, twin.backend) == (engine.program_digest, engine.backend)
    expected = hashes(twin, 20, inputs=[Push(amount=2)])
    twin.shutdown()
    assert engine.state_hash() == before
    assert hashes(engine, 20, inputs=[Push(amount=2)]) == expected


def test_reseeding_equals_starting_with_that_seed():
    reseeded, born, other = (engine_with(jitter, seed=seed) for seed in (1, 2**64 - 1, 1))
    reseeded.reseed(2**64 - 1)
    for engine in (reseeded, born, other):
        crowd(engine, 5)
        engine.step(3)
    assert reseeded.state_hash() == born.state_hash()
    assert not np.array_equal(other.world.read(Body).position, born.world.read(Body).position)
    with refused(born, "seed is -1"):
        born.reseed(-1)


def test_rolling_back_over_a_spawn_leaves_no_trace_in_later_ids():
    predicting, patient = engine_with(jitter), engine_with(jitter)
    for engine in (predicting, patient):
        engine.world.register(Frozen)
        engine.world.despawn(crowd(engine, 4)[[2, 0]])
    saved = predicting.snapshot()
    predicting.world.despawn(predicting.world.spawn(3, Frozen, Body(position=(1, 1)))[:2])
    predicting.step(2)
    predicting.restore(saved)
    assert crowd(predicting, 3).tolist() == crowd(patient, 3).tolist()
    assert predicting.world.read(Body).entity.tolist() == patient.world.read(Body).entity.tolist()
    assert hashes(predicting, 5) == hashes(patient, 5)


def test_every_part_of_the_state_is_in_the_hash():
    engine = engine_with()
    world = engine.world
    world.register(Frozen, Score, Push)
    world.add_grid(Soil, shape=(3, 3))
    ids = world.spawn(20_000, Everything)
    saved, found = engine.snapshot(), [engine.state_hash()]

    def respawn():
        world.despawn(world.spawn())

    def free(first, second):
        spare = world.spawn(2)
        world.despawn(spare[[first, second]])

    values = dict.fromkeys(vars(Everything()), 1) | {"team": Team.BLUE, "slots": [0, 0, 1]}
    values |= {"point": (0, 0, 1), "path": [(0, 0)] * 3 + [(0, 1)]}
    changes = [
        lambda name=name, row=row: world.write(Everything, ids[row], **{name: values[name]})
        for name in values
        for row in (0, -1)
    ]
    changes += [
        lambda: world.write(Everything, ids[0], single=-0.0),
        lambda: world.add(ids[-1], Frozen),
        lambda: world.write(Score, total=1),
        lambda: world.write(Soil, water=np.eye(3)),
        lambda: engine.reseed(1),
        lambda: engine.feed([Push()]),
        lambda: engine.feed({1: [Push()]}),
        engine.step,
        world.spawn,
        respawn,
        lambda: (respawn(), respawn()),
        lambda: free(0, 1),
        lambda: free(1, 0),
    ]
    for change in changes:
        change()
        found.append(engine.state_hash())
        engine.restore(saved)
        assert engine.state_hash() == found[0]
    assert len(set(found)) == len(found)


def test_spare_memory_history_and_order_of_registration_are_not_in_the_hash():
    plain, roomy = engine_with(), engine_with(entity_budget=50_000, threads=3)
    plain.world.register(Frozen, Everything)
    roomy.world.register(Everything, Frozen)
    other_nan = np.array([0xFFC00001], np.uint32).view(np.float32)[0]
    plain.world.spawn(3, Everything(single=float("nan")))
    ids = roomy.world.spawn(3, Everything(single=other_nan), Frozen)
    roomy.world.remove(ids, Frozen)
    assert plain.state_hash() == roomy.state_hash()


def test_a_tag_an_observer_and_threads_change_no_entitys_draws():
    def positions(tag=False, observe=False, threads=1):
        engine = engine_with(jitter, seed=5, threads=threads)
        ids = crowd(engine, 40_000)
        if tag:
            engine.world.add(ids[::3], Frozen)
        if observe:
            engine.attach(type("Logger", (), {"on_tick": lambda _, e: e.world.read(Body)})())
        engine.step(4)
        return engine.world.read(Body, ids).position

    expected = positions()
    for options in ({"tag": True}, {"observe": True}, {"threads": 7}):
        assert np.array_equal(positions(**options), expected)


@rt.component
class Speck:
    size: rt.f32
    third: rt.f32 = 0.0
    scaled: rt.f32 = 0.0


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="it writes x86's MXCSR"
)
@pytest.mark.parametrize(("threads", "backend"), [(1, "interp"), (4, "interp"), (4, "auto")])
def test_a_hosts_flush_to_zero_and_rounding_change_no_bit_and_are_left_alone(threads, backend):
    @rt.system
    def shrink(speck: rt.Mut[Speck]) -> None:
        speck.third = speck.size / 3.0 + 1e-42

    @rt.host_system
    def scale(speck: rt.Mut[Speck]) -> None:
        speck.scaled = speck.size * 0.3

    sizes = np.linspace(1e-41, 1e-37, 50_000)
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    original, altered, after = ((ctypes.c_uint32 * 8)() for _ in range(3))
    libm.fegetenv(original), libm.fegetenv(altered)
    altered[7] |= 0x8040 | 0x4000  # flush to zero, subnormals are zero, round upward
    libm.fesetenv(altered)
    try:
        flushed = np.float32(1e-30) * np.float32(1e-10)
        engine = engine_with(shrink, scale, threads=threads, backend=backend)
        engine.world.spawn(len(sizes), Speck(size=sizes))
        engine.step(2)
        found = engine.world.read(Speck)
        libm.fegetenv(after)
    finally:
        libm.fesetenv(original)
    assert flushed == 0 and after[7] >> 6 == altered[7] >> 6
    stored = sizes.astype(np.float32)
    assert found.third.tobytes() == (stored / np.float32(3) + np.float32(1e-42)).tobytes()
    assert found.scaled.tobytes() == (stored * np.float32(0.3)).tobytes()
