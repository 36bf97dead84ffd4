import re

import numpy as np
import pytest

from retick_colony import (
    CellInit,
    GridBoundary,
    RatePlanBuilder,
    SignalGridAffineReaction,
    SignalSolveParameters,
    Simulation,
)
from tests.chemistry import oracle
from tests.chemistry.grids import (
    BACKWARD,
    CRANK_NICOLSON,
    EULER,
    FIXED,
    PERIODIC,
    field_of,
    holding,
    plain,
    random_grid,
    sides,
)

INTEGRATORS = [EULER, CRANK_NICOLSON, BACKWARD]


def run(simulation, steps, dt):
    for _ in range(steps):
        simulation.step(dt)
    return np.array(simulation.signal_levels)


def largest_stable(simulation):
    with pytest.raises(ValueError, match="unstable") as refusal:
        simulation.step(1e6)
    return np.float32(re.search(r"stable dt is ([-+.\de]+)", str(refusal.value))[1])


@pytest.mark.parametrize("seed", range(60))
def test_random_grids_agree_with_dense_matrices(seed):
    spec, levels = random_grid(seed)
    expected = oracle.advance(spec, levels, 0.04, steps=3).reshape(-1)
    assert run(holding(spec, levels), 3, 0.04) == pytest.approx(expected, rel=2e-6, abs=2e-6)


@pytest.mark.parametrize("integration", INTEGRATORS)
def test_a_point_source_spreads_as_the_heat_kernel(integration):
    def kernel(time):
        x, y = np.meshgrid(*[np.arange(-40, 41) * 0.25] * 2)
        return np.exp(-(x**2 + y**2) / (2 * time)).reshape(-1) / time

    spec = plain((81, 81, 1), [0.5], spacing=(0.25, 0.25, 1), integration=integration)
    levels = run(holding(spec, kernel(1)), 200, 0.01)
    assert levels == pytest.approx(kernel(3), abs=2e-3)
    assert levels.sum() == pytest.approx(kernel(1).sum(), rel=1e-5)


@pytest.mark.parametrize("integration", INTEGRATORS)
def test_a_wave_on_a_ring_decays_and_travels_by_its_exact_factor(integration):
    wave, dt, share = np.exp(2j * np.pi * np.arange(32) / 32), 0.125, oracle.SHARES[integration]
    rate = 0.75 * (wave[1] + wave[-1] - 2) - 1.5 * (1 - wave[-1])
    factor = (1 + (1 - share) * dt * rate) / (1 - share * dt * rate)
    spec = plain((1, 32, 1), [0.75], advection=[(9, 1.5, 9)], **sides("y", PERIODIC))
    spec.integration = integration
    levels = run(holding(spec, 2 + wave.real), 40, dt)
    assert levels == pytest.approx(2 + (wave * factor**40).real, abs=3e-5)


def test_fixed_values_stand_one_spacing_outside():
    spec = plain((1, 1, 4), integration=BACKWARD, **sides("z", FIXED, [0]))
    spec.z_upper = GridBoundary(kind=FIXED, values=[5])
    assert run(holding(spec), 12, 10.0) == pytest.approx([1, 2, 3, 4], rel=1e-5)


@pytest.mark.parametrize("integration", INTEGRATORS)
def test_a_uniform_field_stays_exactly_uniform(integration):
    spec = plain((5, 4, 3), [0.3], advection=[(0.7, -0.2, 0.1)], **sides("xyz", PERIODIC))
    spec.integration = integration
    assert set(run(holding(spec, [0.1] * 60), 5, 0.1)) == {float(np.float32(0.1))}


@pytest.mark.parametrize("unit", [1e-30, 1.0, 1e30])
def test_a_solve_works_in_any_unit(unit):
    solver = SignalSolveParameters(absolute_tolerance=0)
    spec, levels = plain((9, 1, 1), integration=BACKWARD, solver=solver), np.arange(9.0) * unit
    expected = oracle.advance(spec, levels[None], 2.0)[0]
    assert run(holding(spec, levels), 1, 2.0) / unit == pytest.approx(expected / unit, rel=1e-4)


