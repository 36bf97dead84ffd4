"""Finds the code of the modules that a program names."""

from collections.abc import Iterator
from typing import Any

from retick._core import Core, text
from retick._errors import RetickError
from retick._ffi import ffi, lib

GROUP = "retick.modules"


def modules(core: Core) -> Iterator[tuple[str, bool]]:
    """The name of each module in the program, and whether it has its code."""
    described, index = ffi.new("rtk_module_description *"), 0
    while lib.rtk_module_describe(core.pointer, index, described):
        yield text(described.name), described.code_version != 0
        index += 1


def definition(name: str) -> Any:
    """The `rtk_module_def` of an installed module; a null pointer if there is none.

    An entry point is a function that gives its address, as a number or a pointer.
    """
    if built_in := lib.rtk_module_built_in(name.encode()):
        return built_in
    from importlib.metadata import entry_points

    offered = entry_points(group=GROUP)
    try:
        return ffi.cast("rtk_module_def *", offered[name].load()() if name in offered.names else 0)
    except ImportError as error:
        raise RetickError(
            f"the module {name!r} is installed but does not load ({error}); install what it lacks"
        ) from error


def supply(core: Core) -> None:
    """Give a file's modules their code. Without it, only their commands are refused."""
    for name, has_code in modules(core):
        if not has_code and (found := definition(name)):
            core.check(lib.rtk_module_add(core.pointer, found))


def copy(source: Core, target: Core) -> None:
    for name, _ in modules(source):
        target.check(lib.rtk_module_add(target.pointer, definition(name)))
