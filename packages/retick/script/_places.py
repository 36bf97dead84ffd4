"""Places that hold values: locals, local arrays and rows of the world; and assigning to them."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Hashable, Mapping
from typing import NoReturn

from retick._errors import ScriptError
from retick._schema import Field
from retick.script._numbers import adapts, coerce, is_open, mismatch, scalar, spelling, type_of
from retick.script._plan import MAX_ARRAY_ELEMENTS, Opcode, Type, Use
from retick.script._sequences import element_at, elements, item, length_of, read, vector
from retick.script._state import State, rank
from retick.script._tree import INTEGERS, REALS, Local, Node, constant
from retick.script._values import (
    Array,
    Constant,
    Group,
    Guess,
    Listing,
    Literal,
    Number,
    Slot,
    Value,
    Vec,
    describe,
)

Refusal = tuple[str, str]

# A constant with more scalars than this is referred to, and never copied into variables.
_LARGEST_COPY = 16


def local(state: State, type: Type, title: str, guesses: tuple[Guess, ...] = ()) -> Slot:
    """A new scalar variable."""
    cell = Local(type)
    load, store = functools.partial(state.get, cell), functools.partial(state.set, cell)
    return Slot(type, title, load, store, guesses, is_local=True)


def element(width: int, lane: Callable[[int], Value]) -> Value:
    """A scalar or a vector, from its lanes."""
    return lane(0) if width == 1 else Vec(tuple(map(lane, range(width))))


def local_record(state: State, cls: type) -> Group:
    """A new variable for an instance of a declared type."""

    def place(field: Field) -> Value:
        title = f"{cls.__name__}.{field.name}"
        return element(field.width, lambda _: local(state, Type(field.scalar), title))

    fields = state.layout(cls).fields
    return Group(
        tuple(
            Group(tuple(place(field) for _ in range(field.length)))
            if field.is_array
            else place(field)
            for field in fields
        ),
        cls,
    )


def _scalar_count(state: State, value: Value) -> float:
    """How many scalars a copy of the value takes; infinity if it cannot be copied."""
    if isinstance(value, Literal | Number | Slot | Vec):
        return 1
    if isinstance(value, Group) and not value.shared:
        return 1 if value.is_record else sum(_scalar_count(state, part) for part in value.items)
    length = length_of(state, value) if isinstance(value, Constant) else None
    if length is None or length > _LARGEST_COPY:
        return math.inf
    count = sum(_scalar_count(state, item(state, value, n)) for n in range(length))
    return count if count <= _LARGEST_COPY else math.inf


def can_copy(state: State, value: Value) -> bool:
    """Whether a variable can hold the value."""
    return _scalar_count(state, value) < math.inf


def variable_for(
    state: State, value: Value, title: str, key: Hashable, *, widens: bool = False
) -> Value:
    """A new variable of the value's type. With `widens`, a real given later makes it a real."""
    if isinstance(value, Vec):
        return Vec(tuple(local(state, state.real, title) for _ in value.lanes))
    if isinstance(value, Literal | Number):
        type = type_of(state, value)
        guesses: tuple[Guess, ...] = ()
        if adapts(value):
            type, guesses = state.guess(key, type)
        elif widens and type in INTEGERS and state.hints.get(key, (type,))[0] in REALS:
            type = state.hints[key][0]
        return dataclasses.replace(local(state, type, title, guesses), widens=widens and key)
    if isinstance(value, Group) and value.cls and value.is_record:
        return local_record(state, value.cls)
    cls = value.cls if isinstance(value, Group) else None
    if isinstance(value, Constant) and hasattr(value.rows[0], "_fields"):
        cls = value.rows[0].__class__
    parts = enumerate(elements(state, value))
    return Group(
        tuple(variable_for(state, v, title, (key, n), widens=widens) for n, v in parts), cls
    )


