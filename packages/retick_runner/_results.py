"""A sweep's folder: how far each job has come, and the table of them all."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from retick import RetickError
from retick._writing import write_whole
from retick_colony._periodic import periodic_name
from retick_runner._colony_columns import TYPE_COUNT
from retick_runner._jobs import Progress
from retick_runner._manifest import RunJob
from retick_runner._tables import arrow_array

VERSION = 1
TABLE = "results.parquet"

_KEY = b"retick.sweep"
_COLUMNS = ("job", "seed", "parameters", "status", "error", "ticks", "hash", "tick")


@dataclass(frozen=True)
class Record:
    """A job's note of itself. `identity` covers all that its results depend on but their length."""

    identity: str
    steps: int
    hash: int
    ended: str | None


class Folder:
    """A job has a checkpoint and a note, with its measurements, which is always written second.

    A checkpoint is named after its tick until its note is written, so it never replaces the one
    that an earlier note describes.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def record(self, job: RunJob) -> Record | None:
        """None unless the note and its checkpoint are both there, and the note is whole."""
        try:
            with self._note(job).open("rb") as note:
                head = json.loads(pq.read_schema(note).metadata[_KEY])
            if (version := head.pop("version")) > VERSION:
                raise RetickError(
                    f"{self._note(job)} has version {version}, from a later Retick; upgrade"
                )
            record = Record(**head)
        except (OSError, ValueError, TypeError, LookupError, pa.ArrowException):
            return None
        self._settle(job, record)
        return record if self._checkpoint(job, record).is_file() else None

    def load(self, job: RunJob, record: Record, *, with_checkpoint: bool = True) -> Progress:
        try:
            table = pq.read_table(pa.BufferReader(self._note(job).read_bytes()), use_threads=False)
            checkpoint = self._checkpoint(job, record).read_bytes() if with_checkpoint else b""
        except (OSError, pa.ArrowException) as error:
            raise RetickError(
                f"cannot read job {job.id} ({error}); delete {self._note(job)} to run it afresh",
                code="io_error",
            ) from None
        series = {}
        for name in table.column_names:
            ticks, values = table[name][0].values.flatten()
            shape = [len(ticks)]
            while pa.types.is_fixed_size_list(values.type):
                shape.append(values.type.list_size)
                values = values.flatten()
            series[name] = (ticks.to_numpy(), values.to_numpy(zero_copy_only=False).reshape(shape))
        return Progress(record.steps, record.hash, record.ended, checkpoint, series)

    def store(self, job: RunJob, identity: str, progress: Progress) -> Record:
        earlier = self.record(job)
        record = Record(identity, progress.steps, progress.hash, progress.ended)
        write_whole(self._periodic(job, record), [progress.checkpoint])
        columns = {
            name: _one_list(pa.StructArray.from_arrays(map(arrow_array, pair), ["tick", "value"]))
            for name, pair in progress.series.items()
        }
        head = json.dumps({"version": VERSION, **vars(record)})
        _write(pa.table(columns).replace_schema_metadata({_KEY: head}), self._note(job))
        self._settle(job, record)
        if earlier and self._checkpoint(job, earlier) != self._checkpoint(job, record):
            with suppress(OSError):
                os.remove(self._checkpoint(job, earlier))
        return record

    def discard(self, jobs: Sequence[RunJob]) -> None:
        """Remove the table, and all that these jobs have left."""
        (self.path / TABLE).unlink(missing_ok=True)
        names = {job.id for job in jobs}
        for file in sorted((self.path / "jobs").iterdir()):
            if file.name.partition(".")[0] in names and file.suffix in (".parquet", ".rtk"):
                file.unlink()

    def tabulate(
        self, jobs: Sequence[RunJob], records: Mapping[str, Record], errors: Mapping[str, str]
    ) -> Any:
        """Write and return the table: a row for each job, whose measurements are lists."""
        done = [None if job.id in errors else records[job.id] for job in jobs]
        columns: dict[str, Any] = {
            "job": pa.array([job.id for job in jobs]),
            "seed": pa.array([job.seed for job in jobs], pa.uint64()),
            "parameters": pa.array([json.dumps(job.parameters) for job in jobs]),
        }
        for name in jobs[0].parameters:
            title = f"parameter.{name}" if name in _COLUMNS else name
            columns[title] = _parameter_column([job.parameters[name] for job in jobs])
        columns |= {
            "status": pa.array([record.ended if record else "failed" for record in done]),
            "error": pa.array([errors.get(job.id) for job in jobs], pa.string()),
            "ticks": pa.array([record and record.steps for record in done], pa.uint64()),
            "hash": pa.array([record and f"{record.hash:016x}" for record in done], pa.string()),
        }
        rows = [
            dict(_aligned(self.load(job, record, with_checkpoint=False))) if record else {}
            for job, record in zip(jobs, done, strict=True)
        ]
        for name in dict.fromkeys(name for row in rows for name in row):
            title = f"measured.{name}" if name in columns else name
            columns[title] = _list_column(rows, name)
        head = json.dumps({"version": VERSION})
        table = pa.table(columns).replace_schema_metadata({_KEY: head})
        _write(table, self.path / TABLE)
        return table

    def _note(self, job: RunJob) -> Path:
        return self.path / "jobs" / f"{job.id}.parquet"

    def _checkpoint(self, job: RunJob, record: Record) -> Path:
        return self.path / job.output if record.ended else self._periodic(job, record)

    def _periodic(self, job: RunJob, record: Record) -> Path:
        return self.path / periodic_name(job.output, record.steps)

    def _settle(self, job: RunJob, record: Record) -> None:
        """Give an ended job's checkpoint its last name, unless it has that."""
        if record.ended:
            with suppress(FileNotFoundError):
                self._periodic(job, record).replace(self._checkpoint(job, record))


def _write(table: Any, path: Path) -> None:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    write_whole(path, [sink.getvalue()])


def _one_list(values: Any) -> Any:
    return pa.LargeListArray.from_arrays([0, len(values)], values)


def _aligned(progress: Progress) -> Iterator[tuple[str, Any]]:
    """Every series on the ticks of all of them, null where it was not measured."""
    if progress.series:
        ticks = np.unique(np.concatenate([own for own, _ in progress.series.values()]))
        yield "tick", pa.array(ticks.astype(np.int64))
        for name, (own, values) in progress.series.items():
            rows = pa.array(np.searchsorted(own, ticks), mask=~np.isin(ticks, own))
            yield name, arrow_array(values).take(rows)


def _list_column(rows: Sequence[Mapping[str, Any]], name: str) -> Any:
    kinds = {row[name].type for row in rows if name in row}
    if len(kinds) > 1:
        # A parameter has changed its type, or the length of its array.
        is_array = any(map(pa.types.is_fixed_size_list, kinds))
        kinds = {pa.list_(pa.float64()) if is_array else pa.float64()}
    [kind] = kinds
    parts = [
        row[name].cast(kind, safe=False)
        if name in row
        else pa.nulls(len(row.get("tick", ())), kind)
        for row in rows
    ]
    ends = np.cumsum([0, *map(len, parts)])
    values = pa.concat_arrays(parts)
    # A type of cell that is absent has a count too, which a mean over jobs must not skip.
    values = values.fill_null(0) if name.startswith(TYPE_COUNT) else values
    return pa.LargeListArray.from_arrays(ends, values)


def _parameter_column(values: Sequence[object]) -> Any:
    """Of their own type if they share one, and else as JSON."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({bool}, {int}, {float}, {int, float}, {str}):
        with suppress(OverflowError, pa.ArrowException):
            return pa.array(values)
    return pa.array([json.dumps(value) for value in values])
