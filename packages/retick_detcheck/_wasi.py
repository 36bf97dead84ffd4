"""Runs WebAssembly under wasmtime. It is a script, so that it need not import the engine.

Usage: _wasi.py compile MODULE OUTPUT | _wasi.py run COMPILED [ARGUMENT]...
"""

import importlib
import os
import sys
from pathlib import Path

_TRAPPED = 70


def main(action: str, module: str, *arguments: str) -> int:
    wasmtime = importlib.import_module("wasmtime")
    engine = wasmtime.Engine()
    if action == "compile":
        Path(arguments[0]).write_bytes(wasmtime.Module.from_file(engine, module).serialize())
        return 0
    settings = wasmtime.WasiConfig()
    settings.argv = ["rtk-play", *arguments]
    settings.inherit_stdout()
    settings.inherit_stderr()
    for folder in sorted({os.path.dirname(word) for word in arguments if os.path.isabs(word)}):
        settings.preopen_dir(folder, folder)
    store, linker = wasmtime.Store(engine), wasmtime.Linker(engine)
    store.set_wasi(settings)
    linker.define_wasi()
    try:
        instance = linker.instantiate(store, wasmtime.Module.deserialize_file(engine, module))
        instance.exports(store)["_start"](store)
    except wasmtime.ExitTrap as stop:
        return int(stop.code)
    except (wasmtime.Trap, wasmtime.WasmtimeError) as trap:
        print(trap, file=sys.stderr)
        return _TRAPPED
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
