"""Checks expressions, in the order that Python evaluates them."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from retick import _types
from retick._declare import declaration_of
from retick._schema import Kind
from retick.script import _access, _calls, _constants, _loops, _statements
from retick.script._arithmetic import combine, compare, negate, operate
from retick.script._names import resolve
from retick.script._numbers import fixed_integer, scalar, truth, type_of
from retick.script._places import assign, can_copy, variable_for
from retick.script._plan import MAX_ARRAY_ELEMENTS, Type
from retick.script._sequences import elements, length_of, read, subscript
from retick.script._state import State
from retick.script._values import (
    Array,
    Constant,
    Group,
    Handle,
    Host,
    Listing,
    Literal,
    Method,
    Number,
    Scalar,
    Slot,
    Span,
    Tally,
    Value,
    Vec,
    describe,
)

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "shl",
    ast.RShift: "shr",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.USub: "neg",
    ast.Invert: "not",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Is: "eq",
    ast.IsNot: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "lt",
    ast.GtE: "le",
}

# What the host's rows have as a field, and a script gets from its loop.
_KEYS = {
    (Kind.INPUT, "player"): "write `for player, value in inputs.with_players()`",
    (Kind.EVENT, "target"): "write `for target, event in events.with_targets()`",
}


def evaluate(state: State, node: ast.expr) -> Value:
    """An expression's value."""
    with state.at(node):
        return read(_expression(state, node))


def locate(state: State, node: ast.expr) -> Value:
    """What an expression stands for, without reading it if it is a place."""
    with state.at(node):
        return _expression(state, node)


def evaluate_all(state: State, nodes: Sequence[ast.expr]) -> list[Value]:
    """The values of a tuple's or a call's items, with any `*sequence` spread out."""
    values: list[Value] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            values += elements(state, evaluate(state, node.value))
        else:
            values.append(evaluate(state, node))
    return values


def condition(state: State, node: ast.expr) -> Scalar:
    """An expression's truth. Here the operands of `and` and `or` need not share a type."""
    with state.at(node):
        if isinstance(node, ast.BoolOp):
            return scalar(state, _short_circuit(state, node.op, node.values, condition))
        value = evaluate(state, node)
        if _loops.is_stream(value):
            return _loops.search(state, value, lambda _: Literal(True))
        return truth(state, value)


def _expression(state: State, node: ast.expr) -> Value:
    match node:
        case ast.Constant(value):
            return _constants.wrap(state, value)
        case ast.Name(name):
            return resolve(state, name)
        case ast.Attribute():
            return attribute(state, locate(state, node.value), node.attr)
        case ast.Subscript():
            owner = locate(state, node.value)
            if isinstance(owner, Host) and owner.value is _types.Array:
                state.fail(
                    "a local array takes its type from an annotation",
                    f"write name: list[{ast.unparse(node.slice)}] = [0] * n",
                )
            index = evaluate(state, node.slice)
            if isinstance(owner, Handle | Tally):
                return _access.subscript(state, owner, index)
            return subscript(state, owner, index)
        case ast.Tuple(items):
            return _tuple(evaluate_all(state, items))
        case ast.List(items):
            return Listing(tuple(evaluate_all(state, items)))
        case ast.ListComp():
            return _loops.list_comprehension(state, node)
        case ast.BinOp(left, operator, right):
            return binary(state, operator, evaluate(state, left), evaluate(state, right))
        case ast.UnaryOp(ast.Not(), operand):
            return negate(state, condition(state, operand))
        case ast.UnaryOp(ast.UAdd(), operand):
            return evaluate(state, operand)
        case ast.UnaryOp(operator, operand):
            return operate(state, _OPERATORS[type(operator)], evaluate(state, operand))
        case ast.BoolOp(operator, operands):
            return _short_circuit(state, operator, operands, evaluate)
        case ast.Compare(left, operators, operands):
            return _chain(state, evaluate(state, left), operators, operands)
        case ast.IfExp(test, then, otherwise):
            holds = condition(state, test)
            return choose(
                state, holds, lambda: evaluate(state, then), lambda: evaluate(state, otherwise)
            )
        case ast.NamedExpr(target, source):
            _statements.store(state, target, evaluate(state, source))
            return locate(state, target)
        case ast.Call():
            return _calls.call(state, node)
        case ast.GeneratorExp():
            state.fail("a generator works only in sum, any or all", "write a for loop")
    state.fail("scripts do not have this kind of expression", "write it with plain operators")


