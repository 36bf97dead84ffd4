"""Rates written as an `@rt.function`: the script compiler's plan, turned into rate instructions."""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, NoReturn

import retick as rt
from retick._arguments import shown
from retick._systems import origin_of
from retick.script import Plan, compile_system
from retick.script._plan import NONE, Instruction, Opcode, Type
from retick_colony._errors import ColonyTypeError
from retick_colony._rate_graph import MOST_ROUNDS, Node, RateGraph, Term
from retick_colony._rates import ExtraOp, Operation, RateOp, RatePlan

_SCALARS = {
    "length": RateOp.CELL_LENGTH,
    "radius": RateOp.CELL_RADIUS,
    "growth_rate": RateOp.GROWTH_RATE,
    "cell_type": RateOp.CELL_TYPE,
    "volume": RateOp.CELL_VOLUME,
    "volume_change_rate": RateOp.CELL_VOLUME_CHANGE_RATE,
    "surface_area": RateOp.CELL_SURFACE_AREA,
}
_POSITION = (RateOp.POSITION_X, RateOp.POSITION_Y, RateOp.POSITION_Z)

_SAME: dict[str, Operation] = {
    "add": RateOp.ADD,
    "sub": RateOp.SUBTRACT,
    "mul": RateOp.MULTIPLY,
    "div": RateOp.DIVIDE,
    "neg": RateOp.NEGATE,
    "min": RateOp.MINIMUM,
    "max": RateOp.MAXIMUM,
    "pow": RateOp.POWER,
    "exp": RateOp.EXPONENTIAL,
    "log": RateOp.LOGARITHM,
    "lt": RateOp.LESS,
    "le": RateOp.LESS_EQUAL,
    "eq": RateOp.EQUAL,
    "mod": ExtraOp.MODULO,
    "sin": ExtraOp.SINE,
    "cos": ExtraOp.COSINE,
    "tan": ExtraOp.TANGENT,
    "atan2": ExtraOp.ARCTANGENT,
}


def _differs(graph: RateGraph, first: Term, second: Term) -> Term:
    return graph.negation(graph.apply(RateOp.EQUAL, first, second))


def _floor_quotient(graph: RateGraph, first: Term, second: Term) -> Term:
    rest = graph.apply(ExtraOp.MODULO, first, second)
    whole = graph.apply(RateOp.SUBTRACT, first, rest)
    return graph.nearest_even(graph.apply(RateOp.DIVIDE, whole, second))


def _whole_quotient(graph: RateGraph, first: Term, second: Term) -> Term:
    return graph.floor(graph.apply(RateOp.DIVIDE, first, second))


def _whole_remainder(graph: RateGraph, first: Term, second: Term) -> Term:
    whole = graph.apply(RateOp.MULTIPLY, _whole_quotient(graph, first, second), second)
    return graph.apply(RateOp.SUBTRACT, first, whole)


_COMPOSED: dict[str, Callable[..., Term]] = {
    "ne": _differs,
    "floordiv": _floor_quotient,
    "floordiv_i32": _whole_quotient,
    "mod_i32": _whole_remainder,
    "floor": RateGraph.floor,
    "abs": RateGraph.absolute,
    "ceil": RateGraph.ceiling,
    "round": RateGraph.nearest_even,
    "sqrt": lambda graph, value: graph.apply(RateOp.POWER, value, 0.5),
    "bool_from": RateGraph.truth,
    "f32_from": lambda graph, value: value,
    "i32_from_bool": lambda graph, value: value,
    "i32_from_f32": RateGraph.truncated,
    "and_bool": RateGraph.both,
    "or_bool": RateGraph.either,
    "not_bool": RateGraph.negation,
    "xor_bool": _differs,
}


