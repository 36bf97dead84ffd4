import dataclasses
import json
import pickle
import random
import sys

import numpy as np
import pytest

import retick_colony as rc
from retick_colony import CellUpdate, ColumnUpdate, DivisionRequest, StepPlan
from tests.controllers.models import NAME, colony, controller

POLICY = rc.UniformLengthDivision(2.5, 3.0, jitter_z=False)


def dividing(policy=POLICY, simulation=None, on_division=None, **options):
    simulation, state, rng = simulation or colony(1), {}, random.Random(5)
    policy.initialize(state, rng, [cell.id for cell in simulation.cells()])
    options.setdefault("regulate", lambda step: StepPlan(divisions=policy.requests(step)))
    options.setdefault("mechanics", rc.MechanicsConfig())
    on_division = on_division or policy.on_division
    return rc.NativeController(
        simulation, rng=rng, state=state, on_division=on_division, **NAME, **options
    )


def whole_state(model):
    return model.simulation.engine.state_hash(), model.controller_state()


def test_the_random_state_keeps_the_gaussian_in_waiting():
    stream = random.Random(42)
    state = rc.capture_random_state(stream)
    assert state["state"][:3] + state["state"][-1:] == [2147483648, 3564348608, 1266698288, 624]
    stream.gauss(0, 1)
    copy = rc.restore_random_state(json.loads(json.dumps(rc.capture_random_state(stream))))
    assert [copy.gauss(0, 1) for _ in range(3)] == [stream.gauss(0, 1) for _ in range(3)]


@pytest.mark.parametrize(
    "change",
    [{"kind": "x"}, {"version": True}, {"state": [625] * 625}, {"gauss_next": "1"}, {"more": 1}],
)
def test_a_bad_random_state_is_refused(change):
    with pytest.raises(rc.ControllerStateError, match=rf"\$\.{min(change)}"):
        rc.restore_random_state(rc.capture_random_state(random.Random(1)) | change)


def test_a_step_equals_its_seven_stages_done_by_hand():
    events, mechanics = [], rc.MechanicsConfig(passes=3, gamma=20)
    plan = StepPlan(
        updates=(
            CellUpdate(1, growth_rate=2, species=(4,)),
            CellUpdate(3, cell_type=7, fixed=True),
        ),
        divisions=(DivisionRequest(3), DivisionRequest(1, 0.25)),
        removals=(2,),
    )
    model = controller(
        colony(species=1),
        regulate=lambda step: plan,
        on_division=lambda step, event: events.append((event, len(step.cells))),
        mechanics=mechanics,
    )
    model.step(0.2)
    hand = colony(species=1)
    hand.set_cell_attributes(1, 2, 0)
    hand.set_species(1, [4])
    hand.set_cell_attributes(3, 1, 7)
    hand.set_cell_fixed(3, True)
    hand.divide_equal(3)
    hand.divide(1, 0.25)
    hand.remove_cell(2)
    hand.step(0.2)
    reports = [hand.relax_cell_mechanics(*mechanics.native_parameters()).report for _ in range(3)]
    assert model.simulation.cells() == hand.cells()
    assert [each.report for each in model.last_mechanics_reports] == reports
    assert [(e.parent.id, e.first.id, e.second.id, n) for e, n in events] == [
        (3, 4, 5, 4),
        (1, 6, 7, 5),
    ]
    assert events[1][0].parent.growth_rate == 2
    assert model.completed_steps == model.simulation.engine.tick == 1


