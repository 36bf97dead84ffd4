"""Reads a file of `<tick> <hash>` lines, as editors, shells and Windows save them."""

import re
from array import array
from typing import NoReturn

from retick import RetickError
from retick._reading import read_lines

MAX_BYTES = 2**32

_LINE = re.compile(r"([0-9]{1,20})\s+([0-9a-fA-F]{16})")
_LONGEST_LINE = _MOST_BLANK_LINES = 4096


def read_baseline(path: str, first_tick: int | None = None) -> "array[int]":
    """The hashes of consecutive ticks from `first_tick`, or else from the file's first."""
    hashes = array("Q")

    def refuse(index: int, problem: str) -> NoReturn:
        raise RetickError(
            f"malformed baseline line {index} (line {index + 1} of {path}): {problem}",
            code="malformed_input",
        )

    blanks = 0
    for index, line in enumerate(read_lines(path, MAX_BYTES, _LONGEST_LINE)):
        if not (line := line.strip().strip("\x1a")):
            if (blanks := blanks + 1) > _MOST_BLANK_LINES:
                refuse(index, f"over {_MOST_BLANK_LINES:,} lines in a row are blank; remove them")
            continue
        if not (found := _LINE.fullmatch(line)):
            refuse(index, f"{line[:48]!a} is not `<tick> <16 hex digits>`")
        blanks, first_tick = 0, int(found[1]) if first_tick is None else first_tick
        if int(found[1]) != (tick := first_tick + len(hashes)):
            why = "comes next" if hashes else "is where the log starts"
            refuse(index, f"it is for tick {found[1]}, but tick {tick} {why}")
        hashes.append(int(found[2], 16))
    if not hashes:
        refuse(0, "the file has no hashes; write them with --hashes")
    return hashes
