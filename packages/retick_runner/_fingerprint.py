"""A digest of a function and all that it refers to, which a new process would give too.

A pickle will not do: it holds the names of notebook cells, and ids that are drawn at random.
"""

import ast
import contextlib
import dis
import enum
import hashlib
import inspect
import re
import sys
import textwrap
import typing
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from retick._source import Origin

_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_CACHES = {"__retick_layouts__", "__dataclass_fields__", "__slotnames__", "__firstlineno__"}
_CACHES |= {"__doc__", "__module__", "__dict__", "__weakref__", "_abc_impl"}


def fingerprint(value: tuple[object, ...]) -> str:
    homes = {"__main__", getattr(value[0], "__module__", "")}
    digest = hashlib.sha256()
    for part in _Walk(homes).parts(value):
        digest.update(len(part).to_bytes(8) + part)
    return digest.hexdigest()


def annotation_names(origin: Origin) -> list[str]:
    """The globals that a definition's annotations may name."""
    words: set[str] = set()
    with contextlib.suppress(SyntaxError, ValueError):
        block = inspect.getblock(list(origin.lines[origin.line - 1 :]))
        for node in ast.walk(ast.parse(textwrap.dedent("".join(block)))):
            for part in getattr(node, "annotation", None), getattr(node, "returns", None):
                words.update(re.findall(r"(?<![.\w])\w+", ast.unparse(part)) if part else ())
    return sorted(words & origin.globals.keys())


class _Walk:
    def __init__(self, homes: set[str]) -> None:
        self._homes = homes
        self._seen: dict[int, tuple[int, object]] = {}

    def parts(self, value: Any) -> Iterator[bytes]:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            yield ascii(value).encode()
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            yield from (f"{value.dtype}{value.shape}".encode(), value.tobytes())
        elif isinstance(value, ModuleType):
            yield value.__name__.encode()
        elif isinstance(value, type | FunctionType) and self._is_imported(value):
            yield f"{value.__module__}.{value.__qualname__}".encode()
        elif isinstance(value, set | frozenset):
            yield from sorted(b"".join(_Walk(self._homes).parts(each)) for each in value)
        elif id(value) in self._seen:
            yield b"seen %d" % self._seen[id(value)][0]
        else:
            if not isinstance(value, tuple | CodeType):  # Whether those are shared is chance.
                self._seen[id(value)] = (len(self._seen), value)
            yield type(value).__qualname__.encode()
            for member in self._members(value):
                yield from self.parts(member)
            yield b"end"

    def _is_imported(self, value: type | FunctionType) -> bool:
        name = value.__module__
        return name not in self._homes and name in sys.modules and "<" not in value.__qualname__

    def _members(self, value: Any) -> Iterator[object]:
        if isinstance(value, dict):
            yield from value.items()
        elif isinstance(value, list | tuple):
            yield from value
        elif isinstance(value, enum.Enum):
            yield from (type(value), value.name, value.value)
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_consts, value.co_names)
        elif isinstance(value, FunctionType):
            yield from (value.__name__, value.__code__, value.__defaults__, value.__kwdefaults__)
            yield from (value.__annotations__, vars(value))
            if value.__module__ in self._homes:
                names = sorted(set(_names(value.__code__)) & value.__globals__.keys())
                yield {name: value.__globals__[name] for name in names}
            for cell in value.__closure__ or ():
                with contextlib.suppress(ValueError):
                    yield cell.cell_contents
        elif isinstance(value, type):
            yield from (value.__name__, value.__bases__)
            yield from (item for item in vars(value).items() if item[0] not in _CACHES)
        elif isinstance(value, Origin):
            yield from ({n: value.globals[n] for n in annotation_names(value)}, value.enclosing)
        elif typing.get_origin(value) is not None:
            yield from (typing.get_origin(value), typing.get_args(value))
        elif isinstance(value, staticmethod | classmethod | property):
            yield value.fget if isinstance(value, property) else value.__func__
        else:
            # What cannot be taken apart cannot be sent either, and is refused then.
            with contextlib.suppress(Exception):
                for part in value.__reduce_ex__(2):
                    yield list(part) if isinstance(part, Iterator) else part


def _names(code: CodeType) -> Iterator[str]:
    yield from (op.argval for op in dis.get_instructions(code) if op.opname in _LOADS)
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()
