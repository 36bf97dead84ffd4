import numpy as np
import pytest

from retick_runner import load
from retick_scenes.life import Cell


@pytest.mark.parametrize(("width", "height"), [(67, 41), (3, 300)])
def test_each_generation_and_its_census_match_numpy(width, height):
    with load("life", parameters={"width": width, "height": height}) as engine:
        board = engine.world.read(Cell).alive
        assert board.mean() == pytest.approx(0.3, abs=0.05)
        populations = []
        for _ in range(50):
            block = sum(np.roll(board, (x, y), (0, 1)) * 1 for x in (-1, 0, 1) for y in (-1, 0, 1))
            board = (block == 3) | (board & (block == 4))
            populations.append(board.sum())
            engine.step()
            np.testing.assert_array_equal(engine.world.read(Cell).alive, board)
        assert engine.measurements().alive.tolist() == populations


def test_a_glider_crosses_the_edges_and_comes_home():
    board = np.zeros((8, 8), bool)
    board[[1, 2, 0, 1, 2], [0, 1, 2, 2, 2]] = True
    with load("life", parameters={"width": 8, "height": 8}) as engine:
        engine.world.write(Cell, alive=board)
        for diagonal in range(1, 9):
            engine.step(4)
            moved = np.roll(board, diagonal, (0, 1))
            np.testing.assert_array_equal(engine.world.read(Cell).alive, moved)
