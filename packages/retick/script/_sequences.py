"""Reading values that have parts: vectors, tuples, arrays and constant tables."""

from __future__ import annotations

import dataclasses

from retick.script import _constants
from retick.script._numbers import check_index, coerce, integer, narrow, scalar, unify
from retick.script._plan import MAX_INSTRUCTIONS, Opcode, Type
from retick.script._state import State
from retick.script._tree import Node, TooLarge, constant
from retick.script._values import (
    Array,
    Constant,
    Group,
    Listing,
    Literal,
    Number,
    Shape,
    Slot,
    Value,
    Vec,
    describe,
)


def read(value: Value) -> Value:
    """The value that a place has now. Rows and arrays stay references."""
    match value:
        case Slot():
            return Number(value.load(), value.guesses, value.known)
        case Vec():
            return Vec(tuple(map(read, value.lanes)))
        case Group(shared=False):
            return dataclasses.replace(value, items=tuple(map(read, value.items)))
    return value


def length_of(state: State, value: Value) -> int | None:
    """The length of a fixed sequence; None for anything else."""
    match value:
        case Vec():
            return len(value.lanes)
        case Group() if not value.is_record:
            return len(value.items)
        case Array():
            return value.length
        case Listing():
            return len(value.items) * value.times
        case Constant():
            return _constants.length(state, value)
    return None


def sized(state: State, value: Value) -> int:
    """The length of what must be a fixed sequence."""
    length = length_of(state, value)
    if length is None:
        state.fail(
            f"a vector, tuple or array is needed here, not {describe(value)}",
            "give one; to count what a loop would visit, write sum(1 for _ in ...)",
        )
    return length


def item(state: State, value: Value, position: int) -> Value:
    """The part at a valid position, not yet read."""
    match value:
        case Vec():
            return value.lanes[position]
        case Group() | Listing():
            return value.items[position % len(value.items)]
        case Array():
            return value.at(constant(Type.I32, position), True)
        case Shape():
            return Number(Node(Opcode.EXTENT, Type.I32, (value.use, position), place=state.place))
    assert isinstance(value, Constant)
    return _constants.item(state, value, position)


def elements(state: State, value: Value) -> list[Value]:
    """Reads every element of a sequence, or every field of an instance."""
    count = len(value.items) if isinstance(value, Group) else sized(state, value)
    if count > MAX_INSTRUCTIONS:
        raise TooLarge(f"handles {count} elements one by one")
    return [read(item(state, value, position)) for position in range(count)]


def vector(state: State, value: Value, width: int | None = None) -> Vec:
    """A vector, or a sequence of two or three numbers as one."""
    if length_of(state, value) not in ((width,) if width else (2, 3)):
        wanted = f"vec{width}" if width else "vector"
        example = "rt.vec3(x, y, z)" if width == 3 else "rt.vec2(x, y)"
        state.fail(f"a {wanted} is needed here, not {describe(value)}", f"write {example}")
    lanes = elements(state, value)
    return Vec(tuple(Number(coerce(state, lane, state.real, target="a lane")) for lane in lanes))


def position(state: State, index: Value, length: int) -> int | Node:
    """An index as a valid position if it is a literal, and else as an unchecked i32."""
    index = integer(state, index, "an index")
    if isinstance(index, Literal):
        if not -length <= index.value < length:
            fix = f"use 0 to {length - 1}" if length else "give it elements"
            state.fail(f"index {index.value} is out of range for a length of {length}", fix)
        return int(index.value) % length
    if length == 0:
        state.fail("this sequence is empty, so no index is valid", "give it elements")
    return narrow(state, index, Type.I32, "an index")


def subscript(state: State, value: Value, index: Value) -> Value:
    """`value[index]`, not yet read."""
    if isinstance(value, Constant) and length_of(state, index) is not None:
        part: Value = value
        for axis in elements(state, index):
            part = subscript(state, part, axis)
        return part
    where = position(state, index, 3 if isinstance(value, Shape) else sized(state, value))
    if isinstance(value, Shape) and isinstance(index, Literal) and index.value < 0:
        state.fail("a grid's shape has no last entry that a script can know", "use 0, 1 or 2")
    if isinstance(where, int):
        return item(state, value, where)
    return element_at(state, value, where, False)


def element_at(state: State, value: Value, index: Node, in_range: bool) -> Value:
    """The part at a position that only the running script knows."""
    if isinstance(value, Array):
        return value.at(index, in_range)
    length = 3 if isinstance(value, Shape) else sized(state, value)
    if isinstance(value, Constant):
        return _constants.lookup(state, value, index, length, in_range)
    if not in_range:
        check_index(state, index, length)
    if isinstance(value, Listing) and value.times > 1:
        length = len(value.items)
        index = state.op("mod", index, constant(Type.I32, length))
    tests = [state.op("eq", index, constant(Type.I32, n), result=Type.BOOL) for n in range(length)]
    return _choose(state, [item(state, value, n) for n in range(length)], tests)


def _choose(state: State, choices: list[Value], tests: list[Node]) -> Value:
    """The one of several like values whose test holds. A choice of places is itself a place."""
    first = choices[0]

    def select(nodes: list[Node]) -> Node:
        result = nodes[0]
        for test, node in zip(tests[1:], nodes[1:], strict=True):
            result = state.emit(Opcode.SELECT, node.type, (), [test, node, result])
        return result

    slots = [choice for choice in choices if isinstance(choice, Slot)]
    if len(slots) == len(choices) and len({slot.type for slot in slots}) == 1:

        def store(new: Node) -> None:
            for test, slot in zip(tests, slots, strict=True):
                slot.store(state.emit(Opcode.SELECT, slot.type, (), [test, new, slot.load()]))

        def load() -> Node:
            return select([slot.load() for slot in slots])

        fixed = not all(slot.guesses for slot in slots)
        guesses = () if fixed else tuple(guess for slot in slots for guess in slot.guesses)
        return Slot(slots[0].type, slots[0].title, load, store, guesses)
    width = length_of(state, first)
    if width is None:
        nodes, guesses = unify(state, [scalar(state, read(choice)) for choice in choices])
        return Number(select(nodes), guesses)
    if any(length_of(state, choice) != width for choice in choices):
        state.fail("these elements differ in shape", "make them alike, or choose with if and elif")
    columns = ([item(state, choice, n) for choice in choices] for n in range(width))
    parts = tuple(_choose(state, column, tests) for column in columns)
    return Vec(parts) if isinstance(first, Vec) else Group(parts, getattr(first, "cls", None))
