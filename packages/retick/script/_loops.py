"""Checks for, while, and the comprehensions that are loops."""

from __future__ import annotations

import ast
import contextlib
import enum
from collections.abc import Callable, Iterator, Sequence

from retick import _parameters as p
from retick.script import _access, _expressions, _statements
from retick.script._arithmetic import negate, operate, require
from retick.script._constants import is_regular
from retick.script._numbers import cast, coerce, node_of, truth, unify
from retick.script._places import assign, can_copy, local, local_array, variable_for
from retick.script._plan import Opcode, Type
from retick.script._sequences import element_at, elements, length_of, read
from retick.script._state import Exit, Names, State
from retick.script._tree import Local, Node, constant
from retick.script._values import (
    Array,
    Constant,
    Counting,
    Group,
    Handle,
    Host,
    Listing,
    Literal,
    Number,
    Query,
    Scalar,
    Span,
    Value,
    describe,
)

# `in` over more elements than this is a loop.
LONGEST_COMPARISON = 32

Visit = Callable[[Value], None]


def for_statement(state: State, node: ast.For) -> None:
    source = _expressions.evaluate(state, node.iter)
    with state.block() as done:

        def visit(value: Value) -> None:
            _statements.store(state, node.target, value, afresh=True)
            _body(state, node.body, done)

        iterate(state, source, visit)
        _statements.check_all(state, node.orelse)


def while_statement(state: State, node: ast.While) -> None:
    with state.block() as done:
        loop = state.emit(Opcode.LOOP)
        with state.inside(loop.body), _repeating(state):
            holds = _expressions.condition(state, node.test)
            finished = [] if holds == Literal(True) else state.paths()
            state.leave(loop, node_of(state, negate(state, holds)))
            if holds != Literal(False):
                _body(state, node.body, done)
        state.join(finished + state.paths() if finished else [])
        _statements.check_all(state, node.orelse)


def _body(state: State, statements: Sequence[ast.stmt], done: Exit) -> None:
    with state.block() as again:
        state.frame.loops.append((done, again))
        _statements.check_all(state, statements)
        state.frame.loops.pop()


@contextlib.contextmanager
def _repeating(state: State) -> Iterator[None]:
    """A loop's body is checked once, so a name that it reads must mean the same in every round."""
    before = {
        name: (binding, binding.reads) for name, binding in state.frame.names.items() if binding
    }
    marks = [(paths, len(paths)) for paths in state.frame.pending]
    yield
    if not state.frame.reachable:
        return
    for name, (binding, reads) in before.items():
        if state.frame.names.get(name) is binding:
            continue
        if binding.reads > reads:
            state.fail(
                f"{name!r} would refer to something else in each round of this loop",
                "keep the entity, coordinates or index in a variable, and look it up in the loop",
            )
        # A break that comes before the assignment can still follow it, in a later round.
        for path in (path for paths, mark in marks for path in paths[mark:]):
            if path.get(name) is binding:
                path[name] = None


def as_sequence(value: Value) -> Value:
    """An enum class as the tuple of its members, and anything else as it is."""
    if isinstance(value, Host) and isinstance(value.value, enum.EnumType):
        return Constant([tuple(value.value)])
    return value


def constant_range(value: Value) -> range | None:
    """A range whose arguments are all literals."""
    if isinstance(value, Span):
        parts = [a.value for a in (value.start, value.stop, value.step) if isinstance(a, Literal)]
        if len(parts) == 3:
            return range(*map(int, parts))
    return None


