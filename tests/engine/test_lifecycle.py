"""Creating, observing, failing and shutting down."""

import gc
import time
import traceback
from types import SimpleNamespace

import pytest

import retick as rt
from tests.engine.models import (
    Body,
    FakeClock,
    Health,
    Ping,
    Push,
    Score,
    decay,
    engine_with,
    move,
    named,
    refused,
    stop_at_seven,
    tally,
)


class Diary:
    def __init__(self):
        self.entries = []

    def on_start(self, engine):
        self.entries.append(("start", engine.tick))

    def on_tick(self, engine):
        self.entries.append(("tick", engine.tick))

    def on_frame(self, engine):
        self.entries.append(("frame", engine.tick))

    def on_finish(self, engine):
        self.entries.append(("finish", engine.world.count()))


def watched(engine):
    diary = Diary()
    engine.attach(diary)
    return diary.entries


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": {"seed": 1}}, r"config is \{'seed': 1\}; give rt.Config"),
        ({"threads": 0}, "threads is 0; give an integer from 1 to 256"),
        ({"threads": 2.5}, "threads is 2.5"),
        ({"isa": "avx"}, "isa is 'avx'; did you mean 'avx2'"),
        ({"backend": "nativ"}, "'nativ', which is not installed; did you mean 'native'"),
        ({"backend": "vulkan"}, "'vulkan', which is not installed; choose from 'auto'"),
    ],
)
def test_a_bad_option_is_refused_at_creation(options, message):
    with pytest.raises(rt.RetickError, match=message):
        rt.Engine(**options)


def test_a_run_logs_its_start_and_finish_and_ends_in_shutdown(log):
    engine = engine_with(seed=7, math="fp32_pinned", tick_rate_hz=50)
    report = engine.run_headless(3, 2, clock=FakeClock())
    assert report == engine.report == rt.RunReport(3, 0, 0, "ok")
    assert engine.is_shut_down and engine.tick == 3
    started, finished = log
    assert (
        started.items()
        >= {
            "event": "engine/run_started",
            "log_level": "info",
            "tick_rate_hz": 50,
            "tick_target": 3,
            "frame_budget_ticks": 2,
            "seed": 7,
            "determinism": True,
            "math": "fp32_pinned",
        }.items()
    )
    assert finished.items() >= {"event": "engine/run_finished", **vars(report)}.items()


def test_a_second_run_is_refused_without_a_log_event(log):
    engine = engine_with()
    first = engine.run_headless(1, pace=False)
    log.clear()
    with pytest.raises(rt.RetickError, match="has shut down") as caught:
        engine.run_headless(1)
    assert (caught.value.code, log, engine.report) == ("invalid_argument", [], first)


def test_a_frame_budget_of_zero_warns_once_and_shuts_down(log):
    engine = engine_with()
    with pytest.raises(rt.RetickError, match="frame_budget_ticks"):
        engine.run_headless(5, 0)
    [warning] = named(log, "loop/catchup_invalid")
    assert (warning["log_level"], warning["max_catch_up"]) == ("warning", 0)
    assert engine.is_shut_down and engine.report == rt.RunReport(0, 0, 0, "invalid_argument")


def test_a_schedule_that_fails_ends_the_run_in_shutdown(log):
    engine = engine_with(rt.system(after="nobody")(move.function))
    entries = watched(engine)
    with pytest.raises(rt.RetickError, match="nobody"):
        engine.run_headless(5)
    events = [entry["event"] for entry in log]
    assert events == ["engine/run_started", "system/dep_missing", "engine/run_finished"]
    assert entries == [("finish", 0)]
    assert engine.is_shut_down and engine.report.status == "invalid_argument"


@pytest.mark.parametrize("pace", [True, False])
def test_a_failed_tick_ends_the_run_in_shutdown_with_its_status(log, pace):
    engine = engine_with(decay)
    engine.world.spawn(1, Health(points=4))
    entries = watched(engine)
    with pytest.raises(rt.RetickError, match="health ran out"):
        engine.run_headless(100, pace=pace, clock=FakeClock())
    assert engine.report == rt.RunReport(4, 0, 0, "system_failed")
    assert named(log, "engine/run_finished")[0]["status"] == "system_failed"
    assert entries[-1] == ("finish", 1)
    assert engine.is_shut_down and engine.failed


