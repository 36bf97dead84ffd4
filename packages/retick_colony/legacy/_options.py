"""The settings of a CellModeller model's mechanics."""

import enum
from dataclasses import dataclass, field

from retick_colony._values import MechanicsParameters


class Growth(enum.Enum):
    """Whose rules a model runs under."""

    YIELDING = "yielding"  # CellModeller's
    FREE = "free"  # MicroSimulator's: load has no effect on growth
    EXTENDING = "extending"  # CellModeller2's: the same, but a pull also lengthens a cell


@dataclass(frozen=True)
class Options:
    growth: Growth = Growth.YIELDING
    mechanics: bool = True
    compute_neighbors: bool = False
    division_jitter_z: bool | None = None
    alternate_divisions: bool = False
    max_substeps: int = 8
    mechanics_parameters: MechanicsParameters = field(default_factory=MechanicsParameters)
    tick_length: float | None = None
