"""A sweep's job on its worker. It runs unbroken, and leaves checkpoints for the client to fetch."""

import importlib.metadata
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from retick import Engine, RetickError
from retick._log import showing_info
from retick._plugins import standing
from retick_runner import _parcels
from retick_runner._colony_columns import Census, colony_of
from retick_runner._job_runs import JobRun
from retick_runner._manifest import RunJob
from retick_runner._parcels import Parcel
from retick_runner._series import Series, measured

CHECKPOINT_SECONDS = 30.0


@dataclass(frozen=True)
class Sweep:
    """What all jobs share. `token` tells this sweep from others on the same workers."""

    token: str
    version: str
    parcel: Parcel
    threads: int


@dataclass(frozen=True)
class Progress:
    """A job after `steps`. `ended` says why it has ended, if it has."""

    steps: int
    hash: int
    ended: str | None
    checkpoint: bytes
    series: Series


@dataclass(frozen=True)
class Task:
    job: RunJob
    steps: int = 0
    checkpoint: bytes | None = None


# Loading a model changes `sys.modules`, and a controller may use a module's random numbers.
_python = threading.Lock()
_steps: dict[tuple[str, str], int] = {}
_saved: dict[tuple[str, str], Progress] = {}
_abandoned: set[str] = set()


def version() -> str:
    return importlib.metadata.version("retick")


def run_task(sweep: Sweep, task: Task) -> Progress | str:
    """The job's end, or what went wrong."""
    key, folder = (sweep.token, task.job.id), ""
    try:
        if version() != sweep.version:
            return f"a worker has Retick {version()}, not {sweep.version}; install the same on all"
        with showing_info(False), _parcels.unpacked(sweep.parcel) as (folder, file):
            scratch = Path(folder, "state.rtk")
            with _started(sweep, task, file, scratch) as job:
                return _advance(job, key, scratch)
    except RetickError as error:
        return str(error).replace(os.path.join(folder, "model", ""), "")
    finally:
        _steps.pop(key, None)
        _saved.pop(key, None)


def collect(token: str) -> dict[str, tuple[int, Progress | None]]:
    """How far each of a sweep's jobs on this worker is, with its checkpoint if that is new."""
    running = {key: steps for key, steps in _steps.copy().items() if key[0] == token}
    return {key[1]: (steps, _saved.pop(key, None)) for key, steps in running.items()}


def abandon(token: str) -> None:
    _abandoned.add(token)


@contextmanager
def _started(sweep: Sweep, task: Task, file: str, scratch: Path) -> Iterator[JobRun]:
    if task.checkpoint is not None:
        scratch.write_bytes(task.checkpoint)
    saved = None if task.checkpoint is None else (scratch, task.steps)
    with ExitStack() as lock:
        lock.enter_context(_python)
        model = _parcels.opened(sweep.parcel, file)
        with standing(_plugins(sweep.parcel)):
            # A manifest always has a dt, which is 0 if a sweep was given none.
            job = JobRun(task.job, model, task.job.dt or None, threads=sweep.threads, saved=saved)
        with job.run:
            if isinstance(job.run.model, Engine):
                lock.close()
            yield job


def _plugins(parcel: Parcel) -> list[str]:
    if not parcel.plugins:
        return []
    import distributed

    return _parcels.plugin_files(parcel, distributed.get_worker().local_directory)


def _advance(job: JobRun, key: tuple[str, str], scratch: Path) -> Progress:
    run, colony = job.run, colony_of(job.run.engine)
    census = None if colony is None else Census(colony)
    due = time.monotonic() + CHECKPOINT_SECONDS

    def progress() -> Progress:
        run.save(scratch)
        series = {**(census.series() if census else {}), **measured(run.engine)}
        return Progress(job.steps, run.engine.state_hash(), job.ended, scratch.read_bytes(), series)

    for is_periodic in job.stretches():
        _steps[key] = job.steps
        if census:
            census.take()
        if job.ended is None and key[0] in _abandoned:
            raise RetickError("the sweep was interrupted")
        if job.ended is None and run._can_resume and (is_periodic or time.monotonic() >= due):
            _saved[key] = progress()
            due = time.monotonic() + CHECKPOINT_SECONDS
    return progress()
