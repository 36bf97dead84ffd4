"""CellModeller's own `ex1_simpleGrowth2D.py`, run by CellModeller on PoCL and by Retick.

Each runs in a new process on all processors, with seed 1 and dt 0.025, and only stepping is
timed. The peer has its best case: its kernels are compiled beforehand, work-group specialisation
is off, and its kernel objects are reused.

The run ends at `RETICK_CELLMODELLER_CELLS` cells, by default 1,000, since the peer takes minutes
to reach the 10,000 that the target is for. `RETICK_CELLMODELLER_CHECKOUT` names a checkout of
commit 1382c97, and `RETICK_CELLMODELLER` a Python 3.11 with pyopencl, mako, scipy and
`setuptools<80`.
"""

import os
import sys
from pathlib import Path

from benchmarks.colony_runs import seconds, setting


def test_a_growing_colony(ratios):
    checkout = setting("RETICK_CELLMODELLER_CHECKOUT")
    cells = int(os.environ.get("RETICK_CELLMODELLER_CELLS", 1000))
    run = Path(checkout, "Examples", "ex1_simpleGrowth2D.py"), cells, 0.025
    best_case = {"PYTHONPATH": checkout, "POCL_WORK_GROUP_SPECIALIZATION": "0"}
    peer = seconds(setting("RETICK_CELLMODELLER"), "cellmodeller", *run, 1, **best_case)
    ours = seconds(sys.executable, "retick", *run, 3)
    ratios.add(
        f"ex1_simpleGrowth2D to {cells} cells: CellModeller / Retick", peer, ours, at_least=30
    )