def local_array(state: State, length: int, pattern: Value, fill: Value | None) -> Array:
    """A new array whose elements are like the variable `pattern`."""
    if not 0 < length <= MAX_ARRAY_ELEMENTS:
        state.fail(f"an array cannot have {length} elements", f"use 1 to {MAX_ARRAY_ELEMENTS}")
    if fill is not None:
        assign(state, pattern, fill)

    def allocate(slot: Slot) -> Callable[[Node, bool], Slot]:
        initial = constant(slot.type, 0) if fill is None else slot.load()
        array = state.emit(Opcode.ARRAY, slot.type, [length], [initial])
        return lambda index, valid: dataclasses.replace(
            slot,
            load=lambda: state.emit(Opcode.GET, slot.type, (), [array, index], in_range=valid),
            store=lambda new: state.emit(Opcode.PUT, operands=[array, index, new]),
        )

    arrays = {id(slot): allocate(slot) for slot in slots(pattern)}
    return Array(length, lambda i, valid: _map(pattern, lambda slot: arrays[id(slot)](i, valid)))


def array_from(state: State, source: Value, title: str, pattern: Value | None = None) -> Array:
    """A new local array that holds a copy of a sequence."""
    length = length_of(state, source)
    if not length:
        state.fail(
            f"an array cannot be made from {describe(source) if length is None else 'nothing'}",
            "arrays never grow: make one as [0] * n, and keep a count of the elements in use",
        )
    first = read(item(state, source, 0))
    if not can_copy(state, first):
        state.fail(
            f"an array's elements cannot be {describe(first)}",
            "use numbers, vectors or tuples; for two dimensions, index with y * width + x",
        )
    pattern = pattern or variable_for(state, first, f"an element of {title}", state.key(title))
    uniform = isinstance(source, Listing) and len(source.items) == 1
    array = local_array(state, length, pattern, first if uniform else None)
    if not uniform:
        assign(state, array, source)
    return array


def slots(place: Value) -> list[Slot]:
    """The scalars of a variable."""
    if isinstance(place, Vec | Group):
        parts = place.lanes if isinstance(place, Vec) else place.items
        return [slot for part in parts for slot in slots(part)]
    return [place] if isinstance(place, Slot) else []


def _map(place: Value, change: Callable[[Slot], Slot]) -> Value:
    match place:
        case Slot():
            return change(place)
        case Vec():
            return Vec(tuple(_map(lane, change) for lane in place.lanes))
        case Group():
            return dataclasses.replace(place, items=tuple(_map(v, change) for v in place.items))
        case Array(length, at):
            return Array(length, lambda index, valid: _map(at(index, valid), change))
    return place


def read_only(state: State, place: Value, refusal: Refusal) -> Value:
    """The same place, which fails with the refusal when it is assigned."""

    def refuse(_: Node) -> NoReturn:
        state.fail(*refusal)

    return _map(place, lambda slot: dataclasses.replace(slot, store=refuse))


def row(
    state: State,
    cls: type,
    use: Use,
    found: Node | None,
    refusal: Refusal | None,
    extras: Mapping[str, Value] | None = None,
) -> Value:
    """A row of the world. `found` is None for the system's own."""

    def at(field: Field, index: Node | None, valid: bool) -> Value:
        def lane(number: int) -> Slot:
            type, column = Type(field.scalar), (use, field.first_column + number, field.length)
            return Slot(
                type,
                f"{cls.__name__}.{field.name}",
                lambda: state.emit(Opcode.READ, type, column, [found, index], in_range=valid),
                lambda new: state.emit(Opcode.WRITE, Type.VOID, column, [found, index, new]),
            )

        return element(field.width, lane)

    items = tuple(
        Array(field.length, functools.partial(at, field))
        if field.is_array
        else at(field, None, True)
        for field in state.layout(cls).fields
    )
    stamp = None if found is None else state.rows_assigned.get(cls, 0)
    place = Group(items, cls, True, extras or {}, stamp)
    return place if refusal is None else read_only(state, place, refusal)


