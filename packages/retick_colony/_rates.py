"""Rate plans: lists of instructions that give each cell's rates of change."""

import enum
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np

from retick import vec3
from retick._arguments import shown
from retick_colony._errors import ColonyTypeError, ColonyValueError
from retick_colony._parts import Part, Words, check, words_of
from retick_colony._struct import Field, Struct, as_integer, integer, real


class RatePlanError(ColonyValueError):
    """A rate plan, or an expression for one, that is not valid."""


class RateOp(enum.Enum):
    """What an instruction does. A JSON checkpoint holds the name in lower case."""

    CONSTANT = 0
    SPECIES = 1
    POSITION_X = 2
    POSITION_Y = 3
    POSITION_Z = 4
    CELL_LENGTH = 5
    CELL_RADIUS = 6
    GROWTH_RATE = 7
    CELL_TYPE = 8
    CELL_VOLUME = 9
    CELL_SURFACE_AREA = 10
    ADD = 11
    SUBTRACT = 12
    MULTIPLY = 13
    DIVIDE = 14
    POWER = 15
    MINIMUM = 16
    MAXIMUM = 17
    NEGATE = 18
    EXPONENTIAL = 19
    LOGARITHM = 20
    LESS = 21
    LESS_EQUAL = 22
    GREATER = 23
    GREATER_EQUAL = 24
    EQUAL = 25
    SELECT = 26
    SIGNAL = 27
    CELL_VOLUME_CHANGE_RATE = 28


class ExtraOp(enum.Enum):
    """What functions and snippets may need, and version 9 JSON has no name for."""

    MODULO = 29
    SINE = 30
    COSINE = 31
    TANGENT = 32
    ARCTANGENT = 33
    EFFECTIVE_GROWTH = 34


Operation = RateOp | ExtraOp

_BY_CODE: dict[int, Operation] = {op.value: op for kind in (RateOp, ExtraOp) for op in kind}
_HEAD_WORDS = 4
_INSTRUCTION_WORDS = 5


def _as_operation(value: object, name: str) -> Operation:
    if isinstance(value, Operation):
        return value
    raise ColonyTypeError(f"{name} is {shown(value)}; give a member of RateOp, such as RateOp.ADD")


class RateInstruction(Struct):
    """Instruction i fills register i. `first`, `second` and `third` name earlier registers."""

    operation = Field[Operation](RateOp.CONSTANT, _as_operation)
    first = integer(0)
    second = integer(0)
    third = integer(0)
    value = real(0.0)


class RateCell(Protocol):
    """What a rate function is given: one cell, after this step's growth and dilution."""

    position: vec3
    length: float
    radius: float
    growth_rate: float
    cell_type: int
    volume: float
    volume_change_rate: float
    surface_area: float
    species: Sequence[float]
    signals: Sequence[float]


Row = tuple[Operation, int, int, int, float]


def _rows(instructions: Iterable[RateInstruction]) -> list[Row]:
    rows = []
    for index, each in enumerate(instructions):
        if not isinstance(each, RateInstruction):
            raise ColonyTypeError(f"instructions[{index}] is {shown(each)}; give a RateInstruction")
        rows.append((each.operation, each.first, each.second, each.third, each.value))
    return rows


def _indices(outputs: Iterable[int], count: int, name: str, channel: str) -> list[int]:
    indices = [as_integer(each, f"{name}[{at}]") for at, each in enumerate(outputs)]
    if len(indices) != count:
        raise RatePlanError(f"{name} has {len(indices)} entries; give {count}, one per {channel}")
    return indices


