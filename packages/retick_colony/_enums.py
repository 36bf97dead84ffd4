"""The choices of a colony, other than its chemistry's. Their values are the core's numbers."""

import enum


class BackendKind(enum.Enum):
    """Where a colony runs. METAL and CUDA mean the OpenCL device of an Apple or an NVIDIA GPU."""

    CPU = 0
    METAL = 1
    CUDA = 2
    OPENCL = 3


class BackendFeature(enum.Enum):
    GROWTH = 0
    SPECIES = 1
    CELL_CONTACTS = 2
    CELL_MECHANICS = 3
    EXTERNAL_CONSTRAINTS = 4
    SIGNALS = 5
    COUPLED_RATES = 6


class ConstraintRegion(enum.Enum):
    """The side of a shape where cells may be."""

    OUTSIDE = 0
    INSIDE = 1


class ExternalConstraintKind(enum.Enum):
    PLANE = 0
    SPHERE = 1
    BOX = 2
    CYLINDER = 3


class RodContactLocation(enum.Enum):
    NEGATIVE = 0
    POSITIVE = 1
    INTERIOR = 2


class SolverStatus(enum.Enum):
    CONVERGED = 0
    ITERATION_LIMIT = 1
    BREAKDOWN = 2


class SolverBreakdown(enum.Enum):
    NONE = 0
    NON_FINITE_RESIDUAL = 1
    NON_FINITE_CURVATURE = 2
    NON_POSITIVE_CURVATURE = 3


SphereRegion = ConstraintRegion
RodEndpoint = RodContactLocation
