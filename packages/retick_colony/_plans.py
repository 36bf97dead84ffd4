"""What regulation asks of a step, and the checking of all of it before any is done."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retick._arguments import MAX_U64, shown
from retick_checkpoint._json_rules import MAX_F32
from retick_colony._errors import ControllerPlanError
from retick_colony._simulation import Simulation
from retick_colony._vector import binary32

Ids = NDArray[np.uint64]


@dataclass(frozen=True)
class CellUpdate:
    """New values for one cell. None keeps a value."""

    cell_id: int
    growth_rate: float | None = None
    cell_type: int | None = None
    fixed: bool | None = None
    species: Sequence[float] | None = None


@dataclass(frozen=True, eq=False)
class ColumnUpdate:
    """New values for many cells: an array with a row for each id, or one value for them all."""

    cell_ids: ArrayLike
    growth_rate: ArrayLike | None = None
    cell_type: ArrayLike | None = None
    fixed: ArrayLike | None = None
    species: ArrayLike | None = None


@dataclass(frozen=True)
class DivisionRequest:
    parent_id: int
    first_fraction: float = 0.5


@dataclass(frozen=True)
class StepPlan:
    """The changes of one step. An array of ids as `divisions` divides those cells equally."""

    updates: Sequence[CellUpdate | ColumnUpdate] | ColumnUpdate = ()
    divisions: Sequence[DivisionRequest] | NDArray[np.integer[Any]] = ()
    removals: Sequence[int] | NDArray[np.integer[Any]] = ()


@dataclass(frozen=True)
class CheckedPlan:
    """A valid plan as arrays. No two of `updates` set the same field of the same cell."""

    updates: list[tuple[Ids, dict[str, NDArray[Any]]]]
    parents: Ids
    fractions: NDArray[np.float32]
    removals: Ids


_FIELDS = {
    "growth_rate": ("fiu", np.float32, "a finite number within the range of binary32"),
    "cell_type": ("iu", np.int32, "an integer of 32 bits"),
    "fixed": ("b", np.bool_, "True or False"),
    "species": ("fiu", np.float32, "{} finite levels within the range of binary32"),
}
_NO_IDS = np.empty(0, np.uint64)


def check_plan(plan: object, simulation: Simulation) -> CheckedPlan:
    if not isinstance(plan, StepPlan):
        _refuse(f"regulate() returned {shown(plan)}; return a StepPlan, which may be empty")
    updates = _check_updates(plan.updates, simulation)
    parents, fractions = _check_divisions(plan.divisions, simulation)
    removals = _ids("removals", plan.removals)
    _slots("removals", removals, simulation)
    if len(parents) and len(removals) and len(both := np.intersect1d(parents, removals)):
        _refuse(f"cell {both[0]} is in both divisions and removals; leave it out of one")
    return CheckedPlan(updates, parents, fractions, removals)


def _refuse(message: str) -> NoReturn:
    raise ControllerPlanError(message) from None


def _records(name: str, given: object, *kinds: type) -> Sequence[Any]:
    wanted = " or ".join(kind.__name__ for kind in kinds)
    if not isinstance(given, Sequence) or isinstance(given, str | bytes):
        _refuse(f"the plan's {name} is {shown(given)}; give a tuple of {wanted}")
    if not all(issubclass(kind, kinds) for kind in set(map(type, given))):
        index = next(n for n, each in enumerate(given) if not isinstance(each, kinds))
        _refuse(f"the plan's {name}[{index}] is {shown(given[index])}; give a {wanted}")
    return given


def _is_id(value: Any) -> bool:
    is_integer = isinstance(value, int | np.integer) and type(value) is not bool
    return is_integer and bool(0 <= value <= MAX_U64)


def _ids(name: str, given: Any) -> Ids:
    if isinstance(given, np.ndarray) and given.ndim == 1:
        if given.dtype.kind == "u" or (given.dtype.kind == "i" and not (given < 0).any()):
            return given.astype(np.uint64)
        if given.dtype.kind == "b":
            _refuse(f"the plan's {name} has a mask for its ids; give step.columns.id[mask]")
    elif not isinstance(given, Sequence) or isinstance(given, str | bytes):
        _refuse(f"the plan's {name} has {shown(given)} for its ids; give a tuple or a flat array")
    for bad in (each for each in given if not _is_id(each)):
        _refuse(f"the plan's {name} has {shown(bad)} for a cell's id; give the id of a live cell")
    return np.array(given, np.uint64) if len(given) else _NO_IDS


def _slots(name: str, ids: Ids, simulation: Simulation) -> NDArray[Any]:
    """Check that the cells are alive, and that none is named twice."""
    if not len(ids):
        return ids
    try:
        slots = simulation.slots(ids)
    except IndexError:
        unknown = ids[~np.isin(ids, simulation.column("id"))][0]
        _refuse(f"the plan's {name} names cell {unknown}, which is unknown or gone; leave it out")
    ordered = np.sort(slots)
    if len(twice := ordered[1:][ordered[1:] == ordered[:-1]]):
        _refuse(f"the plan's {name} names cell {ids[slots == twice[0]][0]} twice; name it once")
    return slots


def _as_column(name: str, given: Any, shape: tuple[int, ...]) -> NDArray[Any] | None:
    """The values as the field's type, or None if any is not valid."""
    kinds, dtype, _ = _FIELDS[name]
    try:
        values = np.asarray(given)
        if values.size and values.dtype.kind not in kinds:
            return None
        # Levels are never spread over the species.
        if name == "species" and values.shape[-1:] != shape[-1:]:
            return None
        values = np.broadcast_to(values, shape)
    except (ValueError, TypeError):
        return None
    if values.size and dtype is not np.bool_:
        lowest, highest = (-(2**31), 2**31 - 1) if dtype is np.int32 else (-MAX_F32, MAX_F32)
        if not lowest <= values.min().item() <= values.max().item() <= highest:
            return None
    return values.astype(dtype)


