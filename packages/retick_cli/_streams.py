"""Output that no locale can stop."""

import codecs
import io
import sys


def print_anything() -> None:
    """Print a file's name as the bytes that it has, and escape what else cannot be encoded."""
    codecs.register_error("retick", _spell)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="retick")


def _spell(error: UnicodeError) -> tuple[str | bytes, int]:
    try:
        return codecs.lookup_error("surrogateescape")(error)
    except UnicodeError:
        return codecs.backslashreplace_errors(error)
