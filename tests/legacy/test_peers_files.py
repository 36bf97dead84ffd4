"""What CellModeller and CellModeller2 made of the same models.

The tests of CellModeller's own examples need a checkout of it, named by
RETICK_CELLMODELLER_CHECKOUT.
"""

import math
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import retick_colony as rc
from retick_runner import start, start_from
from tests.controllers.test_peers_files import assert_close, assert_geometry, read, recorded_frames
from tests.legacy.models import write


@pytest.fixture
def data(shared):
    return shared / "data" / "cellmodeller"


@pytest.fixture
def examples():
    if not (checkout := os.environ.get("RETICK_CELLMODELLER_CHECKOUT")):
        pytest.skip("set RETICK_CELLMODELLER_CHECKOUT to a checkout of cellmodeller/CellModeller")
    return Path(checkout) / "Examples"


def test_the_models_give_the_values_in_cellmodellers_pickles(data):
    for entry in read(data / "pickles" / "index.json")["files"]:
        with start(data / "pickles" / entry["model"], seed=entry["seed"], dt=entry["dt"]) as run:
            run.step(entry["steps_completed"])
            cells, lone = run.model.cells, entry["cells"] == 1
            # Jitter has a stream of its own here, so only a lone cell can agree closely.
            tolerance = 1e-5 if lone else 0.05
            assert len(cells) == entry["cells"], entry["file"]
            total = sum(cell.length for cell in cells.values())
            assert total == pytest.approx(entry["sum_length"], rel=tolerance)
            for expected in (entry["lowest_id_cell"], entry["highest_id_cell"]):
                cell = cells[expected["id"]]
                for name in ("idx", "cellType", "growthRate", "time"):
                    assert getattr(cell, name) == expected[name], (entry["file"], name)
                assert abs(cell.cellAge - expected["cellAge"]) <= (not lone)
                assert run.simulation.lineage_parent(cell.id) == expected["parent"]
                levels = expected.get("species", [])
                assert list(cell.species) == pytest.approx(levels, rel=tolerance, abs=1e-3)
            if "grid" in entry:
                total = sum(run.simulation.signal_levels)
                assert total == pytest.approx(entry["grid"]["sum_float64"], rel=tolerance)


def test_the_successors_checkpoints_resume_under_its_rule(shared, data, tmp_path):
    folder, model = shared / "data/microsimulator/checkpoints", data / "models/two_strains.py"
    for version in (4, 7, 8):
        with start_from(folder / f"v{version}_legacy_adapter.json", model) as run:
            assert run.step(15) == 15
            payload = run.model.controller_state()
            if version == 8:
                expected = read(folder / "v8_legacy_adapter.uninterrupted.json")
                assert_close(run.simulation, expected, tmp_path, 2e-3)
                for key in ("kind", "version", "options", "random_state", "setup_cell_ids"):
                    assert payload[key] == expected["controller"][key]


LOADER = """
import pickle

def populate(sim, rods):
    sim.loadFromPickle(pickle.load(open({path!r}, "r")))

def update(rods):
    pass
"""


def test_a_model_loads_a_pickle_only_if_the_operator_trusts_it(cli, data):
    model = write(LOADER.format(path=str(data / "pickles" / "two_strains.pickle")))
    refused = cli("run", model, "--steps", 1)
    assert (refused.returncode, "--trust-legacy-pickle" in refused.stderr) == (2, True)
    flags = ["--steps", 1, "--dt", 0.05, "--trust-legacy-pickle"]
    assert cli("run", model, *flags, "--output", "a.json").returncode == 0
    assert cli("run", model, *flags, "--resume", "a.json").returncode == 0
    entry = read(data / "pickles" / "index.json")["files"][0]
    with start(model, trust_pickles=True) as run:
        expected, cell = entry["lowest_id_cell"], run.model.cells[entry["lowest_id_cell"]["id"]]
        for name in ("idx", "pos", "length", "growthRate", "cellAge", "neighbours"):
            assert getattr(cell, name) == expected[name]
        assert (cell.label, run.simulation.lineage_parent(cell.id)) == ("strain-1", 11)
        run.step()
        assert cell.length > expected["length"], "the first step grows too"


def test_a_trusted_pickle_still_builds_nothing_that_it_chooses(cli):
    Path("a.pickle").write_bytes(b"cbuiltins\nopen\n(Vmade\nVw\ntR.")
    done = cli("run", write(LOADER.format(path="a.pickle")), "--steps", 1, "--trust-legacy-pickle")
    assert (done.returncode, "builtins.open" in done.stderr) == (2, True)
    assert not Path("made").exists()


def test_all_of_cellmodellers_examples_run(cli, examples, data):
    paths = sorted(examples.rglob("*.py"))
    assert len(paths) == 25
    for path in paths:
        if path.name == "load.py":
            given = f"dataFileName = {str(data / 'pickles' / 'two_strains.pickle')!r}"
            Path("load.py").write_text(path.read_text().replace("dataFileName = ''", given))
            path = "load.py"
        flags = "--steps 50 --output a.json --overwrite --trust-legacy-pickle"
        done = cli("run", path, *flags.split())
        assert (done.returncode, "steps=50 " in done.stdout) == (0, True), (path, done.stderr)
        assert rc.load_checkpoint_bundle("a.json").simulation.cell_count


@pytest.mark.parametrize("growth", ["free", "extending"])
@pytest.mark.parametrize(
    ("name", "geometry"),
    [
        ("growing_2d_colony", (1, 0.25, 0.7, 0.25)),
        ("constrained_3d_colony", (0, 0.12, 0.02, 0.12)),
        ("neighbor_dependent_conjugation", (4, 0.15, 0.25, 0.10)),
    ],
)
def test_the_successors_rule_follows_the_recorded_trajectories(
    shared, examples, name, geometry, growth
):
    def make(scenario):
        context = rc.ModelContext(seed=scenario["seed"], parameters={"growth": growth})
        return rc.build_legacy_model(examples / scenario["model"], context)[0]

    for model, frame in recorded_frames(shared, name, make):
        assert_geometry(model.simulation, frame, *geometry)
        pairs = sum(len(cell.neighbours) for cell in model.cells.values()) // 2
        kinds = Counter(map(str, model.simulation.column("cell_type")))
        recorded = frame["neighbor_pair_count"]
        if "conjugation" in name:
            assert abs(pairs - recorded) <= 2 + math.ceil(0.2 * recorded)
        else:
            assert pairs == recorded and kinds.keys() == frame["cell_type_counts"].keys()
    assert len(kinds) == (3 if "conjugation" in name else 1)
    assert np.isfinite(model.simulation.column("position")).all()
