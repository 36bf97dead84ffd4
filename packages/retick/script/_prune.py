"""Removes the values and the stores to locals that nothing needs."""

from __future__ import annotations

import dataclasses

from retick.script._plan import Opcode, Type
from retick.script._tree import LOOPS, Local, Node, Tree, constant, is_pure, walk


def prune(tree: Tree) -> Tree:
    """Keeps what has an effect or can fail, and what that depends on."""
    liveness = _Liveness()
    size = -1
    while size != (size := liveness.size()):
        liveness.visit(tree.body, set())
    return dataclasses.replace(tree, body=_keep(tree.body, liveness.needed))


def keep_totals(checked: Tree, tree: Tree) -> Tree:
    """Puts back, never to run, each total that was found unreachable: it must still restart."""
    kept = {node.immediates for node in walk(tree.body) if node.opcode is Opcode.TOTAL}
    lost = []
    for node in walk(checked.body):
        if node.opcode is Opcode.TOTAL and node.immediates not in kept:
            kept.add(node.immediates)
            zeros = tuple(operand and constant(operand.type, 0) for operand in node.operands)
            lost.append(dataclasses.replace(node, operands=zeros))
    never = Node(Opcode.IF, operands=(constant(Type.BOOL, 0),), body=lost)
    return dataclasses.replace(tree, body=[never, *tree.body]) if lost else tree


class _Liveness:
    """One backward walk after another, until they find nothing more."""

    def __init__(self) -> None:
        self.needed: set[Node] = set()
        self.at_start: dict[Node, set[Local]] = {}
        self.at_end: dict[Node, set[Local]] = {}

    def size(self) -> int:
        return len(self.needed) + sum(map(len, self.at_start.values()))

    def visit(self, body: list[Node], after: set[Local]) -> set[Local]:
        """The locals whose values matter before a body, given those that do after it."""
        live = set(after)
        for node in reversed(body):
            opcode, target = node.opcode, node.target
            if opcode is Opcode.IF:
                live = self.visit(node.body, live) | self.visit(node.orelse, live)
                needed = any(inner in self.needed for inner in node.body + node.orelse)
            elif opcode is Opcode.BLOCK:
                self.at_end[node] = live
                live, needed = self.visit(node.body, live), True
            elif opcode in LOOPS:
                self.at_end[node] = live
                start = self.at_start.setdefault(node, set())
                if opcode is Opcode.EACH:
                    start |= live
                start |= self.visit(node.body, start)
                live, needed = set(start), True
            elif isinstance(target, Node):
                live = self.at_end[target] | (live if node.operands[0] else set())
                needed = True
            elif opcode is Opcode.SET:
                needed = target in live
                live -= {target}
            else:
                needed = not is_pure(node) and opcode is not Opcode.ARRAY
            if needed or node in self.needed:
                self.needed.add(node)
                self.needed.update(operand for operand in node.operands if operand)
                if opcode is Opcode.VARIABLE and isinstance(target, Local):
                    live.add(target)
        return live


def _keep(body: list[Node], needed: set[Node]) -> list[Node]:
    kept: list[Node] = []
    for node in body:
        if node not in needed:
            continue
        node.body, node.orelse = _keep(node.body, needed), _keep(node.orelse, needed)
        if node.opcode is Opcode.BLOCK:
            while node.body and node.body[-1].target is node:
                node.body.pop()
            if not any(inner.target is node for inner in walk(node.body)):
                kept += node.body
                continue
        kept.append(node)
    return kept
