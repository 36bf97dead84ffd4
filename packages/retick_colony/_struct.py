"""The base of the value types, whose fields convert what they are given.

A field that holds a struct or a vector copies on assignment and is a live reference when read, so
`cell.position.x = 4` works. One that holds a list gives a copy.
"""

import copy
import enum
import operator
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

import numpy as np

from retick._arguments import MAX_U32, advice, shown
from retick_colony._errors import ColonyTypeError, ColonyValueError
from retick_colony._vector import Vec3, as_vec3, binary32

T = TypeVar("T")
E = TypeVar("E", bound=enum.Enum)
S = TypeVar("S", bound="Struct")


class Field(Generic[T]):
    """`convert(value, name)` makes what is stored; `read` makes what a reader gets from that."""

    def __init__(
        self,
        default: object,
        convert: Callable[[Any, str], Any],
        read: Callable[[Any], T] | None = None,
    ) -> None:
        self.default, self._convert, self._read = default, convert, read

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self._label = name, f"{owner.__name__}.{name}"

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> T: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        stored = instance.__dict__[self.name]
        return stored if self._read is None else self._read(stored)

    def __set__(self, instance: object, value: Any) -> None:
        instance.__dict__[self.name] = self._convert(value, self._label)


class Struct:
    """Takes its fields as keywords, or by assignment. `vars(struct)` has them as stored."""

    _fields: ClassVar[dict[str, Field[Any]]] = {}

    def __init_subclass__(cls) -> None:
        own = {name: field for name, field in vars(cls).items() if isinstance(field, Field)}
        cls._fields = {**cls._fields, **own}

    def __init__(self, **fields: Any) -> None:
        for name, field in self._fields.items():
            field.__set__(self, fields.pop(name, field.default))
        for name in fields:
            raise ColonyTypeError(self._no_field(name))

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._fields:
            raise AttributeError(self._no_field(name))
        self._fields[name].__set__(self, value)

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return all(getattr(self, name) == getattr(other, name) for name in self._fields)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={shown(getattr(self, name))}" for name in self._fields)
        return f"{type(self).__name__}({fields})"

    def __copy__(self) -> Self:
        return copy.deepcopy(self)

    def _no_field(self, name: str) -> str:
        return f"{type(self).__name__} has no field {name!r}; {advice(name, self._fields)}"


def real(default: float) -> Field[float]:
    return Field(default, binary32)


def vector(x: float = 0.0, y: float = 0.0, z: float = 0.0) -> Field[Vec3]:
    return Field((x, y, z), as_vec3)


def as_integer(value: Any, name: str, lowest: int = 0, highest: int = MAX_U32) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise ColonyTypeError(f"{name} is {shown(value)}; give an integer") from None
    if not lowest <= number <= highest:
        raise ColonyValueError(f"{name} is {number}; give an integer from {lowest} to {highest}")
    return number


def integer(default: int, lowest: int = 0, highest: int = MAX_U32) -> Field[int]:
    return Field(default, lambda value, name: as_integer(value, name, lowest, highest))


def as_flag(value: Any, name: str) -> bool:
    if isinstance(value, int | np.bool_ | np.integer) and value in (0, 1):
        return bool(value)
    raise ColonyTypeError(f"{name} is {shown(value)}; give True or False")


def flag(default: bool) -> Field[bool]:
    return Field(default, as_flag)


def choice(default: E) -> Field[E]:
    kind = type(default)

    def convert(value: object, name: str) -> E:
        if isinstance(value, kind):
            return value
        members = ", ".join(map(str, kind))
        raise ColonyTypeError(f"{name} is {shown(value)}; give one of {members}")

    return Field(default, convert)


def as_reals(value: Iterable[float], name: str) -> np.ndarray[Any, np.dtype[np.float32]]:
    """A new flat binary32 array from any sequence or array of numbers."""
    try:
        array = np.asarray(value if isinstance(value, np.ndarray) else list(value))
        if array.dtype.kind in "biuf":
            with np.errstate(over="ignore"):
                return array.astype(np.float32).reshape(-1)
    except (TypeError, ValueError):
        pass
    raise ColonyTypeError(f"{name} is {shown(value)}; give a sequence of numbers")


def reals() -> Field[list[float]]:
    """Stored as a binary32 array, and read as a list."""
    return Field((), as_reals, np.ndarray.tolist)


def _copied(kind: type[S], value: object, name: str) -> S:
    if not isinstance(value, kind):
        raise ColonyTypeError(f"{name} is {shown(value)}; give a {kind.__name__}")
    return copy.deepcopy(value)


def nested(kind: type[S]) -> Field[S]:
    return Field(kind(), lambda value, name: _copied(kind, value, name))


def optional(kind: type[S]) -> Field[S | None]:
    return Field(None, lambda value, name: None if value is None else _copied(kind, value, name))
