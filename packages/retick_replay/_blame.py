"""Says which system or command a difference is likely to have come from."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick import Engine, System
from retick._core import callback, text
from retick._errors import printable
from retick._ffi import ffi, lib
from retick._schema import Kind
from retick.script._plan import Instruction, Opcode, Plan, UseKind
from retick_replay._compare import Difference
from retick_replay._state import Ids, live_ids, plain

_VERBS = {
    getattr(lib, f"RTK_{verb.upper()}"): verb
    for verb in ("spawn", "despawn", "add", "remove", "write", "feed", "reseed", "stop")
}
_SHOWN_SCALARS = 4


@dataclass(frozen=True)
class Command:
    """What a host did. Two are equal if they would have the same effect."""

    verb: str
    text: str
    types: tuple[str, ...]
    fields: tuple[str, ...]
    entities: bytes
    values_digest: bytes

    def sets(self, difference: Difference) -> bool:
        if self.verb == "call":
            return difference.kind != "world"  # What a module writes is its own affair.
        if difference.kind == "world":
            return (difference.field, self.verb) in (("seed", "reseed"), ("stopped", "stop"))
        named = np.frombuffer(self.entities, np.uint64)
        if difference.entity is not None and len(named) and difference.entity not in named:
            return False
        if difference.type is None:
            return self.verb in ("spawn", "despawn")
        is_field = self.verb != "write" or difference.field in self.fields
        return difference.type in self.types and is_field


class Witness:
    """Keeps what `blame` needs of an engine's next tick. It lives as long as the engine plays."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.tick = engine, engine.tick
        self.commands: list[Command] = []
        self.entities_before = live_ids(engine)
        self._types = {stored.id: stored for stored in engine._program.types.values()}
        observer = ffi.new("rtk_observer *", lib.rtk_observer_default())
        observer.command = lib.observe_command
        observer.user = self._handle = ffi.new_handle(self)
        with engine._core as pointer:
            engine._core.check(lib.rtk_engine_attach(pointer, observer))

    def note(self, command: Any) -> None:
        if command.kind == lib.RTK_CALL:
            self.commands.append(_call(command.call))
            return
        verb, count = _VERBS[command.kind], command.count
        types = [self._types[command.types[n]] for n in range(command.type_count)]
        has_rows = verb == "write" and types[0].kind is Kind.COMPONENT
        names_entities = count and (has_rows or verb in ("despawn", "add", "remove"))
        entities = ffi.buffer(command.entities, 8 * count)[:] if names_entities else b""
        digest, fields, shown = hashlib.sha256(b"%d" % count), [], []
        for values in (command.values[n] for n in range(command.value_count * bool(count))):
            field = self._types[values.type].fields[values.field]
            rows = _rows(values, field.length * field.width * field.scalar.dtype.itemsize, count)
            digest.update(rows.tobytes())
            first = rows[0].view(field.scalar.dtype).reshape(field.shape)
            is_short = len(rows) == 1 and first.size <= _SHOWN_SCALARS
            fields.append(field.name)
            shown.append(f"{field.name}={plain(first, field.scalar) if is_short else '...'}")
        names = tuple(stored.name for stored in types)
        words = [verb, "+".join(names) + (f"({', '.join(shown)})" if shown else "")]
        if verb == "feed":
            words.append(f"from player {command.player}")
        elif verb == "reseed":
            words.append(str(command.seed))
        elif entities and count == 1:
            words.append(f"of entity {command.entities[0]}")
        elif entities or verb == "spawn":
            words.append(f"x {count}")
        said = " ".join(filter(None, words))
        self.commands.append(Command(verb, said, names, tuple(fields), entities, digest.digest()))


@callback(gives_status=False)
def observe_command(user: Any, _: Any, command: Any) -> None:
    ffi.from_handle(user).note(command)


def _call(call: Any) -> Command:
    digest = hashlib.sha256()
    for argument in (call.arguments[n] for n in range(call.argument_count)):
        data = ffi.buffer(argument.data, argument.size)[:] if argument.size else b""
        digest.update(b"%d:" % len(data) + data)
    name = printable(f"{text(call.module)}.{text(call.operation)}")
    return Command("call", f"call {name}", (), (), b"", digest.digest())


def _rows(values: Any, row_size: int, count: int) -> NDArray[np.uint8]:
    """The bytes of each row of an `rtk_values`, or of one if all are the same."""
    count = count if values.stride else 1
    data = ffi.buffer(values.data, values.stride * (count - 1) + row_size)
    rows = np.ndarray((count, row_size), np.uint8, data, strides=(values.stride, 1))
    return rows[:1].copy() if (rows == rows[0]).all() else rows


