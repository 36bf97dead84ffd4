"""What MicroSimulator's users rely on in any controller and in any checkpoint."""

import dataclasses
import hashlib
import json
import os
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

import retick as rt
import retick_colony as rc
import retick_runner
from tests.chemistry.test_coupling import SHEAR, flowing
from tests.controllers.models import NAME, colony, controller, everything, saved, signed
from tests.controllers.test_checkpoints import fixture
from tests.controllers.test_controller import dividing
from tests.controllers.test_runs import COUNTER
from tests.legacy import models as legacy


def overlapping(simulation):
    for y, z in (1, 0), (1.5, 0.25):
        simulation.add_cell(rc.CellInit(position=(0, y, z), direction=(1, 1, 0)))
    return simulation


@pytest.mark.parametrize("drifts", [False, True])
def test_cells_drift_after_growth_and_before_mechanics_if_that_is_on(drifts):
    mechanics = rc.MechanicsConfig(flow_drift=drifts)
    ours, hand = (overlapping(flowing(SHEAR, drift=(0.5, 0, 0))) for _ in range(2))
    controller(ours, mechanics=mechanics).step(0.01)
    hand.step(0.01)
    if drifts:
        hand.apply_flow_drift(0.01, mechanics.native_parameters()[2])
    hand.relax_cell_mechanics(*mechanics.native_parameters())
    assert ours.cells() == hand.cells()
    assert ours.cell(1).position.z < 0 and ours.cell(2).position.z > 0.25


def test_no_pass_runs_without_mechanics_or_without_cells():
    still = controller(overlapping(rc.Simulation()))
    emptied = controller(
        regulate=lambda step: rc.StepPlan(removals=step.columns.id), mechanics=rc.MechanicsConfig()
    )
    for model in still, emptied:
        model.step(0.1)
        assert (model.last_mechanics_reports, model.completed_steps) == ((), 1)
    assert still.simulation.cell(2).position == rc.Vec3(0, 1.5, 0.25)


@pytest.mark.parametrize("jitter_z", [None, False, True])
def test_daughters_lie_along_a_tilted_axis_and_jitter_turns_only_their_directions(jitter_z):
    axis = np.array([0.6, 0, 0.8])
    policy, twin = rc.UniformLengthDivision(2.5, 3, jitter_z=jitter_z), random.Random(5)
    model = dividing(policy, colony(1, direction=tuple(axis)), mechanics=None)
    model.step(0)
    twin.random()
    turns = np.array([[twin.uniform(-1e-3, 1e-3) for _ in range(3)] for _ in range(2)])
    turned = axis + turns * [jitter_z is not None, jitter_z is not None, jitter_z is True]
    column = model.simulation.column
    np.testing.assert_allclose(column("position"), np.outer([-1.125, 1.125], axis), atol=2e-7)
    np.testing.assert_allclose(
        column("direction"), turned / np.linalg.norm(turned, axis=1, keepdims=True), atol=2e-7
    )


def test_a_controller_draws_nothing_from_the_random_module():
    model, before = dividing(), random.getstate()
    model.step(0.1)
    assert model.simulation.cell_count == 2 and random.getstate() == before


def test_every_parameter_of_mechanics_comes_back_from_a_checkpoint():
    changed = {
        name: not value if isinstance(value, bool) else value * 2 or type(value)(1)
        for name, value in dataclasses.asdict(rc.MechanicsConfig()).items()
    }
    model = controller(mechanics=rc.MechanicsConfig(**changed))
    rc.save_checkpoint(model.simulation, "a.json", controller=model.controller_state())
    resumed = rc.NativeController.from_checkpoint(rc.load_checkpoint_bundle("a.json"), **NAME)
    assert resumed.controller_state()["mechanics"] == changed


