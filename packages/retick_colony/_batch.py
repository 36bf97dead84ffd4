"""Running a colony's model for a number of steps, and saving it on the way."""

import os
import re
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


def periodic_name(output: str, step: int) -> str:
    suffix = next((s for s in (".cm2.json", ".rtk") if output.endswith(s)), ".json")
    return f"{output.removesuffix(suffix)}.step-{step:08}{suffix}"


def existing_periodic(
    output: str, every: int, start: int, end: int | None, name: Callable[[str, int], str]
) -> list[str]:
    """The periodic checkpoints that a run from step `start` to `end` would replace."""
    folder = os.path.dirname(output) or os.curdir
    names = os.listdir(folder) if every and os.path.isdir(folder) else []
    steps = {int(step) for each in names for step in re.findall(r"\.step-([0-9]+)", each)}
    due = (s for s in sorted(steps) if s % every == 0 and start < s <= (s if end is None else end))
    return [name(output, step) for step in due if os.path.lexists(name(output, step))]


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
        planned = [name, *existing_periodic(name, every, 0, steps, periodic_name)]
        for taken in () if overwrite else filter(os.path.lexists, planned):
            raise BatchError(f"{taken} already exists; choose another name, or allow overwriting")
        check_savable(model, name)
        os.makedirs(os.path.dirname(name) or os.curdir, exist_ok=True)

    def is_full() -> bool:
        return threshold is not None and colony.cell_count >= threshold

    def reason() -> RunStopReason | None:
        return "cell_count" if is_full() else "step_limit" if done == steps else None

    def save(path: str, reason: RunStopReason | None) -> Path:
        with _as_batch_error():
            run = run_record(done, steps, dt, threshold, reason)
            save_model(model, path, {**(provenance or {}), "run": run})
        return Path(path)

    done, periodic = 0, []
    while (stop := reason()) is None:
        with _as_batch_error(f"step {done + 1} failed: "):
            if not step_model(model, dt):
                stop = "model_exit"
                break
        done += 1
        if progress is not None:
            progress(RunProgress(done, steps, colony.time, colony.cell_count))
        if every and done % every == 0:
            periodic.append(save(periodic_name(name, done), reason()))
    final = save(name, stop)
    return RunSummary(done, stop, threshold, colony.time, colony.cell_count, final, tuple(periodic))
