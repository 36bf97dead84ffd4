"""The methods of `Simulation` for single cells, and for many at once."""

import operator
from collections.abc import Iterable, Sequence
from itertools import starmap
from struct import Struct
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retick import Engine
from retick._arguments import one_of, shown
from retick._ffi import ffi, lib
from retick_colony._base import ColonyBase
from retick_colony._columns import COLUMNS, Ids, as_column, as_ids, fill_columns, row_count
from retick_colony._errors import ColonyIndexError, ColonyTypeError, ColonyValueError
from retick_colony._struct import as_flag, as_integer, as_reals
from retick_colony._values import CellInit, CellSnapshot
from retick_colony._vector import Vec3, as_vec3, binary32, stored_vec3

_unpack_cell = Struct("QI10fiI").unpack_from


def _as_id(value: Any) -> int:
    try:
        id = operator.index(value)
    except TypeError:
        raise ColonyTypeError(f"the cell id is {shown(value)}; give an integer") from None
    if not 0 <= id < 2**64:
        raise ColonyIndexError(f"unknown cell id {id}; use the id of a live cell")
    return id


def snapshots_of(columns: Any) -> list[CellSnapshot]:
    """The cells of an object that has an array for each of their fields, in slot order."""
    vectors = (
        starmap(stored_vec3, each.tolist()) for each in (columns.position, columns.direction)
    )
    rest = (getattr(columns, name).tolist() for name in CellSnapshot._fields[4:])
    rows = zip(columns.id.tolist(), range(len(columns.id)), *vectors, *rest, strict=True)
    return list(map(CellSnapshot._make, rows))


