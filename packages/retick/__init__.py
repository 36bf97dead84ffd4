"""A deterministic simulation engine, scripted in Python."""

from retick._config import Config, ConfigWatcher
from retick._errors import ErrorCode, RetickError, ScriptError

__all__ = ["Config", "ConfigWatcher", "ErrorCode", "RetickError", "ScriptError"]
