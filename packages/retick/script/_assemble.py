"""Flattens a lowered tree into a plan, declaring a variable for each local that is left."""

from __future__ import annotations

import bisect
import struct
from collections import defaultdict

from retick.script._plan import (
    MAX_ARRAY_ELEMENTS,
    MAX_BYTES,
    MAX_DEPTH,
    MAX_INSTRUCTIONS,
    MAX_USES,
    NONE,
    Instruction,
    Opcode,
    Plan,
    Type,
    Use,
    UseKind,
)
from retick.script._tree import FLOATING, LOOPS, Local, Node, TooLarge, Tree, constant, walk

_SCOPES = (Opcode.IF, Opcode.BLOCK, *LOOPS)
_SELECTING = (UseKind.OWN, UseKind.WITH, UseKind.WITHOUT)


def assemble(tree: Tree) -> Plan:
    """The plan for a lowered and pruned tree."""
    assembler = _Assembler(tree)
    assembler.run()
    instructions = assembler.instructions
    elements = sum(step.immediates[0] for step in instructions if step.opcode is Opcode.ARRAY)
    words = sum(6 + len(step.immediates) + len(step.operands) for step in instructions)
    for count, limit, what in [
        (len(instructions), MAX_INSTRUCTIONS, "instructions"),
        (len(assembler.uses), MAX_USES, "types"),
        (elements, MAX_ARRAY_ELEMENTS, "elements in its local arrays"),
        (4 * words, MAX_BYTES, "bytes, with its tables"),
    ]:
        if count > limit:
            raise TooLarge(f"needs {count} {what}, and the limit is {limit}")
    strings, uses = tuple(assembler.strings), tuple(assembler.uses)
    return Plan(tree.domain, tree.order, strings, uses, tuple(instructions), tree.types)


class _Survey:
    """Where each local is declared, and which of its reads need a copy."""

    def __init__(self, body: list[Node]) -> None:
        self.clock = 0
        self.starts: dict[Node, int] = {}
        self.ends: dict[Node, int] = {}
        self.stores: defaultdict[Local, list[int]] = defaultdict(list)
        # The nodes that lead to the first use of a local, cut to the scope that holds all its uses.
        self.homes: dict[Local, list[tuple[list[Node], Node]]] = {}
        self.uses: defaultdict[Node, list[Node | int]] = defaultdict(list)
        self.visit(body, [])

    def visit(self, body: list[Node], outer: list[tuple[list[Node], Node]]) -> None:
        if len(outer) > MAX_DEPTH:
            raise TooLarge(f"nests more than {MAX_DEPTH} branches, loops and calls")
        for node in body:
            path = [*outer, (body, node)]
            self.clock += 1
            self.starts[node] = self.clock
            for operand in node.operands:
                if operand and operand.opcode is Opcode.VARIABLE:
                    # A loop that begins after the read may use it again after any of its stores.
                    loops = (n for _, n in outer if n.opcode in LOOPS)
                    later = (n for n in loops if self.starts[n] > self.starts[operand])
                    self.uses[operand].append(next(later, self.clock))
            if isinstance(node.target, Local):
                home = self.homes.setdefault(node.target, path)
                shared = zip(home, path, strict=False)
                self.homes[node.target] = [a for a, b in shared if a[0] is b[0]]
                if node.opcode is Opcode.SET:
                    self.stores[node.target].append(self.clock)
            self.visit(node.body, path)
            self.visit(node.orelse, path)
            self.ends[node] = self.clock + 1

    def needs_copy(self, read: Node, local: Local) -> bool:
        times = (use if isinstance(use, int) else self.ends[use] for use in self.uses[read])
        last = max(times, default=0)
        stores = self.stores[local]
        return bisect.bisect_left(stores, self.starts[read]) < bisect.bisect_left(stores, last)


class _Assembler:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.survey = _Survey(tree.body)
        self.instructions: list[Instruction] = []
        self.strings: dict[str, int] = {}
        self.indices: dict[Node | Local, int] = {}
        self.floating: dict[object, int] = {}
        named = (n for node in walk(tree.body) for n in (node, *node.operands) if n)
        reached = {value for node in named for value in node.immediates if isinstance(value, Use)}
        kept = [use for use in tree.uses if use.kind in _SELECTING or use in reached]
        self.uses = {use: number for number, use in enumerate(kept)}
        self.declared: defaultdict[Node, list[Local]] = defaultdict(list)
        for local, home in self.survey.homes.items():
            self.declared[home[-1][1]].append(local)

    def run(self) -> None:
        for node in walk(self.tree.body):
            for operand in node.operands:
                if operand and operand.opcode in FLOATING:
                    self.constant(operand)
            for local in self.declared[node]:
                if not (node.opcode is Opcode.SET and node.target is local):
                    self.constant(constant(local.type, 0))
        self.body(self.tree.body)

    def constant(self, node: Node) -> int:
        key = node.opcode, node.type, node.immediates
        if key not in self.floating:
            self.floating[key] = self.add(node.opcode, node.type, self.immediates(node), (), node)
        return self.floating[key]

    def add(
        self,
        opcode: Opcode,
        type: Type,
        immediates: tuple[int, ...],
        operands: tuple[int, ...],
        source: Node,
    ) -> int:
        place = source.place if source.place[1] else self.tree.place
        self.instructions.append(Instruction(opcode, type, immediates, operands, *place))
        return len(self.instructions) - 1

    def immediates(self, node: Node) -> tuple[int, ...]:
        words: list[int] = []
        for value in node.immediates:
            if isinstance(value, Use):
                words.append(self.uses[value])
            elif isinstance(value, str):
                words.append(self.strings.setdefault(value, len(self.strings)))
            elif isinstance(value, bytes):
                words += struct.unpack(f"<{len(value) // 4}I", value)
            elif node.opcode is Opcode.CONST:
                words += (value & NONE, value >> 32)
            else:
                words.append(int(value))
        return tuple(words)

    def operand(self, node: Node | None) -> int:
        if node is None:
            return NONE
        return self.constant(node) if node.opcode in FLOATING else self.indices[node]

    def body(self, body: list[Node]) -> None:
        for node in body:
            operands = tuple(map(self.operand, node.operands))
            declared = self.declared[node]
            for local in declared:
                stores = node.opcode is Opcode.SET and node.target is local
                initial = operands if stores else (self.constant(constant(local.type, 0)),)
                self.indices[local] = self.add(Opcode.VARIABLE, local.type, (), initial, node)
            if isinstance(node.target, Local):
                self.variable(node, node.target, operands, node.target in declared)
                continue
            immediates = (self.indices[node.target],) if node.target else self.immediates(node)
            self.indices[node] = self.add(node.opcode, node.type, immediates, operands, node)
            if node.opcode in _SCOPES:
                self.body(node.body)
                if node.orelse:
                    self.add(Opcode.ELSE, Type.VOID, (), (), node)
                    self.body(node.orelse)
                self.add(Opcode.END, Type.VOID, (), (), node)

    def variable(self, node: Node, local: Local, operands: tuple[int, ...], is_new: bool) -> None:
        variable = self.indices[local]
        if node.opcode is Opcode.VARIABLE:
            if self.survey.needs_copy(node, local):
                variable = self.add(Opcode.VARIABLE, local.type, (), (variable,), node)
            self.indices[node] = variable
        elif not is_new and operands != (variable,):
            self.add(Opcode.SET, Type.VOID, (), (variable, *operands), node)
