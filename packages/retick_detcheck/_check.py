"""Records each subject once, runs every cell on it, and follows up those that differ."""

import dataclasses
import platform
import shutil
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from retick import RetickError
from retick._arguments import shown, whole
from retick._files import FilePath
from retick_detcheck import _artifacts, _tools
from retick_detcheck._builds import Builder, BuildFailed
from retick_detcheck._cells import Cell
from retick_detcheck._descent import Divergence, descend
from retick_detcheck._jobs import Play, Recording
from retick_detcheck._matrix import Matrix, cells_of
from retick_detcheck._processes import Outcome, Processes
from retick_detcheck._results import CellResult, Finding, Result, Verdict
from retick_detcheck._runs import Prepared, Runner
from retick_detcheck._streams import digest_of, first_difference, latest_tick, written_hashes
from retick_detcheck._subject import Subject, subject_of
from retick_detcheck._tools import Missing
from retick_runner._cluster import processors
from retick_runner._models import Build

DEFAULT_TIMEOUT_S = 120.0

Watch = Callable[[int, str, str | CellResult], object]
"""Gets a subject's number, a cell's name, and what that cell is doing or else its result."""


def check(
    model: FilePath | Build,
    *,
    ticks: int | None = None,
    matrix: Matrix = "quick",
    seed: int | None = None,
    math: str | None = None,
    parameters: Mapping[str, object] | None = None,
    dt: float | None = None,
    sources: Sequence[FilePath] = (),
    require_all: bool = False,
    jobs: int | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    output: FilePath | None = None,
) -> Result:
    """Run a model's file, a scene, a `build` function or a log through a matrix.

    `ticks` defaults to 256, or all of a log's. `jobs` processes run at once, by default one per
    processor, and a cell hangs when it finishes no tick in `timeout` seconds. `output` is a folder
    for the artifacts. A model that cannot be built or recorded raises `RetickError`.
    """
    subject = subject_of(
        model,
        ticks=None if ticks is None else whole("ticks", ticks),
        seed=seed,
        math=math,
        parameters=parameters,
        dt=dt,
        sources=sources,
    )
    cells, folder = cells_of(matrix), _artifacts.prepare(output)
    [result] = check_all([subject], cells, jobs=jobs, timeout=timeout, output=folder)
    result = replace(result, require_all=bool(require_all))
    if folder:
        _artifacts.write([result], folder)
    return result


def check_all(
    subjects: Sequence[Subject],
    cells: Sequence[Cell],
    *,
    jobs: int | None,
    timeout: float,
    output: Path | None,
    watch: Watch = lambda *_: None,
) -> list[Result]:
    jobs = processors() if jobs is None else whole("jobs", jobs, 1, 1024)
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not timeout > 0:
        raise RetickError(f"timeout is {shown(timeout)}; give seconds, above 0")
    processes, lock, builders = Processes(jobs), threading.Lock(), list[Builder]()

    def builder() -> Builder:
        with lock:
            builders[:] = builders or [Builder(processes, compilers)]
            return builders[0]

    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="detcheck-"))).resolve()
        pool, compilers = ThreadPoolExecutor(jobs), ThreadPoolExecutor(jobs)
        stack.callback(compilers.shutdown, cancel_futures=True)
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(processes.cancel)

        def record(number: int) -> _Trial:
            (folder := work / str(number)).mkdir()
            runner = Runner(subjects[number], folder, processes, builder, timeout)
            emits = any(cell.compiler and cell.backend == "native" for cell in cells)
            return _Trial(runner, runner.record(emits=emits), lambda *news: watch(number, *news))

        trials = list(pool.map(record, range(len(subjects))))
        # A colony is in floats whatever it is asked for, and one run of it is enough.
        trials = [
            trial
            for trial, subject in zip(trials, subjects, strict=True)
            if subject.math == trial.math or replace(subject, math=trial.math) not in subjects
        ]
        running = [[pool.submit(trial.run, cell) for cell in cells] for trial in trials]
        names = _artifacts.file_names((each.name, each.math) for each in trials)
        return [
            trial.conclude([future.result() for future in futures], name, output)
            for trial, futures, name in zip(trials, running, names, strict=True)
        ]


def machine() -> str:
    return f"{platform.system()} {platform.machine()}"


