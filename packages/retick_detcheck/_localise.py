"""From two states, or two logs, to the step that parted them and the values that differ."""

import ast
import linecache
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import retick_checkpoint
from retick import Engine, RetickError
from retick._schema import Scalar
from retick_detcheck._jobs import NO_CAP, Place
from retick_detcheck._results import Finding, Value
from retick_detcheck._steps import Step, Steps
from retick_replay import Difference, MismatchError, Player, Recorder
from retick_replay._blame import Blame
from retick_replay._diff import diff_states, first_as_recorded, program_changes, seek_all, step_all
from retick_replay._state import live_ids, plain

SHOWN = 8

Opener = Callable[[Path], Player]


@dataclass(frozen=True)
class Tick:
    """One tick of a log, as the installed library plays it."""

    log: Path
    """It holds that tick alone."""
    tick: int
    steps: list[Step]
    is_as_recorded: bool
    opener: Opener

    @classmethod
    def cut(cls, log: Path, tick: int, output: Path, opener: Opener) -> "Tick":
        """Write a log that goes from the tick before to `tick`, or holds only a first state."""
        with opener(log) as player:
            is_first = tick == player.first_tick
            faults = [] if is_first else seek_all({"it": player}, tick - 1)
            notes = dict(player.description.provenance)
            notes.pop("built_hash", None)
            player.engine.attach(recorder := Recorder(output, max_bytes=NO_CAP, provenance=notes))
            watched = Steps(player.engine)
            faults += [] if is_first else step_all({"it": player})
            recorder.finish()
        return cls(output, tick, watched.steps, not faults, opener)

    def state(self, number: int | None) -> Engine:
        """After the step of this number: -1 is before them all, and None the tick's end."""
        saved = []
        with self.opener(self.log) as player:
            engine = player.engine

            def keep(reached: int, _: object = None) -> None:
                if reached == number:
                    saved.append(retick_checkpoint.dumps(engine))

            keep(-1)
            _watched = Steps(engine, keep)  # It must outlive the tick.
            with suppress(MismatchError):
                player.step(min(1, player.ticks))
            return load(saved[0] if saved else retick_checkpoint.dumps(engine))


def load(data: bytes) -> Engine:
    return retick_checkpoint.loads(data, backend="interp", threads=1, memory_limit=NO_CAP)


def between_logs(ours: Tick, theirs: Tick, places: Mapping[str, Place]) -> Finding:
    """For two runs whose logs each hold what made them differ."""
    with ours.state(-1) as left, theirs.state(-1) as right:
        changes = tuple(program_changes(left, right, "the recording", "the other run"))
        if left.state_hash() != right.state_hash():
            found = of_states(ours.tick, left, right)
            return replace(found, cause="build", notes=(*changes, *found.notes))
    for number in range(max(len(ours.steps), len(theirs.steps))):
        mine, other = (
            side.steps[number] if number < len(side.steps) else None for side in (ours, theirs)
        )
        if mine and other and mine.is_system and other.is_system and mine.name != other.name:
            with ours.state(None) as left, theirs.state(None) as right:
                found = of_states(ours.tick, left, right)
            note = f"'{other.name}' ran in the place of '{mine.name}'"
            return replace(found, cause="build", notes=(*changes, note, *found.notes))
        if mine is None or other is None or mine.hash != other.hash:
            # A command that only one has is compared with the state before it.
            stops = [
                number - bool(a is None or (a.is_system and b and not b.is_system))
                for a, b in ((mine, other), (other, mine))
            ]
            culprit = other if stops[1] == number else mine
            assert culprit is not None
            with ours.state(stops[0]) as left, theirs.state(stops[1]) as right:
                found = of_step(ours, culprit, left, right, places)
            if not culprit.is_system:
                instead = mine.name if mine and stops[0] == number else "no such command"
                note = f"the recording has {instead} in its place"
                note = "the other run has no such command" if culprit is mine else note
                changes += (note,) if culprit is mine or instead != culprit.name else ()
            return replace(found, notes=(*changes, *found.notes))
    with ours.state(None) as left, theirs.state(None) as right:
        found = of_states(ours.tick, left, right)
    return replace(found, notes=(*changes, *found.notes))


def of_step(
    tick: Tick, step: Step, ours: Engine, theirs: Engine, places: Mapping[str, Place]
) -> Finding:
    """For the states just after a step, which were alike before it."""
    found, first = _compared(tick.tick, ours, theirs)
    if not step.is_system:
        return replace(found, cause="command", name=step.name)
    file, lines = "", list[int]()
    if step.name in places:
        file, line = places[step.name]
        lines = _assignments(file, line, first.field if first else None) if file else []
    elif first:
        with tick.state(-1) as before:
            blame = Blame(ours, theirs, tick.tick - 1, live_ids(before), {})
        writes = blame.places(step.name, first)
        file = writes[0][0] if writes else ""
        lines = sorted({line for name, line in writes if name == file})
    return replace(found, cause="system", name=step.name, file=file, lines=tuple(lines))


