"""What a system does through its parameters: draws, lookups, queries, commands and totals."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence

from retick import _parameters as p
from retick._declare import declaration_of
from retick._schema import Field, Kind
from retick.script import _calls
from retick.script._arithmetic import combine, compare, lanes, operate, require
from retick.script._numbers import cast, coerce, integer, literal, narrow, scalar, type_of, unify
from retick.script._places import assign, local_record, row, slots
from retick.script._plan import Context, EachMode, Opcode, TotalMode, Type, Use, UseKind
from retick.script._sequences import elements, item, length_of, position
from retick.script._signature import context
from retick.script._state import State
from retick.script._tree import INTEGERS, REALS, Node, constant
from retick.script._values import (
    Group,
    Handle,
    Host,
    Literal,
    Method,
    Number,
    Query,
    Shape,
    Tally,
    Value,
    Vec,
    describe,
    type_name,
)

_MODES = ("add", "min", "max")


def _use(handle: Handle) -> Use:
    assert handle.use is not None
    return handle.use


def _field(state: State, handle: Handle, name: str) -> Field:
    """A field that can be added to."""
    fields = {field.name: field for field in state.layout(handle.cls).fields}
    if name not in fields:
        state.unknown(handle.cls.__name__, "field", name, fields)
    type = Type(fields[name].scalar)
    if type not in INTEGERS and type not in REALS:
        state.fail(
            f"{handle.cls.__name__}.{name} is {type_name(type)}, which has no sum or extreme",
            "use a numeric field",
        )
    return fields[name]


def attribute(state: State, owner: Handle | Tally, name: str, called: bool) -> Value:
    """An attribute of a parameter, or of a total's field."""
    if isinstance(owner, Tally):
        axes = "xyz"[: owner.field.width] if owner.field.width > 1 and owner.lane is None else ""
        if name in tuple(axes):
            return dataclasses.replace(owner, lane=axes.index(name))
        if name not in _MODES:
            state.unknown(describe(owner), "method", name, [*_MODES, *axes])
        return Method(owner, name)
    if owner.kind is p.Total and not (called and name in _MODES):
        return Tally(owner, _field(state, owner, name))
    members = [member for member in vars(owner.kind) if not member.startswith("_")]
    if name not in members:
        if name in getattr(declaration_of(owner.cls), "annotations", ()):
            fix: dict[type, str] = {
                p.Lookup: f"write {owner.name}[entity].{name}",
                p.Grid: f"write {owner.name}[x, y].{name}",
            }
            state.fail(
                f"{describe(owner)} is not a single {owner.cls.__name__}",
                fix.get(owner.kind, f"loop over it, or ask for {owner.cls.__name__} itself"),
            )
        if owner.kind is p.Lookup:
            state.fail(
                f"{describe(owner)} has no attribute {name!r}",
                f"test `entity in {owner.name}`, and then read {owner.name}[entity]",
            )
        state.unknown(describe(owner), "attribute", name, members)
    if name == "index":
        return Number(context(state, Context.TICK, Type.I64))
    if name == "rate_hz":
        return Literal(state.rate_hz)
    if name == "dt":
        type, guesses = state.guess(state.key(), state.real)
        return Number(literal(state, Literal(1 / state.rate_hz), type), guesses)
    return Shape(_use(owner)) if name == "shape" else Method(owner, name)


def _found(state: State, handle: Handle, found: Node) -> Value:
    kind, title = handle.kind.__name__, handle.cls.__name__
    fix = f"ask for rt.{kind}[rt.Mut[{title}]]"
    if not state.sequential:
        other = f"{handle.name}.deposit(...)" if handle.kind is p.Grid else "an event"
        fix += f' in a system with order="rows", or use {other}'
    if handle.kind in (p.Events, p.Inputs):
        fix = "copy the value to a local"
    refusal = None if handle.writable else (f"{handle.name!r} is read-only", fix)
    return row(state, handle.cls, _use(handle), found, refusal)


