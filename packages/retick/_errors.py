"""The exceptions that Retick raises."""

import enum


class ErrorCode(enum.StrEnum):
    """The kind of a failure. Each member equals its lower-case name as a string."""

    UNKNOWN = enum.auto()
    INVALID_ARGUMENT = enum.auto()
    MALFORMED_INPUT = enum.auto()
    BUDGET_EXHAUSTED = enum.auto()
    IO_ERROR = enum.auto()
    OUT_OF_MEMORY = enum.auto()
    SYSTEM_FAILED = enum.auto()
    MISMATCH = enum.auto()


def printable(text: str) -> str:
    """Spell out control characters, so that text from a file cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


class RetickError(Exception):
    """The base of every error that Retick raises."""

    def __init__(self, message: str, *, code: ErrorCode | str = "invalid_argument") -> None:
        super().__init__(message)
        self.message = message
        self.code = ErrorCode(code)


class CallError(RetickError, TypeError):
    """Arguments that do not fit a function's parameters."""


class SettingError(RetickError):
    """A fault of the settings that a model was run with, and so of no line of the model."""


class ScriptError(RetickError):
    """A script that does not compile: where it is, what is wrong, and the fix."""

    def __init__(
        self,
        message: str,
        *,
        file: str | None = None,
        line: int | None = None,
        source: str | None = None,
        fix: str | None = None,
        code: ErrorCode | str = "invalid_argument",
    ) -> None:
        super().__init__(message, code=code)
        self.file = file
        self.line = line
        self.source = source
        self.fix = fix

    def __str__(self) -> str:
        text = f"{self.message}; {self.fix}" if self.fix else self.message
        if self.file:
            text = f"{self.file}:{self.line}: {text}" if self.line else f"{self.file}: {text}"
        return f"{text}\n    {self.source.strip()}" if self.source else text