def of_states(tick: int, ours: Engine, theirs: Engine) -> Finding:
    return _compared(tick, ours, theirs)[0]


def _compared(tick: int, ours: Engine, theirs: Engine) -> tuple[Finding, Difference | None]:
    found = diff_states(ours, theirs, SHOWN)
    values = [value for each in found.differences for value in _values(ours, theirs, each)]
    finding = Finding(
        tick=tick,
        cause="unknown",
        values=tuple(values[:SHOWN]),
        counts=found.counts,
        notes=found.notes,
    )
    return finding, next(iter(found.differences), None)


def of_next_keyframe(log: Path, tick: int, opener: Opener) -> Finding:
    """For a log that plays otherwise than it was recorded: only a keyframe holds its values."""
    with opener(log) as kept, opener(log) as played:
        later = first_as_recorded([kept], range(tick, kept.last_tick + 1))
        if later is None:
            return Finding(tick=tick, cause="unknown", notes=("no later keyframe holds values",))
        seek_all({"it": played}, tick - 1)
        while played.tick < later:
            with suppress(MismatchError):
                played.step(later - played.tick)
        found = of_states(tick, kept.engine, played.engine)
    note = f"the values are those of the log's keyframe at tick {later}"
    return replace(found, notes=(note, *found.notes))


def _values(ours: Engine, theirs: Engine, difference: Difference) -> Iterator[Value]:
    named: dict[str, Any] = {key: getattr(difference, key) for key in ("entity", "type", "field")}
    if not difference.a_bytes:
        words = {None: "absent", True: "present"} if difference.field is None else {}
        expected, actual = (words.get(side, str(side)) for side in (difference.a, difference.b))
        yield Value(place=difference.place, expected=expected, actual=actual, **named)
        return
    scalars = [_scalar(engine, difference) for engine in (ours, theirs)]
    left = np.frombuffer(difference.a_bytes, scalars[0].dtype)
    right = np.frombuffer(difference.b_bytes, scalars[1].dtype)
    for lane, (a, b) in enumerate(zip(left, right, strict=True)):
        if a.tobytes() != b.tobytes():
            yield Value(
                place=difference.place + (f".{'xyz'[lane]}" if len(left) > 1 else ""),
                expected=str(plain(a, scalars[0])),
                actual=str(plain(b, scalars[1])),
                expected_hex=f"0x{a.tobytes()[::-1].hex()}",
                actual_hex=f"0x{b.tobytes()[::-1].hex()}",
                ulps=ulps(a, b) if scalars[0] is scalars[1] else None,
                **named,
            )


def _scalar(engine: Engine, difference: Difference) -> Scalar:
    stored = engine._program.types[difference.type or ""]
    return next(field.scalar for field in stored.fields if field.name == difference.field)


def ulps(a: Any, b: Any) -> int | None:
    """How many values of their NumPy type lie from `a` to `b`. The zeros count as one."""
    if a.dtype.kind != "f":
        return abs(int(a) - int(b))
    if np.isnan(a) or np.isnan(b):
        return None
    sign = 1 << (8 * a.itemsize - 1)
    bits = [int.from_bytes(value.tobytes(), "little") for value in (a, b)]
    ranks = [sign - each if each & sign else each for each in bits]
    return abs(ranks[0] - ranks[1])


def _assignments(file: str, line: int, field: str | None) -> list[int]:
    """The lines on which the function defined at `line` assigns to a field; else its own."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return [line]
    for function in ast.walk(tree):
        if not isinstance(function, ast.FunctionDef):
            continue
        if line == function.lineno or any(line == each.lineno for each in function.decorator_list):
            stores = (
                node
                for node in ast.walk(function)
                if isinstance(node, ast.Attribute | ast.Subscript)
                and isinstance(node.ctx, ast.Store)
            )
            found = {
                node.lineno
                for node in stores
                if any(getattr(part, "attr", None) == field for part in ast.walk(node))
            }
            return sorted(found) if found and field else [function.lineno]
    return [line]


def with_source(finding: Finding) -> Finding:
    """Only for a model's own files: nothing that a log names is ever opened."""
    text = tuple(linecache.getline(finding.file, line).strip() for line in finding.lines)
    return replace(finding, source=text if all(text) else ())


def failed(tick: int, error: RetickError) -> Finding:
    return Finding(tick=tick, cause="unknown", notes=(f"it could not be localised: {error}",))
