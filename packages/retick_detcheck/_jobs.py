"""What runs on the installed library, each in a process of its own."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import retick_checkpoint
from retick import Engine, HostSystem, RetickError
from retick._core import SEPARATE_MEMORY
from retick._ffi import lib
from retick._reflect import Kernel
from retick_detcheck._cells import Cell
from retick_detcheck._results import Result
from retick_detcheck._steps import follow, read_steps
from retick_detcheck._streams import written_hashes
from retick_detcheck._subject import Subject
from retick_replay import MismatchError, Player, Recorder
from retick_replay._diff import recorded_hashes

DEFAULT_TICKS = 256
EMITTED = "emitted"

NO_CAP = 2**48

Place = tuple[str, int]


@dataclass(frozen=True, kw_only=True)
class Play:
    """One run of a cell. The first four are rtk-play's arguments."""

    log: Path
    ticks: int
    save: Path
    follow: Path | None = None
    hashes: Path
    """Where its lines go."""


@dataclass(frozen=True, kw_only=True)
class Recording:
    """The run that every cell must repeat."""

    log: Path
    hash_file: Path
    first_tick: int
    math: str
    seed: int
    parameters: Mapping[str, Any]
    program_digest: str
    host_systems: Mapping[str, Place]
    """With where each is defined, if that is known."""
    plugins: tuple[str, ...]
    stopped: bool
    build: Place

    def result(self, name: str, hashes: Sequence[str]) -> Result:
        """As yet without cells."""
        return Result(
            name=name,
            math=self.math,
            seed=self.seed,
            parameters=self.parameters,
            program_digest=self.program_digest,
            first_tick=self.first_tick,
            hashes=tuple(hashes),
            stopped=self.stopped,
        )


class _Lines:
    """Each is written at once, so that a crash or a hang shows how far the run came."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._file = stack.enter_context(path.open("wb", buffering=0))

    def put(self, tick: int, value: int) -> None:
        self._file.write(b"%d %016x\n" % (tick, value))


def record(subject: Subject, folder: Path, *, emits: bool) -> Recording:
    """Record a model, or read a log's hashes. With `emits`, write its plans as C too."""
    log, hash_file = Path(subject.log or folder / "recording.rtl"), folder / "recording.hashes"
    build: Place = ("", 0)
    with ExitStack() as stack:
        lines = _Lines(hash_file, stack)
        if subject.log is None:
            model = subject.open()
            run = stack.enter_context(subject.start(model, backend="interp", threads=1, isa=None))
            engine, first_tick = run.engine, run.engine.tick
            code = getattr(model.build, "__code__", None)
            build = (code.co_filename, code.co_firstlineno) if code else build
            with _recording(engine, log, lines, None, None):
                run.step(DEFAULT_TICKS if subject.ticks is None else subject.ticks)
            notes: Mapping[str, str] = engine._origin
        else:
            player = stack.enter_context(open_player(log, subject, Cell()))
            engine, first_tick = player.engine, player.first_tick
            kernels = [each.name for each in engine._program.systems if isinstance(each, Kernel)]
            if kernels and not subject.plugins:
                raise RetickError(
                    f"{log.name} has systems written in C ({', '.join(kernels)}), whose code no "
                    "log holds; give it with --source FILE.c"
                )
            ticks = player.ticks if subject.ticks is None else min(subject.ticks, player.ticks)
            for tick, value in enumerate(recorded_hashes(player, first_tick + ticks), first_tick):
                lines.put(tick, value)
            notes = player.description.provenance
        if emits:
            from retick import native

            with open_player(log, subject, Cell()) as fresh:
                for name, text in native.c_files(fresh.engine, EMITTED).items():
                    (folder / name).write_text(text, encoding="utf-8")
        hosted = (each for each in engine._program.systems if type(each) is HostSystem)
        return Recording(
            log=log,
            hash_file=hash_file,
            first_tick=first_tick,
            math=engine.config.math,
            seed=engine.config.seed,
            parameters=_parameters(notes),
            program_digest=f"{engine.program_digest:016x}",
            host_systems={each.name: (each._origin.file, each._origin.line) for each in hosted},
            plugins=tuple(str(Path(each).absolute()) for each in engine._program.plugins),
            stopped=engine.stopped,
            build=build,
        )


def _parameters(notes: Mapping[str, str]) -> dict[str, Any]:
    try:
        parameters = json.loads(notes.get("parameters", "{}"))
    except (ValueError, RecursionError):
        return {}
    return parameters if isinstance(parameters, dict) else {}


