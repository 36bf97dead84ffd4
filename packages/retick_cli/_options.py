"""Options that several commands have, and readers of their values for argparse's `type`."""

import contextlib
import json
import re
from argparse import ArgumentParser, ArgumentTypeError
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


count = whole_number(0, U64_MAX)


def size(text: str) -> int:
    if found := re.fullmatch(r"([0-9]{1,20}) ?(?:([KMGT])(?:I?B)?|B)?", text.upper()):
        number: int = int(found[1]) * 1024 ** " KMGT".index(found[2] or " ")
        if 0 < number <= U64_MAX:
            return number
    raise ArgumentTypeError(f"{text!r} is not a size; write bytes, or a number such as 512M or 2G")


def seed(text: str) -> int:
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", text):
        return int(text, 16)
    return whole_number(0, U64_MAX)(text)


def seeds(text: str) -> range:
    first, _, last = text.partition("..") if ".." in text else (text, "", text)
    with contextlib.suppress(ArgumentTypeError):
        if (low := seed(first)) <= (high := seed(last)):
            return range(low, high + 1)
    raise ArgumentTypeError(f"{text!r} is not a range of seeds; write the first and last, as 1..16")


def duration(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < 3.4e38:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a time step; write a number from 0 up, such as 0.025")


def parameter(text: str) -> tuple[str, object]:
    from retick._locale import as_text

    def refuse(word: str) -> NoReturn:
        raise ValueError(word)

    name, equals, value = as_text(text).partition("=")
    if not name or not equals:
        raise ArgumentTypeError(f"{text!r} is not NAME=JSON; write, for example, count=1000")
    try:
        return name, json.loads(value, parse_constant=refuse)
    except (ValueError, RecursionError):
        raise ArgumentTypeError(
            f"the value of {name}, {value!r:.60}, is not JSON; write a number such as 1000 or 0.5, "
            f"true, false, a list such as [1,2], or quoted text such as {name}='\"text\"'"
        ) from None


def add_model_settings(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--seed", type=seed, metavar="N", help="in decimal, or 0x and hexadecimal")
    add("--math", metavar="NAME", help="what a real is: fpx16_16 or fp32_pinned")
    add("--dt", type=duration, metavar="T", help="a colony's time step; default: the model's dt")
    add(
        "--trust-legacy-pickle",
        action="store_true",
        help="let a CellModeller model load that program's pickles",
    )
    add(
        "--parameter",
        type=parameter,
        action="append",
        default=[],
        metavar="NAME=JSON",
        help="a value that the model asks for; may be repeated",
    )


def add_execution(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--backend",
        choices=["auto", "cpu", "interp", "native", "opencl", "cuda", "metal"],
        default="auto",
        help="auto and cpu take native where a C compiler works, else interp; "
        "cuda and metal are the OpenCL device of an NVIDIA or an Apple GPU",
    )
    add(
        "--device-index",
        type=whole_number(0, 2**32 - 1),
        default=0,
        metavar="N",
        help="which of those that `retick devices` lists for the back end",
    )
    add(
        "--allow-inexact",
        action="store_true",
        help="run floats on a device that cannot give the processor's bits",
    )
    add("--threads", type=whole_number(1, 256), metavar="N", help="default: one a core")
    add("--isa", choices=["auto", "baseline", "avx2", "avx512"], help="the instruction set to use")


def add_cluster(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--workers", type=whole_number(1, 4096), metavar="N", help="processes; default: one a core")
    add("--scheduler", metavar="ADDRESS", help="use this Dask cluster, and start none")


def add_memory_limit(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--memory-limit",
        type=size,
        metavar="SIZE",
        help="the most that a file may make us hold; default: 1G more than 8 times its size",
    )
