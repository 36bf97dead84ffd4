"""Host values on their way into a world: their forms, their checks, and the commands for them."""

import enum
import functools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick._arguments import MAX_U32, advice, shown, whole
from retick._declare import declaration_of
from retick._errors import RetickError
from retick._ffi import ffi, lib
from retick._program import Program, Stored, pointer_to
from retick._schema import Field, Kind, Scalar, to_raw

# Scalars converted at a time, so that the temporaries of a huge array stay in the cache.
_CHUNK = 1 << 16


@dataclass(frozen=True, eq=False)
class Columns:
    """Values for some fields of a declared type."""

    cls: type
    fields: Mapping[str, object]


def columns(cls: type, /, **fields: object) -> Columns:
    """A component for `spawn` or `add`, each field given once for all rows or once per row.

    It does what `cls(**fields)` does, but a type checker accepts arrays for scalar fields too.
    """
    declared = declaration_of(cls)
    if declared is None:
        raise RetickError(f"columns() got {shown(cls)}; give a class declared with @rt.component")
    for name in fields:
        if name not in declared.annotations:
            hint = advice(name, declared.annotations)
            raise RetickError(f"{declared.name} has no field {name!r}; {hint}")
    return Columns(cls, fields)


def as_columns(value: object, by: str) -> Columns:
    """The fields of an instance of a declared type. The class itself stands for its defaults."""
    if isinstance(value, Columns):
        return value
    if declaration_of(type(value)):
        return Columns(type(value), vars(value))
    if isinstance(value, type) and declaration_of(value):
        return Columns(value, {})
    raise RetickError(
        f"{by} got {shown(value)}; give an instance of a declared type, such as "
        "Ball(position=(0, 0)), or rt.columns(Ball, ...)"
    )


def entity_ids(entities: object) -> NDArray[np.uint64]:
    """One id or a sequence of them, as a flat array."""
    try:
        ids = to_raw(entities, Scalar.ENTITY)
    except RetickError as error:
        raise RetickError(f"entities: {error}") from None
    # A mask would pass for ids 0 and 1, and a float may have lost an id's low bits.
    if ids.size and np.asarray(_first(entities)).dtype.kind in "bf":
        raise RetickError(
            f"entities is {shown(entities)}; give integer ids, such as those from spawn() "
            "(for a mask, ids[mask])"
        )
    if ids.ndim > 1:
        raise RetickError(f"entities has shape {ids.shape}; give one id, or a flat array of them")
    return np.require(ids.reshape(-1), requirements=["C", "A"])


def _first(values: object) -> object:
    return values[0] if isinstance(values, list | tuple) else values


def checked(owner: str, field: Field, value: object, rows: tuple[int, ...]) -> NDArray[Any]:
    """A field's value as it is stored, of shape `field.shape` or `rows + field.shape`.

    NumPy's broadcasting would let `[1, 2]` mean a vector or a number for each of two rows; here
    only the number of axes decides.
    """
    try:
        raw = _converted(value, field.scalar)
    except RetickError as error:
        raise RetickError(f"{owner}.{field.name}: {error}") from None
    if raw.ndim < len(field.shape) and _fills(field, raw):
        raw = np.broadcast_to(raw, field.shape)
    if raw.shape not in (field.shape, rows + field.shape):
        fix = f"shape {field.shape}" if field.shape else "one value"
        if rows:
            fix += f" for all alike, or shape {rows + field.shape} for each its own"
        got = f"has shape {raw.shape}" if raw.ndim else f"is the lone value {shown(value)}"
        raise RetickError(f"{owner}.{field.name} {got}; give {fix}")
    if field.enum is not None:
        _check_members(f"{owner}.{field.name}", field.enum, raw)
    return raw


def _fills(field: Field, raw: NDArray[Any]) -> bool:
    """Whether a value is one element for a whole array, or a vector's default written as `0`."""
    if field.is_array:
        return raw.shape in ((), field.shape[1:])
    return field.default is not None and bool(np.all(field.default == raw))


