"""What a CellModeller pickle holds, as plain data that has been checked."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from retick import _reading
from retick._errors import printable
from retick._files import FilePath, path_bytes
from retick_colony._unpickle import LegacyPickleError, unpickle

MAX_BYTES = 2**30
_MAX_ID = 2**64 - 2
_KEPT = {"id", "idx", "pos", "dir", "length", "radius", "growthRate", "cellType", "species"}
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class PickledColony:
    """`cells` has a column for each field of a cell, in the order of their slots."""

    cells: dict[str, NDArray[Any]]
    lineage: dict[int, int]
    dropped_fields: tuple[str, ...]


def refuse(message: str) -> NoReturn:
    raise LegacyPickleError(message, code="malformed_input")


def read_bytes(path: FilePath) -> bytes:
    if os.path.exists(path_bytes(path)) and not os.path.isfile(path):
        raise LegacyPickleError("it is not a plain file; give a pickle", code="io_error")
    return _reading.read_bytes(
        path, MAX_BYTES, "nothing over 1 GiB is read, so give an earlier step"
    )


def read_root(data: bytes) -> tuple[dict[Any, Any], str]:
    """The pickle in the form that CellModeller writes today, and the name of the form it had."""
    if len(data) > MAX_BYTES:
        refuse(f"the pickle is over {MAX_BYTES >> 30} GiB, the most that is read")
    try:
        return _root_of(unpickle(data))
    except LegacyPickleError as error:
        if error.code == "malformed_input" and (damage := _reading.damage_as_text(data)):
            refuse(f"it is not a pickle as CellModeller wrote it: {damage}")
        raise


def _root_of(root: object) -> tuple[dict[Any, Any], str]:
    form = "mapping"
    if isinstance(root, tuple) and len(root) in (2, 3):
        signals = {"sigData": root[1]} if len(root) == 3 else {}
        root, form = {"cellStates": root[0], "lineage": root[-1], **signals}, f"tuple-v{len(root)}"
    if not isinstance(root, dict) or not isinstance(root.get("cellStates"), dict):
        refuse("it holds no dict of cellStates; give one of a run's step-NNNNN.pickle files")
    if not all(isinstance(cell, SimpleNamespace) for cell in root["cellStates"].values()):
        refuse("one of its cellStates is not a CellState")
    return root, form


def read_pickle(data: bytes) -> dict[Any, Any]:
    """A pickle as a dict with `cellStates`, each of which is a namespace of plain data."""
    return read_root(data)[0]


def integer(value: object, what: str, lowest: int, highest: int) -> int:
    is_integer = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not is_integer or not lowest <= int(value) <= highest:  # type: ignore[call-overload]
        refuse(f"{what} is {_shown(value)}; it must be a whole number from {lowest} to {highest}")
    return int(value)  # type: ignore[call-overload, no-any-return]


def _shown(value: object) -> str:
    """A file's value may be of any size or depth."""
    if isinstance(value, float | np.number) or (isinstance(value, int) and abs(value) < 2**70):
        return str(value)
    return "missing" if value is None else f"of type {type(value).__name__}"


def _real(value: Any, what: str) -> float:
    is_real = isinstance(value, int | float | np.integer | np.floating)
    if not is_real or not abs(value if isinstance(value, int) else float(value)) <= _LARGEST:
        refuse(f"{what} is {_shown(value)}; it must be a finite number that fits an f32")
    return float(value)


def _reals(values: object, what: str, count: int) -> list[float]:
    if _length(values) != count:
        refuse(f"{what} does not hold {count} numbers")
    return [_real(value, f"a number in {what}") for value in values]  # type: ignore[attr-defined]


def _length(values: object) -> int | None:
    is_flat = isinstance(values, np.ndarray) and values.ndim == 1
    return len(values) if is_flat or isinstance(values, list | tuple) else None  # type: ignore[arg-type]


def _row(key: object, fields: Mapping[str, object], species_count: int) -> dict[str, Any]:
    id = integer(fields.get("id"), f"the id of cell {_shown(key)}", 1, _MAX_ID)
    if id != integer(key, f"the key of cell {id}", 1, _MAX_ID):
        refuse(f"cell {id} is listed under the key {key}")
    of = f"of cell {id}"
    direction = np.array(_reals(fields.get("dir"), f"dir {of}", 3))
    length, radius = (_real(fields.get(name), f"{name} {of}") for name in ("length", "radius"))
    if not (norm := np.sqrt(sum(direction * direction))) > 0:
        refuse(f"dir {of} is zero")
    if length < 0 or not np.float32(radius) > 0:
        refuse(f"cell {id} has a negative length, or a radius that is not above 0")
    return {
        "id": id,
        "position": _reals(fields.get("pos"), f"pos {of}", 3),
        "direction": direction / norm,
        "length": length,
        "radius": radius,
        "growth_rate": _real(fields.get("growthRate", 1.0), f"growthRate {of}"),
        "cell_type": integer(fields.get("cellType", 0), f"cellType {of}", -(2**31), 2**31 - 1),
        "species": _reals(fields.get("species", ()), f"species {of}", species_count),
    }


def _lineage(given: object) -> dict[int, int]:
    if not isinstance(given, dict):
        refuse("its lineage is not a dict")
    children = (integer(child, "a child in the lineage", 2, _MAX_ID) for child in given)
    return {
        child: integer(parent, f"the parent of cell {child}", 1, child - 1)
        for child, parent in zip(children, given.values(), strict=True)
    }


def colony_in(root: Mapping[Any, Any], size: int) -> PickledColony:
    """Check the cells and the lineage of what `read_root` gave for `size` bytes."""
    cells: dict[object, dict[str, object]] = {
        key: vars(cell) for key, cell in root["cellStates"].items()
    }
    species_count = next((_length(each.get("species")) for each in cells.values()), 0) or 0
    if species_count * len(cells) > size:
        refuse("its cells claim more levels of species than it has bytes")
    rows: dict[int, dict[str, Any]] = {}
    dropped: set[str] = set()
    for key, fields in cells.items():
        row = _row(key, fields, species_count)
        slot = integer(fields.get("idx"), f"idx of cell {row['id']}", 0, len(cells) - 1)
        if rows.setdefault(slot, row) is not row:
            refuse(f"cells {rows[slot]['id']} and {row['id']} both have idx {slot}")
        dropped |= fields.keys() - _KEPT
    shapes = {"position": (3,), "direction": (3,), "species": (species_count,)}
    types = {"id": np.uint64, "cell_type": np.int32}
    columns = {
        name: np.array(
            [rows[slot][name] for slot in range(len(rows))], types.get(name, np.float32)
        ).reshape(len(rows), *shapes.get(name, ()))
        for name in (*types, *shapes, "length", "radius", "growth_rate")
    }
    names = sorted({printable(name[:200]) for name in dropped})
    return PickledColony(columns, _lineage(root.get("lineage", {})), tuple(names))
