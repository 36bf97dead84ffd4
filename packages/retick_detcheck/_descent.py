"""Follows a cell that differs from the first tick to the step, by running it again."""

import functools
import json
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import retick_checkpoint
from retick import RetickError
from retick_detcheck import _jobs, _localise
from retick_detcheck._build_trace import trace_build
from retick_detcheck._cells import Cell
from retick_detcheck._jobs import NO_CAP, Play, Recording
from retick_detcheck._localise import Tick
from retick_detcheck._matrix import as_toml
from retick_detcheck._results import Finding
from retick_detcheck._runs import Prepared, Runner
from retick_detcheck._steps import write_steps

_UNFAITHFUL = (
    "the log does not play as it was recorded on the installed library either, so what made that "
    "run differ is not in it: another build, or a write that went around the engine"
)
_UNREPEATABLE = (
    "no command or system made it differ when the tick was run again, so the values are those at "
    "its end; suspect a race, or a write that goes around the engine"
)


@dataclass(frozen=True, kw_only=True)
class Divergence:
    ready: Prepared
    tick: int
    hash: str
    state: Path
    """A checkpoint of the cell at that tick."""
    own_log: Path | None
    """What the cell recorded, if it ran the model afresh."""
    with_model: bool
    """Whether it played the log through the model's host systems."""


def descend(runner: Runner, recording: Recording, divergence: Divergence, stem: Path) -> Finding:
    """The small logs get names that start with `stem`."""
    try:
        finding = _Descent(runner, recording, divergence, stem).run()
    except RetickError as error:
        return _localise.failed(divergence.tick, error)
    return _localise.with_source(finding) if runner.subject.model else finding