def test_columns_and_records_give_the_same_bits():
    def by_cell(step):
        updates = [CellUpdate(c.id, c.length / 4, c.slot, None, (c.length, 1)) for c in step.cells]
        return StepPlan(updates, [DivisionRequest(c.id) for c in step.cells if c.length > 3])

    def by_column(step):
        cells = step.columns
        species = np.column_stack([cells.length, np.ones(len(cells))])
        update = ColumnUpdate(cells.id, cells.length / 4, np.arange(len(cells)), species=species)
        return StepPlan(update, cells.id[cells.length > 3])

    models = [controller(colony(species=2), regulate=each) for each in (by_cell, by_column)]
    for model in models * 40:
        model.step(0.1)
    assert whole_state(models[0]) == whole_state(models[1])
    assert models[0].simulation.cell_count > 6


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        (None, "return a StepPlan"),
        (StepPlan(updates=(1,)), r"updates\[0\]"),
        (StepPlan(updates=(CellUpdate(9),)), "cell 9, which is unknown"),
        (StepPlan(updates=(CellUpdate(1), ColumnUpdate([2, 1]))), "cell 1 twice"),
        (StepPlan(updates=(CellUpdate(1, 1.0), CellUpdate(2, float("nan")))), "cell 2 the growth"),
        (StepPlan(updates=(CellUpdate(1, 1.0), CellUpdate(2, True))), "cell 2 the growth"),
        (StepPlan(updates=(CellUpdate(1, 1e39),)), "binary32"),
        (StepPlan(updates=(CellUpdate(1, cell_type=2**31),)), "32 bits"),
        (StepPlan(updates=(CellUpdate(1, cell_type=1.5),)), "32 bits"),
        (StepPlan(updates=(CellUpdate(1, fixed=1),)), "True or False"),
        (StepPlan(updates=(CellUpdate(1, species=(1.0,)),)), "2 finite levels"),
        (StepPlan(updates=ColumnUpdate([1, 2], growth_rate=np.ones(3))), "2 cells"),
        (StepPlan(updates=ColumnUpdate(np.ones(3, bool), fixed=True)), "mask"),
        (StepPlan(divisions=(DivisionRequest(1), DivisionRequest(1))), "twice"),
        (StepPlan(divisions=(DivisionRequest(1, 1.0),)), "between 0 and 1"),
        (StepPlan(divisions=(DivisionRequest(1, 1 - 1e-12),)), "between 0 and 1"),
        (StepPlan((CellUpdate(1, 5.0),), (DivisionRequest(4),)), "cell 4, whose length"),
        (StepPlan(divisions=(DivisionRequest(1),), removals=(1,)), "both"),
        (StepPlan(removals=(-1,)), "-1"),
        (StepPlan(removals=(True,)), "True"),
        (StepPlan(removals=3), "give a tuple"),
    ],
)
def test_a_bad_plan_is_refused_whole(plan, expected):
    simulation = colony(species=2)
    simulation.add_cell(rc.CellInit(length=0.9))
    model = controller(simulation, regulate=lambda step: plan)
    before = whole_state(model)
    with pytest.raises(rc.ControllerPlanError, match=expected):
        model.step(0.1)
    assert whole_state(model) == before


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_a_failed_step_is_undone_and_can_be_taken_again(error):
    failing = False

    def on_division(step, event):
        POLICY.on_division(step, event)
        step.state["log"]["births"].append(step.rng.gauss(0, 1))
        if failing and len(step.state["log"]["births"]) == 3:
            raise error

    models = [dividing(on_division=on_division) for _ in range(2)]
    for model in models:
        model.state["log"] = {"births": []}
    births = model.state["log"]["births"]
    failures = 0
    for _ in range(30):
        failing = False
        models[0].step(0.1)
        before, failing = whole_state(model), True
        try:
            model.step(0.1)
        except error:
            assert whole_state(model) == before
            failing, failures = False, failures + 1
            model.step(0.1)
    assert failures == 1
    assert whole_state(model) == whole_state(models[0])
    assert model.state["log"]["births"] is births


def test_a_solve_that_does_not_converge_undoes_the_growth_and_the_divisions():
    simulation = rc.Simulation()
    for row in range(8):
        simulation.add_cell(rc.CellInit(position=(0.3 * row, 0.5 * row, 0)))
    model = dividing(simulation=simulation, mechanics=rc.MechanicsConfig(max_iterations=1))
    before = whole_state(model)
    with pytest.raises(RuntimeError, match="cell"):
        model.step(0.1)
    assert whole_state(model) == before


def test_an_observers_failure_does_not_take_a_finished_step_back():
    class Observer:
        def on_tick(self, engine):
            raise OSError(model.completed_steps)

    model = dividing()
    model.simulation.engine.attach(Observer())
    with pytest.raises(OSError, match="1"):
        model.step(0.1)
    assert (model.completed_steps, len(model.state["length_division"]["targets"])) == (1, 2)


def test_a_step_that_is_kept_shows_the_colony_as_it_was():
    steps = []
    model = controller(
        regulate=lambda step: steps.append(step) or StepPlan(divisions=(DivisionRequest(1),)),
        on_division=lambda step, event: steps.append(step),
    )
    before = tuple(model.simulation.cells())
    model.step(0.1)
    assert steps[0].cells == before == pickle.loads(pickle.dumps(steps[0].cells))
    assert repr(steps[0].cells) == repr(before)
    assert steps[0].cells[1] != before[2] and steps[0].cells[1][2] == rc.Vec3(0, 3, 0)
    assert [cell.length for cell in steps[1].cells] == [1.25, 3.5, 3.5, 1.25]
    with pytest.raises(dataclasses.FrozenInstanceError):
        steps[0].time = 1
    with pytest.raises(ValueError, match="read-only"):
        steps[0].columns.length[0] = 1


def test_cells_that_a_step_does_not_touch_cost_no_python():
    def lines_run(count):
        model = dividing(simulation=colony(count, length=1), mechanics=None)
        model.step(0.01)
        lines = []

        def trace(frame, event, argument):
            lines.append(event)
            return trace

        sys.settrace(trace)
        try:
            model.step(0.01)
        finally:
            sys.settrace(None)
        return len(lines)

    assert lines_run(500) == lines_run(5)


