"""Compares two logs or checkpoints: the first tick at which they part, and how."""

import bisect
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from retick import Engine, RetickError
from retick._arguments import whole
from retick._files import FilePath
from retick_replay._blame import Blame, Witness, system_digests, unshared
from retick_replay._compare import Comparison, Difference
from retick_replay._identity import SETTINGS, schema_changes
from retick_replay._opening import open_file
from retick_replay._player import MismatchError, Player

_SHOWN_COMMANDS = 8


@dataclass(frozen=True, kw_only=True)
class Diff:
    """How two files compare."""

    result: Literal["identical", "divergent", "length_divergence"]
    tick: int | None = None
    """The first tick at which they differ."""
    ticks_a: tuple[int, int] = (0, 0)
    """The first and last tick that the file holds."""
    ticks_b: tuple[int, int] = (0, 0)
    differences: tuple[Difference, ...] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    """How many differences there are in all, by type and field."""
    notes: tuple[str, ...] = ()
    """How the programs, the settings and that tick's commands differ."""


def diff(
    a: FilePath,
    b: FilePath,
    *,
    limit: int = 16,
    backend: str = "auto",
    threads: int | None = None,
    isa: str | None = None,
    memory_limit: int | None = None,
) -> Diff:
    """Compare two logs over the ticks that both hold, a log with a checkpoint at its tick, or two
    checkpoints. `limit` bounds `differences`. A log whose name ends in .partial may be cut short.
    """
    limit = whole("limit", limit)
    options: dict[str, Any] = {"backend": backend, "threads": threads, "isa": isa}
    options["memory_limit"] = memory_limit
    with ExitStack() as stack:
        left, right = (open_file(path, stack, options) for path in (a, b))
        spans = _span(left), _span(right)
        start, end = max(spans[0][0], spans[1][0]), min(spans[0][1], spans[1][1])
        if start > end and (isinstance(left, Player) or isinstance(right, Player)):
            held = [f"tick {x}" if x == y else f"ticks {x} to {y}" for x, y in spans]
            raise RetickError(
                f"{os.fspath(a)} holds {held[0]} and {os.fspath(b)} {held[1]}; "
                "give files that have a tick in common"
            )
        if isinstance(left, Player) and isinstance(right, Player):
            found = _diff_logs(left, right, start, end, limit)
        else:
            notes = seek_all({"A": left, "B": right}, start)
            found = diff_states(_engine(left), _engine(right), limit, notes)
        notes = [*program_changes(_engine(left), _engine(right), "A", "B"), *found.notes]
        return replace(found, ticks_a=spans[0], ticks_b=spans[1], notes=tuple(notes))


def diff_states(a: Engine, b: Engine, limit: int, notes: Sequence[str] = ()) -> Diff:
    if a.state_hash() == b.state_hash():
        return Diff(result="identical", notes=tuple(notes))
    found = Comparison(a, b, limit)
    if not found.counts:
        notes = [*notes, "no value differs: the schemas do, or when pending events were sent"]
    return Diff(
        result="divergent",
        tick=min(a.tick, b.tick),
        differences=found.differences,
        counts=dict(found.counts),
        notes=tuple(notes),
    )


def diff_tick(a: Witness, b: Engine, theirs: Witness | None, limit: int) -> Diff:
    """Compare two engines that have just run the tick that `a` witnessed, and lay the blame.

    Without `theirs`, both had the same commands.
    """
    found = diff_states(a.engine, b, limit)
    commands = {}
    if theirs is not None:
        commands["A"] = unshared(a.commands, theirs.commands)
        commands["B"] = unshared(theirs.commands, a.commands)
    notes = [
        f"only {side} has the {'input' if each.verb == 'feed' else 'command'}: {each.text}"
        for side, own in commands.items()
        for each in own[:_SHOWN_COMMANDS]
    ]
    blame = Blame(a.engine, b, a.tick, a.entities_before, commands)
    differences = tuple(map(blame.attribute, found.differences))
    return replace(found, tick=a.tick + 1, differences=differences, notes=(*notes, *found.notes))


def program_changes(a: Engine, b: Engine, here: str, there: str) -> list[str]:
    """A sentence for each setting, type and system that two engines do not share."""
    notes = []
    for name in SETTINGS:
        ours, theirs = getattr(a.config, name), getattr(b.config, name)
        if ours != theirs:
            notes.append(f"{name} is {ours} in {here}, and {theirs} in {there}")
    if a.config.math != b.config.math:
        return notes
    notes += schema_changes(a, b, f"in {here}", f"in {there}")
    left, right = system_digests(a), system_digests(b)
    for name in left | right:
        if name not in left or name not in right:
            notes.append(f"only {here if name in left else there} has the system '{name}'")
        elif left[name] != right[name]:
            notes.append(f"the code or period of system '{name}' differs")
    if [name for name in left if name in right] != [name for name in right if name in left]:
        notes.append("the systems run in another order")
    return notes