def unshared(ours: Sequence[Command], theirs: Sequence[Command]) -> list[Command]:
    """The commands of `ours` that `theirs` lacks, or has at another place."""
    pairs = enumerate(ours)
    return [each for each in ours if each not in theirs] or [
        each for place, each in pairs if place >= len(theirs) or each != theirs[place]
    ]


def system_digests(engine: Engine) -> dict[str, tuple[int, int]]:
    """Each system's digest and period, by name."""
    described, digests = ffi.new("rtk_system_description *"), {}
    with engine._core as pointer:
        for number, system in enumerate(engine._program.systems):
            engine._core.check(lib.rtk_system_describe(pointer, number, described))
            digests[printable(system.name)] = (described.digest, described.every)
    return digests


class Blame:
    """Knows what the systems of two engines can write. Both must have come from files."""

    def __init__(
        self, a: Engine, b: Engine, tick: int, before: Ids, commands: Mapping[str, list[Command]]
    ) -> None:
        self._engines, self._tick, self._before, self._commands = (a, b), tick, before, commands
        ours, theirs = system_digests(a), system_digests(b)
        self._changed = {name for name in ours | theirs if ours.get(name) != theirs.get(name)}

    def attribute(self, difference: Difference) -> Difference:
        writers = [name for engine in self._engines for name in self._writers(engine, difference)]
        suspects = [name for name in writers if name in self._changed] or writers
        is_new = difference.entity is not None and difference.entity not in self._before
        setters = [
            f"{command.text} in {side}"
            for side, commands in self._commands.items()
            for command in commands
            if command.sets(difference)
            and (command.verb != "spawn" or is_new or difference.entity is None)
        ]
        return replace(
            difference,
            system=suspects[-1] if suspects else None,
            command=setters[-1] if setters else None,
        )

    def places(self, name: str, difference: Difference) -> list[tuple[str, int]]:
        """The file and line of each instruction of a script that can write it."""
        return [
            (step.file, step.line)
            for engine in self._engines
            for system, plan in engine._program.plans
            if system.name == name
            for step in self._writes(engine, plan, difference)
        ]

    def _writers(self, engine: Engine, difference: Difference) -> Iterator[str]:
        program = engine._program
        plans, writes = dict(program.plans), ffi.new("bool *")
        stored = program.types.get(difference.type or "")
        for number, system in enumerate(program.systems):
            if self._tick % system.every:
                continue
            if isinstance(system, System):
                can_write = bool(self._writes(engine, plans[system], difference))
            else:
                writes[0] = False
                if stored and difference.field:
                    with engine._core as pointer:
                        lib.rtk_system_uses(pointer, number, stored.id, writes)
                can_write = writes[0]
            if can_write:
                yield printable(system.name)

    def _writes(self, engine: Engine, plan: Plan, difference: Difference) -> list[Instruction]:
        def having(*opcodes: Opcode) -> list[Instruction]:
            return [step for step in plan.instructions if step.opcode in opcodes]

        stored = engine._program.types.get(difference.type or "")
        is_new = difference.entity is not None and difference.entity not in self._before
        if difference.kind == "world":
            return having(Opcode.STOP) if difference.field == "stopped" else []
        if difference.kind == "entity":
            return having(Opcode.SPAWN if is_new else Opcode.DESPAWN)
        if stored is None:
            return having(Opcode.SPAWN, Opcode.DESPAWN)
        whole = {Opcode.ADD, Opcode.EMIT_TO, Opcode.EMIT_ALL}
        whole |= {Opcode.SPAWN} if is_new else set()
        whole |= {Opcode.REMOVE} if difference.field is None else set()
        columns = next(
            (
                range(field.first_column, field.first_column + field.width)
                for field in stored.fields
                if field.name == difference.field
            ),
            range(0),
        )
        found = []
        for step in plan.instructions:
            if step.opcode in whole:
                if any(plan.uses[use].name == stored.name for use in step.immediates):
                    found.append(step)
            elif step.opcode in (Opcode.WRITE, Opcode.TOTAL, Opcode.DEPOSIT):
                use = plan.uses[step.immediates[0]]
                is_field = use.name == stored.name and step.immediates[1] in columns
                is_own = use.kind is UseKind.OWN and difference.entity is not None
                if is_field and (not is_own or _runs_for(engine, plan, difference.entity)):
                    found.append(step)
        return found


def _runs_for(engine: Engine, plan: Plan, entity: int | None) -> bool:
    with engine._core as pointer:
        return all(
            lib.rtk_world_has(pointer, entity, engine._program.types[printable(use.name)].id)
            == (use.kind is not UseKind.WITHOUT)
            for use in plan.uses
            if use.kind in (UseKind.OWN, UseKind.WITH, UseKind.WITHOUT)
        )
