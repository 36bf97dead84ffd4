"""The host's values as a script sees them: literals, tables, and what is refused."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Hashable, Sequence
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from retick import _math, _types
from retick._declare import declaration_of
from retick._errors import RetickError
from retick._schema import Scalar, element_of, to_raw
from retick.script._numbers import check_index, integer_type, literal
from retick.script._plan import MAX_BYTES, Opcode, Type
from retick.script._state import State
from retick.script._tree import Node, constant
from retick.script._values import Constant, Group, Host, Literal, Number, Value, Vec, describe

Rows = Sequence[Any] | NDArray[Any]

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_SEQUENCES = (tuple, range, np.ndarray, _types.Array)

_UNREPEATABLE = [
    (
        ("random", "_random", "numpy.random", "secrets", "uuid"),
        "add a parameter rng: rt.Random, and use rng.uniform() or rng.integers()",
    ),
    (
        ("time", "datetime", "timeit"),
        "add a parameter tick: rt.Tick, and use tick.index or tick.dt",
    ),
    (
        ("os", "posix", "nt", "io", "_io", "sys", "pathlib", "socket", "subprocess", "logging"),
        "log with rt.trace(...), and pass outside data in as an @rt.input",
    ),
]


def wrap(state: State, value: object, name: str = "a constant") -> Value:
    """A value of the host's, read now."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, bool | np.bool_):
        return Literal(bool(value))
    if isinstance(value, int | np.integer):
        source = Literal(int(value))
    elif isinstance(value, float | np.floating):
        source = Literal(float(value), may_vanish=isinstance(value, np.floating))
    else:
        return _wrap_other(state, value, name)
    declared = _declared_type(state, value)
    if declared is None:
        return source
    known = int(value) if isinstance(value, int) else None
    return Number(literal(state, source, declared), known=known)


def _declared_type(state: State, value: object) -> Type | None:
    """The type of a constant such as rt.f64(0.1)."""
    element = element_of(type(value), Scalar(state.real))
    return None if element is None or element.enum else Type(element.scalar)


def _wrap_other(state: State, value: object, name: str) -> Value:
    if isinstance(value, _types.Vector):
        lanes = [wrap(state, lane) for lane in value]
        if not all(isinstance(lane, Literal | Number) for lane in lanes):
            state.fail(f"{name} has lanes that are not numbers", "give each lane one number")
        reals = (Literal(float(lane), may_vanish=True) for lane in value)
        return Vec(tuple(Number(literal(state, lane, state.real)) for lane in reals))
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            state.fail(f"{name} is an array of {value.dtype}", "use an array of numbers")
        return Constant(np.asarray(value)[np.newaxis])
    if isinstance(value, _SEQUENCES):
        return Constant([value])
    if declaration_of(type(value)):
        return _record(state, [value], None, ())
    if isinstance(value, list | dict | set | bytearray):
        state.fail(
            f"{name} is a {type(value).__name__}, which could change without a replay seeing it",
            "make it a tuple, a NamedTuple or a NumPy array; keep what changes in a resource",
        )
    return Host(value)


def _record(state: State, rows: Rows, index: Node | None, trail: tuple[Hashable, ...]) -> Group:
    cls = type(rows[0])
    items = []
    for field in state.layout(cls).fields:
        values = [getattr(row, field.name) for row in rows]
        values = [tuple(value) if isinstance(value, list) else value for value in values]
        items.append(pick(state, values, index, (*trail, field.name)))
    return Group(tuple(items), cls)


def _is_frozen(value: object) -> bool:
    options = getattr(type(value), "__dataclass_params__", None)
    return dataclasses.is_dataclass(value) and getattr(options, "frozen", False)