class _Descent:
    def __init__(
        self, runner: Runner, recording: Recording, divergence: Divergence, stem: Path
    ) -> None:
        self._runner, self._recording, self._divergence = runner, recording, divergence
        self._cell, self._stem = divergence.ready.cell, stem
        self._open = functools.partial(_jobs.open_player, subject=runner.subject, cell=Cell())
        self._ours = self._cut(recording.log, "")

    def run(self) -> Finding:
        ours, divergence, recording = self._ours, self._divergence, self._recording
        logs, played = [ours.log], [ours.log, recording.log]
        if divergence.own_log:
            theirs = self._cut(divergence.own_log, ".cell")
            found = _localise.between_logs(ours, theirs, recording.host_systems)
            logs.append(theirs.log)
            if found.cause != "unknown":
                found = self._in_build(found) if found.cause == "build" else found
                return self._finished(found, logs, ["compare", *map(str, logs)])
        if not ours.is_as_recorded and self._agrees_with_installed():
            found = _localise.of_next_keyframe(recording.log, ours.tick, self._open)
            found = replace(found, notes=(_UNFAITHFUL, *found.notes))
            return self._finished(found, logs[:1], self._whole_run())
        # Caches, and state outside the world, have a history that one tick lacks.
        for log in played[1:] if divergence.with_model else played:
            if followed := self._follow(log):
                small = [str(log), *self._sources(), "--cell", self._cell.name]
                command = small if log == ours.log else self._whole_run()
                return self._finished(followed, logs[:1], command)
        with ours.state(None) as left, _localise.load(self._saved(divergence.state)) as right:
            found = _localise.of_states(ours.tick, left, right)
        found = replace(found, notes=(_UNREPEATABLE, *found.notes))
        return self._finished(found, logs[:1], self._whole_run())

    def _cut(self, log: Path, suffix: str) -> Tick:
        output = self._stem.with_name(f"{self._stem.name}{suffix}.rtl")
        return Tick.cut(log, self._divergence.tick, output, self._open)

    def _agrees_with_installed(self) -> bool:
        with self._ours.state(None) as engine:
            return f"{engine.state_hash():016x}" == self._divergence.hash

    def _follow(self, log: Path) -> Finding | None:
        """Run the cell on a log, comparing after each step of the tick."""
        runner, ours = self._runner, self._ours
        write_steps(steps := runner.path(".steps"), ours.tick, ours.steps)
        play = Play(
            log=log.resolve(),
            ticks=1 if log == ours.log else ours.tick - self._recording.first_tick,
            save=runner.path(".rtk"),
            follow=steps,
            hashes=runner.path(".hashes"),
        )
        with_model = self._divergence.with_model
        runner.play(self._divergence.ready, play, with_model=with_model, watch=lambda: None)
        if not play.save.exists():
            return None
        notes = retick_checkpoint.describe(play.save, memory_limit=NO_CAP).provenance
        if (number := int(notes.get("step", len(ours.steps)))) >= len(ours.steps):
            return None
        with ours.state(number) as left, _localise.load(play.save.read_bytes()) as right:
            step, places = ours.steps[number], self._recording.host_systems
            found = _localise.of_step(ours, step, left, right, places)
        return self._in_sources(found) if found.cause == "system" and not found.file else found

    def _in_sources(self, found: Finding) -> Finding:
        """A kernel has no lines of its own, so give the one that names it."""
        for source in self._runner.subject.sources:
            for number, line in enumerate(
                Path(source).read_text("utf-8", "replace").split("\n"), 1
            ):
                if f'"{found.name}"' in line:
                    return replace(found, file=source, lines=(number,), source=(line.strip(),))
        return found

    def _in_build(self, found: Finding) -> Finding:
        """Build twice more, to find the line of the first command that leaves another state."""
        runner = self._runner
        ours, theirs = (
            runner.call(functools.partial(trace_build, runner.subject, cell), cell)
            for cell in (Cell(), self._cell)
        )
        places = (b[0] for a, b in zip(ours, theirs, strict=False) if a[1] != b[1])
        file, line = next(places, self._recording.build)
        return replace(found, file=file, lines=(line,) if file else ())

    def _saved(self, state: Path) -> bytes:
        if not state.exists():
            raise RetickError("the cell saved no state")
        return state.read_bytes()

    def _sources(self) -> list[str]:
        return [word for source in self._runner.subject.sources for word in ("--source", source)]

    def _whole_run(self) -> list[str]:
        subject = self._runner.subject
        if subject.function not in (None, "build"):
            return []
        words = [subject.log or subject.model or "", *self._sources()]
        words += ["--ticks", str(self._ours.tick - self._recording.first_tick)]
        for name in ("seed", "math", "dt", "config"):
            value = getattr(subject, name)
            words += [] if value is None else [f"--{name}", str(value)]
        for name, value in self._recording.parameters.items() if subject.model else ():
            words += ["--parameter", f"{name}={json.dumps(value)}"]
        return [*words, "--cell", self._cell.name]

    def _finished(self, found: Finding, logs: list[Path], arguments: list[str]) -> Finding:
        if "--cell" in arguments:
            # The cell may be of the user's own matrix, so it goes in a file of its own.
            matrix = self._stem.with_name(f"{self._stem.name}.toml")
            matrix.write_text(as_toml(self._cell), encoding="utf-8")
            arguments = [*arguments[:-2], "--matrix", str(matrix)]
        elif arguments:
            arguments += self._sources()
        return replace(
            found,
            notes=(*found.notes, *self._advice(found)),
            logs=tuple(map(str, logs)),
            reproduce=shlex.join(["retick", "detcheck", *arguments]) if arguments else "",
        )

    def _advice(self, found: Finding) -> list[str]:
        cell, is_hosted = self._cell, found.name in self._recording.host_systems
        if self._divergence.with_model and is_hosted:
            return [
                "the tick was rolled back and run again; a host system must keep nothing outside "
                "the world, and read no clock"
            ]
        if not self._divergence.own_log or not (is_hosted or found.cause in ("build", "command")):
            return []
        if cell.hash_seed:
            return [
                "the model's Python gave another result in another process; look for a set of "
                "strings, hash(), id(), a clock, or random numbers without a seed"
            ]
        if cell.stress == "hostile-floats":
            return ["the model's Python depends on the rounding mode, or differs on every run"]
        return ["the model's Python differs on every run; look for a clock or unseeded randomness"]
