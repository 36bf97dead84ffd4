"""A colony's constraints as line segments."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from retick_colony import (
    BoxConstraintInit,
    CylinderConstraintInit,
    PlaneConstraintInit,
    SphereConstraintInit,
    Vec3,
)
from retick_viewer._shapes import Floats

Points = NDArray[np.float64]

_TURN = np.linspace(0, 2 * np.pi, 65)
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_EDGES = np.array([(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit])
_MARGIN = 1.0


def outlines(constraints: Iterable[object], low: Points, high: Points) -> Floats:
    """Planes are cut to a box that holds the one given, and the nearest point of each of them."""
    shapes = list(constraints)
    planes = [
        (_point(shape.point), _point(shape.inward_normal))
        for shape in shapes
        if isinstance(shape, PlaneConstraintInit)
    ]
    parts = [part for shape in shapes for part in _closed(shape)]
    middle = (low + high) / 2
    feet = [middle - normal * (normal @ (middle - point)) for point, normal in planes]
    box = np.vstack([low, high, *feet, *(part.reshape(-1, 3) for part in parts)])
    edges = _box(box.min(axis=0) - _MARGIN, box.max(axis=0) + _MARGIN)
    parts += [_section(edges, *plane) for plane in planes]
    return np.concatenate([np.empty((0, 2, 3)), *parts]).astype(np.float32)


def _point(vector: Vec3) -> Points:
    return np.array([vector.x, vector.y, vector.z])


def _closed(shape: object) -> Iterator[Points]:
    x, y, z = np.eye(3)
    if isinstance(shape, SphereConstraintInit):
        for across, up in (x, y), (y, z), (z, x):
            yield _circle(_point(shape.center), across * shape.radius, up * shape.radius)
    elif isinstance(shape, BoxConstraintInit):
        centre, half = _point(shape.center), _point(shape.half_extents)
        yield _box(centre - half, centre + half)
    elif isinstance(shape, CylinderConstraintInit):
        ends = [_point(shape.center) + z * side * shape.half_height for side in (-1, 1)]
        rims = [_circle(end, x * shape.radius, y * shape.radius) for end in ends]
        yield from rims
        yield np.stack([rim[::16, 0] for rim in rims], axis=1)


def _circle(centre: Points, across: Points, up: Points) -> Points:
    points = centre + np.outer(np.cos(_TURN), across) + np.outer(np.sin(_TURN), up)
    return np.stack([points[:-1], points[1:]], axis=1)


def _box(low: Points, high: Points) -> Points:
    return np.where(_CORNERS, high, low).take(_EDGES, axis=0)


def _section(edges: Points, point: Points, normal: Points) -> Points:
    """The polygon in which a plane cuts the box that has these edges."""
    heights = (edges - point) @ normal
    cut = (heights[:, 0] < 0) != (heights[:, 1] < 0)
    share = heights[cut, :1] / (heights[cut, :1] - heights[cut, 1:])
    corners = edges[cut, 0] + share * (edges[cut, 1] - edges[cut, 0])
    if len(corners) < 3:
        return np.empty((0, 2, 3))
    spokes = corners - corners.mean(axis=0)
    ring = corners[np.argsort(np.arctan2(np.cross(spokes[0], spokes) @ normal, spokes @ spokes[0]))]
    return np.stack([ring, np.roll(ring, 1, axis=0)], axis=1)
