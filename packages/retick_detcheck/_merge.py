"""Puts together results, or logs, that were made on different machines."""

import functools
import json
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from retick import RetickError
from retick_detcheck import _artifacts, _jobs, _localise
from retick_detcheck._cells import Cell
from retick_detcheck._localise import Tick
from retick_detcheck._results import CellResult, Finding, Result
from retick_detcheck._runs import build_plugins
from retick_detcheck._streams import first_difference, written_hashes
from retick_detcheck._subject import Subject, is_log

_IN_THE_BUILD = "each log plays as recorded only on the machine that made it; run detcheck on one"


@dataclass(frozen=True)
class _Part:
    label: str
    result: Result
    log: Path | None


def merge(paths: Sequence[str], *, sources: Sequence[str], output: Path | None) -> list[Result]:
    """One result for each run, with the cells of every machine that made it.

    Each path is a result's JSON, the folder that holds it, or a log. The first that has a run
    at its greatest length gives the stream that the others must match.
    """
    if len(paths) < 2:
        raise RetickError("there is nothing to compare; give two results, or two logs")
    if len(set(map(is_log, paths))) > 1:
        raise RetickError("logs cannot be compared with results; give only the one or the other")
    subject = Subject(name="", log=paths[0], plugins=build_plugins(sources))
    groups: dict[object, list[_Part]] = {}
    labels = _labels(paths)
    for path, label in zip(paths, labels, strict=True):
        if is_log(path):
            groups.setdefault(None, []).append(_from_log(replace(subject, log=path), label))
            continue
        file = Path(path, _artifacts.JSON_NAME) if Path(path).is_dir() else Path(path)
        for result in _artifacts.read(file):
            log = file.with_name(Path(result.log).name) if Path(result.log).name else None
            given = json.dumps(result.parameters, sort_keys=True)
            key = (result.name, result.math, result.seed, given, result.first_tick)
            part = _Part(label, result, log if log and log.is_file() else None)
            groups.setdefault(key, []).append(part)
    if all(len({part.label for part in parts}) == 1 for parts in groups.values()):
        raise RetickError(
            "the results have no run in common; make them with the same model, math, seed and "
            "parameters"
        )
    return [_merged(parts, labels, subject, output) for parts in groups.values()]


def _labels(paths: Sequence[str]) -> list[str]:
    files = [Path(path).absolute() for path in paths]
    names = [file.parent.name if file.name == _artifacts.JSON_NAME else file.stem for file in files]
    return names if len(set(names)) == len(names) else [f"{n}-{x}" for n, x in enumerate(names, 1)]


def _from_log(subject: Subject, label: str) -> _Part:
    with tempfile.TemporaryDirectory() as folder:
        recording = _jobs.record(subject, Path(folder), emits=False)
        hashes = tuple(written_hashes(recording.hash_file))
    result = recording.result(label, hashes)
    cell = CellResult(name="log", verdict="OK", digest=result.digest)
    return _Part(label, replace(result, cells=(cell,)), recording.log)


def _merged(
    parts: Sequence[_Part], labels: Sequence[str], subject: Subject, output: Path | None
) -> Result:
    first, cells = max(parts, key=lambda part: len(part.result.hashes)), []
    for part in parts:
        result, own = part.result, list(part.result.cells)
        difference = None if part is first else _difference(first, part, subject, output)
        if difference and all(cell.verdict != "OK" for cell in own):
            own.append(CellResult(name="recording", verdict="OK", digest=result.digest))
        for cell in own:
            if difference and cell.verdict == "OK":
                tick, detail, finding = difference
                cell = replace(
                    cell, verdict="DIVERGED", first_diff_tick=tick, detail=detail, finding=finding
                )
            elif cell.verdict == "OK" and len(result.hashes) < len(first.result.hashes):
                last = result.first_tick + len(result.hashes) - 1
                cell = replace(cell, detail=f"only to tick {last}, where its run ends")
            cells.append(replace(cell, name=f"{part.label}/{cell.name}"))
    absent = "it has no run of this model with this math, seed and parameters; make one there"
    cells += (
        CellResult(name=label, verdict="SKIPPED", detail=absent)
        for label in labels
        if all(part.label != label for part in parts)
    )
    return replace(first.result, cells=tuple(cells), log="")


def _difference(
    first: _Part, other: _Part, subject: Subject, output: Path | None
) -> tuple[int, str, Finding | None] | None:
    ours, theirs = first.result, other.result
    if ours.first_tick != theirs.first_tick:
        raise RetickError(
            f"{first.label} starts at tick {ours.first_tick}, and {other.label} at "
            f"{theirs.first_tick}; `retick diff` compares them over the ticks that both hold"
        )
    # A run that was only asked for fewer ticks, or a peer that left, is no divergence.
    compared = ours.hashes if theirs.stopped else ours.hashes[: len(theirs.hashes)]
    if (index := first_difference(compared, theirs.hashes)) is None:
        return None
    tick = ours.first_tick + index
    had = ("".join(each.hashes[index : index + 1]) or "ended" for each in (ours, theirs))
    detail = f"at tick {tick}, {first.label} has {next(had)} and {other.label} has {next(had)}"
    if not (first.log and other.log) or index == min(len(ours.hashes), len(theirs.hashes)):
        return tick, detail, None
    opener = functools.partial(_jobs.open_player, subject=subject, cell=Cell())
    folder = output or Path(tempfile.mkdtemp(prefix="detcheck-"))
    [stem] = _artifacts.file_names([(ours.name, ours.math)])
    try:
        sides = [
            Tick.cut(log, tick, folder / f"{stem}.{part.label}.tick-{tick}.rtl", opener)
            for part, log in ((first, first.log), (other, other.log))
        ]
        found = _localise.between_logs(sides[0], sides[1], {})
    except RetickError as error:
        return tick, detail, _localise.failed(tick, error)
    logs = tuple(str(side.log) for side in sides)
    notes = () if all(side.is_as_recorded for side in sides) else (_IN_THE_BUILD,)
    reproduce = "" if notes else shlex.join(["retick", "detcheck", "compare", *logs])
    return tick, detail, replace(found, logs=logs, notes=notes + found.notes, reproduce=reproduce)
