"""What each setting does to an engine, and what a healthy run costs it."""

import numpy as np
import pytest

import retick as rt
from retick._ffi import ffi, lib
from retick_budget import BudgetReport
from retick_profiler import Profiler, ProfileReport
from retick_replay import Player, Recorder
from tests.cli.commands import HEADLESS
from tests.engine.models import (
    MATHS,
    FakeClock,
    Frozen,
    Health,
    Soil,
    crowd,
    decay,
    engine_with,
    hashes,
    jitter,
    move,
    named,
)
from tests.engine.test_execution import ALLOCATOR
from tests.engine.test_loop import MS, SECOND, frames_of, late_at
from tests.profiler.test_profiler import Staged


def jittering(config):
    engine = rt.Engine(config, backend="interp", threads=1)
    engine.world.add_system(jitter)
    crowd(engine, 5)
    return engine


@pytest.mark.parametrize(("math", "stored"), [("fpx16_16", 98304), ("fp32_pinned", 1.5)])
def test_a_new_engine_has_run_nothing_and_has_position2d_in_its_math(math, stored):
    engine = engine_with(math=math)
    profile = Profiler(engine).read()
    assert (list(engine.world.types), engine.tick) == (["Position2D"], 0)
    assert (profile.ticks, profile.frame_count) == (0, 0)
    engine.world.spawn(1, rt.Position2D(position=(1.5, 0)))
    [table] = engine.world.tables(rt.Position2D)
    assert (table.position.itemsize, table.position[0, 0]) == (4, stored)


@pytest.mark.parametrize("math", MATHS)
def test_a_seed_repeats_its_256_hashes_and_another_moves_every_body_elsewhere(math):
    first, again, other = (jittering(rt.Config(seed=seed, math=math)) for seed in (1, 1, 2))
    assert hashes(first, 256) == hashes(again, 256)
    other.step(256)
    ours, theirs = (each.world.read(each.world.types["Body"]).position for each in (first, other))
    assert np.all(np.any(ours != theirs, axis=1))


def test_turning_determinism_off_changes_no_hash_and_refuses_recording(tmp_path, log):
    strict, loose = (jittering(rt.Config(deterministic=on)) for on in (True, False))
    assert hashes(strict, 5) == hashes(loose, 5)
    with pytest.raises(rt.RetickError, match="determinis"):
        loose.attach(Recorder(tmp_path / "a.rtl"))
    assert named(log, "replay/record_disabled") and not list(tmp_path.iterdir())


def test_presentation_settings_are_no_part_of_a_logs_identity(tmp_path):
    config = rt.Config(seed=3)
    with jittering(config) as engine:
        engine.attach(Recorder(tmp_path / "a.rtl"))
        engine.step(4)
    shown = config.merge(
        zoom=2, asset_roots=["art"], draw_calls_per_frame=1, system_time_default_ms=9
    )
    assert Player(tmp_path / "a.rtl", engine=jittering(shown)).step(9) == 4
    with pytest.raises(rt.RetickError, match="identity mismatch in config"):
        Player(tmp_path / "a.rtl", engine=jittering(config.merge(churn_per_frame_budget=1)))


@pytest.mark.parametrize(("budget", "warned"), [(3, [4]), (4, []), (0, [])])
def test_churn_beyond_its_budget_within_a_tick_warns_and_is_applied(log, budget, warned):
    engine = rt.Engine(rt.Config(churn_per_frame_budget=budget), backend="interp", threads=1)
    engine.world.register(Frozen)
    ids = engine.world.spawn(7)
    for part in ids[:3], ids[3:]:
        engine.step()
        engine.world.add(part, Frozen)
    assert [event["frame_churn"] for event in named(log, "ecs/churn_per_frame")] == warned
    assert engine.world.count(Frozen) == 7


def test_a_late_frame_runs_five_ticks_by_default():
    engine, clock = engine_with(), FakeClock()
    engine.attach(late_at(clock, 1, SECOND))
    ticks = frames_of(engine)
    engine.run_headless(7, clock=clock)
    assert np.diff(ticks).tolist() == [1, 5, 1]


def test_a_healthy_frame_allocates_and_logs_nothing(log):
    def cost(ticks):
        engine = engine_with(move, _allocator=ALLOCATOR.struct[0])
        engine.world.spawn(50, rt.Position2D(position=(0, 0)))
        crowd(engine, 50)
        calls, events = ALLOCATOR.calls, len(log)
        engine.run_headless(ticks, clock=FakeClock())
        return ALLOCATOR.calls - calls, len(log) - events

    assert len({cost(ticks) for ticks in (1, 2, 3, 10)}) == 1


@pytest.mark.parametrize("pace", [True, False])
def test_neither_the_start_nor_a_failed_frame_is_profiled(pace):
    engine = engine_with(decay)
    engine.world.spawn(1, Health(points=4))
    profiler = Profiler(engine)
    with pytest.raises(rt.RetickError, match="health ran out"):
        engine.run_headless(9, pace=pace, clock=FakeClock())
    profile = profiler.read()
    assert (profile.ticks, profile.frame_count) == (4, 4)