def test_a_stiff_solve_converges_near_its_steady_state():
    spec = plain((12, 12, 1), [40.0], integration=BACKWARD, **sides("xy", FIXED, [3]))
    simulation = holding(spec)
    assert run(simulation, 30, 1.0) == pytest.approx(np.full(144, 3.0), rel=1e-6)
    assert simulation.last_signal_solve_report.converged


def test_the_report_tells_of_the_last_solve():
    explicit = holding(plain((4, 1, 1)), [1, 0, 0, 0])
    implicit = holding(plain((4, 1, 1), integration=CRANK_NICOLSON), [1, 0, 0, 0])
    assert explicit.last_signal_solve_report is None
    run(explicit, 1, 0.1), run(implicit, 1, 0.1)
    assert tuple(explicit.last_signal_solve_report) == (True, 0, 0)
    converged, iterations, residual = implicit.last_signal_solve_report
    assert converged
    assert 2 < iterations < 9
    assert 0 < residual < 1e-6
    assert list(run(implicit, 1, 0.0)) == implicit.signal_levels
    assert implicit.last_signal_solve_report.iterations == 0


def test_an_unstable_dt_is_refused_with_the_closed_form_bound():
    reaction = SignalGridAffineReaction(source_rates=[0] * 24, loss_rates=[0] * 23 + [0.5])
    spec = plain((4, 3, 1), [0.1, 2], spacing=(1, 2, 0.01), reaction=reaction)
    spec.advection = [(0, 0, 0), (-1, 3, 99)]
    bound = 1 / (2 * 2 * (1 + 1 / 4) + (1 + 3 / 2) + 0.5)
    assert largest_stable(holding(spec)) == pytest.approx(bound, rel=2e-7)


@pytest.mark.parametrize("seed", range(0, 60, 3))
def test_the_largest_stable_dt_works_and_the_next_does_not(seed):
    spec, levels = random_grid(seed)
    if spec.site_count == 1 and not spec.reaction:
        spec.reaction = SignalGridAffineReaction(source_rates=[0, 0], loss_rates=[1, 3])
    spikes = levels * (np.arange(levels.size).reshape(levels.shape) % 7 == 0)
    simulation = holding(spec, spikes)
    dt = largest_stable(simulation)
    with pytest.raises(ValueError, match="unstable"):
        simulation.step(np.nextafter(dt, np.inf))
    assert simulation.time == 0
    assert run(simulation, 3, dt).min() >= 0


@pytest.mark.parametrize("integration", INTEGRATORS)
def test_a_front_of_subnormal_levels_fails_no_step(integration):
    spec = plain((9, 9, 9), [0.55], integration=integration)
    spec.solver.absolute_tolerance = 0
    levels = np.zeros(729)
    levels[::7] = np.arange(105) * 1.4e-45
    assert run(holding(spec, levels), 4, 0.3).min() >= 0


def test_a_solve_that_runs_out_names_the_worst_site_and_changes_nothing():
    levels = np.zeros((2, 5, 4, 1))
    levels[1, 3, 2] = 1
    solver = SignalSolveParameters(max_iterations=2)
    simulation = holding(plain((5, 4, 1), [1, 1], integration=BACKWARD, solver=solver), levels, 1)
    simulation.add_cell(CellInit(species=[1]))
    before = simulation.engine.state_hash()
    wanted = r"in 2 sweeps.*signal 1 at site \(3, 2, 0\); raise solver.max_iterations"
    with pytest.raises(RuntimeError, match=wanted):
        simulation.step(0.5)
    assert simulation.engine.state_hash() == before


