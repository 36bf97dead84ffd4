"""Colonies of rod-shaped cells: the simulation, its controllers and its checkpoints."""

from retick_colony._backends import BackendInfo, backend_available, backend_device_count
from retick_colony._enums import (
    BackendFeature,
    BackendKind,
    ConstraintRegion,
    ExternalConstraintKind,
    RodContactLocation,
    RodEndpoint,
    SolverBreakdown,
    SolverStatus,
    SphereRegion,
)
from retick_colony._results import (
    CellContact,
    CellCorrection,
    ContactGraph,
    ExternalContact,
    ExternalContactGraph,
    MechanicsSolveResult,
    RelaxationReport,
    SolverReport,
)
from retick_colony._simulation import Simulation
from retick_colony._state import ColonyState
from retick_colony._values import (
    BoxConstraintInit,
    CellInit,
    CellSnapshot,
    ConstraintContactParameters,
    ContactParameters,
    CylinderConstraintInit,
    MechanicsIntegrationParameters,
    MechanicsParameters,
    PlaneConstraintInit,
    SphereConstraintInit,
)
from retick_colony._vector import Vec3

__all__ = [
    "BackendFeature",
    "BackendInfo",
    "BackendKind",
    "BoxConstraintInit",
    "CellContact",
    "CellCorrection",
    "CellInit",
    "CellSnapshot",
    "ColonyState",
    "ConstraintContactParameters",
    "ConstraintRegion",
    "ContactGraph",
    "ContactParameters",
    "CylinderConstraintInit",
    "ExternalConstraintKind",
    "ExternalContact",
    "ExternalContactGraph",
    "MechanicsIntegrationParameters",
    "MechanicsParameters",
    "MechanicsSolveResult",
    "PlaneConstraintInit",
    "RelaxationReport",
    "RodContactLocation",
    "RodEndpoint",
    "Simulation",
    "SolverBreakdown",
    "SolverReport",
    "SolverStatus",
    "SphereConstraintInit",
    "SphereRegion",
    "Vec3",
    "backend_available",
    "backend_device_count",
]
