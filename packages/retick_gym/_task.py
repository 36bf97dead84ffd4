"""What makes a model a task for an agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import ArrayLike, NDArray

from retick import Batch, Engine, RetickError
from retick._arguments import shown, whole
from retick._engine import Inputs


@dataclass(frozen=True, kw_only=True)
class Task:
    """The observation, action and reward of a model, for `Env` and `VectorEnv` alike.

    The spaces are those of one world. The functions work on all worlds at once: they get an
    `rt.Batch`, or its actions, and every array has the world as its first axis, even if there is
    only one. An episode ends when the world stops, or when `terminated` says so.
    """

    observation_space: Space[Any]
    action_space: Space[Any]
    observe: Callable[[Batch], Any]
    act: Callable[[Any], Inputs]
    reward: Callable[[Batch], ArrayLike]
    terminated: Callable[[Batch], ArrayLike] | None = None
    info: Callable[[Batch], Mapping[str, ArrayLike]] | None = None
    draw: Callable[[Engine], NDArray[np.uint8]] | None = None
    ticks_per_step: int = 1
    setup_ticks: int = 0

    def __post_init__(self) -> None:
        for name in ("observation_space", "action_space"):
            _check_space(name, getattr(self, name))
        for name in ("observe", "act", "reward", "terminated", "info", "draw"):
            function = getattr(self, name)
            if not callable(function) and (function or name in ("observe", "act", "reward")):
                raise RetickError(f"{name} is {shown(function)}; give a function")
        whole("ticks_per_step", self.ticks_per_step, 1)
        whole("setup_ticks", self.setup_ticks)


def _check_space(name: str, space: object) -> None:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space.spaces:
            _check_space(name, part)
    elif not isinstance(space, Space) or space.shape is None or space.dtype is None:
        raise RetickError(
            f"{name} is or holds {shown(space)}; give a Gymnasium space of a fixed shape, such as "
            "Box or Discrete, or a Dict or Tuple of those"
        )


def each_leaf(
    space: Space[Any], value: Any, function: Callable[[Space[Any], Any], object], what: str
) -> Any:
    """Apply `function` to each array of a value of `space`, and keep the structure."""
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or value.keys() != space.keys():
            raise RetickError(f"{what} is {shown(value)}; give a dict of {', '.join(space)}")
        return {key: each_leaf(part, value[key], function, what) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        if not isinstance(value, tuple | list) or len(value) != len(space):
            raise RetickError(f"{what} is {shown(value)}; give a tuple of {len(space)}")
        pairs = zip(space.spaces, value, strict=True)
        return tuple(each_leaf(part, item, function, what) for part, item in pairs)
    return function(space, value)


def shaped(value: object, shape: tuple[int, ...], dtype: Any, what: str) -> NDArray[Any]:
    """A new array of `dtype` from a value that must have `shape`."""
    try:
        array: NDArray[Any] = np.array(value, dtype)
    except (TypeError, ValueError, OverflowError):
        raise RetickError(f"{what} is {shown(value)}; give numbers in shape {shape}") from None
    if array.shape != shape:
        raise RetickError(f"{what} has shape {array.shape}; give shape {shape}")
    return array
