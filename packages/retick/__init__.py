"""A deterministic simulation engine, scripted in Python."""

from retick._errors import ErrorCode, RetickError, ScriptError

__all__ = ["ErrorCode", "RetickError", "ScriptError"]
