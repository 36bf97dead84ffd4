"""The volumes of a rod, whose `length` leaves out its two caps."""

import math

from retick_colony._errors import ColonyValueError


def biomass_volume(length: float, radius: float) -> float:
    """The volume that dilutes species, and that division conserves."""
    if not (0 <= length < math.inf and 0 < radius < math.inf):
        raise ColonyValueError(
            f"the length is {length} and the radius {radius}; give a finite length from 0 up and "
            "a finite radius above 0"
        )
    return math.pi * radius * radius * (length + 2 * radius)


def capsule_volume(length: float, radius: float) -> float:
    """The true volume of a cylinder with round caps."""
    return biomass_volume(length, radius) - 2 * math.pi * radius * radius * radius / 3
