"""A manifest's job as a run in this process."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retick import RetickError
from retick._arguments import MAX_U64
from retick_colony._batch import existing_periodic, periodic_name
from retick_runner._colonies import ColonyRun
from retick_runner._manifest import RunJob, RunManifest, RunManifestError
from retick_runner._models import Model, open_model, start
from retick_runner._resume import start_from
from retick_runner._runs import locating

_SLICE_SECONDS = 0.2


class JobRun:
    """`saved` is a checkpoint of the job, with the steps that it had taken."""

    def __init__(
        self,
        job: RunJob,
        model: Model,
        dt: float | None,
        *,
        threads: int | None,
        saved: tuple[Path, int] | None = None,
    ) -> None:
        self._job, self._model, self.steps = job, model, saved[1] if saved else 0
        backend = f"{job.backend}:{job.device_index}" if job.device_index else job.backend
        options: dict[str, Any] = {"backend": backend, "threads": threads}
        if saved:
            self.run = start_from(saved[0], model, **options)
        else:
            self.run = start(model, seed=job.seed, parameters=job.parameters, **options)
        if isinstance(self.run, ColonyRun):
            self.run.dt, self.run.stop_cell_count = dt, job.cell_count
            self.run.expect(job.maximum_steps - self.steps)
        elif job.cell_count is not None:
            raise RetickError(f"{model.name} is no colony, so it has no cell count; leave that out")

    @property
    def ended(self) -> str | None:
        """Why the job is complete, if it is."""
        if isinstance(self.run, ColonyRun) and (reason := self.run.stop_reason):
            return reason
        if self.run.engine.stopped:
            return "stopped"
        return "step_limit" if self.steps == self._job.maximum_steps else None

    def slices(self) -> Iterator[bool]:
        """Run to the end, and say after each short stretch whether a checkpoint is due.

        A colony's stretch is one step.
        """
        job, stride = self._job, 1
        every = job.checkpoint_every or MAX_U64 + 1
        while self.ended is None:
            ticks = min(stride, job.maximum_steps - self.steps, every - self.steps % every)
            began = time.monotonic()
            with locating(self._model.name, self._model.file):
                ran = self.run.step(ticks)
            if not isinstance(self.run, ColonyRun):
                fitting = ticks * _SLICE_SECONDS / max(time.monotonic() - began, 1e-9)
                stride = max(1, min(4 * stride, int(fitting)))
            self.steps += ran
            yield ran > 0 and self.steps % every == 0


@dataclass(frozen=True)
class JobSummary:
    """`time` and `cell_count` are None unless the model is a colony."""

    completed_steps: int
    stop_reason: str
    time: float | None
    cell_count: int | None
    hash: int
    output: Path
    periodic_checkpoints: tuple[Path, ...]


def execute_run_job(
    manifest: RunManifest,
    job_id: str,
    *,
    overwrite: bool = False,
    threads: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> JobSummary:
    """Run one job. None of its model runs unless the file has the manifest's SHA-256.

    `progress` gets the steps done, and the most that there will be.
    """
    job = manifest.job(job_id)
    output = str(checked_output(manifest, job, overwrite=overwrite))
    model = open_model(manifest.source.parent / job.model, sha256=job.sha256)
    started = JobRun(job, model, job.dt, threads=threads)
    with started.run as run:
        run.check_output(output)
        colony = run if isinstance(run, ColonyRun) else None
        if colony:
            source = {"path": str(manifest.source), "sha256": manifest.sha256}
            colony.provenance = {
                **colony.provenance,
                "experiment": {"manifest": source, "job_id": job.id},
            }
        elif not output.endswith(".rtk"):
            raise RunManifestError(f"{job.model} is no colony, so its output must end in .rtk")
        try:
            os.makedirs(os.path.dirname(output), exist_ok=True)
        except OSError as error:
            message = f"cannot make the folder of {output}: {error.strerror}; choose another place"
            raise RetickError(message, code="io_error") from None
        periodic = []
        for is_due in started.slices():
            if progress is not None:
                progress(started.steps, job.maximum_steps)
            if is_due:
                periodic.append(Path(periodic_name(output, started.steps)))
                run.save(periodic[-1])
        run.save(output)
        return JobSummary(
            started.steps,
            str(started.ended),
            colony.simulation.time if colony else None,
            colony.simulation.cell_count if colony else None,
            run.engine.state_hash(),
            Path(output),
            tuple(periodic),
        )


def checked_output(manifest: RunManifest, job: RunJob, *, overwrite: bool) -> Path:
    """The job's output, unless a file that the job may write exists."""
    output = str(manifest.source.parent / job.output)
    periodic = existing_periodic(output, job.checkpoint_every, 0, job.maximum_steps, periodic_name)
    for taken in () if overwrite else filter(os.path.lexists, [output, *periodic]):
        raise RunManifestError(f"{taken} already exists; move it, or allow overwriting")
    return Path(output)
