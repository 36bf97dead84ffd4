import hashlib
import json
import os

import numpy as np
import pytest

from retick_cli import main
from retick_colony import LegacyPickleError, import_legacy_pickle, load_checkpoint_bundle
from tests.pickles.writing import colony, dumps

FLAGS = {"trusted": True, "native_state_only": True}
OPTIONS = ["--trust-legacy-pickle", "--native-state-only"]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "step-00020.pickle").write_bytes(dumps(colony()))
    return tmp_path / "step-00020.pickle"


def test_a_colony_keeps_its_cells_and_lineage_and_runs_on(path):
    result = import_legacy_pickle(path, dt=0.25, **FLAGS)
    simulation, provenance = result.simulation, result.provenance["legacy_pickle"]
    assert (simulation.time, simulation.next_id, simulation.lineage_parent(3)) == (5.0, 10, 1)
    assert (simulation.cell(3).slot, simulation.cell(3).species) == (0, [0, 7])
    assert len(provenance.pop("limitations")) == 3
    assert provenance == {
        "path": str(path),
        "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
        "legacy_format": "mapping",
        "step_number": 20,
        "time_basis": "step-number-times-dt",
        "module_name": "mine",
        "module_source_sha256": hashlib.sha256(colony()["moduleStr"].encode()).hexdigest(),
        "migration_mode": "geometry-species",
        "dropped_cell_fields": ["color"],
    }
    simulation.step(0.5)
    assert simulation.cell(3).length == pytest.approx(2.5 * (1 + 1.5 * 0.5))


@pytest.mark.parametrize("middle", [(), (np.zeros(3),)])
def test_a_tuple_needs_the_time(path, middle):
    path.write_bytes(dumps((colony()["cellStates"], *middle, {}), 2))
    with pytest.raises(LegacyPickleError, match="give the time instead"):
        import_legacy_pickle(path, dt=0.1, **FLAGS)
    result = import_legacy_pickle(path, time=2, **FLAGS)
    assert (result.simulation.time, result.simulation.next_id) == (2, 4)
    assert result.provenance["legacy_pickle"]["legacy_format"] == f"tuple-v{2 + len(middle)}"


def test_an_empty_colony_imports(path):
    path.write_bytes(dumps({"cellStates": {}}))
    assert import_legacy_pickle(path, time=0, **FLAGS).simulation.cell_count == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dt": 1, "native_state_only": True}, "trusted=True"),
        ({"dt": 1, "trusted": True}, "native_state_only=True"),
        (FLAGS, "exactly one"),
        ({"dt": 1, "time": 1, **FLAGS}, "exactly one"),
        ({"time": float("nan"), **FLAGS}, "time is nan"),
    ],
)
def test_the_flags_are_checked_before_the_file_is_opened(options, words):
    with pytest.raises(LegacyPickleError, match=words):
        import_legacy_pickle("absent.pickle", **options)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (os.remove, "cannot read it"),
        (lambda path: os.truncate(path, 2**30 + 1), "over 1 GiB"),
        (lambda path: (os.remove(path), os.mkdir(path)), "not a plain file"),
        (lambda path: path.write_bytes(dumps([1])), "no dict of cellStates"),
        (lambda path: path.write_bytes(dumps(colony() | {"lineage": {2: 2}})), "parent of cell 2"),
    ],
)
def test_a_bad_file_is_named(path, spoil, words):
    spoil(path)
    with pytest.raises(LegacyPickleError, match=f"step-00020.pickle: .*{words}"):
        import_legacy_pickle(path, time=0, **FLAGS)


@pytest.mark.parametrize("name", ["colony.json", "colony.rtk"])
def test_the_command_writes_a_checkpoint_and_lists_what_it_dropped(path, name, capsys):
    output = path.with_name(name)
    command = ["import-legacy-pickle", str(path), "--output", str(output), "--dt", "0.5"]
    assert main(command) == 2
    assert "--trust-legacy-pickle" in capsys.readouterr().err and not output.exists()
    assert main([*command, *OPTIONS]) == 0
    shown = capsys.readouterr()
    assert shown.out == f"wrote {output} cells=2 dropped_fields=1\n"
    assert "dropped from the cells: color" in shown.err
    bundle = load_checkpoint_bundle(output)
    assert (bundle.simulation.time, bundle.provenance["legacy_pickle"]["step_number"]) == (10, 20)
    assert main([*command, *OPTIONS]) == 2
    assert main([*command, *OPTIONS, "--overwrite", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["dropped_cell_fields"] == ["color"]


def test_cellmodellers_own_files_have_the_values_in_their_index(shared):
    folder = shared / "data" / "cellmodeller" / "pickles"
    files = json.loads((folder / "index.json").read_text())["files"]
    assert len(files) >= 5
    for entry in files:
        result = import_legacy_pickle(folder / entry["file"], dt=entry["dt"], **FLAGS)
        simulation, state = result.simulation, result.simulation.export_state()
        assert simulation.time == entry["stepNum"] * entry["dt"]
        assert simulation.cell_count == entry["cells"]
        assert len(state.children) == entry["lineage_entries"]
        assert state.cells["length"].sum(dtype=float) == pytest.approx(entry["sum_length"], 1e-12)
        assert set(result.dropped_cell_fields) < set(entry["attribute_types"])
        for expected in entry["lowest_id_cell"], entry["highest_id_cell"]:
            cell = simulation.cell(expected["id"])
            assert (cell.slot, cell.cell_type) == (expected["idx"], expected["cellType"])
            assert (cell.length, cell.radius) == (expected["length"], expected["radius"])
            assert [*cell.position, *cell.species] == expected["pos"] + expected.get("species", [])
            assert list(cell.direction) == pytest.approx(expected["dir"], abs=2e-7)
            assert cell.growth_rate == np.float32(expected["growthRate"])
            assert simulation.lineage_parent(cell.id) == expected["parent"]