@pytest.mark.parametrize("backend", ["interp", "auto"])
def test_a_failed_tick_says_where_and_only_a_restore_clears_it(backend):
    engine = engine_with(decay, backend=backend)
    ids = engine.world.spawn(3, rt.columns(Health, points=[9, 2, 2]))
    saved = engine.snapshot()
    with pytest.raises(rt.RetickError) as caught:
        engine.step(5)
    line = decay.function.__code__.co_firstlineno + 3
    source = '\n    rt.check(health.points >= 0, "health ran out")'
    for part in ("tick 2", "decay", str(ids[1]), f"models.py:{line}", source):
        assert part in str(caught.value)
    assert (caught.value.code, engine.failed, engine.tick) == ("system_failed", True, 2)
    assert len(engine.world.read(Health)) == 3
    for call in (engine.step, engine.world.spawn, engine.snapshot):
        with pytest.raises(rt.RetickError, match="restore"):
            call()
    engine.restore(saved)
    assert (engine.failed, engine.step(2)) == (False, 2)


def test_shutdown_is_idempotent_and_leaves_no_world():
    with engine_with() as engine:
        world = engine.world
        world.spawn(2)
        entries = watched(engine)
    engine.shutdown()
    engine.interrupt()
    assert entries == [("finish", 2)]
    calls = (lambda: engine.world, world.spawn, world.count, engine.step, engine.state_hash)
    for call in calls:
        with pytest.raises(rt.RetickError, match="has shut down"):
            call()


def test_an_engine_shuts_down_as_soon_as_nothing_refers_to_it_or_its_world():
    gc.disable()
    try:
        engine = engine_with(move)
        world, entries = engine.world, watched(engine)
        engine.step()
        del engine
        world.spawn(4)
        assert entries[-1] == ("tick", 1)
        del world
        assert entries[-1] == ("finish", 4)
    finally:
        gc.enable()


def test_an_engine_in_a_cycle_shuts_down_when_collected():
    engine, diary = engine_with(), Diary()
    entries, diary.engine = diary.entries, engine
    engine.attach(diary)
    del engine, diary
    gc.collect()
    assert entries == [("finish", 0)]


def test_observers_see_start_ticks_frames_and_finish_in_order():
    engine = engine_with()
    engine.step()
    entries = watched(engine)
    engine.step()
    engine.run_headless(2, clock=FakeClock())
    ticks = [("tick", 2), ("tick", 3), ("frame", 3), ("tick", 4), ("frame", 4)]
    assert entries == [("start", 1), *ticks, ("finish", 0)]


def test_an_observer_that_raises_ends_the_step_with_its_traceback():
    def on_tick(engine):
        if engine.tick == 3:
            raise KeyError("planted")

    engine = engine_with()
    engine.attach(SimpleNamespace(on_tick=on_tick))
    with pytest.raises(KeyError, match="planted") as caught:
        engine.step(10)
    assert traceback.extract_tb(caught.tb)[-1].name == "on_tick"
    assert (engine.tick, engine.failed, engine.step(2)) == (3, False, 2)


@pytest.mark.parametrize("hook", ["on_start", "on_tick", "on_frame", "on_finish"])
def test_an_observer_that_raises_fails_the_run_and_the_others_still_finish(hook):
    def fail(engine):
        raise OSError("the disk is full")

    engine = engine_with()
    engine.attach(SimpleNamespace(**{hook: fail}))
    entries = watched(engine)
    with pytest.raises(OSError, match="disk"):
        engine.run_headless(3, pace=False)
    assert entries[-1] == ("finish", 0)
    assert engine.is_shut_down and engine.report.status == "io_error"


@pytest.mark.parametrize("call", ["step", "shutdown"])
def test_an_observer_cannot_drive_its_own_engine(call):
    engine = engine_with()
    engine.attach(SimpleNamespace(on_tick=lambda engine: getattr(engine, call)()))
    with pytest.raises(rt.RetickError, match=rf"{call}\(\) was called from an observer"):
        engine.step(5)
    assert (engine.tick, engine.is_shut_down) == (1, False)