class RatePlan:
    """What both kinds share. A plan never changes, and is held as the words that the core takes."""

    _part: Part
    _words: Words
    _places: Mapping[int, str] = {}
    """By instruction, the line of source that it came from."""

    @classmethod
    def _from_words(cls, words: Words) -> Self:
        plan = cls.__new__(cls)
        plan._words = words
        return plan

    @classmethod
    def _from_rows(
        cls, rows: Sequence[Row], species: list[int], signals: list[int], *, lenient: bool = False
    ) -> Self:
        """A `lenient` plan lets any register but an output be infinite or NaN."""
        code = np.array([(row[0].value, *row[1:4], 0) for row in rows], np.uint32)
        code = code.reshape(len(rows), _INSTRUCTION_WORDS)
        code[:, 4] = words_of([row[4] for row in rows])
        head = np.array([lenient, len(species), len(signals), len(rows)], np.uint32)
        outputs = np.array(species + signals, np.uint32)
        plan = cls._from_words(np.concatenate([head, code.reshape(-1), outputs]))
        plan.validate()
        return plan

    @property
    def species_count(self) -> int:
        return int(self._words[1])

    @property
    def instructions(self) -> list[RateInstruction]:
        names = list(RateInstruction._fields)
        return [RateInstruction(**dict(zip(names, row, strict=True))) for row in self._listed()]

    @property
    def _is_lenient(self) -> bool:
        return bool(self._words[0])

    def _listed(self) -> list[Row]:
        end = _HEAD_WORDS + int(self._words[3]) * _INSTRUCTION_WORDS
        code = self._words[_HEAD_WORDS:end].reshape(-1, _INSTRUCTION_WORDS)
        values = code[:, 4].view(np.float32).tolist()
        return [
            (_BY_CODE[op], first, second, third, value)
            for (op, first, second, third, _), value in zip(code.tolist(), values, strict=True)
        ]

    def validate(self) -> None:
        """Raise `RatePlanError` unless every index and constant is valid."""
        check({self._part: self._words}, RatePlanError)

    def _place(self, kind: str, index: int) -> str | None:
        """The source of an "instruction", or of the rate of a "species" or a "signal"."""
        if kind != "instruction":
            index = self._outputs()[index + (self.species_count if kind == "signal" else 0)]
        return self._places.get(index)

    def _outputs(self) -> list[int]:
        return list(self._words[_HEAD_WORDS + int(self._words[3]) * _INSTRUCTION_WORDS :].tolist())

    def __eq__(self, other: Any) -> bool:
        same_kind = type(other) is type(self)
        return np.array_equal(self._words, other._words) if same_kind else NotImplemented

    def __repr__(self) -> str:
        _, species, signals, count = self._words[:_HEAD_WORDS]
        channels = f"{species} species" + (f", {signals} signals" if signals else "")
        return f"<{type(self).__name__} of {channels}: {count} instructions>"


class SpeciesRatePlan(RatePlan):
    """`outputs` names, for each species, the instruction that gives its rate of change."""

    _part = Part.SPECIES_RATES

    def __init__(
        self, species_count: int, instructions: Iterable[RateInstruction], outputs: Iterable[int]
    ) -> None:
        count = as_integer(species_count, "species_count")
        species = _indices(outputs, count, "outputs", "species")
        self._words = self._from_rows(_rows(instructions), species, [])._words

    @classmethod
    def zero(cls, species_count: int) -> Self:
        """The plan under which species are only diluted."""
        count = as_integer(species_count, "species_count")
        return cls._from_rows([(RateOp.CONSTANT, 0, 0, 0, 0.0)] if count else [], [0] * count, [])

    @property
    def outputs(self) -> list[int]:
        return self._outputs()


class CoupledRatePlan(RatePlan):
    """Also reads the signals at each cell, and gives the amount of each that it adds per time."""

    _part = Part.COUPLED_RATES

    def __init__(
        self,
        species_count: int,
        signal_count: int,
        instructions: Iterable[RateInstruction],
        species_outputs: Iterable[int],
        signal_outputs: Iterable[int],
    ) -> None:
        count = as_integer(species_count, "species_count")
        species = _indices(species_outputs, count, "species_outputs", "species")
        count = as_integer(signal_count, "signal_count")
        signals = _indices(signal_outputs, count, "signal_outputs", "signal")
        self._words = self._from_rows(_rows(instructions), species, signals)._words

    @property
    def signal_count(self) -> int:
        return int(self._words[2])

    @property
    def species_outputs(self) -> list[int]:
        return self._outputs()[: self.species_count]

    @property
    def signal_outputs(self) -> list[int]:
        return self._outputs()[self.species_count :]
