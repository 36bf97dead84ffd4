"""What mechanics reports. Each result holds arrays, and makes objects only when they are read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from retick_colony._columns import Ids
from retick_colony._enums import (
    ExternalConstraintKind,
    RodContactLocation,
    SolverBreakdown,
    SolverStatus,
)
from retick_colony._errors import ColonyIndexError
from retick_colony._struct import as_integer
from retick_colony._vector import Vec3, stored_vec3

T = TypeVar("T")

# rtk_contact
CONTACT = np.dtype(
    [
        ("first", np.uint32),
        ("second", np.uint32),
        ("part", np.uint32),
        ("point", np.float32, 3),
        ("normal", np.float32, 3),
        ("separation", np.float32),
        ("weight", np.float32),
    ]
)


class CellContact(NamedTuple):
    """The first cell has the lower id, and the normal points from it to the second."""

    first_id: int
    second_id: int
    first_slot: int
    second_slot: int
    ordinal: int
    point_on_first: Vec3
    normal: Vec3
    signed_separation: float
    weight: float


class ExternalContact(NamedTuple):
    """The normal points from the cell into the wall."""

    cell_id: int
    cell_slot: int
    constraint_id: int
    constraint_kind: ExternalConstraintKind
    location: RodContactLocation
    point_on_cell: Vec3
    normal: Vec3
    signed_separation: float
    weight: float

    @property
    def endpoint(self) -> RodContactLocation:
        return self.location


class _Graph(Generic[T]):
    _ends: tuple[str, ...]

    def __init__(self, records: NDArray[Any], cell_ids: Ids, second_ids: Ids) -> None:
        keys = (records["part"], second_ids[records["second"]], cell_ids[records["first"]])
        self._records, self._ids, self._second_ids = records[np.lexsort(keys)], cell_ids, second_ids

    def __len__(self) -> int:
        return len(self._records)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} contacts among {self.cell_count} cells>"

    @property
    def cell_count(self) -> int:
        return len(self._ids)

    @property
    def empty(self) -> bool:
        return not len(self)

    @cached_property
    def contacts(self) -> list[T]:
        """In order of their two ids, and then of ordinal or location."""
        columns = (self._records[name].tolist() for name in CONTACT.names or ())
        return [
            self._contact(first, second, part, stored_vec3(*point), stored_vec3(*normal), *rest)
            for first, second, part, point, normal, *rest in zip(*columns, strict=True)
        ]

    def _contact(self, first: int, second: int, part: int, *geometry: Any) -> T:
        raise NotImplementedError

    @cached_property
    def _incidence(self) -> tuple[NDArray[Any], NDArray[Any]]:
        slots = np.column_stack([self._records[end] for end in self._ends]).ravel()
        order = np.argsort(slots, stable=True)
        starts = np.searchsorted(slots[order], np.arange(self.cell_count + 1))
        return order // len(self._ends), starts

    def incident_contact_indices(self, slot: int) -> list[int]:
        """The places in `contacts` of those of one cell."""
        if not 0 <= as_integer(slot, "slot", -(2**63), 2**64) < self.cell_count:
            raise ColonyIndexError(f"there is no slot {slot}; use one below {self.cell_count}")
        indices, starts = self._incidence
        return list(indices[starts[slot] : starts[slot + 1]].tolist())


class ContactGraph(_Graph[CellContact]):
    _ends = ("first", "second")

    def __init__(self, records: NDArray[Any], cell_ids: Ids) -> None:
        super().__init__(records, cell_ids, cell_ids)

    @property
    def pairs(self) -> NDArray[np.intp]:
        """The two slots of each contact."""
        return np.column_stack([self._records[end] for end in self._ends]).astype(np.intp)

    def _contact(self, first: int, second: int, part: int, *geometry: Any) -> CellContact:
        ids = self._ids.item(first), self._ids.item(second)
        return CellContact(*ids, first, second, part, *geometry)

    def neighbor_ids(self, slot: int) -> list[int]:
        """The ids of the cells that touch the one in a slot, in order."""
        own = self._records[self.incident_contact_indices(slot)]
        others = np.where(own["first"] == slot, own["second"], own["first"])
        return list(np.unique(self._ids[others]).tolist())


class ExternalContactGraph(_Graph[ExternalContact]):
    _ends = ("first",)

    def __init__(
        self, records: NDArray[Any], cell_ids: Ids, constraint_ids: Ids, kinds: NDArray[Any]
    ) -> None:
        super().__init__(records, cell_ids, constraint_ids)
        self._kinds = kinds

    def _contact(self, first: int, second: int, part: int, *geometry: Any) -> ExternalContact:
        kind, location = ExternalConstraintKind(self._kinds.item(second)), RodContactLocation(part)
        ids = self._ids.item(first), first, self._second_ids.item(second)
        return ExternalContact(*ids, kind, location, *geometry)


class SolverReport(NamedTuple):
    status: SolverStatus
    breakdown: SolverBreakdown
    iterations: int
    initial_residual_rms: float
    final_residual_rms: float


class CellCorrection(NamedTuple):
    translation: Vec3
    rotation: Vec3
    length: float


@dataclass(frozen=True, eq=False)
class MechanicsSolveResult:
    """`array` has a row for each slot: the translation, the rotation vector and the length."""

    report: SolverReport
    array: NDArray[np.float32]

    @cached_property
    def corrections(self) -> list[CellCorrection]:
        return [
            CellCorrection(stored_vec3(*row[:3]), stored_vec3(*row[3:6]), row[6])
            for row in self.array.tolist()
        ]


@dataclass(frozen=True, eq=False)
class RelaxationReport:
    """An account of several passes. `report` is that of the last.

    `pairs`, if they were asked for, are the two slots of each contact that any search found.
    """

    passes: int
    iterations: int
    report: SolverReport
    pairs: NDArray[np.intp] | None
