"""Python values as tagged JSON. Nothing but data can be written, and so nothing else is read."""

import math
import random
import re
from typing import Any

import numpy as np

from retick._arguments import shown
from retick_checkpoint._json_rules import (
    Rule,
    anything,
    array,
    check_at,
    closed,
    one_of,
    string,
    u32,
)
from retick_checkpoint._json_text import Fault

_SEQUENCES = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}
_DTYPE = re.compile(r"[<>|=]?(b1|[iu][1248]|f[248])")


class Encoder:
    """`is_standard` stays true while MicroSimulator could read all that it wrote, and exactly."""

    def __init__(self) -> None:
        self.is_standard = True

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind in (list, tuple):
            return {"$type": kind.__name__, "items": [self.encode(item) for item in value]}
        if kind is dict:
            self.is_standard &= all(type(key) is str for key in value)
            pairs = [[self.encode(key), self.encode(item)] for key, item in value.items()]
            return {"$type": "dict", "items": pairs}
        is_numeric = isinstance(value, np.ndarray | np.generic) and _DTYPE.fullmatch(
            value.dtype.str
        )
        if is_numeric and isinstance(value, np.ndarray):
            items, shape = self.encode(value.tolist()), list(value.shape)
            return {"$type": "ndarray", "dtype": value.dtype.str, "shape": shape, "items": items}
        self.is_standard = False
        if is_numeric:
            return {"$type": "scalar", "dtype": value.dtype.str, "value": self.encode(value.item())}
        if kind is random.Random:
            return {"$type": "random", "state": self.encode(value.getstate())}
        if kind is np.random.RandomState:
            return {"$type": "RandomState", "state": self.encode(value.get_state(legacy=False))}
        if kind is np.random.Generator:
            return {"$type": "Generator", "state": self.encode(value.bit_generator.state)}
        if kind is float:
            return {"$type": "float", "value": repr(value)}
        if kind in (set, frozenset):
            return {"$type": kind.__name__, "items": sorted(map(self.encode, value), key=repr)}
        raise Fault(
            f"{shown(value)} cannot be saved; use numbers, strings, lists, tuples, sets, dicts, "
            "NumPy arrays and random generators"
        )


def _dtype(value: object) -> None:
    if not (isinstance(value, str) and _DTYPE.fullmatch(value)):
        raise Fault(f"{value!a:.40} is not a type of NumPy bools, integers or floats")


_KEYS: dict[str, dict[str, Rule]] = {
    **{name: {"items": array(anything)} for name in _SEQUENCES},
    "dict": {"items": array(array(anything, 2))},
    "ndarray": {"dtype": _dtype, "shape": array(u32), "items": anything},
    "scalar": {"dtype": _dtype, "value": anything},
    **{name: {"state": anything} for name in ("random", "RandomState", "Generator")},
    "float": {"value": one_of("nan", "inf", "-inf")},
}
_RULES = {name: closed({"$type": string, **keys}) for name, keys in _KEYS.items()}
_tag = one_of(*_KEYS)


def _generator(tag: str, state: Any) -> Any:
    if tag == "random":
        stream = random.Random(0)
        stream.setstate(state)
        return stream
    bits = _BIT_GENERATORS[state["bit_generator"]](0)
    if tag == "Generator":
        bits.state = state
        return np.random.Generator(bits)
    legacy = np.random.RandomState(bits)
    legacy.set_state(state)
    return legacy


def decode(value: Any) -> Any:
    if isinstance(value, list):
        raise Fault('it is a bare array; it must be tagged, as {"$type": "list", "items": [...]}')
    if not isinstance(value, dict):
        return value
    check_at("$type", _tag, value.get("$type"))
    tag = value["$type"]
    _RULES[tag](value)
    try:
        if tag in _SEQUENCES:
            return _SEQUENCES[tag](map(decode, value["items"]))
        if tag == "dict":
            return {decode(key): decode(item) for key, item in value["items"]}
        if tag == "ndarray":
            return np.array(decode(value["items"]), value["dtype"]).reshape(value["shape"])
        if tag == "scalar":
            return np.array(decode(value["value"]), value["dtype"]).reshape(())[()]
        return float(value["value"]) if tag == "float" else _generator(tag, decode(value["state"]))
    except (TypeError, ValueError, OverflowError, LookupError, RecursionError) as error:
        raise Fault(f"it is not a valid {tag}: {error}") from None
