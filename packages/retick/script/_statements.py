"""Checks statements, and inlines the functions that they call."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Sequence
from types import FunctionType

from retick._source import Origin
from retick.script import _access, _calls, _expressions, _loops
from retick.script._constants import wrap
from retick.script._names import alias, bind, conform, evaluate_annotation, split, variable_of
from retick.script._parse import parse
from retick.script._places import assign, can_copy, snapshot, variable_for
from retick.script._sequences import item, length_of, read
from retick.script._signature import parameters
from retick.script._state import Frame, State
from retick.script._values import (
    NOTHING,
    Group,
    Host,
    Literal,
    Shape,
    Slot,
    Tally,
    Value,
    describe,
)


def check_all(state: State, statements: Sequence[ast.stmt]) -> None:
    """Checks the statements that can be reached."""
    for statement in statements:
        if state.frame.reachable:
            with state.at(statement):
                _statement(state, statement)


def _statement(state: State, node: ast.stmt) -> None:
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()):
            pass
        case ast.Expr(source):
            value = _expressions.evaluate(state, source)
            if isinstance(source, ast.Attribute | ast.Name | ast.Compare):
                state.fail(f"nothing is done with {describe(value)}", "call it, or assign with =")
        case ast.Assign(targets, source):
            value = _expressions.evaluate(state, source)
            for target in targets:
                store(state, target, value)
        case ast.AnnAssign(target, annotation, source):
            if isinstance(target, ast.Name):
                written = ast.unparse(annotation)
                state.frame.annotations[target.id] = evaluate_annotation(state, written)
            if source is not None:
                store(state, target, _expressions.evaluate(state, source))
        case ast.AugAssign(target, operator, source):
            place = _expressions.locate(state, target)
            if isinstance(place, Tally) and isinstance(operator, ast.Add):
                _access.accumulate(state, place, _expressions.evaluate(state, source), mode="add")
                return
            old = read(place)
            new = _expressions.binary(state, operator, old, _expressions.evaluate(state, source))
            if isinstance(target, ast.Name):
                store(state, target, new)
            else:
                _store_part(state, target, place, new)
        case ast.If(test, body, orelse):
            holds = _expressions.condition(state, test)
            if isinstance(holds, Literal):
                check_all(state, body if holds.value else orelse)
            else:
                state.branch(
                    holds.node, lambda: check_all(state, body), lambda: check_all(state, orelse)
                )
        case ast.For():
            _loops.for_statement(state, node)
        case ast.While():
            _loops.while_statement(state, node)
        case ast.Break() | ast.Continue():
            state.jump(state.frame.loops[-1][isinstance(node, ast.Continue)])
        case ast.Return(source):
            _return(state, _expressions.evaluate(state, source) if source else NOTHING)
        case ast.Assert(test, message):
            holds = _expressions.condition(state, test)
            _calls.check(state, holds, _expressions.evaluate(state, message) if message else None)
        case _:
            state.fail("scripts do not have this kind of statement", "move it out of the script")


def store(state: State, target: ast.expr, value: Value, *, afresh: bool = False) -> None:
    """Assigns a value, which has been read, to the left side of `=` or a loop's variable."""
    with state.at(target):
        if isinstance(target, ast.Name):
            frame = state.frame
            current = frame.names.get(target.id)
            is_parameter = any(target.id == p.arg for p in parameters(frame.script.tree))
            if is_parameter and current and not current.is_variable and not afresh:
                state.fail(
                    f"the parameter {target.id!r} cannot be replaced",
                    "assign to its fields or elements, or use another name",
                )
            bind(state, target.id, value, afresh=afresh or target.id == "_")
        elif isinstance(target, ast.Tuple | ast.List):
            _unpack(state, target.elts, value, afresh)
        elif isinstance(target, ast.Starred):
            state.fail("scripts cannot collect values with *", "name each one")
        else:
            _store_part(state, target, _expressions.locate(state, target), value)


def _store_part(state: State, target: ast.expr, place: Value, value: Value) -> None:
    if isinstance(place, Tally):
        state.fail(
            f"{describe(place)} cannot be assigned", f"write {ast.unparse(target)}.add(value)"
        )
    if not _is_place(place):
        state.fail(
            f"{ast.unparse(target)} is a constant or a temporary value, and cannot be assigned",
            "keep values that change in a local, a component or a resource",
        )
    assign(state, place, value)


def _is_place(value: Value) -> bool:
    parts = getattr(value, "lanes", None) or getattr(value, "items", None)
    return all(map(_is_place, parts)) if parts else isinstance(value, Slot) or hasattr(value, "at")


