"""Strict, bounded reading of the JSON files that people edit."""

import json
import os
import re
from typing import NoReturn

from retick import _reading
from retick._errors import RetickError

MAX_BYTES = 1 << 20
MAX_DEPTH = 32

_NO_MARK = bytes(set(range(256)) - set(b'"[]{}'))


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    return _reading.read_bytes(path, MAX_BYTES)


def parse(data: bytes, name: str) -> object:
    """Every number is a float."""

    def members(pairs: list[tuple[str, object]]) -> dict[str, object]:
        result: dict[str, object] = {}
        for key, value in pairs:
            if key in result:
                _refuse(f"{name}: the key {key!r} appears twice in one object; keep one")
            result[key] = value
        return result

    def constant(word: str) -> NoReturn:
        _refuse(f"{name}: {word} is not a JSON value; write a finite number")

    try:
        text = _reading.decode(data)
        if not text.strip():
            _refuse(f"{name}: the file is empty; it should hold a JSON object")
        if depth(text) > MAX_DEPTH:
            _refuse(f"{name}: nested more than {MAX_DEPTH} deep; flatten it")
        value: object = json.loads(
            text, object_pairs_hook=members, parse_int=float, parse_constant=constant
        )
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        escape = ascii(error.object[error.start])
        _refuse(f"{name}: {escape} is half of a surrogate pair; write the whole character")
    except UnicodeError as error:
        _refuse(f"{name}: {error}")
    except json.JSONDecodeError as error:
        _refuse(f"{name}:{error.lineno}:{error.colno}: not valid JSON: {diagnose(error)}")
    return value


def kind(value: object) -> str:
    """Return JSON's name for the type of a value."""
    if value is None:
        return "null"
    kinds = {bool: "bool", int: "number", float: "number", str: "string", dict: "object"}
    return "array" if isinstance(value, list) else kinds.get(type(value), type(value).__name__)


def depth(text: str) -> int:
    """How deep it nests, found with no recursion and in less time than parsing takes."""
    data = text.encode(errors="replace").replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = data.translate(None, _NO_MARK).replace(b'""', b"")
    return _reading.nesting(b"".join(marks.split(b'"')[::2]))


def diagnose(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*", "#")):
        return "JSON has no comments; remove this one"
    if re.match(r",\s*[]}]", rest) or (before.endswith(",") and rest.startswith(("]", "}"))):
        return "a comma before the closing bracket; remove it"
    if rest.startswith(("'", "\u2018", "\u201c", "\u201d")):
        return f'{rest[0]} does not quote a string; use "'
    found = repr(rest.splitlines()[0][:20] or rest[0]) if rest else "the end of the file"
    return f"{error.msg.removesuffix(' at')}, at {found}"


def _refuse(message: str) -> NoReturn:
    raise RetickError(message, code="malformed_input") from None
