"""The cells that a CellModeller model sees.

What the model owns is in each cell. What the engine owns is read from a `View`, whose arrays become
Python values only when some cell is asked for that attribute.
"""

import array
import copy
import itertools
import operator
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from retick._arguments import shown
from retick_colony._errors import LegacyCompatibilityError

Arrays = dict[str, NDArray[Any]]

_ATOMS = frozenset((int, float, bool, str, type(None), np.float32, np.float64))


class _Listed:
    """One attribute of all of a view's cells, made at first use and then kept in its dict."""

    def __init__(self, make: Callable[["View"], Any]) -> None:
        self._make = make

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, view: "View", owner: type | None = None) -> Any:
        values = self._make(view)
        setattr(view, self._name, values)
        return values


def _column(name: str) -> _Listed:
    return _Listed(lambda view: view.arrays[name].tolist())


def _numbers(name: str) -> _Listed:
    """Each number is made as it is read: a list of them all would scatter the model's heap."""
    return _Listed(
        lambda view: array.array(view.arrays[name].dtype.char, view.arrays[name].tobytes())
    )


def _ends(view: "View") -> list[Any]:
    half = view.arrays["dir"].astype(np.float64) * view.arrays["length"][:, None] * 0.5
    return list(zip(view.arrays["pos"] - half, view.arrays["pos"] + half, strict=True))


def _neighbours(view: "View") -> list[Any]:
    ids, pairs = view.arrays["id"], view.arrays.get("pairs")
    if pairs is None or not len(pairs):
        return [[] for _ in ids]
    rows, others = np.concatenate((pairs, pairs[:, ::-1])).T
    order = np.lexsort((ids[others], rows))
    rows, others = rows[order], others[order]
    new = np.append(True, (rows[1:] != rows[:-1]) | (others[1:] != others[:-1]))
    found = ids[others[new]].tolist()
    starts = np.searchsorted(rows[new], np.arange(len(ids) + 1)).tolist()
    return [found[start:end] for start, end in itertools.pairwise(starts)]


class Notes:
    """The cells that the model has written to, so that a step need not look at all the others."""

    def __init__(self) -> None:
        self.flagged: set[LegacyCell] = set()  # their divideFlag is not False
        self.changed: set[LegacyCell] = set()  # their growthRate or cellType is new


class View:
    """Some cells at one moment. `species` and `signals` are rows of its arrays, and so are live."""

    arrays: Arrays
    clock: float

    pos, dir = _column("pos"), _column("dir")
    vel = _Listed(lambda view: (view.arrays["pos"].astype(float) - view.arrays["start"]).tolist())
    length, volume, oldLen = _numbers("length"), _numbers("length"), _numbers("length")
    radius, strainRate = _numbers("radius"), _numbers("strainRate")
    cellAge, effGrowth = _numbers("cellAge"), _numbers("effGrowth")
    time = _Listed(lambda view: [view.clock] * len(view.arrays["id"]))
    ends, neighbours = _Listed(_ends), _Listed(_neighbours)
    cts = _Listed(lambda view: list(map(len, view.neighbours)))
    species = _Listed(lambda view: list(view.arrays["species"]))
    signals = _Listed(lambda view: list(view.arrays["signals"]))

    def __init__(
        self, arrays: Arrays, slots: NDArray[Any] | slice, clock: float, notes: Notes
    ) -> None:
        self.arrays, self.slots, self.clock, self.notes = arrays, slots, clock, notes
        self.written: set[str] = set()

    def latest(self, name: str) -> Any:
        """An array, with whatever the model has assigned to its cells."""
        return getattr(self, name) if name in self.written else self.arrays[name]

    def forget_geometry(self) -> None:
        """Have it read from the arrays again."""
        for name in ("pos", "dir", "length", "radius", "volume", "oldLen", "ends"):
            vars(self).pop(name, None)
            self.written.discard(name)

    def set_clock(self, clock: float) -> None:
        self.clock = clock
        vars(self).pop("time", None)


VIEWED = tuple(name for name, member in vars(View).items() if isinstance(member, _Listed))
# A file may name these among a cell's attributes.
_RESERVED = frozenset(
    ("_view", "_row", "_flag", "_rate", "_type", "__dict__", "__class__", "__weakref__")
)
LEVELS = ("species", "signals")


def _viewed(name: str, read: Callable[[Any], Any]) -> property:
    def write(cell: "LegacyCell", value: object) -> None:
        view = cell._view
        if not isinstance(values := getattr(view, name), list):
            setattr(view, name, values := values.tolist())
        values[cell._row] = value
        view.written.add(name)

    return property(read, write)


