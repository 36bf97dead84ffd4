"""Finds what differs between the states of two engines, bit for bit."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick import Engine
from retick._program import Stored
from retick._schema import Field, Kind, from_raw
from retick_replay._state import SLOT_MASK, Ids, column, free_ids, keys, live_ids, plain, site

_ORDER = (
    "world",
    "entity",
    "component",
    "resource",
    "grid",
    "array",
    "event",
    "input",
    "allocator",
)


@dataclass(frozen=True, kw_only=True)
class Difference:
    """One thing that two states do not share. `a` or `b` is None where that side lacks it."""

    kind: str
    """One of world, entity, component, resource, grid, event, input and allocator."""
    entity: int | None = None
    type: str | None = None
    field: str | None = None
    row: tuple[int, ...] = ()
    """A grid's site, or the place of a pending event, input or free id in its queue."""
    element: int | None = None
    """The index in a field that is an array."""
    a: Any = None
    b: Any = None
    a_bytes: bytes = b""
    b_bytes: bytes = b""
    system: str | None = None
    """The last system of the tick that can write it, preferring one whose code differs."""
    command: str | None = None
    """A command that set it, and that the runs do not share."""

    @property
    def place(self) -> str:
        """Where it is, in words."""
        words = [f"entity {self.entity}"] if self.entity is not None else [self.kind]
        name = (self.type or "") + (str(list(self.row)) if self.row and self.type else "")
        name = ".".join(filter(None, [name, self.field]))
        name += str(list(self.row)) if self.row and not self.type else ""
        name += "" if self.element is None else f"[{self.element}]"
        return " ".join(filter(None, [*words, name]))


