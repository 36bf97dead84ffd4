"""What is drawn of a world, and the files of `retick render`."""

import enum
import json
import xml.etree.ElementTree
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest
from PIL import Image

import retick as rt
import retick_checkpoint
from retick_cli import main
from retick_replay import Recorder
from retick_runner import load
from retick_viewer import render
from retick_viewer._frames import Choice, Painter
from retick_viewer._shapes import Shape
from retick_viewer._subjects import subject_of

BLUE, ORANGE = (0x00, 0x72, 0xB2), (0xD5, 0x5E, 0x00)


class Side(enum.IntEnum):
    WEST = 0
    EAST = 20


@rt.component
class Ship:
    place: rt.vec2
    angle: rt.real = 0.0
    side: Side = Side.WEST
    mass: rt.f32 = 1.0


@rt.component
class Cargo:
    load: Annotated[rt.Array[rt.real], 2]


@rt.resource
class Water:
    depth: rt.real = 0.0


@pytest.fixture
def engine():
    with rt.Engine(rt.Config(math="fp32_pinned"), backend="interp", threads=1) as engine:
        engine.world.spawn(1, Ship(place=(0, 0)))
        engine.world.spawn(1, Ship(place=(10, 5), angle=np.pi / 2, side=Side.EAST), Cargo(load=3))
        yield engine


def frame_of(engine, **choice):
    return Painter().frame(subject_of(engine), Choice(**choice))


def centre_of(colour, path):
    """Where the pixels of a colour are, left of the legend."""
    pixels = np.asarray(Image.open(path).convert("RGB"))[:, :610]
    return np.argwhere((pixels == colour).all(axis=2)).mean(axis=0)


def test_the_default_finds_a_place_and_colours_by_components(engine):
    frame = frame_of(engine)
    [bodies], [legend] = frame.bodies, frame.legends
    assert bodies.shape is Shape.CAPSULE and not bodies.axis.any()
    assert sorted(bodies.centre.tolist()) == [[0, 0, 0], [10, 5, 0]]
    assert sorted(legend.names) == ["Cargo + Ship", "Ship"]


def test_a_model_says_how_it_is_drawn_and_its_files_remember(engine):
    before = engine.state_hash(), engine.program_digest
    engine.draw(Cargo, position="Ship.place", direction="Ship.angle", colour="load", size=2)
    assert (engine.state_hash(), engine.program_digest) == before
    with retick_checkpoint.loads(retick_checkpoint.dumps(engine), backend="interp") as loaded:
        frame = frame_of(loaded)
    [bodies] = frame.bodies
    assert bodies.shape is Shape.ARROW and bodies.centre.tolist() == [[10, 5, 0]]
    assert np.allclose(bodies.axis, [[0, 1.5, 0]], atol=1e-6)
    assert (frame.legends[0].title, frame.legends[0].bounds) == ("Cargo.load[0]", (3, 3))


@pytest.mark.parametrize(
    ("what", "options", "cause"),
    [
        (Ship, {"colour": "sid"}, "did you mean 'Ship.side'"),
        (Ship, {"position": "angle"}, "name a vector"),
        (Ship, {"size": 0}, "above 0"),
        (Ship, {"size": "place"}, "name a number"),
        (Cargo, {}, "say where"),
        (Water, {}, "a component"),
    ],
)
def test_a_wrong_drawing_is_refused(engine, what, options, cause):
    with pytest.raises(rt.RetickError, match=cause):
        engine.draw(what, **options)


@pytest.mark.parametrize("note", ["{", "[1]", '[{"type": "Ship", "position": 7}]', "[" * 5000])
def test_a_senseless_drawing_in_a_file_gives_the_default(engine, note):
    data = retick_checkpoint.dumps(engine, provenance={"drawing": note})
    with retick_checkpoint.loads(data, backend="interp") as loaded:
        assert len(frame_of(loaded).bodies[0].ids) == 2


def test_an_enum_is_named_and_a_missing_or_odd_value_is_grey(engine):
    assert frame_of(engine, colour="Ship.side").legends[0].names == ["WEST", "EAST"]
    frame = frame_of(engine, colour="Cargo.load[1]")
    assert frame.colours[0][frame.bodies[0].centre[:, 0] == 0].tolist() == [[150] * 3]
    engine.world.spawn(
        3, rt.columns(Ship, place=[(np.nan, 0), (1, 1), (2, 2)], mass=[1, np.inf, 3e38])
    )
    assert len(frame_of(engine).bodies[0].ids) == 4
    render(engine, "odd.png", colour="Ship.mass")


