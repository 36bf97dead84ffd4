"""Numbers as a colony stores them: binary32 reals, and vectors of three."""

import math
import struct
from collections.abc import Iterable, Iterator
from typing import Any

from retick._arguments import shown
from retick_colony._errors import ColonyTypeError

_BINARY32 = struct.Struct("f")
_pack, _unpack = _BINARY32.pack, _BINARY32.unpack


def binary32(value: Any, name: str = "the value") -> float:
    """Round a number to binary32. One that is too large becomes infinite."""
    try:
        return _unpack(_pack(value))[0]  # type: ignore[no-any-return]
    except (struct.error, OverflowError):
        if isinstance(value, int | float):
            return math.inf if value > 0 else -math.inf
        raise ColonyTypeError(f"{name} is {shown(value)}; give a number") from None


class Vec3:
    """Three binary32 numbers. Wherever one is expected, any three numbers will do."""

    __slots__ = ("x", "y", "z")
    x: float
    y: float
    z: float

    def __init__(self, x: float = 0.0, y: float = 0.0, z: float = 0.0) -> None:
        _set_x(self, binary32(x, "x"))
        _set_y(self, binary32(y, "y"))
        _set_z(self, binary32(z, "z"))

    def __setattr__(self, name: str, value: float) -> None:
        object.__setattr__(self, name, binary32(value, name))

    def __reduce__(self) -> tuple[Any, ...]:
        return Vec3, (self.x, self.y, self.z)

    def __iter__(self) -> Iterator[float]:
        return iter((self.x, self.y, self.z))

    def __len__(self) -> int:
        return 3

    def __getitem__(self, index: int) -> float:
        return (self.x, self.y, self.z)[index]

    def __eq__(self, other: object) -> bool:
        return tuple(self) == tuple(other) if isinstance(other, Vec3) else NotImplemented

    def __repr__(self) -> str:
        return f"Vec3({self.x!r}, {self.y!r}, {self.z!r})"


_set_x, _set_y, _set_z = (vars(Vec3)[name].__set__ for name in "xyz")
_new = object.__new__


def stored_vec3(x: float, y: float, z: float) -> Vec3:
    """A vector of numbers that are binary32 already, made without rounding them again."""
    vector = _new(Vec3)
    _set_x(vector, x)
    _set_y(vector, y)
    _set_z(vector, z)
    return vector


def as_vec3(value: Iterable[float], name: str = "the vector") -> Vec3:
    """A new vector from any three numbers."""
    if type(value) is Vec3:
        return stored_vec3(value.x, value.y, value.z)
    try:
        x, y, z = value
        return Vec3(x, y, z)
    except (TypeError, ValueError):
        raise ColonyTypeError(f"{name} is {shown(value)}; give a Vec3 or three numbers") from None
