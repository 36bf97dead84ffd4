"""Checks one model with many seeds, spread over a Dask cluster."""

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from retick import RetickError
from retick._model_files import checked_digest
from retick._writing import write_whole
from retick_detcheck._cells import Cell
from retick_detcheck._check import check_all
from retick_detcheck._results import CellResult, Result
from retick_detcheck._subject import EDGES, Subject
from retick_runner import _parcels
from retick_runner._cluster import cluster, spread

MOST_SEEDS = 10_000


@dataclass(frozen=True)
class _Order:
    subject: Subject
    parcel: _parcels.Parcel
    config: bytes | None
    cells: Sequence[Cell]
    jobs: int
    timeout: float


@dataclass(frozen=True)
class _Answer:
    """`files` are those that the findings name, which lay in `folder` on the worker."""

    result: Result
    files: dict[str, bytes]
    folder: str
    model: str


def check_seeds(
    subject: Subject,
    seeds: range,
    cells: Sequence[Cell],
    *,
    scheduler: Any,
    workers: int | None,
    jobs: int,
    timeout: float,
    output: Path | None,
    progress: Callable[[int, int], object],
) -> list[Result]:
    """A worker runs each seed's whole matrix with its own compilers, `jobs` cells at a time."""
    if subject.model is None or subject.sources:
        raise RetickError("seeds are for a Python model alone; check a log or C sources by itself")
    if subject.model == EDGES:
        raise RetickError("the edge values are the same for every seed; leave --seeds out")
    if seeds[MOST_SEEDS:]:
        raise RetickError(f"one check takes {MOST_SEEDS:,} seeds; split the range")
    parcel, _ = _parcels.pack(subject.model)
    config = None if subject.config is None else Path(subject.config).read_bytes()
    order, results = _Order(subject, parcel, config, cells, jobs, timeout), {}
    with cluster(scheduler, workers, len(seeds)) as client:
        progress(0, len(seeds))
        for seed, answer in spread(client, _check, order, ((seed, seed, 0) for seed in seeds)):
            if not isinstance(answer, _Answer):
                raise RetickError(f"seed {seed}: {answer}", code="system_failed")
            if answer.files:
                output = output or Path(tempfile.mkdtemp(prefix="detcheck-"))
                for name, data in answer.files.items():
                    write_whole(output / name, [data])
            local = [
                _brought_home(cell, answer, str(output), subject) for cell in answer.result.cells
            ]
            results[seed] = replace(answer.result, cells=tuple(local), log="")
            progress(len(results), len(seeds))
    return [results[seed] for seed in seeds]


def _check(order: _Order, seed: int) -> _Answer | str:
    try:
        with _parcels.unpacked(order.parcel) as (folder, model):
            checked_digest(order.parcel.name, Path(model).read_bytes(), order.parcel.sha256)
            name = f"{order.subject.name}.seed-{seed}"
            subject = replace(order.subject, name=name, model=model, seed=seed)
            if order.config is not None:
                subject = replace(subject, config=os.path.join(folder, "config.json"))
                Path(folder, "config.json").write_bytes(order.config)
            (kept := Path(folder, "kept")).mkdir()
            limits: dict[str, Any] = {"jobs": order.jobs, "timeout": order.timeout}
            [result] = check_all([subject], order.cells, output=kept, **limits)
            files = {file.name: file.read_bytes() for file in kept.glob("*.tick-*")}
            return _Answer(result, files, str(kept), model)
    except RetickError as error:
        return str(error)


def _brought_home(cell: CellResult, answer: _Answer, output: str, subject: Subject) -> CellResult:
    """With the worker's paths replaced by this machine's."""
    if (finding := cell.finding) is None:
        return cell
    config = os.path.join(os.path.dirname(answer.folder), "config.json")

    def local(text: str) -> str:
        text = text.replace(answer.folder, output).replace(answer.model, str(subject.model))
        return text.replace(config, subject.config or "")

    logs, reproduce = tuple(map(local, finding.logs)), local(finding.reproduce)
    return replace(
        cell, finding=replace(finding, file=local(finding.file), logs=logs, reproduce=reproduce)
    )
