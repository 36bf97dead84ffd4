"""Longer comparisons with CellModeller's colonies, which `tools/test -e colonies` runs."""

import math

import numpy as np
import pytest

from tests.legacy.test_colonies import grown, gyration


@pytest.mark.parametrize(
    ("variant", "expected", "band"),
    [
        ({"options": "jitter_z=False, gamma=100"}, (229.3, 20.32), 0.02),
        ({"dt": 0.05}, (152.3, 19.27), 0.02),
        ({"dt": 0.0125}, (687, 19.39), 0.02),
        ({"options": "jitter_z=True"}, (231.0, 7.75), 0.03),
    ],
    ids=["gamma", "long steps", "short steps", "3D"],
)
def test_a_variant_takes_as_many_steps_and_spreads_as_far(variant, expected, band):
    runs = (grown(seed, **variant) for seed in range(1, 6))
    found = np.mean([(steps, gyration(simulation)) for steps, simulation in runs], axis=0)
    assert found == pytest.approx(expected, rel=band)


def test_so_does_a_colony_of_ten_thousand():
    steps, simulation = grown(1, cells=10_000)
    spread = gyration(simulation) / math.sqrt(simulation.cell_count)
    assert (steps, spread) == pytest.approx((814, 0.591), rel=0.02)