def _entity(state: State, value: Value) -> Node:
    return coerce(state, value, Type.ENTITY, target="the argument")


def _element(state: State, tally: Tally, index: Value) -> Tally:
    if not tally.field.is_array or tally.index is not None:
        state.fail(f"{describe(tally)} is not an array", "remove the index")
    where = position(state, index, tally.field.length)
    node = constant(Type.I32, where) if isinstance(where, int) else where
    return dataclasses.replace(tally, index=node)


def subscript(state: State, owner: Handle | Tally, index: Value) -> Value:
    """`lookup[entity]`, `grid[x, y]` or `total.field[i]`."""
    if isinstance(owner, Tally):
        return _element(state, owner, index)
    if owner.kind is p.Lookup:
        found = state.emit(Opcode.FIND, Type.ROW, [_use(owner)], [_entity(state, index)])
        return _found(state, owner, found)
    if owner.kind is not p.Grid:
        state.fail(
            f"{describe(owner)} cannot be indexed",
            f"index a field, as in {owner.name}.<field>[index].add(value)"
            if owner.kind is p.Total
            else "loop over it; for an entity's component, ask for rt.Lookup[T]",
        )
    if isinstance(index, Vec) or length_of(state, index) not in (2, 3):
        state.fail(
            f"a site has two or three integer coordinates, not {describe(index)}",
            f"write {owner.name}[x, y], or {owner.name}.sample(point)",
        )
    axes = [integer(state, axis, "a coordinate") for axis in elements(state, index)]
    return _found(state, owner, _site(state, owner, Group(tuple(axes))))


def has(state: State, lookup: Handle, entity: Value) -> Number:
    """`entity in lookup`."""
    if lookup.kind is not p.Lookup:
        state.fail(
            f"`in` does not work on {describe(lookup)}",
            "use entity in lookup, or grid.contains(x, y)",
        )
    return Number(state.emit(Opcode.HAS, Type.BOOL, [_use(lookup)], [_entity(state, entity)]))


def _site(state: State, grid: Handle, point: Value) -> Node:
    if length_of(state, point) not in (2, 3):
        state.fail(f"a point is needed here, not {describe(point)}", "write rt.vec2(x, y)")
    axes: list[Node | None] = [None, None, None]
    for axis, part in enumerate(elements(state, point)):
        value = scalar(state, part)
        if type_of(state, value) in INTEGERS:
            axes[axis] = narrow(state, value, Type.I32, "a coordinate")
        elif state.real is Type.FX:
            bits = state.op("raw", coerce(state, value, Type.FX), result=Type.I32)
            axes[axis] = state.op("shr", bits, constant(Type.I32, 16))
        else:
            axes[axis] = cast(state, state.op("floor", coerce(state, value, Type.F32)), Type.I32)
    return state.emit(Opcode.SITE, Type.ROW, [_use(grid)], axes)


def _sample(state: State, grid: Handle, point: Value) -> Value:
    return _found(state, grid, _site(state, grid, point))


def _contains(state: State, grid: Handle, x: Value, y: Value, z: Value | None = None) -> Value:
    tests = []
    for axis, value in enumerate([x, y] if z is None else [x, y, z]):
        at = cast(state, narrow(state, value, Type.I32, "a coordinate"), Type.U32)
        size = cast(state, coerce(state, item(state, Shape(_use(grid)), axis), Type.I32), Type.U32)
        tests.append(compare(state, "lt", Number(at), Number(size)))
    return combine(state, "and", tests)


