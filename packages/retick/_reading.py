"""Reads the files that people give us, however they were saved and never beyond a limit."""

import codecs
import io
import json
import os
import re
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

from retick._errors import RetickError

_WRONG_FILE = "check that it is the right file"
_BINARY = "it is not text, or mixes encodings as PowerShell's >> can; give text in UTF-8"
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_STEPS = bytes.maketrans(b"([{}])", b"\x01\x01\x01\xff\xff\xff")
_NO_BRACKET = bytes(set(range(256)) - set(b"([{}])"))


def read_bytes(path: str | os.PathLike[str], limit: int, fix: str = _WRONG_FILE) -> bytes:
    """The content of a file or a pipe. `fix` is the advice for one of over `limit` bytes."""
    with _opened(path, limit, fix) as file:
        parts: list[bytes] = []
        held, wanted = 0, os.fstat(file.fileno()).st_size + 1
        while part := file.read(wanted):
            parts.append(part)
            if (held := held + len(part)) > limit:
                raise _too_large(path, limit, fix)
            wanted = 2**20
    return b"".join(parts)


def read_text(path: str | os.PathLike[str], limit: int, *, errors: str = "strict") -> str:
    data = read_bytes(path, limit)
    try:
        return decode(data, errors)
    except UnicodeError as error:
        raise RetickError(f"{os.fspath(path)}: {error}", code="malformed_input") from None


def read_lines(path: str | os.PathLike[str], limit: int, longest: int) -> Iterator[str]:
    """As `read_text`, for a file too long to hold. A line of over `longest` comes in parts."""
    with _opened(path, limit, _WRONG_FILE) as file:
        text = io.TextIOWrapper(file, _encoding(file.peek(4)), errors="replace")
        held = 0
        while line := text.readline(longest):
            if (held := held + len(line)) > limit:
                raise _too_large(path, limit, _WRONG_FILE)
            if "\0" in line:
                raise RetickError(f"{os.fspath(path)}: {_BINARY}", code="malformed_input")
            # A byte order mark stands inside a file that was joined from others.
            yield line.lstrip("\ufeff")


def without_name(error: RetickError, path: object) -> str:
    """The message of an error from here, for a caller that names the file in its own way."""
    return error.message.removeprefix(f"{path}: ").replace(f"read {str(path)!r}:", "read it:")


def decode(data: bytes, errors: str = "strict") -> str:
    """UTF-8, -16 or -32, as `plain` text. Raises `UnicodeError` with the cause and the fix."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding, errors)
    except UnicodeDecodeError as error:
        if b"\0" in data and not data.startswith(_WIDE_MARKS):
            raise UnicodeError(_BINARY) from None
        before = error.object[: error.start].decode(error.encoding, "replace")
        line, kind = plain(before).count("\n") + 1, error.encoding.upper()
        raise UnicodeError(f"line {line} is not valid {kind}; save the file as UTF-8") from None
    if "\0" in text:
        raise UnicodeError(_BINARY)
    return plain(text)


def plain(text: str) -> str:
    """Without a byte order mark, and with a line feed for every kind of line end."""
    return re.sub("\r\n?", "\n", text.lstrip("\ufeff")) if "\r" in text else text.lstrip("\ufeff")


def nesting(code: bytes) -> int:
    """How deep the brackets go in text whose strings and comments have been taken out."""
    return max(accumulate(array("b", code.translate(_STEPS, _NO_BRACKET))), default=0)


def damage_as_text(data: bytes) -> str | None:
    """For a binary file that has been refused: the cause and the fix, if it was treated as text."""
    start = data[: 2**20]
    # These letters are what a pickle's first byte becomes by way of the code pages 437 and 1252.
    marks = (*_WIDE_MARKS, codecs.BOM_UTF8, "Ç".encode(), "€".encode())
    if start.startswith(marks) or "\ufffd".encode() in start[:256]:
        cause = "it was saved as text, as by PowerShell's > or an editor"
    elif 0 < start.count(b"\r\n") == start.count(b"\n"):
        cause = "its line feeds became CRLF, as in a transfer in text mode"
    else:
        return None
    return f"{cause}; copy the original again as binary"


def _encoding(start: bytes) -> str:
    return json.detect_encoding(start[:4])


@contextmanager
def _opened(path: str | os.PathLike[str], limit: int, fix: str) -> Iterator[io.BufferedReader]:
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > limit:
                raise _too_large(path, limit, fix)
            yield file
    except (OSError, ValueError) as error:
        cause = f"{getattr(error, 'strerror', None) or error}; check the path"
        if isinstance(error, UnicodeEncodeError):
            cause = "this locale cannot spell its name; set PYTHONUTF8=1"
        raise RetickError(f"cannot read {os.fspath(path)!r}: {cause}", code="io_error") from None


def _too_large(path: str | os.PathLike[str], limit: int, fix: str) -> RetickError:
    return RetickError(
        f"{os.fspath(path)}: larger than {limit:,} bytes; {fix}", code="malformed_input"
    )
