"""Exit codes, and how bad input ends a command."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retick import RetickError

OK = 0
FAILED = 1
REFUSED = 2
OVER_BUDGET = 3


class Refusal(Exception):
    """Ends the command with this message and exit code 2."""


def say(command: str, message: str) -> None:
    remark(f"retick-{command}: {message}")


def remark(line: str) -> None:
    """Write to stderr. A full disk under it is no reason to end a command."""
    try:
        print(line, file=sys.stderr)
    except BrokenPipeError:
        raise
    except OSError:
        pass


def describe(stage: str, error: "RetickError") -> str:
    return f"{stage}: {error.code} | {error}"


@contextmanager
def tidy_on_sigterm() -> Iterator[None]:
    """A batch system's SIGTERM ends the block as Ctrl-C does, so that it clears up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Refuse the command if the block raises a `RetickError`."""
    from retick import RetickError

    try:
        yield
    except RetickError as error:
        raise Refusal(describe(name, error)) from error
    except MemoryError:
        raise Refusal(f"{name}: out_of_memory | this machine has too little memory left") from None
