"""Builds the peers that are written in C."""

import ctypes
import os
import platform
import shlex
import subprocess
from pathlib import Path

_FLAGS = "-std=c11 -O3 -fPIC -shared -ffp-contract=off -fno-math-errno -fno-trapping-math"
_X86_PATHS = {
    "baseline": "",
    "avx2": "-mavx2",
    "avx512": "-mavx512f -mavx512dq -mavx512bw -mavx512vl -mprefer-vector-width=512",
}


def load(source: Path, isa: str, folder: Path) -> ctypes.CDLL:
    """Compile `source` for one of the engine's instruction sets, with the core's float flags."""
    library = folder / f"{source.stem}.so"
    path = _X86_PATHS[isa] if platform.machine() in ("x86_64", "amd64") else ""
    command = shlex.split(f"{os.environ.get('CC', 'cc')} {_FLAGS} {path}")
    subprocess.run([*command, "-o", library, source, "-lm"], check=True)
    return ctypes.CDLL(str(library))
