"""Checks calls: Python's built-ins, rt's functions, conversions and constructors."""

from __future__ import annotations

import ast
import copy
import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

from retick import _math, _types
from retick._declare import declaration_of
from retick._schema import Scalar, element_of, from_raw
from retick._systems import origin_of
from retick.script import _access, _arithmetic, _expressions, _loops, _statements
from retick.script._arithmetic import apply, by_lane, negate, operate, whole
from retick.script._constants import refuse_call, wrap
from retick.script._numbers import convert, integer, node_of, scalar, truth, type_of
from retick.script._places import array_from, assign, local_record, snapshot
from retick.script._plan import MAX_TRACED, Opcode, Type
from retick.script._sequences import element_at, elements, length_of, read, sized, vector
from retick.script._state import State
from retick.script._tree import INTEGERS, REALS, Node, constant
from retick.script._values import (
    NOTHING,
    Array,
    Counting,
    Group,
    Handle,
    Host,
    Listing,
    Literal,
    Method,
    Span,
    Tally,
    Value,
    Vec,
    describe,
)

# The log event has these fields of its own.
_TRACE_FIELDS = ("tick", "system", "entity", "file", "line", "event", "level", "message")


def call(state: State, node: ast.Call) -> Value:
    """A call's result."""
    title = ast.unparse(node.func)
    if isinstance(node.func, ast.Attribute):
        owner = _expressions.locate(state, node.func.value)
        callee = _expressions.attribute(state, owner, node.func.attr, called=True)
    else:
        callee = _expressions.locate(state, node.func)
    if isinstance(callee, Handle):
        methods = [name for name, part in vars(callee.kind).items() if callable(part)]
        if usable := [f"{title}.{name}(...)" for name in methods if not name.startswith("_")]:
            state.fail(f"{describe(callee)} cannot be called", f"write {' or '.join(usable)}")
    if any(keyword.arg is None for keyword in node.keywords):
        state.fail("scripts cannot pass arguments with **", "name each one")
    if isinstance(callee, Method):
        function = (
            _access.method(state, callee.owner, callee.name)
            if isinstance(callee.owner, Handle | Tally)
            else functools.partial(_list, state, callee.owner)
        )
    elif not isinstance(callee, Host):
        state.fail(f"{title} is {describe(callee)}, which cannot be called", "remove the ()")
    elif callee.value in (sum, any, all):
        return _reduction(state, callee.value, node)
    elif callee.value is _math.trace:
        return _trace(state, node)
    elif (origin := origin_of(callee.value)) and isinstance(callee.value, FunctionType):
        bound = _bind(state, callee.value, node, title)
        return _statements.inline(state, callee.value, origin, dict(bound.arguments))
    else:
        function = _function(state, callee.value, title)
    bound = _bind(state, function, node, title)
    return function(*bound.args, **bound.kwargs) or NOTHING


def _bind(
    state: State, function: Callable[..., object], node: ast.Call, title: str
) -> inspect.BoundArguments:
    def argument(source: ast.expr) -> Value:
        # An instance in a local is passed as a place, for the sake of rt.Mut parameters.
        value = _expressions.locate(state, source)
        by_place = origin_of(function) and isinstance(value, Group) and value.is_record
        with state.at(source):
            return value if by_place else read(value)

    values: list[Value] = []
    for source in node.args:
        starred = isinstance(source, ast.Starred)
        values += _expressions.evaluate_all(state, [source]) if starred else [argument(source)]
    named = {str(keyword.arg): argument(keyword.value) for keyword in node.keywords}
    signature = inspect.signature(function)
    try:
        return signature.bind(*values, **named)
    except TypeError as error:
        names = (
            str(p.replace(annotation=p.empty, default=p.empty))
            for p in signature.parameters.values()
        )
        state.fail(f"in the call of {title}: {error}", f"write {title}({', '.join(names)})")


def _function(state: State, function: object, title: str) -> Callable[..., Value | None]:
    for known, implementation in _FUNCTIONS:
        if function is known:
            return functools.partial(implementation, state)
    if isinstance(function, type):
        if declaration_of(function) or (
            issubclass(function, tuple) and hasattr(function, "_fields")
        ):
            return functools.partial(construct, state, function)
        if element := element_of(function, Scalar(state.real)):
            if element.width > 1:
                return functools.partial(_vec2 if element.width == 2 else _vec3, state)
            return functools.partial(_convert, state, Type(element.scalar))
    refuse_call(state, function, title)


def _convert(state: State, type: Type, value: Value | None = None, /) -> Value:
    if isinstance(value, Host) and isinstance(value.value, str) and type in REALS:
        value = _float(state, value)
    return convert(state, value or Literal(0), type)


def _vec2(state: State, x: Value, y: Value) -> Value:
    return vector(state, Group((x, y)))


def _vec3(state: State, x: Value, y: Value, z: Value) -> Value:
    return vector(state, Group((x, y, z)))


