"""What a workload costs in things that no noise can move: allocations, bytes and instructions."""

import os
import platform
import shutil
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from retick import RetickError
from retick._ffi import ffi
from retick._files import encode
from retick_budget._machine import compiler
from retick_budget._results import Result, Suite
from retick_budget._workloads import Stretch, Workload
from retick_profiler import Profiler
from retick_replay import Recorder

# The one way to run that every machine has.
_PORTABLE = {"backend": "interp", "threads": 1, "isa": "baseline"}
# callgrind runs some fifty times slower than the processor.
_TICKS_UNDER_CALLGRIND = 4


def allocations_by_tick(stretch: Stretch) -> list[int]:
    profiler = Profiler(stretch.engine)
    counts: list[int] = []
    before = profiler.read().sim_allocs
    while len(counts) < stretch.ticks and stretch.step(1):
        counts.append(profiler.read().sim_allocs - before)
        before += counts[-1]
    if not counts:
        raise stretch.nothing_ran()
    return counts


def add_counts(workload: Workload, suite: Suite) -> None:
    def add(name: str, value: float, unit: str, compiler: str = "") -> None:
        name = f"{workload.name}: {name}"
        suite.results.append(
            Result(name, "count", value, unit, workload=description, compiler=compiler)
        )

    with TemporaryDirectory() as folder:
        log = os.path.join(folder, "counted.rtl")
        with Stretch(workload, **_PORTABLE) as stretch:
            engine, recorder = stretch.engine, Recorder(log)
            is_recorded = engine.config.deterministic
            if is_recorded:
                engine.attach(recorder)
            start_bytes = recorder.bytes_written if is_recorded else 0
            allocations = allocations_by_tick(stretch)
            ticks = len(allocations)
            description = f"{ticks} ticks after {stretch.warmup}, interpreted on one thread"
            description = ", ".join(filter(None, (workload.options, description)))
            add("allocations", float(sum(allocations)), "allocs")
            memory = Profiler(engine).read().memory
            add("memory of columns", float(sum(each.reserved_bytes for each in memory)), "B")
            with engine._core:
                add("checkpoint", float(len(encode(engine._core, ffi.NULL))), "B")
            if not is_recorded:
                suite.skipped.append(f"{workload.name} is not deterministic, so it has no log")
                return
            add("log per tick", (recorder.bytes_written - start_bytes) / ticks, "B")
        try:
            instructions = _instructions_per_tick(log, ticks, folder)
        except RetickError as error:
            if (reason := f"instructions are not counted: {error}") not in suite.skipped:
                suite.skipped.append(reason)
        else:
            toolchain = f"{compiler()}, {platform.machine()}"
            add("instructions per tick", instructions, "instructions", toolchain)


def _instructions_per_tick(log: str, ticks: int, folder: str) -> float:
    """Of playing and hashing, without loading the log or the first tick's set-up."""
    first = min(1, ticks - 1)
    last = min(first + _TICKS_UNDER_CALLGRIND, ticks)
    return round((_count(log, last, folder) - _count(log, first, folder)) / (last - first), 0)


def _count(log: str, ticks: int, folder: str) -> int:
    places = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    valgrind, player = shutil.which("valgrind"), shutil.which("rtk-play", path=places)
    if valgrind is None:
        raise RetickError("valgrind is not installed; on Debian, run: apt-get install valgrind")
    if player is None:
        raise RetickError("rtk-play is not on the PATH; add the folder that holds `retick`")
    output = Path(folder, "callgrind.out")
    options = ["--compress-strings=no", "--compress-pos=no", f"--callgrind-out-file={output}"]
    play = [player, "--ticks", str(ticks), "--threads", "1", "--isa", "baseline", log]
    run = subprocess.run(
        [valgrind, "--quiet", "--tool=callgrind", *options, *play],
        capture_output=True,
        text=True,
        errors="replace",
    )
    if run.returncode != 0:
        raise RetickError(f"valgrind could not play the run: {run.stderr.strip()[:300]}")
    return own_instructions(output.read_text(errors="replace"))


def own_instructions(callgrind_output: str) -> int:
    """Those of the engine alone, since the C library picks its routines by the processor."""
    total, is_ours, follows_call = 0, False, False
    for line in callgrind_output.splitlines():
        if line.startswith("ob="):
            is_ours = os.path.basename(line[3:]).startswith(("rtk-play", "libretick"))
        elif line[:1].isdigit() and is_ours and not follows_call:
            total += int(line.split()[1])
        # The line after a call holds the callee's cost, which is counted where that is defined.
        follows_call = line.startswith("calls=")
    if not total:
        raise RetickError("callgrind's output names none of the engine's code")
    return total
