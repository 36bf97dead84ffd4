"""Between a simulation and the `simulation` of a JSON checkpoint."""

import enum
from typing import Any

import numpy as np

from retick import RetickError
from retick_checkpoint._json_rules import anything, array, check_at, closed, f32, one_of
from retick_checkpoint._json_text import Fault
from retick_colony._chemistry_json import chemistry_to_json, restore_chemistry
from retick_colony._enums import BackendKind, ConstraintRegion
from retick_colony._simulation import Simulation
from retick_colony._state import ColonyState
from retick_colony._struct import Struct
from retick_colony._values import (
    BoxConstraintInit,
    CellSnapshot,
    CylinderConstraintInit,
    PlaneConstraintInit,
    SphereConstraintInit,
)
from retick_colony._vector import Vec3

Data = dict[str, Any]

EXTENSION_KIND = "retick-colony-extension"

_CONSTRAINTS: dict[str, type[Struct]] = {
    "planes": PlaneConstraintInit,
    "spheres": SphereConstraintInit,
    "boxes": BoxConstraintInit,
    "cylinders": CylinderConstraintInit,
}
_TYPES = {"id": np.uint64, "cell_type": np.int32, "fixed": np.bool_}
_COLUMNS = [name for name in CellSnapshot._fields if name != "slot"]


def backend_to_json(simulation: Simulation) -> Data:
    """The format has no kind for OpenCL, which is written as a CPU that is not native."""
    info = simulation.backend_info
    is_opencl = info.kind is BackendKind.OPENCL
    return {
        "kind": "cpu" if is_opencl else info.kind.name.lower(),
        "name": info.name,
        "device": info.device,
        "device_index": info.device_index,
        "native": info.native and not is_opencl,
    }


def cells_to_json(state: ColonyState) -> list[Data]:
    rows = zip(*(state.cells[name].tolist() for name in _COLUMNS), strict=True)
    return [dict(zip(_COLUMNS, row, strict=True), slot=slot) for slot, row in enumerate(rows)]


def constraints_to_json(state: ColonyState) -> Data:
    def plain(value: object) -> object:
        if isinstance(value, enum.Enum):
            return value.name.lower()
        return list(value) if isinstance(value, Vec3) else value

    return {
        name: [
            {"id": id, **{key: plain(value) for key, value in vars(shape).items()}}
            for id, shape in state.constraints
            if isinstance(shape, kind)
        ]
        for name, kind in _CONSTRAINTS.items()
    }


def simulation_to_json(simulation: Simulation, controller: object) -> tuple[Data, object]:
    """The simulation, and the controller's payload with whatever version 9 has no place for."""
    state = simulation.export_state()
    lineage = sorted(zip(state.children.tolist(), state.parents.tolist(), strict=True))
    chemistry = chemistry_to_json(simulation)
    extension = chemistry.pop("extension", None)
    data = {
        "time": state.time,
        "world": {
            "species_count": simulation.species_count,
            "next_id": state.next_id,
            "cells": cells_to_json(state),
            "lineage": [{"child": child, "parent": parent} for child, parent in lineage],
        },
        "constraints": {"next_id": state.next_constraint_id, **constraints_to_json(state)},
        **chemistry,
    }
    speeds = state.cells["speed"]
    if extension is not None or speeds.view(np.uint32).any():
        controller = {
            "kind": EXTENSION_KIND,
            "version": 1,
            "controller": controller,
            "speeds": speeds.tolist(),
            "chemistry": extension,
        }
    return data, controller


def split_controller(data: Data, payload: Any) -> tuple[Any, Data]:
    """The model's own payload, and the extension that held it, which is empty if none did."""
    if not (isinstance(payload, dict) and payload.get("kind") == EXTENSION_KIND):
        return payload, {}
    rules = {
        **dict.fromkeys(("kind", "controller", "chemistry"), anything),
        "version": one_of(1),
        "speeds": array(f32, len(data["world"]["cells"])),
    }
    check_at("controller", closed(rules), payload)
    return payload["controller"], payload


def restore_simulation(simulation: Simulation, data: Data, extension: Data) -> None:
    """Fill a new simulation from data that `read_colony_json` has checked."""
    try:
        restore_chemistry(simulation, data, extension.get("chemistry"))
        simulation.import_state(_state_of(data, extension))
    except RetickError as error:
        path, _, reason = error.message.partition(" ")
        if path.partition(".")[0] in data:
            raise Fault(f"it {reason}", f".simulation.{path}") from None
        raise Fault(error.message, ".simulation", code=error.code) from None


def _state_of(data: Data, extension: Data) -> ColonyState:
    world, constraints = data["world"], data["constraints"]
    cells: dict[str, Any] = {
        name: np.array([cell[name] for cell in world["cells"]], _TYPES.get(name, np.float32))
        for name in _COLUMNS
    }
    for name, width in (("position", 3), ("direction", 3), ("species", world["species_count"])):
        cells[name] = cells[name].reshape(len(world["cells"]), width)
    if extension:
        cells["speed"] = np.array(extension["speeds"], np.float32)
    shapes: list[Any] = []
    for name, kind in _CONSTRAINTS.items():
        for fields in map(dict, constraints[name]):
            if "allowed_region" in fields:
                fields["allowed_region"] = ConstraintRegion[fields["allowed_region"].upper()]
            shapes.append((fields.pop("id"), kind(**fields)))
    return ColonyState(
        time=float(data["time"]),
        next_id=world["next_id"],
        next_constraint_id=constraints["next_id"],
        cells=cells,
        children=np.array([entry["child"] for entry in world["lineage"]], np.uint64),
        parents=np.array([entry["parent"] for entry in world["lineage"]], np.uint64),
        constraints=tuple(sorted(shapes, key=lambda shape: shape[0])),
    )
