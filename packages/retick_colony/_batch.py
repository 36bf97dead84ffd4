"""Running a colony's model for a number of steps, and saving it on the way."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from retick import RetickError
from retick._arguments import whole
from retick._files import FilePath, path_bytes
from retick._floats import pinned
from retick_checkpoint._colony_json import blaming
from retick_checkpoint._json_text import json_copy
from retick_colony._checkpoints import check_fits_json, is_binary_name, save_checkpoint
from retick_colony._controller import checked_dt
from retick_colony._errors import BatchError
from retick_colony._models import RunnableModel, controller_state, labels_of, native_simulation
from retick_colony._periodic import PeriodicRun, refuse_existing
from retick_colony._simulation import Simulation

RunStopReason = Literal["step_limit", "cell_count", "model_exit"]


@dataclass(frozen=True)
class RunProgress:
    completed_steps: int
    requested_steps: int
    time: float
    cell_count: int


@dataclass(frozen=True)
class RunSummary:
    completed_steps: int
    stop_reason: RunStopReason
    cell_count_threshold: int | None
    time: float
    cell_count: int
    output: Path
    periodic_checkpoints: tuple[Path, ...]


def step_model(model: RunnableModel, dt: float) -> bool:
    """One step of any model as one tick, which is taken back if the step fails.

    It gives False, and no tick, if the model has called `exit()` to end its run.
    """
    try:
        if getattr(model.step, "is_one_tick", False):
            model.step(dt)
        else:
            with pinned(), native_simulation(model).transaction():
                model.step(dt)
    except SystemExit as stop:
        if stop.code:
            raise BatchError(f"the model called exit({stop.code!r})") from stop
        return False
    return True


def save_model(model: RunnableModel, path: FilePath, provenance: Mapping[str, Any]) -> None:
    save_checkpoint(
        native_simulation(model),
        path,
        provenance=provenance,
        controller=controller_state(model),
        channel_metadata=labels_of(model),
    )


def check_savable(model: RunnableModel, path: FilePath) -> None:
    """Find at the start of a run what would keep its end from being saved."""
    if not is_binary_name(path):
        check_fits_json(native_simulation(model), path)
    with blaming(path):
        json_copy({"controller": controller_state(model)})


def stop_reason(
    colony: Simulation, has_exited: bool, threshold: int | None, is_at_limit: bool
) -> RunStopReason | None:
    if has_exited:
        return "model_exit"
    if threshold is not None and colony.cell_count >= threshold:
        return "cell_count"
    return "step_limit" if is_at_limit else None


def run_record(
    completed: int, requested: int, dt: float | None, threshold: int | None, reason: str | None
) -> dict[str, Any]:
    """What a checkpoint's provenance says of its run, which goes on unless there is a `reason`."""
    return {
        "status": "running" if reason is None else "complete",
        "completed_steps": completed,
        "requested_steps": requested,
        "dt": dt,
        "stop_reason": reason,
        "stopping": {"maximum_steps": requested, "cell_count": threshold},
    }


@contextmanager
def _as_batch_error(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except BatchError:
        raise
    except RetickError as error:
        raise BatchError(f"{prefix}{error}", code=error.code) from error
    except Exception as error:
        raise BatchError(f"{prefix}{type(error).__name__}: {error}") from error


class _ModelRun(PeriodicRun):
    failure = BatchError

    def __init__(
        self,
        model: RunnableModel,
        most: int,
        every: int,
        dt: float,
        threshold: int | None,
        provenance: Mapping[str, Any],
    ) -> None:
        super().__init__(most, every)
        self._model, self._dt, self._threshold, self._provenance = model, dt, threshold, provenance
        self._colony, self._has_exited = native_simulation(model), False

    @property
    def ended(self) -> RunStopReason | None:
        return stop_reason(self._colony, self._has_exited, self._threshold, self.steps == self.most)

    def advance(self, limit: int) -> int:
        with _as_batch_error(f"step {self.steps + 1} failed: "):
            self._has_exited = not step_model(self._model, self._dt)
        return 0 if self._has_exited else 1

    def save(self, path: str) -> None:
        with _as_batch_error():
            run = run_record(self.steps, self.most, self._dt, self._threshold, self.ended)
            save_model(self._model, path, {**self._provenance, "run": run})


def run_simulation(
    simulation: RunnableModel,
    *,
    steps: int,
    dt: float,
    output: FilePath,
    checkpoint_every: int = 0,
    stop_cell_count: int | None = None,
    overwrite: bool = False,
    provenance: Mapping[str, Any] | None = None,
    progress: Callable[[RunProgress], object] | None = None,
) -> RunSummary:
    """Step a simulation or a controller until `steps` or `stop_cell_count`, and save it.

    Without `overwrite`, it refuses at the start if any file that it may write exists.
    """
    model, colony = simulation, native_simulation(simulation)
    with _as_batch_error():
        steps, every = whole("steps", steps), whole("checkpoint_every", checkpoint_every)
        dt, name = checked_dt(dt), os.fsdecode(path_bytes(output))
        threshold = (
            None if stop_cell_count is None else whole("stop_cell_count", stop_cell_count, 1)
        )
        if not overwrite:
            refuse_existing(name, every, steps, BatchError)
        check_savable(model, name)
    run = _ModelRun(model, steps, every, dt, threshold, provenance or {})

    def report() -> None:
        if progress is not None:
            progress(RunProgress(run.steps, steps, colony.time, colony.cell_count))

    periodic = run.finish(name, report)
    assert run.ended is not None
    return RunSummary(
        run.steps, run.ended, threshold, colony.time, colony.cell_count, Path(name), periodic
    )
