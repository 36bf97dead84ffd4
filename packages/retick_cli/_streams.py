"""The standard streams, which no locale, closed pipe or full disk may trip up."""

import codecs
import io
import os
import sys


def print_anything() -> None:
    """Print a file's name as the bytes that it has, and escape what else cannot be encoded."""
    codecs.register_error("retick", _spell)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="retick")


def _spell(error: UnicodeError) -> tuple[str | bytes, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    try:
        return codecs.lookup_error("surrogateescape")(error)
    except UnicodeError:
        return codecs.backslashreplace_errors(error)


def drop_unwritten() -> None:
    """Python flushes again as it exits, and would fail then on a closed pipe or a full disk."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
