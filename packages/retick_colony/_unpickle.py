"""Reads a pickle as plain data, without `pickle`: nothing that a file names is imported or called.

Each global on the allow-list stands for a small function here, and the result holds only numbers,
strings, bytes, containers, numeric NumPy values and a namespace for each cell.
"""

import codecs
import io
import math
import pickletools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from retick._errors import RetickError, printable

# What a file may make us hold. A real one is charged up to thirty times its size.
_BASE_MEMORY, _MEMORY_PER_BYTE, _MOST_MEMORY = 2**24, 64, 2**32
_CELL = "CellModeller.CellState.CellState"
_NUMERIC = re.compile(r"b1|[iu][1248]|f[248]|c8|c16")
_SIMPLE = (str, bytes, float, complex, type(None), np.generic)


class LegacyPickleError(RetickError, ValueError):
    """A CellModeller pickle that cannot be read, or may not be."""


@dataclass(frozen=True, eq=False)
class _Global:
    name: str


@dataclass(eq=False)
class _Dtype:
    """`numeric` is None for any other kind, whose values are read as None."""

    numeric: "np.dtype[Any] | None"


@dataclass(eq=False)
class _Unbuilt:
    """An array whose contents are still to come, and the places in the memo that hold it."""

    places: list[int] = field(default_factory=list)


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)


def _key(value: object) -> object:
    """A key of a dict or a set. Hashing anything deeper could take for ever."""
    for part in value if type(value) is tuple and len(value) <= 16 else (value,):
        is_small = isinstance(part, int) and part.bit_length() <= 64
        _require(is_small or isinstance(part, _SIMPLE), f"a key is a {type(part).__name__}")
    return value


def _raw(value: object) -> bytes:
    """Python 2 wrote bytes as a string."""
    if isinstance(value, str):
        return value.encode("latin-1")
    if not isinstance(value, bytes):
        raise ValueError("an array's data is not bytes")
    return value


def _dtype(code: object, *_: object) -> _Dtype:
    is_numeric = isinstance(code, str) and _NUMERIC.fullmatch(code)
    return _Dtype(np.dtype(str(code)) if is_numeric else None)


def _array(data: object, dtype: _Dtype, shape: Any, order: object, axes: Any = None) -> Any:
    _require(isinstance(dtype, _Dtype), "an array has no dtype")
    if dtype.numeric is None:
        return None
    is_shape = type(shape) is tuple and len(shape) <= 32 and all(type(n) is int for n in shape)
    _require(is_shape and all(0 <= n < 2**31 for n in shape), "an array has a bad shape")
    values = np.frombuffer(_raw(data), dtype.numeric)
    _require(len(values) == math.prod(shape), "an array's data does not fit its shape")
    array = values.reshape(shape, order="F" if order == "F" else "C")
    return array if axes is None else array.transpose(axes)


def _scalar(dtype: _Dtype, data: object) -> object:
    _require(isinstance(dtype, _Dtype), "a scalar has no dtype")
    if dtype.numeric is None:
        return None
    [value] = np.frombuffer(_raw(data), dtype.numeric)
    return value


def _encode(text: object, encoding: object) -> bytes:
    _require(encoding in ("latin1", "latin-1"), "bytes are encoded in other than Latin-1")
    return _raw(text)


def _reconstructor(cls: object, *_: object) -> SimpleNamespace:
    _require(isinstance(cls, _Global) and cls.name == _CELL, "an object other than a cell is made")
    return SimpleNamespace()


def _members(items: Any = ()) -> set[object]:
    _require(type(items) in (list, tuple), "a set is not made from a list")
    return set(map(_key, items))


def _complex(real: object, imaginary: object) -> complex:
    if not isinstance(real, float) or not isinstance(imaginary, float):
        raise ValueError("a complex number is not made from two floats")
    return complex(real, imaginary)


_BUILTINS: dict[str, Callable[..., object] | None] = {
    "bytes": lambda: b"",
    "complex": _complex,
    "dict": dict,
    "frozenset": lambda items=(): frozenset(_members(items)),
    "object": None,
    "set": _members,
    "slice": lambda *bounds: slice(*map(_key, bounds)),
}
_NUMPY: dict[str, Callable[..., object]] = {
    "multiarray._reconstruct": lambda *_: _Unbuilt(),
    "multiarray.scalar": _scalar,
    "numeric._frombuffer": _array,
}
# None stands for a global that may be mentioned but not called.
ALLOWED: dict[str, Callable[..., object] | None] = {
    _CELL: lambda: SimpleNamespace(),
    "_codecs.encode": _encode,
    "copy_reg._reconstructor": _reconstructor,
    "copyreg._reconstructor": _reconstructor,
    "numpy.dtype": _dtype,
    "numpy.ndarray": None,
    **{f"{old}.{name}": f for old in ("__builtin__", "builtins") for name, f in _BUILTINS.items()},
    **{f"numpy.{core}.{name}": f for core in ("core", "_core") for name, f in _NUMPY.items()},
}