def _tuple(items: list[Value]) -> Value:
    """A tuple. One of literals is a constant, which a table can hold."""
    parts: list[object] = []
    for part in items:
        if isinstance(part, Literal) and not part.may_vanish:
            parts.append(part.value)
        elif isinstance(part, Constant) and part.index is None:
            parts.append(part.rows[0])
        else:
            return Group(tuple(items))
    return Constant([tuple(parts)])


def attribute(state: State, owner: Value, name: str, *, called: bool = False) -> Value:
    """`owner.name`, not yet read."""
    if isinstance(owner, Handle | Tally):
        return _access.attribute(state, owner, name, called)
    if isinstance(owner, Host | Constant):
        return _constants.attribute(state, owner, name)
    if isinstance(owner, Vec):
        lanes = dict(zip("xyz", owner.lanes, strict=False))
        if name in ("length", "normalize", "dot", "cross", "distance"):
            state.fail(f"a vector has no {name}", f"write rt.{name}(...)")
        return lanes.get(name) or state.unknown(describe(owner), "lane", name, lanes)
    if isinstance(owner, Group):
        fields = {**owner.extras, **dict(zip(owner.names, owner.items, strict=False))}
        declared = declaration_of(owner.cls)
        if name not in fields and declared and (fix := _KEYS.get((declared.kind, name))):
            state.fail(f"{describe(owner)} has no field {name!r}", fix)
        return fields.get(name) or state.unknown(describe(owner), "field", name, fields)
    if isinstance(owner, Array | Listing):
        if name == "copy":
            return Method(owner, name)
        state.fail(
            f"an array has no {name}, and never changes its length",
            "make it as [0] * n, and keep a count of the elements in use",
        )
    if isinstance(owner, Literal | Number | Slot):
        type = type_of(state, owner) if isinstance(owner, Literal) else owner.type
        if name == "value" and type is Type.I32:
            return owner
        if type is Type.ENTITY:
            state.fail(
                f"an Entity is only an id, and has no {name!r}",
                f"add a parameter lookup: rt.Lookup[T], and write lookup[entity].{name}",
            )
    state.fail(f"{describe(owner)} has no attribute {name!r}", "check what this value is")


def binary(state: State, operator: ast.operator, left: Value, right: Value) -> Value:
    """`left operator right`."""
    name = _OPERATORS[type(operator)]
    if name == "mul" and isinstance(right, Listing):
        left, right = right, left
    if name == "mul" and isinstance(left, Listing):
        times = fixed_integer(state, right, "an array's length")
        if not 0 < times * left.times * len(left.items) <= MAX_ARRAY_ELEMENTS:
            state.fail(
                f"an array cannot repeat {times} times",
                f"give it 1 to {MAX_ARRAY_ELEMENTS} elements",
            )
        return Listing(left.items, left.times * times)
    sides = (left, right)
    if not any(isinstance(side, Vec) for side in sides):
        for side in sides:
            if length_of(state, side) is not None:
                state.fail(
                    f"{describe(side)} has no arithmetic",
                    "use rt.vec2 or rt.vec3, or loop over the elements",
                )
            if isinstance(side, Tally):
                state.fail(
                    f"{describe(side)} cannot be read or assigned",
                    f"write {side.total.name}.{side.field.name}.add(value), or min or max",
                )
    result = operate(state, name, left, right)
    known = [
        side.known if isinstance(side, Number) else getattr(side, "value", None) for side in sides
    ]
    if isinstance(result, Number) and all(type(number) is int for number in known):
        return Number(result.node, result.guesses, _fold_length(name, *known))
    return result


