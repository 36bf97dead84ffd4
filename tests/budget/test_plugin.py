"""The `budget` fixture, in a user's own pytest run."""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]

TESTS = """
import time

def test_slow(budget):
    budget("quick", lambda: time.sleep(0.001), runs=9, warmup=0)

def test_regressed(budget):
    budget("known", lambda: time.sleep(0.001), runs=9, warmup=0)

def test_missing(budget):
    budget("absent", print)

def test_no_time(budget):
    budget("sim_heap_allocs", print)
"""


def test_the_manuals_example_passes_and_each_kind_of_failure_names_its_budget(tmp_path):
    page = (ROOT / "docs" / "budgets.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    (tmp_path / "test_mine.py").write_text(example + TESTS)
    document = json.loads((ROOT / "fixtures" / "budgets.json").read_text())
    first = document["budgets"][0]
    document["budgets"] += [
        first | {"name": "quick", "unit": "us", "target": 900},
        first | {"name": "known", "measured": 0.8},
    ]
    (tmp_path / "budgets.json").write_text(json.dumps(document))
    command = [sys.executable, "-m", "pytest", "-q", "--benchmark-json=out.json"]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PATH": "", "HOME": str(tmp_path)}
    output = subprocess.run(
        [*command, "-p", "retick", "-p", "benchmark"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    ).stdout
    assert "4 failed, 1 passed" in output
    assert "budget=quick result=FAIL metric=mean unit=us" in output
    assert re.search(r"known: \S+ ms is over 10% above 0.8", output)
    assert (
        "has no budget 'absent'" in output and "'sim_heap_allocs' is in allocs_per_frame" in output
    )
    recorded = json.loads((tmp_path / "out.json").read_text())["benchmarks"]
    assert recorded[0]["extra_info"]["budget"]["result"] == "PASS"
