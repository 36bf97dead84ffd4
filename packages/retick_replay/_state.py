"""All of an engine's state as raw arrays, whatever its types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick import Engine
from retick._ffi import ffi, lib
from retick._program import Stored, pointer_to
from retick._schema import Kind, Scalar, from_raw
from retick._views import KEY, table_count, view

Ids = NDArray[np.uint64]

SLOT_MASK = np.uint64(0xFFFFFFFF)


def live_ids(engine: Engine) -> Ids:
    """Every entity, in row order."""
    with engine._core as pointer:
        ids = np.empty(lib.rtk_world_entity_count(pointer), np.uint64)
        engine._core.check(lib.rtk_world_list_entities(pointer, pointer_to(ids, "rtk_entity[]")))
    return ids


def free_ids(engine: Engine) -> Ids:
    """The ids that the next spawns will get, in that order."""
    ids, count = ffi.new("rtk_entity **"), ffi.new("size_t *")
    with engine._core as pointer:
        engine._core.check(lib.rtk_world_list_free(pointer, ids, count))
        data = ffi.buffer(ids[0], 8 * count[0])[:] if count[0] else b""
    return np.frombuffer(data, np.uint64)[::-1]


def column(engine: Engine, stored: Stored, index: int) -> NDArray[Any]:
    """A field of every row of a type, raw. It may be a view, so use it before the next change."""
    with engine._core:
        tables = range(table_count(engine._core, stored))
        parts = [view(engine._core, stored, table, index) for table in tables]
    if not parts:
        field = None if index == KEY else stored.fields[index]
        return np.empty((0, *field.shape), field.scalar.dtype) if field else np.empty(0, np.uint64)
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def keys(engine: Engine, stored: Stored) -> Ids:
    """Each row's entity, target or player; for a resource, a grid or an array, its number."""
    if stored.kind is Kind.ARRAY:
        return np.arange(len(column(engine, stored, 0)) if stored.fields else 0, dtype=np.uint64)
    if stored.kind in (Kind.RESOURCE, Kind.GRID):
        sides = engine._program.grids.get(stored.name, ((0,), 0))[0]
        return np.arange(np.prod(sides) if stored.kind is Kind.GRID else 1, dtype=np.uint64)
    return column(engine, stored, KEY)


def site(engine: Engine, stored: Stored, row: int) -> tuple[int, ...]:
    """The coordinates of a grid's row."""
    sides = engine._program.grid_shape(stored)
    return tuple(int(axis) for axis in np.unravel_index(row, sides, order="F"))


def plain(raw: Any, scalar: Scalar) -> Any:
    """Raw values as Python's numbers and lists. An f32 gets the fewest digits that identify it."""
    values = from_raw(np.asarray(raw), scalar)
    return (values.astype(str).astype(float) if scalar is Scalar.F32 else values).tolist()
