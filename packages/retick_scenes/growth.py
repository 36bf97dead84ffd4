"""One rod-shaped cell that grows and divides into a flat colony."""

from typing import Any

import retick_colony as rc

dt = 0.025

DIVISION = rc.UniformLengthDivision(2.5, 3.0, jitter_z=False)


def regulate(step: rc.ControllerStep) -> rc.StepPlan:
    return rc.StepPlan(divisions=DIVISION.due(step))


MODEL: dict[str, Any] = {
    "model_id": "growth",
    "model_version": 1,
    "regulate": regulate,
    "on_division": DIVISION.on_division,
}


def build(context: rc.ModelContext) -> rc.NativeController:
    founder = rc.CellInit(growth_rate=context.parameter("growth_rate", 1.5))
    yielding = context.parameter("yielding", False)
    colony, state = context.simulation(), dict[str, Any]()
    DIVISION.initialize_founders(colony, state, context.rng, [founder])
    return rc.NativeController(
        colony,
        rng=context.rng,
        state=state,
        mechanics=rc.MechanicsConfig(passes=2),
        growth=rc.YieldingGrowth() if yielding else None,
        **MODEL,
    )


def resume(context: rc.ModelContext, checkpoint: rc.CheckpointBundle) -> rc.NativeController:
    return rc.NativeController.from_checkpoint(checkpoint, **MODEL)
