"""Writes CellModeller models for the tests."""

from pathlib import Path
from textwrap import dedent

TEMPLATE = """\
import random

import numpy
from CellModeller.Biophysics.BacterialModels.CLBacterium import CLBacterium
from CellModeller.Integration.CLCrankNicIntegrator import CLCrankNicIntegrator
from CellModeller.Integration.CLEulerIntegrator import CLEulerIntegrator
from CellModeller.Integration.CLEulerSigIntegrator import CLEulerSigIntegrator
from CellModeller.Regulation.ModuleRegulator import ModuleRegulator
from CellModeller.Signalling.GridDiffusion import GridDiffusion


def setup(sim):
    rods = CLBacterium(sim, {options})
    sim.init(rods, ModuleRegulator(sim), None, None)
    populate(sim, rods)


def populate(sim, rods):
    sim.addCell()


def init(rod):
    rod.growthRate = 2.0
    rod.limit = 2.5 + random.uniform(0, 0.5)


def update(rods):
    for rod in rods.values():
        if rod.volume > rod.limit:
            rod.divideFlag = True


def divide(mother, *daughters):
    for rod in daughters:
        rod.limit = 2.5 + random.uniform(0, 0.5)

"""

CLOSED_BOX = """
def populate(sim, rods):
    for x, y in (1, 0), (-1, 0), (0, 1), (0, -1):
        rods.addPlane((10 * x, 10 * y, 0), (-x, -y, 0), 1)
    sim.addCell()
"""

# It uses all of the interface that CellModeller's examples do, but for pickles.
EVERYTHING = """
from CellModeller.GUI import Renderers

steps = 0
births = {}
own = random.Random(1), numpy.random.default_rng(2), numpy.random.RandomState(3)


def setup(sim):
    rods = CLBacterium(sim, max_cells=2, max_planes=1, gamma=20, cgs_tol=1e-3, compNeighbours=True)
    rods.addPlane((0, 0, -1), (0, 0, 1), 1.0)
    rods.addPlane((0, 0, 1), (0, 0, -1), 0.2)
    grid = GridDiffusion(sim, 1, (8, 8, 4), (2, 2, 2), (-7, -7, -3), [10.0])
    solver = CLCrankNicIntegrator(sim, 1, 2, 2, grid, boundcond="reflect")
    sim.init(rods, ModuleRegulator(sim, sim.moduleName), grid, solver)
    rods.addSphere((0, 0, 0), 12, 1.0, -1)
    sim.addRenderer(Renderers.GLBacteriumRenderer(sim))
    sim.addRenderer(Renderers.GLGridRenderer(grid, solver))
    sim.addCell(cellType=0, pos=(-2, 0, 0), dir=(0, 1, 0), length=2.0, rad=0.4)
    sim.addCell(cellType=1, pos=(1, 0, 0))
    sim.pickleSteps, sim.saveOutput, sim.dt = 5, sim.is_gui, 0.05


def init(rod):
    rod.growthRate, rod.limit, rod.marks = 2.0, 2.5, {1: {"founder"}}
    rod.species[:] = [1, 0]
    rod.signals[:] = [0]


def specRateCL():
    return "rates[0] = cellType == 0 ? 1.f : 0.f; rates[1] = signals[0] * area / volume;"


def sigRateCL():
    return "rates[0] = species[0] / gridVolume;"


def update(rods):
    global steps
    steps += 1
    for id, rod in rods.items():
        rod.color = numpy.clip(rod.species[:1] * rod.signals[0] + rod.strainRate, 0, 1)
        rod.species[1] += random.gauss(0, 0.01) + 0.01 * (rod.vel[0] + rod.time + rod.ends[0][1])
        rod.growthRate = numpy.float32(2) / (1 + 0.1 * rod.cts + 0.01 * (steps % 7 + len(births)))
        for other in rod.neighbours:
            if numpy.random.random() < rods[other].effGrowth / rod.cellAge:
                rod.cellType = rods[other].cellType
        rod.divideFlag = rod.volume > rod.limit


def divide(mother, *daughters):
    for rod in daughters:
        births[rod.id] = steps
        rod.limit = rod.length + 1.5 + 0.1 * numpy.random.normal()
        rod.limit += 0.01 * (own[0].gauss(0, 1) + own[1].normal() + own[2].normal())
        rod.marks[1].add(mother.id)
"""


def write(text="", options="jitter_z=False", name="model.py"):
    """A growing colony, in which `text` replaces any of the functions."""
    Path(name).write_text(TEMPLATE.format(options=options) + dedent(text))
    return name