def _unpack(state: State, targets: Sequence[ast.expr], value: Value, afresh: bool) -> None:
    count = length_of(state, value)
    if isinstance(value, Shape):
        count = 3 if len(targets) > 2 else 2
    if count != len(targets) and not any(isinstance(part, ast.Starred) for part in targets):
        given = describe(value) if count is None else f"{count} values"
        state.fail(f"{given} cannot be unpacked into {len(targets)} names", "make the counts agree")
    parts = [read(item(state, value, position)) for position in range(count or 0)]
    # All are copied before any is stored, so that rows and arrays can be swapped.
    for position, target in enumerate(targets):
        if isinstance(target, ast.Starred):
            store(state, target, value)
        if isinstance(target, ast.Attribute | ast.Subscript):
            parts[position] = snapshot(state, parts[position])
    for target, part in zip(targets, parts, strict=True):
        store(state, target, part, afresh=afresh)


def _is_nothing(value: Value) -> bool:
    return isinstance(value, Host) and value.value is None


def _return(state: State, value: Value) -> None:
    frame = state.frame
    title = f"the result of {frame.script.tree.name}()"
    if not frame.path and not _is_nothing(value):
        state.fail("a system returns nothing", "write the value to a component or a resource")
    annotation = frame.annotations.get("return")
    if frame.result is not None and _is_nothing(frame.result) != _is_nothing(value):
        state.fail("only some paths return a value", "return one on every path")
    if annotation is not None and not (
        isinstance(value, Group) and split(annotation)[0] is value.cls
    ):
        value = conform(state, value, annotation, title)
    if frame.end is None or _is_nothing(value):
        frame.result = value
    else:
        if not can_copy(state, value):
            state.fail(
                f"{describe(value)} can be returned only by a function's one, last return",
                "return the entity, coordinates or index, or fill an array that is passed in",
            )
        if frame.result is None:
            declared = variable_of(state, annotation, title)
            key = frame.path, "return"
            frame.result = declared or variable_for(state, value, title, key, widens=True)
        assign(state, frame.result, value)
    if frame.end is None:
        frame.reachable = False
    else:
        state.jump(frame.end)


def check_body(state: State) -> Value:
    """Checks the current frame's function, and gives its result."""
    frame = state.frame
    tree = frame.script.tree

    def run() -> None:
        check_all(state, tree.body)
        if frame.reachable:
            with state.at(tree.body[-1]):
                wants = frame.annotations.get("return") is not None
                if wants or not _is_nothing(frame.result or NOTHING):
                    state.fail("it can end without returning a value", "end it with a return")

    returns = [node for node in ast.walk(tree) if isinstance(node, ast.Return)]
    if all(node is tree.body[-1] for node in returns):
        run()
        return frame.result or NOTHING
    with state.block() as frame.end:
        run()
    return read(frame.result or NOTHING)


def inline(state: State, function: FunctionType, origin: Origin, given: dict[str, Value]) -> Value:
    """Checks a call of an `@rt.function`, with its own copy of the function's body."""
    name = function.__name__
    if any(frame.script.function is function for frame in state.frames):
        state.fail(f"{name}() calls itself", "use a loop, with a fixed array as its stack")
    if function not in state.scripts:
        state.scripts[function] = parse(function, origin, f"function {name!r}")
    frame = Frame(state.scripts[function], (*state.frame.path, state.syntax))
    arguments = parameters(frame.script.tree)
    state.frames.append(frame)
    with state.at(frame.script.tree):
        for key, written in function.__annotations__.items():
            frame.annotations[key] = evaluate_annotation(state, written)
        for key, parameter in inspect.signature(function).parameters.items():
            if key not in given:
                given[key] = wrap(state, parameter.default, f"the default of {key!r}")
    state.frames.pop()
    values = [_argument(state, frame, argument.arg, given[argument.arg]) for argument in arguments]
    state.frames.append(frame)
    for argument, value in zip(arguments, values, strict=True):
        with state.at(argument):
            if isinstance(value, Group) and value.is_record:
                alias(state, argument.arg, value)
            else:
                bind(state, argument.arg, read(value))
    with state.at(frame.script.tree):
        result = check_body(state)
    state.frames.pop()
    return result


def _argument(state: State, callee: Frame, name: str, value: Value) -> Value:
    """An argument as its parameter's annotation wants it. Errors point at the call."""
    if name not in callee.annotations:
        return value
    title = f"parameter {name!r} of {callee.script.tree.name}()"
    return conform(state, value, callee.annotations[name], title)