def test_a_cellmodeller_models_frontier_is_bounded_by_its_saved_max_substeps():
    text = """
    def populate(sim, rods):
        sim.addCell()
        sim.addCell(pos=(0, 0.5, 0))
    """
    gaps = []
    for substeps in 1, 2:
        path = legacy.write(text + "\n    def update(rods): pass", f"max_substeps={substeps}")
        with retick_runner.start(path, parameters={"growth": "free"}, dt=0.01) as run:
            run.save(f"{substeps}.json")
        with retick_runner.start_from(f"{substeps}.json", path) as run:
            run.step()
            assert run.model.controller_state()["options"]["max_substeps"] == substeps
            gaps.append(np.ptp(run.simulation.column("position")[:, 1]))
    assert gaps[0] == 0.5 < gaps[1]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("return self.count", "return None", "controller_state"),
        ("return self.count", "return float('nan')", "finite"),
        ("def controller_state", "def other", "controller_state"),
    ],
)
def test_what_breaks_the_protocol_is_refused_and_nothing_is_saved(cli, old, new, cause):
    Path("m.py").write_text(COUNTER.format(package="microsimulator").replace(old, new))
    done = cli("run", "m.py", "--steps", 1, "--dt", 1, "--output", "a.json")
    assert done.returncode != 0 and cause in done.stderr and "Traceback" not in done.stderr
    assert not Path("a.json").exists()


def test_a_run_a_manifest_and_the_viewer_save_the_same_of_any_controller(cli):
    pytest.importorskip("websockets", reason="needs the extra `view`")
    from tests.viewer.serving import page_of

    Path("m.py").write_text(COUNTER.format(package="microsimulator"))
    cli("run", "m.py", "--steps", 1, "--dt", 1, "--output", "half.json")
    cli("run", "m.py", "--steps", 2, "--dt", 1, "--output", "run.json")
    model = {"path": "m.py", "sha256": hashlib.sha256(Path("m.py").read_bytes()).hexdigest()}
    job = {"id": "a", "model": model, "backend": "cpu", "device_index": 0, "seed": 0}
    job |= {"parameters": {}, "checkpoint_every": 0, "output": "job.json"}
    job |= {"stopping": {"maximum_steps": 2, "dt": 1, "cell_count": None}}
    manifest = {"format": "microsimulator-run-manifest", "version": 1, "jobs": [job]}
    Path("jobs.json").write_text(json.dumps(manifest))
    assert cli("run-manifest", "jobs.json").returncode == 0
    with page_of("half.json", "--model", "m.py", "--output", "page.json") as page:
        page.ask("step")
        page.ask("save")
        page.frame(lambda head: "saved" in head["message"])
    run, *others = (json.loads(Path(f"{n}.json").read_text()) for n in ("run", "job", "page"))
    assert run["controller"] == 2
    assert [each["integrity"] for each in others] == [run["integrity"]] * 2


def test_the_source_back_end_is_provenance_and_chooses_nothing():
    document = fixture()
    document["source_backend"] |= {"kind": "cuda", "device_index": 3}
    Path("a.json").write_text(json.dumps(document))
    bundle = rc.load_checkpoint_bundle("a.json")
    assert (bundle.source_backend.kind, bundle.source_backend.device_index) == ("cuda", 3)
    assert saved(bundle.simulation, Path("b.json"))["source_backend"]["kind"] == "cpu"


def test_caches_are_not_saved_and_constraint_ids_go_on():
    simulation = everything()
    before = saved(simulation, Path("a.json"))
    simulation.find_cell_contacts()
    simulation.solve_cell_mechanics()
    assert saved(simulation, Path("b.json")) == before
    assert rc.load_checkpoint("b.json").add_plane_constraint(rc.PlaneConstraintInit()) == 5


def test_a_pickle_is_no_checkpoint_and_does_not_run():
    class Planted:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    for protocol in 0, 5:
        Path("a.json").write_bytes(pickle.dumps(Planted(), protocol))
        with pytest.raises(rc.CheckpointError):
            rc.load_checkpoint_bundle("a.json")
    assert os.listdir() == ["a.json"]


