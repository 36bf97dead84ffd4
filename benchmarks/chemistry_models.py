"""Chemistry workloads, for any package with MicroSimulator's API.

Run as a script, it serves CellModeller2: each line of input times a round, and is answered with its
seconds and with sums of the levels and the species.
"""

import random
import sys
import time

STEPS, DT = 10, 0.05

# The grid's shape and integrator, and the number of cells.
WORKLOADS = {
    "ring of 3 species, 20k cells": (None, None, 20_000),
    "Euler, 80x80x8x2 levels": ((80, 80, 8), "FORWARD_EULER", 0),
    "Crank-Nicolson, 80x80x8x2 levels": ((80, 80, 8), "CRANK_NICOLSON", 0),
    "coupled Euler, 20k cells": ((80, 80, 8), "FORWARD_EULER", 20_000),
}


def build(api, name, **options):
    shape, integration, count = WORKLOADS[name]
    simulation, rates, rng = (
        api.Simulation(species_count=3, **options),
        api.RatePlanBuilder(),
        random.Random(1),
    )
    levels = [rates.species(index) for index in range(3)]
    ring = [20 / (1 + levels[index - 1] ** 2.5) - 0.5 * levels[index] for index in range(3)]
    if shape is None:
        simulation.set_species_rate_plan(rates.species_plan(3, tuple(ring)))
    else:
        spec = api.SignalGridSpec()
        spec.signal_count, spec.diffusion, spec.advection = 2, [10, 30], [api.Vec3()] * 2
        spec.shape.x, spec.shape.y, spec.shape.z = shape
        spec.origin, spec.spacing = api.Vec3(-160, -160, -16), api.Vec3(4, 4, 4)
        spec.integration = getattr(api.SignalIntegrationKind, integration)
        simulation.configure_signal_grid(spec, [rng.uniform(1, 2) for _ in range(spec.level_count)])
        leaks = [0.1 * rates.cell_surface_area() * (levels[i] - rates.signal(i)) for i in range(2)]
        ring[:2] = [ring[i] - leaks[i] / rates.cell_volume() for i in range(2)]
        simulation.set_coupled_rate_plan(rates.coupled_plan(3, 2, tuple(ring), tuple(leaks)))
    for _ in range(count):
        cell = api.CellInit()
        cell.position = api.Vec3(rng.uniform(-140, 140), rng.uniform(-140, 140), 0.5)
        cell.growth_rate, cell.species = 0.1, [rng.uniform(0, 5) for _ in range(3)]
        simulation.add_cell(cell)
    return simulation


def timed_round(simulation):
    began = time.perf_counter()
    for _ in range(STEPS):
        simulation.step(DT)
    seconds = (time.perf_counter() - began) / STEPS
    levels = simulation.signal_levels if simulation.has_signal_grid else []
    species = sum(sum(cell.species) for cell in simulation.cells())
    return seconds, sum(level * level for level in levels), species


if __name__ == "__main__":
    import cellmodeller2

    served = build(cellmodeller2, sys.argv[1])
    for _ in sys.stdin:
        print(*timed_round(served), flush=True)
