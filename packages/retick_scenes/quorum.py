"""Quorum sensing: cells share a signal, and all light up once there are enough of them."""

from typing import Any

import numpy as np

import retick as rt
import retick_colony as rc

dt = 0.025

DISH_RADIUS, SPACING, SITES = 36.0, 4.0, 21
THRESHOLD = 0.25
DIVISION = rc.UniformLengthDivision(2.5, 3.0, jitter_z=False)


@rt.function
def rates(cell: rc.RateCell) -> tuple[tuple[float], tuple[float]]:
    """The signal turns on its own secretion, and a green protein."""
    sensed = cell.signals[0] / THRESHOLD
    square = sensed * sensed
    on = square * square / (1.0 + square * square)
    return (4.0 * on - cell.species[0],), ((0.5 + 4.0 * on) * cell.volume,)


def regulate(step: rc.ControllerStep) -> rc.StepPlan:
    """Cells that reach the rim of the dish are taken away."""
    cells, due = step.columns, DIVISION.due(step)
    x, y = cells.position[:, 0], cells.position[:, 1]
    lost = cells.id[x * x + y * y > DISH_RADIUS * DISH_RADIUS]
    DIVISION.forget(step, lost)
    return rc.StepPlan(divisions=due[~np.isin(due, lost)], removals=lost)


MODEL: dict[str, Any] = {
    "model_id": "quorum",
    "model_version": 1,
    "regulate": regulate,
    "on_division": DIVISION.on_division,
}


def build(context: rc.ModelContext) -> rc.NativeController:
    corner, sites = -SPACING * (SITES - 1) / 2, SITES * SITES
    grid = rc.SignalGridSpec(
        signal_count=1,
        shape=(SITES, SITES, 1),
        origin=(corner, corner, 0),
        spacing=(SPACING, SPACING, 1),
        diffusion=[context.parameter("diffusion", 40.0, lowest=0)],
        advection=[(0, 0, 0)],
        reaction=rc.SignalGridAffineReaction(source_rates=[0] * sites, loss_rates=[1] * sites),
        integration=rc.SignalIntegrationKind.BACKWARD_EULER,
    )
    colony, state = context.simulation(species_count=1), dict[str, Any]()
    colony.configure_signal_grid(grid)
    colony.set_coupled_rate_plan(rates)
    DIVISION.initialize_founders(colony, state, context.rng, [rc.CellInit(growth_rate=1.2)])
    return rc.NativeController(
        colony,
        rng=context.rng,
        state=state,
        mechanics=rc.MechanicsConfig(passes=2),
        channel_metadata=rc.ChannelMetadata(species=("GFP",), signals=("AHL",)),
        **MODEL,
    )


def resume(context: rc.ModelContext, checkpoint: rc.CheckpointBundle) -> rc.NativeController:
    return rc.NativeController.from_checkpoint(checkpoint, **MODEL)