def attribute(state: State, owner: Host | Constant, name: str) -> Value:
    """An attribute of a module, a class, a NamedTuple, a frozen dataclass or an array."""
    rows, index = ([owner.value], None) if isinstance(owner, Host) else (owner.rows, owner.index)
    first = rows[0]
    title = describe(owner) if isinstance(owner, Host) else type(first).__name__
    if isinstance(first, np.ndarray):
        if name not in ("shape", "size", "ndim"):
            state.fail(f"scripts cannot use an array's {name}", "work it out outside the script")
        return wrap(state, getattr(first, name))
    if declaration_of(first):
        state.fail(f"{title} is a type", f"ask for it as a parameter, and read that one's {name}")
    if not (isinstance(first, ModuleType | type | tuple | enum.Enum) or _is_frozen(first)):
        _refuse_unrepeatable(state, first, f"{type(first).__name__}.{name}")
        state.fail(
            f"{title} has attributes that scripts cannot read",
            "copy the value to a module constant, a NamedTuple or a frozen dataclass",
        )
    if isinstance(first, ModuleType):
        _refuse_unrepeatable(state, first, f"{first.__name__}.{name}", name)
    try:
        values = [getattr(row, name) for row in rows]
    except AttributeError:
        if isinstance(first, ModuleType) and name in ("abs", "min", "max"):
            state.fail(f"{title} has no attribute {name!r}", f"use Python's own {name}()")
        state.unknown(title, "attribute", name, (n for n in dir(first) if not n.startswith("_")))
    if isinstance(owner, Constant) and index is not None:
        return pick(state, values, index, (*owner.trail, name))
    return wrap(state, values[0], f"{title}.{name}")


def _refuse_unrepeatable(state: State, value: object, title: str, member: str = "") -> None:
    if isinstance(value, ModuleType):
        if isinstance(getattr(value, member, None), (*_NUMBERS, ModuleType, type)):
            return
        homes = [value.__name__]
    else:
        owner = getattr(value, "__self__", None)
        sources = (value, type(value), owner, type(owner))
        homes = [str(getattr(source, "__module__", "")) for source in sources]
    for modules, fix in _UNREPEATABLE:
        if any(f"{home}.".startswith(f"{module}.") for home in homes for module in modules):
            called = "()" if callable(getattr(value, member, value)) else ""
            state.fail(f"it uses {title}{called}, which a replay cannot repeat", fix)


def refuse_call(state: State, function: object, title: str) -> NoReturn:
    """Explains why a script cannot call something."""
    _refuse_unrepeatable(state, function, title)
    name = getattr(function, "__name__", "")
    home = str(getattr(function, "__module__", "")).partition(".")[0]
    if function in (print, input, open, breakpoint):
        state.fail(f"it uses {title}(), which a replay cannot repeat", _UNREPEATABLE[-1][1])
    if function in (id, hash):
        state.fail(f"it uses {title}(), which a replay cannot repeat", "use rt.u64(entity)")
    if function in (np.zeros, np.ones, np.full, np.empty, np.array):
        state.fail(f"scripts cannot call {title}", "make a local array as [0] * n, or [0.0] * n")
    if home in ("math", "numpy") or isinstance(function, np.ufunc):
        ours = {"arctan2": "atan2", "clip": "clamp", "hypot": "length", "norm": "length"}
        name = ours.get(name, name)
        state.fail(
            f"{title}() is the host's arithmetic, whose results differ between machines",
            f"use rt.{name}()" if name in _math.__all__ else "use rt's math, or a module constant",
        )
    if home == "builtins" or not callable(function):
        state.fail(f"scripts cannot call {title}", "write it with loops and fixed arrays")
    if isinstance(function, type):
        state.fail(f"scripts cannot make a {title}", "use a NamedTuple or a declared type")
    if home == "retick":
        state.fail(f"scripts cannot call {title}", "move shared code to an @rt.function")
    state.fail(f"{title}() is ordinary Python", "put @rt.function on its definition")


def length(state: State, table: Constant) -> int | None:
    """How many elements a constant has, if it is a sequence."""
    if isinstance(table.rows, np.ndarray):
        return int(table.rows.shape[1])
    if not isinstance(table.rows[0], _SEQUENCES):
        return None
    lengths = {len(row) for row in table.rows}
    if len(lengths) > 1:
        state.fail("this table's rows differ in length", "pad them to one length")
    return lengths.pop()


def item(state: State, table: Constant, position: int) -> Value:
    """An element at a valid, constant position."""
    rows = table.rows
    column = rows[:, position] if isinstance(rows, np.ndarray) else [r[position] for r in rows]
    return pick(state, column, table.index, (*table.trail, position))


