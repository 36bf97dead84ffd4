"""A scene refuses a parameter that it cannot use by name, and says what it takes."""

import pytest

import retick as rt
from retick_runner import load

COUNTED = ["arena", "ecosystem", "flock", "particles", "schelling"]


@pytest.mark.parametrize(
    ("scene", "name", "value", "fix"),
    [
        *((scene, "count", -1, "a whole number of at least 0") for scene in COUNTED),
        ("life", "width", 0, "a whole number of at least 1"),
        ("life", "density", 30, "a number from 0 to 1"),
        ("ecosystem", "skill", float("nan"), "a number from 0 to 1"),
        ("schelling", "occupancy", 0, "a number from 0.01 to 1"),
    ],
)
def test_a_value_out_of_bounds_is_named_with_the_bounds(scene, name, value, fix):
    with pytest.raises(rt.RetickError, match=f"parameter '{name}' is {value}; give {fix}"):
        load(scene, parameters={name: value})


@pytest.mark.parametrize("scene", COUNTED)
def test_a_count_of_zero_runs(scene):
    with load(scene, parameters={"count": 0}, backend="interp") as engine:
        assert engine.step(3) == 3