class _Trial:
    """One recording, and the cells that are run against it."""

    def __init__(
        self, runner: Runner, recording: Recording, watch: Callable[[str, str | CellResult], object]
    ) -> None:
        self._runner, self._recording, self._watch = runner, recording, watch
        self.name, self.math = runner.subject.name, recording.math
        self._hashes = written_hashes(recording.hash_file)
        self._divergences: dict[str, Divergence] = {}

    def run(self, cell: Cell) -> CellResult:
        result = CellResult(
            name=cell.name, verdict="OK", settings=dataclasses.asdict(cell), machine=machine()
        )
        try:
            result = replace(result, **_tools.describe(cell))
            ready = self._runner.prepare(
                cell, lambda done, count: self._watch(cell.name, f"building {done}/{count}")
            )
        except Missing as reason:
            result = replace(result, verdict="SKIPPED", detail=str(reason))
        except BuildFailed as reason:
            result = replace(result, verdict="BUILD_FAILED", detail=str(reason))
        else:
            result = self._run(ready, result)
        self._watch(cell.name, result)
        return result

    def _run(self, ready: Prepared, result: CellResult) -> CellResult:
        runner, recording, cell = self._runner, self._recording, ready.cell
        has_model = runner.subject.model is not None
        reruns = has_model and cell._reruns_model
        with_model = has_model and cell._runs_host_systems and bool(recording.host_systems)
        play = Play(
            log=runner.path(".rtl") if reruns else recording.log,
            ticks=len(self._hashes) - 1,
            save=runner.path(".rtk"),
            hashes=runner.path(".hashes"),
        )

        def watch() -> None:
            tick = latest_tick(play.hashes)
            self._watch(cell.name, "starting" if tick is None else f"tick {tick}")

        if reruns:
            outcome = runner.rerun(cell, play, recording.hash_file, watch)
        else:
            outcome = runner.play(ready, play, with_model=with_model, watch=watch)
        hashes = written_hashes(play.hashes)
        index = first_difference(self._hashes, hashes)
        has_other_hash = index is not None and index < len(hashes)
        verdict = _verdict(outcome, index, has_other_hash)
        tick = recording.first_tick + index if verdict == "DIVERGED" and index is not None else None
        if tick is not None and index is not None and has_other_hash:
            own_log = play.log if reruns and play.log.exists() else None
            self._divergences[cell.name] = Divergence(
                ready=ready,
                tick=tick,
                hash=hashes[index],
                state=play.save,
                own_log=own_log,
                with_model=with_model and not reruns,
            )
        is_plain = verdict == "OK" or (has_other_hash and outcome.code in (0, 1))
        return replace(
            result,
            verdict=verdict,
            digest=digest_of(hashes, recording.first_tick) if hashes else "",
            seconds=round(outcome.seconds, 3),
            first_diff_tick=tick,
            detail="" if is_plain else _account(outcome, len(hashes), len(self._hashes)),
            unverified=() if with_model else tuple(recording.host_systems),
        )

    def conclude(self, cells: Sequence[CellResult], name: str, output: Path | None) -> Result:
        recording = self._recording
        # Cells that reach the same wrong state share one descent.
        findings: dict[tuple[int, str], Finding] = {}
        concluded, folder = [], output
        for cell in cells:
            if divergence := self._divergences.get(cell.name):
                if (key := (divergence.tick, divergence.hash)) not in findings:
                    self._watch(cell.name, "localising")
                    folder = folder or Path(tempfile.mkdtemp(prefix="detcheck-"))
                    stem = folder / f"{name}.{cell.name}.tick-{divergence.tick}"
                    findings[key] = descend(self._runner, recording, divergence, stem)
                    self._watch(cell.name, cell)
                cell = replace(cell, finding=findings[key])
            concluded.append(cell)
        kept = output / f"{name}.rtl" if output else None
        if kept and not (kept.exists() and kept.samefile(recording.log)):
            shutil.copyfile(recording.log, kept)
        result = recording.result(self.name, self._hashes)
        return replace(result, cells=tuple(concluded), log=kept.name if kept else "")


def _verdict(outcome: Outcome, index: int | None, has_other_hash: bool) -> Verdict:
    if has_other_hash:
        return "DIVERGED"
    if outcome.code is None:
        return "HUNG"
    if index is None:
        return "OK" if outcome.code == 0 else "CRASHED"
    # It stopped, or a tick failed, where the recording goes on.
    return "DIVERGED" if index > 0 and outcome.code in (0, 1) else "CRASHED"


def _account(outcome: Outcome, written: int, expected: int) -> str:
    return f"with {written} of {expected} hashes written, {outcome.account}"
