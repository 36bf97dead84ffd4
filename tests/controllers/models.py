"""Small colonies for the tests, and an encoder of checkpoints that shares nothing with ours."""

import hashlib
import json
import random

import retick_colony as rc

NAME = {"model_id": "test", "model_version": 1}


def colony(count=3, species=0, **fields):
    simulation = rc.Simulation(species_count=species)
    for row in range(count):
        simulation.add_cell(rc.CellInit(position=(0, 3 * row, 0), **fields))
    return simulation


def controller(simulation=None, seed=1, **options):
    simulation = simulation or colony()
    return rc.NativeController(simulation, rng=random.Random(seed), **NAME, **options)


def everything():
    """A colony that uses each part of version 9."""
    simulation = rc.Simulation(species_count=2)
    wall = rc.GridBoundary(kind=rc.GridBoundaryKind.FIXED, values=[0.25])
    grid = rc.SignalGridSpec(
        signal_count=1,
        shape=(3, 2, 1),
        origin=(-8, -4, 0),
        spacing=(8, 8, 1),
        diffusion=[0.3],
        advection=[(0, 0, 0)],
        x_lower=wall,
        integration=rc.SignalIntegrationKind.CRANK_NICOLSON,
        reaction=rc.SignalGridAffineReaction(source_rates=[0.1] * 6, loss_rates=[0.2] * 6),
        obstacles=[0] * 6,
        velocity_field=rc.SignalGridVelocityField(
            x_faces=[0.5] * 6 + [0] * 2, y_faces=[0] * 9, z_faces=[0] * 12
        ),
    )
    simulation.configure_signal_grid(grid, [0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    plan = rc.RatePlanBuilder()
    simulation.set_species_rate_plan(plan.species_plan(2, (plan.species(1) * 0.1,) * 2))
    outputs = (plan.signal(0), plan.constant(0.5))
    simulation.set_coupled_rate_plan(plan.coupled_plan(2, 1, outputs, (plan.species(0),)))
    for y in (-1, 1, 2.5):
        cell = rc.CellInit(position=(0.1, y, 0), direction=(3, 1, 0), species=[0.1, y + 1])
        simulation.add_cell(cell)
    simulation.divide(1, 0.4)
    simulation.remove_cell(5)
    simulation.set_cell_fixed(2, True)
    simulation.add_plane_constraint(rc.PlaneConstraintInit(point=(0, -4, 0)))
    inside = {"allowed_region": rc.ConstraintRegion.INSIDE}
    simulation.add_sphere_constraint(rc.SphereConstraintInit(radius=20, **inside))
    simulation.add_box_constraint(rc.BoxConstraintInit(center=(9, 9, 0)))
    simulation.add_cylinder_constraint(
        rc.CylinderConstraintInit(radius=30, half_height=5, **inside)
    )
    simulation.step(0.1)
    return simulation


def digest(value):
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()


def signed(document):
    parts = [name for name in ("simulation", "controller", "channel_metadata") if name in document]
    integrity = {"algorithm": "sha256", **{name: digest(document[name]) for name in parts}}
    return {**document, "integrity": integrity}


def saved(simulation, path, **options):
    rc.save_checkpoint(simulation, path, **options)
    return json.loads(path.read_text())
