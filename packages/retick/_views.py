"""Values on their way out of a world: columns in place, copies of them, and instances."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from retick._arguments import one_of
from retick._core import Core
from retick._ffi import ffi, lib
from retick._floats import pinned
from retick._program import Stored
from retick._schema import Field, Scalar, from_raw
from retick._types import vec2, vec3

KEY: int = lib.RTK_FIELD_KEY
TICK: int = lib.RTK_FIELD_TICK
HISTORY: int = lib.RTK_TABLE_HISTORY

_IDS = Field("", Scalar.U64, 1, 1, False, None, 0, None)


class Rows:
    """Arrays of equal length, each an attribute: `rows.position[3]`, or `rows[3].position`.

    `vars(rows)` is the dict of them.
    """

    __slots__ = ("__count", "__dict__")

    def __init__(self, count: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.__count = count
        vars(self).update(arrays)

    def __len__(self) -> int:
        return self.__count

    @overload
    def __getitem__(self, row: int) -> SimpleNamespace: ...
    @overload
    def __getitem__(self, row: str) -> NDArray[Any]: ...
    def __getitem__(self, row: int | str) -> SimpleNamespace | NDArray[Any]:
        if isinstance(row, str | type):
            array: NDArray[Any] = vars(self)[one_of("the field", row, vars(self))]
            return array
        row = range(self.__count)[operator.index(row)]
        values = {name: array[row] for name, array in vars(self).items()}
        return SimpleNamespace(**{k: v if v.ndim else v.item() for k, v in values.items()})

    def __iter__(self) -> Iterator[SimpleNamespace]:
        return map(self.__getitem__, range(self.__count))

    def __repr__(self) -> str:
        return f"<{self.__count} rows of {', '.join(vars(self))}>"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> NDArray[Any]: ...


class _Retained:
    """The base of an array that points into a world. NumPy cannot make that array writable."""

    __slots__ = ("__array_interface__", "_memory")

    def __init__(self, memory: Any, interface: dict[str, object]) -> None:
        lib.rtk_memory_retain(memory)
        self._memory = ffi.gc(memory, lib.rtk_memory_release)
        self.__array_interface__ = interface


def view(
    core: Core,
    stored: Stored,
    table: int,
    index: int,
    *,
    sites: Sequence[int] | None = None,
    writable: bool = False,
) -> NDArray[Any]:
    """A field of a table, raw and in place, with rows as the first axis or a grid's `sites`."""
    field = _IDS if index in (KEY, TICK) else stored.fields[index]
    dtype = field.scalar.dtype
    found = ffi.new("rtk_view *")
    if stored.id is not None:
        core.check(lib.rtk_world_view(core.pointer, stored.id, table, index, found))
    if not found.rows:
        return np.empty((0, *field.shape), dtype)
    assert found.writable or not writable
    rows = sites or (found.rows,)
    strides = [field.length * dtype.itemsize]
    for extent in rows[:-1]:
        strides.append(strides[-1] * extent)
    strides += [dtype.itemsize] * field.is_array + [found.lane_stride] * (field.width > 1)
    interface: dict[str, object] = {
        "version": 3,
        "data": (int(ffi.cast("uintptr_t", found.data)), not writable),
        "typestr": dtype.str,
        "shape": (*rows, *field.shape),
        "strides": tuple(strides),
    }
    return np.asarray(_Retained(found.memory, interface))


def table_count(core: Core, stored: Stored) -> int:
    return 0 if stored.id is None else int(lib.rtk_world_table_count(core.pointer, stored.id))


def copied(
    core: Core,
    stored: Stored,
    tables: Sequence[int],
    index: int,
    sites: Sequence[int] | None = None,
) -> NDArray[Any]:
    """A field of several tables, one after the other, as a host sees it."""
    field = _IDS if index in (KEY, TICK) else stored.fields[index]
    parts = [view(core, stored, table, index, sites=sites) for table in tables]
    raw = np.empty((*(sites or (sum(map(len, parts)),)), *field.shape), field.scalar.dtype)
    return from_raw(np.concatenate(parts, out=raw) if parts else raw, field.scalar)


def copied_rows(
    core: Core,
    stored: Stored,
    tables: Sequence[int],
    keys: Mapping[str, int],
    sites: Sequence[int] | None = None,
) -> Rows:
    """Every field of several tables, after the `keys`. A key yields its name to a field."""
    indices = {field.name: index for index, field in enumerate(stored.fields)}
    indices = {name + "_" * (name in indices): key for name, key in keys.items()} | indices
    arrays = {name: copied(core, stored, tables, index, sites) for name, index in indices.items()}
    return Rows(len(next(iter(arrays.values()), ())), arrays)


def single(field: Field, raw: NDArray[Any]) -> object:
    """One row's value: a number, an enum member, a vector, or a copy of an array."""
    values = from_raw(raw, field.scalar)
    if field.is_array:
        return values.copy()
    with pinned():
        value = values.tolist()
    if field.width > 1:
        return (vec2 if field.width == 2 else vec3)(*value)
    try:
        return field.enum(value) if field.enum else value
    except ValueError:
        return value  # A script's arithmetic can leave the members.
