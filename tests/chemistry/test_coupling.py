import numpy as np
import pytest

from retick_colony import CellInit, MechanicsIntegrationParameters, RatePlanBuilder
from tests.chemistry import oracle
from tests.chemistry.grids import (
    FIXED,
    PERIODIC,
    exchange_plan,
    field_of,
    holding,
    plain,
    random_grid,
    sides,
)


def points_in(spec, count, seed):
    reach = (np.array(oracle.shape_of(spec)) - 1) * spec.spacing
    inner = np.random.default_rng(seed).uniform(0.001, 0.999, (count, 3))
    points = (spec.origin + inner * reach).astype(np.float32).tolist()
    return [point for point in points if oracle.weights(spec, point).any()]


@pytest.mark.parametrize("seed", range(24))
def test_a_coupled_step_agrees_with_the_oracle(seed):
    spec, levels = random_grid(seed)
    simulation, dt = holding(spec, levels, 1), 1 / 512
    simulation.set_coupled_rate_plan(exchange_plan())
    points = points_in(spec, 30, seed)
    for index, point in enumerate(points):
        simulation.add_cell(CellInit(position=point, cell_type=index % 3, species=[5]))
    weights = np.reshape([oracle.weights(spec, point) for point in points], (-1, spec.site_count))
    signals = weights @ levels.T
    assert simulation.cell_signals() == pytest.approx(signals, abs=1e-6)
    simulation.step(dt)

    whole = 3.5 * (1 + dt) + 1
    level, volume, area = 5 * 4.5 / whole, np.pi / 4 * whole, np.pi * whole
    uptake = 0.01 * (signals[:, 0] - level) * area
    sources = np.array([-uptake, np.arange(len(points)) % 3]) @ weights / spec.voxel_volume
    species = [cell.species[0] for cell in simulation.cells()]
    assert species == pytest.approx(level + dt * uptake / volume, rel=1e-6)
    expected = oracle.advance(spec, levels, dt, sources).reshape(-1)
    assert simulation.signal_levels == pytest.approx(expected, rel=1e-6, abs=1e-6)


def test_a_crowd_in_one_voxel_loses_nothing_to_a_large_level():
    simulation = holding(plain((1, 1, 1), spacing=(2, 2, 2)), [2.0**20])
    simulation.set_coupled_rate_plan(RatePlanBuilder().coupled_plan(0, 1, [], [2.0**-4]))
    for index in range(256):
        simulation.add_cell(CellInit(position=(index, 1e9, -5)))
    simulation.step(1)
    assert simulation.signal_levels == [2.0**20 + 2]


def test_the_edges_of_the_grid_are_inside_and_the_next_floats_are_not():
    spec = plain((4, 2, 1), origin=(-3, 0.1, 0), spacing=(1.5, 1, 1), **sides("x", PERIODIC))
    simulation = holding(spec, range(8))
    assert simulation.sample_signals((-3, 0.1, 77)) == [0]
    assert simulation.sample_signals((1.5, 0.1, 0)) == [6]
    for edge, way in [(-3, -9), (1.5, 9), (np.inf, 0), (np.nan, 0)]:
        with pytest.raises(IndexError, match=r"whose x runs from -3 to 1\.5"):
            simulation.sample_signals((np.nextafter(np.float32(edge), np.float32(way)), 0.1, 0))


def test_a_far_origin_costs_no_precision():
    levels = np.zeros(100_003)
    levels[100_001] = 1
    simulation = holding(plain((100_003, 1, 1), origin=(-1e5, 0, 0)), levels)
    assert simulation.sample_signals((1e-3, 0, 0)) == pytest.approx([1e-3], rel=1e-6)


def test_nothing_is_sampled_across_a_diagonal_wall():
    simulation = holding(plain((2, 2, 1), obstacles=[0, 1, 1, 0]), [3, 0, 0, 7])
    assert [simulation.sample_signals((at, at, 0)) for at in (0.4, 0.5, 0.6)] == [[3], [3], [7]]
    with pytest.raises(ValueError, match=r"\(0, 1, 0\) has only solid sites"):
        simulation.sample_signals((0, 1, 0))


def test_a_cell_off_the_grid_is_named_only_under_a_coupled_plan():
    simulation = holding(plain((3, 3, 1), [1, 1]), species_count=1)
    for y in (1, 2.5, 7):
        simulation.add_cell(CellInit(position=(1, y, 0)))
    simulation.step(0.1)
    simulation.set_coupled_rate_plan(exchange_plan())
    before = simulation.engine.state_hash()
    with pytest.raises(IndexError, match=r"cell 2 at \(1, 2\.5, 0\) is outside.*y runs.*enlarge"):
        simulation.step(0.1)
    assert simulation.engine.state_hash() == before
    simulation.clear_coupled_rate_plan()
    simulation.step(0.1)
    assert not simulation.has_coupled_rate_plan


