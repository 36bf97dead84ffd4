import json
import os
import pty
import re
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from retick._ffi import lib
from retick_runner import load
from tests.cli.commands import HEADLESS, retick, started, wait_until

SUMMARY = r"retick-run headless ticks=(\d+) dropped_ticks=\d+ dropped_frames=\d+ status=(\w+)\n"
SMALL = ("particles", "--parameter", "count=100", "--backend", "interp")
FAILING = """
import retick as rt

@rt.system
def limit(tick: rt.Tick) -> None:
    rt.check(tick.index < 3, "too late")

def build(context):
    engine = context.engine()
    engine.world.add_system(limit)
    return engine
"""


def summary(stdout):
    ticks, status = re.match(SUMMARY, stdout).groups()
    return int(ticks), status


def hashed_ticks(path="h.txt"):
    text = Path(path).read_bytes().decode()
    assert re.fullmatch(r"(\d+ [0-9a-f]{16}\n)+", text)
    return [int(line.split()[0]) for line in text.splitlines()]


def test_laiges_smoke_test_takes_two_seconds(shared):
    start = time.monotonic()
    result = retick("run", "--headless", shared / "data/laige/headless_smoke.json", "--ticks", 120)
    assert time.monotonic() - start >= 2
    assert (result.returncode, summary(result.stdout)) == (0, (120, "ok"))


def test_a_headless_run_follows_the_clock_and_logs_its_start_and_end(cli):
    start = time.monotonic()
    result = cli("run", "--headless", HEADLESS, "--ticks", 60)
    assert time.monotonic() - start >= 60 / 200
    assert (result.returncode, summary(result.stdout)) == (0, (60, "ok"))
    events = re.findall(r"\[info\] (\S+):", result.stderr)
    assert events == ["engine/run_started", "engine/run_finished"]
    assert "| tick_rate_hz=200 | tick_target=60 | frame_budget_ticks=1 | seed=11 |" in result.stderr


@pytest.mark.parametrize("flags", [("--config", HEADLESS), ("--headless", HEADLESS, "--no-pace")])
def test_other_runs_go_flat_out(cli, flags):
    start = time.monotonic()
    result = cli("run", *flags, "--ticks", 200 * 60, "--quiet")
    assert time.monotonic() - start < 30
    expected = "retick-run headless ticks=12000 dropped_ticks=0 dropped_frames=0 status=ok\n"
    assert (result.stdout.partition("retick-run profile:")[0], result.stderr) == (expected, "")


@pytest.mark.parametrize(
    ("count", "ticks", "math"),
    [
        (30_011, 150, "fpx16_16"),
        (30_011, 150, "fp32_pinned"),
        pytest.param(1_000_000, 600, "fp32_pinned", marks=pytest.mark.slow),
    ],
)
def test_hashes_depend_on_no_thread_count_instruction_set_or_back_end(cli, count, ticks, math):
    paths = ("baseline", "avx2", "avx512")
    paths = [p for p in paths if lib.rtk_isa_available(getattr(lib, f"RTK_ISA_{p.upper()}"))]
    variants = [("--threads", threads) for threads in (1, 2, 7)]
    variants += [("--backend", "interp", "--isa", path) for path in paths]
    command = ("run", "particles", "--parameter", f"count={count}", "--ticks", ticks)
    files = set()
    for flags in variants:
        result = cli(*command, "--math", math, "--hashes", "h.txt", *flags)
        assert result.returncode == 0, result.stderr
        files.add(Path("h.txt").read_text())
    assert len(files) == 1
    assert hashed_ticks() == list(range(ticks + 1))
    assert len(set(files.pop().split()[1::2])) == ticks + 1


def test_the_hash_file_holds_what_the_library_computes_in_another_process():
    retick("run", "--model", *SMALL, "--seed", "0x10", "--steps", 3, "--hashes", "h.txt")
    with load("particles", seed=16, parameters={"count": 100}, backend="interp") as engine:
        for tick, line in zip(range(4), Path("h.txt").read_text().splitlines(), strict=True):
            assert line == f"{tick} {engine.state_hash():016x}"
            engine.step(1)


def test_zero_steps_hash_only_the_start(cli):
    result = cli("run", *SMALL, "--steps", 0, "--hashes", "h.txt")
    assert (result.returncode, summary(result.stdout), hashed_ticks()) == (0, (0, "ok"), [0])


