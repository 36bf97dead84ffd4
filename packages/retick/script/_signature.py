"""What a system's parameters say: what it runs over, and what it may touch."""

from __future__ import annotations

import ast
from typing import ForwardRef

from retick import _parameters as p
from retick import _types
from retick._declare import declaration_of
from retick._schema import Kind
from retick.script._names import alias, evaluate_annotation, split
from retick.script._places import row
from retick.script._plan import Context, Domain, Opcode, Order, Type, UseKind
from retick.script._state import State
from retick.script._tree import Node
from retick.script._values import Handle, Number, Value

# For each parameter that takes a type: how it uses the type, and what the type must be.
_GENERIC: dict[object, tuple[UseKind, Kind]] = {
    p.With: (UseKind.WITH, Kind.COMPONENT),
    p.Without: (UseKind.WITHOUT, Kind.COMPONENT),
    p.Lookup: (UseKind.LOOKUP, Kind.COMPONENT),
    p.Neighbours: (UseKind.SPACE, Kind.COMPONENT),
    p.Emit: (UseKind.MENTION, Kind.EVENT),
    p.Events: (UseKind.EVENTS, Kind.EVENT),
    p.Inputs: (UseKind.INPUTS, Kind.INPUT),
    p.Total: (UseKind.TOTAL, Kind.RESOURCE),
    p.Grid: (UseKind.GRID, Kind.GRID),
    p.Site: (UseKind.OWN, Kind.GRID),
}
_PLAIN = {Kind.COMPONENT: UseKind.OWN, Kind.RESOURCE: UseKind.RESOURCE, Kind.INPUT: UseKind.INPUT}
_USUAL_TYPES = {
    "tick": "rt.Tick",
    "rng": "rt.Random",
    "commands": "rt.Commands",
    "entity": "rt.Entity",
}
_SEQUENTIAL = 'make it sequential with @rt.system(order="rows")'


def context(state: State, which: Context, type: Type) -> Node:
    return Node(Opcode.CONTEXT, type, (which,), place=state.place)


def parameters(tree: ast.FunctionDef) -> list[ast.arg]:
    return [*tree.args.posonlyargs, *tree.args.args, *tree.args.kwonlyargs]


def bind_parameters(state: State) -> tuple[Domain, Order]:
    """Gives each of the system's parameters its value."""
    annotations: dict[ast.arg, object] = {}
    for argument in parameters(state.frame.script.tree):
        with state.at(argument):
            if argument.arg not in state.system.function.__annotations__:
                usual = _USUAL_TYPES.get(argument.arg, "rt.Mut[SomeComponent]")
                state.fail(
                    f"parameter {argument.arg!r} has no type",
                    f"say what it needs, as in {argument.arg}: {usual}",
                )
            written = state.system.function.__annotations__[argument.arg]
            annotations[argument] = evaluate_annotation(state, written)
    domain = _domain(state, annotations)
    state.sequential = domain is Domain.ONCE or state.system.order is not None
    for argument, annotation in annotations.items():
        with state.at(argument):
            alias(state, argument.arg, _parameter(state, argument.arg, annotation, domain))
    if state.system.order == "random" and domain is not Domain.ONCE:
        return domain, Order.RANDOM
    return domain, Order.ROWS if state.sequential else Order.PARALLEL


def _domain(state: State, annotations: dict[ast.arg, object]) -> Domain:
    domain = Domain.ONCE
    for argument, annotation in annotations.items():
        base = split(annotation)[0]
        declared = declaration_of(base)
        per_entity = base is p.With or (declared is not None and declared.kind is Kind.COMPONENT)
        if base is p.Site or per_entity:
            if domain is Domain.SITE or (domain is Domain.ENTITY and not per_entity):
                with state.at(argument):
                    state.fail(
                        "a system runs over the sites of only one grid"
                        if domain is Domain.SITE and not per_entity
                        else "a system runs over entities or over one grid's sites, not both",
                        "reach the others through rt.Grid[G] or rt.Lookup[T]",
                    )
            domain = Domain.ENTITY if per_entity else Domain.SITE
    return domain