def construct(state: State, cls: type, /, *values: Value, **named: Value) -> Value:
    """An instance of a declared type or a NamedTuple."""
    names, title = Group((), cls).names, cls.__name__
    if len(values) > len(names):
        state.fail(f"{title} is given {len(values)} values", f"it has {len(names)} fields")
    given = dict(zip(names, values, strict=False))
    for name in named:
        if name not in names:
            state.unknown(title, "field", name, names)
        if name in given:
            state.fail(f"{title} is given two values for {name!r}", "give one")
    given |= named
    declared = declaration_of(cls)
    defaults: dict[str, Any] = getattr(cls, "_field_defaults", {})
    if declared:
        fields = (field for field in state.layout(cls).fields if field.name not in given)
        defaults = {f.name: from_raw(f.default, f.scalar) for f in fields if f.default is not None}
    for name in names:
        if name not in given and name not in defaults:
            state.fail(f"{title} needs {name!r}, which has no default", f"pass {name}=...")
    parts = tuple(given.get(name) or wrap(state, defaults[name]) for name in names)
    if not declared:
        return Group(parts, cls)
    record = local_record(state, cls)
    assign(state, record, Group(parts, cls))
    return read(record)


def _replace(state: State, instance: Value, /, **changes: Value) -> Value:
    if not (isinstance(instance, Group) and instance.cls and instance.is_record):
        state.fail(f"{describe(instance)} is no instance of a declared type", "pass one")
    fields = dict(zip(instance.names, elements(state, instance), strict=True))
    return construct(state, instance.cls, **fields | changes)


def _int(state: State, x: Value, /) -> Value:
    x = scalar(state, x)
    if isinstance(x, Literal) and abs(x.value) < math.inf:
        return Literal(int(x.value))
    return x if type_of(state, x) in INTEGERS else convert(state, x, Type.I32)


def _float(state: State, x: Value, /) -> Value:
    try:
        if isinstance(x, Literal) or (isinstance(x, Host) and isinstance(x.value, str)):
            return Literal(float(x.value))  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        state.fail(f"{describe(x)} is no real number", "write a number")
    x = scalar(state, x)
    return x if type_of(state, x) in REALS else convert(state, x, state.real)


def _extreme(name: str, state: State, first: Value, /, *others: Value) -> Value:
    values = [first, *others] if others else elements(state, first)
    if not values:
        state.fail(f"{name} is given nothing", "give it values")
    return functools.reduce(lambda a, b: operate(state, name, a, b), values)


def _range(
    state: State, first: Value, stop: Value | None = None, step: Value | None = None, /
) -> Value:
    bounds = (Literal(0), first) if stop is None else (first, stop)
    parts = [integer(state, part, "a range's argument") for part in (*bounds, step or Literal(1))]
    if parts[2] == Literal(0):
        state.fail("a range's step cannot be zero", "give it another step")
    if all(isinstance(part, Literal) or part.known is not None for part in parts) and all(
        isinstance(part, Literal) or part.type is Type.I32 for part in parts
    ):
        known = [p if isinstance(p, Literal) else Literal(p.known or 0) for p in parts]
        parts = list(known) if known[2] != Literal(0) else parts
    return Span(parts[0], parts[1], parts[2])


def _fixed(state: State, value: Value) -> Value:
    """A sequence that can be indexed; a constant range is one."""
    steps = _loops.constant_range(value)
    if steps is not None and abs(steps.stop - steps.start) < 2**31:
        return wrap(state, steps)
    return _loops.as_sequence(value)


def _len(state: State, sequence: Value, /) -> Value:
    if _loops.is_stream(sequence):
        return _loops.count(state, sequence)
    return Literal(sized(state, _fixed(state, sequence)))


def _enumerate(state: State, iterable: Value, start: Value | None = None) -> Value:
    return Counting(iterable, integer(state, start or Literal(0), "the start"))


def _zip(state: State, first: Value, /, *others: Value, strict: Value | None = None) -> Value:
    parts = [_fixed(state, part) for part in (first, *others)]
    lengths = [sized(state, part) for part in parts]
    if strict == Literal(True) and len(set(lengths)) > 1:
        state.fail(f"zip is given the lengths {lengths}", "make them agree")

    def at(index: Node, valid: bool) -> Value:
        return Group(tuple(element_at(state, part, index, valid) for part in parts))

    return Array(min(lengths), at)


def _reversed(state: State, sequence: Value, /) -> Value:
    if (
        isinstance(sequence, Span)
        and sequence.step == Literal(1)
        and not _loops.constant_range(sequence)
    ):
        return dataclasses.replace(sequence, backwards=not sequence.backwards)
    if (steps := _loops.constant_range(sequence)) is not None:
        steps = steps[::-1]
        return Span(Literal(steps.start), Literal(steps.stop), Literal(steps.step))
    source = _fixed(state, sequence)
    last = constant(Type.I32, sized(state, source) - 1)
    return Array(
        sized(state, source),
        lambda index, valid: element_at(state, source, state.op("sub", last, index), valid),
    )


