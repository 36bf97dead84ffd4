"""Gymnasium's two kinds of environment."""

import copy
import numbers
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from retick import Batch, Engine, RetickError
from retick._arguments import shown
from retick._files import FilePath
from retick_gym._episodes import Episodes, Logs, Mask, Model, batch_of
from retick_gym._task import Task, each_leaf, shaped

Info = dict[str, Any]


def _check_task(task: object, render_mode: str | None) -> None:
    if not isinstance(task, Task):
        raise RetickError(f"task is {shown(task)}; give a retick_gym.Task")
    if render_mode is not None and (render_mode != "rgb_array" or task.draw is None):
        raise RetickError(
            f"render_mode is {shown(render_mode)}; leave it out, or give 'rgb_array' and a task "
            "with draw"
        )


def _metadata(episodes: Episodes) -> dict[str, Any]:
    task, rate_hz = episodes.task, episodes.batch[0].config.tick_rate_hz
    modes = ["rgb_array"] if task.draw else []
    return {"render_modes": modes, "render_fps": rate_hz / task.ticks_per_step}


def _checked_actions(task: Task, actions: object, worlds: tuple[int, ...]) -> Any:
    """Actions whose leading axes are `worlds`, with one such axis. The model checks bounds."""

    def checked(space: gymnasium.Space[Any], value: object) -> object:
        array = shaped(value, (*worlds, *(space.shape or ())), None, "the action")
        return array if worlds else array[np.newaxis]

    return each_leaf(task.action_space, actions, checked, "the action")


def _of_world(task: Task, observations: Any, world: int) -> Any:
    def part(space: gymnasium.Space[Any], array: NDArray[Any]) -> object:
        is_number = isinstance(space, gymnasium.spaces.Discrete)
        return array[world] if is_number else array[world, ...]

    return each_leaf(task.observation_space, observations, part, "the observation")