def _parameter(state: State, name: str, annotation: object, domain: Domain) -> Value:
    base, arguments, notes = split(annotation)
    mutable = p.Mutable in notes
    if (base is _types.Entity or base is p.Without) and domain is not Domain.ENTITY:
        state.fail(
            f"{name!r} needs a system that runs over entities",
            "add a component, or rt.With[SomeComponent], to the parameters",
        )
    if base is _types.Entity:
        return Number(context(state, Context.ENTITY, Type.ENTITY))
    if isinstance(base, type):
        if declaration_of(base):
            return _plain(state, name, base, mutable)
        if base in (p.Tick, p.Random, p.Commands):
            return Handle(base, name)
        if base in _GENERIC:
            return _generic(state, name, base, arguments, mutable)
    state.fail(
        f"parameter {name!r} has the type {getattr(base, '__name__', base)}, which no system takes",
        "declare the class with @rt.component, @rt.resource or @rt.input; "
        "put a single number in a resource or a module constant",
    )


def _plain(state: State, name: str, cls: type, mutable: bool) -> Value:
    kind, title = state.layout(cls).kind, cls.__name__
    if kind is Kind.EVENT:
        state.fail(f"{title} is an event", f"ask for rt.Events[{title}] or rt.Emit[{title}]")
    if mutable and kind is Kind.INPUT:
        state.fail(f"{title} is an input, which only the host writes", "remove rt.Mut")
    if mutable and kind is Kind.RESOURCE and not state.sequential:
        state.fail(
            f"only a sequential system may write the resource {title}",
            f"add to it through rt.Total[{title}], or {_SEQUENTIAL}",
        )
    count = len(state.uses)
    use = state.use(_PLAIN[kind], cls, kind)
    if len(state.uses) == count:
        state.fail(
            f"{title} is asked for twice",
            f"keep one parameter; rt.Lookup[{title}] reaches other entities",
        )
    _refuse_contradiction(state, use.name)
    fix = f"declare it as {name}: rt.Mut[{title}]"
    if kind is Kind.INPUT:
        fix = "only the host writes inputs; copy the value to a local"
    elif kind is Kind.RESOURCE and not state.sequential:
        fix += f" and {_SEQUENTIAL}, or use rt.Total[{title}]"
    return row(state, cls, use, None, None if mutable else (f"{name!r} is read-only", fix))


def _generic(
    state: State, name: str, base: type, arguments: tuple[object, ...], mutable: bool
) -> Value:
    use_kind, kind = _GENERIC[base]
    cls, _, notes = split(arguments[0] if arguments else None)
    if isinstance(cls, str | ForwardRef):
        cls = evaluate_annotation(state, getattr(cls, "__forward_arg__", cls))
    declared = declaration_of(cls)
    allowed = (Kind.RESOURCE, Kind.COMPONENT) if kind is Kind.GRID else (kind,)
    if not isinstance(cls, type) or declared is None or declared.kind not in allowed:
        wanted = allowed[0].name.lower()
        state.fail(
            f"rt.{base.__name__}[...] takes a type declared with @rt.{wanted}"
            + (f", not {getattr(cls, '__name__', cls)}" if arguments else ""),
            f"write {name}: rt.{base.__name__}[T] with such a type",
        )
    writable = mutable or p.Mutable in notes
    use = state.use(use_kind, cls, kind)
    _refuse_contradiction(state, use.name)
    if base is p.Site:
        axes = zip("xyz", (Context.SITE_X, Context.SITE_Y, Context.SITE_Z), strict=True)
        extras = {axis: Number(context(state, which, Type.I32)) for axis, which in axes}
        return row(state, cls, use, None, None, extras)
    if writable and base not in (p.Lookup, p.Grid):
        state.fail(f"rt.{base.__name__} cannot be written through", "remove rt.Mut")
    if writable and not state.sequential:
        other = "grid.deposit(...)" if base is p.Grid else "an event"
        state.fail(
            f"only a sequential system may write through rt.{base.__name__}",
            f"{_SEQUENTIAL}, or use {other}",
        )
    return Handle(base, name, cls, use, writable)


def _refuse_contradiction(state: State, name: str) -> None:
    kinds = {use.kind for use in state.uses if use.name == name}
    if UseKind.WITHOUT in kinds and kinds & {UseKind.OWN, UseKind.WITH}:
        state.fail(f"no entity both has and lacks {name}", "remove one of the two parameters")