def test_flags_beat_the_file_which_beats_the_model(cli):
    Path("m.py").write_text(
        "import retick as rt\n"
        "config = rt.Config(tick_rate_hz=10, seed=1, math='fp32_pinned')\n"
        "build = rt.Context.engine\n"
    )
    Path("c.json").write_text('{"version": 1, "tick_rate_hz": 60, "seed": 2}')
    log = cli("run", "m.py", "--config", "c.json", "--seed", 0, "--ticks", 1).stderr
    assert re.search(r"tick_rate_hz=60 .* seed=0 .* math=fp32_pinned", log)


def test_json_gives_the_summary_as_one_object(cli):
    report = json.loads(cli("run", *SMALL, "--ticks", 2, "--json").stdout)
    assert report.pop("profile")["counters"]["ticks"] == 2
    assert report == {
        "ticks": 2,
        "dropped_ticks": 0,
        "dropped_frames": 0,
        "status": "ok",
        "interrupted": False,
        "error": None,
    }


def test_a_failed_tick_exits_1_with_its_status_its_line_and_the_hashes_before_it(cli):
    Path("m.py").write_text(FAILING)
    result = cli("run", "m.py", "--ticks", 9, "--hashes", "h.txt", "--backend", "interp")
    assert (result.returncode, summary(result.stdout)) == (1, (3, "system_failed"))
    assert re.search(r"retick-run: engine: system_failed \| .*m\.py:6.*too late", result.stderr)
    assert "Traceback" not in result.stderr
    assert hashed_ticks() == [0, 1, 2, 3]


CALLING_BACK = """
import retick as rt
@rt.host_system
def host(place: rt.Mut[rt.Position2D]):
    {host}
class Observer:
    def on_tick(self, engine):
        {observer}
def build(context):
    engine = context.engine()
    engine.world.add_system(host)
    engine.world.spawn(2, rt.Position2D(position=(0, 0)))
    engine.attach(Observer())
    return engine
"""


@pytest.mark.parametrize(
    ("host", "observer", "outcome", "cause"),
    [
        ("place.position = (1, 2, 3)", "pass", (0, "system_failed"), r"m\.py:5.*shape \(3,\)"),
        ("raise SystemExit(7)", "pass", (0, "unknown"), r"m\.py:5: SystemExit"),
        ("pass", "1 / 0", (1, "unknown"), r"m\.py:8: ZeroDivisionError"),
    ],
)
def test_a_fault_in_a_models_callback_exits_1_with_its_line(cli, host, observer, outcome, cause):
    Path("m.py").write_text(CALLING_BACK.format(host=host, observer=observer))
    result = cli("run", "m.py", "--ticks", 9)
    assert (result.returncode, summary(result.stdout)) == (1, outcome)
    assert re.search(cause, result.stderr)
    assert "Traceback" not in result.stderr


