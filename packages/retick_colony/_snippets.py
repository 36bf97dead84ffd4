"""CellModeller's `specRateCL` and `sigRateCL` snippets, lowered to rate instructions.

An integer is held as a float, which is exact up to 2^24. Loops are unrolled.
"""

import inspect
import operator
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from pycparser import c_ast

from retick._arguments import advice
from retick_colony._rate_graph import MOST_ROUNDS, Node, RateGraph, Term
from retick_colony._rates import ExtraOp, RateOp, RatePlan
from retick_colony._snippet_math import CONSTANTS, KEEP_INTEGERS, Math
from retick_colony._snippet_text import Snippet
from retick_colony._vector import binary32

_INTEGERS = {"int", "uint", "unsigned", "signed", "long", "short", "char", "uchar", "size_t"}
_REALS = {"float", "double", "half"}
_LONGEST_ARRAY = 4096
_MOST_STEPS, _MOST_VALUES = 2**18, 2**16
_ARITHMETIC = {"+": RateOp.ADD, "-": RateOp.SUBTRACT, "*": RateOp.MULTIPLY, "/": RateOp.DIVIDE}
_ORDER = {"<": RateOp.LESS, "<=": RateOp.LESS_EQUAL, "==": RateOp.EQUAL}
_BITWISE: dict[str, Callable[[int, int], int]] = {
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda value, count: value << count % 32,
    ">>": lambda value, count: value >> count % 32,
}
_TAKEN = "use declarations, assignments, arithmetic, if, ?:, switch, loops and math functions"


class Value(NamedTuple):
    term: Term
    is_integer: bool = False


@dataclass
class Variable:
    """`kind` is float, int or bool. A scalar has one element, and `pos` has one for each axis."""

    kind: str
    elements: list[Term]
    is_array: bool = False
    is_constant: bool = True


def plan_of_snippets(
    species: Snippet,
    species_count: int,
    signals: Snippet | None = None,
    signal_count: int = 0,
    grid_volume: float = 0.0,
) -> RatePlan:
    """A coupled plan if there is a snippet for signals. A rate that is not assigned is 0."""
    graph = RateGraph(lenient=True)

    def channels(operation: RateOp, count: int) -> Variable:
        return Variable("float", [graph.source(operation, at) for at in range(count)], True)

    given = {
        "species": channels(RateOp.SPECIES, species_count),
        "volume": Variable("float", [graph.source(RateOp.CELL_VOLUME)]),
        "area": Variable("float", [graph.source(RateOp.CELL_SURFACE_AREA)]),
        "cellType": Variable("int", [graph.source(RateOp.CELL_TYPE)]),
    }
    if signals is None:
        axes = (RateOp.POSITION_X, RateOp.POSITION_Y, RateOp.POSITION_Z)
        given["pos"] = Variable("vector", [*map(graph.source, axes)])
        given["effGrowth"] = Variable("float", [graph.source(ExtraOp.EFFECTIVE_GROWTH)])
    else:
        given["signals"] = channels(RateOp.SIGNAL, signal_count)
        given["gridVolume"] = Variable("float", [binary32(grid_volume)])
    species_rates = _Lowering(species, graph, given).rates(species_count)
    signal_rates = _Lowering(signals, graph, given).rates(signal_count) if signals else []
    return graph.finish(species_rates, signal_rates)


