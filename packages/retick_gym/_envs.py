"""Gymnasium's two kinds of environment."""

import copy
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
from retick._arguments import shown, whole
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
        # Gymnasium's vector forms keep the type of a NumPy number, and of a bool only Python's.
        info = {
            key: array[0] if array.ndim > 1 or _is_numeric(array) else array.item(0)
            for key, array in episodes.info().items()
        }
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
        self._sources: dict[int, tuple[np.random.Generator, int]] = {}
        self._needs_reset: Mask = np.ones(len(batch), np.bool_)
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

    @property  # type: ignore[misc]
    def np_random(self) -> tuple[np.random.Generator, ...]:  # type: ignore[override]
        """Each world's generator."""
        return tuple(self._source(world)[0] for world in range(self.num_envs))

    @property
    def np_random_seed(self) -> tuple[int, ...]:  # type: ignore[override]
        """The seed of each world's generator."""
        return tuple(self._source(world)[1] for world in range(self.num_envs))

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Any, Info]:
        """Begin an episode in each world, or in those of `options["reset_mask"]`.

        World i is seeded with `seed` + i, or with its own of a list.
        """
        mask = self.batch._checked_mask((options or {}).get("reset_mask", self._episodes.everyone))
        mask = self._episodes.everyone if mask is None else mask
        seeds: Any = [None] * self.num_envs if seed is None else seed
        if not isinstance(seeds, Sequence | np.ndarray):
            first = whole("seed", seeds)
            seeds = range(first, first + self.num_envs)
        if len(seeds) != self.num_envs:
            raise RetickError(
                f"seed has {len(seeds)} values; give one number, or {self.num_envs} of them"
            )
        self._sources |= {
            world: seeding.np_random(whole("a seed", seeds[world]))
            for world in np.flatnonzero(mask).tolist()
            if seeds[world] is not None
        }
        self._needs_reset &= ~mask
        self._begin(mask)
        return self._episodes.observe(), _masked(self._episodes.info(), mask)

    def step(self, actions: Any) -> tuple[Any, NDArray[np.float64], Mask, Mask, Info]:
        episodes, ended, mode = self._episodes, self._ended, self.autoreset_mode
        if self._needs_reset.any():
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

    def _source(self, world: int) -> tuple[np.random.Generator, int]:
        if world not in self._sources:
            self._sources[world] = seeding.np_random()
        return self._sources[world]

    def _begin(self, mask: Mask) -> None:
        worlds = np.flatnonzero(mask).tolist()
        self._episodes.begin(mask, [self._source(world)[0] for world in worlds])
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


def _is_numeric(array: NDArray[Any]) -> bool:
    return issubclass(array.dtype.type, np.number)


def _masked(info: dict[str, NDArray[Any]], mask: Mask) -> Info:
    """Each array for the worlds of `mask` alone, with that mask beside it."""
    for key, array in info.items():
        if array.ndim == 1 and array.dtype != np.bool_ and not _is_numeric(array):
            info[key] = np.where(mask, array.astype(object), np.array(None))
        else:
            array[~mask] = 0
    return info | {f"_{key}": mask.copy() for key in info}
