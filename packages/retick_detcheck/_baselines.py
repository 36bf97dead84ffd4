"""A folder of hash streams that runs must keep to, and the changelog line that lets one change."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from retick import RetickError
from retick._locale import as_text
from retick._reading import read_lines
from retick._writing import write_whole
from retick_detcheck._artifacts import file_names
from retick_detcheck._results import CellResult, Result
from retick_detcheck._streams import digest_of, first_difference, lines_of
from retick_replay._baseline import MAX_BYTES, read_baseline

CELL = "baseline"
HEADING = "## Hash baselines"


def files_of(results: Sequence[Result], folder: Path) -> list[Path]:
    stems = file_names((each.name, each.math) for each in results)
    return [folder / f"{stem}.hashes" for stem in stems]


def ticks_of(name: str, math: str | None, folder: Path) -> int | None:
    """How many ticks a model's baseline holds, if it has one."""
    maths = dict.fromkeys([math or "fpx16_16", "fpx16_16", "fp32_pinned"])
    for stem in file_names((name, each) for each in maths):
        if (path := folder / f"{stem}.hashes").is_file():
            return len(read_baseline(str(path))) - 1
    return None


def expect(result: Result, path: Path) -> Result:
    """Add the baseline to the result, as one more cell."""
    if not path.is_file():
        detail = f"there is no {path}; --update writes it"
        cell = CellResult(name=CELL, verdict="MISSING", detail=detail)
        return replace(result, cells=(*result.cells, cell))
    kept = [f"{value:016x}" for value in read_baseline(str(path), result.first_tick)]
    # A shorter run was asked for by --ticks, unless the model has stopped by itself.
    compared = kept if result.stopped else kept[: len(result.hashes)]
    cell = CellResult(
        name=CELL, verdict="OK", toolchain=str(path), digest=digest_of(compared, result.first_tick)
    )
    if (index := first_difference(compared, result.hashes)) is not None:
        old, new = ("".join(side[index : index + 1]) or "nothing" for side in (kept, result.hashes))
        tick = result.first_tick + index
        detail = (
            f"at tick {tick}, {path} has {old} and this run has {new}; if that is meant, "
            "give --update --reason TEXT"
        )
        cell = replace(cell, verdict="DIVERGED", first_diff_tick=tick, detail=detail)
    return replace(result, cells=(*result.cells, cell))


def folder_digest(folder: Path, coming: Mapping[Path, bytes] | None = None) -> str:
    """What the changelog knows a set of baselines by, once the `coming` texts are written."""
    whole, coming = hashlib.sha256(), coming or {}
    for path in sorted({*folder.glob("*.hashes"), *coming}):
        whole.update(os.fsencode(path.name) + b"\0" + (coming.get(path) or _text_of(path)))
    return whole.hexdigest()[:12]


def update(
    results: Sequence[Result], folder: Path, reason: str | None, changelog: Path
) -> list[Path]:
    """Write the streams that differ, and return their files. With a reason, note it too."""
    texts = {
        path: lines_of(result.hashes, result.first_tick).encode()
        for result, path in zip(results, files_of(results, folder), strict=True)
    }
    try:
        changed = [path for path in texts if not _holds(path, texts[path])]
        notes = changelog.read_bytes().decode() if reason and changelog.exists() else ""
        if not reason and (replaced := [path.stem for path in changed if path.exists()]):
            raise RetickError(
                f"the baselines of {', '.join(replaced)} would change, which needs a line in "
                f"{changelog}; say why with --reason TEXT"
            )
        if not changed:
            return []
        folder.mkdir(parents=True, exist_ok=True)
        # The line goes first: an update that was cut short is then finished by running it again.
        start = f"- `{folder_digest(folder, texts)}`"
        if reason and not _newest_line(notes).startswith(start):
            names = ", ".join(dict.fromkeys(path.stem.rpartition(".")[0] for path in changed))
            line = f"{start} ({names}): {' '.join(reason.split())}"
            write_whole(changelog, [_with_line(notes or "# Changelog\n", as_text(line)).encode()])
        for path in changed:
            write_whole(path, [texts[path]])
    except (OSError, UnicodeError) as error:
        raise RetickError(f"cannot update the baselines: {error}", code="io_error") from None
    return changed


def _text_of(path: Path) -> bytes:
    """The same however the file was saved."""
    return "".join(filter(str.strip, read_lines(path, MAX_BYTES, 2**20))).encode()


def _holds(path: Path, text: bytes) -> bool:
    return path.exists() and _text_of(path) == text


def _newest_line(notes: str) -> str:
    lines = notes.partition(HEADING)[2].splitlines()
    return next((line for line in lines if line.startswith("- ")), "")


def _with_line(notes: str, line: str) -> str:
    """The newest goes first in our section."""
    lines = notes.rstrip().split("\n")
    headings = [text.rstrip() for text in lines]
    if HEADING not in headings:
        return "\n".join([*lines, "", HEADING, "", line, ""])
    at = headings.index(HEADING) + 1
    while at < len(lines) and not lines[at].startswith(("- ", "#")):
        at += 1
    is_item = at < len(lines) and lines[at].startswith("- ")
    before = [] if is_item or not headings[at - 1] else [""]
    after = [] if is_item or at == len(lines) else [""]
    return "\n".join([*lines[:at], *before, line, *after, *lines[at:], ""])
