"""CellModeller's growth, against the oracle and against the statistics of its colonies."""

import numpy as np
import pytest
from structlog.testing import capture_logs

from retick_colony import MechanicsParameters, Simulation
from tests.colony import oracle
from tests.colony.colonies import Culture, add_walls, square


@pytest.mark.parametrize(("ticks", "jitter_z"), [(1, False), (2, False), (1, True)])
def test_a_step_is_the_oracles(ticks, jitter_z):
    walls = square(4.5)
    simulation = Culture(add_walls(Simulation(), walls), jitter_z=jitter_z).grow_to(
        30, max_substeps=8
    )
    simulation.set_cell_fixed(int(simulation.column("id")[4]), True)
    rods, gains = oracle.rods_of(simulation), simulation.column("speed") * 0.05 / ticks
    free = simulation.column("length").sum() + ticks * gains.sum()
    outcomes = [oracle.frontier(rods, walls, 8, gains) for _ in range(ticks)]
    report = simulation.step_yielding(0.05, ticks=ticks, neighbours=True)
    assert report.passes == sum(passes for passes, _ in outcomes) > ticks
    assert sorted(report.pairs.tolist()) == sorted([i, j] for i, j, _ in outcomes[-1][1])
    oracle.assert_same_geometry(simulation, rods, 1e-3)
    assert simulation.column("length").sum() < free - 0.1


def test_a_cell_grows_at_the_speed_that_the_step_before_left():
    simulation = Simulation()
    simulation.add_cells(length=4, growth_rate=2)
    lengths = []
    for _ in range(3):
        simulation.step_yielding(0.125)
        lengths += simulation.column("length").tolist()
    assert lengths == [4, 5, 6.25]
    simulation.divide_equal(1)
    assert simulation.column("speed").tolist() == [12.5, 0]


def overlaps(simulation):
    gaps = {}
    for contact in simulation.find_cell_contacts().contacts:
        pair = contact.first_id, contact.second_id
        gaps[pair] = min(gaps.get(pair, 0), contact.signed_separation)
    return -np.array([gap for gap in gaps.values() if gap < 0])


def statistics(seed, dt=0.025, jitter_z=False, **more):
    simulation = Culture(seed=seed, jitter_z=jitter_z).grow_to(1000, dt, max_substeps=8, **more)
    centres, depths = simulation.column("position"), overlaps(simulation)
    gyration = np.sqrt(centres.var(axis=0).sum())
    length = simulation.column("length").mean()
    return simulation.engine.tick, gyration, length, depths.mean(), depths.max()


def test_colonies_of_a_thousand_cells_are_cellmodellers():
    means = np.mean([statistics(seed) for seed in range(5)], axis=0)
    expected, allowed = (318.3, 19.29, 1.408, 0.0159, 0.101), (4, 0.2, 0.04, 0.003, 0.025)
    np.testing.assert_array_less(abs(means - expected), allowed)


@pytest.mark.parametrize(
    ("variant", "expected", "allowed"),
    [
        ({"mechanics_parameters": MechanicsParameters(gamma=100)}, (229.3, 20.32), 0.02),
        ({"dt": 0.05}, (152.3, 19.27), 0.02),
        ({"jitter_z": True}, (231.0, 7.75), 0.03),
    ],
)
def test_so_are_their_variants(variant, expected, allowed):
    means = np.mean([statistics(seed, **variant)[:2] for seed in range(5)], axis=0)
    np.testing.assert_allclose(means, expected, rtol=allowed)


def test_growth_stops_in_a_closed_box():
    culture = Culture(add_walls(Simulation(threads=1), square(10)))
    for _ in range(1000):
        culture.step(max_substeps=8)
    assert 170 <= culture.simulation.cell_count <= 230
    assert overlaps(culture.simulation).max() < 0.5


def test_an_overlap_of_more_than_a_radius_is_warned_of_once():
    simulation = Simulation()
    simulation.add_cells(position=[(0, 0, 0), (0, 0.2, 0)], fixed=True)
    with capture_logs() as logged:
        for _ in range(3):
            simulation.step_yielding(0.01)
    [warning] = [event for event in logged if "deep_overlap" in str(event)]
    assert "cell 1 overlaps" in str(warning)