def snapshot(state: State, value: Value) -> Value:
    """A copy that later assignments cannot change, even of a row or an array."""
    if isinstance(value, Array):
        return array_from(state, value, "a copy")
    if isinstance(value, Group) and value.cls and value.is_record:
        copy = local_record(state, value.cls)
        assign(state, copy, value)
        return read(copy)
    return value


def assign(state: State, place: Value, value: Value) -> None:
    """Stores a value, which has been read, in a place."""
    if isinstance(place, Slot):
        _assign_scalar(state, place, value)
    elif isinstance(place, Vec):
        for lane, new in zip(
            place.lanes, vector(state, value, len(place.lanes)).lanes, strict=True
        ):
            assign(state, lane, new)
    elif isinstance(place, Group) and place.is_record:
        _assign_record(state, place, value)
    elif isinstance(place, Group | Array):
        _assign_sequence(state, place, value)
    else:
        state.fail(
            f"this is {describe(place)}, which cannot be assigned",
            "keep values that change in a local, a component or a resource",
        )


def _assign_record(state: State, place: Group, value: Value) -> None:
    if not isinstance(value, Group) or value.cls is not place.cls:
        title = describe(place)
        state.fail(f"{title} is needed here, not {describe(value)}", f"write {title}(field=...)")
    assigned = state.rows_assigned.get(place.cls, 0)
    if value.stamp is not None and value.stamp < assigned:
        # In Python the name would still hold the old object; here it shows what replaced it.
        state.fail(
            f"this {describe(value)} is a reference, and its row may have been replaced since",
            "keep its values with copy.copy(...), or swap at once: a[i], a[j] = a[j], a[i]",
        )
    for part, new in zip(place.items, elements(state, value), strict=True):
        fills = isinstance(part, Group | Array) and isinstance(new, Literal | Number)
        assign(state, part, Listing((new,), length_of(state, part) or 1) if fills else new)
    if place.shared:
        state.rows_assigned[place.cls] = assigned + 1


def _assign_sequence(state: State, place: Group | Array, value: Value) -> None:
    length, given = length_of(state, place) or 0, length_of(state, value)
    if given != length:
        state.fail(
            f"{length} elements are needed here, not {describe(value) if given is None else given}",
            f"give {length}, as in [0] * {length}",
        )
    if isinstance(place, Array) and (
        isinstance(value, Array | Constant) or (isinstance(value, Listing) and value.times > 1)
    ):
        with state.counting(length) as index:
            assign(state, place.at(index, True), read(element_at(state, value, index, True)))
        return
    for position, new in enumerate(elements(state, value)):
        assign(state, item(state, place, position), new)


def _assign_scalar(state: State, slot: Slot, value: Value) -> None:
    if slot.is_local and isinstance(value, Vec | Group):
        state.fail(
            f"{slot.title} is {describe(slot)}, but is given {describe(value)}",
            "give it a first value of that type, or use another name",
        )
    value = scalar(state, value)
    given, guessing = type_of(state, value), is_open(slot.guesses)
    if guessing and given is not Type.BOOL:
        keys = [guess.key for guess in slot.guesses]
        if adapts(value):
            if rank(given) > rank(slot.type):
                state.retype(keys, given, final=False)
        elif given is slot.type:
            for guess in slot.guesses:
                guess.open = False
        elif given in REALS or slot.type not in REALS:
            state.retype(keys, given, final=True)
    if slot.widens and slot.type in INTEGERS and given in REALS:
        state.retype([slot.widens], given, final=True)
    if slot.is_local and slot.type in INTEGERS and given in REALS and isinstance(value, Number):
        also = f", or annotate its first assignment as {spelling(given)}"
        mismatch(state, given, slot.type, slot.title, also)
    try:
        node = coerce(state, value, slot.type, target=slot.title, final=not guessing)
    except ScriptError as error:
        if not (guessing and isinstance(value, Literal)):
            raise
        # A later use may yet show that the slot has a type which holds this literal.
        state.postponed = state.postponed or error
        node = constant(slot.type, 0)
    slot.store(node)