@pytest.mark.parametrize("integration", INTEGRATORS)
def test_a_negative_level_names_its_site_and_changes_nothing(integration):
    simulation = holding(plain((3, 3, 1), [0], integration=integration), [1] * 9, 1)
    rates = RatePlanBuilder()
    simulation.set_coupled_rate_plan(rates.coupled_plan(1, 1, [1.0], [-30.0]))
    simulation.add_cell(CellInit(position=(2, 1, 0)))
    before = simulation.engine.state_hash()
    with pytest.raises(RuntimeError, match=r"level -2 to signal 0 at site \(2, 1, 0\); take a"):
        simulation.step(0.1)
    assert simulation.engine.state_hash() == before
    assert run(simulation, 1, 0.01)[7] == pytest.approx(0.7)


@pytest.mark.parametrize("integration", INTEGRATORS)
def test_of_many_negative_levels_the_lowest_is_named(integration):
    simulation = holding(plain((7, 7, 1), [1], integration=integration), [0] * 49, 1)
    rates = RatePlanBuilder()
    simulation.set_coupled_rate_plan(rates.coupled_plan(1, 1, [1.0], [-30.0]))
    simulation.add_cell(CellInit(position=(4.9, 3.9, 0)))
    with pytest.raises(RuntimeError, match=r"at site \(5, 4, 0\)"):
        simulation.step(0.1)


@pytest.mark.parametrize("integration", INTEGRATORS)
def test_a_level_that_overflows_is_refused(integration):
    reaction = SignalGridAffineReaction(source_rates=[0, 3e38], loss_rates=[0, 0])
    simulation = holding(plain((2, 1, 1), [0], reaction=reaction, integration=integration))
    with pytest.raises(RuntimeError, match=r"signal 0 at site \(1, 0, 0\)"):
        simulation.step(2)


def test_fields_set_later_take_effect_and_can_be_taken_away():
    spec = plain((4, 1, 1), [0.2], **sides("x", PERIODIC))
    simulation = holding(spec, [1, 0, 0, 0])
    flow = field_of([[1] * 5, [0] * 8, [0] * 8])
    reaction = SignalGridAffineReaction(source_rates=[1, 2, 3, 4], loss_rates=[1] * 4)
    for spec.velocity_field, spec.reaction in [(None, None), (flow, reaction), (None, None)]:
        simulation.set_velocity_field(spec.velocity_field)
        simulation.set_signal_reaction(spec.reaction)
        assert simulation.signal_grid == spec
        expected = oracle.advance(spec, np.array([simulation.signal_levels]), 0.1)[0]
        assert run(simulation, 1, 0.1) == pytest.approx(expected, abs=1e-6)


def test_calls_out_of_order_are_runtime_errors():
    bare, spec = Simulation(), plain((2, 2, 2))
    calls = [
        lambda: bare.signal_levels,
        lambda: bare.sample_signals((0, 0, 0)),
        lambda: bare.set_signal_levels([]),
        lambda: bare.set_velocity_field(None),
        lambda: bare.set_signal_reaction(None),
        lambda: bare.set_coupled_rate_plan(RatePlanBuilder().coupled_plan(0, 1, [], [1.0])),
    ]
    for call in calls:
        with pytest.raises(RuntimeError, match=r"call configure_signal_grid\(\) first"):
            call()
    with pytest.raises(RuntimeError, match="a signal grid already"):
        holding(spec).configure_signal_grid(spec)
    bare.add_cell(CellInit())
    with pytest.raises(RuntimeError, match="before add_cell"):
        bare.configure_signal_grid(spec)
    assert (bare.has_signal_grid, bare.signal_count) == (False, 0)


def flows(x=(0, 0, 0), y=(0,) * 4):
    return field_of([x, y, [0] * 4])


