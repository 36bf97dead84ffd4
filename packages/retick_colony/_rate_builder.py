"""Rate plans from Python expressions, one instruction for each call or operator."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NoReturn, TypeAlias

from retick._arguments import MAX_U32, shown
from retick_colony._rates import CoupledRatePlan, RateOp, RatePlanError, Row, SpeciesRatePlan
from retick_colony._vector import binary32

Operand: TypeAlias = "RateExpression | float"


@dataclass(frozen=True, eq=False)
class RateExpression:
    """The value of instruction `index` of one builder."""

    _builder: RatePlanBuilder
    index: int

    # So that a NumPy scalar on the left leaves the operator to this class.
    __array_ufunc__ = None

    def __add__(self, other: Operand) -> RateExpression:
        return self._builder._apply(RateOp.ADD, self, other)

    def __radd__(self, other: float) -> RateExpression:
        return self._builder._apply(RateOp.ADD, other, self)

    def __sub__(self, other: Operand) -> RateExpression:
        return self._builder._apply(RateOp.SUBTRACT, self, other)

    def __rsub__(self, other: float) -> RateExpression:
        return self._builder._apply(RateOp.SUBTRACT, other, self)

    def __mul__(self, other: Operand) -> RateExpression:
        return self._builder._apply(RateOp.MULTIPLY, self, other)

    def __rmul__(self, other: float) -> RateExpression:
        return self._builder._apply(RateOp.MULTIPLY, other, self)

    def __truediv__(self, other: Operand) -> RateExpression:
        return self._builder._apply(RateOp.DIVIDE, self, other)

    def __rtruediv__(self, other: float) -> RateExpression:
        return self._builder._apply(RateOp.DIVIDE, other, self)

    def __pow__(self, other: Operand) -> RateExpression:
        return self._builder._apply(RateOp.POWER, self, other)

    def __neg__(self) -> RateExpression:
        return self._builder._apply(RateOp.NEGATE, self)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a rate expression differs from cell to cell, so Python cannot test it; use "
            "builder.select(condition, when_true, when_false), or an @rt.function"
        )

    def __repr__(self) -> str:
        return f"RateExpression(index={self.index})"


class RatePlanBuilder:
    """Collects instructions. Nothing is shared or left out: a plan holds all of them so far."""

    def __init__(self) -> None:
        self._rows: list[Row] = []

    @property
    def instruction_count(self) -> int:
        return len(self._rows)

    def constant(self, value: float) -> RateExpression:
        given: object = value
        if isinstance(given, bool) or not isinstance(given, numbers.Real):
            raise RatePlanError(f"a rate has the operand {shown(value)}; give a number")
        if not math.isfinite(rounded := binary32(value)):
            raise RatePlanError(
                f"a rate has the constant {shown(value)}; give a finite number below 3.4e38"
            )
        return self._append((RateOp.CONSTANT, 0, 0, 0, rounded))

    def species(self, index: int) -> RateExpression:
        """The cell's level of a species, already diluted by this step's growth."""
        return self._append((RateOp.SPECIES, _whole(index, "a species' index"), 0, 0, 0.0))

    def signal(self, index: int) -> RateExpression:
        """The level of a signal at the cell's centre, from before this step."""
        return self._append((RateOp.SIGNAL, _whole(index, "a signal's index"), 0, 0, 0.0))

    def position_x(self) -> RateExpression:
        return self._apply(RateOp.POSITION_X)

    def position_y(self) -> RateExpression:
        return self._apply(RateOp.POSITION_Y)

    def position_z(self) -> RateExpression:
        return self._apply(RateOp.POSITION_Z)

    def cell_length(self) -> RateExpression:
        return self._apply(RateOp.CELL_LENGTH)

    def cell_radius(self) -> RateExpression:
        return self._apply(RateOp.CELL_RADIUS)

    def growth_rate(self) -> RateExpression:
        return self._apply(RateOp.GROWTH_RATE)

    def cell_type(self) -> RateExpression:
        return self._apply(RateOp.CELL_TYPE)

    def cell_volume(self) -> RateExpression:
        return self._apply(RateOp.CELL_VOLUME)

    def cell_volume_change_rate(self) -> RateExpression:
        return self._apply(RateOp.CELL_VOLUME_CHANGE_RATE)

    def cell_surface_area(self) -> RateExpression:
        return self._apply(RateOp.CELL_SURFACE_AREA)

    def minimum(self, first: Operand, second: Operand) -> RateExpression:
        return self._apply(RateOp.MINIMUM, first, second)

    def maximum(self, first: Operand, second: Operand) -> RateExpression:
        return self._apply(RateOp.MAXIMUM, first, second)

    def less(self, first: Operand, second: Operand) -> RateExpression:
        return self._apply(RateOp.LESS, first, second)

    def less_equal(self, first: Operand, second: Operand) -> RateExpression:
        return self._apply(RateOp.LESS_EQUAL, first, second)

    def greater(self, first: Operand, second: Operand) -> RateExpression:
        return self._apply(RateOp.GREATER, first, second)

    def greater_equal(self, first: Operand, second: Operand) -> RateExpression:
        return self._apply(RateOp.GREATER_EQUAL, first, second)

    def equal(self, first: Operand, second: Operand) -> RateExpression:
        return self._apply(RateOp.EQUAL, first, second)

    def exponential(self, value: Operand) -> RateExpression:
        return self._apply(RateOp.EXPONENTIAL, value)

    def logarithm(self, value: Operand) -> RateExpression:
        return self._apply(RateOp.LOGARITHM, value)

    def select(self, condition: Operand, when_true: Operand, when_false: Operand) -> RateExpression:
        """Both sides are evaluated, and both must be finite."""
        return self._apply(RateOp.SELECT, condition, when_true, when_false)

    def species_plan(self, species_count: int, outputs: Iterable[Operand]) -> SpeciesRatePlan:
        species = self._outputs(outputs, species_count, "species")
        return SpeciesRatePlan._from_rows(self._rows, species, [])

    def coupled_plan(
        self,
        species_count: int,
        signal_count: int,
        species_outputs: Iterable[Operand],
        signal_outputs: Iterable[Operand],
    ) -> CoupledRatePlan:
        species = self._outputs(species_outputs, species_count, "species")
        signals = self._outputs(signal_outputs, signal_count, "signal")
        return CoupledRatePlan._from_rows(self._rows, species, signals)

    def _outputs(self, outputs: Iterable[Operand], count: int, channel: str) -> list[int]:
        if not isinstance(outputs, Iterable):
            raise RatePlanError(f"the {channel} outputs are {shown(outputs)}; give a tuple of them")
        indices = [self._register(each) for each in outputs]
        if len(indices) != _whole(count, f"{channel}_count"):
            raise RatePlanError(
                f"there are {len(indices)} {channel} outputs; give {count}, one per {channel}"
            )
        return indices

    def _register(self, operand: Operand) -> int:
        if not isinstance(operand, RateExpression):
            return self.constant(operand).index
        if operand._builder is not self:
            raise RatePlanError("an expression comes from another builder; use one for each plan")
        return operand.index

    def _apply(self, operation: RateOp, *operands: Operand) -> RateExpression:
        first, second, third = [*map(self._register, operands), 0, 0, 0][:3]
        return self._append((operation, first, second, third, 0.0))

    def _append(self, row: Row) -> RateExpression:
        self._rows.append(row)
        return RateExpression(self, len(self._rows) - 1)


def _whole(value: object, name: str) -> int:
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if is_integer and 0 <= (number := int(value)) <= MAX_U32:  # type: ignore[call-overload]
        return number  # type: ignore[no-any-return]
    raise RatePlanError(f"{name} is {shown(value)}; give an integer from 0 to {MAX_U32}")
