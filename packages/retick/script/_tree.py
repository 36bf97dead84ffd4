"""The typed tree that the check pass makes, and that lowering refines.

It has the plan's opcodes, with three differences: scopes nest in place of ELSE and END, operands
are nodes, and locals need no declaration. A SET stores to its `target`, and a VARIABLE is the
value that its `target` has at that point.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from retick._schema import Kind
from retick.script._plan import Domain, Opcode, Order, Type, Use

INTEGERS = {
    Type.I32: range(-(2**31), 2**31),
    Type.U32: range(2**32),
    Type.I64: range(-(2**63), 2**63),
    Type.U64: range(2**64),
}
REALS = (Type.FX, Type.F32, Type.F64)

# These depend on nothing, so they belong to no scope until the plan is assembled.
FLOATING = (Opcode.CONST, Opcode.TABLE, Opcode.CONTEXT, Opcode.EXTENT)
LOOPS = (Opcode.LOOP, Opcode.EACH)

Immediate = int | str | bytes | Use


class TooLarge(Exception):
    """A script is beyond a limit of the plan format. The text continues "system 'name' ..."."""


@dataclass(eq=False, slots=True)
class Local:
    """One scalar that a script can assign."""

    type: Type


@dataclass(eq=False, slots=True)
class Node:
    """One instruction, with its scopes if it opens any."""

    opcode: Opcode
    type: Type = Type.VOID
    immediates: tuple[Immediate, ...] = ()
    operands: tuple[Node | None, ...] = ()
    place: tuple[str, int] = ("", 0)
    target: Local | Node | None = None  # a LEAVE's is the scope that it leaves
    body: list[Node] = field(default_factory=list)
    orelse: list[Node] = field(default_factory=list)
    trips: int | None = None  # of a LOOP, where that is constant
    in_range: bool = False  # whether the index is known to be valid
    depth: int = 0  # of its scope, once lowered


@dataclass(frozen=True)
class Tree:
    """A whole system."""

    domain: Domain
    order: Order
    uses: tuple[Use, ...]
    types: tuple[tuple[type, Kind], ...]
    body: list[Node]
    place: tuple[str, int]


def constant(type: Type, value: int) -> Node:
    """A CONST of these bits. A negative or oversized integer wraps."""
    width = 64 if type in (Type.I64, Type.U64, Type.F64, Type.ENTITY) else 32
    return Node(Opcode.CONST, type, (value % 2**width,))


def value_of(node: Node | None) -> int | None:
    """The bits of a CONST, signed if its type is i32, i64 or fx; None for any other node."""
    if node is None or node.opcode is not Opcode.CONST:
        return None
    bits = node.immediates[0]
    assert isinstance(bits, int)
    half = {Type.I32: 2**31, Type.FX: 2**31, Type.I64: 2**63}.get(node.type)
    return bits - 2 * half if half and bits >= half else bits


def walk(body: list[Node]) -> Iterator[Node]:
    """Every node, in the order of the plan."""
    stack = body[::-1]
    while stack:
        node = stack.pop()
        yield node
        stack += node.orelse[::-1] + node.body[::-1]


def is_pure(node: Node) -> bool:
    """Whether a node only gives a value, and cannot fail."""
    if node.opcode in (Opcode.GET, Opcode.READ):
        return node.in_range or node.operands[1] is None
    return node.opcode in (Opcode.OP, Opcode.SELECT, Opcode.VARIABLE, Opcode.HAS, Opcode.KEY)
