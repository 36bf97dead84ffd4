"""Lends an engine the native back end, for the plans that its modules make while it runs."""

from typing import Any

from retick._core import ISAS, Core, callback
from retick._ffi import ffi, lib

# By back end, the instructions that are interpreted first. These take about as long as compiling.
_THRESHOLDS = {"auto": 2 * 10**9, "native": 0}


def lend_compiler(core: Core, backend: str) -> None:
    compiler = ffi.NULL
    if backend in _THRESHOLDS:
        isa = ffi.cast("void *", core.info().isa)
        compiler = ffi.new("rtk_compiler *", (lib.compile_formula, isa, _THRESHOLDS[backend]))
    lib.rtk_engine_set_compiler(core.pointer, compiler)


@callback(gives_status=False)
def compile_formula(user: Any, plan: Any, size: int, compiled: Any) -> None:
    from retick import native
    from retick.script._plan import decode

    isa = next(name for name, number in ISAS.items() if number == int(ffi.cast("size_t", user)))
    try:
        library = native.build([decode(ffi.buffer(plan, size)[:])], isa=isa)
    except native.Unavailable:
        return  # The interpreter gives the same bits.
    ((address, compiled.scratch_size),) = library.entries
    compiled.code = ffi.cast("void (*)(void)", address)
