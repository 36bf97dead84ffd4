"""The check pass's state: where it is, what the names mean there, and the tree so far."""

from __future__ import annotations

import ast
import contextlib
import difflib
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from types import FunctionType
from typing import NoReturn

from retick._errors import RetickError, ScriptError
from retick._schema import Kind, Layout, layout
from retick._systems import System
from retick.script._parse import Script
from retick.script._plan import MAX_INSTRUCTIONS, Opcode, Type, Use, UseKind
from retick.script._tree import REALS, Immediate, Local, Node, TooLarge, constant
from retick.script._values import Guess, Value

# By a guess's key: the type that an earlier attempt found, and whether it is final.
Hints = dict[Hashable, tuple[Type, bool]]


class Retyped(Exception):
    """A guessed type was wrong. The check starts again, with a hint."""


@dataclass(eq=False)
class Binding:
    """What a name means. A variable's value is made of slots; any other is an alias."""

    value: Value
    is_variable: bool
    scope: list[Node] | None = None  # an alias is valid only while this is open
    reads: int = 0


# The names that have a value on every path to here; None where the paths disagree.
Names = dict[str, Binding | None]


@dataclass(eq=False)
class Exit:
    """The end of a BLOCK, and the names on each path that jumps there."""

    node: Node
    paths: list[Names] = field(default_factory=list)


@dataclass(eq=False)
class Frame:
    """One inlined call. `path` holds the calls that lead to it."""

    script: Script
    path: tuple[ast.AST, ...]
    names: Names = field(default_factory=dict)
    reachable: bool = True
    annotations: dict[str, object] = field(default_factory=dict)
    pending: list[list[Names]] = field(default_factory=list)  # paths that will join this one
    loops: list[tuple[Exit, Exit]] = field(default_factory=list)  # for break and continue
    end: Exit | None = None
    result: Value | None = None


def rank(type: Type) -> int:
    """Guesses only ever widen, in this order."""
    return min(type, Type.FX)


