"""The budget report of a run, from Python."""

import json

import pytest
from structlog.testing import capture_logs

import retick as rt
from retick_budget import BudgetReport
from tests.profiler.test_profiler import MS, Staged


@pytest.fixture
def budgets(tmp_path):
    entries = [
        {"name": name, "metric": "max", "unit": "ms", "target": 3, "measured": 0, "workload": "w"}
        for name in ("sim_tick_avg", "sim_tick_p99", "sim_heap_allocs")
    ]
    (tmp_path / "b.json").write_text(json.dumps({"version": 1, "budgets": entries}))
    return tmp_path / "b.json"


@pytest.mark.parametrize(("cost_ms", "passed"), [(1, True), (4, False)])
def test_it_judges_the_last_32_frames_and_never_fails_the_run(budgets, cost_ms, passed):
    engine = Staged([cost_ms * MS] * 40, budget_ms=2).engine
    engine.attach(report := BudgetReport(budgets))
    assert engine.run_headless(40, pace=False).status == "ok"
    assert report.passed == passed and "frames: n=32 total=40\n" in str(report)
    assert ("name=spend p99_ms=4 budget_ms=2\n" in str(report)) != passed


def test_it_is_refused_twice_and_without_its_file(budgets):
    with capture_logs() as logs, rt.Engine() as engine:
        engine.attach(BudgetReport(budgets))
        for path, cause in (budgets, "already"), (budgets.with_name("absent"), "cannot read"):
            with pytest.raises(rt.RetickError, match=cause):
                engine.attach(BudgetReport(path))
    names = [each["event"] for each in logs if each["event"].startswith("budget/")]
    assert names == [f"budget/report_{n}" for n in ("started", "already_started", "load_failed")]
