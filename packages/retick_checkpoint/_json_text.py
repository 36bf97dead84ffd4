"""JSON as colony files need it: strict to read, canonical to digest, and written all at once."""

import hashlib
import json
import math
import os
from typing import Any, TypeAlias

import numpy as np

from retick import RetickError
from retick._arguments import shown
from retick._files import FilePath, path_bytes
from retick._json import diagnose
from retick._writing import write_whole

JSONValue: TypeAlias = "bool | int | float | str | list[JSONValue] | dict[str, JSONValue] | None"

MAX_BYTES = 2**30


class Fault(Exception):
    """What is wrong with a JSON value, and where. Each enclosing level adds its part of `path`."""

    def __init__(self, reason: str, path: str = "", *, code: str = "malformed_input") -> None:
        super().__init__(reason)
        self.reason, self.path, self.code = reason, path, code

    def within(self, key: str | int) -> "Fault":
        plain = isinstance(key, str) and key.isascii() and key.isidentifier()
        self.path = (f".{key:.80}" if plain else f"[{key!a:.80}]") + self.path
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
        raise Fault(f"it is larger than {MAX_BYTES:,} bytes; keep big colonies in .rtk files")
    if not data.strip():
        raise Fault("it is empty, where a JSON object belongs")
    try:
        value = json.loads(data, object_pairs_hook=members, parse_float=real, parse_constant=real)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise Fault(f"not valid JSON at {place}: {diagnose(error)}") from None
    except UnicodeDecodeError as error:
        raise Fault(f"not valid JSON: byte {error.start} is not {error.encoding}") from None
    except ValueError:
        raise Fault("not valid JSON: an integer has thousands of digits") from None
    except RecursionError:
        raise Fault("not valid JSON: it is nested too deeply") from None
    return json_copy(value) if suspect else value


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
    return data


def read_file(path: FilePath) -> bytes:
    try:
        with open(path_bytes(path), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size <= MAX_BYTES:
                return file.read(size + 1 if size else MAX_BYTES + 1)
    except OSError as error:
        raise Fault(f"cannot read it: {error.strerror}; check the path", code="io_error") from None
    except RetickError as error:
        raise Fault(str(error), code="invalid_argument") from None
    raise Fault(f"it is larger than {MAX_BYTES:,} bytes; keep big colonies in .rtk files")


def write_file(path: FilePath, data: bytes) -> None:
    try:
        write_whole(path, [data])
    except RetickError as error:
        raise Fault(error.message, code=error.code) from None
