"""The rules for scalars: what type a literal takes, what mixes, and what converts."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from fractions import Fraction
from typing import NoReturn

from retick._types import FX_ONE
from retick.script._plan import Opcode, Type
from retick.script._state import State, rank
from retick.script._tree import INTEGERS, REALS, Node, constant
from retick.script._values import (
    Group,
    Guess,
    Host,
    Literal,
    Number,
    Query,
    Scalar,
    Tally,
    Value,
    describe,
    type_name,
)


def scalar(state: State, value: Value) -> Scalar:
    """The value, which must be a single number."""
    if isinstance(value, Literal | Number):
        return value
    fix = "use one of its fields, lanes or elements"
    if isinstance(value, Host):
        fix = "give a number"
        if value.value is None:
            fix = "give a number; no entity is rt.Entity(0), and a function needs a return"
    elif isinstance(value, Query):
        fix = "loop over it with for"
    elif isinstance(value, Group) and value.names:
        fix = f"use one of its fields, such as .{value.names[0]}"
    elif isinstance(value, Tally):
        fix = "a total cannot be read; give it values with its add, min or max"
    state.fail(f"a number is needed here, not {describe(value)}", fix)


def type_of(state: State, value: Scalar) -> Type:
    """A number's type; for a literal, the one it takes when nothing gives it another."""
    if isinstance(value, Number):
        return value.type
    if isinstance(value.value, bool):
        return Type.BOOL
    if isinstance(value.value, float):
        return state.real
    return integer_type(value.value, value.value)


def integer_type(lowest: int, highest: int) -> Type:
    """The first of i32, i64 and u64 that holds both."""
    for type in (Type.I32, Type.I64):
        if lowest in INTEGERS[type] and highest in INTEGERS[type]:
            return type
    return Type.U64 if lowest >= 0 else Type.I64


def is_open(guesses: tuple[Guess, ...]) -> bool:
    return bool(guesses) and all(guess.open for guess in guesses)


def adapts(value: Scalar) -> bool:
    """Whether a number's type can still follow its use."""
    if isinstance(value, Literal):
        return not isinstance(value.value, bool)
    return is_open(value.guesses)


def spelling(type: Type) -> str:
    return "bool" if type is Type.BOOL else f"rt.{type_name(type)}"


def literal(state: State, source: Literal, type: Type) -> Node:
    """A literal as a constant of the type, rounded once."""
    value = source.value
    shown, title = describe(source), type_name(type)
    if isinstance(value, bool) != (type is Type.BOOL):
        fix = "write True or False" if type is Type.BOOL else "write 1 or 0"
        state.fail(f"{shown} is not {title}", fix)
    if type is Type.BOOL:
        return constant(type, int(value))
    if type is Type.ENTITY:
        if isinstance(value, float) or not (value == 0 or 2**32 <= value < 2**64):
            state.fail(f"{shown} is not an Entity", "for no entity, write rt.Entity(0)")
        return constant(type, value)
    if type in INTEGERS:
        if isinstance(value, float):
            state.fail(f"{shown} is not {title}", "write an integer, or use a real type")
        if value not in (span := INTEGERS[type]):
            state.fail(
                f"{shown} overflows {title}, which holds {span.start} to {span.stop - 1}",
                "use a type that holds it",
            )
        return constant(type, value)
    bits = _real_bits(value, type)
    if bits is None:
        limit = "-32768 to 32767.99998" if type is Type.FX else "no number that large"
        state.fail(
            f"{shown} overflows {title}, which holds {limit}",
            "use a smaller number or unit, or a wider type such as rt.f64",
        )
    magnitude = bits if type is Type.FX else bits % 2 ** (31 if type is Type.F32 else 63)
    if magnitude == 0 and value != 0 and not source.may_vanish:
        step = ", whose step is 1/65536" if type is Type.FX else ""
        state.fail(
            f"{shown} rounds to zero as {title}{step}",
            "use a larger number or a smaller unit, or a wider type such as rt.f64",
        )
    return constant(type, bits)


def _real_bits(value: int | float, type: Type) -> int | None:
    if type is Type.FX:
        if isinstance(value, float) and not math.isfinite(value):
            return None
        bits = round(Fraction(value) * FX_ONE)
        return bits if bits in INTEGERS[Type.I32] else None
    if isinstance(value, float) and math.isnan(value):
        return 0x7FC00000 if type is Type.F32 else 0x7FF8 << 48
    if isinstance(value, int) and type is Type.F32 and value.bit_length() > 24:
        # Going through a double would round twice.
        step = 1 << (value.bit_length() - 24)
        value = round(Fraction(value, step)) * step
    try:
        packed = struct.pack("<f" if type is Type.F32 else "<d", float(value))
    except OverflowError:
        return None
    return int.from_bytes(packed, "little")


def cast(state: State, node: Node, type: Type) -> Node:
    return node if node.type is type else state.op(f"{type.name.lower()}_from", node, result=type)


