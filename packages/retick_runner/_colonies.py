"""The run of a colony, in which a tick is one step of its controller."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from retick import Engine, RetickError, RunReport
from retick._arguments import whole
from retick._ffi import lib
from retick._files import FilePath
from retick._model_errors import located
from retick_colony import BatchError, RunProgress, Simulation, native_simulation
from retick_colony._batch import check_savable, run_record, save_model, step_model, stop_reason
from retick_colony._controller import checked_dt
from retick_colony._models import RunnableModel, labels_of
from retick_colony._simulation import is_colony
from retick_runner._cell_colours import follow_model
from retick_runner._runs import Run


class ColonyRun(Run):
    """It also ends at `stop_cell_count` cells, or when the model calls `exit()`."""

    _usual_suffix = ".json"

    def __init__(self, model: RunnableModel, name: str, provenance: dict[str, Any]) -> None:
        self.simulation = simulation = native_simulation(model)
        super().__init__(model, simulation.engine)
        self.provenance = provenance
        self.stop_cell_count: int | None = None
        self._name, self._first_tick = name, simulation.engine.tick
        self._requested: int | None = None
        self._has_exited = False
        if (labels := labels_of(model))._has_labels:
            text = json.dumps(labels.to_json(simulation.species_count, simulation.signal_count))
            self._note("channels", text if len(text) <= lib.RTK_MAX_NOTE_SIZE else None)
        if model is not simulation:
            self._note("controller", type(model).__name__)
        follow_model(model)

    def _note(self, key: str, text: str | None) -> None:
        """Set what the engine's logs and checkpoints say of the model."""
        notes = {**self.engine._origin, key: text}
        self.engine._origin = {key: text for key, text in notes.items() if text is not None}

    @property
    def progress(self) -> RunProgress:
        done, simulation = self.engine.tick - self._first_tick, self.simulation
        return RunProgress(done, self._requested or 0, simulation.time, simulation.cell_count)

    @property
    def stop_reason(self) -> str | None:
        """Why the run is complete, if it is."""
        is_at_limit = self.engine.tick - self._first_tick == self._requested
        return stop_reason(self.simulation, self._has_exited, self.stop_cell_count, is_at_limit)

    def expect(self, steps: int | None) -> None:
        """Say how many steps the run is to take in all, which its checkpoints record."""
        self._requested = None if steps is None else whole("steps", steps)
        self.check_ready()

    def check_ready(self) -> None:
        if self.dt is None and self._requested != 0:
            raise BatchError(
                f"{self._name} is a colony, which needs a time step; give --dt, or put a line such "
                "as dt = 0.025 in the model"
            )
        self._note("dt", None if self.dt is None else repr(checked_dt(self.dt)))

    def step(self, ticks: int = 1) -> int:
        self.check_ready()
        with self.engine._loop.hosted(self._tick):
            return super().step(ticks)

    def run_headless(
        self, max_ticks: int, frame_budget_ticks: int = 5, *, pace: bool = True
    ) -> RunReport:
        if max_ticks and self._requested is None:
            self._requested = self.engine.tick - self._first_tick + max_ticks
        self.check_ready()
        with self.engine._loop.hosted(self._tick):
            return super().run_headless(max_ticks, frame_budget_ticks, pace=pace)

    def _tick(self) -> bool:
        if self.stop_reason in ("cell_count", "model_exit"):
            return False
        tick = self.engine.tick
        try:
            self._has_exited = not step_model(self.model, self.dt or 0.0)
        except Exception as error:
            if self.engine.tick != tick or self.engine.failed:
                raise  # It is the engine's or an observer's, and not the model's.
            place = located(error, f"step {tick - self._first_tick + 1} failed", None, {})
            code = error.code if isinstance(error, RetickError) else "system_failed"
            raise BatchError(place.message, code=code) from error
        return not self._has_exited

    def _check_output(self, path: FilePath) -> None:
        with _saving(path):
            check_savable(self.model, path)

    def save(self, path: FilePath) -> None:
        """Write JSON, or an engine checkpoint if `path` ends in .rtk. Both hold the controller."""
        done = self.engine.tick - self._first_tick
        requested = done if self._requested is None else self._requested
        run = run_record(done, requested, self.dt, self.stop_cell_count, self.stop_reason)
        with _saving(path):
            save_model(self.model, path, {**self.provenance, "run": run})


@contextmanager
def _saving(path: FilePath) -> Iterator[None]:
    """Give the place of an exception in the model's `controller_state`."""
    try:
        yield
    except RetickError:
        raise
    except Exception as error:
        place = located(error, f"cannot save {os.fspath(path)}", None, {})
        raise BatchError(place.message) from error


def run_of(engine: Engine) -> Run:
    """An engine from a file or a player, to be saved. If it holds a colony, that is a bare one."""
    if not is_colony(engine):
        return Run(engine, engine)
    return ColonyRun(Simulation.from_engine(engine), "the colony", {})
