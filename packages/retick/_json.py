"""Strict, bounded reading of the JSON files that people edit."""

import json
import os
import re
from typing import NoReturn

from retick._errors import RetickError

MAX_BYTES = 1 << 20
MAX_DEPTH = 32

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', re.DOTALL)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Return a file's content, without reading far into one that is too large."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise RetickError(
            f"cannot read {os.fspath(path)!r}: {reason}; check the path", code="io_error"
        ) from None
    if len(data) > MAX_BYTES:
        _refuse(f"{os.fspath(path)}: larger than {MAX_BYTES:,} bytes; check that it is the file")
    return data


def parse(data: bytes, name: str) -> object:
    """Parse UTF-8 or UTF-16, with or without a byte order mark. Every number is a float."""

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
        text = data.decode(json.detect_encoding(data))
        if not text.strip():
            _refuse(f"{name}: the file is empty; it should hold a JSON object")
        _check_depth(text, name)
        value: object = json.loads(
            text, object_pairs_hook=members, parse_int=float, parse_constant=constant
        )
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeDecodeError as error:
        _refuse(f"{name}: byte {error.start} is not valid {error.encoding}; save the file as UTF-8")
    except UnicodeEncodeError as error:
        escape = ascii(error.object[error.start])
        _refuse(f"{name}: {escape} is half of a surrogate pair; write the whole character")
    except json.JSONDecodeError as error:
        _refuse(f"{name}:{error.lineno}:{error.colno}: not valid JSON: {diagnose(error)}")
    return value


def kind(value: object) -> str:
    """Return JSON's name for the type of a value."""
    if value is None:
        return "null"
    kinds = {bool: "bool", int: "number", float: "number", str: "string", dict: "object"}
    return "array" if isinstance(value, list) else kinds.get(type(value), type(value).__name__)


def _check_depth(text: str, name: str) -> None:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > MAX_DEPTH:
            _refuse(f"{name}: nested more than {MAX_DEPTH} deep; flatten it")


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
