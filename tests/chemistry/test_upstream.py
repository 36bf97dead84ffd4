"""Up to version 7, CellModeller2 stopped an implicit solve sooner. That is all the difference."""

import json

import numpy as np
import pytest

from retick_colony import load_checkpoint
from tests.chemistry.oracle import transport
from tests.controllers.models import saved, signed

STEPS, DT = 10, 0.05


def with_threshold(simulation, threshold, path):
    """A copy whose solves stop at this residual."""
    document = saved(simulation, path)
    solver = document["simulation"]["signal_grid"]["spec"]["solver"]
    solver.update(absolute_tolerance=threshold, relative_tolerance=0.0)
    path.write_text(json.dumps(signed(document)))
    return load_checkpoint(path)


def by_the_old_rule(simulation, path):
    """The levels after solves that stop at absolute + relative * RMS(right-hand side)."""
    solver, (matrix, vector) = simulation.signal_grid.solver, transport(simulation.signal_grid, 0)
    for _ in range(STEPS):
        exact = with_threshold(simulation, 1e-12, path)
        exact.step(DT)
        levels = np.array(exact.signal_levels)
        right = levels - DT / 2 * (matrix @ levels + vector)
        relative = solver.relative_tolerance * float(np.sqrt(np.mean(right**2)))
        simulation = with_threshold(simulation, solver.absolute_tolerance + relative, path)
        simulation.step(DT)
    return np.array(simulation.signal_levels)


@pytest.mark.parametrize("version", [5, 7])
def test_the_old_threshold_gives_the_old_levels_and_ours_truer_ones(shared, version, tmp_path):
    start = shared / f"data/microsimulator/checkpoints/v{version}_all_features.json"
    after = json.loads(start.with_suffix(f".after{STEPS}.json").read_text())
    theirs = np.array(after["simulation"]["signal_grid"]["levels"])
    ours, path = load_checkpoint(start), tmp_path / "a.json"
    old, exact = by_the_old_rule(ours, path), with_threshold(ours, 1e-12, path)
    for simulation in (ours, exact) * STEPS:
        simulation.step(DT)

    def gap(a, b):
        return np.abs(np.subtract(a, b)).max()

    assert max(gap(old, theirs), gap(ours.signal_levels, exact.signal_levels)) < 1e-6
    assert gap(ours.signal_levels, theirs) > 5e-6
