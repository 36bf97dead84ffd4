"""What names and annotations mean, and how a name is given a value."""

from __future__ import annotations

import builtins
import collections.abc
import contextlib
import dataclasses
import typing
from typing import Annotated

from retick import _parameters, _types
from retick._declare import declaration_of
from retick._schema import Scalar, element_of
from retick.script._constants import wrap
from retick.script._places import (
    array_from,
    assign,
    can_copy,
    element,
    local,
    local_record,
    read_only,
    slots,
    variable_for,
)
from retick.script._plan import Type
from retick.script._sequences import item, length_of, read
from retick.script._state import Binding, State
from retick.script._tree import INTEGERS
from retick.script._values import (
    Array,
    Constant,
    Group,
    Handle,
    Host,
    Listing,
    Literal,
    Slot,
    Value,
    describe,
)

_ARRAYS = (_types.Array, list, collections.abc.Sequence)


def _closure(state: State) -> dict[str, object]:
    function = state.frame.script.function
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            found[name] = cell.cell_contents
    return found


def resolve(state: State, name: str) -> Value:
    """What a name stands for here, not yet read."""
    frame = state.frame
    if name in frame.names:
        binding = frame.names[name]
        if binding is None or not (
            binding.scope is None or any(binding.scope is scope for scope in state.scopes)
        ):
            state.fail(
                f"what {name!r} refers to depends on the path taken to here",
                "choose the entity, coordinates or index in the branches, and look it up after",
            )
        binding.reads += 1
        return binding.value
    if name in frame.script.assigned:
        state.fail(
            f"{name!r} may be unset here", "give it a value on every path, or before the if or loop"
        )
    function = frame.script.function
    is_free = name in function.__code__.co_freevars
    scopes = [_closure(state)] if is_free else [function.__globals__, vars(builtins)]
    for scope in scopes:
        if name in scope:
            return wrap(state, scope[name], repr(name))
    known = [*frame.names, *function.__globals__]
    close = state.closest(name, known)
    state.fail(f"{name!r} is not defined", close or "define it before the system is added")


def evaluate_annotation(state: State, annotation: object) -> object:
    """An annotation's value. It may use the locals that are constant integers."""
    origin = state.frame.script.origin
    known = {
        name: binding.value.known
        for name, binding in state.frame.names.items()
        if binding and isinstance(binding.value, Slot) and binding.value.known is not None
    }
    enclosing = {**origin.enclosing, **_closure(state), **known}
    try:
        return dataclasses.replace(origin, enclosing=enclosing).evaluate(annotation)
    except Exception as error:
        state.fail(f"the type {annotation} is unknown ({error})", "define it before it is used")


def split(annotation: object) -> tuple[object, tuple[object, ...], list[object]]:
    """An annotation as its class, that one's arguments, and the notes of `Annotated`."""
    notes: list[object] = []
    if typing.get_origin(annotation) is Annotated:
        annotation, *notes = typing.get_args(annotation)
    return typing.get_origin(annotation) or annotation, typing.get_args(annotation), notes


def variable_of(state: State, annotation: object, title: str) -> Value | None:
    """A new variable of an annotated type, or None if that type cannot be copied."""
    base, arguments, _ = split(annotation)
    if base is int or base is float:
        return local(state, Type.I32 if base is int else state.real, title)
    if found := element_of(base, Scalar(state.real)):
        return element(found.width, lambda _: local(state, Type(found.scalar), title))
    if isinstance(base, type) and declaration_of(base):
        return local_record(state, base)
    if base is tuple and arguments and Ellipsis not in arguments:
        parts = [variable_of(state, argument, title) for argument in arguments]
        if all(parts):
            return Group(tuple(part for part in parts if part))
    return None


