"""Reads a file of `<tick> <hash>` lines, as editors, shells and Windows save them."""

import codecs
import io
import re
from array import array
from typing import NoReturn

from retick import RetickError

_LINE = re.compile(r"([0-9]{1,20})\s+([0-9a-fA-F]{16})")
_LONGEST_LINE = 4096


def read_baseline(path: str, first_tick: int) -> "array[int]":
    """The hashes of consecutive ticks from `first_tick`."""
    hashes = array("Q")

    def refuse(index: int, problem: str) -> NoReturn:
        raise RetickError(
            f"malformed baseline line {index} (line {index + 1} of {path}): {problem}",
            code="malformed_input",
        )

    try:
        with open(path, "rb") as file:
            text = io.TextIOWrapper(file, _encoding(file.peek(4)[:4]), errors="replace")
            for index, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), "")):
                # A mark of the byte order stands inside a file that was joined from others.
                if not (line := line.strip().strip("\ufeff\x1a")):
                    continue
                if not (found := _LINE.fullmatch(line)):
                    refuse(index, f"{line[:48]!a} is not `<tick> <16 hex digits>`")
                if int(found[1]) != (tick := first_tick + len(hashes)):
                    why = "comes next" if hashes else "is where the log starts"
                    refuse(index, f"it is for tick {found[1]}, but tick {tick} {why}")
                hashes.append(int(found[2], 16))
    except OSError as error:
        raise RetickError(f"cannot read {path!r}: {error.strerror}", code="io_error") from None
    if not hashes:
        refuse(0, "the file has no hashes; write them with --hashes")
    return hashes


def _encoding(start: bytes) -> str:
    if start in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE):
        return "utf-32"
    if start[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "utf-16"
    if 0 in start[:2]:
        return "utf-16-le" if start[0] else "utf-16-be"
    return "utf-8-sig"
