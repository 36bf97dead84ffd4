"""The suites: those that come with Retick, a model or a log, and a folder of pytest benchmarks."""

import ast
import importlib.util
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from retick import RetickError
from retick_budget._budgets import Budget, Check, Context
from retick_budget._counts import add_counts, allocations_by_tick
from retick_budget._machine import this_machine
from retick_budget._results import Suite, read_suites
from retick_budget._timed import Effort, check_times, is_time, reference_result, time_workloads
from retick_budget._workloads import Stretch, Workload
from retick_profiler import Stats
from retick_runner import start

ALLOCATIONS_UNIT = "allocs_per_frame"

# Named here, so that installing another scene changes no baseline.
_SCENES = ("arena", "ecosystem", "flock", "life", "particles", "schelling", "simtick")

BUILT_IN = {
    "counts": """Allocations, bytes and instructions of the bundled scenes, which no noise moves.

Each scene runs at its default size, on the interpreter, one thread and the baseline instruction
set. Instructions are those of playing and hashing a recorded tick under callgrind, without the C
library's.""",
    "ticks": """The time of a tick of each bundled scene, and its ratio to the reference.

Each scene runs at its default size and on one thread.""",
    "sim-tick": """Laige's sim-tick benchmark: a tick and a hash of `simtick`, from Python.""",
}


@dataclass(frozen=True)
class Settings:
    """What the command line chose. `execution` holds `backend`, `threads` and `isa`."""

    execution: Mapping[str, Any]
    effort: Effort = field(default_factory=Effort)
    stretch: Mapping[str, Any] = field(default_factory=dict)  # `warmup` and `ticks`, if given
    math: str | None = None
    budgets: Sequence[Budget] = ()
    folder: str = "benchmarks"
    keyword: str | None = None


@dataclass
class Outcome:
    suite: Suite
    checks: list[Check] = field(default_factory=list)
    runs: int = 0
    warmup: int = 0
    failure: str | None = None
    final_hash: int = 0  # of the first workload that is timed
    heading: str = ""


def available(folder: str) -> dict[str, str]:
    """The first line of each suite's description, by its name."""
    found = dict(BUILT_IN)
    for path in sorted(Path(folder).glob("test_*.py")):
        found.setdefault(path.stem.removeprefix("test_"), docstring(path))
    return {name: text.partition("\n")[0] for name, text in found.items()}


def docstring(path: Path) -> str:
    """Read without running the file, whose peers may be absent."""
    try:
        return ast.get_docstring(ast.parse(path.read_bytes())) or ""
    except (OSError, SyntaxError, ValueError):
        return ""


def run_suite(name: str, settings: Settings, before: Suite | None) -> Outcome:
    if name not in BUILT_IN:
        return _run_pytest(name, settings)

    def scene(scene: str, label: str = "", backend: str = "", **more: Any) -> Workload:
        execution = {**settings.execution, **({"backend": backend} if backend else {})}
        opener = partial(start, scene, math=settings.math, **execution)
        description = ", ".join(filter(None, (scene, settings.math, execution["backend"])))
        return Workload(label or scene, description, opener, **{**more, **settings.stretch})

    timed, counted = [], []
    if name == "counts":
        counted = [scene(each) for each in _SCENES]
        # A colony is always f32, and starts too small to say much.
        counted += [scene("growth", warmup=200)] * (settings.math is None)
    elif name == "sim-tick":
        timed = [scene("simtick", warmup=1000, ticks=3000, hashes=True)]
    else:
        with start("simtick", **settings.execution) as run:
            backends = [run.engine.backend]
        if settings.execution["backend"] in ("auto", "cpu") and backends != ["interp"]:
            backends.append("interp")
        timed = [scene(each, f"{each}, {way}", way) for each in _SCENES for way in backends]
    outcome = measure(name, BUILT_IN[name], timed, counted, settings, before)
    if name == "sim-tick":
        math = "float_pinned_32" if "32" in (settings.math or "") else "fixed_point_16_16"
        outcome.heading = (
            f"sim-tick: backend={math} entities=10000 dynamic=2000 rate_hz=60 "
            f"ticks={outcome.warmup + outcome.runs} final_hash=0x{outcome.final_hash:016x}\n"
        )
    return outcome


def measure(
    name: str,
    description: str,
    timed: Sequence[Workload],
    counted: Sequence[Workload],
    settings: Settings,
    before: Suite | None,
) -> Outcome:
    """The budgets are judged on the first workload that is timed."""
    machine = this_machine(settings.execution["isa"])
    outcome = Outcome(suite := Suite(name, machine, description))
    for workload in counted:
        add_counts(workload, suite)
        outcome.runs, outcome.warmup = workload.ticks, workload.warmup
    if not timed:
        return outcome
    # Workloads that take turns share the machine's quiet moments, so each needs less time.
    effort = Effort(settings.effort.rounds, settings.effort.seconds * max(1, len(timed) / 3))
    first, *_ = timings = time_workloads(timed, effort, before)
    suite.results += [result for timing in timings for result in timing.results()]
    suite.results.append(reference_result(timings))
    outcome.runs, outcome.warmup, outcome.final_hash = first.ticks, first.warmup, first.final_hash
    for budget in settings.budgets:
        context = Context(budget.workload, machine.build, machine.label, first.warmup)
        if is_time(budget):
            outcome.checks.append(check_times(budget, first.tick_ms, context))
        else:
            with Stretch(first.workload) as stretch:
                outcome.checks.append(budget.check(Stats.of(allocations_by_tick(stretch)), context))
    return outcome


def _run_pytest(name: str, settings: Settings) -> Outcome:
    """In a process of its own, so that no peer's threads or memory outlive their suite."""
    if not all(map(importlib.util.find_spec, ("pytest", "pytest_benchmark"))):
        raise RetickError(
            f"the suite {name!r} runs under pytest; run: pip install pytest pytest-benchmark "
            "(in Retick's checkout, `tools/test -e bench -- ARGUMENTS` installs the peers too)"
        )
    isa = settings.execution["isa"]
    with TemporaryDirectory() as folder:
        results = os.path.join(folder, "results.json")
        command = [sys.executable, "-m", "pytest", os.path.join(settings.folder, f"test_{name}.py")]
        command += ["-q", f"--retick-results={results}", "--benchmark-quiet"]
        command += [f"--isa={isa}"] if isa else []
        command += ["-k", settings.keyword] if settings.keyword else []
        # Those of a pytest that runs us would turn the timing off.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_XDIST_")}
        run = subprocess.run(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env=inherited,
        )
        suite = Suite(name, this_machine(isa))
        if os.path.exists(results):
            [suite] = read_suites(results, may_be_empty=True).values()
    suite.name = name
    # pytest exits with 5 when it ran no test, as when the whole file is skipped.
    has_failed = run.returncode != 0 and not (run.returncode == 5 and suite.skipped)
    return Outcome(suite, warmup=1, failure=run.stdout.strip() if has_failed else None)
