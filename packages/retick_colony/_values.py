"""Cells, constraints and the settings of mechanics, as values."""

from typing import NamedTuple

from retick_colony._enums import ConstraintRegion
from retick_colony._struct import Struct, choice, flag, integer, real, reals, vector
from retick_colony._vector import Vec3


class CellInit(Struct):
    """A cell to add. `length` leaves out the two caps; no `species` means zeros."""

    position = vector()
    direction = vector(1, 0, 0)
    length = real(3.5)
    radius = real(0.5)
    growth_rate = real(1.0)
    cell_type = integer(0, -(2**31), 2**31 - 1)
    fixed = flag(False)
    species = reals()


class CellSnapshot(NamedTuple):
    """A copy of one cell, which later changes leave alone."""

    id: int
    slot: int
    position: Vec3
    direction: Vec3
    length: float
    radius: float
    growth_rate: float
    cell_type: int
    fixed: bool
    species: list[float]


class PlaneConstraintInit(Struct):
    """A wall. Cells stay on the side that `inward_normal` points to."""

    point = vector()
    inward_normal = vector(0, 1, 0)
    coefficient = real(1.0)


class SphereConstraintInit(Struct):
    center = vector()
    radius = real(1.0)
    coefficient = real(1.0)
    allowed_region = choice(ConstraintRegion.OUTSIDE)


class BoxConstraintInit(Struct):
    """A box whose edges follow the axes."""

    center = vector()
    half_extents = vector(1, 1, 1)
    coefficient = real(1.0)
    allowed_region = choice(ConstraintRegion.OUTSIDE)


class CylinderConstraintInit(Struct):
    """A cylinder along z."""

    center = vector()
    radius = real(1.0)
    half_height = real(1.0)
    coefficient = real(1.0)
    allowed_region = choice(ConstraintRegion.OUTSIDE)


class ContactParameters(Struct):
    activation_margin = real(0.01)
    parallel_sine_threshold = real(0.1)
    degeneracy_epsilon = real(1e-6)


class ConstraintContactParameters(Struct):
    activation_margin = real(0.0)
    degeneracy_epsilon = real(1e-6)


class MechanicsParameters(Struct):
    """A `max_iterations` of 0 means seven for each cell."""

    mu_a = real(1.0)
    gamma = real(10.0)
    residual_rms_tolerance = real(5e-3)
    max_iterations = integer(0)


class MechanicsIntegrationParameters(Struct):
    max_rotation_radians = real(0.0872664626)
    require_convergence = flag(True)