def _list(state: State, elements: Value) -> Value:
    if isinstance(elements, Listing):
        return elements
    return array_from(state, _fixed(state, elements), "the list")


def _reduction(state: State, function: object, node: ast.Call) -> Value:
    extra = [*node.args[1:], *(k.value for k in node.keywords if k.arg == "start")]
    if (
        not node.args
        or len(node.args) + len(node.keywords) - 1 != len(extra)
        or len(extra) > (function is sum)
    ):
        name = ast.unparse(node.func)
        state.fail(f"{name} has the wrong arguments", f"write {name}(x for x in ...)")
    if function is sum:
        start = _expressions.evaluate(state, extra[0]) if extra else Literal(0)
        return _loops.total(
            state, node.args[0], start if isinstance(start, Vec) else scalar(state, start)
        )
    if function is any:
        return _loops.search(state, node.args[0], lambda value: value)
    return negate(state, _loops.search(state, node.args[0], functools.partial(negate, state)))


def _text(state: State, value: Value) -> str:
    if not (isinstance(value, Host) and isinstance(value.value, str)) or "\0" in value.value:
        state.fail(
            f"a message must be a plain string, not {describe(value)}",
            "write one; log values with rt.trace(...)",
        )
    return value.value


def check(state: State, condition: Value, message: Value | None = None) -> None:
    """rt.check, and assert."""
    holds = node_of(state, truth(state, condition))
    text = _text(state, message) if message else "check failed"
    state.emit(Opcode.CHECK, immediates=[text], operands=[holds])


def _trace(state: State, node: ast.Call) -> Value:
    labels: list[str] = []
    traced: dict[str, Node] = {}
    sources = [(ast.unparse(source), source) for source in node.args]
    for title, source in sources + [(str(keyword.arg), keyword.value) for keyword in node.keywords]:
        value = _expressions.evaluate(state, source)
        if isinstance(value, Host):
            labels.append(_text(state, value))
            continue
        for name, part in _scalars(state, title, value):
            while name in traced or name in _TRACE_FIELDS:
                name += "_"
            traced[name] = part
            if len(traced) > MAX_TRACED:
                state.fail(f"rt.trace takes at most {MAX_TRACED} numbers", "use several calls")
    immediates = [" ".join(labels) or "trace", *traced]
    state.emit(Opcode.TRACE, Type.VOID, immediates, traced.values())
    return NOTHING


def _scalars(state: State, title: str, value: Value) -> Iterator[tuple[str, Node]]:
    if not isinstance(value, Group) and length_of(state, value) is None:
        yield title, node_of(state, scalar(state, value))
        return
    names = "xyz" if isinstance(value, Vec) else value.names if isinstance(value, Group) else ()
    for number, part in enumerate(elements(state, value)):
        yield from _scalars(
            state, f"{title}.{names[number]}" if names else f"{title}[{number}]", part
        )


def _real_function(name: str, state: State, x: Value) -> Value:
    return by_lane(state, lambda lane: apply(state, name, [lane], real=True), x)


def _whole(name: str, state: State, x: Value) -> Value:
    return whole(state, name, x)


def _divmod(state: State, x: Value, y: Value, /) -> Value:
    return Group((operate(state, "floordiv", x, y), operate(state, "mod", x, y)))


_COMPOSITE = ("clamp", "lerp", "dot", "cross", "length", "distance", "normalize", "raw", "from_raw")

_FUNCTIONS: list[tuple[object, Callable[..., Value | None]]] = [
    (abs, lambda state, x, /: operate(state, "abs", x)),
    (min, functools.partial(_extreme, "min")),
    (max, functools.partial(_extreme, "max")),
    (pow, lambda state, base, exp: operate(state, "pow", base, exp)),
    (round, lambda state, number: _int(state, whole(state, "round", number))),
    (divmod, _divmod),
    (int, _int),
    (float, _float),
    (len, _len),
    (range, _range),
    (enumerate, _enumerate),
    (zip, _zip),
    (reversed, _reversed),
    (list, _list),
    (_types.Array, _list),
    (copy.copy, lambda state, x: snapshot(state, x)),
    (dataclasses.replace, _replace),
    (_math.check, check),
    (_math.atan2, lambda state, y, x: apply(state, "atan2", [y, x], real=True)),
    (_math.pow, _arithmetic.power),
    *(
        (getattr(_math, name), functools.partial(_real_function, name))
        for name in ("sqrt", "sin", "cos", "tan", "exp", "log")
    ),
    *((getattr(_math, n), functools.partial(_whole, n)) for n in ("floor", "ceil", "round")),
    *((getattr(_math, name), getattr(_arithmetic, name)) for name in _COMPOSITE),
]