def _trips(steps: range) -> int:
    return max(0, -((steps.start - steps.stop) // steps.step))


def iterate(state: State, source: Value, visit: Visit) -> None:
    """Emits a loop that visits each element."""
    source = as_sequence(source)
    if isinstance(source, Counting):
        _enumerate(state, source, visit)
        return
    if isinstance(source, Handle):
        source = _access.rows(state, source)
    steps = constant_range(source)
    trips = length_of(state, source) if steps is None else _trips(steps)
    if trips == 0:
        return
    skipped: list[Names] = [] if trips else state.paths()
    if isinstance(source, Query):
        each = state.emit(Opcode.EACH, Type.ROW, [source.use, source.mode], source.operands)
        with state.inside(each.body), _repeating(state):
            visit(source.item(each))
    elif isinstance(source, Span):
        with _repeating(state):
            _range(state, source, trips, visit)
    elif trips is None:
        state.fail(
            f"a for loop cannot read {describe(source)}",
            "loop over a range, a tuple, an array, events, inputs or near.within(point, radius)",
        )
    elif isinstance(source, Array) or (
        isinstance(source, Constant) and (source.index or is_regular(source.rows[0]))
    ):
        with state.counting(trips) as index, _repeating(state):
            visit(read(element_at(state, source, index, True)))
    else:
        for value in elements(state, source):
            if state.frame.reachable:
                visit(value)
    state.join(skipped + state.paths())


def _enumerate(state: State, source: Counting, visit: Visit) -> None:
    counter = variable_for(state, source.start, "the count", state.key("enumerate"))
    assign(state, counter, source.start)

    def numbered(value: Value) -> None:
        count = read(counter)
        visit(Group((count, value)))
        assign(state, counter, operate(state, "add", count, Literal(1)))

    iterate(state, source.inner, numbered)


def _range(state: State, span: Span, trips: int | None, visit: Visit) -> None:
    def less(a: Node, b: Node) -> Node:
        return state.op("lt", a, b, result=Type.BOOL)

    fixed = int(span.step.value) if isinstance(span.step, Literal) else None
    step_size = span.step if fixed is None else Literal(abs(fixed))
    (start, stop, size), guesses = unify(state, [span.start, span.stop, step_size])
    type = start.type
    require(state, "shl", type)
    zero = constant(type, 0)
    step = size if fixed is None else constant(type, fixed)
    if fixed is None:
        moves = state.op("ne", step, zero, result=Type.BOOL)
        state.emit(Opcode.CHECK, immediates=["a range's step is zero"], operands=[moves])
    rising = less(zero, step) if fixed is None else constant(Type.BOOL, fixed > 0)
    counter = Local(type)
    state.set(counter, start)
    loop = state.emit(Opcode.LOOP)
    loop.trips = trips
    with state.inside(loop.body):
        at = state.get(counter)
        low = state.emit(Opcode.SELECT, type, (), [rising, at, stop])
        high = state.emit(Opcode.SELECT, type, (), [rising, stop, at])
        state.leave(loop, state.op("le", high, low, result=Type.BOOL))
        mirrored = state.op("sub", state.op("add", start, stop), state.op("add", at, step))
        visit(Number(mirrored if span.backwards else at, guesses))
        if fixed not in (1, -1):
            # The next step could wrap round, and land before the end again.
            unsigned = Type.U32 if type in (Type.I32, Type.U32) else Type.U64
            left = cast(state, state.op("sub", high, low), unsigned)
            stride = cast(state, state.op("abs", size), unsigned)
            state.leave(loop, state.op("le", left, stride, result=Type.BOOL))
        state.set(counter, state.op("add", at, step))


def generate(state: State, node: ast.GeneratorExp | ast.ListComp, visit: Visit) -> None:
    """Visits each element of a comprehension, whose variables are its own."""
    names = state.frame.names
    targets = (part for clause in node.generators for part in ast.walk(clause.target))
    own = {part.id for part in targets if isinstance(part, ast.Name)}
    hidden = {name: names[name] for name in own if name in names}

    def clause(number: int) -> None:
        if number == len(node.generators):
            visit(_expressions.evaluate(state, node.elt))
            return
        current = node.generators[number]
        source = _expressions.evaluate(state, current.iter)
        if number == 0:
            forget()

        def filtered(tests: Sequence[ast.expr]) -> None:
            if not tests:
                clause(number + 1)
                return
            holds = node_of(state, _expressions.condition(state, tests[0]))
            state.branch(holds, lambda: filtered(tests[1:]), lambda: None)

        def each(value: Value) -> None:
            _statements.store(state, current.target, value, afresh=True)
            filtered(current.ifs)

        with state.at(current.iter):
            iterate(state, source, each)

    def forget() -> None:
        state.frame.names = {k: v for k, v in state.frame.names.items() if k not in own}

    pending, state.frame.pending = state.frame.pending, []
    clause(0)
    state.frame.pending = pending
    forget()
    state.frame.names |= hidden


def visit_all(state: State, source: ast.expr, visit: Visit) -> None:
    """Visits each element of a comprehension, or of anything that a for loop can read."""
    if isinstance(source, ast.GeneratorExp | ast.ListComp):
        generate(state, source, visit)
    else:
        iterate(state, _expressions.evaluate(state, source), visit)


def total(state: State, source: ast.expr, start: Value) -> Value:
    """`sum(source, start)`. It adds from left to right."""
    result = variable_for(state, start, "the sum", state.key("sum"), widens=True)
    assign(state, result, start)

    def add(value: Value) -> None:
        if isinstance(value, Number) and value.type is Type.BOOL:
            value = Number(cast(state, value.node, Type.I32))
        assign(state, result, operate(state, "add", read(result), value))

    visit_all(state, source, add)
    return read(result)


def is_stream(value: Value) -> bool:
    """Whether only a loop can tell how many elements it has."""
    return isinstance(value, Query) or (
        isinstance(value, Handle) and value.kind in (p.Events, p.Inputs)
    )


def count(state: State, source: Value) -> Value:
    """`len` of events, inputs or neighbours."""
    result = variable_for(state, Literal(0), "the length", state.key("len"))
    assign(state, result, Literal(0))

    def add(_: Value) -> None:
        assign(state, result, operate(state, "add", read(result), Literal(1)))

    iterate(state, source, add)
    return read(result)


def search(state: State, source: Value | ast.expr, test: Callable[[Value], Value]) -> Scalar:
    """Whether any element passes a test. It stops at the first that does."""
    found = local(state, Type.BOOL, "the result")
    found.store(constant(Type.BOOL, 0))
    before = state.paths()
    with state.block() as done:

        def visit(value: Value) -> None:
            holds = coerce(state, truth(state, test(value)), Type.BOOL)
            found.store(holds)
            state.leave(done.node, holds)

        if isinstance(source, ast.expr):
            visit_all(state, source, visit)
        else:
            iterate(state, source, visit)
    state.join(before + state.paths())
    return Number(found.load())


def list_comprehension(state: State, node: ast.ListComp) -> Value:
    """A new array, from a comprehension whose length is fixed."""
    length = 1
    for clause in node.generators:
        with state.inside([]):
            source = as_sequence(_expressions.evaluate(state, clause.iter))
        source = source.inner if isinstance(source, Counting) else source
        steps = constant_range(source)
        count = length_of(state, source) if steps is None else _trips(steps)
        if count is None or clause.ifs or len(node.generators) > 1:
            state.fail(
                "an array's length must be known when the script is compiled",
                "use one for, over a constant range or an array, with no if; or fill [0] * n",
            )
        length *= count
    if length == 0:
        return Listing(())
    position = Local(Type.I32)
    state.set(position, constant(Type.I32, 0))
    # The elements' type is known only inside the loop, but the array must come before it.
    declaration = state.scopes[-1]
    mark, arrays = len(declaration), list[Array]()

    def put(value: Value) -> None:
        if not can_copy(state, value):
            state.fail(
                f"an array's elements cannot be {describe(value)}",
                "use numbers, vectors or tuples; for two dimensions, index with y * width + x",
            )
        if not arrays:
            pattern = variable_for(state, value, "an element", state.key("list"))
            with state.inside(nodes := list[Node]()):
                arrays.append(local_array(state, length, pattern, None))
            declaration[mark:mark] = nodes
        index = state.get(position)
        assign(state, arrays[0].at(index, True), value)
        state.set(position, state.op("add", index, constant(Type.I32, 1)))

    generate(state, node, put)
    return arrays[0]
