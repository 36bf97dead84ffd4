"""A manifest's job as a run in this process."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retick import RetickError
from retick._locale import as_text
from retick_colony._periodic import PeriodicRun, refuse_existing
from retick_runner._colonies import ColonyRun
from retick_runner._manifest import RunJob, RunManifest, RunManifestError
from retick_runner._models import Model, open_model, start
from retick_runner._resume import start_from
from retick_runner._runs import locating

_SLICE_SECONDS = 0.2


class JobRun(PeriodicRun):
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
        super().__init__(job.maximum_steps, job.checkpoint_every, saved[1] if saved else 0)
        self._model, self._stride = model, 1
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
        if isinstance(self.run, ColonyRun) and (reason := self.run.stop_reason):
            return reason
        if self.run.engine.stopped:
            return "stopped"
        return "step_limit" if self.steps == self.most else None

    def advance(self, limit: int) -> int:
        """A colony's stretch is one step."""
        ticks, began = min(self._stride, limit), time.monotonic()
        with locating(self._model.name, self._model.file):
            ran = self.run.step(ticks)
        if not isinstance(self.run, ColonyRun):
            fitting = ticks * _SLICE_SECONDS / max(time.monotonic() - began, 1e-9)
            self._stride = max(1, min(4 * self._stride, int(fitting)))
        return ran

    def save(self, path: str) -> None:
        self.run.save(path)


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
        run._check_output(output)
        colony = run if isinstance(run, ColonyRun) else None
        if colony:
            source = {"path": as_text(str(manifest.source)), "sha256": manifest.sha256}
            colony.provenance = {
                **colony.provenance,
                "experiment": {"manifest": source, "job_id": job.id},
            }
        elif not output.endswith(".rtk"):
            raise RunManifestError(f"{job.model} is no colony, so its output must end in .rtk")
        periodic = started.finish(
            output, lambda: progress and progress(started.steps, started.most)
        )
        return JobSummary(
            started.steps,
            str(started.ended),
            colony.simulation.time if colony else None,
            colony.simulation.cell_count if colony else None,
            run.engine.state_hash(),
            Path(output),
            periodic,
        )


def checked_output(manifest: RunManifest, job: RunJob, *, overwrite: bool) -> Path:
    """The job's output, unless a file that the job may write exists."""
    output = str(manifest.source.parent / job.output)
    if not overwrite:
        refuse_existing(output, job.checkpoint_every, job.maximum_steps, RunManifestError)
    return Path(output)
