"""The methods of `Simulation` for species, signals and flow."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from retick._arguments import shown
from retick._ffi import ffi, lib
from retick_colony._base import ColonyBase
from retick_colony._errors import ColonyRuntimeError, ColonyTypeError, ColonyValueError
from retick_colony._grid import (
    SignalGridAffineReaction,
    SignalGridSpec,
    SignalGridVelocityField,
    SignalSolveReport,
    face_words,
    parts_of,
    reaction_words,
    sized,
    spec_of,
)
from retick_colony._parts import EMPTY, Part, Reals, Words, pack
from retick_colony._rates import CoupledRatePlan, RatePlan, SpeciesRatePlan
from retick_colony._struct import as_reals
from retick_colony._values import MechanicsIntegrationParameters
from retick_colony._vector import as_vec3, binary32

T = TypeVar("T")

_NOT_FINITE = re.compile(r"(?:rate|the .* of) (instruction|species|signal) (\d+) .*is not finite")
_GRID_PARTS = (Part.GRID, Part.OBSTACLES, Part.REACTION, Part.FACES)


def _checked(value: object, kind: type[T], name: str) -> T:
    if not isinstance(value, kind):
        raise ColonyTypeError(f"{name} is {shown(value)}; give a {kind.__name__}")
    return value


class Chemistry(ColonyBase):
    """Each change is one recorded command, and one that is refused changes nothing."""

    _with_source: tuple[RatePlan, ...] = ()
    """The plans last set through this object, which know the lines that they came from."""

    @property
    def signal_count(self) -> int:
        return int(self._chemistry().signal_count)

    @property
    def has_signal_grid(self) -> bool:
        return self.signal_count > 0

    @property
    def has_coupled_rate_plan(self) -> bool:
        return bool(self._chemistry().sizes[Part.COUPLED_RATES])

    @property
    def signal_levels(self) -> list[float]:
        """By signal, then x, then y, then z."""
        return list(self.signal_field().reshape(-1).tolist())

    @property
    def last_signal_solve_report(self) -> SignalSolveReport | None:
        """None until this object has stepped with a grid."""
        info = self._chemistry()
        return (
            SignalSolveReport(True, info.iterations, info.residual_rms) if info.has_solved else None
        )

    @property
    def signal_grid(self) -> SignalGridSpec | None:
        """A copy of the grid's description, with its present reaction and velocity field."""
        if not self.has_signal_grid:
            return None
        return spec_of({part: self._part(part) for part in _GRID_PARTS})

    @property
    def species_rate_plan(self) -> SpeciesRatePlan:
        if len(words := self._part(Part.SPECIES_RATES)):
            return SpeciesRatePlan._from_words(words)
        return SpeciesRatePlan.zero(self.species_count)

    @property
    def coupled_rate_plan(self) -> CoupledRatePlan | None:
        words = self._part(Part.COUPLED_RATES)
        return CoupledRatePlan._from_words(words) if len(words) else None

    def signal_field(self) -> Reals:
        """A copy of the levels, indexed by signal, x, y and z."""
        shape = self._grid_words("read signal levels")[:4].tolist()
        return self._part(Part.LEVELS).view(np.float32).reshape(shape)

    def cell_signals(self) -> Reals:
        """The signals at the centre of each cell, indexed by slot and signal."""
        return self._sample(ffi.NULL, self.cell_count)

    def sample_signals(self, position: Iterable[float]) -> list[float]:
        point = ffi.new("float[3]", tuple(as_vec3(position, "position")))
        return list(self._sample(point, 1)[0].tolist())

    def configure_signal_grid(self, spec: SignalGridSpec, levels: Iterable[float] = ()) -> None:
        """Call it once, before adding cells. No levels mean zeros."""
        parts = parts_of(_checked(spec, SignalGridSpec, "spec"))
        if self.has_signal_grid:
            raise ColonyRuntimeError(
                "the simulation has a signal grid already; change it with set_signal_levels(), "
                "set_velocity_field() or set_signal_reaction()"
            )
        if self.cell_count:
            raise ColonyRuntimeError(
                "the simulation has cells already; call configure_signal_grid() before add_cell()"
            )
        if not len(values := as_reals(levels, "levels")):
            values = np.zeros(spec.level_count, np.float32)
        self._put({**parts, Part.LEVELS: sized(values, spec.level_count, "levels", "level")})

    def set_signal_levels(self, levels: Iterable[float]) -> None:
        count = self._plain_spec("set signal levels").level_count
        self._put({Part.LEVELS: sized(as_reals(levels, "levels"), count, "levels", "level")})

    def set_velocity_field(self, field: SignalGridVelocityField | None) -> None:
        if field is not None:
            _checked(field, SignalGridVelocityField, "field")
        self._put({Part.FACES: face_words(self._plain_spec("set a velocity field"), field)})

    def set_signal_reaction(self, reaction: SignalGridAffineReaction | None) -> None:
        if reaction is not None:
            _checked(reaction, SignalGridAffineReaction, "reaction")
        self._put({Part.REACTION: reaction_words(self._plain_spec("set a reaction"), reaction)})

    def set_species_rate_plan(self, plan: SpeciesRatePlan | Callable[[Any], object]) -> None:
        """Takes a plan, or an `@rt.function` of a `RateCell` that returns a rate per species."""
        given = _checked(self._as_plan(plan, 0), SpeciesRatePlan, "plan")
        # One state has one form, so that a checkpoint's default plan restores to the same hash.
        is_default = given == SpeciesRatePlan.zero(self.species_count)
        self._put_plan(given, EMPTY if is_default else given._words)

    def set_coupled_rate_plan(self, plan: CoupledRatePlan | Callable[[Any], object]) -> None:
        """It replaces the species plan. A function returns (species rates, signal rates)."""
        signal_count = int(self._grid_words("set a coupled rate plan")[0])
        given = _checked(self._as_plan(plan, signal_count), CoupledRatePlan, "plan")
        self._put_plan(given, given._words)

    def clear_coupled_rate_plan(self) -> None:
        self._put({Part.COUPLED_RATES: EMPTY})

    def apply_flow_drift(
        self, dt: float, integration: MechanicsIntegrationParameters | None = None
    ) -> None:
        """Carry and turn the cells that are not fixed with the velocity field."""
        given = MechanicsIntegrationParameters() if integration is None else integration
        limit = _checked(given, MechanicsIntegrationParameters, "integration").max_rotation_radians
        with self._core as engine:
            self._check(lib.rtk_colony_drift(engine, binary32(dt, "dt"), limit))

    def _put_plan(self, plan: RatePlan, words: Words) -> None:
        self._put({plan._part: words})
        self._with_source = (plan, *(p for p in self._with_source if p._part != plan._part))

    def _check(self, status: int) -> None:
        try:
            super()._check(status)
        except ColonyValueError as error:
            found = _NOT_FINITE.match(error.message)
            running = found and (self.coupled_rate_plan or self.species_rate_plan)
            for plan in self._with_source:
                if found and plan == running and (place := plan._place(found[1], int(found[2]))):
                    raise ColonyValueError(f"{error.message}\n    at {place}") from None
            raise

    def _as_plan(self, plan: Any, signal_count: int) -> object:
        if isinstance(plan, RatePlan):
            return plan
        # Loaded on demand, like the script compiler that it needs.
        from retick_colony._rate_function import plan_of

        return plan_of(plan, self.species_count, signal_count)

    def _chemistry(self) -> Any:
        info = ffi.new("rtk_chemistry_info *")
        with self._core as engine:
            self._check(lib.rtk_colony_get_chemistry(engine, info))
        return info

    def _part(self, part: Part) -> Words:
        words = np.empty(self._chemistry().sizes[part], np.uint32)
        with self._core as engine:
            into = ffi.from_buffer(words)
            self._check(lib.rtk_colony_read_chemistry(engine, part, into, len(words)))
        return words

    def _put(self, parts: Mapping[Part, NDArray[Any]]) -> None:
        packet = pack(parts)
        with self._core as engine:
            self._check(lib.rtk_colony_set_chemistry(engine, ffi.from_buffer(packet), len(packet)))

    def _grid_words(self, action: str) -> Words:
        if not len(words := self._part(Part.GRID)):
            raise ColonyRuntimeError(
                f"cannot {action} without a signal grid; call configure_signal_grid() first"
            )
        return words

    def _plain_spec(self, action: str) -> SignalGridSpec:
        signal_count, *shape = self._grid_words(action)[:4].tolist()
        return SignalGridSpec(signal_count=signal_count, shape=shape)

    def _sample(self, points: Any, count: int) -> Reals:
        levels = np.empty((count, self.signal_count), np.float32)
        with self._core as engine:
            into = ffi.from_buffer("float[]", levels)
            self._check(lib.rtk_colony_sample_signals(engine, points, count, into))
        return levels