def test_a_frames_time_leaves_out_its_sleep():
    staged = Staged([MS] * 3)

    class Clock:
        def now_ns(self):
            return staged.now_ns

        def sleep_ns(self, duration_ns):
            staged.now_ns += duration_ns

    staged.engine.run_headless(3, clock=Clock())
    assert staged.now_ns > 50 * MS and staged.profiler.read().frame_ms.max == 1


def test_shutdown_flushes_the_count_of_repeated_warnings(log):
    engine, clock = engine_with(), FakeClock()
    for tick in 1, 2, 3:
        engine.attach(late_at(clock, tick, SECOND))
    engine.run_headless(5, 1, clock=clock)
    held = sum(event["suppressed"] for event in named(log, "loop/rate_limited"))
    assert len(named(log, "loop/tick_dropped")) + held == 3


def test_a_logs_default_cap_is_128_mib(tmp_path):
    engine = engine_with()
    engine.world.add_grid(Soil, shape=(4096, 2800))
    with pytest.raises(rt.RetickError, match=str(128 * 2**20)):
        engine.attach(Recorder(tmp_path / "a.rtl"))


def test_a_paced_frame_reads_the_clock_twice():
    def readings(ticks):
        clock, times = FakeClock(), []
        clock.now_ns = lambda: times.append(clock.now) or clock.now
        engine_with().run_headless(ticks, clock=clock)
        return len(times)

    assert readings(20) - readings(10) == 2 * 10


def test_a_profiler_that_is_off_reads_no_clock_and_keeps_no_sample():
    staged, readings = Staged([MS] * 5), []
    staged.engine.step(2)
    now = ffi.callback("uint64_t (void *)", lambda _: readings.append(0) or 0)
    lib.rtk_profile_set_clock(staged.engine._core.pointer, ffi.new("rtk_clock *", [now]))
    staged.profiler.enabled = False
    readings.clear()
    staged.engine.run_headless(3, clock=FakeClock())
    profile = staged.profiler.read()
    assert (readings, profile.tick_ms.n, profile.frame_ms.n) == ([], 2, 2)


@pytest.mark.parametrize(
    "make",
    [Recorder, ProfileReport, lambda _: BudgetReport(HEADLESS.with_name("budgets.json"))],
    ids=["recorder", "profile", "budget"],
)
def test_a_second_start_and_one_after_shutdown_are_invalid_and_the_last_is_silent(
    make, log, tmp_path
):
    engine = engine_with()
    engine.attach(make(tmp_path / "a"))
    with pytest.raises(rt.RetickError, match="already") as second:
        engine.attach(make(tmp_path / "b"))
    assert log[-1]["log_level"] == "warning"
    engine.shutdown()
    log.clear()
    with pytest.raises(rt.RetickError, match="has shut down") as late:
        engine.attach(make(tmp_path / "c"))
    assert (second.value.code, late.value.code, log) == ("invalid_argument", "invalid_argument", [])


def test_an_engine_logs_after_another_has_shut_down(log):
    for _ in range(2):
        with pytest.raises(rt.RetickError):
            engine_with().run_headless(1, 0)
    assert len(named(log, "loop/catchup_invalid")) == len(named(log, "engine/run_finished")) == 2


def test_a_cap_that_holds_no_log_is_refused_at_the_start(tmp_path):
    with pytest.raises(rt.RetickError, match="cap") as caught:
        engine_with().attach(Recorder(tmp_path / "a.rtl", max_bytes=55))
    assert caught.value.code == "invalid_argument"


@pytest.mark.parametrize("pace", [True, False])
def test_a_recording_that_fails_ends_the_run_in_shutdown_with_its_status(pace, tmp_path):
    engine = engine_with()
    engine.attach(recorder := Recorder(tmp_path / "a.rtl", max_bytes=2000))
    with pytest.raises(rt.RetickError, match="cap"):
        engine.run_headless(1000, pace=pace, clock=FakeClock())
    assert engine.is_shut_down and engine.report.status == "budget_exhausted"
    assert 0 < engine.report.ticks < 1000 and not recorder.active
    assert [path.name for path in tmp_path.iterdir()] == ["a.rtl.partial"]


def test_a_tick_may_record_more_than_a_mebibyte(tmp_path):
    with engine_with() as engine:
        engine.attach(Recorder(tmp_path / "a.rtl"))
        engine.world.spawn(2**17 + 1, rt.Position2D(position=np.full((2**17 + 1, 2), [1, 2])))
        engine.step()
    assert (tmp_path / "a.rtl").stat().st_size > 2**20
    assert Player(tmp_path / "a.rtl", backend="interp").step(9) == 1