def sides_of(engine):
    subject = subject_of(engine)
    return {subject.describe(each)["Ship.side"] for each in subject.bodies()[0].ids.tolist()}


def test_files_and_their_descendants_name_an_enums_members(engine):
    engine.attach(Recorder("a.rtl"))
    engine.step()
    retick_checkpoint.save(engine, "a.rtk")
    engine.shutdown()
    assert main(["replay", "a.rtl", "--output", "b.rtk", "--backend", "interp"]) == 0
    for name in "a.rtk", "b.rtk":
        with retick_checkpoint.load(name, backend="interp") as loaded:
            assert frame_of(loaded, colour="Ship.side").legends[0].names == ["WEST", "EAST"]
            assert sides_of(loaded) == {"WEST", "EAST"}


@pytest.mark.parametrize("note", ["", "[", "[]", '{"Ship.side": 3}'])
def test_a_file_without_sound_names_shows_an_enums_numbers(engine, note):
    data = retick_checkpoint.dumps(engine, provenance={"enums": note})
    with retick_checkpoint.loads(data, backend="interp") as loaded:
        assert sides_of(loaded) == {"0", "20"}


def test_a_slice_of_a_grid_holds_its_sites_in_place(engine):
    depths = np.zeros((4, 3, 2))
    depths[3, 1, 0] = 1
    engine.world.add_grid(Water, shape=depths.shape)
    engine.world.write(Water, depth=depths)
    for axis, layer, shape, site in ("z", 0, (3, 4), [1, 3]), ("x", 3, (2, 3), [0, 1]):
        image = frame_of(engine, axis=axis, layer=layer).sheet.image.sum(axis=2)
        assert image.shape == shape and np.argwhere(image < image.max()).tolist() == [site]


def test_a_png_shows_each_entity_in_its_place_and_colour(engine):
    engine.draw(Ship, colour="side", size=1)
    render(engine, "a.png")
    (west_row, west_column), (east_row, east_column) = (
        centre_of(c, "a.png") for c in (BLUE, ORANGE)
    )
    assert (east_column - west_column) / (west_row - east_row) == pytest.approx(2, abs=0.02)
    assert Image.open("a.png").width == 800


def test_an_svg_repeats_and_keeps_a_label_as_text(engine):
    label = "</svg><script>$\\frac$\x1b"
    retick_checkpoint.save(engine, "a.rtk", provenance={"model": label})
    for name in "a.svg", "b.svg":
        render("a.rtk", name, backend="interp")
    assert Path("a.svg").read_bytes() == Path("b.svg").read_bytes()
    assert not [e for e in xml.etree.ElementTree.parse("a.svg").iter() if "script" in e.tag]


@pytest.fixture
def log():
    with load("life", parameters={"width": 16, "height": 16}, backend="interp") as engine:
        engine.attach(Recorder("life.rtl"))
        engine.step(6)
        retick_checkpoint.save(engine, "life.rtk")


def command(text):
    return main(["render", *text.split(), "--backend", "interp"])


def test_a_log_gives_any_tick_and_a_film(log, capsys):
    for text in (
        "life.rtl --output a.png",
        "life.rtk --output b.png",
        "life.rtl --tick 2 --output c.png",
    ):
        assert command(text) == 0
    last, saved, early = (Path(f"{name}.png").read_bytes() for name in "abc")
    assert last == saved != early
    capsys.readouterr()
    assert command("life.rtl --output a.gif --from 2 --every 2 --width 300 --json") == 0
    assert json.loads(capsys.readouterr().out) == {"output": "a.gif", "frames": 3, "tick": 6}
    assert Image.open("a.gif").n_frames == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("life.rtl --output a.jpg", ".png, .svg or .gif"),
        ("life.rtl --output a.png --tick 7", "ticks 0 to 6"),
        ("life.rtk --output a.png --tick 2", "only tick 6"),
        ("life.rtl --output a.png --every 2", ".gif"),
        ("life.rtl --output a.gif --from 4 --to 2", "earlier one first"),
        ("life.rtl --output a.png --grid Cell.alve", "did you mean 'Cell.alive'?"),
        ("life.rtl --output a.png --layer 1", "count from 0"),
        ("life.rtl --output absent/a.png", "no folder"),
        ("model.py --output a.png", "retick run"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(log, text, cause, capsys):
    assert command(text) == 2
    assert cause in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["life.rtk", "life.rtl"]
