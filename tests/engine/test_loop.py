"""The fixed-tick loop under an injected clock, and the presentation that it feeds."""

import time
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

import retick as rt
from tests.engine.models import (
    MATHS,
    Body,
    FakeClock,
    Push,
    Score,
    engine_with,
    move,
    named,
    refused,
    stop_at_seven,
    tally,
)

SECOND = 10**9
MS = 10**6


def late_at(clock, tick, delay_ns):
    def on_tick(engine):
        if engine.tick == tick:
            clock.now += delay_ns

    return SimpleNamespace(on_tick=on_tick)


def frames_of(engine):
    ticks = [0]
    engine.attach(SimpleNamespace(on_frame=lambda engine: ticks.append(engine.tick)))
    return ticks


@pytest.mark.parametrize("rate", [1, 7, 60, 1000])
def test_each_tick_runs_at_the_first_nanosecond_that_it_is_due(rate):
    engine, clock, times = engine_with(tick_rate_hz=rate), FakeClock(), []
    engine.attach(SimpleNamespace(on_tick=lambda _: times.append(clock.now - clock.start)))
    assert engine.run_headless(600, clock=clock) == rt.RunReport(600, 0, 0, "ok")
    assert times == [-(-n * SECOND // rate) for n in range(1, 601)]
    assert len(clock.sleeps) == 600


def test_time_spent_in_ticks_comes_off_the_sleep():
    engine, clock = engine_with(tick_rate_hz=100), FakeClock()
    engine.attach(late_at(clock, 1, 4 * MS))
    engine.run_headless(3, clock=clock)
    assert clock.sleeps == [10 * MS, 6 * MS, 10 * MS]


def test_slow_set_up_drops_no_ticks():
    engine, clock = engine_with(), FakeClock()
    engine.attach(SimpleNamespace(on_start=lambda _: clock.sleep_ns(5 * SECOND)))
    assert engine.run_headless(3, 1, clock=clock) == rt.RunReport(3, 0, 0, "ok")


def test_a_late_frame_catches_up_within_its_budget():
    engine, clock = engine_with(tick_rate_hz=100), FakeClock()
    engine.attach(late_at(clock, 2, 40 * MS))
    ticks = frames_of(engine)
    assert engine.run_headless(8, clock=clock) == rt.RunReport(8, 0, 0, "ok")
    assert np.diff(ticks).tolist() == [1, 1, 4, 1, 1]
    assert clock.now - clock.start == 80 * MS


def test_ticks_beyond_the_budget_are_given_up_and_counted_once(log):
    engine, clock = engine_with(tick_rate_hz=100), FakeClock()
    engine.attach(late_at(clock, 2, 100 * MS))
    ticks = frames_of(engine)
    assert engine.run_headless(20, 3, clock=clock) == rt.RunReport(20, 7, 1, "ok")
    assert np.diff(ticks).tolist() == [1, 1, 3] + [1] * 15
    assert clock.now - clock.start == 270 * MS
    [warning] = named(log, "loop/tick_dropped")
    fields = {"dropped": 7, "total_dropped": 7, "max_catch_up": 3, "tick_rate_hz": 100}
    assert warning.items() >= fields.items()


@pytest.mark.parametrize("pace", [True, False])
def test_a_run_lands_exactly_on_its_target_counted_from_its_start(pace):
    engine, clock = engine_with(), FakeClock()
    engine.step(10)
    engine.attach(late_at(clock, 12, SECOND))
    assert engine.run_headless(4, pace=pace, clock=clock).ticks == 4
    assert engine.tick == 14


@pytest.mark.parametrize("pace", [True, False])
def test_the_server_form_runs_until_stopped_or_interrupted(pace):
    stopping, interrupted = engine_with(stop_at_seven), engine_with()
    interrupted.attach(SimpleNamespace(on_tick=lambda e: e.tick == 300 and e.interrupt()))
    assert stopping.run_headless(0, pace=pace, clock=FakeClock()) == rt.RunReport(7, 0, 0, "ok")
    report = interrupted.run_headless(0, pace=pace, clock=FakeClock())
    assert report == rt.RunReport(300, 0, 0, "ok")


def test_pacing_changes_no_result():
    found = []
    for pace in (True, False):
        engine, clock = engine_with(tally), FakeClock()
        engine.attach(late_at(clock, 5, SECOND))
        engine.attach(SimpleNamespace(on_finish=lambda engine: found.append(engine.state_hash())))
        engine.run_headless(50, pace=pace, clock=clock)
    assert found[0] == found[1]


def test_the_system_clock_paces_a_run():
    started = time.monotonic()
    assert engine_with(tick_rate_hz=100).run_headless(10).ticks == 10
    assert time.monotonic() - started >= 0.1


def test_an_unpaced_run_has_frames_while_it_runs():
    engine = engine_with()
    engine.attach(SimpleNamespace(on_tick=lambda _: time.sleep(0.005)))
    ticks = frames_of(engine)
    engine.run_headless(20, pace=False)
    assert ticks[-1] == 20 and max(np.diff(ticks)) <= 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_ticks": -1}, "max_ticks is -1"),
        ({"max_ticks": 1, "frame_budget_ticks": 1.5}, "frame_budget_ticks is 1.5"),
        ({"max_ticks": 1, "clock": time}, "clock is .* now_ns"),
        (
            {"max_ticks": 1, "clock": SimpleNamespace(now_ns=time.time, sleep_ns=print)},
            r"now_ns\(\) is .*; give an integer",
        ),
    ],
)
def test_a_run_with_a_bad_argument_still_ends_in_shutdown(arguments, message):
    engine = engine_with()
    with pytest.raises(rt.RetickError, match=message):
        engine.run_headless(**arguments)
    assert engine.is_shut_down and engine.report.status == "invalid_argument"


