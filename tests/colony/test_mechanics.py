import re

import numpy as np
import pytest

import retick as rt
import retick_checkpoint
from retick._ffi import lib
from retick_colony import (
    BoxConstraintInit,
    ConstraintRegion,
    ContactParameters,
    MechanicsIntegrationParameters,
    MechanicsParameters,
    PlaneConstraintInit,
    Simulation,
    SolverBreakdown,
    SolverStatus,
    SphereConstraintInit,
)
from tests.colony import oracle
from tests.colony.colonies import Culture, add_walls, scatter, square

TIGHT = MechanicsParameters(residual_rms_tolerance=2e-6)


def crowd(kind, half_side=6):
    if kind == "solid":
        walls = [SphereConstraintInit(radius=4.5, allowed_region=ConstraintRegion.INSIDE)]
        return add_walls(scatter(45, 7, fixed=0.2), walls), walls
    simulation = Culture(seed=3).grow_to(40, max_substeps=8)
    simulation.step(0.05)
    simulation.update_cells(simulation.column("id")[::7], fixed=True)
    walls = square(half_side)
    if kind == "lifted":
        walls.append(PlaneConstraintInit(point=(0, 0, -0.3), inward_normal=(0, 0, 1)))
    return add_walls(simulation, walls), walls


def system_of(simulation, walls, **more):
    rods = oracle.rods_of(simulation)
    touches = oracle.wall_contacts(rods, walls)
    assert touches
    return rods, oracle.system(rods, oracle.cell_contacts(rods), touches, **more)


KINDS = pytest.mark.parametrize("kind", ["flat", "lifted", "solid"])


@KINDS
def test_a_tight_solve_gives_the_solution_of_the_dense_system(kind):
    simulation, walls = crowd(kind)
    _, system = system_of(simulation, walls)
    before = simulation.engine.state_hash()
    result = simulation.solve_cell_mechanics(TIGHT)
    assert result.report.status is SolverStatus.CONVERGED
    np.testing.assert_allclose(result.array.ravel(), np.linalg.solve(*system), atol=3e-4)
    assert result.array[:, 2].any() == (kind != "flat")
    assert not result.array[simulation.column("fixed")].any()
    assert [*result.corrections[1].rotation] == result.array[1, 3:6].tolist()
    assert simulation.engine.state_hash() == before


@KINDS
@pytest.mark.parametrize("limit", [0.0, 0.0872664626, 2.0])
def test_a_pass_stops_at_the_same_iterate_and_moves_the_cells_by_it(kind, limit):
    simulation, walls = crowd(kind)
    rods, system = system_of(simulation, walls, gamma=4)
    corrections, iterations = oracle.conjugate_gradients(*system)
    report = simulation.relax_cell_mechanics(
        MechanicsParameters(gamma=4),
        None,
        MechanicsIntegrationParameters(max_rotation_radians=limit),
    ).report
    assert report.iterations == iterations
    assert report.initial_residual_rms == pytest.approx(
        np.linalg.norm(system[1]) / len(rods) ** 0.5, 1e-4
    )
    oracle.move(rods, corrections, limit)
    oracle.assert_same_geometry(simulation, rods, 3e-4)


@pytest.mark.parametrize("max_substeps", [0, 1, 2, 8])
def test_the_frontier_relaxes_until_no_contact_is_new(max_substeps):
    simulation, walls = crowd("flat", half_side=11)
    rods = oracle.rods_of(simulation)
    passes, seen = oracle.frontier(rods, walls, max_substeps)
    report = simulation.relax_frontier(max_substeps, neighbours=True)
    assert report.passes == passes == min(max(max_substeps - 1, 0), passes)
    assert sorted(report.pairs.tolist()) == sorted([i, j] for i, j, _ in seen)
    oracle.assert_same_geometry(simulation, rods, 1e-3)


def test_crossed_rods_part_within_their_plane():
    simulation = Simulation()
    simulation.add_cells(position=(0, 0, 3), direction=[(1, 0, 0), (0, 1, 0)], length=4)
    simulation.relax_cell_mechanics()
    first, second = simulation.column("position")
    assert first[1] < -0.1 < 0.1 < second[1]
    assert first[2] == second[2] == 3


