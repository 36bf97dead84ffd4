"""The decorators that declare types."""

from __future__ import annotations

import copy
import dataclasses
import enum
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform, overload

import numpy as np

from retick._arguments import explains_misuse
from retick._errors import RetickError
from retick._source import Origin, class_origin
from retick._types import vec2

T = TypeVar("T")

MAX_NAME = 127


class Kind(enum.IntEnum):
    """The numbers of rtk_kind."""

    COMPONENT = 1
    RESOURCE = 2
    INPUT = 3
    EVENT = 4
    GRID = 5
    ARRAY = 6


@dataclass(frozen=True, eq=False)
class Declaration:
    """What a decorator records about a type. Annotations are resolved on first use."""

    name: str
    kind: Kind
    annotations: Mapping[str, tuple[object, Origin]]
    defaults: Mapping[str, object]


def declaration_of(cls: object) -> Declaration | None:
    """The declaration of a class, or None for anything else, an undecorated subclass included."""
    return vars(cls).get("__retick_type__") if isinstance(cls, type) else None


def checked_name(name: object) -> str:
    if not (isinstance(name, str) and name.isprintable() and 0 < len(name.encode()) <= MAX_NAME):
        raise RetickError(f"name={name!r} is not a name; give 1 to {MAX_NAME} bytes of text")
    return name


def _initialise(self: object, /, *values: object, **named: object) -> None:
    declared: Declaration = type(self).__retick_type__  # type: ignore[attr-defined]
    fields, title = list(declared.annotations), type(self).__name__
    known = f"its fields are {', '.join(fields)}" if fields else "it has no fields"
    if len(values) > len(fields):
        raise RetickError(f"{title} got {len(values)} values; {known}")
    given = dict(zip(fields, values, strict=False))
    for name, value in named.items():
        if name in given:
            raise RetickError(f"{title} got two values for {name!r}; give one")
        if name not in fields:
            raise RetickError(f"{title} has no field {name!r}; {known}")
        given[name] = value
    for name in fields:
        if name not in given and name not in declared.defaults:
            raise RetickError(f"{title} needs {name!r}, which has no default; pass {name}=...")
        vars(self)[name] = given[name] if name in given else copy.copy(declared.defaults[name])


def _equal(self: object, other: object) -> bool:
    if type(other) is not type(self):
        return NotImplemented  # type: ignore[no-any-return]
    theirs = vars(other)
    return all(np.array_equal(value, theirs.get(name, ())) for name, value in vars(self).items())


def _represent(self: object) -> str:
    fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
    return f"{type(self).__name__}({fields})"


def _declare_type(cls: Any, kind: Kind, name: str | None) -> Any:
    if cls is None:
        return lambda later: _declare_type(later, kind, name)
    decorator = f"@rt.{kind.name.lower()}"
    if not isinstance(cls, type):
        raise RetickError(f"{decorator} got {cls!r}; put it on a class, and options by keyword")
    if earlier := declaration_of(cls):
        raise RetickError(
            f"{cls.__name__} is already declared as @rt.{earlier.kind.name.lower()}; "
            f"declare a second class for {decorator}"
        )
    if not cls.__dictoffset__:
        raise RetickError(f"{decorator} got {cls.__name__}, which has slots; remove them")
    annotations: dict[str, tuple[object, Origin]] = {}
    defaults: dict[str, object] = {}
    for base in reversed(cls.__mro__):
        if inherited := declaration_of(base):
            annotations |= inherited.annotations
            defaults |= inherited.defaults
        elif own := inspect.get_annotations(base):
            origin = class_origin(base)
            # A @dataclass beneath ours has taken its default factories out of the class.
            values = {**vars(base), **vars(base).get("__dataclass_fields__", {})}
            for key, annotation in own.items():
                if not re.match(r"(\w+\.)?ClassVar\b", str(annotation)):
                    annotations[key] = (annotation, origin)
                    defaults |= _default(key, values.get(key, dataclasses.MISSING))
    name = checked_name(cls.__name__ if name is None else name)
    # dataclass() itself refuses array defaults, and modules that are not in sys.modules.
    twin = dataclasses.make_dataclass("Twin", list(annotations), init=False, repr=False, eq=False)
    cls.__dataclass_fields__ = vars(twin)["__dataclass_fields__"]  # type: ignore[attr-defined]
    return equip(cls, Declaration(name, kind, annotations, defaults))


def equip(cls: type, declaration: Declaration) -> type:
    """Give a class its declaration, and the methods that follow from it."""
    for key, value in {
        "__retick_type__": declaration,
        "__init__": _initialise,
        "__eq__": _equal,
        "__hash__": None,
        "__repr__": vars(cls).get("__repr__", _represent),
    }.items():
        setattr(cls, key, value)
    return cls


def _default(name: str, value: object) -> dict[str, object]:
    if isinstance(value, dataclasses.Field):
        factory = value.default_factory
        value = value.default if factory is dataclasses.MISSING else factory()
    return {} if value is dataclasses.MISSING else {name: value}


@overload
def component(cls: type[T], /) -> type[T]: ...
@overload
def component(*, name: str | None = None) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
@explains_misuse()
def component(cls: object = None, /, *, name: str | None = None) -> Any:
    """Declares data that entities can have. A class with no fields makes a tag."""
    return _declare_type(cls, Kind.COMPONENT, name)


@overload
def resource(cls: type[T], /) -> type[T]: ...
@overload
def resource(*, name: str | None = None) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
@explains_misuse()
def resource(cls: object = None, /, *, name: str | None = None) -> Any:
    """Declares data that a world has once, or once for each site of a grid."""
    return _declare_type(cls, Kind.RESOURCE, name)


@overload
def input(cls: type[T], /) -> type[T]: ...
@overload
def input(*, name: str | None = None) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
@explains_misuse()
def input(cls: object = None, /, *, name: str | None = None) -> Any:
    """Declares data that the host gives to a tick."""
    return _declare_type(cls, Kind.INPUT, name)


@overload
def event(cls: type[T], /) -> type[T]: ...
@overload
def event(*, name: str | None = None) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
@explains_misuse()
def event(cls: object = None, /, *, name: str | None = None) -> Any:
    """Declares a message that systems send to each other and to the host."""
    return _declare_type(cls, Kind.EVENT, name)


@component
class Position2D:
    """The built-in component, which the presentation snapshot follows by default."""

    position: vec2