def test_a_hosts_frames_run_what_is_due_and_drop_the_rest():
    engine = engine_with(tick_rate_hz=100)
    times = [1000, 1009, 1010, 1035, 900, 1130, 1230, 1240]
    assert [engine.frame(t * MS, frame_budget_ticks=2) for t in times] == [0, 0, 1, 2, 0, 2, 2, 1]
    assert engine.report == rt.RunReport(8, 16, 2, "ok")
    with refused(engine, "frame_budget_ticks is 5, but the first frame set it to 2"):
        engine.frame(1250 * MS)


def test_a_frames_inputs_wait_for_the_next_tick_and_reach_no_other():
    engine = engine_with(tally, tick_rate_hz=100)
    engine.frame(0, inputs=[Push(amount=100)])
    engine.frame(30 * MS)
    assert engine.world.resource(Score).total == 103


def test_frames_go_on_after_an_interrupt():
    engine = engine_with(tick_rate_hz=100)
    engine.attach(SimpleNamespace(on_tick=lambda e: e.tick == 2 and e.interrupt()))
    assert [engine.frame(t * MS) for t in (0, 40, 50, 80)] == [0, 2, 0, 3]
    engine.interrupt()
    assert (engine.frame(90 * MS), engine.step(4)) == (0, 4)


def test_an_interrupt_ends_one_step_and_leaves_nothing_behind():
    engine = engine_with()
    engine.attach(SimpleNamespace(on_tick=lambda e: e.tick in (3, 5) and e.interrupt()))
    engine.interrupt()
    assert [engine.step(9), engine.step(9), engine.step(2)] == [0, 3, 2]
    assert engine.run_headless(4, clock=FakeClock()).ticks == 4


def spec_alpha(elapsed_ns, rate, math):
    ticks = elapsed_ns * rate // SECOND
    part = elapsed_ns * rate - ticks * SECOND if ticks else 0
    if math == "fpx16_16":
        return (part * 65536 + SECOND // 2) // SECOND / 65536
    return float(np.float32(part) / np.float32(SECOND))


def spec_lerp(a, b, alpha, math):
    if math == "fpx16_16":
        return a + round(Fraction(b - a) * Fraction(alpha) * 65536) / 65536
    return np.float32(a) + np.float32(b - a) * np.float32(alpha)


@pytest.mark.parametrize("math", MATHS)
def test_samples_trail_by_one_tick_at_the_exact_alpha(math):
    engine = engine_with(move, math=math)
    engine.present(Body, "position")
    ids = engine.world.spawn(1, Body(position=(1, 2), velocity=(0.75, -3)))
    for elapsed in range(0, 200 * MS, 3_141_593):
        engine.frame(SECOND + elapsed)
        alpha, tick = spec_alpha(elapsed, 60, math), engine.tick
        assert engine.alpha == alpha
        # The first tick that sees an entity has no earlier position to start from.
        before = tick - 1 if tick > 1 else tick
        expected = [spec_lerp(p + v * before, p + v * tick, alpha, math) for p, v in BODY]
        assert engine.sample(ids).tolist() == [expected]


BODY = [(1, 0.75), (2, -3)]


def test_position2d_is_presented_and_a_reused_slot_starts_afresh():
    @rt.system
    def slide(place: rt.Mut[rt.Position2D]) -> None:
        place.position.x += 1.0

    engine = engine_with(slide, tick_rate_hz=100)
    world = engine.world
    old = world.spawn(1, rt.Position2D(position=(0, 0)))
    engine.frame(0)
    engine.frame(35 * MS)
    assert engine.sample(old).tolist() == [[2.5, 0]]
    world.despawn(old)
    new = world.spawn(1, rt.Position2D(position=(100, 7)))
    assert engine.sample(new).tolist() == [[100, 7]]
    bare = world.spawn()
    with refused(engine, str(old[0])):
        engine.sample(old)
    with refused(engine, "Position2D"):
        engine.sample(bare)


def test_presenting_changes_no_hash():
    framed, stepped = engine_with(move), engine_with(move)
    for engine in (framed, stepped):
        ids = engine.world.spawn(5, Body(position=(0, 0), velocity=(1, 1)))
    framed.present(Body, "position")
    framed.frame(0)
    stepped.step(framed.frame(60 * MS))
    framed.sample(ids)
    assert framed.tick == 3 and framed.state_hash() == stepped.state_hash()


def test_steps_between_frames_do_not_hold_later_frames_back():
    engine = engine_with(move)
    assert [engine.frame(0), engine.frame(20 * MS), engine.step(100)] == [0, 1, 100]
    assert [engine.frame(40 * MS), engine.step(), engine.frame(60 * MS)] == [1, 1, 1]
    assert (engine.tick, engine.report.dropped_ticks) == (104, 0)


def test_a_single_step_heeds_what_a_long_one_does():
    engine, seen = engine_with(move), []
    assert engine.step() == engine.step() == 1
    engine.interrupt()
    assert [engine.step(), engine.step()] == [0, 1]
    engine.attach(SimpleNamespace(on_start=lambda engine: seen.append(engine.tick)))
    assert (engine.step(), seen) == (1, [3])
    for ticks in (True, 1.0):
        with pytest.raises(rt.RetickError, match="ticks is"):
            engine.step(ticks)
