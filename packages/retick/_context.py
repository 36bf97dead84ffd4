"""What a model's `build` function is given."""

import enum
import functools
import numbers
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, TypeVar, overload

import numpy as np

from retick._arguments import explains_misuse, shown
from retick._config import Config
from retick._engine import Engine, checked_config
from retick._errors import RetickError, SettingError

T = TypeVar("T")


@explains_misuse()
class Context:
    """The settings and parameters of one run of a model, and the maker of its engine."""

    def __init__(
        self,
        config: Config,
        *,
        parameters: Mapping[str, object] = MappingProxyType({}),
        backend: str = "auto",
        threads: int | None = None,
        isa: str | None = None,
    ) -> None:
        if not isinstance(parameters, Mapping) or not all(isinstance(k, str) for k in parameters):
            raise RetickError(
                f'parameters is {shown(parameters)}; give a dict such as {{"count": 100}}'
            )
        self._config = checked_config(config)
        self._parameters = dict(parameters)
        self._requested: dict[str, object] = {}
        self._backend, self._threads, self._isa = backend, threads, isa

    @property
    def config(self) -> Config:
        return self._config

    @property
    def seed(self) -> int:
        return self._config.seed

    @functools.cached_property
    def generator(self) -> "np.random.Generator":
        """A NumPy generator for set-up, seeded with `seed`."""
        return np.random.Generator(np.random.PCG64(self.seed))

    @property
    def requested(self) -> Mapping[str, object]:
        """The parameters that the model has asked for so far, with their defaults."""
        return MappingProxyType(self._requested)

    @overload
    def parameter(self, name: str, default: None) -> Any: ...
    @overload
    def parameter(
        self, name: str, default: T, *, lowest: float | None = None, highest: float | None = None
    ) -> T: ...
    @explains_misuse()
    def parameter(
        self,
        name: str,
        default: object,
        *,
        lowest: float | None = None,
        highest: float | None = None,
    ) -> object:
        """The value given for `name`, as the default's type, or else the default.

        With a default of None, any value is accepted. `lowest` and `highest` bound a number.
        """
        self._requested[name] = default
        if name not in self._parameters:
            return default
        value = self._parameters[name]
        try:
            result: Any = _like(default, value)
            if (lowest is None or result >= lowest) and (highest is None or result <= highest):
                return result
        except (TypeError, ValueError, OverflowError):
            pass
        raise RetickError(
            f"parameter {name!r} is {shown(value)}; "
            f"give {_kind(default)}{_bounds(lowest, highest)}, like its default {shown(default)}"
        )

    def engine(self) -> Engine:
        """A new engine with this run's config, back end and threads."""
        return self._engine(self._config)

    def _engine(self, config: Config) -> Engine:
        try:
            return Engine(config, **self._engine_options())
        except RetickError as error:
            raise SettingError(error.message, code=error.code) from error.__cause__

    def _engine_options(self) -> dict[str, Any]:
        return {"backend": self._backend, "threads": self._threads, "isa": self._isa}


def _bounds(lowest: float | None, highest: float | None) -> str:
    if lowest is None:
        return "" if highest is None else f" of at most {highest}"
    return f" of at least {lowest}" if highest is None else f" from {lowest} to {highest}"


def _kind(default: object) -> str:
    if isinstance(default, enum.Enum):
        return "one of " + ", ".join(repr(member.value) for member in type(default))
    kinds: dict[type, str] = {
        bool: "true or false",
        numbers.Integral: "a whole number",
        numbers.Real: "a number",
        str: "a string",
        list: "a list",
        tuple: "a list",
    }
    named = (text for kind, text in kinds.items() if isinstance(default, kind))
    return next(named, f"a {type(default).__name__}")


def _like(default: object, value: Any) -> object:
    """`value` as the type of `default`. JSON has one kind of number, and no tuples or enums."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if isinstance(default, enum.Enum):
        return type(default)(value)
    if isinstance(default, bool):
        if isinstance(value, bool | np.bool_):
            return bool(value)
    elif isinstance(default, numbers.Integral):
        if is_number and int(value) == value:
            return int(value)
    elif isinstance(default, numbers.Real):
        if is_number:
            return float(value)
    elif type(default) in (list, tuple):
        if isinstance(value, list | tuple):
            return list(value) if isinstance(default, list) else tuple(value)
    elif isinstance(default, np.ndarray):
        return np.asarray(value).astype(default.dtype, casting="same_kind")
    elif default is None or isinstance(value, type(default)):
        return value
    raise TypeError
