"""`retick profile`."""

import json
import re
from pathlib import Path

import pytest

import retick as rt
from retick_replay import Recorder
from retick_runner import load
from tests.cli.models import FAILS, INTERP, write_model

SPIKE = 37


@rt.component
class Worker:
    value: rt.i32 = 1


@rt.input
class Load:
    turns: rt.i32 = 1


@rt.system
def idle(worker: rt.Mut[Worker]) -> None:
    worker.value += 1


@rt.system
def toil(worker: rt.Mut[Worker], load: Load) -> None:
    for turn in range(load.turns):
        worker.value = worker.value * 3 + turn


def build(context):
    engine = context.engine()
    engine.world.add_system(idle)
    engine.world.add_system(toil)
    engine.world.spawn(2000, Worker())
    return engine


@pytest.fixture
def log():
    """A run in which a player's input made one tick thousands of times as costly."""
    with load(build, backend="interp", threads=1) as engine:
        engine.attach(Recorder("field.rtl"))
        for tick in range(50):
            engine.step(inputs=[Load(turns=5000 if tick == SPIKE else 1)])
    return "field.rtl"


def test_a_log_shows_its_spike_at_its_tick(cli, log):
    report = json.loads(cli("profile", log, *INTERP, "--repeat", 3, "--json").stdout)["retick"]
    assert (report["slowest"][0]["tick"], report["slowest"][0]["row"]) == (SPIKE, "toil")
    row = report["rows"][0]
    assert (row["name"], row["slowest_tick"], row["window_ms"]["n"]) == ("toil", SPIKE, 50)
    header, first, *_ = cli("profile", log, *INTERP, "--at", SPIKE).stdout.splitlines()
    assert f"tick {SPIKE}" in header and first.startswith("toil ")
    assert float(first.split()[-1].removesuffix("x").replace(",", "")) > 20


def test_the_table_has_shares_that_add_up_and_memory(cli):
    size = ("--parameter", "count=256")
    result = cli("profile", "flock", *size, *INTERP, "--from", 5, "--ticks", 70, "--plot", "p.svg")
    assert result.returncode == 0 and result.stdout.startswith("ticks 5 to 74, 256 entities")
    assert re.search(r"name +kind +share +runs +p50 +p99 +ns/entity", result.stdout)
    shares = dict(re.findall(r"^(\S+) +\w+ +([\d.]+)% +70 ", result.stdout, re.MULTILINE))
    assert shares.keys() == {"fly", "neighbours", "(other)"}
    assert sum(map(float, shares.values())) == pytest.approx(100, abs=0.2)
    assert re.search(r"Boid +component +256 +4.00 KiB", result.stdout)
    assert "neighbours" in Path("p.svg").read_text()


def test_a_model_can_stand_in_for_the_host_systems_of_a_log(cli):
    write_model(build="engine.world.add_system(meddle)")
    cli("run", "m.py", *INTERP, "--ticks", 5, "--parameter", "step=2", "--replay", "a.rtl")
    Path("ran").unlink()
    for command in ("profile",), ("bench", "--seconds", 0):
        assert "the Python of 'meddle' did not run" in cli(*command, "a.rtl", *INTERP).stderr
    result = cli("profile", "a.rtl", "--model", "m.py", *INTERP)
    assert result.returncode == 0 and Path("ran").exists() and "did not run" not in result.stderr
    assert re.search(r"meddle +system +\S+ +5 +\S+ .s +\S+ .s +[\d,.]+", result.stdout)


def test_a_failed_run_shows_the_ticks_before_it(cli):
    write_model(script=FAILS)
    result = cli("profile", "m.py", *INTERP)
    assert result.returncode == 1 and "too late" in result.stderr
    assert result.stdout.startswith("ticks 0 to 6,")


def laige_report(path, tick_ms, **systems):
    def window(ms):
        return dict.fromkeys(("min", "mean", "p50", "p95", "p99", "max"), ms) | {"n": 64}

    rows = [{"name": name, "runs": 1e2, "window_ms": window(ms)} for name, ms in systems.items()]
    head = {"version": 1, "counters": {"ticks": 100}, "tick_time_ms": window(tick_ms)}
    Path(path).write_text(json.dumps({**head, "systems": rows}))


def test_compare_puts_first_what_moved_most(cli):
    laige_report("a", 10, steady=4, worse=2, better=3, dropped=0.5, tiny=0.01)
    laige_report("b", 13, steady=4.1, worse=6, better=2, added=0.75, tiny=0.02)
    changes = json.loads(cli("profile", "--compare", "a", "b", "--json").stdout)
    assert [(each["name"], each["verdict"]) for each in changes] == [
        *(("tick", "slower"), ("worse", "slower"), ("better", "faster"), ("added", "new")),
        *(("dropped", "gone"), ("steady", ""), ("tiny", "")),
    ]
    table = cli("profile", "--compare", "a", "b").stdout
    assert re.search(r"worse +system +2.00 ms +6.00 ms +\+200.0% .* \+4.00 ms +slower", table)


def test_compare_reads_what_run_and_profile_write(cli):
    cli("run", "life", *INTERP, "--ticks", 3, "--hashes", "h", "--prof-out", "a.json")
    cli("profile", "life", *INTERP, "--ticks", 3, "--prof-out", "b.json")
    assert re.search("hashing .* gone", cli("profile", "--compare", "a.json", "b.json").stdout)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "is required"),
        ("absent.rtl", "io_error"),
        ("field.rtl --at 50", "holds ticks 0 to 49"),
        ("field.rtl --seed 0", "--seed is for a model"),
        ("field.rtl --at 3 --ticks 2", "leave out"),
        ("field.rtl --plot p.txt", ".png"),
        ("life --model life", "for a log"),
        ("--compare list.json list.json", "not a version 1 profile"),
        ("--compare absent.json list.json", "io_error"),
    ],
)
def test_bad_input_exits_2(cli, log, arguments, cause):
    Path("list.json").write_text("[]")
    result = cli("profile", *INTERP, *arguments.split())
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr
