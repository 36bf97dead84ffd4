"""The colony's contacts and mechanics in float64: every pair is tried, and matrices are dense."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.linalg import norm

import retick_colony as colony

EPSILON = 1e-6


@dataclass
class Rod:
    id: int
    x: np.ndarray
    a: np.ndarray
    length: float
    r: float
    fixed: bool

    def at(self, u):
        return self.x + u * self.a

    def nearest(self, point):
        return self.at(np.clip((point - self.x) @ self.a, -self.length / 2, self.length / 2))


@dataclass
class Touch:
    point: np.ndarray
    normal: np.ndarray
    gap: float
    weight: float


def rods_of(simulation):
    return [
        Rod(c.id, np.array([*c.position]), np.array([*c.direction]), c.length, c.radius, c.fixed)
        for c in simulation.cells()
    ]


def closest(one, two):
    """The nearest points of two centrelines: an end and its foot, or two inner points."""
    found = []
    for side in (-0.5, 0.5):
        p, q = one.at(side * one.length), two.at(side * two.length)
        found += [(p, two.nearest(p)), (one.nearest(q), q)]
    (s, t), *_ = np.linalg.lstsq(np.column_stack([one.a, -two.a]), two.x - one.x)
    if abs(s) <= one.length / 2 and abs(t) <= two.length / 2:
        found.append((one.at(s), two.at(t)))
    return min(found, key=lambda pair: norm(pair[1] - pair[0]))


def pair_touches(one, two):
    """By ordinal, whether they are active or not."""
    k, middle = abs(one.a @ two.a), (two.x - one.x) @ one.a
    low = max(-one.length / 2, middle - k * two.length / 2)
    high = min(one.length / 2, middle + k * two.length / 2)
    if 1 - k * k <= 0.01 and min(one.length, two.length, high - low) > EPSILON:
        points, weight = [(one.at(u), two.nearest(one.at(u))) for u in (low, high)], 0.5**0.5
    else:
        points, weight = [closest(one, two)], 1.0
    touches = []
    for p, q in points:
        normal = q - p
        if norm(normal) <= EPSILON:
            normal = np.array([-one.a[1], one.a[0], 0])
            normal *= -1 if normal @ (two.x - one.x) < 0 else 1
        normal = normal / norm(normal)
        touches.append(Touch(p + one.r * normal, normal, norm(q - p) - one.r - two.r, weight))
    return touches


def cell_contacts(rods, margin=0.01, kept=()):
    """By (slot of the lower id, the other slot, ordinal)."""
    found = {}
    centres = np.array([rod.x for rod in rods])
    reaches = np.array([rod.length / 2 + rod.r for rod in rods])
    apart = norm(centres[:, None] - centres, axis=2) - reaches[:, None] - reaches
    for i, j in {
        *map(tuple, np.argwhere(apart < margin + 0.1).tolist()),
        *(key[:2] for key in kept),
    }:
        if rods[i].id < rods[j].id:
            for ordinal, touch in enumerate(pair_touches(rods[i], rods[j])):
                if touch.gap < margin or (i, j, ordinal) in kept:
                    found[i, j, ordinal] = touch
    return found


def depth(wall, points):
    """How far points are on the side of a wall where cells may be."""
    if isinstance(wall, colony.PlaneConstraintInit):
        normal = np.array([*wall.inward_normal])
        return (points - [*wall.point]) @ normal / norm(normal)
    offset = points - [*wall.center]
    if isinstance(wall, colony.SphereConstraintInit):
        excess = norm(offset, axis=-1, keepdims=True) - wall.radius
    elif isinstance(wall, colony.BoxConstraintInit):
        excess = abs(offset) - [*wall.half_extents]
    else:
        radial, axial = norm(offset[..., :2], axis=-1), abs(offset[..., 2])
        excess = np.stack([radial - wall.radius, axial - wall.half_height], axis=-1)
    outside = norm(np.maximum(excess, 0), axis=-1) + np.minimum(excess.max(axis=-1), 0)
    return -outside if wall.allowed_region is colony.ConstraintRegion.INSIDE else outside


def wall_contacts(rods, walls, kept=()):
    """By (slot, the wall's place, location). Normals are numerical gradients."""
    found = {}
    for (slot, rod), (place, wall) in itertools.product(enumerate(rods), enumerate(walls)):
        line = rod.at(np.linspace(-0.5, 0.5, 4001)[:, None] * rod.length)
        gaps = depth(wall, line) - rod.r
        spots = {0: 0, 1: -1}
        if getattr(wall, "allowed_region", None) is colony.ConstraintRegion.OUTSIDE:
            lowest = {end: at for end, at in spots.items() if gaps[at] - gaps.min() <= EPSILON}
            spots = lowest or {2: gaps.argmin()}
        spots = {end: at for end, at in spots.items() if gaps[at] < 0 or (slot, place, end) in kept}
        for end, at in spots.items():
            steps = 1e-6 * np.eye(3)
            normal = depth(wall, line[at] - steps) - depth(wall, line[at] + steps)
            normal /= norm(normal)
            weight = wall.coefficient / len(spots) ** 0.5
            found[slot, place, end] = Touch(line[at] + rod.r * normal, normal, gaps[at], weight)
    return found


def system(rods, pairs, walls, gamma=10.0, lengths=None):
    """The matrix and the right-hand side. The drag takes `lengths`, if they are given."""

    def row(slot, touch):
        rod, entries = rods[slot], np.zeros((len(rods), 7))
        arm, n = touch.point - rod.x, touch.normal
        if not rod.fixed:
            entries[slot] = [
                *n,
                *np.cross(arm, n),
                (rod.a @ arm) * (rod.a @ n) / (rod.length + 2 * rod.r),
            ]
        return touch.weight * entries.ravel()

    rows = [row(i, touch) - row(j, touch) for (i, j, _), touch in pairs.items()]
    rows += [row(i, touch) for (i, _, _), touch in walls.items()]
    b = np.array(rows).reshape(-1, 7 * len(rods))
    matrix = b.T @ b
    for slot, rod in enumerate(rods):
        m = (rod.length if lengths is None else lengths[slot]) + 2 * rod.r
        axial, across = m * rod.r**2 / 2, m * (m**2 + 3 * rod.r**2) / 12
        drag = np.eye(7)
        drag[:3, :3] *= m / gamma
        drag[3:6, 3:6] = (across * np.eye(3) + (axial - across) * np.outer(rod.a, rod.a)) / gamma
        matrix[7 * slot : 7 * slot + 7, 7 * slot : 7 * slot + 7] += drag
    return matrix, b.T @ np.array([t.weight * t.gap for t in (*pairs.values(), *walls.values())])


def conjugate_gradients(matrix, target, tolerance=5e-3):
    """The iterate at which the residual first meets the tolerance, and its number."""
    q, residual, direction = np.zeros_like(target), target, target
    for iteration in itertools.count():
        if residual @ residual <= tolerance**2 * len(target) / 7:
            return q.reshape(-1, 7), iteration
        stride = residual @ residual / (direction @ matrix @ direction)
        q, after = q + stride * direction, residual - stride * matrix @ direction
        residual, direction = after, after + (after @ after) / (residual @ residual) * direction


def move(rods, corrections, limit=0.0872664626):
    for rod, (*shift, tx, ty, tz, _) in zip(rods, corrections, strict=True):
        rod.x = rod.x + shift
        if size := norm([tx, ty, tz]):
            pole, angle = np.array([tx, ty, tz]) / size, min(size, limit)
            along = pole * (pole @ rod.a)
            rod.a = along + (rod.a - along) * np.cos(angle) + np.cross(pole, rod.a) * np.sin(angle)


def frontier(rods, walls, max_substeps, gains=None):
    """Relax until no contact is new, and return the passes and the pairs that were seen.

    With `gains`, the cells grow by those, less what the pressure takes.
    """
    yields = gains is not None
    starts = np.array([rod.length for rod in rods]) if yields else None
    seen, seen_walls = set(), set()
    for passes in itertools.count():
        for slot, rod in enumerate(rods if yields else ()):
            rod.length = starts[slot] + gains[slot]
        pairs = cell_contacts(rods, kept=seen if yields else ())
        touches = wall_contacts(rods, walls, kept=seen_walls if yields else ())
        is_new = not (seen.issuperset(pairs) and seen_walls.issuperset(touches))
        seen, seen_walls = seen | {*pairs}, seen_walls | {*touches}
        if not is_new or passes >= max_substeps - 1:
            return passes, seen
        corrections, _ = conjugate_gradients(*system(rods, pairs, touches, lengths=starts))
        move(rods, corrections)
        if yields:
            gains = np.maximum(0, gains + corrections[:, 6])


def assert_same_geometry(simulation, rods, tolerance):
    for name, key in (("position", "x"), ("direction", "a"), ("length", "length")):
        expected = [getattr(rod, key) for rod in rods]
        np.testing.assert_allclose(simulation.column(name), expected, atol=tolerance, err_msg=name)
