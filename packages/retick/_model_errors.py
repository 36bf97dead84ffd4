"""Errors in a model's own code, told with the model's file and line."""

import difflib
import linecache
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from retick._errors import ErrorCode, RetickError, ScriptError, SettingError
from retick._floats import pinned
from retick._model_files import is_model_code


@contextmanager
def model_code(
    name: str, file: str | None, parameters: Mapping[str, object] | None = None
) -> Iterator[None]:
    """Run a model's code with pinned floats, and say where in that code any error arose."""
    try:
        with pinned():
            yield
    except (ScriptError, SettingError):
        raise
    except SyntaxError as error:
        raise ScriptError(
            f"{type(error).__name__}: {error.msg}",
            file=error.filename or name,
            line=error.lineno,
            source=error.text,
            code="malformed_input",
        ) from error
    except (Exception, SystemExit) as error:
        raise located(error, name, file, parameters or {}) from error


def located(
    error: BaseException, name: str, file: str | None, parameters: Mapping[str, object]
) -> RetickError:
    """Any exception as a `RetickError` that shows the last line of the model that it passed."""
    if isinstance(error, RetickError):
        message, code = str(error), error.code
    else:
        message = f"{type(error).__name__}: {error}".removesuffix(": ")
        code = ErrorCode.INVALID_ARGUMENT
        if isinstance(error, MemoryError):
            code = ErrorCode.OUT_OF_MEMORY
        if fix := _fix(error):
            message += f"; {fix}"
        elif given := ", ".join(f"{key}={value!r:.40}" for key, value in parameters.items()):
            message += f"; check the parameters ({given})"
    text = f"{name}: {message}"
    for frame, line in traceback.walk_tb(error.__traceback__):
        path = frame.f_code.co_filename
        if path == file or is_model_code(frame.f_globals):
            source = linecache.getline(path, line)
            text = str(ScriptError(message, file=path, line=line, source=source))
    return RetickError(text, code=code)


def _fix(error: BaseException) -> str | None:
    """For a misspelt or misplaced attribute, which Python explains only in a traceback."""
    if not isinstance(error, AttributeError) or not error.name or "; " in str(error):
        return None
    from retick import Engine, World

    if isinstance(error.obj, Engine) and hasattr(World, error.name):
        return f"use engine.world.{error.name}"
    public = [name for name in dir(error.obj) if not name.startswith("_")]
    close = difflib.get_close_matches(error.name, public, n=1, cutoff=0.7)
    return f"did you mean {close[0]!r}?" if close and close[0] != error.name else None
