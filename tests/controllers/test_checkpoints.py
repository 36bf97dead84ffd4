import json
import os
import re
from pathlib import Path

import pytest

import retick as rt
import retick_checkpoint
import retick_colony as rc
from retick_checkpoint import _json_text
from tests.controllers.models import colony, everything, saved, signed

FIXTURES = Path(__file__).parents[2] / "fixtures" / "colony"
GONE = object()


def fixture(version=9):
    return json.loads((FIXTURES / f"v{version}.json").read_text())


def contains(whole, part):
    if isinstance(part, dict):
        return all(contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return repr(whole) == repr(part)


def refusal(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(rc.CheckpointError) as caught:
        rc.load_checkpoint_bundle(path)
    assert isinstance(caught.value, ValueError) and isinstance(caught.value, rt.RetickError)
    assert path.name in str(caught.value)
    return str(caught.value)


def test_digests_equal_the_published_vectors(tmp_path):
    value = {"z": [-0.0, 1, 1.0, 0.0001], "9": 1e16, "10": 1e-5, "é": "a\n/"}
    document = saved(colony(1, growth_rate=0.1), tmp_path / "a.json", controller=value)
    assert document["integrity"] == {
        "algorithm": "sha256",
        "simulation": "f3d5d23f45649e8a8fe4038350ac42259d6ce0fdde2e795f96af721899633cca",
        "controller": "02a76959fcccb303fac023e0555a8cfed33b9d665d267d7e3864f1bb1533c6c2",
        "channel_metadata": "41af924c9380b53098094b94e5679d73426e209bf5c3a29d309b3dea07dc4320",
    }
    layout = json.dumps(document, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
    assert (tmp_path / "a.json").read_text() == layout
    assert (document["format"], document["version"]) == ("microsimulator-checkpoint", 9)


@pytest.mark.parametrize("version", range(1, 10))
def test_each_version_loads_exactly_and_gets_the_defaults_of_later_ones(version, tmp_path):
    bundle = rc.load_checkpoint_bundle(FIXTURES / f"v{version}.json")
    written = saved(bundle.simulation, tmp_path / "a.json")
    again = written["simulation"]
    assert written["version"] == 9
    assert contains(again, fixture(version)["simulation"])
    assert bundle.schema_version == version
    assert bundle.controller == ({"count": 2**64 - 1} if version >= 4 else None)
    labels = (("réd", None), ("",)) if version == 9 else (None, None)
    assert bundle.channel_metadata == rc.ChannelMetadata(*labels)
    assert (again["signal_grid"] is None) == (version < 2)
    assert (again["coupled_rate_plan"] is None) == (version < 3)
    assert any(cell["fixed"] for cell in again["world"]["cells"]) == (version >= 6)
    assert bool(again["constraints"]["boxes"]) == (version >= 8)
    if version > 1:
        spec = again["signal_grid"]["spec"]
        assert (spec["integration"] == "forward_euler") == (version < 5)
        assert (spec["reaction"] is None) == (version < 7)
        assert (spec["velocity_field"] is None) == (version < 8)
    # The cell with the highest id is gone, so the frontier cannot come from the live ones.
    assert bundle.simulation.add_cell(rc.CellInit()) == 6
    assert bundle.simulation.lineage_parent(5) == 1


def test_an_engine_checkpoint_holds_the_same(tmp_path):
    bundle, other = (rc.load_checkpoint_bundle(FIXTURES / f"v9.{end}") for end in ("rtk", "json"))
    assert saved(bundle.simulation, tmp_path / "a.json")["simulation"] == fixture()["simulation"]
    for name in ("controller", "provenance", "channel_metadata", "source_backend"):
        assert getattr(bundle, name) == getattr(other, name)


def test_a_large_controller_is_covered_by_the_checksums_and_not_by_the_hash(tmp_path):
    simulation, path = colony(), tmp_path / "a.rtk"
    rc.save_checkpoint(simulation, path, controller=list(range(50_000)))
    assert rc.load_checkpoint_bundle(path).controller == list(range(50_000))
    assert retick_checkpoint.load(path).state_hash() == simulation.engine.state_hash()
    assert "checksum" in refusal(path, path.read_bytes().replace(b",40000,", b",40001,"))


CELL, SPEC = "simulation.world.cells[0]", "simulation.signal_grid.spec"
FAULTS = [
    ("version", 0),
    ("version", 9.0),
    ("version", True),
    ("version", GONE),
    ("format", "other"),
    ("extra", 1),
    ("controller", GONE),
    ("channel_metadata", GONE),
    ("producer", []),
    ("provenance", None),
    ("source_backend.kind", "opencl"),
    ("source_backend.device_index", -1),
    ("simulation.time", -1.0),
    ("simulation.time", 10**400),
    ("simulation.world.next_id", 0),
    ("simulation.world.lineage[0].parent", 4),
    ("simulation.world.lineage[0].child", 6),
    ("simulation.world.lineage[1].child", 4),
    (f"{CELL}.id", 4.0),
    (f"{CELL}.id", "4"),
    (f"{CELL}.id", 6),
    ("simulation.world.cells[1].id", 4),
    (f"{CELL}.slot", 1),
    (f"{CELL}.position", [0.0, 0.0]),
    (f"{CELL}.position[1]", 1e39),
    (f"{CELL}.direction", [1.0, 0.01, 0.0]),
    (f"{CELL}.length", -0.1),
    (f"{CELL}.radius", 1e-60),
    (f"{CELL}.cell_type", 2**31),
    (f"{CELL}.fixed", 0),
    (f"{CELL}.species", [1.0]),
    (f"{CELL}.colour", 1),
    ("simulation.constraints.planes[0].inward_normal", [0.0, 2.0, 0.0]),
    ("simulation.constraints.planes[0].id", 5),
    ("simulation.constraints.spheres[0].id", 1),
    ("simulation.constraints.spheres[0].allowed_region", "above"),
    ("simulation.constraints.boxes[0].half_extents[2]", 0.0),
    ("simulation.constraints.cylinders[0].coefficient", 0.0),
    ("simulation.species_rate_plan", None),
    ("simulation.species_rate_plan.species_count", 3),
    ("simulation.species_rate_plan.outputs", []),
    ("simulation.species_rate_plan.outputs[0]", 99),
    ("simulation.species_rate_plan.instructions[0].operation", "sine"),
    ("simulation.species_rate_plan.instructions[0].first", 2),
    ("simulation.species_rate_plan.instructions[2].second", 2),
    ("simulation.coupled_rate_plan.signal_count", 2),
    ("simulation.signal_grid.levels", []),
    ("simulation.signal_grid.levels[2]", -1.0),
    (f"{SPEC}.spacing[0]", 0.0),
    (f"{SPEC}.diffusion", [1.0, 1.0]),
    (f"{SPEC}.advection[0]", [1.0, 0.0, 0.0]),
    (f"{SPEC}.boundaries.x_lower.values", []),
    (f"{SPEC}.obstacles[0]", True),
    (f"{SPEC}.obstacles", [0]),
    (f"{SPEC}.reaction.loss_rates", [0.0]),
    (f"{SPEC}.velocity_field.x_faces[7]", 1.0),
    (f"{SPEC}.solver.max_iterations", 0),
    ("channel_metadata.species", ["a"]),
    ("channel_metadata.signals[0]", 1),
]


@pytest.mark.parametrize(("path", "value"), FAULTS, ids=[path for path, _ in FAULTS])
def test_a_fault_is_refused_with_its_json_path(path, value, tmp_path):
    holder = document = fixture()
    *keys, last = (int(key) if key.isdigit() else key for key in re.findall(r"\w+", path))
    for key in keys:
        holder = holder[key]
    if value is GONE:
        del holder[last]
    else:
        holder[last] = value
    assert refusal(tmp_path / "a.json", json.dumps(signed(document))).startswith(f"$.{path}")


@pytest.mark.parametrize("version", range(1, 9))
def test_a_key_of_a_later_version_is_refused(version, tmp_path):
    document = signed({**fixture(version + 1), "version": version})
    assert "unknown in this version" in refusal(tmp_path / "a.json", json.dumps(document))


@pytest.mark.parametrize(
    ("version", "part"), [(1, "simulation"), (4, "controller"), (9, "channel_metadata")]
)
def test_a_digest_is_checked_on_the_data_as_stored(version, part, tmp_path):
    document = fixture(version)
    document[part] = {**document[part], "more": None}
    message = refusal(tmp_path / "a.json", json.dumps(document))
    assert message.startswith(f"$.integrity.{part}: digest mismatch")
    document = fixture(version)
    document["integrity"][part] = document["integrity"][part].upper()
    assert "digest mismatch" in refusal(tmp_path / "a.json", json.dumps(document))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "empty"),
        ("[]", "not an object"),
        ('{"version": 9,}', "line 1, column"),
        (b"{\xff}", "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ('{"a": [{"b": 1, "b": 2}]}', "$.a[0].b: the key appears twice"),
        ('{"a": [0, NaN]}', "$.a[1]: nan is non-finite"),
        ('{"a": {"b c": 1e999}}', "$.a['b c']: inf is non-finite"),
        ('{"version": 1, "seed": 0}', "not a colony's checkpoint"),
        ('{"version": 10}', "version 10 is not supported"),
        ('{"version": 11}', "two conflicting forms"),
    ],
    ids=range(11),
)
def test_text_that_is_no_checkpoint_is_refused(text, expected, tmp_path):
    assert expected in refusal(tmp_path / "a.json", text)


def test_an_oversized_or_missing_file_is_refused_unread(tmp_path):
    with pytest.raises(rc.CheckpointError, match="cannot read"):
        rc.load_checkpoint(tmp_path / "a.json")
    (tmp_path / "a.json").touch()
    os.truncate(tmp_path / "a.json", 2**30 + 1)
    with pytest.raises(rc.CheckpointError, match="larger than"):
        rc.load_checkpoint(tmp_path / "a.json")


def test_a_claimed_count_allocates_nothing(tmp_path):
    document = fixture(1)
    document["simulation"]["world"].update(cells=[], species_count=2**32 - 1)
    document["simulation"]["species_rate_plan"]["species_count"] = 2**32 - 1
    assert ".outputs" in refusal(tmp_path / "a.json", json.dumps(signed(document)))


@pytest.mark.parametrize("name", ["a.json", "a.rtk"])
def test_load_checkpoint_drops_neither_a_controller_nor_labels(name, tmp_path):
    simulation, path = colony(species=1), tmp_path / name
    rc.save_checkpoint(simulation, path, channel_metadata=rc.ChannelMetadata(species=(None,)))
    assert rc.load_checkpoint(path).cells() == simulation.cells()
    for options in ({"controller": {}}, {"channel_metadata": rc.ChannelMetadata(species=("",))}):
        rc.save_checkpoint(simulation, path, **options)
        with pytest.raises(rc.CheckpointError, match=rf"\$\.{min(options)}.*bundle"):
            rc.load_checkpoint(path)


@pytest.mark.parametrize("name", ["a.json", "a.rtk"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"controller": {"a": [float("nan")]}}, r"\$\.controller\.a\[0\]"),
        ({"controller": {1: 2}}, "not a string"),
        ({"provenance": {"f": print}}, r"\$\.provenance\.f"),
        ({"channel_metadata": rc.ChannelMetadata(species=("a",))}, "1 labels"),
    ],
)
def test_a_refused_save_leaves_the_last_checkpoint_whole(name, options, expected, tmp_path):
    rc.save_checkpoint(colony(1), path := tmp_path / name)
    with pytest.raises(rc.CheckpointError, match=expected):
        rc.save_checkpoint(colony(2), path, **options)
    assert rc.load_checkpoint(path).cell_count == 1
    assert os.listdir(tmp_path) == [name]


def test_json_that_no_reader_would_take_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(_json_text, "MAX_BYTES", 1000)
    with pytest.raises(rc.CheckpointError, match=r"write a \.rtk file"):
        rc.save_checkpoint(everything(), tmp_path / "a.json")


def test_json_refuses_to_drop_the_models_own_entities(tmp_path):
    simulation = colony()
    simulation.engine.world.spawn(1, rt.Position2D(position=(0, 0)))
    with pytest.raises(rc.CheckpointError, match=r"ends in \.rtk"):
        rc.save_checkpoint(simulation, tmp_path / "a.json")


def test_what_version_9_cannot_hold_goes_in_a_payload_of_our_own(tmp_path):
    simulation = colony()
    simulation.step_yielding(0.1)
    document = saved(simulation, tmp_path / "a.json", controller={"mine": 1})
    assert document["controller"]["kind"] == "retick-colony-extension"
    bundle = rc.load_checkpoint_bundle(tmp_path / "a.json")
    assert bundle.controller == {"mine": 1}
    for each in (simulation, bundle.simulation):
        each.step_yielding(0.1)
    assert bundle.simulation.cells() == simulation.cells()
    assert simulation.cells()[0].length > 3.5