def test_an_exception_deep_in_a_host_system_shows_the_calls_that_led_to_it(cli):
    model = CALLING_BACK.format(host="helper()", observer="pass")
    Path("m.py").write_text(f"{model}def helper():\n    1 / 0\n")
    result = cli("run", "m.py", "--ticks", 1)
    assert re.findall(r'File ".*", line \d+, in (\w+)', result.stderr) == ["host", "helper"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_fails_the_run(cli):
    result = cli("run", *SMALL, "--ticks", 9, "--hashes", "/dev/full")
    assert (result.returncode, summary(result.stdout)) == (1, (0, "io_error"))
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "nothing to run"),
        ("particles", "give --ticks N"),
        ("particles --ticks -1", "'-1' is not a whole number"),
        ("particles --ticks 1e3", "plain digits"),
        ("particles --ticks 1 --steps 1", "not allowed with"),
        ("particles --model simtick --ticks 1", "not allowed with"),
        ("particles --tick 1", "--tick"),
        ("particles --ticks 1 --threads 0", "from 1 to 256"),
        ("particles --ticks 1 --seed 18446744073709551616", "18446744073709551615"),
        ("particles --ticks 1 --math double", "math is 'double'; it must be one of"),
        ("particles --ticks 1 --backend gpu", "interp"),
        ("particles --ticks 1 --parameter count", "NAME=JSON"),
        ("particles --ticks 1 --parameter count=1,000", "not JSON"),
        ("particles --ticks 1 --parameter count=1 --parameter count=2", "more than once"),
        ("particles --ticks 1 --parameter cuont=5", "did you mean 'count'?"),
        ("particles --ticks 1 --parameter count=-5", "'count' is -5"),
        ('particles --ticks 1 --parameter count="many"', "'many'"),
        ("particles --ticks 1 --config small.json", "budget_exhausted"),
        ("particles --ticks 1 --hashes absent/h.txt", "cannot write 'absent/h.txt'"),
        ("partcles --ticks 1", "did you mean the scene 'particles'?"),
        ("small.json --ticks 1", "--config"),
        ("broken.py --ticks 1", "broken.py:1: NameError"),
        ("broken.py --ticks 1 --hashes ./broken.py", "would replace broken.py"),
        ("--headless absent.json", "config: io_error | cannot read 'absent.json'"),
        ("--headless broken.py", "config: malformed_input"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_changes_nothing(cli, arguments, cause):
    files = {"h.txt": "kept", "broken.py": "oops", "small.json": HEADLESS.read_text()}
    for name, text in files.items():
        Path(name).write_text(text)
    result = cli("run", "--hashes", "h.txt", "--backend", "interp", *arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == files


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("form", [("--pace",), ("--ticks", 0)])
def test_a_signal_ends_an_endless_run_at_a_tick_with_its_files_finished(number, form):
    with started("run", *SMALL, *form, "--hashes", "h.txt") as process:
        wait_until(lambda: os.path.exists("h.txt") and os.path.getsize("h.txt") > 100)
        process.send_signal(number)
        stdout, stderr = process.communicate(timeout=60)
    ticks, status = summary(stdout)
    assert (process.returncode, status) == (0, "ok")
    assert hashed_ticks() == list(range(ticks + 1))
    assert f"interrupted after {ticks} ticks" in stderr


def test_a_paced_run_follows_its_config_file_and_outlives_a_bad_edit():
    def save(**keys):
        Path("next.json").write_text(json.dumps({"version": 1, **keys}))
        os.replace("next.json", "c.json")

    save()
    log = Path("log.txt")
    with log.open("w") as file, started("run", "--headless", "c.json", stderr=file) as process:
        wait_until(lambda: "engine/run_started" in log.read_text())
        save(seed=9)
        wait_until(lambda: "seed changed from 0 to 9" in log.read_text())
        save(camera={"zoom": 2})
        wait_until(lambda: "keys=camera.zoom" in log.read_text())
        process.terminate()
        assert process.wait(timeout=60) == 0
    assert log.read_text().count("config/hot_reload_rejected") == 1


@pytest.mark.parametrize(("flags", "shown"), [((), True), (("--quiet",), False)])
def test_a_terminal_shows_progress(flags, shown):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    with started("run", *SMALL, "--ticks", 30, "--pace", *flags, stderr=theirs, env=env) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while data := os.read(ours, 4096):
                screen += data
        os.close(ours)
        assert summary(process.stdout.read()) == (30, "ok")
    assert (b"30/30" in screen) == shown


@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_help_names_each_of_laiges_flags_and_exits_0(cli, flag):
    result = cli("run", flag)
    flags = [
        "headless",
        "ticks",
        "replay",
        "prof-out",
        "budget-report",
        "budgets",
        "fail-on-budget",
    ]
    assert result.returncode == 0 and all(f"--{name} " in result.stdout for name in flags)


@pytest.mark.parametrize("ticks", ["+5", " 5", "0x10", "1_0", "\N{FULLWIDTH DIGIT FIVE}", ""])
def test_a_count_of_ticks_is_decimal_digits_alone(cli, ticks):
    result = cli("run", "--headless", HEADLESS, "--ticks", ticks)
    assert (result.returncode, result.stdout) == (2, "") and "--ticks" in result.stderr


def test_a_config_beyond_a_mebibyte_is_malformed(cli):
    Path("c.json").write_text('{"version": 1}'.ljust(2**20 + 1))
    result = cli("run", "--headless", "c.json", "--ticks", 1)
    assert result.returncode == 2 and "config: malformed_input" in result.stderr


def test_a_schedule_that_fails_exits_1_with_its_status_and_no_tick(cli):
    Path("m.py").write_text(FAILING.replace("@rt.system", "@rt.system(after='nobody')"))
    result = cli("run", "m.py", "--ticks", 1, "--backend", "interp")
    assert (result.returncode, summary(result.stdout)) == (1, (0, "invalid_argument"))
    assert "'nobody'" in result.stderr
