"""`retick bench`. No test depends on a time being within less than a factor of ten."""

import json
import re
import shutil
from pathlib import Path

import pytest

from retick_runner import load
from tests.cli.commands import HEADLESS
from tests.cli.models import FAILS, INTERP, write_model

BUDGETS = HEADLESS.with_name("budgets.json")
QUICK = (*INTERP, "--seconds", 0, "--ticks", 3, "--warmup", 2)

SUITE = '''"""Ours beside theirs.

The peer is a constant.
"""

import pytest

from retick_budget import Samples


def test_pair(side_by_side, ratios):
    times = side_by_side({"ours": int, "theirs": str}, ticks=1, rounds=6)
    ratios.add("noisy", times["ours"], times["theirs"])
    ratios.add("ours / theirs", Samples((3.0,) * 6, "us"), Samples((2.0,) * 6, "us"), at_most=1)


def test_absent_peer():
    pytest.skip("the peer is absent")
'''


@pytest.fixture
def no_valgrind(monkeypatch):
    monkeypatch.setenv("PATH", "")


def results(result):
    [suite] = json.loads(result.stdout)["suites"]
    return {each["name"].partition(": ")[2]: each for each in suite["results"]}


def test_a_baseline_holds_counts_a_ratio_and_a_labelled_time_and_gates_a_slowdown(
    cli, no_valgrind, monkeypatch
):
    monkeypatch.setenv("RETICK_BENCH_MACHINE", "my box")
    write_model()
    assert cli("bench", "m.py", *QUICK, "--update").returncode == 0
    [suite] = json.loads(Path("baselines/bench.json").read_text())["suites"]
    assert (suite["name"], suite["machine"]["label"]) == ("m", "my box")
    assert [each["kind"] for each in suite["results"]] == [*["count"] * 4, "time", "ratio", "time"]

    write_model(script="for turn in range(20_000): cell.value = cell.value * 3 + turn")
    result = cli("bench", "m.py", *QUICK, "--json")
    ratio = results(result)["tick / reference 1"]
    assert result.returncode == 3 and ratio["result"] == "FAIL" and ratio["low"] > ratio["before"]
    assert "FAIL 'm: tick / reference 1'" in result.stderr
    assert "valgrind is not installed" in result.stderr


@pytest.mark.skipif(not shutil.which("valgrind"), reason="run: apt-get install valgrind")
def test_counts_repeat_and_catch_a_quarter_more_work(cli):
    def counted(count, *more):
        size = ("--parameter", f"count={count}")
        return cli("bench", "particles", *size, *QUICK, "--counts-only", "--json", *more)

    counted(2048, "--update")
    same, more = results(counted(2048)), results(counted(2560))
    # A few instructions follow the clock, such as those that keep the slowest tick.
    for each in same.values():
        assert (each["value"], each["result"]) == (pytest.approx(each["before"], 1e-3), "PASS")
    assert same["memory of columns"]["value"] == 2048 * 16
    instructions = more["instructions per tick"]
    assert instructions["result"] == "FAIL"
    # A part of each tick does not grow with the count.
    assert 1.15 < instructions["value"] / instructions["before"] <= 1.25


def test_a_log_is_held_to_budgets_in_blocks_or_markdown(cli, no_valgrind):
    write_model()
    cli("run", "m.py", *INTERP, "--ticks", 4, "--replay", "a.rtl")
    result = cli("bench", "a.rtl", *QUICK, "--budgets", BUDGETS)
    assert result.returncode == 0 and result.stdout.startswith(
        "suite=a runs=3 warmup=1\nbudget=sim_tick_avg result=PASS metric=mean unit=ms\n  after="
    )
    assert "\n\nbudget=sim_heap_allocs result=PASS" in result.stdout
    Path("budgets.json").write_text(BUDGETS.read_text().replace("900", "0"))
    result = cli("bench", "a.rtl", *QUICK, "--budget", "sim_tick_p99", "--markdown")
    assert result.returncode == 3
    assert re.search(
        r"^\| sim_tick_p99 \(p99\) .*\| +<= 0 \| +FAIL \|$", result.stdout, re.MULTILINE
    )


