"""JSON as colony files need it: strict to read, canonical to digest, and written all at once."""

import hashlib
import json
import math
import re
from typing import Any, TypeAlias

import numpy as np

from retick import RetickError
from retick._arguments import shown
from retick._files import FilePath, path_bytes
from retick._json import depth, diagnose
from retick._reading import decode, plain, read_bytes, without_name
from retick._writing import write_whole

JSONValue: TypeAlias = "bool | int | float | str | list[JSONValue] | dict[str, JSONValue] | None"

MAX_BYTES = 2**30
MAX_DEPTH = 200

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_USE_BINARY = "keep big colonies in .rtk files"
_TOO_DEEP = f"it is nested too deeply, beyond {MAX_DEPTH} levels; flatten it"


class Fault(Exception):
    """What is wrong with a JSON value, and where. Each enclosing level adds its part of `path`."""

    def __init__(self, reason: str, path: str = "", *, code: str = "malformed_input") -> None:
        super().__init__(reason)
        self.reason, self.path, self.code = reason, path, code

    def within(self, key: str | int) -> "Fault":
        is_plain = isinstance(key, str) and key.isascii() and key.isidentifier()
        self.path = (f".{key:.80}" if is_plain else f"[{key!a:.80}]") + self.path
        return self

    def __str__(self) -> str:
        return f"${self.path}: {self.reason}"


class _Repeated:
    """Stands in for an object with a repeated key, until its path is known."""

    def __init__(self, key: str) -> None:
        self.key = key


def json_copy(value: object) -> Any:
    """A deep copy as plain, finite JSON with sorted keys. Tuples and NumPy values are converted."""
    try:
        return _copy(value)
    except RecursionError:
        raise Fault("it is nested too deeply, or holds itself; flatten it") from None


def _copy(value: Any) -> Any:
    if value is None or type(value) in (bool, int):
        return value
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        if not math.isfinite(value):
            raise Fault(f"{value} is non-finite; JSON holds only finite numbers")
        return float(value)
    if isinstance(value, int):
        return value if isinstance(value, bool) else int(value)
    if isinstance(value, str):
        if not value.isascii() and any(0xD800 <= ord(each) <= 0xDFFF for each in value):
            raise Fault(f"{value!a:.60} has half of a surrogate pair; write whole characters")
        return str.__str__(value) if type(value) is not str else value
    key: Any = None
    try:
        if isinstance(value, list | tuple):
            items = []
            for key, item in enumerate(value):  # noqa: B007
                items.append(_copy(item))
            return items
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            members = {}
            for key in sorted(value):
                members[_copy(key)] = _copy(value[key])
            return members
    except Fault as fault:
        raise fault.within(key) from None
    if isinstance(value, dict):
        key = next(key for key in value if not isinstance(key, str))
        raise Fault(f"the key {shown(key)} is not a string; write str(key)")
    if isinstance(value, _Repeated):
        raise Fault("the key appears twice in one object, as a duplicate; keep one").within(
            value.key
        )
    raise Fault(f"{shown(value)} is not JSON; use numbers, strings, lists, dicts, bools and None")


def parse(data: bytes | str) -> Any:
    """Read JSON that has no repeated key and no number that is not finite."""
    suspect = False

    def members(pairs: list[tuple[str, object]]) -> object:
        nonlocal suspect
        if len(result := dict(pairs)) == len(pairs):
            return result
        suspect, seen = True, set()
        return _Repeated(next(k for k, _ in pairs if k in seen or seen.add(k)))  # type: ignore[func-returns-value]

    def real(token: str) -> float:
        nonlocal suspect
        suspect |= not math.isfinite(value := float(token))
        return value

    if len(data) > MAX_BYTES:
        raise Fault(f"it is larger than {MAX_BYTES:,} bytes; {_USE_BINARY}")
    try:
        text = plain(data) if isinstance(data, str) else decode(data)
        if not text or text.isspace():
            raise Fault("it is empty, where a JSON object belongs")
        if depth(text) > MAX_DEPTH:
            raise Fault(_TOO_DEEP)
        value = json.loads(text, object_pairs_hook=members, parse_float=real, parse_constant=real)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Fault(f"not valid JSON at {place}: {diagnose(error)}") from None
    except UnicodeError as error:
        raise Fault(f"not valid JSON: {error}") from None
    except ValueError:
        raise Fault("not valid JSON: an integer has thousands of digits") from None
    return json_copy(value) if suspect or _SURROGATE.search(text) else value


def check_depth(data: bytes) -> bytes:
    """Refuse to write what `parse` would refuse to read."""
    if depth(data.decode()) > MAX_DEPTH:
        raise Fault(_TOO_DEEP, code="invalid_argument")
    return data


def canonical(value: object) -> bytes:
    """The bytes that a checkpoint's digests are taken of. `value` is plain, finite JSON."""
    try:
        return json.dumps(
            value, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
        ).encode()
    except (ValueError, TypeError, RecursionError):
        json_copy(value)
        raise Fault("it cannot be written as JSON") from None


def digest(value: object) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def indented(value: object) -> bytes:
    text = json.dumps(value, sort_keys=True, indent=2, ensure_ascii=False, allow_nan=False)
    if len(data := f"{text}\n".encode()) > MAX_BYTES:
        raise Fault(
            f"it would be larger than the {MAX_BYTES:,} bytes that readers take; write a .rtk file",
            code="invalid_argument",
        )
    return check_depth(data)


def read_file(path: FilePath) -> bytes:
    try:
        path_bytes(path)
        return read_bytes(path, MAX_BYTES, _USE_BINARY)
    except RetickError as error:
        raise Fault(without_name(error, path), code=error.code) from None


def write_file(path: FilePath, data: bytes) -> None:
    try:
        write_whole(path, [data])
    except RetickError as error:
        raise Fault(error.message, code=error.code) from None
