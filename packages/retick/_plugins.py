"""Plugins: shared libraries that give an engine its kernels, which are systems written in C."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from retick import _paths
from retick._core import status_name, text
from retick._errors import RetickError, printable
from retick._ffi import ffi, lib
from retick._files import FilePath, path_bytes
from retick._floats import pinned
from retick._program import Program
from retick._reflect import Kernel, adopt_program

_ENTRY = "retick_plugin"


# What --plugin names. A command makes engines in many places, and on other threads too.
_standing: list[str] = []


@contextmanager
def standing(paths: Sequence[str]) -> Iterator[None]:
    """Within the block, give these plugins to each engine that a file or a model makes."""
    before, _standing[:] = [*_standing], paths
    try:
        yield
    finally:
        _standing[:] = before


def load_standing(program: Program) -> None:
    for path in _standing:
        load(program, path)


def load(program: Program, path: FilePath) -> None:
    name = os.fsdecode(path_bytes(path))
    if not os.path.isfile(name):
        raise RetickError(f"there is no plugin {name!r}; give its path", code="io_error")
    try:
        # A plugin leaves Retick's functions undefined, or was linked with another copy of them.
        ctypes.CDLL(str(_paths.library()), ctypes.RTLD_GLOBAL)
        # Some options link in start-up code that makes the loading thread flush subnormals.
        with pinned():
            library = ctypes.CDLL(os.path.abspath(name))
    except OSError as error:
        raise RetickError(
            f"the plugin {name} cannot be loaded ({error}); build it for this machine, with "
            "-shared -fPIC and the flags of `retick config --cflags`",
            code="io_error",
        ) from None
    if not hasattr(library, _ENTRY):
        raise RetickError(
            f"{name} is not a plugin; define `RTK_PLUGIN_API rtk_status {_ENTRY}(rtk_engine *)`"
        )
    address = ctypes.cast(library[_ENTRY], ctypes.c_void_p).value
    _call(program, name, ffi.cast("rtk_plugin *", address))


def require_code(program: Program) -> None:
    """Refuse a program with a kernel that no plugin has given its code, as its first tick would."""
    with program.core as engine:
        described = ffi.new("rtk_system_description *")
        for number in range(lib.rtk_system_count(engine)):
            program.core.check(lib.rtk_system_describe(engine, number, described))
            if described.version and described.callback_missing:
                raise RetickError(
                    f"{printable(text(described.name))!r} is a kernel, whose code no file holds; "
                    f"give the plugin that has its version {described.version} with --plugin LIB"
                )


def copy_kernel(source: Program, target: Program, kernel: Kernel) -> None:
    """Keep a kernel's place in a clone, until `follow` gives it its code."""
    number, writes = source.systems.index(kernel), ffi.new("bool *")
    access = [
        (stored.id, writes[0])
        for stored in source.types.values()
        if lib.rtk_system_uses(source.core.pointer, number, stored.id, writes)
    ]
    target._add_system(
        kernel,
        version=kernel.version,
        callback=lib.run_host_system,
        access=ffi.new("rtk_access[]", access),
        access_count=len(access),
    )


def follow(source: Program, target: Program) -> None:
    """Give a clone, or a rebuilt model, the plugins of its source."""
    for name, entry in source.plugins.items():
        _call(target, name, entry)


def _call(program: Program, name: str, entry: Any) -> None:
    with program.core as engine:
        status = entry(engine)
        cause = printable(text(lib.rtk_engine_error(engine)))
        adopt_program(program, len(program.types), len(program.systems))
        program.core.check(lib.RTK_OK)
        if status:
            raise RetickError(f"the plugin {name} failed: {cause}", code=status_name(status))
        program.plugins[name] = entry