def test_a_flat_colony_stays_flat_whatever_its_buffers_held():
    cultures = [
        Culture(Simulation(engine=rt.Engine(rt.Config(math="fp32_pinned"), **options)), rate=1)
        for options in ({"threads": 1}, {"threads": 2, "_separate_memory": True})
    ]
    plain, poisoned = (culture.simulation for culture in cultures)
    while plain.cell_count < 1000:
        lib.rtk_engine_drop_caches(poisoned.engine._core.pointer)
        for culture in cultures:
            culture.step(0.05)
        assert plain.engine.state_hash() == poisoned.engine.state_hash()
    assert not plain.column("position")[:, 2].any()
    assert not plain.column("direction")[:, 2].any()
    assert np.ptp(plain.column("position")[:, 1]) > 20


def jammed():
    box = BoxConstraintInit(half_extents=(2, 2, 1), allowed_region=ConstraintRegion.INSIDE)
    return add_walls(scatter(50, 3), [box])


def test_a_jam_converges_or_names_a_cell_and_changes_nothing():
    simulation = jammed()
    saved = retick_checkpoint.dumps(simulation.engine)
    with pytest.raises(RuntimeError, match=r"in 3 iterations.*cell \d+.*raise max_iterations"):
        simulation.relax_cell_mechanics(MechanicsParameters(max_iterations=3))
    assert retick_checkpoint.loads(saved).state_hash() == simulation.engine.state_hash()
    for _ in range(30):
        simulation.step(0.05)
        assert simulation.relax_cell_mechanics().report.iterations <= 7 * 50
    simulation.validate()


@pytest.mark.slow
def test_two_hundred_thousand_cells_in_one_sheet_converge():
    rng = np.random.default_rng(0)
    column, row = np.divmod(np.arange(200_000), 800)
    places = np.column_stack([3 * (column + row % 2 / 2), 0.99 * row, 0 * row])
    simulation = Simulation()
    axes = (1, 0, 0) + rng.uniform(-0.01, 0.01, places.shape) * (0, 1, 0)
    simulation.add_cells(position=places, direction=axes, length=rng.uniform(1.9, 2.1, len(places)))
    for _ in range(2):
        simulation.step(0.025)
        assert simulation.relax_cell_mechanics().report.iterations < 100
        assert simulation.step_yielding(0.025, 3).iterations < 200
    simulation.validate()
    assert not simulation.column("position")[:, 2].any()


def test_the_cell_that_a_failed_solve_names_is_the_one_in_trouble():
    simulation = Simulation()
    simulation.add_cells(
        position=[(9 * k, 0, 0) for k in range(40)] + [(91, 0.7, 0), (89, -0.6, 0.2)]
    )
    with pytest.raises(RuntimeError) as caught:
        simulation.relax_cell_mechanics(MechanicsParameters(max_iterations=1))
    assert re.search(r"cell (\d+)", str(caught.value))[1] in ("11", "41", "42")


def test_without_the_demand_to_converge_the_last_iterate_is_applied():
    simulation = jammed()
    before = simulation.column("position")
    result = simulation.relax_cell_mechanics(
        MechanicsParameters(max_iterations=2),
        integration_parameters=MechanicsIntegrationParameters(require_convergence=False),
    )
    assert result.report[:3] == (SolverStatus.ITERATION_LIMIT, SolverBreakdown.NONE, 2)
    np.testing.assert_array_equal(simulation.column("position"), before + result.array[:, :3])


@pytest.mark.parametrize(
    ("coefficient", "breakdown"),
    [(1e30, SolverBreakdown.NON_FINITE_RESIDUAL), (1e8, SolverBreakdown.NON_FINITE_CURVATURE)],
)
def test_an_overflow_is_a_breakdown(coefficient, breakdown):
    simulation = add_walls(Simulation(), [PlaneConstraintInit(coefficient=coefficient)])
    simulation.add_cells()
    assert simulation.solve_cell_mechanics().report[:2] == (SolverStatus.BREAKDOWN, breakdown)
    with pytest.raises(RuntimeError, match=r"broke down.*cell 1.*coefficients"):
        simulation.relax_cell_mechanics()


@pytest.mark.parametrize(
    ("given", "error", "cause"),
    [
        ([MechanicsParameters(gamma=0)], ValueError, "gamma is 0; give a finite number above 0"),
        ([MechanicsParameters(mu_a=float("nan"))], ValueError, "mu_a is nan"),
        ([None, ContactParameters(parallel_sine_threshold=2)], ValueError, "from 0 to 1"),
        ([None, ContactParameters(activation_margin=-1)], ValueError, "activation_margin is -1"),
        ([ContactParameters()], TypeError, "give a MechanicsParameters"),
    ],
)
def test_bad_parameters_are_refused_by_name(given, error, cause):
    with pytest.raises(error, match=cause):
        Simulation().relax_cell_mechanics(*given)