def plan_of(function: Callable[..., object], species_count: int, signal_count: int) -> RatePlan:
    """A species plan, or if there are signals a coupled one."""
    origin = origin_of(function)
    if origin is None:
        raise ColonyTypeError(
            f"the rates are {shown(function)}; give a plan from RatePlanBuilder, or an @rt.function"
        )
    arrays = {"species": species_count, "signals": signal_count}
    fields: dict[str, Any] = {
        name: Annotated[rt.Array[rt.f32], count] for name, count in arrays.items() if count
    }
    scalars = {name: rt.i32 if name == "cell_type" else rt.f32 for name in _SCALARS}
    cell = _component("RateCell", {"position": rt.vec3, **scalars, **fields})
    rates = _component("Rates", {"all": Annotated[rt.Array[rt.f32], max(sum(arrays.values()), 1)]})
    try:
        system = _system(function, cell, rates, species_count, signal_count)
        plan = compile_system(system, math="fp32_pinned", tick_rate_hz=1)
    except rt.ScriptError as error:
        if error.file != __file__:
            # The system around the function is ours, and would only puzzle its author.
            caller = rf"^system \S+ in ({re.escape(function.__name__)}\(\)) as called on line \d+"
            error.message = re.sub(caller, r"in \1", error.message)
            raise
        wanted = f"a tuple of {species_count} species rates"
        raise rt.ScriptError(
            f"function {function.__name__!r} does not fit this simulation",
            file=origin.file,
            line=origin.line,
            source=origin.text(origin.line),
            fix="take one parameter, a RateCell, and return "
            + (
                f"a pair: {wanted}, and one of {signal_count} signal rates"
                if signal_count
                else wanted
            ),
        ) from None
    sources = [*_POSITION, *_SCALARS.values()]
    sources += [RateOp.SPECIES] * bool(species_count) + [RateOp.SIGNAL] * bool(signal_count)
    lowering = _Lowering(plan, sources, species_count + signal_count, function.__name__)
    lowering.run(0)
    outputs = lowering.outputs
    return lowering.graph.finish(outputs[:species_count], outputs[species_count:])


def _component(name: str, fields: dict[str, Any]) -> Any:
    return rt.component(type(name, (), {"__annotations__": fields}))


def _system(function: Any, given: Any, gives: Any, species_count: int, signal_count: int) -> Any:
    # An index beyond a tuple is an error when compiling, which is how a wrong count is refused.
    refusal: Any = ()

    @rt.system(name=function.__name__)
    def rates(cell: given, result: rt.Mut[gives]) -> None:
        if signal_count > 0:
            species, signals = function(cell)
            if len(signals) != signal_count:
                result.all[0] = refusal[0]
            for index, rate in enumerate(signals):
                result.all[species_count + index] = rate
        else:
            species = function(cell)
        if len(species) != species_count:
            result.all[0] = refusal[0]
        if species_count > 0:
            for index, rate in enumerate(species):
                result.all[index] = rate

    return rates


@dataclass
class _Scope:
    """`running` says which of the cells that entered it have not left it or one around it."""

    opener: int
    running: Term
    exits: int = 0


