"""The decorators that declare functions and systems."""

from __future__ import annotations

import inspect
import math
import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, Literal, NoReturn, TypeAlias, TypeVar, overload

import numpy as np

from retick._arguments import explains_misuse
from retick._declare import checked_name
from retick._errors import RetickError
from retick._source import Origin, function_origin

F = TypeVar("F", bound=Callable[..., Any])


def origin_of(script: object) -> Origin | None:
    """Where an `@rt.function` was defined, or None for anything else."""
    if isinstance(script, FunctionType) and not hasattr(script, "__wrapped__"):
        return vars(script).get("__retick_function__")
    return None


def _plain_function(script: object, decorator: str) -> FunctionType:
    if not isinstance(script, FunctionType):
        raise RetickError(
            f"@rt.{decorator} got {script!r}; put it on a def, and options by keyword"
        )
    return script


@overload
def function(script: F, /) -> F: ...
@overload
def function() -> Callable[[F], F]: ...
def function(script: object = None, /) -> Any:
    """Lets scripts call a function. Ordinary Python can still call it too."""
    if script is None:
        return function
    plain = _plain_function(script, "function")
    vars(plain)["__retick_function__"] = function_origin(plain)
    return plain


@dataclass(frozen=True, eq=False)
class _Scheduled:
    name: str
    after: tuple[str, ...]
    budget_ms: float
    every: int
    function: Any = field(repr=False)  # a FunctionType, which a checker would take for a method
    _origin: Origin = field(repr=False)

    def _hints(self) -> dict[str, object]:
        """Each parameter's annotation, resolved, in order."""
        hints = {}
        for name in inspect.signature(self.function).parameters:
            if name not in self.function.__annotations__:
                self._refuse(f"parameter {name!r} has no type", f"write {name}: SomeComponent")
            try:
                hints[name] = self._origin.evaluate(self.function.__annotations__[name])
            except Exception as error:
                self._refuse(f"the type of {name!r} is unknown ({error})", "define it first")
        return hints

    def _refuse(self, message: str, fix: str) -> NoReturn:
        raise self._origin.error(f"system {self.name!r}: {message}", fix) from None

    def __call__(self, *arguments: object, **named: object) -> NoReturn:
        raise RetickError(
            f"system {self.name!r} runs only in an engine; pass it to world.add_system()"
        )


@dataclass(frozen=True, eq=False)
class System(_Scheduled):
    """A script with its place in the schedule. It is compiled when a world adds it."""

    order: Literal["rows", "random"] | None


@dataclass(frozen=True, eq=False)
class HostSystem(_Scheduled):
    """A Python callback with its place in the schedule."""


After: TypeAlias = str | System | HostSystem | Iterable[str | System | HostSystem]


def _schedule(
    script: FunctionType, name: str | None, after: After, budget_ms: float, every: int
) -> tuple[str, tuple[str, ...], float, int, FunctionType, Origin]:
    name = checked_name(script.__name__ if name is None else name)
    earlier = []
    for other in after if isinstance(after, Iterable) and not isinstance(after, str) else [after]:
        if not isinstance(other, str | _Scheduled):
            raise RetickError(f"system {name!r} has after={other!r}; give systems or their names")
        earlier.append(checked_name(other) if isinstance(other, str) else other.name)
    if isinstance(after, set | frozenset):
        earlier.sort()
    budget: object = budget_ms
    if isinstance(budget, bool) or not (
        isinstance(budget, numbers.Real) and math.isfinite(budget_ms) and budget_ms >= 0
    ):
        raise RetickError(
            f"system {name!r} has budget_ms={budget_ms!r}; give milliseconds, or 0 for the default"
        )
    if isinstance(every, bool) or not (isinstance(every, int | np.integer) and 0 < every < 2**32):
        raise RetickError(f"system {name!r} has every={every!r}; give a count of ticks, from 1")
    names = tuple(dict.fromkeys(earlier))
    return name, names, float(budget_ms), int(every), script, function_origin(script)


@overload
def system(script: Callable[..., None], /) -> System: ...
@overload
def system(
    *,
    name: str | None = None,
    after: After = (),
    budget_ms: float = 0.0,
    every: int = 1,
    order: Literal["rows", "random"] | None = None,
) -> Callable[[Callable[..., None]], System]: ...
@explains_misuse()
def system(
    script: object = None,
    /,
    *,
    name: str | None = None,
    after: After = (),
    budget_ms: float = 0.0,
    every: int = 1,
    order: Literal["rows", "random"] | None = None,
) -> Any:
    """Declares a script that the engine runs on each tick whose index is a multiple of `every`.

    Its parameters say what it runs over. With `order` it is sequential: it takes one row at a
    time, sees earlier writes, and may write resources and other rows.
    """
    if order not in (None, "rows", "random"):
        raise RetickError(f"order={order!r} is unknown; use 'rows' or 'random', or leave it out")

    def declare(script: object) -> System:
        plain = _plain_function(script, "system")
        return System(*_schedule(plain, name, after, budget_ms, every), order)

    return declare if script is None else declare(script)


@overload
def host_system(callback: Callable[..., None], /) -> HostSystem: ...
@overload
def host_system(
    *, name: str | None = None, after: After = (), budget_ms: float = 0.0, every: int = 1
) -> Callable[[Callable[..., None]], HostSystem]: ...
@explains_misuse()
def host_system(
    callback: object = None,
    /,
    *,
    name: str | None = None,
    after: After = (),
    budget_ms: float = 0.0,
    every: int = 1,
) -> Any:
    """Declares a system that runs as ordinary Python, on NumPy views of what it asks for."""

    def declare(callback: object) -> HostSystem:
        plain = _plain_function(callback, "host_system")
        return HostSystem(*_schedule(plain, name, after, budget_ms, every))

    return declare if callback is None else declare(callback)
