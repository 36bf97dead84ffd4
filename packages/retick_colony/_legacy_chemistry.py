"""Stand-ins for CellModeller's `GridDiffusion` and its three integrators.

They take CellModeller's arguments, under its names. The legacy adapter attaches the integrator that
a model passes to `sim.init`.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from retick import _log
from retick._arguments import advice, shown
from retick_colony._chemistry import Chemistry
from retick_colony._errors import LegacyCompatibilityError
from retick_colony._grid import (
    FACES,
    GridBoundary,
    GridBoundaryKind,
    GridRules,
    SignalGridSpec,
    parts_of,
    sized,
)
from retick_colony._parts import Part, Reals, words_of
from retick_colony._rates import ExtraOp
from retick_colony._struct import as_integer, as_reals

_BOUNDARIES = {
    "constant": GridBoundaryKind.FIXED,
    "reflect": GridBoundaryKind.NO_FLUX,
    "nearest": GridBoundaryKind.NO_FLUX,
    "mirror": GridBoundaryKind.NO_FLUX,
    "wrap": GridBoundaryKind.PERIODIC,
}


class GridDiffusion:
    """A grid whose effective diffusion is `D` / 6, or `D` / 12 under `CLCrankNicIntegrator`."""

    def __init__(
        self,
        sim: object,
        nSignals: int,
        gridDim: Sequence[int],
        gridSize: Sequence[float],
        gridOrig: Sequence[float],
        D: Sequence[float],
        adv: Sequence[float] | None = None,
        initLevels: Sequence[float] | None = None,
        regul: object = None,
    ) -> None:
        self.nSignals = as_integer(nSignals, "nSignals", 1)
        self._spec = SignalGridSpec(
            signal_count=nSignals, shape=gridDim, spacing=gridSize, origin=gridOrig
        )
        if len(set(self._spec.spacing)) != 1:
            raise LegacyCompatibilityError(
                f"gridSize is {shown(gridSize)}; GridDiffusion needs one spacing on all three axes"
            )
        self.gridDim, self.gridSize, self.gridOrig = (
            (nSignals, *gridDim),
            gridSize,
            np.array(gridOrig),
        )
        self.dV, self.initLevels = math.prod(gridSize), initLevels
        self._diffusion, self._advection = self._by_signal(D, "D"), self._by_signal(adv, "adv")

    def dataLen(self) -> int:
        return self._spec.level_count

    def _by_signal(self, values: Sequence[float] | None, name: str) -> Reals:
        if values is None or not len(array := as_reals(values, name)):
            return np.zeros(self.nSignals, np.float32)
        return sized(array[: self.nSignals], self.nSignals, name, "signal")  # type: ignore[no-any-return]

    def _configure(self, simulation: Chemistry, share: float, boundary: str) -> None:
        spec, initial = self._spec, self._by_signal(self.initLevels, "initLevels")
        spec.diffusion = self._diffusion * share / 6
        spec.advection = [(speed * share, 0, 0) for speed in self._advection]
        values = initial if boundary == "constant" else ()
        for face in FACES:
            setattr(spec, face, GridBoundary(kind=_BOUNDARIES[boundary], values=values))
        rules = GridRules.CELLMODELLER_MIRROR if boundary == "mirror" else GridRules.CELLMODELLER
        simulation._put({**parts_of(spec, rules), Part.LEVELS: np.repeat(initial, spec.site_count)})
        message = f"as in CellModeller, signals diffuse with D/{6 / share:g}"
        _log.emit("info", "colony", "effective_diffusion", message, coefficients=spec.diffusion)


class CLEulerIntegrator:
    """Species only. `maxCells` is no limit."""

    def __init__(self, sim: object, nSpecies: int, maxCells: int, regul: object = None) -> None:
        self.nSpecies = self.species_count = as_integer(nSpecies, "nSpecies")
        self.maxCells = maxCells
        self.reads_growth = False
        """Whether the snippet reads `effGrowth`, so that each step needs `set_growth`."""

    def attach(
        self, simulation: Chemistry, model: Mapping[str, Any], resumed: bool = False
    ) -> None:
        """Give a simulation this chemistry, unless it comes from a checkpoint that had it."""
        self._simulation = simulation
        if not resumed:
            self._configure(model)
        rows = simulation.species_rate_plan._listed()
        self.reads_growth = any(row[0] is ExtraOp.EFFECTIVE_GROWTH for row in rows)

    def set_growth(self, effective_growth: ArrayLike, ages: ArrayLike) -> None:
        """Each cell's `effGrowth` and `cellAge` before the step, in slot order."""
        history = np.column_stack([np.multiply(effective_growth, ages), ages])
        self._simulation._put({Part.HISTORY: words_of(history)})

    def _configure(self, model: Mapping[str, Any]) -> None:
        plan = self._lower(model)
        self._simulation.set_species_rate_plan(plan)

    def _lower(self, model: Mapping[str, Any], grid: GridDiffusion | None = None) -> Any:
        # Loaded on demand, to spare other models the parser's import.
        from retick_colony._snippet_text import Snippet
        from retick_colony._snippets import plan_of_snippets

        def snippet(name: str, count: int) -> Snippet:
            text = model[name]() if callable(model.get(name)) else None if count else ""
            if not isinstance(text, str):
                raise LegacyCompatibilityError(
                    f"{type(self).__name__} needs the model's {name}(); define it, and have it "
                    "return the C statements that assign rates[0] and so on"
                )
            return Snippet(name, text)

        species = snippet("specRateCL", self.nSpecies), self.nSpecies
        if grid is None:
            return plan_of_snippets(*species)
        return plan_of_snippets(*species, snippet("sigRateCL", 1), grid.nSignals, grid.dV)


class CLEulerSigIntegrator(CLEulerIntegrator):
    """Species and a grid, in one explicit step."""

    _share: ClassVar[float] = 1.0

    def __init__(
        self,
        sim: object,
        nSignals: int,
        nSpecies: int,
        maxCells: int,
        sig: GridDiffusion,
        regul: object = None,
        boundcond: str = "constant",
    ) -> None:
        super().__init__(sim, nSpecies, maxCells)
        if not isinstance(sig, GridDiffusion) or sig.nSignals != nSignals:
            raise LegacyCompatibilityError(
                f"{type(self).__name__} has {nSignals} signals; give it a grid with as many"
            )
        if boundcond not in _BOUNDARIES:
            hint = advice(boundcond, _BOUNDARIES)
            raise LegacyCompatibilityError(f"boundcond is {shown(boundcond)}; {hint}")
        self.nSignals, self.signalling, self.gridDim = nSignals, sig, sig.gridDim
        self.boundcond = boundcond

    @property
    def signalLevel(self) -> Reals:
        """A read-only copy of all levels, flat."""
        levels = self._simulation.signal_field().reshape(-1)
        levels.flags.writeable = False
        return levels

    def _configure(self, model: Mapping[str, Any]) -> None:
        plan = self._lower(model, self.signalling)
        self.signalling._configure(self._simulation, self._share, self.boundcond)
        self._simulation.set_coupled_rate_plan(plan)


class CLCrankNicIntegrator(CLEulerSigIntegrator):
    """CellModeller discards the implicit half, which leaves an explicit step at half the rate."""

    _share = 0.5

    def __init__(
        self,
        sim: object,
        nSignals: int,
        nSpecies: int,
        maxCells: int,
        sig: GridDiffusion,
        greensThreshold: float = 1e-12,
        regul: object = None,
        boundcond: str = "constant",
    ) -> None:
        super().__init__(sim, nSignals, nSpecies, maxCells, sig, regul, boundcond)
