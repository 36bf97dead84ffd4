"""What a controller's callbacks are given: the colony as columns, or as snapshots on demand."""

import functools
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from retick_colony._simulation import Simulation
from retick_colony._values import CellSnapshot
from retick_colony._vector import stored_vec3

D = TypeVar("D", bound=np.generic)


class _Column(Generic[D]):
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, columns: "CellColumns", owner: type | None = None) -> NDArray[D]:
        if columns is None:
            return self
        values = vars(columns)[self._name] = columns._simulation.column(self._name)
        values.flags.writeable = False
        return values


class CellColumns:
    """Every cell's fields as read-only NumPy arrays, in slot order.

    `position` and `direction` have three numbers a row, and `species` one for each species.
    """

    id = _Column[np.uint64]()
    position = _Column[np.float32]()
    direction = _Column[np.float32]()
    length = _Column[np.float32]()
    radius = _Column[np.float32]()
    growth_rate = _Column[np.float32]()
    cell_type = _Column[np.int32]()
    fixed = _Column[np.bool_]()
    species = _Column[np.float32]()

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation

    def __len__(self) -> int:
        return len(self.id)

    def _read_all(self) -> None:
        """Copy what has not been read yet, so that later changes do not show."""
        for name in ("id", *CellSnapshot._fields[2:]):
            getattr(self, name)


class _RowSnapshot(CellSnapshot):
    """A snapshot that holds the columns in place of its vectors and levels, until they are read.

    Most callbacks read only numbers, and those three would be nine tenths of a snapshot's cost.
    """

    __slots__ = ()
    _columns: Any = vars(CellSnapshot)["position"]
    position = property(lambda self: stored_vec3(*self._columns.position[self.slot].tolist()))
    direction = property(lambda self: stored_vec3(*self._columns.direction[self.slot].tolist()))
    species = property(lambda self: self._columns.species[self.slot].tolist())
    _make = CellSnapshot._make  # type: ignore[assignment]

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, name) for name in self._fields)

    def __getitem__(self, index: Any) -> Any:
        return self._make(self)[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, tuple) and [*self] == [*other]

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __repr__(self) -> str:
        return repr(self._make(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return CellSnapshot, tuple(self)


def _snapshots(columns: CellColumns) -> tuple[CellSnapshot, ...]:
    columns._read_all()
    held = itertools.repeat(columns)
    numbers = (getattr(columns, name).tolist() for name in CellSnapshot._fields[4:-1])
    rows = zip(columns.id.tolist(), itertools.count(), held, held, *numbers, held, strict=False)
    return tuple(map(tuple.__new__, itertools.repeat(_RowSnapshot), rows))


class _Cells:
    """A field that is filled from the step's columns when it is first read, if it holds None."""

    def __get__(
        self, step: "ControllerStep", owner: type | None = None
    ) -> tuple[CellSnapshot, ...]:
        if step is None:
            raise AttributeError("cells")  # which tells the dataclass that there is no default
        if vars(step)["cells"] is None:
            vars(step)["cells"] = _snapshots(step.columns)
        return vars(step)["cells"]  # type: ignore[no-any-return]

    def __set__(self, step: "ControllerStep", cells: tuple[CellSnapshot, ...] | None) -> None:
        vars(step)["cells"] = cells


@dataclass(frozen=True, repr=False, eq=False)
class ControllerStep:
    """The colony as a callback finds it, with the controller's random stream and live state.

    `cells` costs Python time for every cell, and `columns` for none. `dt` is the length of the
    step that is being taken.
    """

    simulation: Simulation
    cells: _Cells = _Cells()
    completed_steps: int  # type: ignore[misc]
    time: float  # type: ignore[misc]
    rng: random.Random  # type: ignore[misc]
    state: dict[str, Any]  # type: ignore[misc]
    dt: float = 0.0

    @functools.cached_property
    def columns(self) -> CellColumns:
        return CellColumns(self.simulation)

    def __repr__(self) -> str:
        return f"ControllerStep(completed_steps={self.completed_steps}, time={self.time})"


@dataclass(frozen=True)
class DivisionEvent:
    parent: CellSnapshot
    first: CellSnapshot
    second: CellSnapshot