def conform(state: State, value: Value, annotation: object, title: str) -> Value:
    """A value that has been read, as an annotation wants it."""
    base, arguments, notes = split(annotation)
    mutable = _parameters.Mutable in notes
    if not isinstance(base, type):
        return value
    if base is _parameters.Site and arguments:
        base, mutable = split(arguments[0])[0], True
    if isinstance(base, type) and declaration_of(base):
        if not isinstance(value, Group) or value.cls is not base:
            state.fail(
                f"{title} is {base.__name__}, but is given {describe(value)}", "pass that type"
            )
        fix = f"annotate it as rt.Mut[{base.__name__}]"
        return value if mutable else read_only(state, value, (f"{title} is read-only", fix))
    if base in _ARRAYS:
        return _conform_array(state, value, arguments, notes, title)
    if isinstance(base, type) and issubclass(base, _parameters.Parameter):
        inner, _, marks = split(arguments[0]) if arguments else (object, (), [])
        if not (isinstance(value, Handle) and value.kind is base and inner in (object, value.cls)):
            state.fail(
                f"{title} is rt.{base.__name__}, but is given {describe(value)}",
                "pass on the system's parameter of the same type",
            )
        mutable = mutable or _parameters.Mutable in marks
        return dataclasses.replace(value, writable=value.writable and mutable)
    variable = variable_of(state, annotation, title)
    if variable is None:
        return value
    if mutable:
        state.fail(f"{title} is a copy, so rt.Mut cannot apply", "return the new value")
    assign(state, variable, value)
    return read(_knowing(variable, value))


def _conform_array(
    state: State, value: Value, arguments: tuple[object, ...], notes: list[object], title: str
) -> Value:
    length = length_of(state, value)
    wanted = next((note for note in notes if isinstance(note, int)), length)
    if length is None or length != wanted:
        given = describe(value) if length is None else f"{length} elements"
        size = "" if wanted is None else f" of {wanted}"
        state.fail(f"{title} is an array{size}, but is given {given}", "make the two agree")
    pattern = variable_of(state, arguments[0], f"an element of {title}") if arguments else None
    if isinstance(value, Listing):
        return array_from(state, value, title, pattern)
    if isinstance(value, Array) and pattern:
        for ours, theirs in zip(slots(pattern), slots(item(state, value, 0)), strict=False):
            if ours.type is not theirs.type:
                state.retype((guess.key for guess in theirs.guesses), ours.type, final=True)
                state.fail(
                    f"{title} is an array of {describe(ours)}, not of {describe(theirs)}",
                    "make the two agree",
                )
    return value


def bind(state: State, name: str, value: Value, *, afresh: bool = False) -> None:
    """Assigns a value that has been read. With `afresh`, the name may change its type."""
    frame, title = state.frame, repr(name)
    if name in frame.annotations:
        annotation = frame.annotations[name]
        if declaration_of(split(annotation)[0]):
            annotation = Annotated[annotation, _parameters.Mutable]
        value = conform(state, value, annotation, title)
    if isinstance(value, Listing):
        value = array_from(state, value, title)
    once = frame.script.assigned.get(name, 1) == 1
    earlier = frame.names.get(name) or next(
        (path[name] for paths in frame.pending for path in paths if path.get(name)), None
    )
    if not can_copy(state, value) or (once and isinstance(value, Constant) and not earlier):
        alias(state, name, value)
        return
    variable = variable_for(state, value, title, state.key(name))
    if earlier and earlier.is_variable and not (afresh and _differ(earlier.value, variable)):
        binding = earlier
        if isinstance(binding.value, Slot):
            binding.value = dataclasses.replace(binding.value, known=None)
    else:
        binding = Binding(_knowing(variable, value) if once and not afresh else variable, True)
    assign(state, binding.value, value)
    frame.names[name] = binding


def _knowing(variable: Value, value: Value) -> Value:
    """A variable that is given only this value, marked with it if it is a constant integer."""
    known = value.value if isinstance(value, Literal) else getattr(value, "known", None)
    if isinstance(variable, Slot) and variable.type in INTEGERS and type(known) is int:
        return dataclasses.replace(variable, known=known)
    return variable


def _differ(ours: Value, theirs: Value) -> bool:
    types = [[slot.type for slot in slots(variable)] for variable in (ours, theirs)]
    return type(ours) is not type(theirs) or types[0] != types[1]


def alias(state: State, name: str, value: Value) -> None:
    """Makes a name stand for a row, an array or anything else that is not copied."""
    lasting = isinstance(value, Host | Handle) or (isinstance(value, Constant) and not value.index)
    state.frame.names[name] = Binding(value, False, None if lasting else state.scopes[-1])
