"""What there is to draw in one state, in terms that pictures and the browser page share."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ids = NDArray[np.uint64]


class Shape(enum.IntEnum):
    CAPSULE = 0  # a point is one with no length
    ARROW = 1


@dataclass(frozen=True)
class Bodies:
    """Instances of one shape. `axis` goes from the centre to one end."""

    shape: Shape
    ids: Ids
    centre: Floats
    axis: Floats
    radius: Floats


@dataclass(frozen=True)
class Values:
    """A value for each body or site. Without `names` it is a quantity, and with them a category.

    A quantity is NaN, and a category -1, where there is none.
    """

    array: NDArray[Any]
    names: Sequence[str] | None = None
    is_rgb: bool = False
    """Each value is instead a colour: three numbers from 0 to 1."""


@dataclass(frozen=True)
class Volume:
    """A field of a grid, indexed [x, y, z]. `corner` is the low corner of site 0."""

    values: Values
    corner: NDArray[np.float64]
    spacing: NDArray[np.float64]


@dataclass(frozen=True)
class Menu:
    """What can colour the bodies and the grid: labels by key, with the default first."""

    colours: Mapping[str, str] = field(default_factory=dict)
    grids: Mapping[str, str] = field(default_factory=dict)
    withheld: Mapping[str, str] = field(default_factory=dict)
    """Colours that a user would expect, with why they are not offered."""


class Subject(Protocol):
    """An engine's present state, as a world or as a colony."""

    def menu(self) -> Menu: ...

    def bodies(self) -> list[Bodies]: ...

    def values(self, key: str, ids: Ids) -> Values: ...

    def volume(self, key: str) -> Volume: ...

    def walls(self, low: NDArray[np.float64], high: NDArray[np.float64]) -> Floats:
        """Line segments, n x 2 x 3. Walls without an end are cut to the box."""

    def describe(self, identity: int) -> dict[str, str] | None:
        """The fields of one body, or None if it does not exist now."""

    def totals(self) -> dict[str, float]: ...

    def identify(self, entities: Ids) -> Ids:
        """The ids under which these entities are drawn."""


def categories(array: NDArray[Any], present: NDArray[np.bool_] | None = None) -> Values:
    """Each distinct value as a category."""
    codes = np.full(array.shape, -1, np.int32)
    where = np.ones(array.shape, bool) if present is None else present
    distinct, codes[where] = np.unique(array[where], return_inverse=True)
    return Values(codes, [str(value) for value in distinct.tolist()])