class _Lowering:
    """Runs a plan for all cells at once, unrolling its loops."""

    def __init__(self, plan: Plan, sources: list[RateOp], count: int, name: str) -> None:
        self.plan, self.sources, self.name = plan, sources, name
        self.graph = RateGraph(lenient=False)
        self.outputs: list[Term] = [0.0] * count
        self.values: dict[int, Term] = {}
        self.arrays: dict[int, list[Term]] = {}
        self.scopes = [_Scope(NONE, 1.0)]
        self.depths: dict[int, int] = {}
        self.rounds = 0

    def fail(self, step: Instruction, problem: str, fix: str) -> NoReturn:
        message = f"function {self.name!r}: {problem}"
        raise rt.ScriptError(message, file=step.file, line=step.line, fix=fix)

    def reaching(self, depth: int) -> Term:
        """Which of the cells that entered the scope at this depth get here."""
        result: Term = 1.0
        for scope in self.scopes[depth:]:
            result = self.graph.both(result, scope.running)
        return result

    def run(self, at: int) -> int:
        """Lower up to the ELSE or END that closes the current scope, and give its index."""
        steps = self.plan.instructions
        while at < len(steps) and steps[at].opcode not in (Opcode.ELSE, Opcode.END):
            step = steps[at]
            self.graph.active = self.reaching(0)
            self.graph.place = f"{step.file}:{step.line}"
            if self.graph.active == 0:
                return self.skip(at)
            if step.opcode is Opcode.IF:
                condition = self.graph.here(self.values[step.operands[0]])
                at = self.enter(_Scope(at, condition))
                if steps[at].opcode is Opcode.ELSE:
                    at = self.enter(_Scope(at, self.graph.negation(condition)))
            elif step.opcode is Opcode.BLOCK:
                at = self.enter(_Scope(at, 1.0))
            elif step.opcode is Opcode.LOOP:
                at = self.loop(_Scope(at, 1.0))
            else:
                self.instruction(at, step)
            at += 1
        return at

    def skip(self, at: int) -> int:
        depth, steps = 0, self.plan.instructions
        while at < len(steps) and (depth or steps[at].opcode not in (Opcode.ELSE, Opcode.END)):
            depth += steps[at].opcode in (Opcode.IF, Opcode.BLOCK, Opcode.LOOP)
            depth -= steps[at].opcode is Opcode.END
            at += 1
        return at

    def enter(self, scope: _Scope) -> int:
        self.scopes.append(scope)
        end = self.run(scope.opener + 1)
        self.scopes.pop()
        return end

    def loop(self, scope: _Scope) -> int:
        while True:
            end = self.enter(scope)
            if self.graph.both(self.reaching(0), scope.running) == 0:
                return end
            self.rounds += 1
            if self.rounds > MOST_ROUNDS:
                self.fail(
                    self.plan.instructions[scope.opener],
                    f"a loop in a rate must be known to end within {MOST_ROUNDS} rounds",
                    "loop over a constant range, and leave it early with break",
                )

    def instruction(self, at: int, step: Instruction) -> None:
        graph, opcode = self.graph, step.opcode
        operands = [graph.here(self.values.get(each, 0.0)) for each in step.operands]
        if step.type not in (Type.VOID, Type.BOOL, Type.I32, Type.F32) and step.operands:
            self.fail(step, f"rates have no {step.type.name.lower()}", "use f32, i32 and bool")
        self.depths[at] = len(self.scopes)
        if opcode is Opcode.CONST:
            self.values[at] = self.constant(step.type, step.immediates[0])
        elif opcode is Opcode.OP:
            self.values[at] = self.operation(step, operands)
        elif opcode is Opcode.SELECT:
            self.values[at] = graph.select(*operands)
        elif opcode is Opcode.VARIABLE:
            self.values[at] = operands[0]
        elif opcode is Opcode.SET:
            variable = step.operands[0]
            where = self.reaching(self.depths[variable])
            self.values[variable] = graph.select(where, operands[1], self.values[variable])
        elif opcode is Opcode.ARRAY:
            self.arrays[at] = [operands[0]] * step.immediates[0]
        elif opcode is Opcode.TABLE:
            self.arrays[at] = [self.constant(step.type, bits) for bits in step.immediates[::2]]
        elif opcode is Opcode.GET:
            self.values[at] = graph.element(self.arrays[step.operands[0]], operands[1])
        elif opcode is Opcode.PUT:
            where = self.reaching(self.depths[step.operands[0]])
            graph.put(self.arrays[step.operands[0]], operands[1], operands[2], where)
        elif opcode is Opcode.READ:
            _, column, length = step.immediates
            elements = [graph.source(self.sources[column], index) for index in range(length)]
            self.values[at] = graph.element(elements, operands[1])
        elif opcode is Opcode.WRITE:
            graph.put(self.outputs, operands[1], operands[2], graph.active)
        elif opcode is Opcode.CHECK:
            graph.require(operands[0])
        elif opcode is Opcode.LEAVE:
            self.leave(step.immediates[0], 1.0 if step.operands[0] == NONE else operands[0])
        else:
            self.fail(step, "a rate can only compute", "remove this, and inspect the cells instead")

    def leave(self, opener: int, condition: Term) -> None:
        graph = self.graph
        depth = next(at for at, scope in enumerate(self.scopes) if scope.opener == opener)
        leaving = graph.both(self.reaching(depth + 1), condition)
        # The innermost scope too, so that code after a certain exit is known not to run.
        for scope, gone in ((self.scopes[depth], leaving), (self.scopes[-1], condition)):
            scope.running = graph.both(scope.running, graph.negation(gone))

    def constant(self, type: Type, bits: int) -> Term:
        (value,) = struct.unpack("<f" if type is Type.F32 else "<i", struct.pack("<I", bits))
        return self.graph.constant(float(value))

    def operation(self, step: Instruction, operands: list[Term]) -> Term:
        graph, name = self.graph, self.plan.strings[step.immediates[0]]
        stem = name.rpartition("_")[0]
        if composed := _COMPOSED.get(name) or _COMPOSED.get(stem):
            return composed(graph, *operands)
        if stem in _SAME:
            return graph.apply(_SAME[stem], *operands)
        # The compiler turns // and % by a power of two into these.
        last = operands[-1]
        if name == "shr_i32" and not isinstance(last, Node) and 0 <= last < 32:
            return _whole_quotient(graph, operands[0], 2.0**last)
        if name == "and_i32" and not isinstance(last, Node) and (int(last) + 1).bit_count() == 1:
            return _whole_remainder(graph, operands[0], last + 1)
        self.fail(step, f"rates have no operation {name}", "use arithmetic on f32, i32 and bool")
