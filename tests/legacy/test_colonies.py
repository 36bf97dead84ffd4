"""Five seeds give CellModeller's colonies. The figures are the means of its own runs."""

import math

import numpy as np
import pytest

from retick_runner import start
from tests.legacy.models import CLOSED_BOX, write


def grown(seed, options="jitter_z=False", dt=0.025, cells=1000):
    run = start(write(options=options), seed=seed, dt=dt, threads=1)
    run.stop_cell_count = cells
    return run.step(2000), run.simulation


def gyration(simulation):
    return math.sqrt(simulation.column("position").astype(float).var(axis=0).sum())


def segments(simulation):
    centre, axis = (
        simulation.column(name)[:, :2].astype(float) for name in ("position", "direction")
    )
    half = axis * simulation.column("length")[:, None] / 2
    return centre - half, centre + half


def gaps(simulation):
    """Between the surfaces of each pair of nearby cells of a flat colony."""
    starts, ends = segments(simulation)
    centres = (starts + ends) / 2
    near = np.linalg.norm(centres[:, None] - centres, axis=2) < 5
    i, j = np.nonzero(np.triu(near, 1))

    def from_segment(point, start, end):
        along = end - start
        share = np.clip(((point - start) * along).sum(1) / (along * along).sum(1), 0, 1)
        return np.linalg.norm(start + share[:, None] * along - point, axis=1)

    def straddles(a, b):
        (x, y), one, other = (ends[a] - starts[a]).T, starts[b] - starts[a], ends[b] - starts[a]
        return (x * one[:, 1] - y * one[:, 0]) * (x * other[:, 1] - y * other[:, 0]) < 0

    apart = [
        from_segment(p[a], starts[b], ends[b]) for p in (starts, ends) for a, b in ((i, j), (j, i))
    ]
    return np.where(straddles(i, j) & straddles(j, i), 0, np.min(apart, axis=0)) - 1


def hull_area(points, margin):
    def chain(ordered):
        kept = []
        for x, y in ordered:
            while len(kept) > 1:
                (ax, ay), (bx, by) = kept[-2:]
                if (bx - ax) * (y - ay) > (by - ay) * (x - ax):
                    break
                kept.pop()
            kept.append((x, y))
        return kept[:-1]

    ordered = sorted(points.tolist())
    hull = np.array(chain(ordered) + chain(ordered[::-1]))
    after = np.roll(hull, -1, axis=0)
    area = (hull[:, 0] * after[:, 1] - hull[:, 1] * after[:, 0]).sum() / 2
    return area + np.linalg.norm(after - hull, axis=1).sum() * margin + math.pi * margin**2


def statistics(steps, simulation):
    centres, lengths, gap = (
        simulation.column("position"),
        simulation.column("length"),
        gaps(simulation),
    )
    x, y, _ = simulation.column("direction").T
    near = np.linalg.norm(centres[:, None] - centres, axis=2) <= 3
    hull = hull_area(np.concatenate(segments(simulation)), 0.5)
    return {
        "steps": steps,
        "radius_of_gyration": gyration(simulation),
        "mean_length": lengths.mean(),
        "packing_hull": (lengths + math.pi / 4).sum() / hull,
        "overlap_mean": -gap[gap < 0].mean(),
        "overlap_max": -gap.min(),
        "neighbours_0p1": 2 * (gap < 0.1).sum() / len(lengths),
        "nematic_local_r3": np.abs(near @ (x + 1j * y) ** 2 / near.sum(1)).mean(),
        "max_abs_z": np.abs(centres[:, 2]).max(),
    }


BANDS = {
    "steps": (318.3, 4),
    "radius_of_gyration": (19.29, 0.2),
    "mean_length": (1.408, 0.04),
    "packing_hull": (0.852, 0.02),
    "overlap_mean": (0.0159, 0.003),
    "overlap_max": (0.101, 0.025),
    "neighbours_0p1": (5.523, 0.05),
    "nematic_local_r3": (0.530, 0.04),
    "max_abs_z": (0, 0),
}


def test_a_flat_colony_of_a_thousand_cells_is_within_every_band():
    found = [statistics(*grown(seed)) for seed in range(1, 6)]
    means = {name: np.mean([each[name] for each in found]) for name in BANDS}
    assert means == {name: pytest.approx(mean, abs=band) for name, (mean, band) in BANDS.items()}


@pytest.mark.parametrize("gamma", [10, 100])
def test_a_closed_box_stops_growing(gamma):
    with start(write(CLOSED_BOX, f"jitter_z=False, gamma={gamma}"), seed=1, threads=1) as run:
        run.step(1000)
        assert 170 <= run.simulation.cell_count <= 230
        assert -gaps(run.simulation).min() < 0.5