class State:
    """One attempt at checking a system."""

    def __init__(
        self,
        system: System,
        real: Type,
        rate_hz: int,
        hints: Hints,
        scripts: dict[FunctionType, Script],
    ) -> None:
        self.system, self.real, self.rate_hz = system, real, rate_hz
        self.hints, self.scripts = hints, scripts
        self.frames = [Frame(scripts[system.function], ())]
        self.syntax: ast.AST = self.frame.script.tree
        self.scopes: list[list[Node]] = [[]]
        self.sequential = False
        self.uses: dict[Use, None] = {}
        self.types: dict[str, tuple[type, Kind]] = {}
        self.total_modes: dict[tuple[Use, int], str] = {}
        self.rows_assigned: dict[type | None, int] = {}
        self.postponed: ScriptError | None = None
        self.size = 0
        self.draws = Local(Type.U32)
        self.set(self.draws, constant(Type.U32, 0))

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def place(self) -> tuple[str, int]:
        return self.frame.script.origin.file, getattr(self.syntax, "lineno", 0)

    @contextlib.contextmanager
    def at(self, syntax: ast.AST) -> Iterator[None]:
        """Attributes instructions and errors to a piece of the source."""
        outer, self.syntax = self.syntax, syntax
        yield
        self.syntax = outer

    def error(self, message: str, fix: str) -> ScriptError:
        file, line = self.place
        title = f"system {self.system.name!r}"
        if self.frame.path:
            caller = getattr(self.frame.path[-1], "lineno", 0)
            title += f", in {self.frame.script.tree.name}() as called on line {caller}"
        source = self.frame.script.origin.text(line)
        return ScriptError(f"{title}: {message}", file=file, line=line, source=source, fix=fix)

    def fail(self, message: str, fix: str) -> NoReturn:
        raise self.error(message, fix) from None

    def closest(self, name: str, choices: Iterable[str]) -> str | None:
        """The fix for a misspelt name, if any choice is like it."""
        close = difflib.get_close_matches(name, list(choices), n=1)
        return f"did you mean {close[0]!r}?" if close else None

    def unknown(self, owner: str, what: str, name: str, choices: Iterable[str]) -> NoReturn:
        known = list(choices)
        listed = f"it has {', '.join(known[:24]) or 'none'}"
        self.fail(f"{owner} has no {what} {name!r}", self.closest(name, known) or listed)

    def layout(self, cls: type) -> Layout:
        try:
            return layout(cls, "fpx16_16" if self.real is Type.FX else "fp32_pinned")
        except ScriptError:
            raise
        except RetickError as error:
            message, _, fix = error.message.partition("; ")
            self.fail(message, fix)

    def use(self, kind: UseKind, cls: type, role: Kind) -> Use:
        """Records that the system reaches a type."""
        name = self.layout(cls).name
        other, earlier = self.types.setdefault(name, (cls, role))
        if other is not cls:
            self.fail(f"two different types are named {name!r}", "give one of them another name=")
        if earlier is not role:
            self.fail(f"{name} is used both as a grid and otherwise", "declare a type for each")
        self.uses[Use(kind, name)] = None
        return Use(kind, name)

    def key(self, *detail: Hashable) -> Hashable:
        """Names the current expression, in a way that holds from one attempt to the next."""
        return self.frame.path, self.syntax, detail

    def guess(self, key: Hashable, default: Type) -> tuple[Type, tuple[Guess, ...]]:
        """The type for something that is made only of literals."""
        type, final = self.hints.get(key, (default, False))
        if (default in REALS and type not in REALS) or (not final and rank(type) < rank(default)):
            type, final = default, False
        return type, () if final else (Guess(key),)

    def retype(self, keys: Iterable[Hashable], type: Type, *, final: bool) -> None:
        """Starts again with better guesses. It returns only if they have been tried already."""
        changed = {key: (type, final) for key in keys if self.hints.get(key) != (type, final)}
        if changed:
            self.hints.update(changed)
            raise Retyped

    def emit(
        self,
        opcode: Opcode,
        type: Type = Type.VOID,
        immediates: Iterable[Immediate] = (),
        operands: Iterable[Node | None] = (),
        *,
        target: Local | Node | None = None,
        in_range: bool = False,
    ) -> Node:
        self.size += 1
        if self.size > 2 * MAX_INSTRUCTIONS:
            raise TooLarge(f"needs more than {MAX_INSTRUCTIONS} instructions")
        node = Node(opcode, type, tuple(immediates), tuple(operands), self.place, target)
        node.in_range = in_range
        self.scopes[-1].append(node)
        return node

    def op(self, name: str, *operands: Node, result: Type | None = None) -> Node:
        """The operation `name` for the type of the last operand."""
        type = operands[-1].type
        return self.emit(Opcode.OP, result or type, [f"{name}_{type.name.lower()}"], operands)

    def get(self, local: Local) -> Node:
        return self.emit(Opcode.VARIABLE, local.type, target=local)

    def set(self, local: Local, value: Node) -> None:
        self.emit(Opcode.SET, operands=[value], target=local)

    def leave(self, scope: Node, condition: Node | None = None) -> None:
        self.emit(Opcode.LEAVE, operands=[condition], target=scope)

    @contextlib.contextmanager
    def inside(self, body: list[Node]) -> Iterator[None]:
        self.scopes.append(body)
        yield
        self.scopes.pop()

    @contextlib.contextmanager
    def counting(self, trips: int) -> Iterator[Node]:
        """A loop that gives the i32 from 0 up to `trips`."""
        counter = Local(Type.I32)
        self.set(counter, constant(Type.I32, 0))
        loop = self.emit(Opcode.LOOP)
        loop.trips = trips
        with self.inside(loop.body):
            index = self.get(counter)
            self.leave(loop, self.op("le", constant(Type.I32, trips), index, result=Type.BOOL))
            yield index
            self.set(counter, self.op("add", index, constant(Type.I32, 1)))

    def paths(self) -> list[Names]:
        """The current path, if anything reaches it."""
        return [dict(self.frame.names)] if self.frame.reachable else []

    def join(self, paths: list[Names]) -> None:
        """Goes on from the point where these paths meet."""
        self.frame.reachable = bool(paths)
        if paths:
            first, *others = paths
            self.frame.names = {
                name: binding if all(other[name] is binding for other in others) else None
                for name, binding in first.items()
                if all(name in other for other in others)
            }

    @contextlib.contextmanager
    def block(self) -> Iterator[Exit]:
        end = Exit(self.emit(Opcode.BLOCK))
        self.frame.pending.append(end.paths)
        with self.inside(end.node.body):
            yield end
        self.frame.pending.pop()
        self.join(end.paths + self.paths())

    def jump(self, end: Exit) -> None:
        self.leave(end.node)
        end.paths += self.paths()
        self.frame.reachable = False

    def branch(
        self, condition: Node, then: Callable[[], object], otherwise: Callable[[], object]
    ) -> None:
        node = self.emit(Opcode.IF, operands=[condition])
        before = self.paths()
        after: list[Names] = []
        self.frame.pending.append(after)
        for body, check in ((node.body, then), (node.orelse, otherwise)):
            self.join(before)
            with self.inside(body):
                check()
            after += self.paths()
        self.frame.pending.pop()
        self.join(after)