def coerce(state: State, value: Value, type: Type, *, target: str = "", final: bool = True) -> Node:
    """A value as the type, where the rules allow that without a conversion."""
    value = scalar(state, value)
    if isinstance(value, Literal):
        return literal(state, value, type)
    if value.type is type or (value.type in INTEGERS and type in REALS):
        return cast(state, value.node, type)
    if adapts(value) and type is not Type.BOOL and (value.type in REALS) == (type in REALS):
        state.retype((guess.key for guess in value.guesses), type, final=final)
    mismatch(state, value.type, type, target)


def mismatch(state: State, given: Type, wanted: Type, target: str, also: str = "") -> NoReturn:
    fix = f"convert it with {spelling(wanted)}(...)"
    if wanted is Type.ENTITY:
        fix = "use an Entity; none is rt.Entity(0)"
    elif given is Type.ENTITY:
        fix = "use the type rt.Entity, or take its bits with rt.u64(...)"
    if target:
        state.fail(f"{target} is {type_name(wanted)}, but is given {type_name(given)}", fix + also)
    state.fail(f"{type_name(given)} does not mix with {type_name(wanted)}", fix)


def convert(state: State, value: Value, type: Type) -> Number:
    """What calling a type's name does."""
    value = scalar(state, value)
    if type is Type.BOOL:
        return Number(node_of(state, truth(state, value)))
    if isinstance(value, Literal):
        number = int(value.value) if isinstance(value.value, bool) else value.value
        if type in INTEGERS and isinstance(number, float) and math.isfinite(number):
            number = int(number)
        return Number(literal(state, Literal(number, value.may_vanish), type))
    if type is not value.type and Type.ENTITY in (type, value.type) and type is not Type.U64:
        if type is Type.ENTITY:
            state.fail("an Entity cannot be made from a number", "keep it in an rt.Entity field")
        state.fail("an Entity converts only to u64", f"write {spelling(type)}(rt.u64(entity))")
    return Number(cast(state, value.node, type))


def node_of(state: State, value: Scalar) -> Node:
    return coerce(state, value, type_of(state, value))


def truth(state: State, value: Value) -> Scalar:
    """Whether a number is not zero."""
    value = scalar(state, value)
    if isinstance(value, Literal):
        return Literal(bool(value.value))
    if value.type is Type.ENTITY:
        return Number(state.op("ne", value.node, constant(Type.ENTITY, 0), result=Type.BOOL))
    return Number(cast(state, value.node, Type.BOOL))


def common_type(
    state: State, values: Sequence[Scalar], *, real: bool = False
) -> tuple[Type, tuple[Guess, ...]]:
    """The type in which numbers meet. With `real`, integers alone meet as reals."""
    types = [type_of(state, value) for value in values]
    for special in (Type.BOOL, Type.ENTITY):
        if special in types:
            others = [type for type in types if type is not special]
            if special is Type.BOOL and others:
                mismatch(state, special, others[0], "")
            return special, ()
    real = real or any(type in REALS for type in types)
    numbers = [v for v in values if isinstance(v, Number) and (v.type in REALS) == real]
    for number in numbers:
        if not adapts(number):
            return number.type, ()
    widest = state.real if real else max(types, key=rank)
    if not numbers:
        return state.guess(state.key(real), widest)
    return widest, tuple(dict.fromkeys(guess for number in numbers for guess in number.guesses))


def unify(
    state: State, values: Sequence[Value], *, real: bool = False
) -> tuple[list[Node], tuple[Guess, ...]]:
    """Numbers brought to their common type."""
    scalars = [scalar(state, value) for value in values]
    type, guesses = common_type(state, scalars, real=real)
    return [coerce(state, value, type, final=not guesses) for value in scalars], guesses


def integer(state: State, value: Value, what: str) -> Scalar:
    """The value, which must be an integer."""
    value = scalar(state, value)
    if type_of(state, value) not in INTEGERS:
        state.fail(
            f"{what} must be an integer, not {describe(value)}",
            "convert it with rt.i32(...), and divide with // in place of /",
        )
    return value


def narrow(state: State, value: Value, type: Type, what: str) -> Node:
    """An integer as i32 or i64. It saturates, so that what was out of range stays so."""
    value = integer(state, value, what)
    if isinstance(value, Literal):
        return literal(state, value, type)
    node, wanted, given = value.node, INTEGERS[type], INTEGERS[value.type]
    if given.stop > wanted.stop:
        node = state.op("min", node, constant(node.type, wanted.stop - 1))
    if given.start < wanted.start:
        node = state.op("max", node, constant(node.type, wanted.start))
    return cast(state, node, type)


def fixed_integer(state: State, value: Value, what: str) -> int:
    """An integer that the compiler must know."""
    value = integer(state, value, what)
    known = value.value if isinstance(value, Literal) else value.known
    if known is None:
        state.fail(
            f"{what} must be known when the script is compiled",
            "use a literal or a module constant, large enough for every case",
        )
    return int(known)


def check_index(state: State, index: Node, length: int) -> None:
    """Fails the row unless an i32 is from 0 up to `length`."""
    unsigned = cast(state, index, Type.U32)
    valid = state.op("lt", unsigned, constant(Type.U32, length), result=Type.BOOL)
    message = f"an index is out of range; it must be from 0 to {length - 1}"
    state.emit(Opcode.CHECK, immediates=[message], operands=[valid])
