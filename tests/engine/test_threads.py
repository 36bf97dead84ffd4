"""An engine among threads, signals and forks."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import retick as rt
from retick import _log
from tests.engine.models import Score, crowd, engine_with, hashes, jitter, move

FOREVER = 10**15


@pytest.fixture(autouse=True)
def ordinary_ctrl_c():
    """A shell ignores SIGINT in a job that it starts in the background."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_stepping_releases_the_gil_refuses_a_second_thread_and_obeys_its_interrupt():
    engine, started = engine_with(move), threading.Event()
    world = engine.world
    engine.attach(SimpleNamespace(on_start=lambda _: started.set()))
    interval = sys.getswitchinterval()
    # The stepping thread is now never made to yield, so this one runs only if it lets go.
    sys.setswitchinterval(60)
    with ThreadPoolExecutor(1) as pool:
        began = time.monotonic()
        stepping = pool.submit(engine.step, FOREVER)
        try:
            started.wait()
            time.sleep(0.05)
            for call in (engine.step, engine.state_hash, world.spawn, engine.shutdown):
                with pytest.raises(rt.RetickError, match="another thread is using this engine"):
                    call()
        finally:
            engine.interrupt()
            sys.setswitchinterval(interval)
    assert time.monotonic() - began < 30
    assert 0 < stepping.result() == engine.tick
    assert engine.step(3) == 3


def test_engines_on_different_threads_do_not_disturb_each_other():
    def run(_):
        engine = engine_with(jitter, threads=2)
        crowd(engine, 20_000)
        engine.attach(SimpleNamespace(on_tick=lambda engine: engine.state_hash()))
        return hashes(engine, 20)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == [run(0)] * 3


@rt.system
def count(score: rt.Mut[Score]) -> None:
    score.total += 1


@rt.host_system
def count_in_python(score: rt.Mut[Score]) -> None:
    score.total += 1


def seconds_to_answer_ctrl_c(call):
    pressed = []

    def press():
        pressed.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    timer = threading.Timer(0.05, press)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        call()
    timer.join()
    return time.monotonic() - pressed[0]


@pytest.mark.parametrize("system", [count, count_in_python])
@pytest.mark.parametrize("observed", [False, True])
def test_ctrl_c_ends_a_step_soon_and_at_a_tick_boundary(system, observed):
    engine, seen = engine_with(system), []
    if observed:
        engine.attach(SimpleNamespace(on_tick=lambda engine: seen.append(engine.tick)))
    # The best of three, since a busy machine can delay any one of them.
    assert min(seconds_to_answer_ctrl_c(lambda: engine.step(FOREVER)) for _ in range(3)) < 0.1
    assert not engine.failed and engine.world.resource(Score).total == engine.tick > 0
    assert len(seen) == engine.tick * observed
    assert engine.step(2) == 2


@pytest.mark.parametrize("pace", [True, False])
def test_ctrl_c_ends_a_run_in_order_even_during_a_long_sleep(pace):
    engine, finished = engine_with(count, tick_rate_hz=1), []
    engine.attach(SimpleNamespace(on_finish=lambda engine: finished.append(engine.tick)))
    assert seconds_to_answer_ctrl_c(lambda: engine.run_headless(0, pace=pace)) < 0.5
    assert engine.is_shut_down and finished == [engine.report.ticks]
    assert engine.report.status == "ok"


def test_a_second_ctrl_c_breaks_into_a_callback_that_would_not_return():
    @rt.host_system
    def hang() -> None:
        signal.raise_signal(signal.SIGINT)
        survived.append(True)
        signal.raise_signal(signal.SIGINT)
        time.sleep(60)

    engine, survived = engine_with(hang), []
    with pytest.raises(KeyboardInterrupt):
        engine.step()
    assert survived and engine.failed


def test_ctrl_c_inside_the_log_callback_is_not_lost(monkeypatch):
    @rt.system
    def chatter(tick: rt.Tick) -> None:
        if tick.index == 3:
            rt.trace(tick.index)

    engine = engine_with(chatter)
    monkeypatch.setattr(_log, "emit", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        engine.step(10**9)
    assert not engine.failed and engine.step() == 1


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_forked_child_steps_and_shuts_down_an_engine_whose_threads_it_lacks():
    engine = engine_with(move, jitter, threads=3)
    crowd(engine, 200_000)
    engine.step(2)
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            found = hashes(engine, 3)
            engine.shutdown()
            os.write(writer, repr(found).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        found = pipe.read()
    os.waitpid(child, 0)
    assert found == repr(hashes(engine, 3))
