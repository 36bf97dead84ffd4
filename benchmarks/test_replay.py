"""What snapshots and seeking cost, and the bytes and memory of a log.

A snapshot, a restore and a `memcpy` of the same columns each follow a tick that has written every
column but the ids. The worst seek is to a tick just before a keyframe.
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import retick as rt
from benchmarks import workloads
from benchmarks.test_memory import STATM, resident_bytes
from retick_budget import Samples
from retick_opencl._steer import Body, Pilot
from retick_replay import Player, Recorder
from retick_runner import load

ARENA_TICKS = 216_000


def live_columns(engine):
    [body], [pilot] = engine.world.tables(Body), engine.world.tables(Pilot)
    return [body.entity, *body.position.T, *body.velocity.T, pilot.fuel, pilot.noise]


@pytest.mark.parametrize("spawned", [0, 100])
@pytest.mark.parametrize("count", [100_000, 1_000_000])
def test_snapshot_and_restore(count, spawned, isa, side_by_side, ratios):
    start = workloads.starting_columns(count)
    with workloads.build(workloads.steer, start, backend="native", threads=1, isa=isa) as engine:
        world, columns, saved = engine.world, [], [engine.snapshot()]
        copies = [np.ones_like(column) for column in live_columns(engine)]
        newcomer = Body(position=(0, 0), velocity=(1, 1)), Pilot(fuel=1, noise=1)

        def tick():
            if spawned:
                world.despawn(live_columns(engine)[0][:: count // spawned].copy())
                world.spawn(spawned, *newcomer)
            engine.step()
            columns[:] = live_columns(engine)

        def snapshot():
            saved.clear()
            saved.append(engine.snapshot())

        def memcpy():
            for copy, column in zip(copies, columns, strict=True):
                np.copyto(copy, column)

        # Each of the three follows a tick that has written every column but the ids.
        contenders = {
            "snapshot": snapshot,
            "first tick": tick,
            "restore": lambda: engine.restore(saved[0]),
            "second tick": tick,
            "memcpy": memcpy,
            "third tick": tick,
        }
        times = side_by_side(contenders, ticks=1, rounds=41)
        before = engine.state_hash()
        tick()
        engine.restore(saved[0])
        assert engine.state_hash() == before
    label = f"{count:,} rows{', spawning' * bool(spawned)}"
    for name in "snapshot", "restore":
        ratios.add(f"{label}: {name} / memcpy", times[name], times["memcpy"], at_most=1.5)


def test_bytes_of_a_tick(tmp_path, ratios):
    with load("flock", parameters={"count": 100}, backend="interp") as engine:
        engine.attach(recorder := Recorder(tmp_path / "flock.rtl"))
        start = recorder.bytes_written
        ticks = engine.step(999)
        each = Samples(((recorder.bytes_written - start) / ticks,), "B")
    ratios.add("a tick with no input / 32 bytes", each, Samples((32,), "B"), at_most=1)


def test_seeking_in_an_hour_of_arena(isa, tmp_path, ratios):
    path, options = tmp_path / "arena.rtl", {"backend": "native", "threads": 1, "isa": isa}
    with load("arena", parameters={"endless": True}, **options) as engine:
        engine.attach(Recorder(path))
        assert engine.step(ARENA_TICKS) == ARENA_TICKS
    with Player(path, **options) as player:
        player.seek(0)
        playing = seconds(player.step, ARENA_TICKS)
        # The worst targets lie just before a keyframe, and going backwards reuses no progress.
        gap = ARENA_TICKS // (player.description.keyframes - 1)
        targets = range(ARENA_TICKS - 1, 0, -gap)
        slowest = sorted(targets, key=lambda tick: seconds(player.seek, tick))[-5:]

        def seek_afresh(tick):
            player.seek(0)
            return seconds(player.seek, tick)

        # Timing those again tells a costly stretch of the match from a busy moment.
        worst = max(np.median([seek_afresh(tick) for _ in range(3)]) for tick in slowest)
    top, bottom = Samples((1000 * worst,), "ms"), Samples((10 * playing,), "ms")
    ratios.add("arena, 216,000 ticks: worst seek / 1% of playing", top, bottom, at_most=1)


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def resident_sizes(path):
    """After 100,000 and after a million ticks, of recording and then of playing."""
    sizes = []
    with rt.Engine(backend="interp", threads=1) as engine:
        engine.world.spawn(100, rt.Position2D(position=(1, 2)))
        engine.attach(Recorder(path, keyframe_ticks=100))
        for ticks in 100_000, 900_000:
            assert engine.step(ticks) == ticks
            sizes.append(resident_bytes())
    with Player(path, backend="interp", threads=1) as player:
        for ticks in 100_000, 900_000:
            assert player.step(ticks) == ticks
            sizes.append(resident_bytes())
    return sizes


@pytest.mark.skipif(not STATM.exists(), reason="only Linux tells a process's resident size so")
def test_memory_of_a_long_log(tmp_path, ratios):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        sizes = pool.submit(resident_sizes, tmp_path / "long.rtl").result()
    samples = [Samples((size / 1024,), "KiB") for size in sizes]
    for name, (early, late) in ("recording", samples[:2]), ("playing", samples[2:]):
        ratios.add(f"memory {name}: after 1M / after 100k ticks", late, early, at_most=1.01)