def _fold_length(name: str, left: object, right: object) -> int | None:
    """Arithmetic on constant locals, as far as an array's length needs it."""
    assert isinstance(left, int)
    assert isinstance(right, int)
    results = {"add": left + right, "sub": left - right, "mul": left * right}
    result = left // right if name == "floordiv" and right else results.get(name)
    return result if result is not None and 0 <= result <= MAX_ARRAY_ELEMENTS else None


def choose(
    state: State, test: Scalar, then: Callable[[], Value], otherwise: Callable[[], Value]
) -> Value:
    """The value of one of two expressions; the other is not evaluated."""
    if isinstance(test, Literal):
        return then() if test.value else otherwise()
    result: list[Value] = []

    def side(expression: Callable[[], Value]) -> None:
        value = expression()
        if not can_copy(state, value):
            state.fail(
                f"a condition cannot choose {describe(value)}",
                "choose the entity, coordinates or index instead, or use an if statement",
            )
        if not result:
            key = state.key("choice")
            result.append(variable_for(state, value, "the other choice", key, widens=True))
        assign(state, result[0], value)

    state.branch(test.node, lambda: side(then), lambda: side(otherwise))
    return read(result[0])


def _short_circuit(
    state: State,
    operator: ast.boolop,
    operands: Sequence[ast.expr],
    value_of: Callable[[State, ast.expr], Value],
) -> Value:
    first = value_of(state, operands[0])
    if len(operands) == 1:
        return first
    test = truth(state, first)
    is_and = isinstance(operator, ast.And)

    def rest() -> Value:
        with state.at(operands[1]):
            return _short_circuit(state, operator, operands[1:], value_of)

    def same() -> Value:
        is_flag = isinstance(first, Number) and first.type is Type.BOOL
        return Literal(not is_and) if is_flag else first

    return choose(state, test, rest, same) if is_and else choose(state, test, same, rest)


def _chain(
    state: State, left: Value, operators: Sequence[ast.cmpop], operands: Sequence[ast.expr]
) -> Value:
    right = evaluate(state, operands[0])
    holds = _compare(state, operators[0], left, right)
    if len(operators) == 1:
        return holds
    return choose(
        state,
        holds,
        lambda: _chain(state, right, operators[1:], operands[1:]),
        lambda: Literal(False),
    )


def _compare(state: State, operator: ast.cmpop, left: Value, right: Value) -> Scalar:
    if isinstance(operator, ast.In | ast.NotIn):
        found = _contains(state, right, left)
        return found if isinstance(operator, ast.In) else negate(state, found)
    name = _OPERATORS[type(operator)]
    if name in ("eq", "ne") and (isinstance(left, Host) or isinstance(right, Host)):
        if isinstance(left, Host) and isinstance(right, Host):
            return Literal(
                (left.value is right.value or left.value == right.value) == (name == "eq")
            )
        if isinstance(operator, ast.Is | ast.IsNot) and not any(
            isinstance(side, Number) and side.type is Type.ENTITY for side in (left, right)
        ):
            return Literal(name == "ne")
    if isinstance(operator, ast.Gt | ast.GtE):
        left, right = right, left
    return compare(state, name, left, right)


def _contains(state: State, container: Value, value: Value) -> Scalar:
    if isinstance(container, Handle):
        return _access.has(state, container, value)
    if isinstance(container, Span) and container.step == Literal(1):
        bounds = [("le", container.start, value), ("lt", value, container.stop)]
        return combine(state, "and", [compare(state, *bound) for bound in bounds])
    length = length_of(state, container)
    if length is None or length > _loops.LONGEST_COMPARISON:
        return _loops.search(state, container, lambda part: compare(state, "eq", value, part))
    parts = elements(state, container)
    return combine(state, "or", [_compare(state, ast.Eq(), value, part) for part in parts])
