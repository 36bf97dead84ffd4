"""Streams of hashes, one for each tick, and the lines that they are written as."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

LINE = re.compile(r"(0|[1-9][0-9]{0,19}) ([0-9a-f]{16})")


def lines_of(hashes: Sequence[str], first_tick: int) -> str:
    return "".join(f"{tick} {value}\n" for tick, value in enumerate(hashes, first_tick))


def digest_of(hashes: Sequence[str], first_tick: int) -> str:
    """The SHA-256 of the stream's lines, so that `sha256sum` gives the same for a file of them."""
    return hashlib.sha256(lines_of(hashes, first_tick).encode()).hexdigest()


def first_difference(ours: Sequence[str], theirs: Sequence[str]) -> int | None:
    """The index at which two streams part; one that ends early differs there."""
    for index, (left, right) in enumerate(zip(ours, theirs, strict=False)):
        if left != right:
            return index
    return None if len(ours) == len(theirs) else min(len(ours), len(theirs))


def written_hashes(path: Path) -> list[str]:
    """What a cell has written. Its own systems may print too, and a crash may cut a line."""
    text = path.read_text(errors="replace") if path.exists() else ""
    return [found[2] for found in map(LINE.fullmatch, text.splitlines()) if found]


def latest_tick(path: Path) -> int | None:
    """How far a running cell has come."""
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - 128))
            ticks = re.findall(rb"\n([0-9]+) ", file.read())
    except OSError:
        return None
    return int(ticks[-1]) if ticks else None
