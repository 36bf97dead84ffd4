"""Times CellModeller2 for `test_colony.py`, in a Python of its own.

It takes a file of cells and a dt. For each line that it reads, it makes the colony afresh, grows
and relaxes it once, and writes the seconds and the solver's iterations. Last it saves the centres.
"""

import sys
import time

import cellmodeller2 as peer
import numpy as np


def build(cells):
    simulation = peer.Simulation()
    for position, direction, length, rate in cells:
        cell = peer.CellInit()
        cell.position, cell.direction = peer.Vec3(*position), peer.Vec3(*direction)
        cell.length, cell.growth_rate = length, rate
        simulation.add_cell(cell)
    return simulation


def main(path, dt):
    with np.load(path) as saved:
        names = ("position", "direction", "length", "growth_rate")
        cells = list(zip(*(saved[name].tolist() for name in names), strict=True))
    for _ in sys.stdin:
        simulation = build(cells)
        start = time.perf_counter()
        simulation.step(float(dt))
        result = simulation.relax_cell_mechanics()
        print(time.perf_counter() - start, result.report.iterations, flush=True)
    centres = [cell.position for cell in simulation.cells()]
    np.savez(path, position=[(centre.x, centre.y, centre.z) for centre in centres])


if __name__ == "__main__":
    main(*sys.argv[1:])
