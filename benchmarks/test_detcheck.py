"""A whole `detcheck` of `simtick` for 10,000 ticks, beside its cells' runs one after another.

The matrix is `quick`, and the cells of `full` on its gcc -O3 build, which is cached. The whole
check includes the recording. A cell's run is its process, timed while nothing else runs.
"""

import time

from retick_budget import Samples
from retick_detcheck import check
from retick_detcheck._cells import HOST
from retick_detcheck._matrix import cells_of

ROUNDS = 2


def test_a_matrix_takes_no_longer_than_its_cells_in_turn(ratios):
    built = [cell for cell in cells_of("full") if cell.compiler == "gcc" and cell.target == HOST]
    cells = [*cells_of("quick"), *(cell for cell in built if cell.isa)]
    assert check("simtick", matrix=cells, ticks=1).ok
    whole, in_turn = [], []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        assert check("simtick", matrix=cells, ticks=10_000).ok
        whole.append(time.perf_counter() - began)
        alone = check("simtick", matrix=cells, ticks=10_000, jobs=1)
        in_turn.append(sum(cell.seconds for cell in alone.cells))
    name = f"detcheck, {len(cells)} cells: whole matrix / cells in turn"
    ratios.add(name, Samples(tuple(whole), "s"), Samples(tuple(in_turn), "s"), at_most=1.0)
