"""Checks of plain arguments, worded alike everywhere."""

import difflib
import numbers
from collections.abc import Collection

from retick._errors import RetickError

MAX_U32 = 2**32 - 1
MAX_U64 = 2**64 - 1


def whole(name: str, value: object, lowest: int = 0, highest: int = MAX_U64) -> int:
    """Return `value` as an int, if it is an integer within the bounds."""
    if type(value) is int and lowest <= value <= highest:
        return value
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if is_integer and lowest <= (number := int(value)) <= highest:  # type: ignore[call-overload]
        return number  # type: ignore[no-any-return]
    raise RetickError(f"{name} is {shown(value)}; give an integer from {lowest} to {highest}")


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return `value`, if it is among the choices."""
    if isinstance(value, str) and value in choices:
        return value
    raise RetickError(f"{name} is {shown(value)}; {advice(value, choices)}")


def advice(value: object, choices: Collection[str]) -> str:
    """Name the choice that `value` is a misspelling of, or else all of them."""
    if close := difflib.get_close_matches(str(value), choices, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(map(repr, choices))}" if choices else "there are none"


def shown(value: object) -> str:
    """A value as an error quotes it: on one line, and short."""
    text = value.__name__ if isinstance(value, type) else " ".join(repr(value).split())
    return text if len(text) <= 80 else f"{text[:77]}..."