def flowing(gradient, drift=(0, 0, 0), shape=(21, 21, 1)):
    """A grid about the origin, whose velocity is drift + gradient @ position."""
    origin, faces = -(np.array(shape) - 1) / 2, []
    for axis, unit in enumerate(np.eye(3)):
        at = np.moveaxis(np.indices(shape + unit.astype(int)), 0, -1) + origin - unit / 2
        faces.append(drift[axis] + at @ np.array(gradient)[axis])
    fields = {"origin": origin, "velocity_field": field_of(faces), **sides("xyz", FIXED, [0])}
    return holding(plain(shape, **fields))


SHEAR = [[0, 2, 0], [0, 0, 0], [0, 0, 0]]


def orbit_error(ratio, steps):
    simulation, errors = flowing(SHEAR), []
    cell = simulation.add_cell(CellInit(direction=(0, 1, 0), length=ratio - 1))
    period = np.pi * (ratio + 1 / ratio)
    for phase in np.arange(1, 51) * 2 * np.pi / 50:
        for _ in range(steps // 50):
            simulation.apply_flow_drift(period / steps)
        exact = np.array([ratio * np.sin(phase), np.cos(phase), 0])
        direction = simulation.cell(cell).direction
        errors.append(np.linalg.norm(direction - exact / np.linalg.norm(exact)))
        assert direction.z == 0
    return max(errors)


@pytest.mark.parametrize("ratio", [1.0, 2.5, 6.0])
def test_a_rod_in_shear_follows_its_jeffery_orbit_to_second_order(ratio):
    coarse, fine = orbit_error(ratio, 500), orbit_error(ratio, 2000)
    assert fine < min(coarse / 8, 5e-4)


def test_a_tilted_rod_keeps_its_orbit_constant():
    simulation = flowing(SHEAR, shape=(9, 9, 5))
    cell = simulation.add_cell(CellInit(direction=(0, 0.6, 0.8), length=2))
    fine = MechanicsIntegrationParameters(max_rotation_radians=0.005)
    for _ in range(10):
        simulation.apply_flow_drift(0.7, fine)
        x, y, z = simulation.cell(cell).direction
        assert np.hypot(x / 3, y) / z == pytest.approx(0.75, rel=2e-4)


def test_one_long_drift_round_a_vortex_is_cut_into_substeps():
    simulation = flowing([[0, -1, 0], [1, 0, 0], [0, 0, 0]])
    free = simulation.add_cell(CellInit(position=(6, 0, 0)))
    held = simulation.add_cell(CellInit(position=(0, 4, 0), fixed=True))
    before = simulation.cell(held)
    simulation.apply_flow_drift(np.pi / 2)
    assert list(simulation.cell(free).position) == pytest.approx([0, 6, 0], abs=5e-3)
    assert list(simulation.cell(free).direction) == pytest.approx([0, 1, 0], abs=1e-3)
    assert (simulation.cell(held), simulation.time) == (before, 0)


def test_beyond_the_grid_a_cell_drifts_as_at_its_edge_and_need_not_turn():
    simulation = flowing(SHEAR, drift=(1, 0, 0))
    cells = [
        simulation.add_cell(CellInit(position=(0, y, 0), direction=(0, 1, 0))) for y in (1, 50)
    ]
    simulation.apply_flow_drift(2, MechanicsIntegrationParameters(max_rotation_radians=0))
    assert [simulation.cell(each).position.x for each in cells] == pytest.approx([6, 42], rel=1e-5)
    assert list(simulation.cell(cells[0]).direction) == [0, 1, 0]


def test_a_drift_that_cannot_be_done_moves_no_cell():
    simulation = flowing(SHEAR)
    for y in (0, 5):
        simulation.add_cell(CellInit(position=(0, y, 0)))
    before = simulation.engine.state_hash()
    with pytest.raises(RuntimeError, match=r"cell 2 cannot drift .* 100000 substeps; take a"):
        simulation.apply_flow_drift(3000)
    for dt in (-1, np.nan, np.inf):
        with pytest.raises(ValueError, match="dt is"):
            simulation.apply_flow_drift(dt)
    assert simulation.engine.state_hash() == before
    simulation.set_velocity_field(None)
    with pytest.raises(RuntimeError, match="velocity field"):
        simulation.apply_flow_drift(1)
