"""A trap beside a channel, whose flow brings food and washes away the cells that spill out."""

from typing import Any

import numpy as np

import retick as rt
import retick_colony as rc

dt = 0.025

# The trap lies below y = 0, and the channel runs along x above it.
HALF_WIDTH, DEPTH, CHANNEL, END = 9.0, 14.0, 10.0, 24.0
SPACING = 2.0
DIVISION = rc.UniformLengthDivision(2.5, 3.0, jitter_z=False)


@rt.function
def rates(cell: rc.RateCell) -> tuple[tuple[float], tuple[float]]:
    """A cell's store follows the food around it, which it eats."""
    food = cell.signals[0]
    return (10.0 * (food - cell.species[0]),), (-0.3 * food * cell.volume,)


def regulate(step: rc.ControllerStep) -> rc.StepPlan:
    cells, due = step.columns, DIVISION.due(step)
    store = cells.species[:, 0]
    washed_out = cells.id[np.abs(cells.position[:, 0]) > END - 2 * SPACING]
    DIVISION.forget(step, washed_out)
    return rc.StepPlan(
        updates=rc.ColumnUpdate(cells.id, growth_rate=1.5 * store / (0.3 + store)),
        divisions=due[~np.isin(due, washed_out)],
        removals=washed_out,
    )


MODEL: dict[str, Any] = {
    "model_id": "trap",
    "model_version": 1,
    "regulate": regulate,
    "on_division": DIVISION.on_division,
}


def add_medium(colony: rc.Simulation, speed: float) -> None:
    """Food on a grid whose sites in the walls are solid, with a parabolic flow in the channel."""
    xs = np.arange(-END, END + 1, SPACING)
    ys = np.arange(-DEPTH - 1, CHANNEL + 2, SPACING)
    in_channel = (ys > 0) & (ys < CHANNEL)
    in_trap = (np.abs(xs) < HALF_WIDTH)[:, None] & (ys > -DEPTH) & (ys < 0)
    fluid = in_channel | in_trap
    profile = np.where(in_channel, 4 * speed * ys * (CHANNEL - ys) / (CHANNEL * CHANNEL), 0)
    fresh = rc.GridBoundary(kind=rc.GridBoundaryKind.FIXED, values=[1])
    grid = rc.SignalGridSpec(
        signal_count=1,
        shape=(len(xs), len(ys), 1),
        origin=(xs[0], ys[0], 0),
        spacing=(SPACING, SPACING, 1),
        diffusion=[15],
        advection=[(0, 0, 0)],
        obstacles=~fluid,
        velocity_field=rc.SignalGridVelocityField(
            x_faces=np.tile(profile, len(xs) + 1),
            y_faces=np.zeros(len(xs) * (len(ys) + 1)),
            z_faces=np.zeros(fluid.size * 2),
        ),
        x_lower=fresh,
        x_upper=fresh,
    )
    colony.configure_signal_grid(grid, fluid.ravel().astype(float))


def add_walls(colony: rc.Simulation) -> None:
    colony.add_plane_constraint(rc.PlaneConstraintInit(point=(0, -DEPTH, 0)))
    roof = rc.PlaneConstraintInit(point=(0, CHANNEL, 0), inward_normal=(0, -1, 0))
    colony.add_plane_constraint(roof)
    for side in (-1, 1):
        centre = (side * (HALF_WIDTH + END), -DEPTH, 0)
        colony.add_box_constraint(
            rc.BoxConstraintInit(center=centre, half_extents=(END, DEPTH, END))
        )


def build(context: rc.ModelContext) -> rc.NativeController:
    colony, state = context.simulation(species_count=1), dict[str, Any]()
    add_medium(colony, context.parameter("speed", 20.0, lowest=0))
    add_walls(colony)
    colony.set_coupled_rate_plan(rates)
    places = [(-4, -9, 0), (4, -7, 0), (0, -3, 0), (-8, 3, 0)]
    founders = [rc.CellInit(position=place, direction=(1, 2, 0), species=[1]) for place in places]
    DIVISION.initialize_founders(colony, state, context.rng, founders)
    return rc.NativeController(
        colony,
        rng=context.rng,
        state=state,
        mechanics=rc.MechanicsConfig(flow_drift=True),
        growth=rc.YieldingGrowth(),
        channel_metadata=rc.ChannelMetadata(species=("store",), signals=("food",)),
        **MODEL,
    )


def resume(context: rc.ModelContext, checkpoint: rc.CheckpointBundle) -> rc.NativeController:
    return rc.NativeController.from_checkpoint(checkpoint, **MODEL)
