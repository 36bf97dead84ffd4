"""The methods of `Simulation` that find contacts and move cells apart."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick._arguments import shown
from retick._ffi import ffi, lib
from retick_colony._base import ColonyBase
from retick_colony._enums import SolverBreakdown, SolverStatus
from retick_colony._errors import ColonyTypeError
from retick_colony._results import (
    CONTACT,
    ContactGraph,
    ExternalContactGraph,
    MechanicsSolveResult,
    RelaxationReport,
    SolverReport,
)
from retick_colony._struct import as_integer
from retick_colony._values import (
    ConstraintContactParameters,
    ContactParameters,
    MechanicsIntegrationParameters,
    MechanicsParameters,
)

# For each kind of parameters, its argument's name, and the members of rtk_mechanics by field.
_MEMBERS: dict[type, tuple[str, dict[str, str]]] = {
    MechanicsParameters: ("mechanics_parameters", {}),
    ContactParameters: (
        "contact_parameters",
        {"activation_margin": "contact_margin", "degeneracy_epsilon": "contact_epsilon"},
    ),
    MechanicsIntegrationParameters: ("integration_parameters", {}),
    ConstraintContactParameters: (
        "constraint_parameters",
        {"activation_margin": "constraint_margin", "degeneracy_epsilon": "constraint_epsilon"},
    ),
}
_CONTACTS_PER_CELL = 5


def settings_of(*parameters: object, growth: int = lib.RTK_GROWTH_FREE) -> Any:
    """An `rtk_mechanics` from the four kinds of parameters, each of which may be None."""
    settings = ffi.new("rtk_mechanics *", lib.rtk_mechanics_default())
    settings.growth = growth
    for given, (kind, (name, members)) in zip(parameters, _MEMBERS.items(), strict=True):
        if given is None:
            continue
        if not isinstance(given, kind):
            raise ColonyTypeError(f"{name} is {shown(given)}; give a {kind.__name__}")
        for field, value in vars(given).items():
            setattr(settings, members.get(field, field), value)
    return settings


def _growth(extend: bool) -> Any:
    return lib.RTK_GROWTH_EXTENDING if extend else lib.RTK_GROWTH_FREE


def _solver_report(report: Any) -> SolverReport:
    return SolverReport(
        SolverStatus(report.status),
        SolverBreakdown(report.breakdown),
        report.iterations,
        report.initial_residual_rms,
        report.final_residual_rms,
    )


class Mechanics(ColonyBase):
    def find_cell_contacts(self, parameters: ContactParameters | None = None) -> ContactGraph:
        records = self._contacts(settings_of(None, parameters, None, None), external=False)
        return ContactGraph(records, self._column("Cell", "id"))

    def find_external_contacts(
        self, parameters: ConstraintContactParameters | None = None
    ) -> ExternalContactGraph:
        records = self._contacts(settings_of(None, None, None, parameters), external=True)
        constraints = (self._column("Constraint", name) for name in ("id", "kind"))
        return ExternalContactGraph(records, self._column("Cell", "id"), *constraints)

    def _contacts(self, settings: Any, *, external: bool) -> NDArray[Any]:
        count = ffi.new("size_t *", self.cell_count * _CONTACTS_PER_CELL)
        with self._core as engine:
            while True:
                records = np.empty(count[0], CONTACT)
                out = ffi.from_buffer("rtk_contact[]", records)
                self._check(
                    lib.rtk_colony_find_contacts(
                        engine, settings, external, out, len(records), count
                    )
                )
                if count[0] <= len(records):
                    return records[: count[0]]

    def solve_cell_mechanics(
        self,
        mechanics_parameters: MechanicsParameters | None = None,
        contact_parameters: ContactParameters | None = None,
        constraint_parameters: ConstraintContactParameters | None = None,
    ) -> MechanicsSolveResult:
        """Solve once, and move nothing. A solve that fails says so in its report."""
        settings = settings_of(
            mechanics_parameters, contact_parameters, None, constraint_parameters
        )
        return self._solve(lib.rtk_colony_solve, settings)

    def relax_cell_mechanics(
        self,
        mechanics_parameters: MechanicsParameters | None = None,
        contact_parameters: ContactParameters | None = None,
        integration_parameters: MechanicsIntegrationParameters | None = None,
        constraint_parameters: ConstraintContactParameters | None = None,
        *,
        extend: bool = False,
    ) -> MechanicsSolveResult:
        """Find contacts, solve once and move the cells.

        With `extend`, a positive length correction lengthens its cell, as in CellModeller2.
        """
        settings = settings_of(
            mechanics_parameters,
            contact_parameters,
            integration_parameters,
            constraint_parameters,
            growth=_growth(extend),
        )
        return self._solve(lib.rtk_colony_relax, settings)

    def _solve(self, function: Any, settings: Any) -> MechanicsSolveResult:
        with self._core as engine:
            corrections = np.empty((self.cell_count, 7), np.float32)
            out = ffi.from_buffer("float[]", corrections)
            report = ffi.new("rtk_mechanics_report *", {"corrections": out})
            self._check(function(engine, settings, report))
        return MechanicsSolveResult(_solver_report(report), corrections)

    def relax_frontier(
        self,
        max_substeps: int = 8,
        *,
        mechanics_parameters: MechanicsParameters | None = None,
        contact_parameters: ContactParameters | None = None,
        integration_parameters: MechanicsIntegrationParameters | None = None,
        constraint_parameters: ConstraintContactParameters | None = None,
        extend: bool = False,
        neighbours: bool = False,
    ) -> RelaxationReport:
        """Relax while a search finds a contact that no earlier one did.

        As in CellModeller, there are at most `max_substeps - 1` passes.
        """
        settings = settings_of(
            mechanics_parameters,
            contact_parameters,
            integration_parameters,
            constraint_parameters,
            growth=_growth(extend),
        )
        return self._frontier(lib.rtk_colony_relax, (), settings, max_substeps, neighbours)

    def _frontier(
        self, function: Any, head: tuple[Any, ...], settings: Any, substeps: int, neighbours: bool
    ) -> RelaxationReport:
        settings.frontier, settings.passes = 1, max(as_integer(substeps, "max_substeps") - 1, 0)
        report, pairs = ffi.new("rtk_mechanics_report *", {"wants_pairs": bool(neighbours)}), None
        with self._core as engine:
            self._check(function(engine, *head, settings, report))
            if neighbours:
                slots = np.empty((report.pair_count, 2), np.uint32)
                out = ffi.from_buffer("uint32_t[]", slots)
                self._check(lib.rtk_colony_read_pairs(engine, out, len(slots)))
                pairs = slots.astype(np.intp)
        return RelaxationReport(
            report.passes, report.total_iterations, _solver_report(report), pairs
        )
