"""The `sim` that a CellModeller model's `setup` is given."""

import os
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from retick._arguments import shown
from retick_colony._context import ModelContext
from retick_colony._errors import LegacyCompatibilityError
from retick_colony._legacy_chemistry import CLEulerIntegrator, GridDiffusion
from retick_colony._struct import as_integer
from retick_colony._values import (
    CellInit,
    MechanicsParameters,
    PlaneConstraintInit,
    SphereConstraintInit,
)
from retick_colony.legacy._adapter import DEFAULT_DT, LegacyModelAdapter
from retick_colony.legacy._cells import LegacyCell
from retick_colony.legacy._loading import check_trust, load_pickled
from retick_colony.legacy._options import Growth, Options
from retick_colony.legacy._stand_ins import CLBacterium, as_direction
from retick_colony.legacy._streams import Streams
from retick_colony.legacy._warnings import Warnings


class Simulator:
    """`pickleSteps` and `saveOutput` may be set, but the runner's flags say what is saved."""

    def __init__(
        self,
        module: ModuleType,
        context: ModelContext,
        growth: Growth,
        streams: Streams,
        trusts_pickles: bool,
    ) -> None:
        self.module = module
        self.moduleName = os.path.basename(module.__file__ or "").partition(".")[0]
        self.moduleStr = None
        self.is_gui = self.saveOutput = False
        self.pickleSteps = 10
        self.cellStates: dict[int, LegacyCell] = {}
        self.renderers: list[object] = []
        self.phys: CLBacterium | None = None
        self.reg: object = None
        self.sig: GridDiffusion | None = None
        self.integ: CLEulerIntegrator | None = None
        self._context, self._growth, self._streams = context, growth, streams
        self._trusts_pickles = trusts_pickles
        self._warnings = Warnings()
        self._adapter: LegacyModelAdapter | None = None
        self._constraints: list[PlaneConstraintInit | SphereConstraintInit] = []
        self._dt = DEFAULT_DT if context.dt is None else context.dt

    @property
    def dt(self) -> float:
        return self._adapter.dt if self._adapter else self._dt

    @dt.setter
    def dt(self, dt: float) -> None:
        self._dt = dt
        if self._adapter:
            self._adapter.dt = dt

    @property
    def stepNum(self) -> int:
        return self._adapter.completed_steps if self._adapter else 0

    @property
    def lineage(self) -> dict[int, int]:
        state = self._ready("lineage").simulation.export_state()
        return dict(zip(state.children.tolist(), state.parents.tolist(), strict=True))

    @property
    def idToIdx(self) -> dict[int, int]:
        return {id: cell.idx for id, cell in self.cellStates.items()}

    @property
    def idxToId(self) -> dict[int, int]:
        return {cell.idx: id for id, cell in self.cellStates.items()}

    def init(
        self,
        phys: CLBacterium,
        reg: object,
        sig: GridDiffusion | None,
        integ: CLEulerIntegrator | None,
    ) -> None:
        if self._adapter is not None:
            raise LegacyCompatibilityError("sim.init() is called twice; call it once")
        for name, value, kind, wanted in (
            ("biophysics", phys, CLBacterium, "a CLBacterium"),
            ("signalling", sig, GridDiffusion | None, "a GridDiffusion or None"),
            ("integrator", integ, CLEulerIntegrator | None, "one of CellModeller's or None"),
        ):
            if not isinstance(value, kind):
                raise LegacyCompatibilityError(f"the {name} is {shown(value)}; give {wanted}")
        self.phys, self.reg, self.sig, self.integ = phys, reg, sig, integ
        simulation = self._context.simulation(species_count=integ.species_count if integ else 0)
        self._adapter = adapter = LegacyModelAdapter(
            simulation,
            vars(self.module),
            self._options(phys),
            self._streams,
            self._warnings,
            self.cellStates,
        )
        adapter.dt = self._dt
        if integ is not None:
            integ.attach(simulation, vars(self.module))
            adapter._integrator = integ
        for constraint in self._constraints:
            self._add_constraint(constraint)

    def addCell(
        self,
        cellType: int = 0,
        cellAdh: int = 0,
        length: float = 3.5,
        *,
        pos: Sequence[float] = (0, 0, 0),
        dir: Sequence[float] = (1, 0, 0),
        rad: float = 0.5,
        **others: Any,
    ) -> int:
        adapter = self._ready("addCell()")
        if self._growth is not Growth.YIELDING:
            length, rad = others.pop("len", length), others.pop("radius", rad)
            color = {"color": others.pop("color")} if "color" in others else {}
        else:
            color = {}
        for name in others:
            self._warnings.once(
                f"{name}_ignored", f"addCell's {name}= has no effect, as in CellModeller"
            )
        direction = as_direction(dir, "a cell's dir", self._warnings)
        founder = CellInit(position=pos, direction=direction, length=length, radius=rad)
        cell = adapter._add_cell(founder, {"cellType": cellType, "cellAdh": cellAdh})
        vars(cell).update(color)
        return cell.id

    def moveCell(self, cid: int, delta_pos: Sequence[float]) -> None:
        if cell := self.cellStates.get(cid):
            position = np.add(cell.pos, delta_pos).astype(np.float32)
            self._ready("moveCell()").simulation.update_cells([cid], position=position)
            cell._view.arrays["pos"][cell._row] = position
            cell._view.forget_geometry()

    def addRenderer(self, renderer: object) -> None:
        self.renderers.append(renderer)

    def setSaveOutput(self, save: bool) -> None:
        self.saveOutput = save

    def loadFromPickle(self, data: object) -> None:
        check_trust(self._trusts_pickles)
        load_pickled(self._ready("loadFromPickle()"), data, geometry_only=False)

    def loadGeometryFromPickle(self, data: object) -> None:
        check_trust(self._trusts_pickles)
        load_pickled(self._ready("loadGeometryFromPickle()"), data, geometry_only=True)

    def _ready(self, what: str) -> LegacyModelAdapter:
        if self._adapter is None:
            raise LegacyCompatibilityError(
                f"{what} needs sim.init(biophysics, regulator, signalling, integrator); "
                "call that first"
            )
        return self._adapter

    def _add_constraint(self, constraint: PlaneConstraintInit | SphereConstraintInit) -> None:
        if self._adapter is None:
            self._constraints.append(constraint)
        elif isinstance(constraint, PlaneConstraintInit):
            self._adapter.simulation.add_plane_constraint(constraint)
        else:
            self._adapter.simulation.add_sphere_constraint(constraint)

    def _options(self, phys: CLBacterium) -> Options:
        if phys.dt is not None and not (self._growth is Growth.YIELDING and phys.dt > 0):
            raise LegacyCompatibilityError(
                f"CLBacterium's dt is {shown(phys.dt)}; leave it out, or give a time above 0 and "
                "let growth yield"
            )
        return Options(
            growth=self._growth,
            compute_neighbors=bool(phys.compNeighbours),
            division_jitter_z=None if phys.alternate_divisions else bool(phys.jitter_z),
            alternate_divisions=bool(phys.alternate_divisions),
            max_substeps=as_integer(phys.max_substeps, "max_substeps"),
            mechanics_parameters=MechanicsParameters(
                mu_a=phys.muA, gamma=phys.gamma, residual_rms_tolerance=phys.cgs_tol
            ),
            tick_length=phys.dt,
        )
