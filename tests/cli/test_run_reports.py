"""The profile line, --prof-out, --trace and the budget report of `retick run`."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.cli.commands import HEADLESS
from tests.cli.models import FAILS, INTERP, write_model

BUDGETS = HEADLESS.with_name("budgets.json")
EMPTY = ("run", "--config", HEADLESS, "--ticks", 6, "--quiet")
GATE = ("--budget-report", "--budgets", BUDGETS, "--fail-on-budget")
SLOW = """import time
    @rt.host_system(budget_ms=0.5)
    def dawdle() -> None:
        time.sleep(0.002)
    engine.world.add_system(dawdle)"""


@pytest.fixture(autouse=True)
def no_budgets_named(monkeypatch):
    for name in "RETICK_BUDGETS_PATH", "LAIGE_BUDGETS_PATH":
        monkeypatch.delenv(name, raising=False)


def shapes(text):
    """Each distinct line, with its numbers blanked."""
    lines = (re.sub(r"=[0-9][0-9.e+-]*", "=N", line) for line in text.splitlines())
    return list(dict.fromkeys(lines))


def test_laiges_smoke_run_passes_in_the_shape_of_its_sample(cli, shared):
    data = shared / "data" / "laige"
    result = cli(
        *("run", "--headless", data / "headless_smoke.json", "--ticks", 30, "--budget-report", 4),
        *("--budgets", data / "budgets.json", "--fail-on-budget"),
    )
    sample = (data / "budget_report_sample.txt").read_text().replace("laige", "retick")
    assert result.returncode == 0 and shapes(result.stdout)[2:] == shapes(sample)
    assert re.findall(r"tick_after=(\d+)", result.stdout) == ["27", "28", "29", "30"]


def test_the_profile_line_follows_the_summary(cli):
    window = r"n=6 min=\S+ mean=\S+ p50=\S+ p95=\S+ p99=\S+ max=\S+"
    assert re.fullmatch(
        f"retick-run profile: ticks=6 frames=6 tick_ms: {window} frame_ms: {window} "
        r"entities_alive=0 entities_total=0 entity_capacity=\d+ sim_allocs=0 draw_calls=0 "
        "texture_binds=0 net_bytes=0",
        cli(*EMPTY).stdout.splitlines()[1],
    )
    assert "tick_ms: n=0 frame_ms: n=0 " in cli("run", "--config", HEADLESS, "--steps", 0).stdout


def test_a_slow_system_exits_3_and_is_named(cli):
    write_model(build=SLOW)
    result = cli("run", "m.py", "--ticks", 3, *INTERP, *GATE)
    assert result.returncode == 3 and result.stdout.endswith("overall=FAIL\n")
    assert re.search(r"over_budget: id=2 name=dawdle p99_ms=\S+ budget_ms=0.5\n", result.stdout)
    assert re.search(r"name=dawdle .* runs=3 .* result=FAIL warns=3 errors=3 ", result.stdout)
    assert "system/budget_critical" in result.stderr and "system 'dawdle' took" in result.stderr
    ungated = cli("run", "m.py", "--ticks", 1, *INTERP, *GATE[:-1], "--json")
    assert ungated.returncode == 0
    assert "dawdle" in json.loads(ungated.stdout)["budget_report"]["over_budget"]


@pytest.mark.parametrize(
    ("script", "report", "code"),
    [(FAILS, "absent/p.json", 1), ("", "absent/p.json", 2), ("", "p", 3)],
)
def test_a_failed_run_outranks_an_unwritten_profile_which_outranks_a_budget(
    cli, script, report, code
):
    write_model(script=script, build=SLOW)
    result = cli("run", "m.py", "--ticks", 8, *INTERP, *GATE, "--prof-out", report)
    assert result.returncode == code and "overall=FAIL" in result.stdout
    assert ("prof-out: io_error" in result.stderr) == (report != "p")


def test_a_failed_run_writes_its_profile_and_trace(cli):
    write_model(script=FAILS)
    assert (
        cli("run", "m.py", "--ticks", 9, *INTERP, "--prof-out", "p", "--trace", "t").returncode == 1
    )
    document = json.loads(Path("p").read_text())
    order = "version counters tick_time_ms frame_time_ms world systems retick"
    assert list(document) == order.split()
    assert (document["version"], document["counters"]["ticks"]) == (1, 7)
    assert list(document["tick_time_ms"]) == ["n", "min", "mean", "p50", "p95", "p99", "max"]
    order = "id name budget_ms runs last_ms warns errors window_ms"
    assert list(document["systems"][0]) == order.split()
    assert sum(e["name"] == "tick" for e in json.loads(Path("t").read_text())["traceEvents"]) == 7


def test_a_tick_that_allocates_fails_its_frame(cli):
    result = cli("run", "ecosystem", "--ticks", 3, *INTERP, *GATE)
    assert result.returncode == 3 and "budget=sim_heap_allocs result=FAIL" in result.stdout
    assert re.search(r"frame=1 .* sim_allocs=[1-9].* result=FAIL", result.stdout)


def test_budgets_are_found_by_flag_then_either_variable_then_the_folder(cli, monkeypatch):
    def path_tried(*flags):
        result = cli(*EMPTY, "--budget-report", *flags)
        assert (result.returncode, result.stdout) == (2, "")
        return re.search(r"budget-report: io_error .*\(path: (.*)\)", result.stderr)[1]

    assert path_tried() == "budgets.json"
    monkeypatch.setenv("LAIGE_BUDGETS_PATH", "laige")
    monkeypatch.setenv("RETICK_BUDGETS_PATH", "")
    assert path_tried() == "laige"
    monkeypatch.setenv("RETICK_BUDGETS_PATH", "ours")
    assert (path_tried(), path_tried("--budgets", "flag")) == ("ours", "flag")
    shutil.copy(BUDGETS, "ours")
    assert cli(*EMPTY, "--budget-report", "--fail-on-budget").stdout.endswith("overall=PASS\n")


def test_a_missing_entry_or_an_empty_window_never_passes(cli):
    Path("budgets.json").write_text('{"version": 1, "budgets": []}')
    result = cli(*EMPTY, "--budget-report", "--fail-on-budget")
    assert result.returncode == 3 and "\nbudget=sim_tick_p99 result=NO_ENTRY\n" in result.stdout
    assert "no budget 'sim_tick_p99'" in result.stderr
    write_model()
    result = cli("run", "m.py", "--steps", 0, *INTERP, *GATE)
    assert result.returncode == 3 and "result=NO_SAMPLES metric=mean" in result.stdout
    assert "after=nan" in result.stdout and "measured_p99_ms=nan result=NO_SAMPLES" in result.stdout


def test_the_model_may_follow_budget_report_and_a_gate_without_it_says_so(cli):
    result = cli("run", "--budgets", BUDGETS, "--budget-report", "life", "--ticks", 1, *INTERP)
    assert result.returncode == 0 and "frames: n=1 total=1" in result.stdout
    result = cli(*EMPTY, "--fail-on-budget")
    assert result.returncode == 0 and "nothing without --budget-report" in result.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--budget-report", 0), "1 to 32"),
        (("--budget-report", 33), "1 to 32"),
        (("--prof-out", ""), "is empty"),
        (("--trace", "a.rtl"), "named as a log"),
        (("--prof-out", "a", "--trace", "a"), "would replace"),
        (("--budget-report", "--prof-out", "budgets.json"), "would replace budgets.json"),
    ],
)
def test_bad_options_exit_2_before_the_run(cli, flags, cause):
    shutil.copy(BUDGETS, "budgets.json")
    result = cli(*EMPTY, *flags)
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr
    assert [path.read_text() for path in Path().iterdir()] == [BUDGETS.read_text()]
