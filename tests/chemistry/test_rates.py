import math

import numpy as np
import pytest

import retick as rt
from retick_colony import (
    CellInit,
    CoupledRatePlan,
    RateCell,
    RateInstruction,
    RateOp,
    RatePlanBuilder,
    RatePlanError,
    Simulation,
    SpeciesRatePlan,
)
from tests.chemistry.grids import exchange_plan, holding, plain


def colony(plan, levels, growth_rate=0.0):
    simulation = Simulation(species_count=len(levels[0]))
    simulation.set_species_rate_plan(plan)
    for index, species in enumerate(levels):
        simulation.add_cell(CellInit(species=species, growth_rate=growth_rate, cell_type=index))
    return simulation


def species_of(simulation):
    return np.array([cell.species for cell in simulation.cells()])


def test_growth_alone_keeps_each_amount():
    simulation = colony(SpeciesRatePlan.zero(2), [[3, -1]], growth_rate=1.0)
    for _ in range(20):
        simulation.step(0.05)
    amounts = species_of(simulation)[0] * (simulation.cell(1).length + 1)
    assert amounts == pytest.approx([3 * 4.5, -4.5], rel=2e-6)


def test_synthesis_and_decay_follow_eulers_closed_form():
    rates = RatePlanBuilder()
    simulation = colony(rates.species_plan(1, [3 - 0.5 * rates.species(0)]), [[1], [8]])
    for _ in range(16):
        simulation.step(0.125)
    assert species_of(simulation)[:, 0] == pytest.approx(6 + np.array([-5, 2]) * (15 / 16) ** 16)


def test_every_operation_gives_what_python_does():
    r = RatePlanBuilder()
    a, b, length, dt = r.constant(1.75), r.constant(-0.5), 2.5, 0.5
    volume = math.pi * 0.75**2 * (length + 1.5)
    cases = [
        (r.position_x(), 1), (r.position_y(), 2), (r.position_z(), 3), (r.cell_length(), length),
        (r.cell_radius(), 0.75), (r.growth_rate(), 0.5), (r.cell_type(), -4),
        (r.cell_volume(), volume), (r.cell_surface_area(), volume * 2 / 0.75),
        (r.cell_volume_change_rate(), math.pi * 0.75**2), (a + b, 1.25), (a - b, 2.25),
        (a * b, -0.875), (a / b, -3.5), (a**b, 1.75**-0.5), (b**2, 0.25), (b**3, -0.125),
        (a**0.5, 1.75**0.5), (-a, -1.75), (r.minimum(a, b), -0.5), (r.maximum(a, b), 1.75),
        (r.exponential(a), math.exp(1.75)), (r.logarithm(a), math.log(1.75)),
        (r.less(a, a), 0), (r.less(b, a), 1), (r.less_equal(a, a), 1), (r.less_equal(a, b), 0),
        (r.greater(a, a), 0), (r.greater(a, b), 1), (r.greater_equal(a, a), 1),
        (r.greater_equal(b, a), 0), (r.equal(a, a), 1), (r.equal(a, b), 0),
        (r.select(b, a, 9), 1.75), (r.select(0, a, 9), 9), (np.float32(2) - a, 0.25),
    ]  # fmt: skip
    simulation = Simulation(species_count=len(cases))
    simulation.set_species_rate_plan(r.species_plan(len(cases), [rate for rate, _ in cases]))
    cell = CellInit(position=(1, 2, 3), length=2, radius=0.75, growth_rate=0.5, cell_type=-4)
    simulation.add_cell(cell)
    simulation.step(0)
    assert not species_of(simulation).any()
    simulation.step(dt)
    assert species_of(simulation)[0] / dt == pytest.approx([value for _, value in cases], rel=1e-6)


def test_the_builder_appends_operands_left_to_right_and_shares_nothing():
    rates = RatePlanBuilder()
    total = 2 * rates.species(1) + rates.minimum(2, 3)
    rates.cell_type()
    plan = rates.species_plan(2, (total, total))
    listed = [(i.operation.name, i.first, i.second, i.value) for i in plan.instructions]
    assert listed == [
        ("SPECIES", 1, 0, 0), ("CONSTANT", 0, 0, 2), ("MULTIPLY", 1, 0, 0), ("CONSTANT", 0, 0, 2),
        ("CONSTANT", 0, 0, 3), ("MINIMUM", 3, 4, 0), ("ADD", 2, 5, 0), ("CELL_TYPE", 0, 0, 0),
    ]  # fmt: skip
    assert (total.index, rates.instruction_count, plan.outputs) == (6, 8, [6, 6])
    assert SpeciesRatePlan(plan.species_count, plan.instructions, plan.outputs) == plan


