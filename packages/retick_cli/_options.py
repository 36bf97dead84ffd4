"""Readers of option values, for argparse's `type`."""

import json
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import NoReturn

U64_MAX = 2**64 - 1


def whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if re.fullmatch(r"[0-9]{1,30}", text) and lowest <= int(text) <= highest:
            return int(text)
        raise ArgumentTypeError(
            f"{text!r} is not a whole number from {lowest} to {highest}; write it in plain digits"
        )

    return read


def seed(text: str) -> int:
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", text):
        return int(text, 16)
    return whole_number(0, U64_MAX)(text)


def parameter(text: str) -> tuple[str, object]:
    def refuse(word: str) -> NoReturn:
        raise ValueError(word)

    name, equals, value = text.partition("=")
    if not name or not equals:
        raise ArgumentTypeError(f"{text!r} is not NAME=JSON; write, for example, count=1000")
    try:
        return name, json.loads(value, parse_constant=refuse)
    except (ValueError, RecursionError):
        raise ArgumentTypeError(
            f"the value of {name}, {value!r:.60}, is not JSON; write a number such as 1000 or 0.5, "
            f"true, false, a list such as [1,2], or quoted text such as {name}='\"text\"'"
        ) from None