def _amounts(state: State, tally: Tally, value: Value) -> list[tuple[int, Node | None, Node]]:
    """The column, index and value of each scalar that a field is given."""
    field = tally.field
    title = f"{tally.total.cls.__name__}.{field.name}"
    if field.is_array and tally.index is None:
        if length_of(state, value) != field.length:
            state.fail(
                f"{title} is an array of {field.length}, but is given {describe(value)}",
                f"give {field.length} values, or in a total choose one: total.{field.name}[i]",
            )
        parts = enumerate(elements(state, value))
        each = ((dataclasses.replace(tally, index=constant(Type.I32, n)), v) for n, v in parts)
        return [amount for pair in each for amount in _amounts(state, *pair)]
    if field.width > 1 and tally.lane is None:
        nodes = enumerate(lanes(state, value, field.width))
        return [(field.first_column + lane, tally.index, node) for lane, node in nodes]
    node = coerce(state, value, Type(field.scalar), target=title)
    return [(field.first_column + (tally.lane or 0), tally.index, node)]


def _shares(
    state: State, handle: Handle, given: Sequence[Value], named: dict[str, Value], method: str
) -> list[tuple[Tally, Value]]:
    """What goes to which field, from the arguments of a deposit or a total."""
    names = [field.name for field in state.layout(handle.cls).fields]

    def tally(name: str) -> Tally:
        return Tally(handle, _field(state, handle, name))

    match given:
        case [] if named:
            return [(tally(name), value) for name, value in named.items()]
        case [Group() as instance] if instance.cls is handle.cls and not named:
            return list(zip(map(tally, names), elements(state, instance), strict=True))
        case [value] if len(names) == 1 and not named:
            return [(tally(names[0]), value)]
        case [Host(str(name)), *rest] if len(rest) in (1, 2) and not named:
            return [_share(state, tally(name), rest)]
        case [Tally() as field, *rest] if field.total == handle and rest and not named:
            return [_share(state, field, rest)]
    example = names[0] if names else "field"
    if handle.kind is p.Grid:
        fix = f"write {handle.name}.deposit(point, {example}=amount)"
    else:
        fix = (
            f"write {handle.name}.{method}({example}=value), "
            f"or {handle.name}.<field>[index].{method}(value) for an array"
        )
    problem = "cannot tell which field is meant" if given else "is given no amount"
    state.fail(f"{method} {problem}", fix)


def _share(state: State, tally: Tally, given: Sequence[Value]) -> tuple[Tally, Value]:
    """A field and its value, from `value` or from `index, value`."""
    if len(given) > 2:
        state.fail(f"{describe(tally)} is given {len(given)} values", "give one")
    return (_element(state, tally, given[0]) if len(given) == 2 else tally), given[-1]


def _deposit(state: State, grid: Handle, point: Value, /, *values: Value, **fields: Value) -> None:
    site = _site(state, grid, point)
    for tally, value in _shares(state, grid, values, fields, "deposit"):
        for column, index, node in _amounts(state, tally, value):
            immediates = (_use(grid), column, tally.field.length)
            state.emit(Opcode.DEPOSIT, Type.VOID, immediates, [site, index, node])


def accumulate(state: State, tally: Tally, value: Value, *, mode: str) -> None:
    """Gives a value to a total's field."""
    use = _use(tally.total)
    for column, index, node in _amounts(state, tally, value):
        earlier = state.total_modes.setdefault((use, column), mode)
        if earlier != mode:
            state.fail(f"{describe(tally)} takes both {earlier} and {mode}", "use a field for each")
        immediates = (use, column, tally.field.length, TotalMode[mode.upper()])
        state.emit(Opcode.TOTAL, Type.VOID, immediates, [index, node])


def _total(mode: str, state: State, total: Handle, /, *values: Value, **fields: Value) -> None:
    for tally, value in _shares(state, total, values, fields, mode):
        accumulate(state, tally, value, mode=mode)


def _draw(state: State, name: str, type: Type, *operands: Node, result: Type | None = None) -> Node:
    require(state, name, type)
    count = state.get(state.draws)
    state.set(state.draws, state.op("add", count, constant(Type.U32, 1)))
    key = context(state, Context.RANDOM_KEY, Type.U64)
    counter = [context(state, Context.RANDOM_ID, Type.U32), count]
    bits = state.emit(Opcode.OP, Type.U64, ["random_bits"], [key, *counter])
    return state.emit(Opcode.OP, result or type, [f"{name}_{type.name.lower()}"], [bits, *operands])