class _Lowering:
    def __init__(self, snippet: Snippet, graph: RateGraph, given: dict[str, Variable]) -> None:
        self.snippet, self.graph, self.math = snippet, graph, Math(graph)
        # These are parameters passed by value, which a snippet may reuse as locals.
        reusable = {
            name: Variable("float", list(given[name].elements), is_constant=False)
            for name in ("volume", "area", "gridVolume")
            if name in given
        }
        self.names = ChainMap(given | reusable)
        self.jumps: list[tuple[type, Term]] = []
        self.line, self.rounds, self.steps = 0, 0, 0

    def rates(self, count: int) -> list[Term]:
        rates = self.names["rates"] = Variable("float", [0.0] * count, True, False)
        self.graph.active = 1.0
        try:
            self.statement(self.snippet.parse())
        except RecursionError:
            self.refuse("this is nested too deeply", "split it into several statements")
        self.graph.active = 1.0
        return rates.elements

    def refuse(self, problem: str, fix: str) -> NoReturn:
        self.snippet.refuse(self.line, problem, fix)

    def spend(self, steps: int) -> None:
        self.steps += steps
        # One step can be a function of dozens of operations.
        if self.steps + self.graph.applied > _MOST_STEPS or len(self.graph._nodes) > _MOST_VALUES:
            problem = f"unrolled, it takes over {_MOST_STEPS:,} steps or {_MOST_VALUES:,} values"
            self.refuse(problem, "use shorter loops and arrays")

    def at(self, node: Any) -> None:
        self.spend(1)
        if node.coord is not None and node.coord.line and node.coord.line != self.line:
            self.line = node.coord.line
            self.graph.place = self.snippet.place(self.line)

    def statement(self, node: Any) -> None:
        if node is None or self.graph.active == 0:
            return
        self.at(node)
        match node:
            case c_ast.Compound():
                self.names = self.names.new_child()
                for each in node.block_items or ():
                    self.statement(each)
                self.names = self.names.parents
            case c_ast.DeclList():
                for each in node.decls:
                    self.statement(each)
            case c_ast.Decl():
                self.declare(node)
            case c_ast.If():
                self.branch(node.cond, self.statement, node.iftrue, node.iffalse)
            case c_ast.For() | c_ast.While() | c_ast.DoWhile():
                self.names = self.names.new_child()
                self.loop(node)
                self.names = self.names.parents
            case c_ast.Switch():
                self.switch(node)
            case c_ast.Break() | c_ast.Continue() | c_ast.Return(expr=None):
                self.jumps.append((type(node), self.graph.active))
                self.graph.active = 0.0
            case c_ast.EmptyStatement():
                pass
            case _:
                self.value(node)

    def resume(self, entered: Term, first_jump: int, landing: type | None = None) -> None:
        """Go on with the cells that entered a construct, less those that jumped beyond its end."""
        graph = self.graph
        self.jumps[first_jump:] = [j for j in self.jumps[first_jump:] if j[0] is not landing]
        graph.active = entered
        for _, gone in self.jumps[first_jump:]:
            graph.active = graph.both(
                graph.active, 0.0 if gone is entered else graph.negation(gone)
            )

    def branch(self, test: Any, lower: Callable[[Any], Any], *sides: Any) -> list[Any]:
        """The condition, and then what `lower` gives for each side under its part of that."""
        graph = self.graph
        condition = graph.truth(self.value(test).term)
        entered, first_jump, results = graph.active, len(self.jumps), []
        for side, holds in zip(sides, (condition, graph.negation(condition)), strict=True):
            graph.active = graph.both(entered, holds)
            results.append(lower(side))
        self.resume(entered, first_jump)
        return [condition, *results]

    def loop(self, node: Any) -> None:
        graph = self.graph
        self.statement(getattr(node, "init", None))
        entered, first_jump, tests = graph.active, len(self.jumps), type(node) is not c_ast.DoWhile
        while True:
            if tests and node.cond is not None:
                graph.active = graph.both(graph.active, graph.truth(self.value(node.cond).term))
            if graph.active == 0:
                break
            self.rounds, tests = self.rounds + 1, True
            if self.rounds > MOST_ROUNDS:
                self.at(node)
                problem = f"a loop must be known to end within {MOST_ROUNDS} rounds"
                self.refuse(problem, "count up to a constant, and leave early with break")
            running, jump = graph.active, len(self.jumps)
            self.statement(node.stmt)
            self.resume(running, jump, c_ast.Continue)
            self.statement(getattr(node, "next", None))
        self.resume(entered, first_jump, c_ast.Break)

    def switch(self, node: Any) -> None:
        graph, subject = self.graph, self.value(node.cond).term
        cases = getattr(node.stmt, "block_items", None) or []
        if not all(isinstance(each, c_ast.Case | c_ast.Default) for each in cases):
            self.refuse("this switch does not begin with a case", "move what comes first above it")
        matches = {
            each: graph.apply(RateOp.EQUAL, subject, self.value(each.expr).term)
            for each in cases
            if isinstance(each, c_ast.Case)
        }
        unmatched: Term = 1.0
        for matched in matches.values():
            unmatched = graph.both(unmatched, graph.negation(matched))
        entered, first_jump = graph.active, len(self.jumps)
        graph.active, self.names = 0.0, self.names.new_child()
        for each in cases:
            arriving = graph.both(entered, matches.get(each, unmatched))
            graph.active = graph.either(graph.active, arriving)
            for statement in each.stmts or ():
                self.statement(statement)
        self.names = self.names.parents
        self.resume(entered, first_jump, c_ast.Break)

    def kind_of(self, declarator: Any) -> str:
        names = set(getattr(getattr(declarator, "type", None), "names", ()))
        if isinstance(declarator, c_ast.TypeDecl) and names:
            for kind, spellings in (("int", _INTEGERS), ("float", _REALS), ("bool", {"bool"})):
                if names <= spellings:
                    return kind
        self.refuse("this type is not supported", "use float, int, bool, or an array of one")

    def declare(self, node: Any) -> None:
        is_array = isinstance(node.type, c_ast.ArrayDecl)
        kind = self.kind_of(node.type.type if is_array else node.type)
        listed = isinstance(node.init, c_ast.InitList)
        initial = node.init.exprs if listed else [node.init] if node.init else []
        length: Term = float(len(initial)) if is_array else 1.0
        if is_array and node.type.dim is not None:
            length = self.value(node.type.dim).term
        if isinstance(length, Node) or not max(len(initial), 1) <= length <= _LONGEST_ARRAY:
            fix = (
                f"give a constant length of at most {_LONGEST_ARRAY}, and no more values than that"
            )
            self.refuse(f"{node.name} has no usable length", fix)
        elements = [self.convert(self.value(each), kind).term for each in initial]
        elements += [0.0] * (int(length) - len(elements))
        self.names[node.name] = Variable(kind, elements, is_array, "const" in node.quals)

    def convert(self, value: Value, kind: str) -> Value:
        if kind == "bool":
            return Value(self.graph.truth(value.term), True)
        if kind == "int" and not value.is_integer:
            return Value(self.graph.truncated(value.term), True)
        return Value(value.term, kind == "int")

    def variable(self, node: Any) -> Variable:
        if not isinstance(node, c_ast.ID):
            self.refuse("this is not a variable or an array's element", "name one")
        if node.name not in self.names:
            self.refuse(f"{node.name} is not declared here", advice(node.name, list(self.names)))
        return self.names[node.name]

    def locate(self, node: Any) -> tuple[Variable, Term]:
        """A variable, and the index of the element that is meant."""
        if isinstance(node, c_ast.StructRef):
            variable, axes = self.variable(node.name), ["x", "y", "z"]
            if variable.kind != "vector" or node.field.name not in axes:
                self.refuse(f"there is no member {node.field.name}", "use pos.x, pos.y or pos.z")
            return variable, float(axes.index(node.field.name))
        indexed = isinstance(node, c_ast.ArrayRef)
        named = node.name if indexed else node
        variable = self.variable(named)
        if variable.kind == "vector":
            self.refuse("vectors are not supported", "use pos.x, pos.y and pos.z")
        if variable.is_array != indexed:
            problem = "is not an array" if indexed else "is an array"
            self.refuse(f"{named.name} {problem}", f"{'remove the' if indexed else 'add an'} index")
        index, is_integer = self.value(node.subscript) if indexed else Value(0.0, True)
        if not is_integer:
            self.refuse("an index must be an integer", "cast it with (int)")
        count = len(variable.elements)
        self.spend(count if isinstance(index, Node) else 0)
        if not isinstance(index, Node) and not 0 <= index < count and self.graph.active != 0:
            fix = "count from 0, or give the integrator more species or signals"
            self.refuse(f"{named.name}[{index:.0f}] is outside its {count} elements", fix)
        return variable, index

    def read(self, variable: Variable, index: Term) -> Value:
        term = self.graph.here(self.graph.element(variable.elements, index))
        return Value(term, variable.kind in ("int", "bool"))

    def assign(self, target: Any, symbol: str, value: Value) -> tuple[Value, Value]:
        """The target's old value and its new one. `symbol` is an operator, or empty."""
        variable, index = self.locate(target)
        if variable.is_constant:
            self.refuse("this cannot be assigned", "copy it to a variable of your own")
        old = self.read(variable, index)
        new = self.convert(self.binary(symbol, old, value) if symbol else value, variable.kind)
        self.graph.put(variable.elements, index, new.term, self.graph.active)
        return old, new

    def value(self, node: Any) -> Value:
        self.at(node)
        graph = self.graph
        match node:
            case c_ast.Constant() if node.type not in ("string", "char"):
                return self.literal(node.value.lower(), "int" in node.type)
            case c_ast.ID() if node.name in CONSTANTS and node.name not in self.names:
                return Value(graph.constant(CONSTANTS[node.name]))
            case c_ast.ID() | c_ast.ArrayRef() | c_ast.StructRef():
                return self.read(*self.locate(node))
            case c_ast.Assignment():
                return self.assign(node.lvalue, node.op[:-1], self.value(node.rvalue))[1]
            case c_ast.UnaryOp(op="++" | "--" | "p++" | "p--"):
                return self.assign(node.expr, node.op[-1], Value(1.0, True))[node.op[0] != "p"]
            case c_ast.UnaryOp(op="!"):
                return Value(graph.negation(self.value(node.expr).term), True)
            case c_ast.UnaryOp(op="+" | "-"):
                term, is_integer = self.value(node.expr)
                return Value(
                    graph.apply(RateOp.NEGATE, term) if node.op == "-" else term, is_integer
                )
            case c_ast.BinaryOp(op="&&" | "||"):
                sides = (node.right, None) if node.op == "&&" else (None, node.right)
                left, *rights = self.branch(node.left, lambda s: s and self.value(s), *sides)
                right = graph.truth((rights[0] or rights[1]).term)
                return Value((graph.both if node.op == "&&" else graph.either)(left, right), True)
            case c_ast.BinaryOp():
                return self.binary(node.op, self.value(node.left), self.value(node.right))
            case c_ast.TernaryOp():
                test, yes, no = self.branch(node.cond, self.value, node.iftrue, node.iffalse)
                return Value(
                    graph.select(test, yes.term, no.term), yes.is_integer and no.is_integer
                )
            case c_ast.Cast():
                return self.convert(self.value(node.expr), self.kind_of(node.to_type.type))
            case c_ast.ExprList():
                return [self.value(each) for each in node.exprs][-1]
            case c_ast.FuncCall(name=c_ast.ID()):
                return self.call(node.name.name, node.args.exprs if node.args else [])
        self.refuse("this construct is not supported", _TAKEN)

    def literal(self, text: str, is_integer: bool) -> Value:
        try:
            if is_integer:
                digits = text.rstrip("ul")
                number = float(int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0))
            else:
                number = (float.fromhex if text.startswith("0x") else float)(text.rstrip("fl"))
        except (ValueError, OverflowError):
            self.refuse(f"{text:.40} is not a number that a float holds", "write one such as 2.5f")
        return Value(self.graph.constant(binary32(number)), is_integer)

    def binary(self, symbol: str, left: Value, right: Value) -> Value:
        graph, first, second = self.graph, left.term, right.term
        integers = left.is_integer and right.is_integer
        if symbol in (">", ">="):
            return self.binary(symbol.replace(">", "<"), right, left)
        if symbol == "!=":
            return Value(graph.negation(graph.apply(RateOp.EQUAL, first, second)), True)
        if symbol in _ORDER:
            return Value(graph.apply(_ORDER[symbol], first, second), True)
        if symbol == "/" and integers:
            first = graph.apply(RateOp.SUBTRACT, first, self.math.fmod(first, second))
        if symbol in _ARITHMETIC:
            return Value(graph.apply(_ARITHMETIC[symbol], first, second), integers)
        if not integers:
            self.refuse(f"{symbol} takes integers", "use fmod() or pow(), or cast with (int)")
        if symbol == "%":
            return Value(self.math.fmod(first, second), True)
        if not isinstance(first, Node) and not isinstance(second, Node):
            return Value(graph.constant(binary32(_BITWISE[symbol](int(first), int(second)))), True)
        if symbol in "&|" and graph.truth(first) is first and graph.truth(second) is second:
            return Value((graph.both if symbol == "&" else graph.either)(first, second), True)
        self.refuse(f"{symbol} is supported only between constants", "use &&, ||, * or %")

    def call(self, name: str, arguments: list[Any]) -> Value:
        known = [each for each in dir(self.math) if not each.startswith("_")]
        plain = name.removeprefix("native_").removeprefix("half_")
        plain = plain if plain in known else plain.removesuffix("f")
        if name in ("convert_int", "convert_float") and len(arguments) == 1:
            return self.convert(self.value(arguments[0]), name.removeprefix("convert_"))
        if plain not in known:
            self.refuse(f"the function {name}() is not supported", advice(name, known))
        function = getattr(self.math, plain)
        if len(arguments) != (count := len(inspect.signature(function).parameters)):
            self.refuse(f"{name}() is given {len(arguments)} arguments", f"give it {count}")
        values = [self.value(each) for each in arguments]
        is_integer = plain in KEEP_INTEGERS and all(value.is_integer for value in values)
        return Value(function(*(value.term for value in values)), is_integer)
