"""Checks of plain arguments, worded alike everywhere."""

import difflib
import functools
import numbers
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar, cast

from retick._errors import CallError, RetickError

F = TypeVar("F", bound=Callable[..., Any])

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


def explains_misuse(**elsewhere: str) -> Callable[[F], F]:
    """Make a function, or a class's `__init__`, answer a call that does not fit with the fix.

    `elsewhere` has the fix for keywords that belong to something else. The wrapper costs a call, so
    what runs at every tick goes without.
    """

    def decorate(target: F) -> F:
        function = target.__init__ if isinstance(target, type) else target  # type: ignore[misc]

        @functools.wraps(function)
        def checked(*values: object, **named: object) -> object:
            try:
                return function(*values, **named)
            except TypeError as error:
                if error.__traceback__ and error.__traceback__.tb_next:
                    raise  # It came from the function's body.
                raise CallError(_misuse(function, named, str(error), elsewhere)) from None

        if not isinstance(target, type):
            return cast("F", checked)
        target.__init__ = checked  # type: ignore[misc]
        return target

    return decorate


def _misuse(
    function: Callable[..., Any], named: Collection[str], fault: str, elsewhere: Mapping[str, str]
) -> str:
    title = function.__qualname__.removesuffix(".__init__")
    code = function.__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    places = [name for name in names[: code.co_argcount] if name != "self"]
    options = [name for name in names[code.co_argcount :] if name[0] != "_"]
    usage = f"write {title}({', '.join([*places, *(f'{name}=...' for name in options)])})"
    for name in named:
        if name not in names:
            close = difflib.get_close_matches(name, [*places, *options], n=1)
            fix = elsewhere.get(name) or (f"did you mean {close[0]!r}?" if close else usage)
            return f"{title}() has no option {name!r}; {fix}"
    return f"{fault.replace('.__init__', '')}; {usage}"


def shown(value: object) -> str:
    """A value as an error quotes it: on one line, and short."""
    text = value.__name__ if isinstance(value, type) else " ".join(repr(value).split())
    return text if len(text) <= 80 else f"{text[:77]}..."
