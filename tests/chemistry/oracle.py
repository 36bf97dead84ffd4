"""The grid's rules in NumPy and binary64, with dense matrices and nothing of the engine's."""

import itertools

import numpy as np

from retick_colony import GridBoundaryKind, SignalIntegrationKind

SHARES = {
    SignalIntegrationKind.FORWARD_EULER: 0.0,
    SignalIntegrationKind.CRANK_NICOLSON: 0.5,
    SignalIntegrationKind.BACKWARD_EULER: 1.0,
}


def shape_of(spec):
    return spec.shape.x, spec.shape.y, spec.shape.z


def solid_of(spec):
    return np.array(spec.obstacles or np.zeros(spec.site_count), bool).reshape(shape_of(spec))


def faces_of(spec):
    field, shape = spec.velocity_field, np.array(shape_of(spec))
    lists = field.x_faces, field.y_faces, field.z_faces
    return [np.reshape(each, shape + np.eye(3, dtype=int)[k]) for k, each in enumerate(lists)]


def transport(spec, signal):
    """The matrix and the vector for which the rate of one signal is matrix @ levels + vector."""
    shape, solid, count = shape_of(spec), solid_of(spec), spec.site_count
    faces = spec.velocity_field and faces_of(spec)
    matrix, vector = np.zeros((count, count)), np.zeros(count)
    diffusion, advection = spec.diffusion[signal], spec.advection[signal]
    for row, site in enumerate(np.ndindex(shape)):
        for axis, side in itertools.product(range(3), (0, 1)):
            if shape[axis] == 1 or solid[site]:
                continue
            other, face = list(site), list(site)
            other[axis] += 2 * side - 1
            face[axis] += side
            h = spec.spacing[axis]
            outward = (faces[axis][tuple(face)] if faces else advection[axis]) * (2 * side - 1)
            inflow = diffusion / h**2 + max(-outward, 0) / h
            boundary = getattr(spec, "xyz"[axis] + ("_lower", "_upper")[side])
            if 0 <= other[axis] < shape[axis] or boundary.kind is GridBoundaryKind.PERIODIC:
                other[axis] %= shape[axis]
                if solid[tuple(other)]:
                    continue
                matrix[row, np.ravel_multi_index(other, shape)] += inflow
            elif boundary.kind is GridBoundaryKind.FIXED:
                vector[row] += inflow * boundary.values[signal]
            else:
                continue
            matrix[row, row] -= diffusion / h**2 + max(outward, 0) / h
    if spec.reaction:
        vector += np.reshape(spec.reaction.source_rates, (-1, count))[signal]
        matrix -= np.diag(np.reshape(spec.reaction.loss_rates, (-1, count))[signal])
    return matrix, vector


def advance(spec, levels, dt, sources=0.0, steps=1):
    """`levels` and `sources` are indexed by signal and site."""
    share, dt, result = SHARES[spec.integration], float(np.float32(dt)), []
    for signal, (now, added) in enumerate(zip(*np.broadcast_arrays(levels, sources), strict=True)):
        matrix, vector = transport(spec, signal)
        for _ in range(steps):
            right = now + dt * ((1 - share) * matrix @ now + vector + added)
            now = np.linalg.solve(np.eye(len(now)) - share * dt * matrix, right)
        result.append(now)
    return np.array(result)


def weights(spec, point):
    """A weight for each site."""
    shape, tents = shape_of(spec), []
    for axis, size in enumerate(shape):
        at = (point[axis] - spec.origin[axis]) / spec.spacing[axis] if size > 1 else 0
        tents.append(np.maximum(0, 1 - abs(np.arange(size) - at)))
    result = np.einsum("i,j,k->ijk", *tents) * ~solid_of(spec)
    if not result.any():
        return result.reshape(-1)
    kept = [np.unravel_index(result.argmax(), shape)]
    for site in kept:
        others = map(tuple, np.argwhere(result))
        kept += [o for o in others if o not in kept and np.abs(np.subtract(o, site)).sum() == 1]
    mask = np.zeros(shape)
    mask[tuple(np.transpose(kept))] = 1
    return (result * mask / (result * mask).sum()).reshape(-1)
