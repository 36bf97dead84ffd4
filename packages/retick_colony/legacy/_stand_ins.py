"""The classes of CellModeller that a model makes in `setup`. They only hold what they are given."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from retick._arguments import shown
from retick_colony._aliases import StandIns
from retick_colony._enums import ConstraintRegion
from retick_colony._errors import LegacyCompatibilityError
from retick_colony._legacy_chemistry import (
    CLCrankNicIntegrator,
    CLEulerIntegrator,
    CLEulerSigIntegrator,
    GridDiffusion,
)
from retick_colony._values import PlaneConstraintInit, SphereConstraintInit
from retick_colony._vector import Vec3, as_vec3
from retick_colony.legacy._warnings import Warnings

if TYPE_CHECKING:
    from retick_colony.legacy._simulator import Simulator


def as_direction(value: Any, name: str, warnings: Warnings) -> Vec3:
    vector = as_vec3(value, name)
    if abs(math.hypot(*vector) - 1) > 1e-3:
        warnings.once(
            "normalised", f"{name} {shown(value)} is normalised, which CellModeller does not do"
        )
    return vector


@dataclass
class CLBacterium:
    """Its capacities and `grid_spacing` are ignored: storage grows, and no contact is lost."""

    simulator: "Simulator"
    max_substeps: int = 8
    max_cells: int = 10000
    max_contacts: int = 24
    max_planes: int = 1
    max_spheres: int = 1
    max_sqs: int = 192**2
    grid_spacing: float = 5.0
    muA: float = 1.0
    gamma: float = 10.0
    dt: float | None = None
    cgs_tol: float = 5e-3
    jitter_z: bool = True
    alternate_divisions: bool = False
    printing: bool = True
    compNeighbours: bool = False

    @property
    def n_cells(self) -> int:
        return len(self.simulator.cellStates)

    def addPlane(self, pt: Sequence[float], norm: Sequence[float], coeff: float) -> None:
        normal = as_direction(norm, "a plane's normal", self.simulator._warnings)
        self.simulator._add_constraint(
            PlaneConstraintInit(point=pt, inward_normal=normal, coefficient=coeff)
        )

    def addSphere(self, pt: Sequence[float], rad: float, coeff: float, norm: float) -> None:
        if norm not in (-1, 1):
            raise LegacyCompatibilityError(
                f"addSphere's norm is {shown(norm)}; give -1 to keep cells inside, or 1 for outside"
            )
        region = ConstraintRegion.INSIDE if norm < 0 else ConstraintRegion.OUTSIDE
        self.simulator._add_constraint(
            SphereConstraintInit(center=pt, radius=rad, coefficient=coeff, allowed_region=region)
        )


class Inert:
    """A regulator or a renderer, which has nothing to do here."""

    def __init__(self, *arguments: object, **keywords: object) -> None:
        pass


_RENDERERS = """GLBacteriumRenderer GLBacteriumRendererWithPeriodicImages GL2DBacteriumRenderer
GLCelBacteriumRenderer GLGridRenderer GLPlaneRenderer GLSphereRenderer GLStaticMeshRenderer"""


def cellmodeller_modules() -> StandIns:
    places: dict[type, str] = {
        CLBacterium: "Biophysics.BacterialModels",
        GridDiffusion: "Signalling",
        CLEulerIntegrator: "Integration",
        CLEulerSigIntegrator: "Integration",
        CLCrankNicIntegrator: "Integration",
    }
    modules = {
        f"CellModeller.{package}.{kind.__name__}": {kind.__name__: kind}
        for kind, package in places.items()
    }
    modules["CellModeller.Regulation.ModuleRegulator"] = {"ModuleRegulator": Inert}
    modules["CellModeller.GUI.Renderers"] = dict.fromkeys(_RENDERERS.split(), Inert)
    return StandIns(modules)


@contextmanager
def explaining_imports() -> Iterator[None]:
    """Python's own error would suggest installing CellModeller, which cannot help."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith("CellModeller."):
            raise
        raise LegacyCompatibilityError(
            f"{error.name} is not among the parts of CellModeller that run here; keep to "
            "CLBacterium, ModuleRegulator, GridDiffusion, the integrators and the renderers, and "
            "give retick run the model itself, not a script that runs it"
        ).with_traceback(error.__traceback__) from None