def _engine(side: Engine | Player) -> Engine:
    return side.engine if isinstance(side, Player) else side


def _span(side: Engine | Player) -> tuple[int, int]:
    return (side.first_tick, side.last_tick) if isinstance(side, Player) else (side.tick,) * 2


def _unfaithful(name: str, tick: int) -> str:
    return (
        f"{name} does not play as it was recorded at tick {tick}, so something that it does not "
        "hold changed that run"
    )


def seek_all(sides: Mapping[str, Engine | Player], tick: int) -> list[str]:
    """Bring each log to a tick, and return a note for each that does not play as recorded."""
    notes = []
    for name, side in sides.items():
        if isinstance(side, Player) and side.tick != tick:
            try:
                side.seek(tick)
            except MismatchError as error:
                notes.append(_unfaithful(name, error.tick))
                while side.tick < tick:
                    with suppress(MismatchError):
                        side.step(tick - side.tick)
    return notes


def step_all(sides: Mapping[str, Player]) -> list[str]:
    """Play one tick of each, and return a note for each that fails or is not as recorded."""
    notes = []
    for name, player in sides.items():
        try:
            player.step()
        except MismatchError as error:
            notes.append(_unfaithful(name, error.tick))
        except RetickError as error:
            if not player.engine.failed:
                raise
            notes.append(f"{name} ends with a failure: {error}")
    return notes


def recorded_hashes(player: Player, end: int) -> Iterator[int]:
    """What the log holds for each tick from here on, whether or not it plays the same."""
    yield player._info().recorded_hash
    for hashes, recorded in player._slices(end - player.tick):
        yield from hashes[:-1]
        yield recorded


def _diff_logs(a: Player, b: Player, start: int, end: int, limit: int) -> Diff:
    sides = {"A": a, "B": b}
    notes = seek_all(sides, start)
    pairs = zip(recorded_hashes(a, end), recorded_hashes(b, end), strict=True)
    tick = next((tick for tick, (x, y) in enumerate(pairs, start) if x != y), None)
    if tick is None and a.last_tick != b.last_tick:
        return Diff(result="length_divergence", tick=end + 1, notes=tuple(notes))
    if tick == start:
        notes = seek_all(sides, start)
        found = diff_states(a.engine, b.engine, limit, notes)
        return replace(found, result="divergent", tick=tick)

    # With every hash alike, what is left is the commands after the last tick, and a failed tick.
    notes = seek_all(sides, end if tick is None else tick - 1)
    witnesses = Witness(a.engine), Witness(b.engine)  # They must outlive the last step.
    notes += step_all(sides)
    ends = [(side.engine.failed, side.engine.state_hash()) for side in (a, b)]
    if tick is None and ends[0] == ends[1]:
        return Diff(result="identical", notes=tuple(notes))
    if tick is not None and ends[0] == ends[1]:
        return _diff_keyframes(a, b, range(tick, end + 1), limit, notes)
    found = diff_tick(witnesses[0], b.engine, witnesses[1], limit)
    return replace(found, result="divergent", notes=(*notes, *found.notes))


def first_as_recorded(players: Sequence[Player], ticks: range) -> int | None:
    """Seek each to the first of the ticks at which all are as recorded, if there is one."""

    def is_as_recorded(tick: int) -> bool:
        try:
            for player in players:
                player.seek(tick)
        except MismatchError:
            return False
        return True

    later = ticks.start + bisect.bisect_left(ticks, True, key=is_as_recorded)
    return later if later in ticks and is_as_recorded(later) else None


def _diff_keyframes(a: Player, b: Player, ticks: range, limit: int, notes: list[str]) -> Diff:
    """For runs that parted where their logs play alike: only a later keyframe holds the damage."""
    if (later := first_as_recorded([a, b], ticks)) is None:
        notes.append("no later keyframe holds the values")
        return Diff(result="divergent", tick=ticks.start, notes=tuple(notes))
    notes.append(f"the values are those of the keyframe at tick {later}")
    found = diff_states(a.engine, b.engine, limit, notes)
    return replace(found, result="divergent", tick=ticks.start)