def _converted(value: object, scalar: Scalar) -> NDArray[Any]:
    if isinstance(value, np.ndarray) and value.size > _CHUNK:
        is_stored_as_is = value.dtype == scalar.dtype and scalar is not Scalar.FX
        if not is_stored_as_is:
            raw = np.empty_like(value, scalar.dtype, subok=False)
            rows = max(1, _CHUNK * len(value) // value.size)
            try:
                for start in range(0, len(value), rows):
                    raw[start : start + rows] = to_raw(value[start : start + rows], scalar)
            except RetickError:
                pass  # The whole array gives the same error, with the right index.
            else:
                return raw
    return to_raw(value, scalar)


def _check_members(title: str, members: type[enum.IntEnum], raw: NDArray[Any]) -> None:
    values = [int(member) for member in members.__members__.values()]
    if issubclass(members, enum.Flag):
        strangers = raw.astype(np.int64) & ~functools.reduce(operator.or_, values, 0) != 0
    else:
        strangers = ~np.isin(raw, values)
    if strangers.any():
        known = ", ".join(f"{name} ({int(m)})" for name, m in members.__members__.items())
        raise RetickError(
            f"{title}: {raw[strangers].flat[0]} is no {members.__name__}; choose from {known}"
        )


class Command:
    """An `rtk_command`, with everything that it points to."""

    def __init__(self, kind: int, count: int = 0, entities: NDArray[Any] | None = None) -> None:
        self.struct = ffi.new("rtk_command *", lib.rtk_command_default())
        self.struct.kind = kind
        self.struct.count = count if entities is None else len(entities)
        self.struct.entities = self._entities = pointer_to(entities, "rtk_entity[]")
        self._types: list[int | None] = []
        self._values: list[tuple[int | None, int, Any, int]] = []

    def include(self, stored: Stored, fields: Mapping[str, object], rows: tuple[int, ...]) -> None:
        """Add a type, with values for `rows`: none, a count of entities, or a grid's shape."""
        if stored.id in self._types:
            raise RetickError(f"{stored.name} is given twice; give each type once")
        self._types.append(stored.id)
        for name, value in fields.items():
            index = stored.index(name)
            field = stored.fields[index]
            raw = checked(stored.name, field, value, rows)
            stride = 0
            if raw.ndim > len(field.shape):
                stride = field.length * field.width * raw.itemsize
                # A grid is indexed [x, y] here, and stored with x varying fastest.
                raw = raw.transpose(*reversed(range(len(rows))), *range(len(rows), raw.ndim))
            data = pointer_to(np.require(raw, requirements=["C", "A"]))
            self._values.append((stored.id, index, data, stride))

    def include_whole(
        self, program: Program, value: object, kind: Kind, rows: tuple[int, ...], by: str
    ) -> None:
        """Add an instance of a declared type, in which a field that is left out has its default."""
        given = as_columns(value, by)
        stored = program.register(given.cls, kind, by=by)
        for field in stored.fields:
            if field.default is None and field.name not in given.fields:
                raise RetickError(
                    f"{stored.name}.{field.name} has no default; pass {field.name}=..."
                )
        self.include(stored, given.fields, rows)

    def finished(self) -> Any:
        """The struct, which is valid while this object lives."""
        self._arrays = ffi.new("rtk_type[]", self._types), ffi.new("rtk_values[]", self._values)
        self.struct.types, self.struct.values = self._arrays
        self.struct.type_count, self.struct.value_count = len(self._types), len(self._values)
        return self.struct

    def submit(self, program: Program) -> None:
        program.core.check(lib.rtk_world_submit(program.core.pointer, self.finished()))


def input_commands(program: Program, inputs: object, worlds: int | None = None) -> list[Command]:
    """The commands that feed a list of inputs from player 0, or a mapping of players to lists.

    For a batch of `worlds`, a field may have a value for each.
    """
    rows = () if worlds is None else (worlds,)
    commands = []
    for player, theirs in inputs.items() if isinstance(inputs, Mapping) else [(0, inputs)]:
        if not isinstance(theirs, Sequence) or isinstance(theirs, str):
            raise RetickError(
                f"inputs holds {shown(theirs)}; give a list such as [Wind(...)], "
                "or a dict of such lists by player number"
            )
        number = whole("a player in inputs", player, 0, MAX_U32 // 2)
        for value in theirs:
            command = Command(lib.RTK_FEED, 1)
            command.struct.player = number
            command.include_whole(program, value, Kind.INPUT, rows, "inputs")
            commands.append(command)
    return commands