def lookup(state: State, table: Constant, index: Node, size: int, in_range: bool) -> Value:
    """An element at a position that only the running script knows."""
    if size * len(table.rows) * 8 > MAX_BYTES:
        state.fail("this table is too large for a plan", "keep it in a grid or a resource's array")
    rows: Rows
    if isinstance(table.rows, np.ndarray):
        rows = table.rows.reshape(len(table.rows) * size, *table.rows.shape[2:])
    else:
        rows = [element for row in table.rows for element in row]
    trail = (*table.trail, None)
    if table.index is None and all(isinstance(row, _NUMBERS) for row in _sample(rows)):
        return _table(state, rows, index, trail, in_range)
    if not in_range:
        check_index(state, index, size)
    if table.index is not None:
        index = state.op("add", state.op("mul", table.index, constant(Type.I32, size)), index)
    return pick(state, rows, index, trail)


def _sample(rows: Rows) -> Rows:
    return rows[:1] if isinstance(rows, np.ndarray) else rows


def is_regular(rows: Rows) -> bool:
    """Whether all rows have one structure of numbers, so that a run-time index can choose one."""
    if isinstance(rows, np.ndarray):
        return True
    if all(isinstance(row, _NUMBERS) for row in rows):
        return len({isinstance(row, bool | np.bool_) for row in rows}) < 2
    if all(isinstance(row, (*_SEQUENCES, _types.Vector)) for row in rows):
        kinds = {(type(row), len(row)) for row in rows}
        return len(kinds) == 1 and all(map(is_regular, zip(*rows, strict=True)))
    return False


def pick(state: State, rows: Rows, index: Node | None, trail: tuple[Hashable, ...]) -> Value:
    """`rows[index]`, for an index that is known to be valid."""
    if index is None:
        return wrap(state, rows[0])
    sample, first = _sample(rows), rows[0]
    if all(isinstance(row, _NUMBERS) for row in sample):
        return _table(state, rows, index, trail, in_range=True)
    if all(isinstance(row, _SEQUENCES) for row in sample):
        return Constant(rows, index, trail)
    if all(type(row) is type(first) for row in sample):
        if isinstance(first, _types.Vector):
            columns = ([_types.real(lane) for lane in lanes] for lanes in zip(*rows, strict=True))
            return Vec(tuple(_table(state, lane, index, trail, True) for lane in columns))
        if declaration_of(type(first)):
            return _record(state, rows, index, trail)
        if _is_frozen(first):
            return Constant(rows, index, trail)
    for row in sample:
        wrap(state, row, "an element of this table")
    state.fail(
        "this table is indexed at run time, but its elements are not all numbers of one shape",
        "make them so, or choose with if and elif",
    )


def _table(
    state: State, rows: Rows, index: Node, trail: tuple[Hashable, ...], in_range: bool
) -> Number:
    sample = _sample(rows)
    declared = {_declared_type(state, row) for row in sample} - {None}
    if len(declared) > 1 or not is_regular(sample):
        state.fail("this table mixes types", "give all its elements one type")
    if isinstance(sample[0], bool | np.bool_):
        declared = {Type.BOOL}
    if any(isinstance(row, float | np.floating) for row in sample):
        default = state.real
    elif isinstance(rows, np.ndarray):
        unsigned = {"uint32": Type.U32, "uint64": Type.U64}.get(rows.dtype.name)
        default = unsigned or integer_type(int(rows.min()), int(rows.max()))
    else:
        default = integer_type(int(min(rows)), int(max(rows)))
    fixed = declared.pop() if declared else None
    type, guesses = (fixed, ()) if fixed else state.guess(state.key(*trail), default)
    try:
        raw = to_raw(rows, Scalar(type))
    except RetickError as error:
        problem, _, fix = error.message.partition("; ")
        state.fail(f"in this table, {problem}", fix)
    words = raw.view(f"u{raw.itemsize}").astype("<u8")
    table = Node(Opcode.TABLE, type, (words.tobytes(),), place=state.place)
    return Number(state.emit(Opcode.GET, type, (), [table, index], in_range=in_range), guesses)