class Cells(ColonyBase):
    """Each change is one recorded command, and one that is refused changes no cell."""

    def _hold(self, engine: Engine) -> None:
        super()._hold(engine)
        # Controllers handle single cells by the thousand, so those calls allocate no C memory.
        self._id = ffi.new("uint64_t[1]")
        self._reals = ffi.new("float[7]")
        self._cell = ffi.new("rtk_cell *")
        self._cell_bytes = ffi.buffer(self._cell)
        self._species = ffi.new("float[]", self._species_count)
        reals = {"position": self._reals, "direction": self._reals + 3, "length": self._reals + 6}
        self._geometry = ffi.new("rtk_cell_columns *", {"count": 1, "id": self._id, **reals})

    def add_cell(self, cell: CellInit) -> int:
        """Return the new cell's id. As in MicroSimulator, a cell that is refused uses one up."""
        if not isinstance(cell, CellInit):
            raise ColonyTypeError(f"the cell is {shown(cell)}; give a CellInit")
        fields = {**vars(cell), "position": [*cell.position], "direction": [*cell.direction]}
        try:
            fields["species"] = self._levels(cell.species) if cell.species else None
            return int(self._add(1, fields)[0])
        except ColonyValueError:
            with self._core as engine:
                self._check(lib.rtk_colony_skip_id(engine))
            raise

    def add_cells(
        self,
        *,
        position: ArrayLike | None = None,
        direction: ArrayLike | None = None,
        length: ArrayLike = 3.5,
        radius: ArrayLike | None = None,
        growth_rate: ArrayLike | None = None,
        cell_type: ArrayLike | None = None,
        fixed: ArrayLike | None = None,
        species: ArrayLike | None = None,
    ) -> Ids:
        """Add a cell for each row, and return their ids. The defaults are those of `CellInit`."""
        wide = {"position": position, "direction": direction, "species": species}
        narrow = {
            "length": length,
            "radius": radius,
            "growth_rate": growth_rate,
            "cell_type": cell_type,
            "fixed": fixed,
        }
        counts = [row_count(values, 2) for values in wide.values()]
        counts += [row_count(values, 1) for values in narrow.values()]
        return self._add(next((n for n in counts if n is not None), 1), wide | narrow)

    def _add(self, count: int, columns: dict[str, Any]) -> Ids:
        first = self.next_id
        self._send(lib.rtk_colony_add_cells, count, columns)
        return np.arange(count, dtype=np.uint64) + np.uint64(first)

    def _send(self, function: Any, count: int, columns: dict[str, Any]) -> None:
        struct = ffi.new("rtk_cell_columns *")
        _kept = fill_columns(struct, count, self._species_count, columns)
        with self._core as engine:
            self._check(function(engine, struct))

    def _levels(self, levels: Iterable[float]) -> NDArray[np.float32]:
        array = as_reals(levels, "species")
        if len(array) != self._species_count:
            raise ColonyValueError(
                f"species has {len(array)} levels, and the simulation's species_count is "
                f"{self._species_count}; give one for each species"
            )
        return array

    def cell(self, id: int) -> CellSnapshot:
        with self._core as engine:
            if status := lib.rtk_colony_get_cell(engine, _as_id(id), self._cell, self._species):
                self._check(status)
            id, slot, x, y, z, a, b, c, length, radius, rate, _, kind, fixed = _unpack_cell(
                self._cell_bytes
            )
            position, direction = stored_vec3(x, y, z), stored_vec3(a, b, c)
            return CellSnapshot(
                id,
                slot,
                position,
                direction,
                length,
                radius,
                rate,
                kind,
                fixed != 0,
                list(self._species),
            )

    def cells(self) -> list[CellSnapshot]:
        """Every cell, in slot order. `column` is far cheaper."""
        return snapshots_of(SimpleNamespace(**{name: self.column(name) for name in COLUMNS}))

    def column(self, name: str) -> NDArray[Any]:
        """A copy of one field of every cell, in slot order.

        The names are those of `CellSnapshot` but `slot`, and `speed`, for yielding growth.
        """
        count = self.cell_count
        if one_of("the column", name, COLUMNS) != "species":
            return self._column("Cell", name)
        if self._species_count == 0:
            return np.empty((count, 0), np.float32)
        return self._column("Cell", name).reshape(count, self._species_count)

    def slots(self, ids: Sequence[int] | NDArray[Any]) -> NDArray[np.intp]:
        """Each cell's row in the columns."""
        wanted = as_ids(ids)
        slots = np.empty(len(wanted), np.uint32)
        given, out = ffi.from_buffer("uint64_t[]", wanted), ffi.from_buffer("uint32_t[]", slots)
        with self._core as engine:
            self._check(lib.rtk_colony_find_slots(engine, given, len(wanted), out))
        return slots.astype(np.intp)

    def lineage_parent(self, id: int) -> int | None:
        """The cell that divided into this one, which need not be alive; None for a founder."""
        with self._core as engine:
            self._check(lib.rtk_colony_get_parent(engine, _as_id(id), self._id))
            return int(self._id[0]) or None

    def divide(self, parent_id: int, first_fraction: float) -> tuple[int, int]:
        """Return the daughters' ids. The first, at the negative end, takes the parent's slot."""
        with self._core as engine:
            self._id[0] = _as_id(parent_id)
            self._reals[0] = binary32(first_fraction, "first_fraction")
            self._check(lib.rtk_colony_divide_cells(engine, self._id, self._reals, 1))
            after = self.next_id
        return after - 2, after - 1

    def divide_equal(self, parent_id: int) -> tuple[int, int]:
        return self.divide(parent_id, 0.5)

    def divide_cells(
        self, ids: Sequence[int] | NDArray[Any], fractions: ArrayLike | None = None
    ) -> tuple[Ids, Ids]:
        """Divide cells in order, by default into halves. Return the first and second daughters."""
        parents, shares = as_ids(ids), ffi.NULL
        if fractions is not None:
            array = as_column("fractions", fractions, parents.shape, np.float32)
            shares = ffi.from_buffer("float[]", array)
        with self._core as engine:
            first, given = self.next_id, ffi.from_buffer("uint64_t[]", parents)
            self._check(lib.rtk_colony_divide_cells(engine, given, shares, len(parents)))
        firsts = np.arange(0, 2 * len(parents), 2, dtype=np.uint64) + np.uint64(first)
        return firsts, firsts + np.uint64(1)

    def remove_cell(self, id: int) -> None:
        """The cell in the last slot moves into the gap. The lineage is kept."""
        with self._core as engine:
            self._id[0] = _as_id(id)
            self._check(lib.rtk_colony_remove_cells(engine, self._id, 1))

    def remove_cells(self, ids: Sequence[int] | NDArray[Any]) -> None:
        """Remove cells in order."""
        gone = as_ids(ids)
        with self._core as engine:
            given = ffi.from_buffer("uint64_t[]", gone)
            self._check(lib.rtk_colony_remove_cells(engine, given, len(gone)))

    def update_cells(
        self,
        ids: Sequence[int] | NDArray[Any],
        *,
        position: ArrayLike | None = None,
        direction: ArrayLike | None = None,
        length: ArrayLike | None = None,
        growth_rate: ArrayLike | None = None,
        cell_type: ArrayLike | None = None,
        fixed: ArrayLike | None = None,
        speed: ArrayLike | None = None,
        species: ArrayLike | None = None,
    ) -> None:
        """Set some fields of cells, each to a row of values or all to one value."""
        chosen = as_ids(ids)
        columns = {
            "id": chosen,
            "position": position,
            "direction": direction,
            "length": length,
            "growth_rate": growth_rate,
            "cell_type": cell_type,
            "fixed": fixed,
            "speed": speed,
            "species": species,
        }
        self._send(lib.rtk_colony_update_cells, len(chosen), columns)

    def set_cell_geometry(
        self, id: int, position: Iterable[float], direction: Iterable[float], length: float
    ) -> None:
        centre = position if type(position) is Vec3 else as_vec3(position, "position")
        axis = direction if type(direction) is Vec3 else as_vec3(direction, "direction")
        reals = [centre.x, centre.y, centre.z, axis.x, axis.y, axis.z, binary32(length, "length")]
        with self._core as engine:
            self._id[0], self._reals[0:7] = _as_id(id), reals
            self._check(lib.rtk_colony_update_cells(engine, self._geometry))

    def set_cell_attributes(self, id: int, growth_rate: float, cell_type: int) -> None:
        rate = ffi.new("float[]", [binary32(growth_rate, "growth_rate")])
        kind = ffi.new("int32_t[]", [as_integer(cell_type, "cell_type", -(2**31), 2**31 - 1)])
        self._set(id, growth_rate=rate, cell_type=kind)

    def set_cell_fixed(self, id: int, fixed: bool) -> None:
        """Mechanics and flow do not move a fixed cell. It still grows, and pushes others."""
        self._set(id, fixed=ffi.new("uint8_t[]", [as_flag(fixed, "fixed")]))

    def set_species(self, id: int, levels: Iterable[float]) -> None:
        self._set(id, species=ffi.from_buffer("float[]", self._levels(levels)))

    def _set(self, id: int, **pointers: Any) -> None:
        struct = ffi.new("rtk_cell_columns *", {"count": 1, "id": self._id, **pointers})
        with self._core as engine:
            self._id[0] = _as_id(id)
            self._check(lib.rtk_colony_update_cells(engine, struct))
