"""Whole runs of a colony from one cell, beside the programs that the models were written for.

Both sides run the same file, with seed 1, in a new process. Only stepping is timed. Retick has one
thread.

`benchmarks/colony_models/rods.py` is a `NativeController` with `UniformLengthDivision` and one
mechanics pass, run to 10,000 cells at dt 0.05. The peer is CellModeller2's CPU back end at commit
84c95bb; `RETICK_CELLMODELLER2` names a Python that has it. Its colony leaves the plane, and ours
does not.

CellModeller's own `ex1_simpleGrowth2D.py` runs at dt 0.025 to `RETICK_CELLMODELLER_CELLS` cells, by
default 1,000, since the peer takes minutes to reach 10,000. `RETICK_CELLMODELLER_CHECKOUT` names a
checkout of commit 1382c97, and `RETICK_CELLMODELLER` a Python 3.11 with pyopencl, scipy and
`setuptools<80`. The peer runs on PoCL with all processors, in its best case: work-group
specialisation is off, and its kernel objects are reused.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from retick_budget import Samples

MODELS = Path(__file__).with_name("colony_models")


def setting(name):
    if name not in os.environ:
        pytest.skip(f"{name} is not set")
    return os.environ[name]


def seconds(python, program, model, cells, dt, rounds, **environment):
    command = [python, MODELS / "time_run.py", program, model, str(cells), str(dt)]
    found = []
    for _ in range(rounds):
        output = subprocess.check_output(command, env=os.environ | environment)
        result = json.loads(output.splitlines()[-1])
        assert cells <= result["cells"] < 1.2 * cells
        found.append(result["seconds"])
    return Samples(tuple(found), "s")


def test_a_native_controller(ratios):
    peer = seconds(
        setting("RETICK_CELLMODELLER2"), "cellmodeller2", MODELS / "rods.py", 10_000, 0.05, 1
    )
    ours = seconds(sys.executable, "retick", MODELS / "rods.py", 10_000, 0.05, 3)
    ratios.add("NativeController to 10k cells: CellModeller2 / Retick", peer, ours, at_least=10)


def test_a_cellmodeller_model(ratios):
    checkout, cells = (
        setting("RETICK_CELLMODELLER_CHECKOUT"),
        int(os.environ.get("RETICK_CELLMODELLER_CELLS", 1000)),
    )
    model = Path(checkout, "Examples", "ex1_simpleGrowth2D.py")
    best_case = {"PYTHONPATH": checkout, "POCL_WORK_GROUP_SPECIALIZATION": "0"}
    peer = seconds(
        setting("RETICK_CELLMODELLER"), "cellmodeller", model, cells, 0.025, 1, **best_case
    )
    ours = seconds(sys.executable, "retick", model, cells, 0.025, 3)
    ratios.add(
        f"ex1_simpleGrowth2D to {cells} cells: CellModeller / Retick", peer, ours, at_least=30
    )
