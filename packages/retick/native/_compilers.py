"""Finding C compilers, telling them apart without running them, and running them."""

import functools
import importlib.util
import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from retick import _paths
from retick.native._cache import digest

_TIME_LIMIT_S = 600

_FLAGS = (
    *("-std=c11", "-O2", "-g0", "-w", "-pipe", "-fPIC", "-shared"),
    *("-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
    # gcc 12 fuses neighbouring adds and subtracts when it vectorises freely, whatever it is told.
    # The loops that the emitter marks hold no such pattern.
    "-fno-tree-vectorize",
    # The process already has memset and memcpy, and zig would spend seconds building a runtime.
    *(["-nostdlib"] if sys.platform == "linux" else []),
)
_VECTORS = "-fopenmp-simd"
# Safest first. -mno-fma leads, since clang would take it to cancel AVX-512.
_X86_PATHS = {
    "baseline": ("-mno-fma", "-mno-avx"),
    "avx2": ("-mno-fma", "-mavx2"),
    "avx512": (
        *("-mno-fma", "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"),
        "-mprefer-vector-width=512",
    ),
}
PATHS = tuple(_X86_PATHS)

# What changes a compiler's output from outside its command line.
_ENVIRONMENT = (
    *("CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX"),
    *("CCC_OVERRIDE_OPTIONS", "DEVELOPER_DIR", "SDKROOT"),
)


class Rejected(Exception):
    """Why a compiler is of no use."""


@dataclass(frozen=True)
class Compiler:
    """A command and one set of flags. `identity` covers all but the source that shapes output."""

    command: tuple[str, ...]
    flags: tuple[str, ...]
    identity: str

    def compile(self, source: str, folder: Path) -> Path:
        """Build a shared library in `folder`."""
        import subprocess

        (folder / "plans.c").write_text(source, encoding="utf-8")
        files = [
            "-I",
            str(_paths.c_root()),
            "-o",
            str(folder / "plans.so"),
            str(folder / "plans.c"),
        ]
        try:
            result = subprocess.run(
                [*self.command, *self.flags, *files],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
                timeout=_TIME_LIMIT_S,
            )
        except OSError as error:
            raise Rejected(f"it cannot be run ({error.strerror})") from None
        except subprocess.TimeoutExpired:
            raise Rejected(f"it did not finish in {_TIME_LIMIT_S} s") from None
        if result.returncode != 0:
            lines = result.stdout.strip().splitlines()
            said = next((line for line in lines if "error" in line), lines[0] if lines else "")
            raise Rejected(f"it exited with status {result.returncode} {said[:300]}".strip())
        if not (folder / "plans.so").is_file():
            raise Rejected("it wrote no library")
        return folder / "plans.so"


def candidates(isa: str) -> list[Compiler]:
    """Return what to try, best first: each compiler, with ever safer flags."""
    root = _paths.c_root()
    headers = [*sorted((root / "ops").glob("*.h")), root / "core" / "space_group.h"]
    setting = digest(
        _processor(),
        *(os.environ.get(name, "") for name in _ENVIRONMENT),
        *(header.read_bytes() for header in headers),
    )
    found = []
    for command in _commands():
        program = digest(setting, *command, repr([_files(word) for word in command]))
        found += [Compiler(command, flags, digest(program, *flags)) for flags in _flag_sets(isa)]
    return found


def _flag_sets(isa: str) -> list[tuple[str, ...]]:
    if os.uname().machine not in ("x86_64", "amd64"):
        return [(*_FLAGS, _VECTORS), _FLAGS]
    paths = [_X86_PATHS[path] for path in reversed(PATHS[: PATHS.index(isa) + 1])]
    return [*((*_FLAGS, _VECTORS, *flags) for flags in paths), (*_FLAGS, *paths[-1])]


def _from_environment(name: str) -> tuple[str, ...]:
    text = os.environ.get(name, "")
    try:
        return tuple(shlex.split(text))
    except ValueError:  # An unmatched quote: take it for part of a file's name.
        return (text,)


def _commands() -> list[tuple[str, ...]]:
    if chosen := _from_environment("RETICK_CC"):
        return [chosen]
    commands = [_from_environment("CC"), ("cc",), ("gcc",), ("clang",)]
    if (zig := importlib.util.find_spec("ziglang")) and zig.origin:
        commands.append((str(Path(zig.origin).with_name("zig")), "cc"))
    return [command for command in dict.fromkeys(commands) if command and _files(command[0])]


def _files(word: str) -> list[tuple[int, int, int]]:
    """Describe every file that a word of a command may name: a wrapper runs the next on PATH."""
    found = []
    for folder in [""] if os.sep in word else os.get_exec_path():
        try:
            status = os.stat(os.path.join(folder, word))
        except OSError:
            continue
        found.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return list(dict.fromkeys(found))


@functools.cache
def _processor() -> str:
    """Describe this processor, since a compiler may target it and a cache may be on a network."""
    try:
        with open("/proc/cpuinfo", errors="replace") as lines:
            features = next((line for line in lines if line.startswith(("flags", "Features"))), "")
    except OSError:
        features = ""
    return f"{os.uname().sysname} {os.uname().machine} {features}"
