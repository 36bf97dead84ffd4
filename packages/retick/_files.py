"""Calls of the core's readers and writers, which the checkpoint and replay packages share."""

import os
from collections.abc import Callable
from typing import Any, TypeAlias

from retick._arguments import MAX_U64, shown, whole
from retick._config import Config
from retick._core import Core, Options, engine_definition, status_name, text
from retick._errors import RetickError, printable
from retick._ffi import ffi, lib

FilePath: TypeAlias = str | os.PathLike[str]

DEFAULT_OPTIONS = Options(None, None, False, None)


def path_bytes(path: object) -> bytes:
    """A path for C."""
    if isinstance(path, str | os.PathLike):
        try:
            if b"\0" not in (encoded := os.fsencode(path)):
                return encoded
        except UnicodeError:
            pass
    raise RetickError(f"path is {shown(path)}; give the name of a file")


class Source:
    """An `rtk_load_def`, with everything that it points to: a file's path, or a file's bytes."""

    def __init__(
        self,
        *,
        path: object = None,
        data: Any = None,
        options: Options = DEFAULT_OPTIONS,
        memory_limit: int | None = None,
    ) -> None:
        self.struct = ffi.new("rtk_load_def *", lib.rtk_load_def_default())
        if data is None:
            self.struct.path = self._held = ffi.new("char[]", path_bytes(path))
        else:
            self.struct.data = self._held = ffi.from_buffer(data)
            self.struct.data_size = len(self._held)
        self.struct.engine = engine_definition(Config(), options)[0]
        if memory_limit is not None:
            self.struct.memory_limit = whole("memory_limit", memory_limit, 1)

    def read(self, function: Callable[..., int], *arguments: object) -> None:
        """Call a reader, which takes the def first and the room for its message last."""
        message = ffi.new("char[]", lib.RTK_MESSAGE_SIZE)
        if status := function(self.struct, *arguments, message, len(message)):
            raise RetickError(printable(text(message)), code=status_name(status))


def encode(core: Core, provenance: Any) -> bytearray:
    """The bytes of a checkpoint. Call it inside the core."""
    size = ffi.new("size_t *")
    core.check(lib.rtk_checkpoint_encode(core.pointer, provenance, ffi.NULL, 0, size))
    data = bytearray(size[0])
    room = ffi.from_buffer(data)
    core.check(lib.rtk_checkpoint_encode(core.pointer, provenance, room, len(data), size))
    return data


def copy_through_bytes(core: Core, options: Options) -> Any:
    """A new `rtk_engine` with the same program and state, but for the code of host systems."""
    source = Source(data=encode(core, ffi.NULL), options=options, memory_limit=MAX_U64)
    created = ffi.new("rtk_engine **")
    source.read(lib.rtk_checkpoint_load, created, ffi.NULL)
    return created[0]
