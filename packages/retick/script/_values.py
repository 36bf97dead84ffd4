"""What an expression can stand for while a script is checked."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from numpy.typing import NDArray

from retick._declare import declaration_of
from retick._schema import Field
from retick.script._plan import EachMode, Type, Use
from retick.script._tree import Node


@dataclass(eq=False)
class Guess:
    """A type that came only from literals. While it is open, a later use may replace it."""

    key: Hashable
    open: bool = True


@dataclass(frozen=True)
class Literal:
    """A number that has no type yet. One from a NumPy array may round to zero."""

    value: bool | int | float
    may_vanish: bool = False


@dataclass(frozen=True)
class Number:
    """A typed scalar. `known` is its value, if it is an integer local that is set only once."""

    node: Node
    guesses: tuple[Guess, ...] = ()
    known: int | None = None

    @property
    def type(self) -> Type:
        return self.node.type


@dataclass(frozen=True)
class Slot:
    """A scalar that has not been read yet, and can perhaps be assigned."""

    type: Type
    title: str
    load: Callable[[], Node]
    store: Callable[[Node], object]
    guesses: tuple[Guess, ...] = ()
    widens: Hashable = None  # the guess's key, if an integer here becomes a real on demand
    known: int | None = None
    is_local: bool = False


@dataclass(frozen=True)
class Vec:
    """A vector of reals."""

    lanes: tuple[Value, ...]


@dataclass(frozen=True)
class Group:
    """A tuple, a NamedTuple or an instance of a declared type.

    A `shared` one is a row of the world, which names refer to and do not copy.
    """

    items: tuple[Value, ...]
    cls: type | None = None
    shared: bool = False
    extras: Mapping[str, Value] = field(default_factory=dict)
    stamp: int | None = None  # how many whole rows of its type had been assigned before it

    @property
    def names(self) -> tuple[str, ...]:
        declared = declaration_of(self.cls)
        return tuple(declared.annotations if declared else getattr(self.cls, "_fields", ()))

    @property
    def is_record(self) -> bool:
        return declaration_of(self.cls) is not None


@dataclass(frozen=True)
class Array:
    """A fixed sequence that names refer to. `at` takes an i32, and whether it must be valid."""

    length: int
    at: Callable[[Node, bool], Value]


@dataclass(frozen=True)
class Listing:
    """`[items] * times`, before it has become an array."""

    items: tuple[Value, ...]
    times: int = 1


@dataclass(frozen=True, eq=False)
class Constant:
    """`rows[index]`, a tuple or array of the host's. Without an index there is one row."""

    rows: Sequence[Any] | NDArray[Any]
    index: Node | None = None
    trail: tuple[Hashable, ...] = ()


@dataclass(frozen=True, eq=False)
class Host:
    """A Python object that only the compiler sees: a module, class, function, string or None."""

    value: object


@dataclass(frozen=True)
class Handle:
    """A parameter such as `Random` or `Grid[G]`. `kind` is its class in retick._parameters."""

    kind: type
    name: str
    cls: type = object
    use: Use | None = None
    writable: bool = False


@dataclass(frozen=True)
class Tally:
    """A field of a total, or a lane or element of it."""

    total: Handle
    field: Field
    lane: int | None = None
    index: Node | None = None


@dataclass(frozen=True)
class Shape:
    """`grid.shape`. Only the world knows whether it has two entries or three."""

    use: Use


@dataclass(frozen=True)
class Method:
    """A method that has not been called yet."""

    owner: Value
    name: str


@dataclass(frozen=True)
class Span:
    """A range with a bound that only the running script knows."""

    start: Value
    stop: Value
    step: Value
    backwards: bool = False


@dataclass(frozen=True)
class Query:
    """The rows of an EACH. `item` makes the loop variable from a row."""

    use: Use
    mode: EachMode
    operands: tuple[Node | None, ...]
    item: Callable[[Node], Value]


@dataclass(frozen=True)
class Counting:
    """`enumerate(inner, start)`."""

    inner: Value
    start: Value


Scalar: TypeAlias = Literal | Number
Value: TypeAlias = (
    Literal
    | Number
    | Slot
    | Vec
    | Group
    | Array
    | Listing
    | Constant
    | Host
    | Handle
    | Tally
    | Shape
    | Method
    | Span
    | Query
    | Counting
)

NOTHING = Host(None)


def type_name(type: Type) -> str:
    """A scalar type as scripts spell it, without the `rt.`."""
    return "Entity" if type is Type.ENTITY else type.name.lower()


def describe(value: Value) -> str:
    """What a value is, for an error message."""
    match value:
        case Literal():
            return f"{value.value!r:.40}"
        case Number() | Slot():
            return type_name(value.type)
        case Vec():
            return f"vec{len(value.lanes)}"
        case Group():
            return value.cls.__name__ if value.cls else f"a tuple of {len(value.items)}"
        case Array() | Listing():
            return "an array"
        case Constant():
            return "a constant tuple or array"
        case Host(str()):
            return "a string"
        case Host(None):
            return "None"
        case Host():
            return getattr(value.value, "__name__", f"a {type(value.value).__name__}")
        case Handle():
            return f"the {value.kind.__name__} parameter {value.name!r}"
        case Tally():
            return f"the total {value.total.name}.{value.field.name}"
        case Shape():
            return "a grid's shape"
        case Method():
            return f"the method {value.name}, which was not called"
        case _:
            return "a sequence that only a for loop can read"
