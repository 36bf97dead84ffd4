import json
import re
import signal
import subprocess
import sys
import time

import pytest

import retick as rt
from retick_replay import Player, Recorder
from retick_runner import Reloader, load, resume

FASTER = ("dot.x += 1", "dot.x += 100")


def speed_of(engine):
    dot = engine.world.types["Dot"]
    before = engine.world.read(dot).x[0]
    engine.step()
    return engine.world.read(dot).x[0] - before


def frames_until(engine, is_done):
    deadline = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < deadline
        engine.frame(time.monotonic_ns())
        time.sleep(0.005)


@pytest.mark.parametrize("backend", ["interp", "native"])
def test_a_hosts_loop_takes_saves_and_survives_bad_ones(model, tmp_path, backend):
    errors = []
    reloader = Reloader(on_error=errors.append)
    with load(model.path, parameters={"count": 3}, backend=backend, math="fp32_pinned") as engine:
        engine.attach(Recorder(tmp_path / "run.rtl"))
        engine.attach(reloader)
        assert speed_of(engine) == 1
        model.save(("dot.x += 1", "dot.x += missing"))
        frames_until(engine, lambda: errors)
        assert re.search(r"dots.py:9: .*missing", str(errors[0]))
        assert speed_of(engine) == 1
        model.save(FASTER)
        frames_until(engine, lambda: reloader.reloads)
        assert (speed_of(engine), engine.world.count(), reloader.error) == (100, 3, None)
        assert (engine.backend, len(errors)) == (backend, 1)
        ticks = engine.tick
    with Player(tmp_path / "run.rtl") as player:
        assert player.step(ticks) == ticks


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (("x: rt.i32 = 0", "x: rt.i64 = 0"), "Dot has other fields.*restart"),
        (("def build", "config = rt.Config(tick_rate_hz=30)\ndef build"), "tick_rate_hz.*restart"),
        (("dot.x += 1", "dot.x +="), "SyntaxError"),
        (("return engine", "raise SystemExit(3)"), "SystemExit"),
    ],
)
def test_a_refused_model_leaves_the_old_one_running(model, edit, words):
    engine = load(model.path, backend="interp")
    model.save(edit)
    with pytest.raises(rt.RetickError, match=words):
        Reloader().reload(engine)
    assert speed_of(engine) == 1


def test_a_module_beside_the_model_is_followed(model):
    tuning = model.path.with_name("tuning.py")
    tuning.write_text("SPEED = 2")
    model.save(("+= 1", "+= SPEED"), ("as rt\n", "as rt\nfrom tuning import SPEED\n"))
    engine, reloader = load(model.path, backend="interp"), Reloader()
    engine.attach(reloader)
    tuning.write_text("SPEED = 30")
    frames_until(engine, lambda: reloader.reloads)
    assert speed_of(engine) == 30


def test_a_checkpoint_after_a_reload_resumes_with_the_new_file(model, tmp_path):
    import retick_checkpoint

    model.save(("rt.system", "rt.host_system"))
    engine = load(model.path, backend="interp")
    model.save(("rt.system", "rt.host_system"), FASTER)
    Reloader().reload(engine)
    retick_checkpoint.save(engine, tmp_path / "saved.rtk")
    assert speed_of(engine) == speed_of(resume(tmp_path / "saved.rtk", model.path)) == 100


def test_the_rebuilt_models_observers_are_not_finished(model, tmp_path):
    result = tmp_path / "result"
    attach = (
        f"engine.attach(type('O', (), dict(on_finish=lambda *_: open({str(result)!r}, 'x')))())"
    )
    engine = load(model.path, backend="interp")
    model.save(("return engine", f"{attach}; return engine"))
    Reloader().reload(engine)
    assert not result.exists()


def test_an_engine_without_a_file_needs_one_named(model):
    with pytest.raises(rt.RetickError, match="name the file"):
        rt.Engine().attach(Reloader())
    with pytest.raises(rt.RetickError, match="not a file"):
        Reloader("absent.py")
    engine = load(model.path, backend="interp").clone()
    model.save(FASTER)
    Reloader(model.path).reload(engine)
    assert speed_of(engine) == 100


def test_a_paced_run_reloads_and_its_log_verifies(model, tmp_path):
    log = tmp_path / "run.rtl"
    options = ["--pace", "--backend", "interp", "--replay", log, "--json"]
    command = [sys.executable, "-m", "retick_cli", "run", model.path, *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as run:
        try:
            for edit, words in [
                (None, "run_started"),
                (("x: rt.i32", "x: rt.u32"), "restart"),
                (FASTER, "model/reloaded"),
            ]:
                if edit:
                    model.save(edit)
                assert any(words in line for line in run.stderr)
            time.sleep(0.2)
        finally:
            run.send_signal(signal.SIGINT)
        ticks = json.loads(run.communicate()[0])["ticks"]
    with Player(log, backend="interp") as player:
        assert player.step(ticks + 1) == ticks
        assert speed_of(player.engine.clone()) == 100