@pytest.mark.parametrize(
    ("message", "build"),
    [
        ("another builder", lambda r: r.constant(1) + RatePlanBuilder().constant(1)),
        ("True; give a number", lambda r: r.species(0) * True),
        ("finite number", lambda r: r.constant(1e39)),
        ("finite number", lambda r: r.constant(math.nan)),
        ("index is -1", lambda r: r.species(-1)),
        ("index is 1.0", lambda r: r.signal(1.0)),
        (r"instructions\[0\].first is 1", lambda r: r.species_plan(1, [r.species(1)])),
        ("make a coupled plan", lambda r: r.species_plan(1, [r.signal(0)])),
        ("2 signals", lambda r: r.coupled_plan(0, 2, [], [r.signal(2)] * 2)),
        ("one per species", lambda r: r.species_plan(2, [r.species(0)])),
        ("tuple of them", lambda r: r.species_plan(1, r.species(0))),
        ("signal_count is 0", lambda r: CoupledRatePlan(0, 0, [], [], [])),
        (r"outputs\[0\] is 0", lambda r: SpeciesRatePlan(1, [], [0])),
        ("earlier", lambda r: SpeciesRatePlan(1, [RateInstruction(operation=RateOp.NEGATE)], [0])),
        ("value is not finite", lambda r: SpeciesRatePlan(1, [RateInstruction(value=1e39)], [0])),
    ],
)
def test_a_bad_plan_is_refused(message, build):
    with pytest.raises(RatePlanError, match=message):
        build(RatePlanBuilder())


def test_python_cannot_test_an_expression_and_a_plan_must_fit():
    with pytest.raises(TypeError, match="select"):
        bool(RatePlanBuilder().cell_type())
    with pytest.raises(ValueError, match="species_count is 2 in the plan and 1"):
        Simulation(species_count=1).set_species_rate_plan(SpeciesRatePlan.zero(2))
    with pytest.raises(ValueError, match="signal_count is 2 in the plan and 1"):
        holding(plain((1, 1, 1)), species_count=1).set_coupled_rate_plan(exchange_plan())
    with pytest.raises(TypeError, match="give a SpeciesRatePlan"):
        Simulation(species_count=1).set_species_rate_plan(exchange_plan())
    with pytest.raises(TypeError, match=r"or an @rt\.function"):
        Simulation(species_count=1).set_species_rate_plan(lambda cell: (1,))


HIDING = {
    "output": lambda r, bad: 1 + 2 * bad,
    "unused": lambda r, bad: r.constant(1),
    "unused chain": lambda r, bad: [-(bad + 1), r.constant(1)][1],
    "discarded": lambda r, bad: r.select(1, 2, bad),
    "divisor": lambda r, bad: 1 / bad,
    "bounded": lambda r, bad: r.minimum(1, bad),
    "compared": lambda r, bad: r.less(bad, 1),
    "exponent": lambda r, bad: r.exponential(-bad),
}


@pytest.mark.parametrize("hide", HIDING.values(), ids=HIDING)
def test_any_register_that_is_not_finite_fails_the_step_by_name(hide):
    rates = RatePlanBuilder()
    plan = rates.species_plan(1, [hide(rates, 1 / rates.species(0))])
    simulation = colony(plan, [[1]] * 299 + [[0], [0]], growth_rate=1.0)
    before = simulation.engine.state_hash()
    with pytest.raises(
        ValueError, match=r"instruction 2 \(divide\) is not finite in cell 300; keep"
    ):
        simulation.step(0.1)
    assert simulation.engine.state_hash() == before
    simulation.remove_cell(300), simulation.remove_cell(301)
    simulation.step(0.1)


def test_a_level_that_runs_away_is_named():
    rates = RatePlanBuilder()
    simulation = colony(rates.species_plan(2, [0, rates.species(1)]), [[0, 3e38]])
    with pytest.raises(ValueError, match=r"species 1 is not finite in cell 1; .* smaller dt"):
        simulation.step(1)


def test_thousands_of_species_have_a_plan():
    rates = RatePlanBuilder()
    plan = rates.species_plan(4100, [rates.species((i + 1) % 4100) for i in range(4100)])
    simulation = colony(plan, [np.arange(4100)])
    simulation.step(1)
    assert list(species_of(simulation)[0]) == list(np.arange(4100) + np.roll(np.arange(4100), -1))