def _column(name: str, given: Any, ids: Ids, species_count: int) -> NDArray[Any]:
    row = (species_count,) if name == "species" else ()
    # NumPy would take a bool among numbers for a number.
    mixed = name != "fixed" and isinstance(given, list) and bool in set(map(type, given))
    if not mixed and (values := _as_column(name, given, (len(ids), *row))) is not None:
        return values
    wanted = _FIELDS[name][2].format(species_count)
    if isinstance(given, list | tuple | np.ndarray) and _length(given) == len(ids):
        for id, value in zip(ids, given, strict=True):
            if _as_column(name, value, row) is None:
                _refuse(f"the plan gives cell {id} the {name} {shown(value)}; give {wanted}")
    _refuse(f"the plan gives {len(ids)} cells the {name} {shown(given)}; give each {wanted}")


def _length(values: Any) -> int:
    return -1 if isinstance(values, np.ndarray) and not values.ndim else len(values)


def _merged(singles: Sequence[CellUpdate], ids: Ids) -> Iterable[tuple[Ids, dict[str, Any]]]:
    """Updates of one cell each, as few updates of many."""
    everywhere = {}
    for name in _FIELDS:
        values = [getattr(update, name) for update in singles]
        rows = [row for row, value in enumerate(values) if value is not None]
        if len(rows) == len(values):
            everywhere[name] = values
        elif rows:
            yield ids[rows], {name: [values[row] for row in rows]}
    yield ids, everywhere


def _check_updates(given: object, simulation: Simulation) -> list[tuple[Ids, dict[str, Any]]]:
    given = (given,) if isinstance(given, ColumnUpdate) else given
    if not (updates := _records("updates", given, CellUpdate, ColumnUpdate)):
        return []
    groups = []
    for update in (each for each in updates if isinstance(each, ColumnUpdate)):
        fields = {name: value for name in _FIELDS if (value := getattr(update, name)) is not None}
        groups.append((_ids("updates", update.cell_ids), fields))
    named = [ids for ids, _ in groups]
    if singles := [each for each in updates if isinstance(each, CellUpdate)]:
        named.append(_ids("updates", [update.cell_id for update in singles]))
        groups += _merged(singles, named[-1])
    _slots("updates", np.concatenate(named), simulation)
    species_count = simulation.species_count
    return [
        (ids, {name: _column(name, value, ids, species_count) for name, value in fields.items()})
        for ids, fields in groups
        if fields and len(ids)
    ]


def _fraction(request: DivisionRequest) -> float:
    fraction: Any = request.first_fraction
    if type(fraction) is float and fraction == 0.5:
        return fraction
    if (
        isinstance(fraction, float | np.floating)
        and 0 < fraction < 1
        and 0 < binary32(fraction) < 1
    ):
        return float(fraction)
    _refuse(
        f"the plan divides cell {request.parent_id} at the first_fraction {shown(fraction)}; "
        "give a number strictly between 0 and 1"
    )


def _check_divisions(given: Any, simulation: Simulation) -> tuple[Ids, NDArray[np.float32]]:
    if isinstance(given, np.ndarray):
        parents = _ids("divisions", given)
        fractions = np.full(len(parents), 0.5, np.float32)
    else:
        requests = _records("divisions", given, DivisionRequest)
        parents = _ids("divisions", [request.parent_id for request in requests])
        fractions = np.array(list(map(_fraction, requests)), np.float32)
    if len(slots := _slots("divisions", parents, simulation)):
        length, radius = (simulation.column(name)[slots] for name in ("length", "radius"))
        for row in np.flatnonzero(length < 2 * radius)[:1]:
            _refuse(
                f"the plan divides cell {parents[row]}, whose length {length[row]:.6g} is under "
                f"twice its radius, {2 * radius[row]:.6g}; divide it once it has grown that long"
            )
    return parents, fractions
