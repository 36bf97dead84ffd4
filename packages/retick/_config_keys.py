"""The keys of config version 1, and the values that each accepts."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from retick import _json
from retick._errors import RetickError
from retick._log import emit

MATH_NAMES = {
    "fpx16_16": "fpx16_16",
    "fp32_pinned": "fp32_pinned",
    "fixed_point_16_16": "fpx16_16",
    "float_pinned_32": "fp32_pinned",
}


@dataclass(frozen=True)
class Rule:
    wanted: str
    normalise: Callable[[object], object | None]  # gives None for a value that is refused


def integer(lowest: int, highest: int) -> Rule:
    def normalise(value: object) -> int | None:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            return None
        return int(value) if lowest <= int(value) <= highest else None

    return Rule(f"a whole number from {lowest} to {highest}", normalise)


def _number(wanted: str, accepts: Callable[[float], bool]) -> Rule:
    def normalise(value: object) -> float | None:
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            return None
        try:
            number = float(value)
        except OverflowError:
            return None
        return number if math.isfinite(number) and accepts(number) else None

    return Rule(f"a finite number {wanted}", normalise)


def _paths(value: object) -> tuple[str, ...] | None:
    if isinstance(value, list | tuple) and all(isinstance(item, str) and item for item in value):
        return tuple(value)
    return None


_COUNT = integer(0, 2**32 - 1)
_POSITIVE = _number("above 0", lambda number: number > 0)
_NOT_NEGATIVE = _number("of at least 0", lambda number: number >= 0)
_ANGLE = _number("above 0 and at most 180", lambda number: 0 < number <= 180)
_BOOL = Rule("true or false", lambda value: value if isinstance(value, bool) else None)
_MATH = Rule(
    "one of " + ", ".join(MATH_NAMES),
    lambda value: MATH_NAMES.get(value) if isinstance(value, str) else None,
)


@dataclass(frozen=True)
class Key:
    path: str  # in a file
    stem: str  # of the event that refuses it
    rule: Rule
    reloads: bool = False
    file_rule: Rule | None = None

    @property
    def name(self) -> str:
        """The attribute and keyword in Python."""
        return "deterministic" if self.path == "determinism.enabled" else self.path.split(".")[-1]

    @property
    def block(self) -> str | None:
        """The attribute of `Config` that holds this one, unless `Config` holds it itself."""
        head = self.path.split(".")[0]
        return head if head in ("budgets", "camera") else None

    def check(self, value: object, *, file: str | None = None, **fields: object) -> object:
        """Return `value` in its normal form, or log and raise."""
        rule = (self.file_rule if file else None) or self.rule
        result = rule.normalise(value)
        if result is None:
            refuse(self.stem, self.path if file else self.name, value, rule.wanted, file, **fields)
        return result


KEYS = (
    Key("tick_rate_hz", "tick_rate", integer(1, 1000)),
    Key("entity_budget", "entity_budget", integer(0, 2**32 - 2)),
    Key("churn_per_frame_budget", "churn_budget", _COUNT),
    # A JSON number is a double, which counts exactly only as far as 2^53.
    Key("seed", "seed", integer(0, 2**64 - 1), file_rule=integer(0, 2**53)),
    Key("determinism.enabled", "determinism_enabled", _BOOL),
    Key("determinism.math", "determinism_math", _MATH),
    Key("budgets.system_time_default_ms", "system_time_budget", _POSITIVE),
    Key("budgets.draw_calls_per_frame", "draw_calls_budget", _COUNT, reloads=True),
    Key("budgets.particles_per_frame", "particles_budget", _COUNT, reloads=True),
    Key("camera.fov_degrees", "camera_fov", _ANGLE, reloads=True),
    Key("camera.zoom", "camera_zoom", _POSITIVE, reloads=True),
    Key("camera.follow_lerp_per_sec", "camera_follow_lerp", _NOT_NEGATIVE, reloads=True),
    Key("asset_roots", "asset_roots", Rule("a list of non-empty strings", _paths), reloads=True),
)


def refuse(
    stem: str, path: str, value: object, wanted: str, file: str | None, **fields: object
) -> NoReturn:
    kind = _json.kind(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**64:
        value = int(value)
    found = {"value": value} if kind == "number" else {"value_kind": kind}
    key = path.split(".")[-1]
    emit("warn", "config", f"{stem}_invalid", "a value was refused", key=key, **found, **fields)
    shown = str(value).lower() if file and kind == "bool" else repr(value)
    if file and value is None:
        shown = "null"
    elif len(shown) > 60:
        shown = shown[:57] + "..."
    raise RetickError(f"{f'{file}: ' if file else ''}{path} is {shown}; it must be {wanted}")