def test_the_built_in_suites_need_no_checkout(cli):
    assert json.loads(cli("bench", "--list", "--json").stdout).keys() == {
        "counts",
        "ticks",
        "sim-tick",
    }
    result = cli("bench", "--suite", "sim-tick", *QUICK, "--budgets", BUDGETS)
    assert result.returncode == 0 and result.stdout.endswith("retick-bench overall=PASS\n")
    with load("simtick", backend="interp") as engine:
        line = f"rate_hz=60 ticks={engine.step(5)} final_hash=0x{engine.state_hash():016x}\n"
    assert f"{line}suite=sim-tick runs=3 warmup=2\n" in result.stdout
    result = cli("bench", *INTERP, "--seconds", 0, "--ticks", 1, "--warmup", 0, "--rounds", 6)
    assert result.returncode == 0 and "budget=flock_interp_tick result=INFO" in result.stdout
    assert result.stdout.endswith("overall=INFO\n") and "no baseline" in result.stderr


def test_suites_are_merged_into_a_page_that_states_each_shortfalls_cause(cli, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p retick -p benchmark")
    Path("benchmarks").mkdir()
    Path("benchmarks/test_pair.py").write_text(SUITE)
    Path("benchmarks/test_wrong.py").write_text("def test_results():\n    assert 1 == 2\n")
    assert cli("bench", "--suite", "sim-tick", *QUICK, "--update").returncode == 0
    result = cli("bench", "--suite", "pair", "--update", "--page", "p.md")
    assert result.returncode == 3 and 'add the line "ours / theirs"' in result.stderr

    Path("benchmarks/causes.toml").write_text('"ours / *" = "Ours checks its input."')
    result = cli("bench", "--suite", "wrong", "--update", "--page", "p.md")
    assert result.returncode == 1 and "assert 1 == 2" in result.stderr
    page = Path("p.md").read_text()
    assert re.findall("## Suite `(.*)`", page) == ["pair", "sim-tick"]
    assert "**ours / theirs** is 1.50, for a target of <= 1. Ours checks its input." in page
    assert re.search(
        r"\| +3.00 us \| +2.00 us \| +1.50 \| +1.50 to 1.50 \| +<= 1 \| MISSED \|", page
    )
    for part in "## Method", "## Hardware", "The peer is a constant.", "peer is absent", "(p.svg)":
        assert part in page
    assert "ours / theirs" in Path("p.svg").read_text()


def test_a_model_that_fails_exits_1_and_updates_nothing(cli, no_valgrind):
    write_model(script=FAILS)
    result = cli("bench", "m.py", *INTERP, "--baseline", "b.json", "--update")
    assert result.returncode == 1 and "too late" in result.stderr and not Path("b.json").exists()


def test_an_entry_that_the_baseline_lacks_is_an_error(cli, no_valgrind):
    write_model()
    cli("bench", "m.py", *QUICK, "--counts-only", "--baseline", "b.json", "--update")
    result = cli("bench", "m.py", *QUICK, "--baseline", "b.json")
    assert result.returncode == 2 and "NO_ENTRY 'm: tick'" in result.stderr
    result = cli("bench", "life", *QUICK, "--baseline", "b.json")
    assert result.returncode == 2 and "no entry 'life'" in result.stderr


def test_a_gate_whose_baseline_is_absent_or_under_another_name_does_not_pass(cli, no_valgrind):
    write_model()
    result = cli("bench", "m.py", *QUICK, "--counts-only")
    assert result.returncode == 2 and "m has no baseline" in result.stderr
    assert cli("bench", "m.py", *QUICK, "--counts-only", "--update").returncode == 0
    shutil.copy("m.py", "renamed.py")
    result = cli("bench", "renamed.py", *QUICK)
    assert result.returncode == 2 and "renamed has no baseline" in result.stderr


def test_a_baseline_of_other_work_is_pointed_out(cli, no_valgrind):
    write_model()
    counts = ("bench", "m.py", *QUICK, "--counts-only")
    cli(*counts, "--parameter", "step=2", "--update")
    assert "other work" not in cli(*counts, "--parameter", "step=2").stderr
    assert "other work: it ran 'step=2, 3 ticks after 2" in cli(*counts).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--suite tick", "choose from counts"),
        ("life --suite counts", "not both"),
        ("--seed 0", "--seed is for a model"),
        ("life --baseline absent.json", "there is no absent.json"),
        ("life --baseline empty.json", "empty.json: the file is empty"),
        ("life --baseline budgets.json --update", "no 'suites'"),
        ("life --baseline absent/b.json --update", "no folder"),
        ("life --budget absent", "no budget 'absent'"),
        ("life --budgets empty.json", "the file is empty"),
        ("--budgets budgets.json", "one timed workload"),
        ("lief", "did you mean"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(cli, arguments, cause):
    Path("empty.json").touch()
    shutil.copy(BUDGETS, "budgets.json")
    result = cli("bench", *arguments.split())
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr
    assert Path("budgets.json").read_text() == BUDGETS.read_text()