def _levels(name: str) -> property:
    """A model with no channels of a kind may use the name for a value of its own."""

    def read(cell: "LegacyCell") -> Any:
        if cell._view.arrays[name].shape[1]:
            return getattr(cell._view, name)[cell._row]
        return vars(cell).setdefault(name, [])

    def write(cell: "LegacyCell", value: Any) -> None:
        if not (count := cell._view.arrays[name].shape[1]):
            vars(cell)[name] = value
        elif np.shape(value) == (count,):
            read(cell)[:] = value
        else:
            raise LegacyCompatibilityError(
                f"cell {cell.id} is given the {name} {shown(value)}; give {count} numbers"
            )

    return property(read, write)


def _set_flag(cell: "LegacyCell", value: object) -> None:
    cell._flag = value
    if value is False:
        cell._view.notes.flagged.discard(cell)
    else:
        cell._view.notes.flagged.add(cell)


def _set_rate(cell: "LegacyCell", value: object) -> None:
    if value is not cell._rate:
        cell._rate = value
        cell._view.notes.changed.add(cell)


def _set_type(cell: "LegacyCell", value: object) -> None:
    if value is not cell._type:
        cell._type = value
        cell._view.notes.changed.add(cell)


class LegacyCell:
    """A cell with CellModeller's attributes, and any others that the model gives it."""

    __slots__ = ("__dict__", "__weakref__", "_flag", "_rate", "_row", "_type", "_view")
    id: int
    idx: int

    divideFlag = property(operator.attrgetter("_flag"), _set_flag)
    growthRate = property(operator.attrgetter("_rate"), _set_rate)
    cellType = property(operator.attrgetter("_type"), _set_type)

    # Each has a function of its own, which is twice as fast as looking its name up.
    pos = _viewed("pos", lambda cell: cell._view.pos[cell._row])
    dir = _viewed("dir", lambda cell: cell._view.dir[cell._row])
    vel = _viewed("vel", lambda cell: cell._view.vel[cell._row])
    ends = _viewed("ends", lambda cell: cell._view.ends[cell._row])
    length = _viewed("length", lambda cell: cell._view.length[cell._row])
    volume = _viewed("volume", lambda cell: cell._view.volume[cell._row])
    oldLen = _viewed("oldLen", lambda cell: cell._view.oldLen[cell._row])
    radius = _viewed("radius", lambda cell: cell._view.radius[cell._row])
    strainRate = _viewed("strainRate", lambda cell: cell._view.strainRate[cell._row])
    cellAge = _viewed("cellAge", lambda cell: cell._view.cellAge[cell._row])
    effGrowth = _viewed("effGrowth", lambda cell: cell._view.effGrowth[cell._row])
    time = _viewed("time", lambda cell: cell._view.time[cell._row])
    neighbours = _viewed("neighbours", lambda cell: cell._view.neighbours[cell._row])
    cts = _viewed("cts", lambda cell: cell._view.cts[cell._row])
    species, signals = _levels("species"), _levels("signals")

    def __init__(self, view: View, row: int, attributes: dict[str, Any]) -> None:
        self._view, self._row = view, row
        self._flag: object = False
        self._rate: object = None
        self._type: object = None
        for name, value in attributes.items():
            if name not in _RESERVED:
                setattr(self, name, value)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = type(self)(self._view, self._row, {})
        for name, value in owned(self).items():
            setattr(twin, name, copy.deepcopy(value, memo))
        return twin

    def __repr__(self) -> str:
        return f"<cell {self.id}>"


def owned(cell: LegacyCell) -> dict[str, Any]:
    """The attributes that the model owns."""
    noted = {"cellType": cell._type, "growthRate": cell._rate, "divideFlag": cell._flag}
    return noted | vars(cell)


def inherited(parent: LegacyCell) -> dict[str, Any]:
    """A deep copy of the attributes that the model owns."""
    attributes = owned(parent)
    memo: dict[int, Any] = {}
    for name, value in attributes.items():
        if type(value) in _ATOMS:
            continue
        if type(value) in (list, tuple) and _ATOMS.issuperset(map(type, value)):
            attributes[name] = value[:]
        else:
            attributes[name] = copy.deepcopy(value, memo)
    return attributes


def all_attributes(cell: LegacyCell) -> dict[str, Any]:
    return {**{name: getattr(cell, name) for name in VIEWED}, **owned(cell)}