def test_json_is_synced_whole_before_it_replaces_the_last(monkeypatch):
    rc.save_checkpoint(colony(1), "a.json")
    drafts = []

    def fail(handle):
        [draft] = set(os.listdir()) - {"a.json"}
        drafts.append(len(json.loads(Path(draft).read_text())["simulation"]["world"]["cells"]))
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(rt.RetickError, match="No space"):
        rc.save_checkpoint(colony(2), "a.json")
    assert (drafts, os.listdir(), rc.load_checkpoint("a.json").cell_count) == ([2], ["a.json"], 1)


def test_a_bare_colony_is_saved_with_a_null_controller_a_label_a_channel_and_its_provenance():
    notes = {"trial": [7, "é"]}
    document = saved(everything(), Path("a.json"), provenance=notes)
    assert (document["controller"], document["producer"]["name"]) == (None, "retick")
    assert document["channel_metadata"] == {"species": [None, None], "signals": [None]}
    assert rc.load_checkpoint_bundle("a.json").provenance == notes


def test_levels_are_saved_signal_by_signal():
    simulation, levels = rc.Simulation(), np.arange(12.0).reshape(2, 3, 2, 1)
    still = {"diffusion": [0, 0], "advection": [(0, 0, 0)] * 2}
    grid = rc.SignalGridSpec(signal_count=2, shape=(3, 2, 1), spacing=(1, 1, 1), **still)
    simulation.configure_signal_grid(grid, levels)
    assert saved(simulation, Path("a.json"))["simulation"]["signal_grid"]["levels"] == [*range(12)]
    assert rc.load_checkpoint("a.json").sample_signals((2, 1, 0)) == [5, 11]


def test_extreme_numbers_come_back_to_the_bit():
    document = fixture()
    world = document["simulation"]["world"]
    edges = np.array([-0.0, 1e-45, np.finfo(np.float32).max], np.float32)
    world["cells"][0]["position"], world["next_id"] = edges.tolist(), 2**63 + 1
    Path("a.json").write_text(json.dumps(signed(document)))
    rc.save_checkpoint(rc.load_checkpoint_bundle("a.json").simulation, "b.json")
    simulation = rc.load_checkpoint("b.json")
    assert simulation.column("position")[0].tobytes() == edges.tobytes()
    assert simulation.add_cell(rc.CellInit()) == 2**63 + 1


def test_a_callback_cannot_change_the_colony_through_a_snapshot():
    seen = []

    def meddle(*cells):
        for cell in cells:
            with pytest.raises(AttributeError):
                cell.length = 1
            cell.position.y = cell.species[0] = 9
            seen.append(cell.id)

    model, hand = (
        controller(
            colony(1, species=1),
            regulate=lambda step: meddle(*step.cells) or rc.StepPlan(divisions=step.columns.id),
            on_division=lambda step, event: meddle(event.parent, event.first, event.second),
        ),
        colony(1, species=1),
    )
    model.step(0)
    hand.divide_equal(1)
    assert seen == [1, 1, 2, 3] and model.simulation.cells() == hand.cells()


def test_a_model_without_resume_is_told_to_define_it(cli):
    Path("m.py").write_text(COUNTER.format(package="microsimulator").replace("def resume", "def r"))
    cli("run", "m.py", "--steps", 1, "--dt", 1, "--output", "a.json")
    done = cli("run", "m.py", "--resume", "a.json", "--steps", 1)
    assert done.returncode == 2 and "resume(context, checkpoint)" in done.stderr


def test_a_changed_model_takes_over_a_checkpoint_by_loading_it_in_build(cli):
    text = COUNTER.format(package="microsimulator")
    Path("m.py").write_text(text)
    cli("run", "m.py", "--steps", 1, "--dt", 1, "--output", "old.json")
    cli("run", "m.py", "--steps", 3, "--dt", 1, "--output", "whole.json")
    Path("m.py").write_text(
        f"{text}\nfrom microsimulator import load_checkpoint_bundle\n"
        "def build(context):\n    return resume(context, load_checkpoint_bundle('old.json'))\n"
    )
    assert cli("run", "m.py", "--steps", 2, "--dt", 1, "--output", "new.json").returncode == 0
    whole, new = (json.loads(Path(f"{name}.json").read_text()) for name in ("whole", "new"))
    assert new["integrity"] == whole["integrity"]