def reacts(source=(0, 0), loss=(0, 0)):
    return SignalGridAffineReaction(source_rates=source, loss_rates=loss)


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("signal_count", {"signal_count": 0}),
        ("shape", {"shape": (2, 0, 1)}),
        ("shape", {"shape": (2**11,) * 3}),
        ("shape[0]", {"shape": (2**24 + 1, 1, 1)}),
        ("origin[1]", {"origin": (0, np.inf, 0)}),
        ("spacing[2]", {"spacing": (1, 1, 0)}),
        ("diffusion", {"diffusion": [1, 1]}),
        ("diffusion[0]", {"diffusion": [-1]}),
        ("advection", {"advection": []}),
        ("advection[0]", {"advection": [(np.nan, 0, 0)]}),
        ("advection[0]", {"advection": [(1, 0, 0)], "velocity_field": flows()}),
        ("boundaries.x_upper.kind", {"x_lower": GridBoundary(kind=PERIODIC)}),
        ("boundaries.y_lower.values", {"y_lower": GridBoundary(kind=FIXED)}),
        ("boundaries.y_lower.values", {"y_lower": GridBoundary(values=[1])}),
        ("boundaries.z_upper.values[0]", {"z_upper": GridBoundary(kind=FIXED, values=[-1])}),
        ("solver.max_iterations", {"solver": SignalSolveParameters(max_iterations=0)}),
        ("solver.relative_tolerance", {"solver": SignalSolveParameters(relative_tolerance=-1)}),
        ("solver", {"solver": SignalSolveParameters(absolute_tolerance=0, relative_tolerance=0)}),
        ("obstacles", {"obstacles": [0]}),
        ("reaction.loss_rates", {"reaction": reacts(loss=[0])}),
        ("reaction.loss_rates[1]", {"reaction": reacts(loss=[0, -1])}),
        ("reaction.source_rates[0]", {"reaction": reacts([1, 0]), "obstacles": [1, 0]}),
        ("velocity_field.y_faces", {"velocity_field": flows(y=[0])}),
        ("velocity_field.y_faces[3]", {"velocity_field": flows(y=[0, 0, 0, np.nan])}),
        ("velocity_field.x_faces[2]", {"velocity_field": flows([0, 1, 1])}),
        ("velocity_field.x_faces[1]", {"velocity_field": flows([0, 1, 0]), "obstacles": [0, 1]}),
        ("velocity_field.x_faces[2]", {"velocity_field": flows([1, 1, 2]), **sides("x", PERIODIC)}),
    ],
)
def test_a_bad_spec_is_refused_by_its_path(path, fields):
    spec = plain((2, 1, 1))
    spec.validate()
    for name, value in fields.items():
        setattr(spec, name, value)
    for call in (spec.validate, lambda: holding(spec)):
        with pytest.raises(ValueError, match=f"^{re.escape(path)} "):
            call()


@pytest.mark.parametrize("levels", [[1], [-1, 0], [np.nan, 0], [1, 1]])
def test_bad_levels_are_refused(levels):
    simulation = holding(plain((2, 1, 1), obstacles=[0, 1]), [2, 0])
    with pytest.raises(ValueError, match=r"^levels"):
        simulation.set_signal_levels(levels)
    assert simulation.signal_levels == [2, 0]


def test_the_parts_of_a_spec_validate_by_themselves():
    GridBoundary(kind=FIXED, values=[1, 2]).validate(2)
    GridBoundary(kind=PERIODIC).validate(1)
    SignalSolveParameters().validate()
    reacts().validate(2)
    for call in [
        lambda: GridBoundary(kind=FIXED, values=[1, 2]).validate(3),
        SignalSolveParameters(max_iterations=0).validate,
        lambda: reacts().validate(3),
        lambda: reacts([-1, 0]).validate(2),
    ]:
        with pytest.raises(ValueError, match="give"):
            call()
    spec = plain((2, 3, 4), [1, 1], spacing=(0.5, 2, 3))
    assert (spec.site_count, spec.level_count, spec.voxel_volume) == (24, 48, 3)