@pytest.mark.parametrize("jitter_z", [None, False, True])
def test_divisions_in_bulk_equal_divisions_in_turn(jitter_z):
    policy = rc.UniformLengthDivision(2.5, 3.0, jitter_z=jitter_z)
    models = dividing(policy), dividing(policy, on_division=lambda *a: policy.on_division(*a))
    for model in models * 50:
        model.step(0.1)
    assert whole_state(models[0]) == whole_state(models[1])
    simulation = models[0].simulation
    assert simulation.cell_count > 30
    assert simulation.column("position")[:, 2].any() == bool(jitter_z)


def test_a_division_draws_three_numbers_for_each_daughter_and_then_their_targets():
    model, twin = dividing(mechanics=None), random.Random(5)
    model.step(0)
    twin.random()
    turns = [[twin.uniform(-1e-3, 1e-3) for _ in range(3)] for _ in range(2)]
    targets = {id: twin.uniform(2.5, 3.0) for id in "23"}
    assert model.state == {"length_division": {"targets": targets}}
    for cell, (dx, dy, _) in zip(model.simulation.cells(), turns, strict=True):
        assert cell.direction.y == pytest.approx(dy / (1 + dx), rel=1e-5)


def test_targets_must_match_the_cells_and_may_be_edited():
    model = dividing(simulation=colony(2, length=2))
    model.step(0)
    model.state["length_division"]["targets"]["2"] = 1.5
    model.step(0)
    assert [cell.id for cell in model.simulation.cells()] == [1, 3, 4]
    model.simulation.remove_cell(3)
    with pytest.raises(rc.ControllerStateError, match=r"cell 3 is gone.*forget"):
        model.step(0)
    model.simulation.add_cell(rc.CellInit())
    with pytest.raises(rc.ControllerStateError, match="cell 5 has no target"):
        model.step(0)


def test_a_founder_is_never_longer_than_its_target():
    assert rc.capped_founder_length(3.5, 0.1) == float(np.nextafter(np.float32(0.1), np.float32(0)))
    simulation, state, founder = rc.Simulation(), {}, rc.CellInit()
    assert POLICY.initialize_founders(simulation, state, random.Random(1), [founder] * 2) == (1, 2)
    for cell, target in zip(
        simulation.cells(), state["length_division"]["targets"].values(), strict=True
    ):
        assert 0 <= target - cell.length < 1e-6
    assert founder.length == 3.5
    with pytest.raises(rc.ControllerStateError, match="already"):
        POLICY.initialize(state, random.Random(1), [1])


@pytest.mark.parametrize(
    "make",
    [
        lambda: rc.MechanicsConfig(passes=0),
        lambda: rc.MechanicsConfig(gamma=float("nan")),
        lambda: rc.MechanicsConfig(contact_parallel_sine_threshold=1.5),
        lambda: rc.MechanicsConfig(flow_drift=1),
        lambda: rc.MechanicsConfig.from_json({"passes": 1}),
        lambda: rc.UniformLengthDivision(3, 2),
        lambda: rc.UniformLengthDivision(1, 2, state_key="9"),
        lambda: rc.NativeController(colony(), model_id="-", model_version=1, rng=random.Random()),
        lambda: rc.NativeController(colony(), model_id="a", model_version=0, rng=random.Random()),
        lambda: rc.NativeController(colony(), **NAME, rng=random),
        lambda: controller(state={"a": float("inf")}),
        lambda: controller(growth=rc.YieldingGrowth()),
    ],
)
def test_bad_settings_are_refused(make):
    with pytest.raises(rc.ControllerStateError):
        make()


def test_the_payload_is_the_standard_one_and_an_older_one_loads(tmp_path):
    model = controller(mechanics=rc.MechanicsConfig(mu_a=0.1), state={"b": (1,), "a": None})
    payload = model.controller_state()
    assert payload | {"random": 0, "mechanics": len(payload["mechanics"])} == {
        "kind": "microsimulator-native-controller",
        "version": 1,
        "model": {"id": "test", "version": 1},
        "completed_steps": 0,
        "random": 0,
        "state": {"a": None, "b": [1]},
        "mechanics": 13,
    }
    assert payload["mechanics"]["mu_a"] == 0.1
    del payload["mechanics"]["flow_drift"]
    payload["kind"] = "cellmodeller2-native-controller"
    rc.save_checkpoint(model.simulation, tmp_path / "a.json", controller=payload)
    bundle = rc.load_checkpoint_bundle(tmp_path / "a.json")
    resumed = rc.NativeController.from_checkpoint(bundle, **NAME)
    assert resumed.controller_state() == model.controller_state()
    with pytest.raises(rc.ControllerStateError, match="version 2"):
        rc.NativeController.from_checkpoint(bundle, model_id="test", model_version=2)
    bundle.controller["random"]["state"][3] = -1
    with pytest.raises(rc.ControllerStateError, match=r"\$\.controller\.random\.state\[3\]"):
        rc.NativeController.from_checkpoint(bundle, **NAME)