def _resolve(module: object, name: object) -> _Global:
    _require(isinstance(module, str) and isinstance(name, str), "a global's name is not text")
    if (whole := f"{module!s:.100}.{name!s:.100}") not in ALLOWED:
        raise LegacyPickleError(
            f"the pickle needs the global {printable(whole)}, which is not on the allow-list; "
            "load it in CellModeller, delete the attribute that holds it, and save it again",
            code="malformed_input",
        )
    return _Global(whole)


def _read_string(file: io.BytesIO) -> str:
    line = file.readline()
    return codecs.escape_decode(line[1:-2])[0].decode("latin-1")


class _Machine:
    """Runs the opcodes. Those that push their argument or a constant have no method here."""

    def __init__(self, size: int) -> None:
        self.stack: list[Any] = []
        self.marks: list[list[Any]] = []
        self.memo: dict[int, object] = {}
        self.limit = self.room = min(_BASE_MEMORY + _MEMORY_PER_BYTE * size, _MOST_MEMORY)

    def since_mark(self) -> list[Any]:
        items, self.stack = self.stack, self.marks.pop()
        return items

    def top(self, kind: type) -> Any:
        _require(type(self.stack[-1]) is kind, f"items are added to what is no {kind.__name__}")
        return self.stack[-1]

    def mark(self) -> None:
        self.marks.append(self.stack)
        self.stack = []

    def put(self, place: int | None = None) -> None:
        place, value = len(self.memo) if place is None else place, self.stack[-1]
        _require(0 <= place < 2**32, "a place in the memo is out of range")
        self.memo[place] = value
        if type(value) is _Unbuilt:
            value.places.append(place)

    def get(self, place: int) -> None:
        self.stack.append(self.memo[place])

    def pack(self, count: int) -> None:
        stack = self.stack
        _require(len(stack) >= count, "a tuple lacks its items")
        stack[-count:] = [tuple(stack[-count:])]

    def gather(self, make: Callable[[list[Any]], object]) -> None:
        made = make(self.since_mark())
        self.stack.append(made)

    def extend(self, items: list[Any]) -> None:
        self.top(list).extend(items)

    def add(self, items: list[Any]) -> None:
        self.top(set).update(map(_key, items))

    def update(self, items: list[Any]) -> None:
        self.top(dict).update(_pairs(items))

    def take(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def call(self, target: object, arguments: Any) -> None:
        function = ALLOWED[target.name] if isinstance(target, _Global) else None
        if function is None or type(arguments) is not tuple or len(arguments) > 5:
            raise ValueError("something is called that cannot be")
        # A few bytes can ask for a copy of something large from the memo.
        for argument in arguments:
            if isinstance(argument, str | list | tuple):
                self.room -= len(argument) * (1 if isinstance(argument, str) else 64)
        self.stack.append(function(*arguments))

    def instantiate(self, target: object, *arguments: object) -> None:
        self.call(target, arguments)

    def build(self) -> None:
        state = self.stack.pop()
        target = self.stack[-1]
        if type(target) is SimpleNamespace:
            is_named = type(state) is dict and all(type(key) is str for key in state)
            _require(is_named, "a cell's attributes are not a dict of names")
            self.room -= 48 * len(state)
            vars(target).update(state)
        elif type(target) is _Dtype:
            _require(type(state) is tuple and state[1] in ("<", ">", "|", "="), "a bad byte order")
            target.numeric = target.numeric and target.numeric.newbyteorder(state[1])
        else:
            _require(type(target) is _Unbuilt and type(state) is tuple, "state is set on data")
            shape, dtype, is_fortran, data = state[-4:]
            self.room -= len(data)
            self.stack[-1] = array = _array(data, dtype, shape, "F" if is_fortran is True else "C")
            self.memo |= {place: array for place in target.places if self.memo[place] is target}
            target.places.clear()


def _pairs(items: list[Any]) -> dict[object, object]:
    return dict(zip(map(_key, items[::2]), items[1::2], strict=True))


def _push(machine: _Machine, value: object) -> None:
    machine.stack.append(value)


_VALUES = """INT BININT BININT1 BININT2 LONG LONG1 LONG4 FLOAT BINFLOAT STRING BINSTRING
    SHORT_BINSTRING BINBYTES SHORT_BINBYTES BINBYTES8 UNICODE SHORT_BINUNICODE BINUNICODE
    BINUNICODE8"""
# By opcodes' names: what they do, given their argument if they have one, and about the bytes that
# this adds beyond the argument's own.
_ACTIONS: dict[str, tuple[Callable[..., object], int]] = {
    _VALUES: (_push, 64),
    "BYTEARRAY8": (lambda m, data: _push(m, bytes(data)), 64),
    "PROTO FRAME READONLY_BUFFER": (lambda *_: None, 0),
    "NONE": (lambda m: _push(m, None), 8),
    "NEWTRUE": (lambda m: _push(m, True), 8),
    "NEWFALSE": (lambda m: _push(m, False), 8),
    "EMPTY_TUPLE": (lambda m: _push(m, ()), 8),
    "EMPTY_LIST": (lambda m: _push(m, []), 96),
    "EMPTY_DICT": (lambda m: _push(m, {}), 232),
    "EMPTY_SET": (lambda m: _push(m, set()), 232),
    "MARK": (_Machine.mark, 72),
    "POP": (lambda m: m.stack.pop(), 0),
    "POP_MARK": (_Machine.since_mark, 0),
    "MEMOIZE PUT BINPUT LONG_BINPUT": (_Machine.put, 72),
    "GET BINGET LONG_BINGET": (_Machine.get, 24),
    "TUPLE1": (lambda m: m.pack(1), 48),
    "TUPLE2": (lambda m: m.pack(2), 56),
    "TUPLE3": (lambda m: m.pack(3), 64),
    "TUPLE": (lambda m: m.gather(tuple), 0),
    "LIST": (lambda m: m.gather(list), 0),
    "DICT": (lambda m: m.gather(_pairs), 160),
    "FROZENSET": (lambda m: m.gather(lambda items: frozenset(map(_key, items))), 160),
    "APPEND": (lambda m: m.extend(m.take(1)), 0),
    "APPENDS": (lambda m: m.extend(m.since_mark()), 0),
    "SETITEM": (lambda m: m.update(m.take(2)), 0),
    "SETITEMS": (lambda m: m.update(m.since_mark()), 0),
    "ADDITEMS": (lambda m: m.add(m.since_mark()), 0),
    "GLOBAL": (lambda m, names: _push(m, _resolve(*names.split(" ", 1))), 256),
    "STACK_GLOBAL": (lambda m: _push(m, _resolve(*m.take(2))), 256),
    "REDUCE NEWOBJ": (lambda m: m.call(*m.take(2)), 128),
    "OBJ": (lambda m: m.instantiate(*m.since_mark()), 128),
    "INST": (lambda m, names: m.instantiate(_resolve(*names.split(" ", 1)), *m.since_mark()), 128),
    "BUILD": (_Machine.build, 128),
}
_BY_NAME = {name: action for names, action in _ACTIONS.items() for name in names.split()}
_OPCODES: dict[bytes, tuple[Any, Callable[..., object], int]] = {
    opcode.code.encode("latin-1"): (
        _read_string if opcode.name == "STRING" else opcode.arg and opcode.arg.reader,
        *_BY_NAME[opcode.name],
    )
    for opcode in pickletools.opcodes
    if opcode.name in _BY_NAME
}


def unpickle(data: bytes) -> object:
    """The one value in `data`. Raises `LegacyPickleError` for anything else."""
    file, machine = io.BytesIO(data), _Machine(len(data))
    try:
        while (code := file.read(1)) != b".":
            if code not in _OPCODES:
                raise ValueError(f"the opcode {code!r} is not read" if code else "it is cut short")
            reader, action, cost = _OPCODES[code]
            if reader is None:
                action(machine)
            else:
                action(machine, reader(file))
            machine.room -= cost
            if machine.room < 0:
                raise LegacyPickleError(
                    f"the pickle would take more than {machine.limit >> 20} MiB of memory, which "
                    "is the most for its size; save fewer cells or attributes",
                    code="budget_exhausted",
                )
        _require(len(machine.stack) == 1 and not machine.marks, "it does not end in one value")
        _require(file.tell() == len(data), "other data follows its end")
    except LegacyPickleError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, DeprecationWarning) as error:
        cause = str(error) if type(error) is ValueError else "an opcode has the wrong operands"
        raise LegacyPickleError(
            f"it is not a pickle that CellModeller wrote: at byte {file.tell()}, "
            f"{printable(cause[:200])}; give one of a run's step-NNNNN.pickle files",
            code="malformed_input",
        ) from None
    return machine.stack[0]
