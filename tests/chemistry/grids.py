"""Grids and colonies for the tests."""

import numpy as np

from retick_colony import (
    CellInit,
    GridBoundary,
    GridBoundaryKind,
    RatePlanBuilder,
    SignalGridAffineReaction,
    SignalGridSpec,
    SignalGridVelocityField,
    SignalIntegrationKind,
    SignalSolveParameters,
    Simulation,
)

EULER, CRANK_NICOLSON, BACKWARD = SignalIntegrationKind
NO_FLUX, PERIODIC, FIXED = GridBoundaryKind


def plain(shape, diffusion=(1.0,), **fields):
    fields.setdefault("advection", [(0, 0, 0)] * len(diffusion))
    return SignalGridSpec(signal_count=len(diffusion), shape=shape, diffusion=diffusion, **fields)


def sides(axes, kind, values=()):
    boundary = GridBoundary(kind=kind, values=values)
    return {f"{axis}_{end}": boundary for axis in axes for end in ("lower", "upper")}


def field_of(faces):
    return SignalGridVelocityField(x_faces=faces[0], y_faces=faces[1], z_faces=faces[2])


def holding(spec, levels=(), species_count=0, **options):
    simulation = Simulation(species_count=species_count, **options)
    simulation.configure_signal_grid(spec, levels)
    return simulation


def random_grid(seed):
    """A spec that draws on every feature, and levels for it."""
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 3, 5, 6], 3)
    spec = plain(
        shape,
        rng.uniform(0, 1, 2),
        origin=rng.uniform(-3, 3, 3),
        spacing=rng.uniform(0.8, 2, 3),
        integration=list(SignalIntegrationKind)[seed % 3],
        solver=SignalSolveParameters(relative_tolerance=1e-6),
    )
    solid = rng.random(shape) < (0.2 if rng.random() < 0.5 else 0)
    spec.obstacles = solid if solid.any() else []
    faces = []
    for axis, name in enumerate("xyz"):
        kinds = [PERIODIC] * 2 if rng.random() < 0.3 else rng.choice([NO_FLUX, FIXED], 2)
        for end, kind in zip(("lower", "upper"), kinds, strict=True):
            values = rng.uniform(0, 2, 2) if kind is FIXED else ()
            setattr(spec, f"{name}_{end}", GridBoundary(kind=kind, values=values))
        along = np.moveaxis(solid, axis, 0)
        flow = rng.uniform(-1, 1, (len(along) + 1, *along.shape[1:]))
        flow[:-1][along] = flow[1:][along] = 0
        flow[[0, -1]] *= np.reshape([kind is not NO_FLUX for kind in kinds], (2, 1, 1))
        if kinds[0] is PERIODIC:
            flow[0] = flow[-1] = flow[0] * ~along[-1]
        faces.append(np.moveaxis(flow, 0, axis))
    if rng.random() < 0.5:
        spec.velocity_field = field_of(faces)
    else:
        spec.advection = rng.uniform(-1, 1, (2, 3))
    source, loss, levels = rng.uniform(0, 2, (3, 2, *shape)).astype(np.float32) * ~solid
    if rng.random() < 0.5:
        spec.reaction = SignalGridAffineReaction(source_rates=source, loss_rates=loss)
    return spec, levels.reshape(2, -1)


def exchange_plan():
    """One species, which trades with signal 0, and a secretion of signal 1 by cell type."""
    rates = RatePlanBuilder()
    uptake = 0.01 * (rates.signal(0) - rates.species(0)) * rates.cell_surface_area()
    return rates.coupled_plan(1, 2, [uptake / rates.cell_volume()], [-uptake, rates.cell_type()])


def busy(integration=CRANK_NICOLSON, count=600, **options):
    """Cells in a channel with an obstacle, a flow and a reaction: every routine has work."""
    rng = np.random.default_rng(3)
    shape = (13, 11, 3)
    solid = np.zeros(shape, bool)
    solid[:, 0] = True
    faces = [np.zeros(np.add(shape, np.eye(3, dtype=int)[axis])) for axis in range(3)]
    faces[0][:, 1:] = np.linspace(0.2, 2, 10)[:, None]
    source, loss, levels = rng.uniform(1, 2, (3, 2, *shape)) * ~solid
    spec = plain(
        shape,
        (1.5, 0.4),
        spacing=(3, 3, 2),
        obstacles=solid,
        velocity_field=field_of(faces),
        reaction=SignalGridAffineReaction(source_rates=source, loss_rates=loss),
        integration=integration,
        **sides("x", PERIODIC),
        **sides("z", FIXED, (1, 0)),
    )
    simulation = holding(spec, levels, 1, **options)
    simulation.set_coupled_rate_plan(exchange_plan())
    for index, position in enumerate(rng.uniform((0, 1, 0), (30, 29, 4), (count, 3))):
        direction = rng.normal(size=3)
        simulation.add_cell(CellInit(position=position, direction=direction, cell_type=index % 3))
    return simulation
