"""Rate instructions from code with branches: what functions and snippets are both lowered through.

Every cell runs every instruction, so a branch becomes a condition that is 1 or 0, and an assignment
under it becomes a selection.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from retick._floats import pinned
from retick_colony._rates import (
    CoupledRatePlan,
    ExtraOp,
    Operation,
    RateOp,
    RatePlan,
    Row,
    SpeciesRatePlan,
)

MOST_ROUNDS = 2048


@dataclass(frozen=True, eq=False)
class Node:
    """A value that differs from cell to cell. `index` is that of a species or a signal.

    As a condition, it holds where those hold that have a bit in `clauses`.
    """

    operation: Operation
    operands: "tuple[Term, ...]"
    index: int
    place: str
    clauses: int


Term: TypeAlias = Node | float

# Those whose one rounding NumPy does as the engine does.
_FOLDED: dict[Operation, Callable[..., object]] = {
    RateOp.ADD: operator.add,
    RateOp.SUBTRACT: operator.sub,
    RateOp.MULTIPLY: operator.mul,
    RateOp.DIVIDE: operator.truediv,
    RateOp.NEGATE: operator.neg,
    RateOp.MINIMUM: min,
    RateOp.MAXIMUM: max,
    RateOp.LESS: operator.lt,
    RateOp.LESS_EQUAL: operator.le,
    RateOp.EQUAL: operator.eq,
    ExtraOp.MODULO: operator.mod,
}
# The operands that make an operation infinite or NaN, and so must not come from an untaken branch.
_RISKY: dict[Operation, tuple[int, ...]] = {
    RateOp.DIVIDE: (1,),
    RateOp.POWER: (0,),
    RateOp.LOGARITHM: (0,),
    RateOp.EXPONENTIAL: (0,),
    ExtraOp.MODULO: (1,),
}
_COMPARISONS = (RateOp.LESS, RateOp.LESS_EQUAL, RateOp.EQUAL)


class RateGraph:
    """Shares equal values, folds constants, and leaves out what no output needs.

    In a `lenient` plan only the outputs must be finite. Any other is one that JSON can hold, so
    there a risky operation is given harmless operands in the cells that do not reach it.
    """

    def __init__(self, *, lenient: bool) -> None:
        self.lenient = lenient
        self.active: Term = 1.0
        """Whether a cell reaches the code that is being lowered."""
        self.place = ""
        self.applied = 0
        """How many operations were asked for, those that were folded or shared included."""
        self._nodes: dict[object, Node] = {}
        self._required: list[Term] = []

    def source(self, operation: Operation, index: int = 0) -> Node:
        return self._node(operation, (), index)

    def apply(self, operation: Operation, *operands: Term) -> Term:
        self.applied += 1
        if operation in _FOLDED and not any(isinstance(each, Node) for each in operands):
            with pinned(), np.errstate(all="ignore"):
                folded = float(_FOLDED[operation](*map(np.float32, operands)))  # type: ignore[arg-type]
            if math.isfinite(folded):
                return folded
        if not self.lenient:
            risky = _RISKY.get(operation, ())
            operands = tuple(
                self.select(self.active, each, 1.0) if at in risky and _may_hurt(each) else each
                for at, each in enumerate(operands)
            )
        return self._node(operation, operands)

    def constant(self, value: float) -> Term:
        """No instruction holds an infinite constant, so a division makes it."""
        if math.isfinite(value):
            return value
        return self._node(
            RateOp.DIVIDE, (0.0 if math.isnan(value) else math.copysign(1, value), 0.0)
        )

    def select(self, condition: Term, when_true: Term, when_false: Term) -> Term:
        if not isinstance(condition, Node):
            return when_true if condition else when_false
        if _key(when_true) == _key(when_false):
            return when_true
        return self._node(RateOp.SELECT, (condition, when_true, when_false))

    def here(self, value: Term) -> Term:
        """What a variable holds in the active cells. This keeps a loop's counter a constant."""
        known = self.active.clauses if isinstance(self.active, Node) else 0
        while isinstance(value, Node) and value.operation is RateOp.SELECT:
            condition, when_true, _ = value.operands
            if not isinstance(condition, Node) or condition.clauses & ~known:
                break
            value = when_true
        return value

    def negation(self, value: Term) -> Term:
        return self.apply(RateOp.EQUAL, value, 0.0)

    def truth(self, value: Term) -> Term:
        """1 where the value is not zero, else 0."""
        if isinstance(value, Node) and value.operation in _COMPARISONS:
            return value
        return self.select(value, 1.0, 0.0)

    def both(self, first: Term, second: Term) -> Term:
        if not isinstance(second, Node):
            return first if second else 0.0
        if isinstance(first, Node) and not second.clauses & ~first.clauses:
            return first
        return self.select(first, second, 0.0)

    def either(self, first: Term, second: Term) -> Term:
        if not isinstance(second, Node):
            return 1.0 if second else first
        return self.select(first, 1.0, second)

    def absolute(self, value: Term) -> Term:
        return self.apply(RateOp.MAXIMUM, value, self.apply(RateOp.NEGATE, value))

    def with_sign(self, size: Term, of: Term) -> Term:
        return self.select(self.apply(RateOp.LESS, of, 0.0), self.apply(RateOp.NEGATE, size), size)

    def floor(self, value: Term) -> Term:
        nearest = self.nearest_even(value)
        return self.apply(RateOp.SUBTRACT, nearest, self.apply(RateOp.LESS, value, nearest))

    def ceiling(self, value: Term) -> Term:
        return self.apply(RateOp.NEGATE, self.floor(self.apply(RateOp.NEGATE, value)))

    def truncated(self, value: Term) -> Term:
        return self.with_sign(self.floor(self.absolute(value)), value)

    def nearest_even(self, value: Term) -> Term:
        # From 2^23 up the spacing is at least 1, so the addition does the rounding.
        size = self.absolute(value)
        shift = self.select(self.apply(RateOp.LESS, size, 2.0**23), 2.0**23, 0.0)
        whole = self.apply(RateOp.SUBTRACT, self.apply(RateOp.ADD, size, shift), shift)
        return self.with_sign(whole, value)

    def require(self, condition: Term) -> None:
        """Fail the step for a cell that gets here and does not meet the condition."""
        holds = self.select(self.active, condition, 1.0)
        if isinstance(holds, Node) or not holds:
            self._required.append(self._node(RateOp.DIVIDE, (0.0, holds)))

    def element(self, values: Sequence[Term], index: Term) -> Term:
        self._require_index(len(values), index)
        if not isinstance(index, Node):
            return values[int(index)] if 0 <= index < len(values) else 0.0
        chosen: Term = values[0] if values else 0.0
        for at, value in enumerate(values[1:], 1):
            chosen = self.select(self.apply(RateOp.EQUAL, index, float(at)), value, chosen)
        return chosen

    def put(self, values: list[Term], index: Term, value: Term, where: Term) -> None:
        self._require_index(len(values), index)
        if isinstance(index, Node):
            for at, old in enumerate(values):
                here = self.both(where, self.apply(RateOp.EQUAL, index, float(at)))
                values[at] = self.select(here, value, old)
        elif 0 <= index < len(values):
            values[int(index)] = self.select(where, value, values[int(index)])

    def finish(self, species: Sequence[Term], signals: Sequence[Term]) -> RatePlan:
        """A coupled plan if there are signals, else a species plan."""
        outputs = [*species, *signals]
        if self.lenient and outputs:
            for zero_or_nan in self._required:
                outputs[0] = self.apply(RateOp.ADD, outputs[0], zero_or_nan)
        needed = {_key(term) for term in (*outputs, *self._required)}
        for node in reversed(self._nodes.values()):
            if node in needed:
                needed.update(map(_key, node.operands))
        rows: list[Row] = []
        registers: dict[object, int] = {}

        def register(term: Term) -> int:
            if not isinstance(term, Node) and _key(term) not in registers:
                registers[_key(term)] = len(rows)
                rows.append((RateOp.CONSTANT, 0, 0, 0, term))
            return registers[_key(term)]

        places = {}
        for node in filter(needed.__contains__, self._nodes.values()):
            first, second, third = [*map(register, node.operands), node.index, 0, 0][:3]
            registers[node], places[len(rows)] = len(rows), node.place
            rows.append((node.operation, first, second, third, 0.0))
        indices = [*map(register, outputs)]
        kind = CoupledRatePlan if signals else SpeciesRatePlan
        count = len(species)
        plan = kind._from_rows(rows, indices[:count], indices[count:], lenient=self.lenient)
        plan._places = places
        return plan

    def _require_index(self, length: int, index: Term) -> None:
        if not isinstance(index, Node) and 0 <= index < length:
            return
        not_below = self.apply(RateOp.LESS_EQUAL, 0.0, index)
        self.require(self.both(not_below, self.apply(RateOp.LESS, index, float(length))))

    def _node(self, operation: Operation, operands: tuple[Term, ...], index: int = 0) -> Node:
        key = operation, index, *map(_key, operands)
        if key not in self._nodes:
            clauses = 1 << len(self._nodes)
            match operation, operands:
                case RateOp.SELECT, (Node() as first, Node() as second, 0.0):
                    clauses = first.clauses | second.clauses
            self._nodes[key] = Node(operation, operands, index, self.place, clauses)
        return self._nodes[key]


def _key(term: Term) -> object:
    """Tells the two zeros apart."""
    return term if isinstance(term, Node) else term.hex()


def _may_hurt(term: Term) -> bool:
    return isinstance(term, Node) or not 0 < term < 80
