"""What a newcomer gets wrong in a first model is answered with the fix."""

from pathlib import Path

import pytest

MODEL = """
import retick as rt

@rt.resource
class Road:
    length: rt.real

@rt.component
class Car:
    x: rt.real = 0.0

@rt.system
def drive(car: rt.Mut[Car], road: Road, tick: rt.Tick) -> None:
    car.x = min(car.x + tick.dt, road.length)

def build(context):
    engine = context.engine()
    engine.world.add_system(drive)
    engine.world.set_resource(Road(length=0.0))
    engine.world.spawn(3, Car())
    return engine
"""


def run(cli, *options, old="", new=""):
    Path("cars.py").write_text(MODEL.replace(old, new))
    return cli("run", "cars.py", "--ticks", 2, "--backend", "interp", *options)


@pytest.mark.parametrize(
    ("old", "new", "fix"),
    [
        ("min(", "rt.min(", "use Python's own min()"),
        ("build(context)", "build()", "write def build(context)"),
        ("engine.world.add_system", "engine.add_system", "use engine.world.add_system"),
        ("x: rt.real", "x: rt.Real", "did you mean 'real'?"),
        ("tick: rt.Tick", "tick", "tick: rt.Tick"),
    ],
)
def test_a_slip_in_the_model_is_given_its_fix(cli, old, new, fix):
    result = run(cli, old=old, new=new)
    assert result.returncode == 2 and fix in result.stderr


def test_a_resource_that_nothing_sets_is_warned_of(cli):
    assert "resource_unset" not in run(cli).stderr
    result = run(cli, old="engine.world.set_resource(Road(length=0.0))")
    assert result.returncode == 0 and "Road.length was never set" in result.stderr


def test_a_picture_of_entities_with_no_place_says_how_to_give_them_one(cli):
    run(cli, "--output", "cars.rtk")
    assert "engine.draw(" in cli("render", "cars.rtk", "--output", "cars.svg").stderr


def test_recording_is_found_by_its_obvious_name(cli):
    assert "--replay LOG" in run(cli, "--record", "cars.rtl").stderr


def test_hashes_replace_no_model(cli):
    Path("other.py").write_text("kept")
    assert run(cli, "--hashes", "other.py").returncode == 2
    assert Path("other.py").read_text() == "kept"


def test_a_missing_compiler_is_refused_before_a_log_is_begun(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("RETICK_CC", "no-such-compiler")
    monkeypatch.setenv("RETICK_CACHE_DIR", str(tmp_path / "cache"))
    result = run(cli, "--backend", "native", "--replay", "cars.rtl")
    assert result.returncode == 2 and "no-such-compiler" in result.stderr
    assert not [*Path().glob("cars.rtl*")]
