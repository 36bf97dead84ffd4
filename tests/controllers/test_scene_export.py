import json

import pytest

import retick_colony as rc
from retick_colony._scenes import rfc8785
from tests.controllers.models import colony, everything


def test_numbers_are_spelt_as_javascript_spells_them():
    numbers = [-0.0, 1.0, 4.5, 0.002, 1e-6, 9.5e-7, 1e-27, 1e16, 1.5e20, 1e21, 333333333.33333329]
    assert rfc8785({"b": numbers, "a": "€\n"}) == (
        '{"a":"€\\n","b":[0,1,4.5,0.002,0.000001,9.5e-7,1e-27,10000000000000000,'
        "150000000000000000000,1e+21,333333333.3333333]}"
    )


def test_a_scene_comes_back_as_it_was_captured(tmp_path):
    frame = rc.capture_scene(everything(), rc.ChannelMetadata(signals=("AHL",)))
    rc.save_scene(frame, tmp_path / "a.json")
    assert rc.load_scene(tmp_path / "a.json") == frame == rc.parse_scene(rc.dumps_scene(frame))
    data = json.loads(rc.dumps_scene(frame))["frame"]
    assert [(c["id"], c["parent_id"]) for c in data["cells"]] == [
        ("4", "1"),
        ("2", None),
        ("3", None),
    ]
    assert data["constraints"]["boxes"][0]["id"] == "3"
    assert data["channel_metadata"] == {"species": [None, None], "signals": ["AHL"]}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ('"length": 3', '"length": 4', r"\$\.integrity\.frame"),
        ('"id": "2"', '"id": "02"', r"\$\.frame\.cells\[1\]\.id"),
        ('"version": 3', '"version": 1', r"\$\.version"),
        ('"version": 3', '"version": 2', r"\$\.frame\.channel_metadata"),
        ('"species_count": 0', '"species_count": 4097', "4096"),
    ],
)
def test_a_changed_scene_is_refused(old, new, expected):
    with pytest.raises(rc.SceneError, match=expected):
        rc.parse_scene(rc.dumps_scene(rc.capture_scene(colony())).replace(old, new))


def test_a_checkpoint_is_told_that_it_is_no_scene(tmp_path):
    rc.save_checkpoint(colony(), tmp_path / "a.json")
    with pytest.raises(rc.SceneError, match=r"\$\.format: .*checkpoint.*must be.*scene"):
        rc.load_scene(tmp_path / "a.json")


def test_the_channel_budget_binds_scenes_and_not_checkpoints(tmp_path):
    assert len(rc.capture_scene(colony(1, species=4096)).channel_metadata.species) == 4096
    rc.save_checkpoint(colony(1, species=4097), tmp_path / "a.json")
    with pytest.raises(rc.SceneError, match="at most 4096"):
        rc.capture_scene(rc.load_checkpoint(tmp_path / "a.json"))
