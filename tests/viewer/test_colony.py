"""What is drawn of a colony."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import retick_colony as rc
from retick import RetickError
from retick_replay import Recorder
from retick_runner import load, start
from retick_viewer import render
from retick_viewer._frames import Choice, Painter
from retick_viewer._subjects import subject_of
from retick_viewer._walls import outlines


def frame_of(simulation, **choice):
    return Painter().frame(subject_of(simulation.engine), Choice(**choice))


def test_cells_are_capsules_coloured_by_family_or_generation():
    simulation = rc.Simulation(threads=1)
    first, second = simulation.add_cells(position=[(0, 0, 0), (0, 5, 0)], length=15.0).tolist()
    daughter, _ = simulation.divide_equal(first)
    simulation.divide_equal(daughter)
    subject = subject_of(simulation.engine)
    [bodies] = subject.bodies()
    assert np.array_equal(bodies.axis[:, 0], [cell.length / 2 for cell in simulation.cells()])
    assert bodies.ids.tolist() == [5, second, 4, 6]
    families = subject.values("lineage", bodies.ids)
    assert [families.names[n][-1] for n in families.array] == ["1", "2", "1", "1"]
    assert subject.values("generation", bodies.ids).array.tolist() == [2, 0, 1, 2]
    assert subject.describe(6)["parent"] == "3" and subject.describe(first) is None
    assert subject.totals()["volume"] == pytest.approx(2 * np.pi * 0.25 * 16)


def test_a_lone_founders_descendants_make_eight_families():
    simulation = rc.Simulation(threads=1)
    simulation.add_cells(length=100.0)
    for _ in range(5):
        simulation.divide_cells(simulation.column("id"))
    assert len(frame_of(simulation).legends[0].names) == 8


def test_a_signal_lies_where_the_grid_says():
    simulation = rc.Simulation(threads=1)
    spec = rc.SignalGridSpec(
        signal_count=1,
        shape=rc.GridShape(x=3, y=2, z=1),
        origin=(10, 20, 0),
        spacing=(2, 4, 1),
        diffusion=[0],
        advection=[rc.Vec3()],
    )
    simulation.configure_signal_grid(spec, [0, 0, 0, 0, 1, 0])
    sheet = frame_of(simulation).sheet
    assert (sheet.corner.tolist(), sheet.across[0], sheet.up[1]) == ([9, 18, 0], 6, 8)
    assert np.argwhere((sheet.image != sheet.image[0, 0]).any(axis=2)).tolist() == [[0, 2]]
    rc.save_checkpoint(simulation, "a.json", channel_metadata=rc.ChannelMetadata(signals=("AHL",)))
    render("a.json", "a.png", grid="signal.AHL")


@pytest.mark.parametrize(
    ("wall", "distance"),
    [
        (
            rc.PlaneConstraintInit(point=(0, 0, 3), inward_normal=(0.6, 0, 0.8)),
            lambda p: (p - (0, 0, 3)) @ (0.6, 0, 0.8),
        ),
        (
            rc.SphereConstraintInit(center=(1, 2, 3), radius=4),
            lambda p: np.linalg.norm(p - (1, 2, 3), axis=1) - 4,
        ),
        (rc.BoxConstraintInit(half_extents=(1, 2, 3)), lambda p: np.abs(p) - (1, 2, 3)),
        (
            rc.CylinderConstraintInit(radius=2, half_height=5),
            lambda p: np.hypot(p[:, 0], p[:, 1]) - 2,
        ),
    ],
)
def test_a_walls_outline_lies_on_it(wall, distance):
    points = outlines([wall], np.full(3, -1.0), np.full(3, 1.0)).reshape(-1, 3)
    assert len(points) >= 6 and np.allclose(distance(points), 0, atol=1e-5)


PAINTED = """
import numpy
from CellModeller.Biophysics.BacterialModels.CLBacterium import CLBacterium
from CellModeller.Regulation.ModuleRegulator import ModuleRegulator

def setup(sim):
    sim.init(CLBacterium(sim), ModuleRegulator(sim, sim.moduleName), None, None)
    for y in range(4):
        sim.addCell(pos=(0, 2 * y, 0))

def init(cell):
    pass

def update(cells):
    given = [1, 0.2, 0], numpy.array([-1, 0.4, 7, 0.5]), "red", (0, float("nan"), 0)
    for cell, colour in zip(cells.values(), given):
        cell.color = colour
"""


def test_a_cellmodeller_cell_has_the_colour_that_its_model_gives_it():
    Path("painted.py").write_text(PAINTED)
    wanted = [[255, 51, 0], [0, 102, 255], [150] * 3, [150] * 3]
    with start("painted.py", backend="interp", threads=1) as run:
        assert frame_of(run.model.simulation).choice.colour == "lineage"
        run.engine.attach(Recorder("a.rtl"))
        run.step()
        assert frame_of(run.model.simulation).colours[0].tolist() == wanted
        run.save("a.json")
        run.save("a.rtk")
    for name in "a.json", "a.rtk":
        render(name, "a.png", width=200, backend="interp")
        pixels = np.asarray(Image.open("a.png").convert("RGB"))
        assert all((pixels == colour).all(axis=2).sum() > 200 for colour in wanted)
    with pytest.raises(RetickError, match="a log holds none; draw the model"):
        render("a.rtl", "a.png", colour="color", backend="interp")


def test_a_type_that_dies_out_is_plotted_as_zero():
    simulation = rc.Simulation(threads=1)
    cell = simulation.add_cell(rc.CellInit(cell_type=3))
    subject = subject_of(simulation.engine)
    assert subject.totals()["cells.type_3"] == 1
    simulation.remove_cell(cell)
    assert subject.totals()["cells.type_3"] == 0


def test_render_takes_what_a_colonys_build_returns(tmp_path):
    controller = load("growth", backend="interp", threads=1)
    pictures = set()
    for source in controller, controller.simulation, controller.simulation.engine:
        render(source, tmp_path / "a.png", width=200)
        pictures.add((tmp_path / "a.png").read_bytes())
    assert len(pictures) == 1
    with pytest.raises(RetickError, match="give the name of a file"):
        render(None, tmp_path / "a.png")
