"""What a declaration must remember of the place where it was written."""

from __future__ import annotations

import builtins
import contextlib
import inspect
import linecache
import re
from collections.abc import Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from retick._errors import ScriptError


@dataclass(frozen=True, eq=False)
class Origin:
    """The text of a definition's file, and the names that its annotations can see."""

    file: str
    line: int
    lines: tuple[str, ...]
    globals: dict[str, Any]
    enclosing: Mapping[str, Any]

    def text(self, line: int) -> str | None:
        """One line of the file, counted from 1."""
        return self.lines[line - 1].strip() if 0 < line <= len(self.lines) else None

    def error(self, message: str, fix: str) -> ScriptError:
        """An error that points at the definition's first line."""
        source = self.text(self.line)
        return ScriptError(message, file=self.file, line=self.line, source=source, fix=fix)

    def evaluate(self, annotation: object) -> object:
        """An annotation's value. A postponed one is a string, and may hold a quoted one."""
        for _ in range(2):
            if isinstance(annotation, str):
                names = {"__builtins__": builtins, **self.globals, **self.enclosing}
                annotation = eval(annotation, names)
        return annotation


def function_origin(function: FunctionType) -> Origin:
    """Captures a function's surroundings. Call it while its definition is being run."""
    code = function.__code__
    lines = _read(code.co_filename, function.__globals__)
    if not lines:
        # Newer interactive prompts file their text by code object.
        with contextlib.suppress(OSError):
            lines = tuple(inspect.findsource(code)[0])
    last = max((line or 0 for _, _, line in code.co_lines()), default=0)
    text = "".join(lines[code.co_firstlineno - 1 : last]) + repr(function.__annotations__)
    enclosing = _enclosing(function.__qualname__, function.__globals__, text)
    return Origin(code.co_filename, code.co_firstlineno, lines, function.__globals__, enclosing)


def class_origin(cls: type) -> Origin:
    """Captures a class's surroundings. Call it while its definition is being run."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "builtins") != cls.__module__:
        frame = frame.f_back
    if frame is None:
        return Origin("", 0, (), {}, {})
    file, names = frame.f_code.co_filename, frame.f_globals
    enclosing = _enclosing(cls.__qualname__, names, repr(inspect.get_annotations(cls)))
    return Origin(file, frame.f_lineno, _read(file, names), names, enclosing)


def _read(file: str, module: dict[str, Any]) -> tuple[str, ...]:
    linecache.checkcache(file)
    return tuple(linecache.getlines(file, module))


def _enclosing(qualified_name: str, module: dict[str, Any], text: str) -> dict[str, Any]:
    """The locals that `text` mentions, of the running functions that hold the definition.

    Python makes no closure for a name that only a postponed annotation uses.
    """
    wanted = set(re.findall(r"\w+", text))
    found: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_globals is module and qualified_name.startswith(f"{frame.f_code.co_qualname}."):
            found = {name: v for name, v in frame.f_locals.items() if name in wanted} | found
        frame = frame.f_back
    return found