@pytest.mark.parametrize("observer", [print, Diary, SimpleNamespace(on_tick=3)])
def test_what_is_no_observer_is_refused(observer):
    with pytest.raises(rt.RetickError, match="on_start, on_tick, on_frame, on_finish"):
        engine_with().attach(observer)


def test_step_returns_the_ticks_run_and_never_shuts_down():
    engine = engine_with(stop_at_seven)
    assert [engine.step(0), engine.step(5), engine.step(5), engine.step(5)] == [0, 5, 2, 0]
    assert (engine.stopped, engine.tick, engine.is_shut_down) == (True, 7, False)


def test_only_presentation_keys_of_the_config_can_be_replaced():
    engine = engine_with()
    before = engine.program_digest
    engine.config = engine.config.merge(zoom=2.0, asset_roots=["art"])
    with refused(engine, "tick_rate_hz would change from 60 to 30"):
        engine.config = engine.config.merge(tick_rate_hz=30, zoom=3.0)
    assert (engine.config.camera.zoom, engine.program_digest) == (2.0, before)


def test_inputs_reach_each_tick_of_their_step_and_no_other():
    engine = engine_with(tally)
    engine.step(3, inputs=[Push(amount=10)])
    engine.step(2)
    engine.feed([Push(amount=1000)])
    engine.step(2)
    assert engine.world.resource(Score).total == 7 + 30 + 1000


def test_inputs_come_by_player_and_then_by_arrival():
    @rt.system
    def digits(score: rt.Mut[Score], pushes: rt.Inputs[Push]) -> None:
        for push in pushes:
            score.total = score.total * 10 + rt.i64(push.amount)

    engine = engine_with(digits)
    engine.step(inputs={7: [Push(amount=3)], 2: [Push(amount=1), Push(amount=2)]})
    assert engine.world.resource(Score).total == 123


@rt.system
def ping(me: rt.Entity, health: Health, tick: rt.Tick, emit: rt.Emit[Ping]) -> None:
    if tick.index % 2 == 0:
        emit.to(me, Ping(strength=health.points))
    else:
        emit.all(Ping(strength=-health.points))


def test_events_are_those_of_the_latest_step_with_tick_and_target():
    engine = engine_with(ping)
    [me] = engine.world.spawn(1, Health(points=4))
    assert len(engine.events(Ping)) == 0
    engine.step(2)
    engine.step(2)
    found = [(event.tick, event.target, event.strength) for event in engine.events(Ping)]
    assert found == [(2, me, 4), (3, 0, -4)]


def test_events_span_the_time_slices_of_a_long_step():
    engine = engine_with(ping)
    engine.world.spawn(1, Health)
    engine.attach(SimpleNamespace(on_tick=lambda engine: time.sleep(0.01)))
    assert engine.step(8) == 8
    assert engine.events(Ping).tick.tolist() == list(range(8))


def test_an_events_own_field_keeps_its_name():
    @rt.event
    class Shot:
        target: rt.i32

    @rt.system
    def shoot(emit: rt.Emit[Shot]) -> None:
        emit.all(Shot(target=9))

    engine = engine_with(shoot)
    engine.step()
    assert vars(engine.events(Shot)[0]) == {"tick": 0, "target_": 0, "target": 9}


def test_measurements_follow_a_resource_and_change_no_hash():
    engine, plain = engine_with(tally), engine_with(tally)
    with refused(engine, "nothing is measured"):
        engine.measurements()
    with refused(engine, "Body is a component, but measure"):
        engine.measure(Body)
    engine.measure(Score, every=3)
    for each in (engine, plain):
        each.step(4, inputs=[Push(amount=1)])
    saved = engine.snapshot()
    assert engine.state_hash() == plain.state_hash()
    engine.step(6)
    assert engine.measurements().tick.tolist() == [3, 6, 9]
    assert engine.measurements(Score).total.tolist() == [6, 10, 13]
    engine.restore(saved)
    assert engine.measurements().tick.tolist() == [3]
