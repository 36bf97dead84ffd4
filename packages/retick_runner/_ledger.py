"""Sends out the jobs that a sweep has left, and stores what comes back."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from retick import RetickError
from retick_runner import _jobs
from retick_runner._cluster import spread
from retick_runner._jobs import Progress, Sweep, Task
from retick_runner._manifest import RunJob
from retick_runner._parcels import Parcel
from retick_runner._series import Series, continued

if TYPE_CHECKING:
    from retick_runner._results import Folder, Record

_POLL_SECONDS = 1.0


@dataclass(frozen=True)
class SweepProgress:
    jobs: int
    finished: int
    """Those that an earlier call finished count too."""
    failed: int
    skipped: int
    resumed: int
    share: float
    """Of all ticks, from 0 to 1."""


class Ledger:
    """Which jobs are finished, and what the others have sent back so far."""

    def __init__(
        self,
        folder: "Folder",
        jobs: Sequence[RunJob],
        parcel: Parcel,
        overwrite: bool,
        progress: Callable[[SweepProgress], object],
    ) -> None:
        self._folder, self._progress = folder, progress
        self._jobs = {job.id: job for job in jobs}
        settings = [parcel.identity, jobs[0].dt, jobs[0].cell_count]
        self._identity = hashlib.sha256(json.dumps(settings).encode()).hexdigest()
        self.records: dict[str, Record] = {}
        self.errors: dict[str, str] = {}
        for job in () if overwrite else jobs:
            if record := folder.record(job):
                self._check(job, record)
                self.records[job.id] = record
        self.left = {job.id: job for job in jobs if not self._is_finished(job)}
        self._skipped = len(jobs) - len(self.left)
        self._resumed = len(self.records) - self._skipped
        self._steps = {name: self.records[name].steps for name in self.left.keys() & self.records}
        self._earlier: dict[str, Series] = {}
        self._polled = time.monotonic()

    def run(self, client: Any, shared: Sweep) -> None:
        try:
            tasks, poll = self._tasks(), lambda: self._poll(client, shared.token)
            for job, result in spread(client, _jobs.run_task, shared, tasks, poll):
                if isinstance(result, Progress):
                    self._store(job, result)
                else:
                    self.errors[job.id] = str(result)
                del self.left[job.id]
                self._steps.pop(job.id, None)
                self._earlier.pop(job.id, None)
                self.report()
        finally:
            if self.left and client.status == "running":
                with suppress(OSError):
                    client.run(_jobs.abandon, shared.token, on_error="ignore")

    def report(self) -> None:
        count, ended = len(self._jobs), len(self._jobs) - len(self.left)
        partial = sum(steps / self._jobs[name].maximum_steps for name, steps in self._steps.items())
        failed, share = len(self.errors), (ended + partial) / count
        self._progress(
            SweepProgress(count, ended - failed, failed, self._skipped, self._resumed, share)
        )

    def _check(self, job: RunJob, record: "Record") -> None:
        if record.identity != self._identity:
            what = "another version of the model or its plugins, or another dt or cell count"
        elif record.steps > job.maximum_steps:
            what = f"{record.steps} ticks, which is more than {job.maximum_steps}"
        else:
            return
        raise RetickError(
            f"{self._folder.path} holds jobs of {what}; choose another folder, or overwrite them"
        )

    def _is_finished(self, job: RunJob) -> bool:
        if (record := self.records.get(job.id)) is None or record.ended is None:
            return False
        return record.ended != "step_limit" or record.steps == job.maximum_steps

    def _tasks(self) -> Iterator[tuple[RunJob, Task, int]]:
        for job in list(self.left.values()):
            if (record := self.records.get(job.id)) is None:
                yield job, Task(job), 0
            else:
                earlier = self._folder.load(job, record)
                self._earlier[job.id] = earlier.series
                yield job, Task(job, earlier.steps, earlier.checkpoint), len(earlier.checkpoint)

    def _poll(self, client: Any, token: str) -> None:
        if time.monotonic() < self._polled + _POLL_SECONDS:
            return
        with suppress(OSError):
            for found in client.run(_jobs.collect, token, on_error="ignore").values():
                for name, (steps, saved) in found.items():
                    self._steps[name] = steps
                    known = self.records.get(name)
                    # A job whose worker died starts again from further back.
                    if saved and (known is None or saved.steps > known.steps):
                        self._store(self._jobs[name], saved)
        self._polled = time.monotonic()
        self.report()

    def _store(self, job: RunJob, progress: Progress) -> None:
        whole_run = replace(
            progress, series=continued(self._earlier.get(job.id, {}), progress.series)
        )
        self.records[job.id] = self._folder.store(job, self._identity, whole_run)