class Comparison:
    """The first `limit` differences, in order of kind and slot, and a count of all by place."""

    def __init__(self, a: Engine, b: Engine, limit: int) -> None:
        self._a, self._b, self._limit = a, b, limit
        self._found: list[Difference] = []
        self._entities: list[Ids] = [np.empty(0, np.uint64)]
        self.counts: Counter[str] = Counter()
        for name in ("tick", "seed", "stopped"):
            self._value("world", name, getattr(a, name), getattr(b, name))
        ours, theirs = live_ids(a), live_ids(b)
        self._shared = self._presence("entity", None, ours, theirs)
        for name in sorted(a._program.types.keys() & b._program.types.keys()):
            self._type(a._program.types[name], b._program.types[name])
        self._allocator(ours, theirs)
        self.differences = tuple(sorted(self._found, key=_rank)[:limit])

    def entities(self) -> Ids:
        """Every entity that differs, whatever the limit."""
        return np.unique(np.concatenate(self._entities))

    def _value(self, kind: str, name: str, a: object, b: object, type: str | None = None) -> None:
        if a != b:
            self.counts[f"{type or kind}.{name}"] += 1
            self._found.append(Difference(kind=kind, type=type, field=name, a=a, b=b))

    def _presence(self, kind: str, type: str | None, ours: Ids, theirs: Ids) -> Ids:
        """Note the entities that one side lacks, and return the others."""
        if np.array_equal(ours, theirs):
            return ours
        for side, here, there in ("a", ours, theirs), ("b", theirs, ours):
            alone = np.setdiff1d(here, there, assume_unique=True)
            if type is not None:
                alone = alone[np.isin(alone, self._shared)]
            if len(alone):
                self.counts[type or "entities"] += len(alone)
                self._entities.append(alone)
            for entity in alone[np.argsort(alone & SLOT_MASK)[: self._limit]].tolist():
                present: Any = {side: True}
                self._found.append(Difference(kind=kind, entity=entity, type=type, **present))
        return np.intersect1d(ours, theirs, assume_unique=True)

    def _type(self, left: Stored, right: Stored) -> None:
        name, kind = left.name, left.kind.name.lower()
        grids = (engine._program.grids.get(name, ((), 0))[0] for engine in (self._a, self._b))
        if left.kind is not right.kind or len(set(grids)) > 1:
            return  # The notes on the schemas tell of it.
        ours, theirs = keys(self._a, left), keys(self._b, right)
        rows: tuple[Any, Any] = (slice(None), slice(None))
        if left.kind is Kind.COMPONENT and not np.array_equal(ours, theirs):
            self._presence(kind, name, ours, theirs)
            _, at_a, at_b = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
            rows = (at_a, at_b)
        elif left.kind in (Kind.EVENT, Kind.INPUT, Kind.ARRAY):
            self._value(kind, "count", len(ours), len(theirs), name)
            rows = (slice(min(len(ours), len(theirs))),) * 2
            key = "target" if left.kind is Kind.EVENT else "player"
            self._sequence(kind, name, key, ours, theirs)
        others = {field.name: (index, field) for index, field in enumerate(right.fields)}
        for index, field in enumerate(left.fields):
            other_index, other = others.get(field.name, (0, None))
            if other and (other.width, other.length) == (field.width, field.length):
                a = column(self._a, left, index)[rows[0]]
                b = column(self._b, right, other_index)[rows[1]]
                self._field(left, (field, other), ours[rows[0]], a, b)

    def _field(
        self,
        stored: Stored,
        fields: tuple[Field, Field],
        ids: Ids,
        a: NDArray[Any],
        b: NDArray[Any],
    ) -> None:
        left, right = fields
        a, b = (side.reshape(len(ids), left.length, left.width) for side in (a, b))
        if left.scalar is right.scalar:
            unequal = a.view(f"u{a.itemsize}") != b.view(f"u{b.itemsize}")
        else:
            unequal = from_raw(a, left.scalar) != from_raw(b, right.scalar)
        rows, elements = np.nonzero(unequal.any(axis=2))
        if not len(rows):
            return
        self.counts[f"{stored.name}.{left.name}"] += len(rows)
        if is_component := stored.kind is Kind.COMPONENT:
            self._entities.append(ids[rows])
        order = np.argsort(ids[rows] & SLOT_MASK, stable=True) if is_component else slice(None)
        for row, element in zip(rows[order][: self._limit].tolist(), elements[order], strict=False):
            ours, theirs = (side[row, element].squeeze() for side in (a, b))
            places = {Kind.EVENT: (row,), Kind.INPUT: (row,), Kind.ARRAY: (row,)}
            is_grid = stored.kind is Kind.GRID
            self._found.append(
                Difference(
                    kind=stored.kind.name.lower(),
                    entity=int(ids[row]) if is_component else None,
                    type=stored.name,
                    field=left.name,
                    row=site(self._a, stored, row) if is_grid else places.get(stored.kind, ()),
                    element=int(element) if left.length > 1 else None,
                    a=plain(ours, left.scalar),
                    b=plain(theirs, right.scalar),
                    a_bytes=ours.tobytes(),
                    b_bytes=theirs.tobytes(),
                )
            )

    def _sequence(self, kind: str, type: str | None, name: str, ours: Ids, theirs: Ids) -> None:
        shared = min(len(ours), len(theirs))
        rows = np.flatnonzero(ours[:shared] != theirs[:shared])
        if len(rows):
            self.counts[f"{type or kind}.{name}"] += len(rows)
        for row in rows[: self._limit].tolist():
            a, b = int(ours[row]), int(theirs[row])
            self._found.append(Difference(kind=kind, type=type, field=name, row=(row,), a=a, b=b))

    def _allocator(self, ours: Ids, theirs: Ids) -> None:
        free_a, free_b = free_ids(self._a), free_ids(self._b)
        self._value("allocator", "slots", len(ours) + len(free_a), len(theirs) + len(free_b))
        self._value("allocator", "free_count", len(free_a), len(free_b))
        self._sequence("allocator", None, "free_id", free_a, free_b)
        if not self.counts:
            # Anything else that differs may move rows too, which would only be noise.
            self._sequence("allocator", None, "row_order", ours, theirs)


def _rank(difference: Difference) -> tuple[int, int]:
    if difference.entity is None:
        return _ORDER.index(difference.kind), 0
    return _ORDER.index("entity"), difference.entity & 0xFFFFFFFF
