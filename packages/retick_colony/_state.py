"""Constraints, and a colony's whole state but its chemistry, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from retick._arguments import shown
from retick._ffi import ffi, lib
from retick_colony._cells import Cells
from retick_colony._columns import COLUMNS, Ids, as_ids, fill_columns
from retick_colony._enums import ConstraintRegion
from retick_colony._errors import ColonyTypeError, ColonyValueError
from retick_colony._struct import as_integer
from retick_colony._values import (
    BoxConstraintInit,
    CylinderConstraintInit,
    PlaneConstraintInit,
    SphereConstraintInit,
)

Constraint: TypeAlias = (
    PlaneConstraintInit | SphereConstraintInit | BoxConstraintInit | CylinderConstraintInit
)

# In the order of rtk_constraint_kind.
_KINDS = (PlaneConstraintInit, SphereConstraintInit, BoxConstraintInit, CylinderConstraintInit)
_MAX_ID = 2**64 - 1


@dataclass(frozen=True, eq=False)
class ColonyState:
    """`cells` has arrays by the names that `Simulation.column` takes, of which `id` is needed."""

    time: float
    next_id: int
    next_constraint_id: int
    cells: Mapping[str, NDArray[Any]]
    children: Ids
    parents: Ids
    constraints: tuple[tuple[int, Constraint], ...]


def _packed(id: int, constraint: Constraint) -> dict[str, Any]:
    """The members of an `rtk_constraint`."""
    kind = next(number for number, each in enumerate(_KINDS) if isinstance(constraint, each))
    common = {"id": id, "kind": kind, "coefficient": constraint.coefficient}
    if isinstance(constraint, PlaneConstraintInit):
        return {**common, "origin": [*constraint.point], "shape": [*constraint.inward_normal]}
    if isinstance(constraint, BoxConstraintInit):
        shape = [*constraint.half_extents]
    else:
        shape = [constraint.radius, 0.0, getattr(constraint, "half_height", 0.0)]
    inside = constraint.allowed_region.value
    return {**common, "origin": [*constraint.center], "shape": shape, "inside": inside}


def _unpacked(
    kind: int, inside: int, origin: list[float], shape: list[float], coefficient: float
) -> Constraint:
    if kind == lib.RTK_CONSTRAINT_PLANE:
        return PlaneConstraintInit(point=origin, inward_normal=shape, coefficient=coefficient)
    region = ConstraintRegion.INSIDE if inside else ConstraintRegion.OUTSIDE
    common = {"center": origin, "coefficient": coefficient, "allowed_region": region}
    if kind == lib.RTK_CONSTRAINT_SPHERE:
        return SphereConstraintInit(radius=shape[0], **common)
    if kind == lib.RTK_CONSTRAINT_BOX:
        return BoxConstraintInit(half_extents=shape, **common)
    return CylinderConstraintInit(radius=shape[0], half_height=shape[2], **common)


class State(Cells):
    def add_plane_constraint(self, plane: PlaneConstraintInit) -> int:
        """Return its id. Constraints of all kinds share one count, and none can be removed."""
        return self._add_constraint(plane, PlaneConstraintInit)

    def add_sphere_constraint(self, sphere: SphereConstraintInit) -> int:
        return self._add_constraint(sphere, SphereConstraintInit)

    def add_box_constraint(self, box: BoxConstraintInit) -> int:
        return self._add_constraint(box, BoxConstraintInit)

    def add_cylinder_constraint(self, cylinder: CylinderConstraintInit) -> int:
        return self._add_constraint(cylinder, CylinderConstraintInit)

    def _add_constraint(self, constraint: Constraint, kind: type[Constraint]) -> int:
        if not isinstance(constraint, kind):
            raise ColonyTypeError(f"the constraint is {shown(constraint)}; give a {kind.__name__}")
        packed = ffi.new("rtk_constraint *", _packed(0, constraint))
        with self._core as engine:
            self._check(lib.rtk_colony_add_constraint(engine, packed))
            return int(self._info().next_constraint_id) - 1

    def export_state(self) -> ColonyState:
        """A copy of the cells, the lineage, the constraints, the time and the id frontiers."""
        names = ("id", "kind", "inside", "origin", "shape", "coefficient")
        with self._core:
            rows = zip(*(self._column("Constraint", name).tolist() for name in names), strict=True)
            return ColonyState(
                self.time,
                self.next_id,
                self._info().next_constraint_id,
                {name: self.column(name) for name in COLUMNS},
                self._column("Lineage", "child"),
                self._column("Lineage", "parent"),
                tuple((id, _unpacked(*rest)) for id, *rest in rows),
            )

    def import_state(self, state: ColonyState) -> None:
        """Replace all that `export_state` gives with exactly these values, in one command."""
        if not isinstance(state, ColonyState) or "id" not in state.cells:
            raise ColonyTypeError(
                "the state is no ColonyState with ids; give what export_state() does"
            )
        children, parents = as_ids(state.children, "children"), as_ids(state.parents, "parents")
        if len(children) != len(parents):
            raise ColonyValueError(
                "children and parents differ in length; give each child a parent"
            )
        order = np.argsort(children, stable=True)
        constraints = [_packed(*each) for each in sorted(state.constraints, key=lambda c: c[0])]
        members = {
            "time": state.time,
            "next_id": as_integer(state.next_id, "next_id", 1, _MAX_ID),
            "next_constraint_id": as_integer(
                state.next_constraint_id, "next_constraint_id", 1, _MAX_ID
            ),
            "lineage_count": len(children),
            "children": ffi.from_buffer("uint64_t[]", children[order]),
            "parents": ffi.from_buffer("uint64_t[]", parents[order]),
            "constraint_count": len(constraints),
            "constraints": ffi.new("rtk_constraint[]", constraints),
        }
        struct = ffi.new("rtk_colony_state *", members)
        _kept = fill_columns(struct.cells, len(state.cells["id"]), self._species_count, state.cells)
        with self._core as engine:
            self._check(lib.rtk_colony_import(engine, struct))