def _uniform(state: State, _: Handle, lo: Value | None = None, hi: Value | None = None) -> Value:
    bounds, guesses = unify(state, [lo or Literal(0), hi or Literal(1)], real=True)
    return Number(_draw(state, "uniform", bounds[0].type, *bounds), guesses)


def _integers(state: State, _: Handle, lo: Value, hi: Value) -> Value:
    bounds, guesses = unify(state, [integer(state, bound, "a bound") for bound in (lo, hi)])
    return Number(_draw(state, "integers", bounds[0].type, *bounds), guesses)


def _normal(
    state: State, _: Handle, mean: Value | None = None, deviation: Value | None = None
) -> Value:
    type, guesses = state.guess(state.key("normal"), state.real)
    value: Value = Number(_draw(state, "normal", type), guesses)
    value = operate(state, "mul", deviation, value) if deviation else value
    return operate(state, "add", mean, value) if mean else value


def _chance(state: State, _: Handle, p: Value) -> Value:
    (chance,), _guesses = unify(state, [p], real=True)
    return Number(_draw(state, "chance", chance.type, chance, result=Type.BOOL))


def _within(state: State, near: Handle, point: Value, radius: Value) -> Query:
    use = _use(near)
    axes = [*lanes(state, point), None][:3]
    operands = (*axes, coerce(state, radius, state.real, target="the radius"))
    return Query(
        use,
        EachMode.WITHIN,
        operands,
        lambda found: Number(state.emit(Opcode.KEY, Type.ENTITY, [use], [found])),
    )


def _nearest(state: State, near: Handle, point: Value, radius: Value, k: Value) -> Query:
    query = _within(state, near, point, radius)
    operands = (*query.operands, narrow(state, k, Type.I32, "k"))
    return dataclasses.replace(query, mode=EachMode.NEAREST, operands=operands)


def _offset(state: State, near: Handle, a: Value, b: Value) -> Value:
    start = lanes(state, a)
    parts = []
    for axis, ends in enumerate(zip(start, lanes(state, b, len(start)), strict=True)):
        size = Node(Opcode.EXTENT, state.real, (_use(near), axis), place=state.place)
        parts.append(Number(state.op("offset", *ends, size)))
    return Vec(tuple(parts))


def rows(state: State, handle: Handle) -> Query:
    """The loop over an `Events` or `Inputs` parameter."""
    if handle.kind not in (p.Events, p.Inputs):
        state.fail(
            f"a for loop cannot read {describe(handle)}",
            "loop over a range, a tuple, an array, events, inputs or near.within(point, radius)",
        )
    return Query(_use(handle), EachMode.ALL, (), functools.partial(_found, state, handle))


def _with_keys(state: State, handle: Handle) -> Query:
    type = Type.I32 if handle.kind is p.Inputs else Type.ENTITY

    def pair(found: Node) -> Value:
        key = state.emit(Opcode.KEY, type, [_use(handle)], [found])
        return Group((Number(key), _found(state, handle, found)))

    return dataclasses.replace(rows(state, handle), item=pair)


def _mention(state: State, cls: object, kind: Kind, given: Value) -> Use:
    declared = declaration_of(cls)
    if not isinstance(cls, type) or declared is None or declared.kind is not kind:
        title = kind.name.lower()
        state.fail(f"{describe(given)} is no {title}", f"use a type declared with @rt.{title}")
    return state.use(UseKind.MENTION, cls, kind)


