import numpy as np
import pytest

from retick_runner import load
from retick_scenes.particles import Spark


@pytest.mark.parametrize("math", ["fpx16_16", "fp32_pinned"])
def test_the_fountain_keeps_playing_above_the_ground(math):
    with load("particles", parameters={"count": 500}, math=math, backend="interp") as engine:
        engine.step(3000)
        x, y = engine.world.read(Spark).position.T
    # Without drag, a spark thrown at 14 m/s would rise by 14^2 / 2g = 10 m.
    assert y.min() >= 0
    assert 5 < y.max() < 10
    assert np.abs(x).max() < 30
