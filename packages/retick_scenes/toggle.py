"""A genetic toggle switch: noise tips each lineage to one of two genes, and it stays there."""

from typing import Any

import numpy as np

import retick as rt
import retick_colony as rc

dt = 0.025

SYNTHESIS, DECAY, NOISE = 30.0, 3.0, 0.3
DIVISION = rc.UniformLengthDivision(2.5, 3.0, jitter_z=False)


@rt.function
def rates(cell: rc.RateCell) -> tuple[float, float]:
    """Each protein represses the other's gene. The engine adds dilution by growth."""
    red, green = cell.species[0], cell.species[1]
    return (
        SYNTHESIS / (1.0 + green * green) - DECAY * red,
        SYNTHESIS / (1.0 + red * red) - DECAY * green,
    )


def regulate(step: rc.ControllerStep) -> rc.StepPlan:
    cells = step.columns
    # Seeded from the controller's stream, so that a checkpoint holds all the randomness.
    noise = np.random.default_rng(step.rng.getrandbits(64)).random(cells.species.shape) - 0.5
    levels = cells.species * (1 + NOISE * noise)
    is_green = levels[:, 1] > levels[:, 0]
    update = rc.ColumnUpdate(cells.id, species=levels, cell_type=is_green.astype(int))
    return rc.StepPlan(updates=update, divisions=DIVISION.due(step))


MODEL: dict[str, Any] = {
    "model_id": "toggle",
    "model_version": 1,
    "regulate": regulate,
    "on_division": DIVISION.on_division,
}


def build(context: rc.ModelContext) -> rc.NativeController:
    count = context.parameter("count", 6, lowest=1)
    colony, state = context.simulation(species_count=2), dict[str, Any]()
    colony.set_species_rate_plan(rates)
    founders = [
        rc.CellInit(position=(0, 1.5 * row - 0.75 * (count - 1), 0)) for row in range(count)
    ]
    DIVISION.initialize_founders(colony, state, context.rng, founders)
    return rc.NativeController(
        colony,
        rng=context.rng,
        state=state,
        mechanics=rc.MechanicsConfig(passes=2),
        channel_metadata=rc.ChannelMetadata(species=("red", "green")),
        **MODEL,
    )


def resume(context: rc.ModelContext, checkpoint: rc.CheckpointBundle) -> rc.NativeController:
    return rc.NativeController.from_checkpoint(checkpoint, **MODEL)
