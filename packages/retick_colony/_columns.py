"""Cells as arrays, on their way into the core."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retick._arguments import one_of, shown
from retick._ffi import ffi
from retick._floats import pinned
from retick_colony._errors import ColonyIndexError, ColonyTypeError, ColonyValueError

Ids: TypeAlias = NDArray[np.uint64]

_REAL = (np.float32, "float[]")
COLUMNS: dict[str, tuple[type, str]] = {
    "id": (np.uint64, "uint64_t[]"),
    "position": _REAL,
    "direction": _REAL,
    "length": _REAL,
    "radius": _REAL,
    "growth_rate": _REAL,
    "cell_type": (np.int32, "int32_t[]"),
    "fixed": (np.uint8, "uint8_t[]"),
    "speed": _REAL,
    "species": _REAL,
}
_RANGES = {"cell_type": (-(2**31), 2**31 - 1), "fixed": (0, 1)}


def as_ids(values: Any, name: str = "ids") -> Ids:
    """A flat array from any sequence of ids."""
    try:
        array = values if isinstance(values, np.ndarray) else np.array(list(values), object)
    except TypeError:
        raise ColonyTypeError(f"{name} is {shown(values)}; give a sequence of cell ids") from None
    whole = array.dtype.kind in "iu" or all(isinstance(id, int | np.integer) for id in array.flat)
    if not whole or array.ndim != 1:
        raise ColonyTypeError(f"{name} is {shown(values)}; give a flat sequence of integers")
    if array.dtype.kind != "u" and array.size:
        for id in (array.min(), array.max()):
            if not 0 <= id < 2**64:
                raise ColonyIndexError(f"unknown cell id {id}; use the id of a live cell")
    return np.ascontiguousarray(array, np.uint64)


def row_count(values: Any, depth: int) -> int | None:
    """How many cells a column of that many axes is for; None if it is one value for all."""
    if not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
        return None
    is_nested = len(values) == 0 or hasattr(values[0], "__len__")
    return len(values) if depth == 1 or is_nested else None


def as_column(name: str, values: ArrayLike, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """A contiguous array of that shape, to which one cell's value is broadcast."""
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.asarray(None)
    wanted = "biu" if name in _RANGES else "biuf"
    if array.size and array.dtype.kind not in wanted:
        kind = "integers" if name in _RANGES else "numbers"
        raise ColonyTypeError(f"{name} is {shown(values)}; give {kind}, equally many for each cell")
    if name in _RANGES and array.size:
        low, high = _RANGES[name]
        if not low <= int(array.min()) <= int(array.max()) <= high:
            raise ColonyValueError(f"{name} is {shown(values)}; give values from {low} to {high}")
    if array.shape != shape:
        if array.shape not in ((), shape[1:]) and (array.size or np.prod(shape)):
            raise ColonyValueError(
                f"{name} has the shape {array.shape}; give {shape}, or one value for all cells"
            )
        array = np.broadcast_to(array, shape) if array.size else np.empty(shape)
    if array.dtype == dtype:
        return np.ascontiguousarray(array)
    with pinned(), np.errstate(over="ignore"):
        return np.ascontiguousarray(array, dtype)


def fill_columns(
    struct: Any, count: int, species_count: int, columns: Mapping[str, Any]
) -> list[Any]:
    """Point an `rtk_cell_columns` at the values. Keep the result for as long as that is in use."""
    widths = {"position": (3,), "direction": (3,), "species": (species_count,)}
    struct.count, kept = count, []
    for name, values in columns.items():
        if values is not None:
            dtype, ctype = COLUMNS[one_of("the column", name, COLUMNS)]
            given = as_ids(values, name) if name == "id" else values
            array = as_column(name, given, (count, *widths.get(name, ())), dtype)
            kept.append(ffi.from_buffer(ctype, array))
            setattr(struct, name, kept[-1])
    return kept
