"""What results are labelled with: the hardware, and the build of the engine."""

import os
import platform
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path

import retick
from retick import _ffi


@dataclass(frozen=True)
class Machine:
    """`label` is $RETICK_BENCH_MACHINE, or $LAIGE_BENCH_MACHINE, or else the processor."""

    label: str
    processor: str
    system: str
    build: str
    date: str


def this_machine(isa: str | None = None) -> Machine:
    cores = os.cpu_count() or 1
    isa = isa or retick.instruction_sets()[-1]
    processor = f"{_processor()}, {cores} core{'s' * (cores > 1)}, {isa}"
    label = os.environ.get("RETICK_BENCH_MACHINE") or os.environ.get("LAIGE_BENCH_MACHINE")
    versions = f"Retick {metadata.version('retick')}, Python {platform.python_version()}"
    return Machine(
        label or processor,
        processor,
        f"{platform.system()} {platform.machine()}",
        f"{compiler()}, {versions}",
        f"{datetime.now(UTC):%Y-%m-%d}",
    )


def _processor() -> str:
    with suppress(OSError):
        text = Path("/proc/cpuinfo").read_text(errors="replace")
        if name := re.search(r"^model name\s*: (.+)", text, re.MULTILINE):
            return name[1]
    return platform.processor() or platform.machine()


@cache
def compiler() -> str:
    """The compiler of the C core and its major version, which it wrote into the binary."""
    binary = Path(_ffi.__file__).read_bytes()
    # A library from clang also holds start-up code from gcc.
    for name, stamp in ("clang", rb"clang version (\d+)"), ("gcc", rb"GCC: \([^\0]*?\) (\d+)"):
        if found := re.search(stamp, binary):
            return f"{name} {found[1].decode()}"
    return "unknown compiler"