def test_more_species_than_a_plan_may_have_are_still_diluted():
    simulation = colony(SpeciesRatePlan.zero(11_000), [np.ones(11_000)], growth_rate=9 / 7)
    simulation.step(1)
    assert species_of(simulation) == pytest.approx(0.5)


STRENGTHS = (0.5, 2.0, 7.0)


@rt.function
def repressed(level: rt.real) -> rt.real:
    return 1 / (1 + level**2)


@rt.function
def toggle(cell: RateCell):
    first, second = cell.species[0], cell.species[1]
    return 5 * repressed(second) - first, STRENGTHS[cell.cell_type % 3] * repressed(first) - second


@rt.function
def guarded(cell):
    level = cell.species[0]
    if level <= 0:
        return -1.0, abs(level)
    if cell.cell_type == 1 and cell.species[1] != 0:
        return rt.log(level), rt.exp(1 / cell.species[1]) + rt.pow(level, 1.5)
    return rt.sqrt(level), rt.clamp(cell.species[1], 0, 1)


@rt.function
def looping(cell):
    total, rates = 0.0, [0.0] * 2
    for term in range(1, 30):
        if term % 3 == 0:
            continue
        if total > 2 * cell.species[0] + 1:
            break
        total += 1 / term
    rates[cell.cell_type % 2] = total
    rates[0] += sum(level * level for level in cell.species)
    return rates


@rt.function
def waves(cell):
    x, y = cell.species[0], cell.species[1]
    whole = rt.floor(x) + rt.ceil(y) + round(3 * x) + int(2 * y) + cell.cell_type // 3 + x % 0.75
    return rt.sin(x) + rt.cos(y) + rt.tan(x / 4) + rt.atan2(y, x + 0.1), whole


@pytest.mark.parametrize("function", [toggle, guarded, looping, waves])
def test_a_function_gives_what_it_does_in_python(function):
    levels = [[x, y] for x in (-1.3, 0, 0.4, 2.7) for y in (-0.6, 0, 1.9)] * 2
    levels[1] = [2.5, 0.5]
    simulation = colony(function, levels)
    expected = [list(function(cell)) for cell in simulation.cells()]
    simulation.step(1)
    assert species_of(simulation) - levels == pytest.approx(np.array(expected), rel=2e-6, abs=2e-6)


def test_a_coupled_function_gives_the_bits_of_the_builders_plan():
    @rt.function
    def exchange(cell: RateCell):
        uptake = 0.01 * (cell.signals[0] - cell.species[0]) * cell.surface_area
        return (uptake / cell.volume,), (-uptake, cell.cell_type)

    results = []
    for plan in (exchange, exchange_plan()):
        simulation = holding(plain((3, 2, 1), [1, 1]), range(1, 13), 1)
        simulation.set_coupled_rate_plan(plan)
        simulation.add_cell(CellInit(position=(0.3, 0.6, 0), cell_type=2))
        simulation.step(0.1)
        results.append((simulation.signal_levels, simulation.cells()))
    assert results[0] == results[1]


def test_an_assertion_or_a_bad_index_fails_only_the_cells_that_reach_it():
    @rt.function
    def picky(cell):
        if cell.species[0] > 0:
            assert cell.species[0] < 9
            return (STRENGTHS[cell.cell_type],)
        return (0.0,)

    colony(picky, [[1], [1], [1], [-1]]).step(1)
    for levels, cell, line in [([[1], [10]], 2, 3), ([[1]] * 4, 4, 4)]:
        place = f"test_rates.py:{picky.__code__.co_firstlineno + line}$"
        with pytest.raises(ValueError, match=f"(?s)in cell {cell}.*{place}"):
            colony(picky, levels).step(1)


@rt.function
def endless(cell):
    level = cell.species[0]
    while level > 1:
        level /= 2
    return level, level


@rt.function
def misspelt(cell):
    return cell.lenght, 0.0


@rt.function
def too_few(cell):
    return (1.0,)


@rt.function
def wide(cell):
    return rt.f32(rt.f64(cell.length) * 3), 0.0


@rt.function
def senses(cell):
    return cell.signals[0], 0.0


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (endless, "must be known to end"),
        (misspelt, r"\d: in misspelt\(\): .*length"),
        (too_few, "a tuple of 2 species rates"),
        (wide, "no f64"),
        (senses, "signals"),
    ],
)
def test_a_function_that_cannot_be_rates_is_refused_at_its_line(function, message):
    with pytest.raises(rt.ScriptError, match=message) as refusal:
        Simulation(species_count=2).set_species_rate_plan(function)
    assert refusal.value.file == __file__
    assert 0 <= refusal.value.line - function.__code__.co_firstlineno < 5
