"""Finds what a cell needs: its compiler and flags, and the program that runs its target."""

import contextlib
import functools
import importlib.metadata
import importlib.util
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retick import RetickError, _extras, instruction_sets
from retick._backends import Backend
from retick.native._cache import digest
from retick.native._compilers import _X86_PATHS, _files, _processor, candidates
from retick_detcheck._cells import HOST, Cell

WASI_RUNNER = (sys.executable, "-P", str(Path(__file__).with_name("_wasi.py")))

_EXACT = ("-std=gnu11", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math")
_SANITIZE = (
    # At -O1 the files that hold every operation take minutes to instrument.
    *("-O0", "-fsanitize=address,undefined,float-cast-overflow"),
    *("-fno-sanitize-recover=all", "-fno-omit-frame-pointer"),
)


class Missing(Exception):
    """What this machine lacks, and the command that installs it."""


@dataclass(frozen=True)
class Toolchain:
    """All that shapes a build. Cells with equal toolchains share one."""

    command: tuple[str, ...]
    version: str
    identity: str
    target: str
    flags: tuple[str, ...]
    paths: tuple[tuple[str, tuple[str, ...]], ...]
    """Each instruction-set path that is built, with its flags. The baseline's serve every file."""
    own_flags: tuple[str, ...]
    link_flags: tuple[str, ...]

    def flags_for(self, path: str | None) -> tuple[str, ...]:
        return (*self.flags, *dict(self.paths)[path or "baseline"], *self.own_flags)


def install_command(debian: str, homebrew: str | None = None) -> str:
    if sys.platform == "darwin":
        return f"brew install {homebrew}" if homebrew else f"on Linux, apt-get install {debian}"
    return f"apt-get install {debian}"


def check_isa(cell: Cell) -> None:
    if cell.isa not in (None, *instruction_sets()):
        raise Missing(f"this processor lacks {cell.isa}; run the cell on one that has it")


def check_backend(cell: Cell) -> None:
    """For the installed library."""
    if cell.backend == "native" and not candidates("baseline"):
        raise Missing(f"no C compiler is installed; run: {_extras.install_command('native')}")
    try:
        Backend(cell.backend)
    except RetickError as error:
        raise Missing(str(error)) from None


def describe(cell: Cell) -> dict[str, Any]:
    """The toolchain and flags that a result names."""
    if cell.compiler is None:
        return {"toolchain": _installed()}
    tools = toolchain(cell)
    return {"toolchain": tools.version, "flags": tools.flags_for(cell.isa)}


@functools.cache
def _installed() -> str:
    versions = (f"{name} {importlib.metadata.version(name)}" for name in ("retick", "numpy"))
    return ", ".join([*versions, f"Python {platform.python_version()}"])


def any_toolchain() -> Toolchain:
    """One that builds for this machine."""
    for compiler in ("cc", "gcc", "clang"):
        with contextlib.suppress(Missing):
            return toolchain(Cell(compiler=compiler, optimisation="O2"))
    return toolchain(Cell(compiler="zig", optimisation="O2"))


def toolchain(cell: Cell) -> Toolchain:
    command = _compiler(cell)
    version = _version(command)
    flags = [*_EXACT, f"-{cell.optimisation}"]
    link_flags = ["-lm", "-pthread"]
    if cell.optimisation == "native":
        flags[-1:] = ["-O3", "-march=native" if HOST == "x86_64" else "-mcpu=native"]
    elif cell.optimisation == "sanitize":
        flags[-1:] = _SANITIZE
    if cell.compiler == "zig":
        # Left to itself, zig builds for this very processor, and sanitizes at -O0.
        flags += ["-target", _triple(cell.target), "-fno-sanitize=undefined"]
    if cell.target == "wasm32":
        link_flags = ["-Wl,-z,stack-size=8388608"]
    elif cell.target != HOST:
        link_flags.append("-static")
    paths = _paths(cell)
    if len(paths) > 1:
        flags += ["-DRTK_HAVE_X86_PATHS", f"-DRTK_HAVE_AVX512_PATH={int('avx512' in paths)}"]
    processor = _processor() if any("native" in flag for flag in (*flags, *cell.flags)) else ""
    return Toolchain(
        command=command,
        version=version,
        identity=digest(*command, version, repr(_files(command[0])), processor),
        target=cell.target,
        flags=tuple(flags),
        paths=tuple(paths.items()),
        own_flags=cell.flags,
        link_flags=tuple(link_flags),
    )


def runner(target: str) -> tuple[str, ...]:
    """The words before a built program's name."""
    if target == HOST:
        return ()
    if target == "wasm32":
        if not importlib.util.find_spec("wasmtime"):
            raise Missing(f"wasmtime is not installed; run: {_extras.install_command('matrix')}")
        return (*WASI_RUNNER, "run")
    for name in (f"qemu-{target}", f"qemu-{target}-static"):
        if found := shutil.which(name):
            return (found,)
    raise Missing(f"qemu-{target} is not installed; run: {install_command('qemu-user')}")


def wasmtime_identity() -> str:
    return f"{importlib.metadata.version('wasmtime')} {_processor()}"


def _paths(cell: Cell) -> dict[str, tuple[str, ...]]:
    if cell.target != "x86_64":
        return {"baseline": ()}
    if cell.optimisation == "native":
        # gcc's vectoriser fuses wherever it has an instruction to do it with.
        return {"baseline": ("-mno-fma", "-mno-avx512f")}
    has_paths = cell.isa is not None and HOST == "x86_64"
    return {path: _X86_PATHS[path] for path in (instruction_sets() if has_paths else ["baseline"])}


def _triple(target: str) -> str:
    if target == "wasm32":
        return "wasm32-wasi"
    if target != HOST:
        return f"{target}-linux-musl"
    return f"{target}-macos" if sys.platform == "darwin" else f"{target}-linux-gnu"


def _compiler(cell: Cell) -> tuple[str, ...]:
    name = cell.compiler or "cc"
    if name == "zig":
        spec = importlib.util.find_spec("ziglang")
        folder = str(Path(spec.origin).parent) if spec and spec.origin else None
        if found := shutil.which("zig", path=folder):
            return (found, "cc")
        raise Missing(f"ziglang is not installed; run: {_extras.install_command('matrix')}")
    package = "gcc" if name == "cc" else Path(name).name
    if cell.target != HOST and name in ("gcc", "clang"):
        if name == "clang" or cell.target == "wasm32":
            raise Missing(f"{name} has no C library for {cell.target}; use zig, which has")
        name, package = f"{cell.target}-linux-gnu-gcc", f"gcc-{cell.target}-linux-gnu"
    if found := shutil.which(name):
        return (str(Path(found).absolute()),)
    command = install_command(package.replace("_", "-"), {"gcc": "gcc", "clang": "llvm"}.get(name))
    raise Missing(f"{name} is not installed; run: {command}")


@functools.cache
def _version(command: tuple[str, ...]) -> str:
    is_zig = command[1:] == ("cc",)
    try:
        said = subprocess.run(
            [command[0], "version" if is_zig else "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
        ).stdout.partition("\n")[0]
    except (OSError, subprocess.TimeoutExpired):
        said = ""  # Building will say what is wrong with it.
    return f"zig {said}" if is_zig else said or command[0]
