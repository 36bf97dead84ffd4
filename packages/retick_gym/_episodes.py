"""The episodes of a batch of worlds: all that the single and the vector environment share."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import retick_runner
from retick import Batch, Engine, RetickError
from retick._arguments import shown, whole
from retick._files import FilePath
from retick_gym._task import Task, each_leaf, shaped
from retick_replay import Recorder
from retick_runner._models import Build

Model: TypeAlias = Engine | FilePath | Build
Mask: TypeAlias = NDArray[np.bool_]


def batch_of(
    model: Model, count: int, parameters: Mapping[str, object] | None, options: dict[str, Any]
) -> Batch:
    if isinstance(model, Engine):
        if parameters is not None or options["backend"] != "auto":
            raise RetickError(
                "an engine has its parameters and back end already; leave those out, or give "
                "the model's file"
            )
        return Batch(model, count, threads=options["threads"])
    with retick_runner.start(model, parameters=parameters, **options) as run:
        if not isinstance(run.model, Engine):
            raise RetickError(
                "the model is a colony, which its controller steps; give one whose build() "
                "returns an engine"
            )
        return Batch(run.engine, count)


class Logs:
    """Records the episodes that `when` chooses, by their number from 0, into a folder."""

    def __init__(self, folder: FilePath, when: Callable[[int], bool] | None) -> None:
        self.finished: list[Path] = []
        self._folder, self._when = Path(folder), when
        self._episodes = 0
        self._open: dict[int, tuple[Recorder, Engine, int]] = {}
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            message = f"cannot make the folder {os.fspath(folder)!r}: {error.strerror}"
            raise RetickError(f"{message}; record elsewhere", code="io_error") from None

    def choose(self, mask: Mask) -> dict[int, int]:
        """Number the episodes that begin, and give those to record by world."""
        numbers = dict(enumerate(np.flatnonzero(mask).tolist(), self._episodes))
        self._episodes += len(numbers)
        return {world: n for n, world in numbers.items() if self._when is None or self._when(n)}

    def start(self, world: int, number: int, engine: Engine, setup_ticks: int) -> None:
        path, copies = self._folder / f"episode-{number:06}.rtl", 1
        while path.exists() or os.path.exists(f"{path}.partial"):
            copies += 1
            path = self._folder / f"episode-{number:06}-{copies}.rtl"
        recorder = Recorder(path)
        engine.attach(recorder)
        self._open[world] = recorder, engine, setup_ticks

    def finish(self, mask: Mask) -> None:
        for world in [world for world in self._open if mask[world]]:
            recorder, engine, setup_ticks = self._open.pop(world)
            if engine.failed:
                recorder.abort()
            elif recorder.ticks <= setup_ticks:
                recorder.abort()
                os.remove(recorder.partial_path)
            else:
                recorder.finish()
                self.finished.append(Path(recorder.path))


class Episodes:
    """Begins and advances each world's episode, and asks the task what came of it."""

    def __init__(
        self, batch: Batch, task: Task, max_steps: int | None, logs: Logs | None = None
    ) -> None:
        self.batch, self.task, self.logs = batch, task, logs
        self._max_steps = None if max_steps is None else whole("max_episode_steps", max_steps, 1)
        self._steps = np.zeros(len(batch), np.int64)
        self.everyone: Mask = np.ones(len(batch), np.bool_)

    def __deepcopy__(self, memo: dict[int, object]) -> "Episodes":
        # Two recorders of one episode would fight over its file.
        twin = Episodes(copy.deepcopy(self.batch, memo), self.task, self._max_steps)
        twin._steps = self._steps.copy()
        return twin

    def begin(self, mask: Mask, generators: Sequence[np.random.Generator]) -> None:
        """Start an episode in each world of `mask`, with a seed from that one's generator."""
        batch, logs, setup_ticks = self.batch, self.logs, self.task.setup_ticks
        recorded = {}
        if logs:
            logs.finish(mask)
            recorded = logs.choose(mask)
            for world in recorded:
                batch._renew(world)
        seeds = [generator.bit_generator.random_raw() for generator in generators]
        batch.reset(mask, np.array(seeds, np.uint64))
        for world, number in recorded.items():
            assert logs is not None
            logs.start(world, number, batch[world], setup_ticks)
        if setup_ticks:
            batch.step(setup_ticks, mask=mask)
        self._steps[mask] = 0

    def advance(self, actions: Any, mask: Mask) -> tuple[NDArray[np.float64], Mask, Mask]:
        """Step the worlds of `mask`. Gives the rewards, and which terminated or were truncated."""
        batch, task = self.batch, self.task
        batch.step(task.ticks_per_step, inputs=task.act(actions), mask=mask)
        self._steps += mask
        rewards = shaped(task.reward(batch), mask.shape, np.float64, "reward()'s result")
        rewards[~mask] = 0.0
        terminated = batch.stopped
        if task.terminated:
            terminated |= shaped(task.terminated(batch), mask.shape, bool, "terminated()'s result")
        terminated &= mask
        truncated = mask & (self._max_steps is not None and self._steps >= self._max_steps)
        if self.logs:
            self.logs.finish(terminated | truncated)
        return rewards, terminated, truncated

    def observe(self) -> Any:
        what, count = "observe()'s result", len(self.batch)
        return each_leaf(
            self.task.observation_space,
            self.task.observe(self.batch),
            lambda space, value: shaped(value, (count, *(space.shape or ())), space.dtype, what),
            what,
        )

    def info(self) -> dict[str, NDArray[Any]]:
        given = self.task.info(self.batch) if self.task.info else {}
        arrays = {key: np.array(value) for key, value in given.items()}
        for key, array in arrays.items():
            if array.shape[:1] != (len(self.batch),):
                raise RetickError(
                    f"info() gave {shown(given[key])} for {key!r}; give a value for each world"
                )
        return arrays

    def close(self) -> None:
        try:
            if self.logs:
                self.logs.finish(self.everyone)
        finally:
            self.batch.shutdown()