class Env(gymnasium.Env[Any, Any]):
    """One world of a model: a file, a scene's name, a `build` function or an engine.

    Each episode starts from the state that the model built, with a seed from `np_random`. With
    `record`, each is written to that folder as a log, or those whose number `record_when` accepts.
    A deep copy goes on exactly as the original would, and records nothing.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        model: Model,
        task: Task,
        *,
        threads: int | None = 1,
        parameters: Mapping[str, object] | None = None,
        backend: str = "auto",
        max_episode_steps: int | None = None,
        record: FilePath | None = None,
        record_when: Callable[[int], bool] | None = None,
        render_mode: str | None = None,
    ) -> None:
        _check_task(task, render_mode)
        batch = batch_of(model, 1, parameters, {"backend": backend, "threads": threads})
        logs = None if record is None else Logs(record, record_when)
        self._episodes = Episodes(batch, task, max_episode_steps, logs)
        self._has_begun = False
        # A space holds a generator, which two environments of one task must not share.
        self.observation_space = copy.deepcopy(task.observation_space)
        self.action_space = copy.deepcopy(task.action_space)
        self.metadata, self.render_mode = _metadata(self._episodes), render_mode

    @property
    def engine(self) -> Engine:
        """The engine of the present episode."""
        return self._episodes.batch[0]

    @property
    def logs(self) -> list[Path]:
        """The logs of the episodes that have ended."""
        return self._episodes.logs.finished if self._episodes.logs else []

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        self._episodes.begin(self._episodes.everyone, [self.np_random])
        self._has_begun = True
        return self._observed()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        if not self._has_begun:
            raise ResetNeeded("step() came before the first reset(); call that first")
        episodes = self._episodes
        actions = _checked_actions(episodes.task, action, ())
        rewards, terminated, truncated = episodes.advance(actions, episodes.everyone)
        observation, info = self._observed()
        return observation, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info

    def render(self) -> Any:
        draw = self._episodes.task.draw
        return draw(self.engine) if draw and self.render_mode else None

    def close(self) -> None:
        self._episodes.close()

    def _observed(self) -> tuple[Any, Info]:
        episodes = self._episodes
        info = {k: v[0] if v.ndim > 1 else v.item(0) for k, v in episodes.info().items()}
        return _of_world(episodes.task, episodes.observe(), 0), info


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """`num_envs` worlds on one `rt.Batch`. The other arguments are those of `Env`.

    It gives what Gymnasium's `SyncVectorEnv` over that many `Env`s gives, in each autoreset mode.
    """

    def __init__(
        self,
        model: Model,
        task: Task,
        num_envs: int,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int | None = None,
        parameters: Mapping[str, object] | None = None,
        backend: str = "auto",
        max_episode_steps: int | None = None,
        record: FilePath | None = None,
        record_when: Callable[[int], bool] | None = None,
        render_mode: str | None = None,
    ) -> None:
        _check_task(task, render_mode)
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            modes = ", ".join(repr(mode.value) for mode in AutoresetMode)
            message = f"autoreset_mode is {shown(autoreset_mode)}; choose from {modes}"
            raise RetickError(message) from None
        batch = batch_of(model, num_envs, parameters, {"backend": backend, "threads": threads})
        logs = None if record is None else Logs(record, record_when)
        self._episodes = Episodes(batch, task, max_episode_steps, logs)
        self._generators: dict[int, np.random.Generator] = {}
        self._ended: Mask = np.zeros(len(batch), np.bool_)
        self.num_envs, self.render_mode = len(batch), render_mode
        self.single_observation_space = copy.deepcopy(task.observation_space)
        self.single_action_space = copy.deepcopy(task.action_space)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.metadata = {**_metadata(self._episodes), "autoreset_mode": self.autoreset_mode}

    @property
    def batch(self) -> Batch:
        return self._episodes.batch

    @property
    def logs(self) -> list[Path]:
        """The logs of the episodes that have ended."""
        return self._episodes.logs.finished if self._episodes.logs else []

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Any, Info]:
        """Begin an episode in each world, or in those of `options["reset_mask"]`.

        World i is seeded with `seed` + i, or with its own of a list.
        """
        mask = self.batch._checked_mask((options or {}).get("reset_mask", self._episodes.everyone))
        mask = self._episodes.everyone if mask is None else mask
        seeds: Any = [None] * self.num_envs if seed is None else seed
        if isinstance(seeds, numbers.Integral):
            super().reset(seed=int(seeds))
            seeds = range(int(seeds), int(seeds) + self.num_envs)
        if len(seeds) != self.num_envs:
            raise RetickError(
                f"seed has {len(seeds)} values; give one number, or {self.num_envs} of them"
            )
        for world in np.flatnonzero(mask).tolist():
            given = None if seeds[world] is None else int(seeds[world])
            if given is not None or world not in self._generators:
                self._generators[world] = seeding.np_random(given)[0]
        self._begin(mask)
        return self._episodes.observe(), _masked(self._episodes.info(), mask)

    def step(self, actions: Any) -> tuple[Any, NDArray[np.float64], Mask, Mask, Info]:
        episodes, ended, mode = self._episodes, self._ended, self.autoreset_mode
        if len(self._generators) < self.num_envs:
            raise ResetNeeded("step() came before the first reset(); call that first")
        if mode is AutoresetMode.DISABLED and ended.any():
            raise ResetNeeded(
                f"the episode of world {ended.argmax()} has ended; call "
                'reset(options={"reset_mask": terminated | truncated}) first'
            )
        actions = _checked_actions(episodes.task, actions, (self.num_envs,))
        rewards, terminated, truncated = episodes.advance(actions, ~ended)
        self._ended, final = terminated | truncated, {}
        if ended.any():
            self._begin(ended)
        if mode is AutoresetMode.SAME_STEP and self._ended.any():
            final = self._final(self._ended)
            self._begin(self._ended)
        info = _masked(episodes.info(), episodes.everyone) | final
        return episodes.observe(), rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        draw = self._episodes.task.draw
        return tuple(map(draw, self.batch)) if draw and self.render_mode else None

    def close_extras(self, **_: object) -> None:
        self._episodes.close()

    def _begin(self, mask: Mask) -> None:
        worlds = np.flatnonzero(mask).tolist()
        self._episodes.begin(mask, [self._generators[world] for world in worlds])
        self._ended = self._ended & ~mask

    def _final(self, mask: Mask) -> Info:
        """What the worlds of `mask` show as their episodes end, in Gymnasium's form."""
        episodes, last = self._episodes, np.full(self.num_envs, None, object)
        observations = episodes.observe()
        for world in np.flatnonzero(mask).tolist():
            last[world] = _of_world(episodes.task, observations, world)
        return {
            "final_obs": last,
            "_final_obs": mask.copy(),
            "final_info": _masked(episodes.info(), mask),
            "_final_info": mask.copy(),
        }


def _masked(info: dict[str, NDArray[Any]], mask: Mask) -> Info:
    """Each array for the worlds of `mask` alone, with that mask beside it."""
    for array in info.values():
        array[~mask] = 0
    return info | {f"_{key}": mask.copy() for key in info}
