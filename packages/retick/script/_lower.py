"""The lower pass: the checked tree to one that does the same with less.

It shares equal values, forwards stores to loads, folds constants, moves what a loop does not change
out of it, unrolls short loops and turns small branches into selects.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from retick.script._fold import cost, fold
from retick.script._plan import Opcode, Order, Type, Use, UseKind
from retick.script._tree import (
    FLOATING,
    LOOPS,
    Immediate,
    Local,
    Node,
    Tree,
    constant,
    is_pure,
    value_of,
    walk,
)

# A loop is unrolled if it has at most this many rounds, and then at most this many nodes.
_UNROLLED_TRIPS = 9
_UNROLLED_SIZE = 600
# What the two sides of a branch may cost together, for both to be run.
_SELECT_COST = 20
# What one node may cost, to be run before a loop that might not have reached it.
_HOIST_COST = 4
# How many early exits of one block become nested branches.
_NESTED_EXITS = 6


@dataclass(eq=False)
class _Scope:
    body: list[Node] = field(default_factory=list)
    values: dict[Hashable, Node] = field(default_factory=dict)
    loop_changes: set[Hashable] | None = None  # None unless this is a loop's body


def lower(tree: Tree) -> Tree:
    """Lowers a checked tree."""
    lowering = _Lowering(tree.order is Order.PARALLEL)
    lowering.run(tree.body)
    return dataclasses.replace(tree, body=lowering.scopes[0].body)


def _exits(body: list[Node], scope: Node) -> int:
    return sum(node.target is scope for node in walk(body))


def _ends_in_leave(body: list[Node]) -> bool:
    return bool(body) and body[-1].opcode is Opcode.LEAVE and body[-1].operands[0] is None


def _nest_exits(body: list[Node], block: Node) -> list[Node]:
    """Turns `if c: ...; leave` and what follows it into an if with an else."""

    def leaves(side: list[Node]) -> bool:
        return _ends_in_leave(side) and side[-1].target is block

    for position, node in enumerate(body):
        rest = body[position + 1 :]
        if leaves([node]):
            return body[:position]
        if node.opcode is Opcode.IF and (leaves(node.body) or leaves(node.orelse) or not rest):
            then, otherwise = (s if leaves(s) else s + rest for s in (node.body, node.orelse))
            then, otherwise = _nest_exits(then, block), _nest_exits(otherwise, block)
            return [*body[:position], dataclasses.replace(node, body=then, orelse=otherwise)]
    return body


def _size(body: list[Node]) -> int:
    """How many instructions a body is likely to become."""
    size = 0
    for node in body:
        inner = _size(node.body) + _size(node.orelse)
        size += inner * (node.trips or 1) if _unrolls(node, inner) else inner
        size += node.opcode not in (Opcode.VARIABLE, Opcode.SET, Opcode.BLOCK)
    return size


def _unrolls(node: Node, size: int) -> bool:
    if node.trips is None or node.trips > _UNROLLED_TRIPS:
        return False
    return node.trips * size <= _UNROLLED_SIZE


class _Lowering:
    def __init__(self, parallel: bool) -> None:
        self.parallel = parallel
        self.scopes = [_Scope()]
        self.lowered: dict[Node, Node] = {}
        self.floating: dict[Hashable, Node] = {}
        self.locals: dict[Local, Node] = {}
        # By column or array, then by row and index. The inner dicts are never changed in place.
        self.memory: dict[Hashable, dict[Hashable, Node]] = {}
        self.unrolling: set[Node] = set()
        self.place = ("", 0)

    def run(self, body: list[Node]) -> bool:
        """Lowers nodes into the current scope. Returns whether their end can be reached."""
        for node in body:
            self.place = node.place
            if node.opcode is Opcode.IF:
                reached = self.branch(node)
            elif node.opcode is Opcode.BLOCK:
                reached = self.block(node)
            elif node.opcode in LOOPS:
                reached = self.loop(node)
            elif node.opcode is Opcode.LEAVE:
                reached = self.leave(node)
            else:
                reached = True
                if (result := self.instruction(node)) is not None:
                    self.lowered[node] = result
            if not reached:
                return False
        return True

    def value(self, node: Node) -> Node:
        if node.opcode in FLOATING:
            return self.floating.setdefault((node.opcode, node.type, node.immediates), node)
        return self.lowered[node]

    def operands(self, node: Node) -> list[Node | None]:
        return [operand and self.value(operand) for operand in node.operands]

    def make(
        self,
        opcode: Opcode,
        type: Type,
        immediates: Sequence[Immediate],
        operands: Sequence[Node | None],
        target: Local | Node | None = None,
    ) -> Node:
        return Node(opcode, type, tuple(immediates), tuple(operands), self.place, target)

    def append(self, node: Node, depth: int | None = None) -> Node:
        node.depth = len(self.scopes) - 1 if depth is None else depth
        self.scopes[node.depth].body.append(node)
        return node

    def home(self, node: Node, source: Hashable = None) -> int:
        """The scope for a node: outside each loop that changes nothing it depends on."""
        depth = len(self.scopes) - 1
        if _can_speculate(node) and cost(node) <= _HOIST_COST:
            needed = max((operand.depth for operand in node.operands if operand), default=0)
            for level in range(depth, needed, -1):
                changes = self.scopes[level].loop_changes
                if changes is not None:
                    if source in changes:
                        break
                    depth = level - 1
        return depth

    def share(self, node: Node) -> Node:
        """An earlier node that gives the same value, or else this one."""
        key = node.opcode, node.immediates, node.operands
        for scope in reversed(self.scopes):
            if key in scope.values:
                return scope.values[key]
        self.append(node, self.home(node))
        self.scopes[node.depth].values[key] = node
        return node

    def op(self, name: str, type: Type, operands: Sequence[Node]) -> Node:
        simpler = fold(name, type, operands)
        if simpler is None:
            return self.share(self.make(Opcode.OP, type, [name], operands))
        if isinstance(simpler, Node):
            return self.intern(simpler)
        return self.op(simpler[0], type, [self.intern(operand) for operand in simpler[1]])

    def intern(self, node: Node) -> Node:
        return self.value(node) if node.opcode in FLOATING else node

    def select(self, test: Node, then: Node, otherwise: Node) -> Node:
        if then is otherwise or value_of(test) is not None:
            return otherwise if value_of(test) == 0 else then
        if then.type is Type.BOOL:
            if value_of(otherwise) == 0:
                return self.op("and_bool", Type.BOOL, [test, then])
            if value_of(then) == 1:
                return self.op("or_bool", Type.BOOL, [test, otherwise])
        return self.share(self.make(Opcode.SELECT, then.type, (), [test, then, otherwise]))

    def load(self, local: Local) -> Node:
        if local not in self.locals:
            node = self.make(Opcode.VARIABLE, local.type, (), (), local)
            self.locals[local] = self.append(node, self.home(node, local))
        return self.locals[local]

    def store(self, local: Local, value: Node) -> None:
        self.append(self.make(Opcode.SET, Type.VOID, (), [value], local))
        self.locals[local] = value

    def instruction(self, node: Node) -> Node | None:
        opcode, operands = node.opcode, self.operands(node)
        present = [operand for operand in operands if operand]
        if isinstance(node.target, Local):
            if opcode is Opcode.VARIABLE:
                return self.load(node.target)
            self.store(node.target, present[0])
            return None
        if opcode is Opcode.OP:
            return self.op(str(node.immediates[0]), node.type, present)
        if opcode is Opcode.SELECT:
            return self.select(*present)
        if opcode is Opcode.CHECK and value_of(present[0]) == 1:
            return None
        new = self.make(opcode, node.type, node.immediates, operands)
        new.in_range = node.in_range
        if opcode in (Opcode.FIND, Opcode.HAS) and (row := self.neighbour(new)):
            return row if opcode is Opcode.FIND else self.intern(constant(Type.BOOL, 1))
        if opcode is Opcode.GET and present[0].opcode is Opcode.TABLE:
            return self.table_element(new, *present)
        if opcode in (Opcode.FIND, Opcode.HAS, Opcode.SITE, Opcode.KEY, Opcode.CHECK):
            return self.share(new)
        if opcode in (Opcode.READ, Opcode.WRITE, Opcode.GET, Opcode.PUT):
            return self.access(node, new)
        return self.append(new)

    def neighbour(self, find: Node) -> Node | None:
        """The space's own row for an entity that it gave, whose columns are in cell order."""
        key, lookup = find.operands[0], find.immediates[0]
        assert key is not None
        assert isinstance(lookup, Use)
        from_space = key.opcode is Opcode.KEY and key.immediates == (
            Use(UseKind.SPACE, lookup.name),
        )
        return key.operands[0] if self.parallel and from_space else None

    def table_element(self, get: Node, table: Node, index: Node) -> Node:
        words, position = table.immediates[0], value_of(index)
        assert isinstance(words, bytes)
        if position is None or not 0 <= position < len(words) // 8:
            return self.share(get)
        bits = int.from_bytes(words[8 * position : 8 * position + 8], "little")
        return self.intern(constant(get.type, bits))

    def storage(self, node: Node) -> Hashable:
        """What a checked node reads or writes. Nodes with different storage never overlap."""
        if node.opcode in (Opcode.GET, Opcode.PUT):
            return node.operands[0]
        if node.opcode in (Opcode.READ, Opcode.WRITE):
            use, column = node.immediates[:2]
            assert isinstance(use, Use)
            return use if self.parallel else use.name, column
        return node.target

    def access(self, checked: Node, node: Node) -> Node | None:
        holder, index = node.operands[:2]
        if node.opcode is Opcode.READ and holder and holder.opcode is Opcode.EACH:
            node.immediates = (holder.immediates[0], *node.immediates[1:])
        storage = self.storage(checked)
        known = self.memory.get(storage, {})
        if node.opcode in (Opcode.READ, Opcode.GET):
            if (holder, index) not in known:
                node.in_range |= _fits(node)
                self.append(node, self.home(node, storage))
                self.memory[storage] = known = {**known, (holder, index): node}
            return known[holder, index]
        value = node.operands[2]
        assert value is not None
        if known.get((holder, index)) is not value:
            self.append(node)
            self.memory[storage] = {(holder, index): value}
        return None

    def changes(self, body: list[Node]) -> set[Hashable]:
        writers = (Opcode.SET, Opcode.WRITE, Opcode.PUT)
        return {self.storage(node) for node in walk(body) if node.opcode in writers}

    def forget(self, changes: set[Hashable]) -> None:
        for storage in changes:
            self.memory.pop(storage, None)
            if isinstance(storage, Local):
                self.locals.pop(storage, None)

    def nested(self, body: list[Node], scope: _Scope) -> tuple[bool, dict[Local, Node]]:
        """Lowers a body in a scope of its own, and gives the locals' values at its end."""
        saved = dict(self.locals), dict(self.memory), self.place
        self.scopes.append(scope)
        reached = self.run(body)
        self.scopes.pop()
        inner = self.locals
        self.locals, self.memory, self.place = saved
        return reached, inner

    def leave(self, node: Node) -> bool:
        assert isinstance(node.target, Node)
        (test,) = self.operands(node)
        if node.target in self.unrolling or value_of(test) == 0:
            return True
        test = None if value_of(test) else test
        self.append(self.make(Opcode.LEAVE, Type.VOID, (), [test], self.lowered[node.target]))
        return test is not None

    def block(self, node: Node) -> bool:
        body, exits = node.body, _exits(node.body, node)
        if 0 < exits <= _NESTED_EXITS and not _exits(nested := _nest_exits(body, node), node):
            body, exits = nested, 0
        if not exits:
            return self.run(body)
        last = body[-1]
        is_kept_loop = last.opcode in LOOPS and not _unrolls(last, _size(last.body))
        if is_kept_loop and exits == _exits(last.body, node):
            # To leave the block is to leave the loop that ends it.
            return self.run(body[:-1]) and self.loop(last, node)
        scope = _Scope()
        self.lowered[node] = new = self.make(Opcode.BLOCK, Type.VOID, (), ())
        self.nested(body, scope)
        self.forget(self.changes(body))
        new.body = scope.body
        self.append(new)
        return True

    def loop(self, node: Node, block: Node | None = None) -> bool:
        if node.trips is not None and _unrolls(node, _size(node.body)):
            self.unrolling.add(node)
            return all(self.run(node.body) for _ in range(node.trips))
        self.place = node.place
        new = self.make(node.opcode, node.type, node.immediates, self.operands(node))
        self.lowered[node] = self.lowered[block or node] = new
        scope = _Scope(loop_changes=self.changes(node.body))
        self.forget(scope.loop_changes or set())
        new.depth = len(self.scopes)
        self.nested(node.body, scope)
        new.body = scope.body
        self.append(new)
        return True

    def branch(self, node: Node) -> bool:
        (test,) = self.operands(node)
        assert test is not None
        then, otherwise = node.body, node.orelse
        if value_of(test) is not None:
            return self.run(then if value_of(test) else otherwise)
        if _ends_in_leave(otherwise) or not then:
            test, then, otherwise = self.op("not_bool", Type.BOOL, [test]), otherwise, then
        if otherwise and _ends_in_leave(then):
            return self.two_ways(test, then, []) and self.run(otherwise)
        return self.two_ways(test, then, otherwise)

    def two_ways(self, test: Node, then: list[Node], otherwise: list[Node]) -> bool:
        scopes = _Scope(), _Scope()
        ends = [self.nested(*pair) for pair in zip((then, otherwise), scopes, strict=True)]
        nodes = scopes[0].body + scopes[1].body
        stored = dict.fromkeys(node.target for node in nodes if node.opcode is Opcode.SET)
        work = [node for node in nodes if node.opcode is not Opcode.SET]
        if all(map(_can_speculate, work)) and sum(map(cost, work)) <= _SELECT_COST:
            for node in work:
                self.append(node)
            self.scopes[-1].values |= scopes[0].values | scopes[1].values
            self.choose(test, [local for local in stored if isinstance(local, Local)], ends)
            return True
        if len(work) == len(nodes) == len(scopes[0].body) == 1 and _ends_in_leave(nodes):
            self.append(dataclasses.replace(nodes[0], operands=(test,)))
            return True
        new = self.append(self.make(Opcode.IF, Type.VOID, (), [test]))
        new.body, new.orelse = scopes[0].body, scopes[1].body
        going = [
            (b, end) for b, (reached, end) in zip((then, otherwise), ends, strict=True) if reached
        ]
        changes = self.changes([node for body, _ in going for node in body])
        self.forget(changes)
        for local in changes:
            if isinstance(local, Local):
                values = {end.get(local) for _, end in going}
                if len(values) == 1 and (value := values.pop()) and value.opcode in FLOATING:
                    self.locals[local] = value
        return bool(going)

    def choose(
        self, test: Node, stored: list[Local], ends: list[tuple[bool, dict[Local, Node]]]
    ) -> None:
        """Stores what the side that was taken would have."""
        sides = [[end.get(local) or self.load(local) for _, end in ends] for local in stored]
        for local, (then, otherwise) in zip(stored, sides, strict=True):
            self.store(local, self.select(test, then, otherwise))


def _can_speculate(node: Node) -> bool:
    """Whether a node may run where the script would not have reached it."""
    if node.opcode in (Opcode.READ, Opcode.GET):
        # An index that is valid only because of a test must stay behind that test.
        return node.operands[1] is None or _fits(node)
    return is_pure(node)


def _fits(access: Node) -> bool:
    holder, position = access.operands[0], value_of(access.operands[1])
    length = access.immediates[2] if access.immediates else holder and holder.immediates[0]
    return isinstance(length, int) and position is not None and 0 <= position < length
