"""Colonies of rod-shaped cells: the simulation, its controllers and its checkpoints."""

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
    "BackendKind",
    "BoxConstraintInit",
    "CellInit",
    "CellSnapshot",
    "ConstraintContactParameters",
    "ConstraintRegion",
    "ContactParameters",
    "CylinderConstraintInit",
    "ExternalConstraintKind",
    "MechanicsIntegrationParameters",
    "MechanicsParameters",
    "PlaneConstraintInit",
    "RodContactLocation",
    "RodEndpoint",
    "SolverBreakdown",
    "SolverStatus",
    "SphereConstraintInit",
    "SphereRegion",
    "Vec3",
]
