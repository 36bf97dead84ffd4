"""Operators and math functions, as the engine's operations."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from retick.script._numbers import (
    cast,
    coerce,
    common_type,
    integer,
    narrow,
    node_of,
    scalar,
    truth,
    type_of,
    unify,
)
from retick.script._plan import Opcode, Type
from retick.script._sequences import elements, length_of, vector
from retick.script._state import State
from retick.script._tree import INTEGERS, REALS, Node, constant
from retick.script._values import (
    Group,
    Literal,
    Number,
    Scalar,
    Value,
    Vec,
    describe,
    type_name,
)

_NUMERIC = (*INTEGERS, *REALS)
_PINNED = (Type.FX, Type.F32)

# The operand types that each operation has, as in native/ops/table.h.
_DOMAINS: dict[str, tuple[Type, ...]] = {
    name: types
    for names, types in [
        ("add sub mul neg abs min max", _NUMERIC),
        ("div sqrt", REALS),
        ("floordiv mod pow", (*INTEGERS, *_PINNED)),
        ("eq ne", (*_NUMERIC, Type.ENTITY, Type.BOOL)),
        ("lt le", (*_NUMERIC, Type.ENTITY)),
        ("and or xor not", (*INTEGERS, Type.BOOL)),
        ("shl shr integers", tuple(INTEGERS)),
        ("sin cos tan atan2 exp log floor ceil round uniform normal chance", _PINNED),
    ]
    for name in names.split()
}

_SYMBOLS = dict(
    zip(
        ["add", "sub", "mul", "div", "floordiv", "mod", "pow", "neg", "lt", "le"],
        ["+", "-", "*", "/", "//", "%", "**", "-", "< or >", "<= or >="],
        strict=True,
    )
) | {"and": "&", "or": "|", "xor": "^", "not": "~", "shl": "<<", "shr": ">>"}

_PYTHON: dict[str, Callable[..., Any]] = {
    "div": operator.truediv,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "min": min,
    "max": max,
    **{
        name: getattr(operator, name)
        for name in (
            "add",
            "sub",
            "mul",
            "floordiv",
            "mod",
            "xor",
            "neg",
            "abs",
            "eq",
            "ne",
            "lt",
            "le",
        )
    },
}

# Beyond this many bits, arithmetic on literals is a mistake, and could take for ever.
_LARGEST_LITERAL_BITS = 4096


def require(state: State, name: str, type: Type) -> None:
    """Fails unless the operation exists for the type."""
    if type in _DOMAINS[name]:
        return
    fix = {
        Type.BOOL: "convert it with rt.i32(...), or use and, or and not",
        Type.ENTITY: "entities only compare; rt.u64(entity) gives the bits",
    }.get(type, "convert it with rt.real(...)")
    if type in REALS and Type.I32 in _DOMAINS[name] and Type.FX not in _DOMAINS[name]:
        fix = "convert it with rt.i32(...), or take the bits of an fx with rt.raw(...)"
    state.fail(f"{type_name(type)} has no {_SYMBOLS.get(name, name)}", fix)


def apply(state: State, name: str, values: Sequence[Value], *, real: bool = False) -> Number:
    """An operation on numbers that are first brought to one type."""
    nodes, guesses = unify(state, values, real=real)
    require(state, name, nodes[0].type)
    if name in ("eq", "ne", "lt", "le"):
        return Number(state.op(name, *nodes, result=Type.BOOL))
    return Number(state.op(name, *nodes), guesses)


def by_lane(state: State, function: Callable[..., Value], *values: Value) -> Value:
    """A scalar function over vectors. A scalar among them serves every lane."""
    width = next((len(value.lanes) for value in values if isinstance(value, Vec)), None)
    if width is None:
        return function(*(scalar(state, value) for value in values))
    columns = [
        [value] * width
        if isinstance(value, Literal | Number)
        else vector(state, value, width).lanes
        for value in values
    ]
    results = (function(*lanes) for lanes in zip(*columns, strict=True))
    return Vec(tuple(Number(coerce(state, lane, state.real)) for lane in results))


def operate(state: State, name: str, *values: Value) -> Value:
    """An operator, abs, min or max, on scalars or vectors."""
    return by_lane(state, functools.partial(_operate, state, name), *values)


def _operate(state: State, name: str, *values: Scalar) -> Scalar:
    literals = [value for value in values if isinstance(value, Literal)]
    if len(literals) == len(values) and (folded := _fold(state, name, literals)) is not None:
        return folded
    if name == "not" and type_of(state, values[0]) is Type.BOOL:
        state.fail("~ of a bool is -1 or -2 in Python", "write not")
    if name in ("shl", "shr"):
        return _shift(state, name, *values)
    if name == "pow" and isinstance(values[1], Literal) and values[1].value == 2:
        (base,), guesses = unify(state, values[:1], real=isinstance(values[1].value, float))
        require(state, "mul", base.type)
        return Number(state.op("mul", base, base), guesses)
    if name in ("mul", "div") and (wide := _wide(state, name, *values)):
        return wide
    return apply(state, name, values, real=name == "div")


def _fold(state: State, name: str, literals: Sequence[Literal]) -> Literal | None:
    """Literals combine as in Python, and give a literal."""
    numbers = [literal.value for literal in literals]
    if any(isinstance(number, bool) for number in numbers):
        return None
    try:
        if name == "pow":
            result = _power(*numbers)
        elif name == "shl" and numbers[1] > _LARGEST_LITERAL_BITS:
            raise OverflowError
        else:
            result = _PYTHON[name](*numbers)
        if result is None:
            return None
        if isinstance(result, int) and result.bit_length() > _LARGEST_LITERAL_BITS:
            raise OverflowError
        if any(isinstance(number, float) for number in numbers) and name in ("min", "max"):
            result = float(result)
    except TypeError:
        return None
    except ZeroDivisionError:
        state.fail("a constant is divided by zero", "change the divisor")
    except ValueError:
        state.fail("a constant is shifted by a negative count", "shift the other way")
    except OverflowError:
        state.fail("this constant is too large for any type", "use a smaller one")
    return Literal(result, any(literal.may_vanish for literal in literals))


def _power(base: float, exponent: float) -> float | None:
    # The host's pow differs between platforms, so only exact powers are folded.
    if not (math.isfinite(base) and math.isfinite(exponent)) or exponent != int(exponent):
        return None
    if abs(exponent) > _LARGEST_LITERAL_BITS:
        raise OverflowError
    exact = Fraction(base) ** int(exponent)
    whole = isinstance(base, int) and isinstance(exponent, int) and exponent >= 0
    return int(exact) if whole else float(exact)


def _shift(state: State, name: str, value: Scalar, count: Scalar) -> Number:
    require(state, name, type_of(state, value))
    count = integer(state, count, "a shift's count")
    if isinstance(value, Literal):
        assert isinstance(count, Number)
        fits = value.value in INTEGERS[count.type]
        type, guesses = state.guess(state.key(), count.type if fits else type_of(state, value))
        value = Number(coerce(state, value, type), guesses)
    places = (
        coerce(state, count, value.type)
        if isinstance(count, Literal)
        else cast(state, count.node, value.type)
    )
    return Number(state.op(name, value.node, places), value.guesses)


def _wide(state: State, name: str, left: Scalar, right: Scalar) -> Number | None:
    """Products and quotients in fx that keep an integer whole, in 64 bits."""
    whole = [type_of(state, value) in INTEGERS for value in (left, right)]
    if name == "mul" and whole[0]:
        left, right, whole = right, left, whole[::-1]
    ratio = name == "div" and all(whole)
    if not ratio and not (whole == [False, True] and isinstance(right, Number)):
        return None
    if ratio:
        left, right = map(Number, unify(state, [left, right])[0])
    type, guesses = common_type(state, [left, right], real=True)
    if type is not Type.FX:
        return None
    first = narrow(state, left, Type.I64, "") if ratio else coerce(state, left, type)
    operation = "ratio_fx" if ratio else "scale_fx" if name == "mul" else "divide_fx"
    operands = [first, narrow(state, right, Type.I64, "")]
    return Number(state.emit(Opcode.OP, type, [operation], operands), guesses)


def negate(state: State, value: Value) -> Scalar:
    """`not value`."""
    holds = truth(state, value)
    return (
        Literal(not holds.value)
        if isinstance(holds, Literal)
        else Number(state.op("not", holds.node))
    )


def combine(state: State, name: str, conditions: Sequence[Scalar]) -> Scalar:
    """All ("and") or any ("or") of conditions that have been evaluated already."""
    if all(isinstance(condition, Literal) for condition in conditions):
        flags = [condition == Literal(True) for condition in conditions]
        return Literal(all(flags) if name == "and" else any(flags))
    nodes = [node_of(state, condition) for condition in conditions]
    return Number(functools.reduce(lambda a, b: state.op(name, a, b), nodes))


def compare(state: State, name: str, left: Value, right: Value) -> Scalar:
    """eq, ne, lt or le. Vectors, tuples and instances of declared types have only the first two."""
    sides = (left, right)
    if all(isinstance(side, Literal | Number) for side in sides):
        if isinstance(left, Literal) and isinstance(right, Literal):
            return Literal(_PYTHON[name](left.value, right.value))
        return apply(state, name, sides)
    records = isinstance(left, Group) and isinstance(right, Group) and left.cls is right.cls
    lengths = [length_of(state, side) for side in sides]
    if name in ("lt", "le") or not (records or lengths[0] is not None) or lengths[0] != lengths[1]:
        state.fail(
            f"{describe(left)} and {describe(right)} cannot be compared that way",
            "compare their lanes or fields; to test for no entity, write `if not entity`",
        )
    pairs = zip(elements(state, left), elements(state, right), strict=True)
    return combine(
        state, "and" if name == "eq" else "or", [compare(state, name, *p) for p in pairs]
    )


def whole(state: State, name: str, value: Value) -> Value:
    """floor, ceil or round. An integer is left as it is."""

    def lane(x: Scalar) -> Scalar:
        if type_of(state, x) in INTEGERS:
            return x
        if isinstance(x, Literal) and isinstance(x.value, float) and math.isfinite(x.value):
            function = round if name == "round" else getattr(math, name)
            return Literal(math.copysign(function(x.value), x.value))
        return apply(state, name, [x])

    return by_lane(state, lane, value)


def power(state: State, x: Value, y: Value) -> Value:
    """rt.pow: as `**`, but always in reals."""
    if y == Literal(2):
        (base,), guesses = unify(state, [x], real=True)
        return operate(state, "pow", Number(base, guesses), y)
    return apply(state, "pow", [x, y], real=True)


def clamp(state: State, x: Value, lo: Value, hi: Value) -> Value:
    return operate(state, "min", operate(state, "max", x, lo), hi)


def lerp(state: State, a: Value, b: Value, t: Value) -> Value:
    return operate(state, "add", a, operate(state, "mul", operate(state, "sub", b, a), t))


def lanes(state: State, value: Value, width: int | None = None) -> list[Node]:
    """The lanes of a vector, or of a sequence that can serve as one."""
    return [coerce(state, lane, state.real) for lane in vector(state, value, width).lanes]


def _dot(state: State, a: list[Node], b: list[Node]) -> Node:
    products = (state.op("mul", *pair) for pair in zip(a, b, strict=True))
    return functools.reduce(lambda total, product: state.op("add", total, product), products)


def dot(state: State, a: Value, b: Value) -> Value:
    first = lanes(state, a)
    return Number(_dot(state, first, lanes(state, b, len(first))))


def cross(state: State, a: Value, b: Value) -> Value:
    u = lanes(state, a)
    v = lanes(state, b, len(u))

    def term(i: int, j: int) -> Number:
        return Number(state.op("sub", state.op("mul", u[i], v[j]), state.op("mul", u[j], v[i])))

    return term(0, 1) if len(u) == 2 else Vec((term(1, 2), term(2, 0), term(0, 1)))


def length(state: State, v: Value) -> Number:
    parts = lanes(state, v)
    if state.real is Type.FX:
        return Number(state.op(f"length{len(parts)}", *parts))
    return Number(state.op("sqrt", _dot(state, parts, parts)))


def distance(state: State, a: Value, b: Value) -> Value:
    return length(state, operate(state, "sub", vector(state, b), vector(state, a)))


def normalize(state: State, v: Value) -> Value:
    parts = lanes(state, v)
    if state.real is Type.FX:
        turns = (parts[i:] + parts[:i] for i in range(len(parts)))
        return Vec(tuple(Number(state.op(f"normalize{len(parts)}", *turn)) for turn in turns))
    size, zero = length(state, v).node, constant(state.real, 0)
    empty = state.op("eq", size, zero, result=Type.BOOL)
    choices = ([empty, zero, state.op("div", part, size)] for part in parts)
    return Vec(tuple(Number(state.emit(Opcode.SELECT, state.real, (), each)) for each in choices))


def raw(state: State, x: Value) -> Value:
    node = coerce(state, x, Type.FX, target="the argument of rt.raw")
    return Number(state.op("raw", node, result=Type.I32))


def from_raw(state: State, bits: Value) -> Value:
    node = coerce(state, bits, Type.I32, target="the argument of rt.from_raw")
    return Number(state.op("from_raw", node, result=Type.FX))
