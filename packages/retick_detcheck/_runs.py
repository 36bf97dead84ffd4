"""Starts one subject's recording and cells as processes."""

import functools
import itertools
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from retick import RetickError, native
from retick_detcheck import _jobs, _tools
from retick_detcheck._builds import Builder, BuildFailed, Unit
from retick_detcheck._cells import Cell
from retick_detcheck._jobs import EMITTED, Play, Recording
from retick_detcheck._processes import Outcome, Processes
from retick_detcheck._subject import Subject
from retick_detcheck._tools import Missing

T = TypeVar("T")

# Our own status 1 means a mismatch.
_SANITIZERS = {"ASAN_OPTIONS": "exitcode=70", "UBSAN_OPTIONS": "exitcode=70:print_stacktrace=1"}

_LINKED = """\
#include <retick/retick.h>

rtk_plugin {names};

rtk_status rtk_play_linked(rtk_engine *engine)
{{
    rtk_plugin *const plugins[] = {{{names}}};
    rtk_status status = RTK_OK;
    for (size_t i = 0; i < sizeof plugins / sizeof *plugins && status == RTK_OK; i++) {{
        status = plugins[i](engine);
    }}
    return status;
}}
"""


@dataclass(frozen=True)
class Prepared:
    """A cell that can run: the command of its build, or none for the installed library."""

    cell: Cell
    command: tuple[str, ...] = ()


def build_plugins(sources: Sequence[str]) -> tuple[str, ...]:
    """A library of each of a C host's sources, for the installed library to load."""
    plugins = []
    with ThreadPoolExecutor(1) as pool:
        for source in sources:
            try:
                unit = Unit(Path(source).absolute())
                plugins.append(Builder(Processes(1), pool).plugin(_tools.any_toolchain(), unit))
            except (Missing, BuildFailed, OSError) as reason:
                raise RetickError(f"cannot build {source}: {reason}") from None
    return tuple(map(str, plugins))


class Runner:
    """Keeps one subject's files in `folder`. Any thread may use it, once it has recorded."""

    def __init__(
        self,
        subject: Subject,
        folder: Path,
        processes: Processes,
        builder: Callable[[], Builder],
        timeout: float,
    ) -> None:
        self.subject, self.folder = subject, folder
        self._processes, self._builder, self._timeout = processes, builder, timeout
        self._numbers = itertools.count()

    def path(self, suffix: str) -> Path:
        return self.folder / f"{next(self._numbers)}{suffix}"

    def record(self, *, emits: bool) -> Recording:
        self.subject = replace(self.subject, plugins=build_plugins(self.subject.sources))
        job = functools.partial(_jobs.record, self.subject, self.folder, emits=emits)
        recording = self.call(job, Cell(), self.folder / "recording.hashes")
        self.subject = replace(self.subject, plugins=self.subject.plugins or recording.plugins)
        return recording

    def call(self, job: Callable[[], T], cell: Cell, output: Path | None = None) -> T:
        """Return what a job returns in a fresh process, or raise why it did not."""
        outcome, file = self._work(job, cell, output, lambda: None)
        if outcome.code is None or not file.exists():
            message = f"{self.subject.name} did not run to its end: {outcome.account}"
            raise RetickError(message, code="system_failed")
        result: Any = pickle.loads(file.read_bytes())
        if isinstance(result, RetickError):
            raise result
        return result  # type: ignore[no-any-return]

    def prepare(self, cell: Cell, watch: Callable[[int, int], object]) -> Prepared:
        """Build what the cell needs. Raises `Missing` or `BuildFailed`."""
        _tools.check_isa(cell)
        if cell.compiler is None:
            _tools.check_backend(cell)
            return Prepared(cell)
        tools, runner = _tools.toolchain(cell), _tools.runner(cell.target)
        if self.subject.plugins and not self.subject.sources:
            raise Missing("the model loads a plugin, whose source is needed; give --source FILE.c")
        player = self._builder().player(tools, self._linked_units(cell), watch)
        options = ["--threads", str(cell.threads), "--isa", cell.isa or "baseline"]
        options += ["--separate-memory"] if cell.separate_memory else []
        options += ["--stress", cell.stress] if cell.stress else []
        options += [] if self.subject.log else ["--memory-limit", str(_jobs.NO_CAP)]
        return Prepared(cell, (*runner, str(player), *options))

    def play(
        self, ready: Prepared, play: Play, *, with_model: bool, watch: Callable[[], object]
    ) -> Outcome:
        if not ready.command:
            subject = self.subject if with_model else replace(self.subject, model=None)
            job = functools.partial(_jobs.play_log, subject, ready.cell, play)
            return self._work(job, ready.cell, play.hashes, watch)[0]
        options: list[str | Path] = ["--ticks", str(play.ticks), "--save", play.save]
        options += ["--follow", play.follow] if play.follow else []
        return self._processes.run(
            [*ready.command, *options, play.log],
            timeout=self._timeout,
            output=play.hashes,
            to_stdout=True,
            environment={
                name: f"{os.environ.get(name, '')}:{ours}" for name, ours in _SANITIZERS.items()
            },
            watch=watch,
        )

    def rerun(self, cell: Cell, play: Play, expected: Path, watch: Callable[[], object]) -> Outcome:
        job = functools.partial(_jobs.rerun, self.subject, cell, play, expected)
        return self._work(job, cell, play.hashes, watch)[0]

    def _work(
        self, job: object, cell: Cell, output: Path | None, watch: Callable[[], object]
    ) -> tuple[Outcome, Path]:
        file = self.path(".job")
        try:
            file.write_bytes(pickle.dumps(job))
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise RetickError(
                f"the parameters cannot go to another process ({error}); give plain data"
            ) from None
        environment = {
            "PYTHONHASHSEED": str(cell.hash_seed or 0),
            # A model imports there whatever it could import here.
            "PYTHONPATH": os.pathsep.join(path or os.curdir for path in sys.path),
        }
        outcome = self._processes.run(
            [sys.executable, "-P", "-m", "retick_detcheck._worker", file],
            timeout=self._timeout,
            output=output,
            environment=environment,
            watch=watch,
        )
        return outcome, file.with_suffix(".result")

    def _linked_units(self, cell: Cell) -> list[Unit]:
        units = {
            f"retick_plugin_{n}": Unit(Path(source), flags=(f"-Dretick_plugin=retick_plugin_{n}",))
            for n, source in enumerate(self.subject.sources)
        }
        if cell.backend == "native":
            units[f"{EMITTED}_bind"] = Unit(self.folder / f"{EMITTED}.c", flags=native.HOST_FLAGS)
        if not units:
            return []
        linked = self.path("") / "linked.c"
        linked.parent.mkdir()
        linked.write_text(_LINKED.format(names=", ".join(units)))
        return [*units.values(), Unit(linked)]
