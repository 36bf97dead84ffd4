"""A `NativeController` from one cell to 10,000, beside CellModeller2's CPU back end.

Both run the same file of `benchmarks/colony_models` in a new process, on one thread, with seed
1, dt 0.05 and one mechanics pass. Only stepping is timed. `RETICK_CELLMODELLER2` names a Python
that has the peer, at commit 84c95bb. Its colony leaves the plane, and ours does not.

`rods.py` is the standard model, with `UniformLengthDivision`. Most of the peer's time there goes
on a snapshot of every cell at every division. `threshold.py` spares it that: it has no division
callback, and reads every cell in a Python loop at every step, which costs both sides alike.
"""

import sys

import pytest

from benchmarks.colony_runs import MODELS, seconds, setting


@pytest.mark.parametrize("model", ["rods.py", "threshold.py"])
def test_a_run_to_ten_thousand_cells(model, ratios):
    run = MODELS / model, 10_000, 0.05
    peer = seconds(setting("RETICK_CELLMODELLER2"), "cellmodeller2", *run, 1)
    ours = seconds(sys.executable, "retick", *run, 3, THREADS="1")
    ratios.add(f"{model} to 10k cells: CellModeller2 / Retick", peer, ours, at_least=10)