def _values(state: State, value: Value, kind: Kind) -> tuple[Use, list[Node]]:
    """An instance's scalars, column by column and then element by element."""
    if isinstance(value, Host) and isinstance(value.value, type) and declaration_of(value.value):
        value = _calls.construct(state, value.value)  # The defaults, as for a host.
    cls = value.cls if isinstance(value, Group) else None
    use = _mention(state, cls, kind, value)
    assert cls is not None
    record = local_record(state, cls)
    assign(state, record, value)
    nodes = []
    for field, place in zip(state.layout(cls).fields, record.items, strict=True):
        scalars = slots(place)
        nodes += [s.load() for lane in range(field.width) for s in scalars[lane :: field.width]]
    return use, nodes


def _spawn(state: State, _: Handle, *components: Value) -> None:
    parts = [_values(state, component, Kind.COMPONENT) for component in components]
    uses = [use for use, _ in parts]
    for use in uses:
        if uses.count(use) > 1:
            state.fail(f"spawn is given {use.name} twice", "give each component once")
    state.emit(Opcode.SPAWN, Type.VOID, uses, [node for _, nodes in parts for node in nodes])


def _despawn(state: State, _: Handle, entity: Value) -> None:
    state.emit(Opcode.DESPAWN, operands=[_entity(state, entity)])


def _add(state: State, _: Handle, entity: Value, component: Value) -> None:
    use, nodes = _values(state, component, Kind.COMPONENT)
    state.emit(Opcode.ADD, Type.VOID, [use], [_entity(state, entity), *nodes])


def _remove(state: State, _: Handle, entity: Value, component: Value) -> None:
    if isinstance(component, Group) and component.is_record:
        state.fail("remove takes a type", f"write remove(entity, {describe(component)})")
    cls = component.value if isinstance(component, Host) else None
    use = _mention(state, cls, Kind.COMPONENT, component)
    state.emit(Opcode.REMOVE, Type.VOID, [use], [_entity(state, entity)])


def _stop(state: State, _: Handle) -> None:
    state.emit(Opcode.STOP)


def _event(state: State, emit: Handle, event: Value) -> list[Node]:
    use, nodes = _values(state, event, Kind.EVENT)
    if use != emit.use:
        state.fail(
            f"{emit.name!r} sends {emit.cls.__name__}, not {describe(event)}",
            f"add a parameter of the type rt.Emit[{describe(event)}]",
        )
    return nodes


def _to(state: State, emit: Handle, entity: Value, event: Value) -> None:
    operands = [_entity(state, entity), *_event(state, emit, event)]
    state.emit(Opcode.EMIT_TO, Type.VOID, [_use(emit)], operands)


def _all(state: State, emit: Handle, event: Value) -> None:
    state.emit(Opcode.EMIT_ALL, Type.VOID, [_use(emit)], _event(state, emit, event))


_METHODS: dict[object, Callable[..., Value | None]] = {
    p.Random.uniform: _uniform,
    p.Random.integers: _integers,
    p.Random.normal: _normal,
    p.Random.chance: _chance,
    p.Neighbours.within: _within,
    p.Neighbours.nearest: _nearest,
    p.Neighbours.offset: _offset,
    p.Commands.spawn: _spawn,
    p.Commands.despawn: _despawn,
    p.Commands.add: _add,
    p.Commands.remove: _remove,
    p.Commands.stop: _stop,
    p.Emit.to: _to,
    p.Emit.all: _all,
    p.Events.with_targets: _with_keys,
    p.Inputs.with_players: _with_keys,
    p.Grid.contains: _contains,
    p.Grid.sample: _sample,
    p.Grid.deposit: _deposit,
    **{getattr(p.Total, mode): functools.partial(_total, mode) for mode in _MODES},
}


def method(state: State, owner: Handle | Tally, name: str) -> Callable[..., Value | None]:
    """A method of a parameter, ready for its arguments."""
    if isinstance(owner, Tally):
        return lambda value, *more: accumulate(
            state, *_share(state, owner, [value, *more]), mode=name
        )
    return functools.partial(_METHODS[getattr(owner.kind, name)], state, owner)
