"""Gymnasium environments over any model."""

from importlib.util import find_spec as _find_spec

from retick._extras import install_command as _install_command

if _find_spec("gymnasium") is None:
    raise ImportError(f"retick_gym needs gymnasium; install it with: {_install_command('gym')}")

from retick_gym._envs import Env, VectorEnv
from retick_gym._task import Task

__all__ = ["Env", "Task", "VectorEnv"]
