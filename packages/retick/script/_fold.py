"""Rewrites of single operations that change no bit of any result."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from retick._types import FX_ONE
from retick.script._plan import Opcode, Type
from retick.script._tree import INTEGERS, Node, constant, value_of

Rewrite = Node | tuple[str, Sequence[Node]] | None

_EXACT: dict[str, Callable[..., int]] = {
    "and": operator.and_,
    "or": operator.or_,
    "min": min,
    "max": max,
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    **{
        n: getattr(operator, n)
        for n in ("add", "sub", "mul", "neg", "abs", "xor", "eq", "ne", "lt", "le")
    },
}

_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "le", "le": "lt"}


def fold(name: str, type: Type, operands: Sequence[Node]) -> Rewrite:
    """A node or another operation that gives the same as this one, if a simpler one is known."""
    stem, given = name.rpartition("_")[0], operands[0].type
    values = [value_of(operand) for operand in operands]
    if given in INTEGERS or given is Type.BOOL:
        numbers = [value for value in values if value is not None]
        if len(numbers) == len(values):
            return _constant(stem, type, numbers)
        return _identity(stem, given, operands, values[0], values[-1])
    if stem == "div" and values[1] is not None:
        reciprocal = _reciprocal(given, values[1])
        if reciprocal is not None:
            return f"mul_{given.name.lower()}", [operands[0], constant(given, reciprocal)]
    if stem in ("scale", "divide") and values[1] is not None and abs(values[1]) < 2**15:
        factor = constant(Type.FX, values[1] * FX_ONE)
        return "mul_fx" if stem == "scale" else "div_fx", [operands[0], factor]
    return None


def _constant(stem: str, type: Type, numbers: list[int]) -> Node | None:
    if stem in _EXACT:
        return constant(type, int(_EXACT[stem](*numbers)))
    if stem == "not":
        return constant(type, 1 - numbers[0] if type is Type.BOOL else ~numbers[0])
    if stem == "bool_from":
        return constant(type, int(numbers[0] != 0))
    if stem.endswith("_from") and type in INTEGERS:
        return constant(type, numbers[0])
    if stem == "fx_from" and abs(numbers[0]) < 2**15:
        return constant(type, numbers[0] * FX_ONE)
    return None


def _identity(
    stem: str, type: Type, operands: Sequence[Node], first: int | None, last: int | None
) -> Rewrite:
    left, right, suffix = operands[0], operands[-1], type.name.lower()
    if stem == "not" and type is Type.BOOL and left.opcode is Opcode.OP:
        inner, _, compared = str(left.immediates[0]).rpartition("_")
        sides = [side for side in left.operands if side]
        if inner == "not":
            return sides[0]
        if inner in _OPPOSITE and compared not in ("f32", "f64"):
            return f"{_OPPOSITE[inner]}_{compared}", sides[::-1]
    neutral = {"add": 0, "or": 0, "xor": 0, "mul": 1, "and": 1 if type is Type.BOOL else -1}
    if stem in neutral and neutral[stem] in (first, last):
        return left if last == neutral[stem] else right
    if stem == "sub" and last == 0:
        return left
    if stem in ("floordiv", "mod") and last is not None and last > 0 and last.bit_count() == 1:
        if stem == "mod":
            return f"and_{suffix}", [left, constant(type, last - 1)]
        return f"shr_{suffix}", [left, constant(type, last.bit_length() - 1)]
    return None


def _reciprocal(type: Type, bits: int) -> int | None:
    """The bits of 1/x, where x is a positive power of two and that is exact."""
    if type is Type.FX:
        return 2**32 // bits if bits >= 4 and bits.bit_count() == 1 else None
    exponent, fraction = divmod(bits, 2**23)
    return (
        (254 - exponent) << 23 if type is Type.F32 and not fraction and 0 < exponent < 254 else None
    )


def cost(node: Node) -> int:
    """Roughly how many additions a pure node is worth."""
    if node.opcode is not Opcode.OP:
        return {Opcode.VARIABLE: 0, Opcode.HAS: 8}.get(node.opcode, 1)
    stem, _, suffix = str(node.immediates[0]).rpartition("_")
    if stem in ("div", "sqrt", "offset") and suffix != "fx":
        return 4
    cheap = stem.endswith("_from") or stem in (
        *("add", "sub", "mul", "neg", "abs", "min", "max", "eq", "ne", "lt", "le"),
        *("and", "or", "xor", "not", "shl", "shr", "raw", "from_raw", "scale", "floor", "ceil"),
    )
    return 1 if cheap else 32
