"""Colonies for tests and benchmarks, grown or scattered through the bulk calls."""

import numpy as np

from retick_colony import PlaneConstraintInit, Simulation


class Culture:
    """One founder whose descendants halve at lengths drawn from `sizes`, and turn a little.

    The defaults are the numbers of CellModeller's first example.
    """

    def __init__(self, simulation=None, *, seed=1, rate=2, sizes=(2.5, 3.0), jitter_z=False):
        self.simulation = simulation or Simulation(threads=1)
        self.rng, self.sizes, self.jitter_z = np.random.default_rng(seed), sizes, jitter_z
        if not self.simulation.cell_count:
            self.simulation.add_cells(growth_rate=rate)
        self.targets = self.rng.uniform(*sizes, self.simulation.cell_count)

    def divide(self):
        simulation = self.simulation
        slots = np.flatnonzero(simulation.column("length") > self.targets)
        if not len(slots):
            return
        daughters = np.concatenate(simulation.divide_cells(simulation.column("id")[slots]))
        jitter = self.rng.uniform(-1e-3, 1e-3, (len(daughters), 3)) * (1, 1, self.jitter_z)
        directions = simulation.column("direction")[simulation.slots(daughters)]
        simulation.update_cells(daughters, direction=directions + jitter)
        self.targets[slots] = self.rng.uniform(*self.sizes, len(slots))
        self.targets = np.append(self.targets, self.rng.uniform(*self.sizes, len(slots)))

    def step(self, dt=0.025, **yielding):
        """One tick: of free growth and one pass, or given any keyword, of yielding growth."""
        with self.simulation.transaction():
            self.divide()
            if yielding:
                return self.simulation.step_yielding(dt, **yielding)
            self.simulation.step(dt)
            return self.simulation.relax_cell_mechanics()

    def grow_to(self, count, dt=0.025, **yielding):
        while self.simulation.cell_count < count:
            self.step(dt, **yielding)
        return self.simulation


def scatter(count, side, *, seed=0, flat=False, simulation=None, fixed=0.0):
    """Cells of many sizes at random in a square or a cube, a third of them nearly along x."""
    rng, plane = np.random.default_rng(seed), (1, 1, not flat)
    directions = rng.normal(size=(count, 3))
    directions[::3, 0] = 40
    simulation = simulation or Simulation(threads=1)
    simulation.add_cells(
        position=rng.uniform(-side / 2, side / 2, (count, 3)) * plane,
        direction=directions * plane,
        length=rng.uniform(0, 4, count) * (rng.random(count) > 0.05),
        radius=rng.uniform(0.3, 0.6, count),
        fixed=rng.random(count) < fixed,
    )
    return simulation


def tile(simulation, copies, into):
    """Add copies of a flat colony side by side, apart, in an order that is random in space."""
    cells = simulation.export_state().cells
    across = int(np.ceil(np.sqrt(copies)))
    pitch = np.ptp(cells["position"], axis=0).max() + 10
    shifts = np.array([(k % across, k // across, 0) for k in range(copies)]) * pitch
    order = np.random.default_rng(0).permutation(copies * simulation.cell_count)
    copy, slot = np.divmod(order, simulation.cell_count)
    into.add_cells(
        position=cells["position"][slot] + shifts[copy],
        direction=cells["direction"][slot],
        length=cells["length"][slot],
        growth_rate=cells["growth_rate"][slot],
    )
    return into


def add_walls(simulation, walls):
    for wall in walls:
        kind = type(wall).__name__.removesuffix("ConstraintInit").lower()
        getattr(simulation, f"add_{kind}_constraint")(wall)
    return simulation


def square(half_side):
    """Four planes around the origin."""
    normals = np.array([(1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
    return [PlaneConstraintInit(point=-half_side * each, inward_normal=each) for each in normals]
