"""The functions that scripts can call.

The script compiler replaces each call with the engine's own arithmetic. The bodies here serve
ordinary Python, in double precision, so their last bits can differ from a script's.
"""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar, overload

from retick._errors import RetickError
from retick._types import FX_ONE, Vector, fx, i32, vec2, vec3

__all__ = [
    "atan2",
    "ceil",
    "check",
    "clamp",
    "cos",
    "cross",
    "distance",
    "dot",
    "exp",
    "floor",
    "from_raw",
    "length",
    "lerp",
    "log",
    "normalize",
    "pow",
    "raw",
    "round",
    "sin",
    "sqrt",
    "tan",
    "trace",
]

V = TypeVar("V", vec2, vec3)
R = TypeVar("R", float, vec2, vec3)
N = TypeVar("N", int, float)


def _by_lane(function: Callable[..., float], first: Any, *others: Any) -> Any:
    if not isinstance(first, Vector):
        return function(first, *others)
    columns = [other if isinstance(other, Vector) else [other] * len(first) for other in others]
    return type(first)(*map(function, first, *columns))


def _whole(function: Callable[[float], int], x: R) -> R:
    result: R = _by_lane(lambda lane: float(function(lane)) if math.isfinite(lane) else lane, x)
    return result


def sqrt(x: float) -> float:
    """The square root, correctly rounded."""
    return math.sqrt(x)


def sin(x: float) -> float:
    """The sine of an angle in radians."""
    return math.sin(x)


def cos(x: float) -> float:
    """The cosine of an angle in radians."""
    return math.cos(x)


def tan(x: float) -> float:
    """The tangent of an angle in radians."""
    return math.tan(x)


def atan2(y: float, x: float) -> float:
    """The angle of the point (x, y), from -pi to pi."""
    return math.atan2(y, x)


def exp(x: float) -> float:
    """e to the power x."""
    return math.exp(x)


def log(x: float) -> float:
    """The natural logarithm."""
    return math.log(x)


def pow(x: float, y: float) -> float:
    """x to the power y, as a real."""
    return math.pow(x, y)


def floor(x: R) -> R:
    """The whole number at or below x, still a real."""
    return _whole(math.floor, x)


def ceil(x: R) -> R:
    """The whole number at or above x, still a real."""
    return _whole(math.ceil, x)


def round(x: R) -> R:
    """The nearest whole number, ties to even, still a real."""
    return _whole(builtins.round, x)


@overload
def clamp(x: N, lo: N, hi: N) -> N: ...
@overload
def clamp(x: V, lo: V | float, hi: V | float) -> V: ...
def clamp(x: Any, lo: Any, hi: Any) -> Any:
    """`min(max(x, lo), hi)`, lane by lane."""
    return _by_lane(min, _by_lane(max, x, lo), hi)


def lerp(a: R, b: R, t: float) -> R:
    """`a + (b - a) * t`."""
    return a + (b - a) * t


def dot(a: V, b: V) -> float:
    """`a.x * b.x + a.y * b.y`, and then `+ a.z * b.z`."""
    return float(sum(map(operator.mul, a, b)))


@overload
def cross(a: vec2, b: vec2) -> float: ...
@overload
def cross(a: vec3, b: vec3) -> vec3: ...
def cross(a: Any, b: Any) -> Any:
    """The cross product; in two dimensions, its z."""
    z = a.x * b.y - a.y * b.x
    return z if len(a) == 2 else vec3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, z)


def length(v: V) -> float:
    """The length of a vector."""
    return math.sqrt(dot(v, v))


def distance(a: V, b: V) -> float:
    """`length(b - a)`."""
    return length(b - a)


def normalize(v: V) -> V:
    """The vector of length 1 in the same direction; zero stays zero."""
    size = length(v)
    return v / size if size else v * 0.0


def raw(x: fx) -> i32:
    """The bits of an fx: its value times 65536."""
    return builtins.round(fx(x) * FX_ONE)


def from_raw(bits: i32) -> fx:
    """The fx with these bits."""
    return fx(i32(bits) / FX_ONE)


def check(condition: object, message: str = "check failed") -> None:
    """Fails the tick unless the condition holds, naming the tick, the entity and the line."""
    if not condition:
        raise RetickError(message, code="system_failed")


def trace(*values: object, **named: object) -> None:
    """Logs values with the tick, the entity and the line. It changes no state."""
    raise RetickError("rt.trace works only inside scripts; use print() in ordinary Python")
