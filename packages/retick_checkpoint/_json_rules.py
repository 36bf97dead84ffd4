"""Small checks of parsed JSON that compose into a schema. Each raises a `Fault`."""

import json
import math
import struct
import sys
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from retick._arguments import MAX_U32, MAX_U64, advice
from retick._json import kind
from retick_checkpoint._json_text import Fault

Rule: TypeAlias = Callable[[Any], object]

MAX_F32 = 3.4028234663852886e38
_BINARY32 = struct.Struct("f")


def wrong(value: object, wanted: str) -> Fault:
    found = f"an {kind(value)}" if isinstance(value, list | dict) else None
    return Fault(f"it is {found or json.dumps(value, default=repr)[:60]}; it must be {wanted}")


def check_at(key: str | int, rule: Rule, value: object) -> None:
    try:
        rule(value)
    except Fault as fault:
        raise fault.within(key) from None


def anything(value: object) -> None:
    pass


def _of_type(wanted: type, name: str) -> Rule:
    def check(value: object) -> None:
        if not isinstance(value, wanted):
            raise wrong(value, name)

    return check


boolean = _of_type(bool, "true or false")
string = _of_type(str, "a string")
any_object = _of_type(dict, "an object")


def integer(lowest: int, highest: int) -> Rule:
    def check(value: object) -> None:
        if type(value) is not int or not lowest <= value <= highest:
            raise wrong(value, f"an integer from {lowest} to {highest}")

    return check


u32, u64, identifier = integer(0, MAX_U32), integer(0, MAX_U64), integer(1, MAX_U64)
i32, count = integer(-(2**31), 2**31 - 1), integer(1, MAX_U32)


def f64(value: Any) -> None:
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise wrong(value, "a finite number")


def f32(value: Any) -> None:
    if type(value) not in (int, float) or not abs(value) <= MAX_F32:
        raise wrong(value, "a number within the range of binary32")


def _rounded(value: float) -> float:
    f32(value)
    return _BINARY32.unpack(_BINARY32.pack(value))[0]  # type: ignore[no-any-return]


def positive(value: Any) -> None:
    if not _rounded(value) > 0:
        raise wrong(value, "above 0")


def not_negative(value: Any) -> None:
    if _rounded(value) < 0:
        raise wrong(value, "0 or more")


def one_of(*choices: object) -> Rule:
    def check(value: object) -> None:
        if value not in choices or type(value) is not type(choices[0]):
            listed = ", ".join(map(json.dumps, choices))
            raise wrong(value, f"one of {listed}" if len(choices) > 1 else listed)

    return check


def nullable(rule: Rule) -> Rule:
    return lambda value: value is None or rule(value)


def array(rule: Rule, length: int | None = None) -> Rule:
    def check(value: object) -> None:
        if not isinstance(value, list):
            raise wrong(value, "an array")
        if length is not None and len(value) != length:
            raise Fault(f"it has {len(value)} entries; it must have {length}")
        index = 0
        try:
            for index, item in enumerate(value):  # noqa: B007
                rule(item)
        except Fault as fault:
            raise fault.within(index) from None

    return check


vec3 = array(f32, 3)


def unit(value: Any) -> None:
    vec3(value)
    if abs((norm := math.hypot(*map(_rounded, value))) - 1) > 1e-5:
        raise Fault(f"its norm is {norm:.9g}; it must be a unit vector")


def closed(rules: Mapping[str, Rule], *then: Rule) -> Rule:
    """An object with exactly these keys. `then` are rules for the whole, once its members pass."""

    def check(value: Any) -> None:
        any_object(value)
        if value.keys() != rules.keys():
            missing = [key for key in rules if key not in value]
            for key in (key for key in value if key not in rules):
                fix = advice(key, missing) if missing else "remove it"
                raise Fault(f"this key is unknown in this version; {fix}").within(key)
            raise Fault("this key is missing; it is required even when empty").within(missing[0])
        key = ""
        try:
            for key, rule in rules.items():
                rule(value[key])
        except Fault as fault:
            raise fault.within(key) from None
        for rule in then:
            rule(value)

    return check