def rerun(subject: Subject, cell: Cell, play: Play, expected: Path) -> None:
    """Build and step the model, recording it in `play.log`, up to the first unexpected hash."""
    with ExitStack() as stack:
        lines = _Lines(play.hashes, stack)
        upset_floats(cell)
        with _separating(cell):
            run = stack.enter_context(subject.start(subject.open(), **_execution(cell)))
        hashes = written_hashes(expected)
        with _recording(run.engine, play.log, lines, hashes, play.save):
            _stress(run.engine, cell)
            if not play.save.exists():
                run.step(DEFAULT_TICKS if subject.ticks is None else subject.ticks)


@contextmanager
def _recording(
    engine: Engine, log: Path, lines: _Lines, expected: Sequence[str] | None, save: Path | None
) -> Iterator[None]:
    first_tick = engine.tick

    def on_tick(engine: Engine) -> None:
        tick, value = engine.tick, engine.state_hash()
        lines.put(tick, value)
        wanted = None if expected is None else expected[tick - first_tick : tick - first_tick + 1]
        if save and wanted != [f"{value:016x}"] and not save.exists():
            retick_checkpoint.save(engine, save)
            engine.interrupt()

    engine.attach(recorder := Recorder(log, max_bytes=NO_CAP))
    _observe_first(engine, on_tick)
    on_tick(engine)
    yield
    recorder.finish()


def _observe_first(engine: Engine, on_tick: Any) -> None:
    """Ahead of the model's own observers, whose commands belong to the next tick."""
    engine.attach(SimpleNamespace(on_tick=on_tick))
    hooks = engine._observers.hooks["on_tick"]
    hooks.insert(0, hooks.pop())


def play_log(subject: Subject, cell: Cell, play: Play) -> None:
    """Do as rtk-play does. With a model, a rollback cell runs its host systems' code too."""
    with ExitStack() as stack:
        lines = _Lines(play.hashes, stack)
        upset_floats(cell)
        driven = None
        if subject.model and cell.stress == "rollback":
            with _separating(cell):
                run = stack.enter_context(subject.start(subject.open(), **_execution(cell)))
            driven = run.engine
            for hooks in driven._observers.hooks.values():
                hooks.clear()  # The log holds whatever they did.
        player = stack.enter_context(open_player(play.log, subject, cell, driven))
        engine, end = player.engine, player.tick + play.ticks
        rehearser = None
        if cell.stress == "rollback":
            rehearser = stack.enter_context(Player(play.log, engine=engine, verify=False))
        _stress(engine, cell)
        followed, expected = read_steps(play.follow) if play.follow else (end + 1, [])
        lines.put(player.tick, engine.state_hash())
        try:
            while (tick := player.tick) < end:
                if rehearser:
                    before = engine.snapshot()
                    rehearser.step()
                    engine.restore(before)
                if tick + 1 == followed:
                    _steps = follow(engine, expected, play.save)  # It must outlive the tick.
                    end = followed
                stride = 1 if rehearser else max(1, min(end, followed - 1) - tick)
                for tick, value in player.hashes(stride):
                    lines.put(tick, value)
                if engine.tick != tick or tick == player.last_tick:
                    break
        except MismatchError:
            if not play.save.exists():
                retick_checkpoint.save(engine, play.save)
            raise


def open_player(log: Path, subject: Subject, cell: Cell, engine: Engine | None = None) -> Player:
    with _separating(cell):
        player = Player(log, engine=engine, memory_limit=_limit(subject), **_execution(cell))
    try:
        for plugin in subject.plugins if engine is None else ():
            player.engine.load_plugin(plugin)
    except RetickError:
        player.close()
        raise
    return player


def _limit(subject: Subject) -> int | None:
    """A recording of our own is trusted."""
    return None if subject.log else NO_CAP


def _execution(cell: Cell) -> dict[str, Any]:
    return {"backend": cell.backend, "threads": cell.threads, "isa": cell.isa}


@contextmanager
def _separating(cell: Cell) -> Iterator[None]:
    """Give separate memory to whatever engine the block makes, however it does that."""
    before = SEPARATE_MEMORY.set(cell.separate_memory)
    try:
        yield
    finally:
        SEPARATE_MEMORY.reset(before)


def upset_floats(cell: Cell) -> None:
    if cell.stress == "hostile-floats":
        lib.rtk_floats_restore(lib.rtk_floats_hostile())


def _stress(engine: Engine, cell: Cell) -> None:
    acts = {"drop-caches": lib.rtk_engine_drop_caches, "rehash": lib.rtk_engine_forget_hashes}
    if act := acts.get(cell.stress or ""):

        def on_tick(engine: Engine) -> None:
            with engine._core as pointer:
                engine._core.check(act(pointer))

        _observe_first(engine, on_tick)
