"""A growing colony, written for CellModeller2."""

import cellmodeller2 as cm


def build(context):
    colony, state, founder = context.simulation(), {}, cm.CellInit()
    founder.growth_rate = 2.0
    division = cm.UniformLengthDivision(2.5, 3.0, jitter_z=False)
    division.initialize(state, context.rng, (colony.add_cell(founder),))
    return cm.NativeController(
        colony,
        model_id="rods",
        model_version=1,
        rng=context.rng,
        regulate=lambda step: cm.StepPlan(divisions=division.requests(step)),
        on_division=division.on_division,
        mechanics=cm.MechanicsConfig(),
        state=state,
    )
