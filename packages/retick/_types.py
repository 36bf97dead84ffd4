"""The types that fields and script values can have."""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from retick._errors import RetickError
from retick._floats import pinned

__all__ = [
    "Array",
    "Entity",
    "f32",
    "f64",
    "fx",
    "i32",
    "i64",
    "real",
    "u32",
    "u64",
    "vec2",
    "vec3",
]

T = TypeVar("T")

FX_ONE = 65536


class _Integer(int):
    """Converts as a script does: an integer wraps, and a real truncates and saturates."""

    lowest: ClassVar[int]
    highest: ClassVar[int]

    def __new__(cls, value: Any = 0) -> Self:
        if isinstance(value, float | np.floating):
            number = float(value)
            value = 0 if math.isnan(number) else min(max(number, cls.lowest), cls.highest)
        span = cls.highest - cls.lowest + 1
        return super().__new__(cls, (int(value) - cls.lowest) % span + cls.lowest)


if TYPE_CHECKING:
    real: TypeAlias = float
    fx: TypeAlias = float
    f32: TypeAlias = float
    f64: TypeAlias = float
    i32: TypeAlias = int
    u32: TypeAlias = int
    i64: TypeAlias = int
    u64: TypeAlias = int
    Entity: TypeAlias = int
else:

    class real(float):
        """`fx` or `f32`, as the config's math says."""

    class fx(float):
        """Q16.16 fixed point: -32768 to just under 32768, in steps of 1/65536."""

        def __new__(cls, value=0.0):
            with pinned():
                scaled = float(value) * FX_ONE
                bits = 0 if math.isnan(scaled) else round(min(max(scaled, -(2**31)), 2**31 - 1))
                return super().__new__(cls, bits / FX_ONE)

    class f32(float):
        """IEEE 754 binary32."""

        def __new__(cls, value=0.0):
            with pinned(), np.errstate(all="ignore"):
                return super().__new__(cls, np.float32(value))

    class f64(float):
        """IEEE 754 binary64, with + - * / and sqrt."""

    class i32(_Integer):
        """A signed integer that wraps at 32 bits."""

        lowest, highest = -(2**31), 2**31 - 1

    class u32(_Integer):
        """An unsigned integer that wraps at 32 bits."""

        lowest, highest = 0, 2**32 - 1

    class i64(_Integer):
        """A signed integer that wraps at 64 bits."""

        lowest, highest = -(2**63), 2**63 - 1

    class u64(_Integer):
        """An unsigned integer that wraps at 64 bits."""

        lowest, highest = 0, 2**64 - 1

    class Entity(int):
        """An entity's id. `Entity(0)` is none, and is false."""


class Vector:
    """What vec2 and vec3 share. Outside a script the lanes are Python floats."""

    __slots__ = ()
    _lanes: ClassVar[tuple[str, ...]]

    # Makes NumPy scalars defer to the reflected operators below.
    __array_priority__ = 1.0

    def _combine(self, other: Self | float, function: Callable[[float, float], float]) -> Self:
        if not isinstance(other, Vector):
            return type(self)(*(function(lane, other) for lane in self))
        if len(other) != len(self):
            raise RetickError(f"cannot combine {self!r} with {other!r}: their sizes differ")
        return type(self)(*map(function, self, other))

    def __iter__(self) -> Iterator[float]:
        return (getattr(self, lane) for lane in self._lanes)

    def __len__(self) -> int:
        return len(self._lanes)

    def __getitem__(self, index: int) -> float:
        return tuple(self)[index]

    def __setitem__(self, index: int, value: float) -> None:
        setattr(self, self._lanes[index], value)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        lanes: list[Any] = list(self)
        if any(np.ndim(lane) for lane in lanes):
            # Lanes that are arrays make one vector for each row, so they go on the last axis.
            return np.stack(np.broadcast_arrays(*lanes), axis=-1, dtype=dtype)
        return np.array(lanes, dtype=dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}{tuple(self)}"

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Vector | tuple | list):
            return tuple(self) == tuple(other)
        return NotImplemented

    def __neg__(self) -> Self:
        return type(self)(*(-lane for lane in self))

    def __pos__(self) -> Self:
        return type(self)(*self)

    def __abs__(self) -> Self:
        return type(self)(*map(abs, self))

    def __add__(self, other: Self | float) -> Self:
        return self._combine(other, operator.add)

    def __radd__(self, other: float) -> Self:
        return self + other

    def __sub__(self, other: Self | float) -> Self:
        return self._combine(other, operator.sub)

    def __rsub__(self, other: float) -> Self:
        return self._combine(other, lambda ours, theirs: theirs - ours)

    def __mul__(self, other: Self | float) -> Self:
        return self._combine(other, operator.mul)

    def __rmul__(self, other: float) -> Self:
        return self * other

    def __truediv__(self, other: Self | float) -> Self:
        return self._combine(other, operator.truediv)

    def __rtruediv__(self, other: float) -> Self:
        return self._combine(other, lambda ours, theirs: theirs / ours)

    def __floordiv__(self, other: Self | float) -> Self:
        return self._combine(other, operator.floordiv)

    def __mod__(self, other: Self | float) -> Self:
        return self._combine(other, operator.mod)

    if TYPE_CHECKING:
        # As a field, a vector accepts any array-like: one value, or one for each entity.
        def __get__(self, instance: object, owner: type | None = None) -> Self: ...
        def __set__(self, instance: object, value: ArrayLike) -> None: ...


class vec2(Vector):
    """Two reals."""

    __slots__ = ("x", "y")
    _lanes = ("x", "y")

    def __init__(self, x: float | NDArray[Any], y: float | NDArray[Any]) -> None:
        self.x: float = x  # type: ignore[assignment]
        self.y: float = y  # type: ignore[assignment]


class vec3(Vector):
    """Three reals."""

    __slots__ = ("x", "y", "z")
    _lanes = ("x", "y", "z")

    def __init__(
        self, x: float | NDArray[Any], y: float | NDArray[Any], z: float | NDArray[Any]
    ) -> None:
        self.x: float = x  # type: ignore[assignment]
        self.y: float = y  # type: ignore[assignment]
        self.z: float = z  # type: ignore[assignment]


class Array(Generic[T]):
    """A fixed array, declared as `Annotated[Array[T], length]`.

    `Array([0] * 4)` makes one, for a field's default or a local.
    """

    def __init__(self, elements: Iterable[T]) -> None:
        self._elements = list(elements)

    def __len__(self) -> int:
        return len(self._elements)

    def __iter__(self) -> Iterator[T]:
        return iter(self._elements)

    def __getitem__(self, index: int) -> T:
        return self._elements[index]

    def __setitem__(self, index: int, value: T) -> None:
        self._elements[index] = value

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._elements, dtype=dtype)

    def __copy__(self) -> Array[T]:
        return Array(map(copy.copy, self._elements))

    def __repr__(self) -> str:
        return f"Array({self._elements})"

    if TYPE_CHECKING:

        def __get__(self, instance: object, owner: type | None = None) -> Self: ...
        def __set__(self, instance: object, value: ArrayLike | Sequence[T]) -> None: ...
