"""What each version of a colony's JSON checkpoint holds, and the step from each to the next.

The rules that tie a rate plan's or a grid's numbers together belong to those types, and are checked
when a colony is made from the data.
"""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

from retick_checkpoint._json_rules import (
    Rule,
    array,
    boolean,
    closed,
    count,
    f32,
    f64,
    i32,
    identifier,
    integer,
    not_negative,
    nullable,
    one_of,
    positive,
    string,
    u32,
    u64,
    unit,
    vec3,
    wrong,
)
from retick_checkpoint._json_text import Fault

Data = dict[str, Any]

_OPERATIONS = """constant species signal position_x position_y position_z cell_length cell_radius
growth_rate cell_type cell_volume cell_surface_area cell_volume_change_rate add subtract multiply
divide power minimum maximum negate exponential logarithm less less_equal greater greater_equal
equal select"""

_shape = {"center": vec3, "allowed_region": one_of("outside", "inside")}
CONSTRAINTS: dict[str, dict[str, Rule]] = {
    kind: {"id": identifier, "coefficient": positive, **keys}
    for kind, keys in {
        "planes": {"point": vec3, "inward_normal": unit},
        "spheres": {**_shape, "radius": positive},
        "boxes": {**_shape, "half_extents": array(positive, 3)},
        "cylinders": {**_shape, "radius": positive, "half_height": positive},
    }.items()
}
CELL: dict[str, Rule] = {
    "id": identifier,
    "slot": u32,
    "position": vec3,
    "direction": unit,
    "length": not_negative,
    "radius": positive,
    "growth_rate": f32,
    "cell_type": i32,
    "fixed": boolean,
    "species": array(f32),
}
_boundary = closed({"kind": one_of("no_flux", "periodic", "fixed"), "values": array(not_negative)})
GRID: dict[str, Rule] = {
    "signal_count": count,
    "shape": array(count, 3),
    "origin": vec3,
    "spacing": array(positive, 3),
    "boundaries": closed({f"{a}_{end}": _boundary for a in "xyz" for end in ("lower", "upper")}),
}
BACKEND: dict[str, Rule] = {
    "kind": one_of("cpu", "metal", "cuda"),
    "name": string,
    "device": string,
    "device_index": u32,
    "native": boolean,
}


def time(value: Any) -> None:
    f64(value)
    if value < 0:
        raise wrong(value, "0 or more")


def labels(species_count: int, signal_count: int) -> Rule:
    label = nullable(string)
    return closed({"species": array(label, species_count), "signals": array(label, signal_count)})


def check_cells(cells: list[Data], species_count: int) -> None:
    """What the cells of a checkpoint or a scene must agree in."""
    seen = set()
    for slot, cell in enumerate(cells):
        if cell["slot"] != slot:
            raise Fault(f"it is {cell['slot']}; it must be {slot}", f".cells[{slot}].slot")
        if cell["id"] in seen:
            raise Fault(f"another cell has the id {cell['id']}", f".cells[{slot}].id")
        seen.add(cell["id"])
        if len(cell["species"]) != species_count:
            reason = f"it has {len(cell['species'])} levels, but species_count is {species_count}"
            raise Fault(reason, f".cells[{slot}].species")


def check_levels(spec: Data, levels: list[float]) -> None:
    if len(levels) != (wanted := spec["signal_count"] * math.prod(spec["shape"])):
        reason = f"it has {len(levels)} entries; the grid's signals and sites make {wanted}"
        raise Fault(reason, ".levels")


def _check_below(next_id: int, id: int, path: str) -> None:
    if id >= next_id:
        raise Fault(f"it is {id}; it must be below next_id, which is {next_id}", path)


def _check_world(world: Data) -> None:
    check_cells(world["cells"], world["species_count"])
    for slot, cell in enumerate(world["cells"]):
        _check_below(world["next_id"], cell["id"], f".cells[{slot}].id")
    children = set()
    for index, entry in enumerate(world["lineage"]):
        child, parent, path = entry["child"], entry["parent"], f".lineage[{index}]"
        _check_below(world["next_id"], child, f"{path}.child")
        if parent >= child:
            raise Fault(f"it is {parent}; it must be below its child, {child}", f"{path}.parent")
        if child in children:
            raise Fault(f"the cell {child} has a parent already", f"{path}.child")
        children.add(child)


def check_constraints(constraints: Data) -> None:
    seen = set()
    for kind in CONSTRAINTS:
        last = 0
        for index, entry in enumerate(constraints.get(kind, ())):
            id, path = int(entry["id"]), f".{kind}[{index}].id"
            _check_below(constraints.get("next_id", id + 1), id, path)
            if id in seen:
                raise Fault(f"another constraint has the id {id}", path)
            if id < last:
                raise Fault(f"it is {id}, after {last}; ids must ascend", path)
            seen.add(last := id)


def _check_plans(simulation: Data) -> None:
    species, grid = simulation["world"]["species_count"], simulation.get("signal_grid")
    wanted = [("species_rate_plan", "species_count", "outputs", species)]
    if simulation.get("coupled_rate_plan") is not None:
        if grid is None:
            raise Fault(
                "a coupled plan needs a signal_grid, and that is null", ".coupled_rate_plan"
            )
        wanted += [
            ("coupled_rate_plan", "species_count", "species_outputs", species),
            ("coupled_rate_plan", "signal_count", "signal_outputs", grid["spec"]["signal_count"]),
        ]
    for name, number, outputs, channels in wanted:
        plan = simulation[name]
        if plan[number] != channels:
            reason = f"it is {plan[number]}, but the simulation has {channels}"
            raise Fault(reason, f".{name}.{number}")
        if len(plan[outputs]) != channels:
            reason = f"it has {len(plan[outputs])} entries; it must have {channels}"
            raise Fault(reason, f".{name}.{outputs}")


@functools.cache
def simulation_rule(version: int) -> Rule:
    def keys(rules: Mapping[str, Rule], *then: Rule, **since: int) -> Rule:
        return closed({k: rule for k, rule in rules.items() if since.get(k, 1) <= version}, *then)

    operands = dict.fromkeys(("first", "second", "third"), u32)
    instruction = closed({"operation": one_of(*_OPERATIONS.split()), **operands, "value": f32})
    plan = {"species_count": u64, "instructions": array(instruction)}
    coupled = {"signal_count": count, "species_outputs": array(u32), "signal_outputs": array(u32)}
    tolerances = dict.fromkeys(("absolute_tolerance", "relative_tolerance"), not_negative)
    spec = {
        **GRID,
        "diffusion": array(not_negative),
        "advection": array(vec3),
        "integration": one_of("forward_euler", "crank_nicolson", "backward_euler"),
        "solver": closed({"max_iterations": count, **tolerances}),
        "reaction": nullable(
            closed(dict.fromkeys(("source_rates", "loss_rates"), array(not_negative)))
        ),
        "obstacles": array(integer(0, 1)),
        "velocity_field": nullable(closed({f"{axis}_faces": array(f32) for axis in "xyz"})),
    }
    grid = {
        "spec": keys(spec, integration=5, solver=5, reaction=7, obstacles=8, velocity_field=8),
        "levels": array(not_negative),
    }
    world = {
        "species_count": u32,
        "next_id": identifier,
        "cells": array(keys(CELL, fixed=6)),
        "lineage": array(closed({"child": identifier, "parent": identifier})),
    }
    shapes = {kind: array(closed(rules)) for kind, rules in CONSTRAINTS.items()}
    whole = {
        "time": time,
        "world": closed(world, _check_world),
        "constraints": keys(
            {"next_id": identifier, **shapes}, check_constraints, boxes=8, cylinders=8
        ),
        "species_rate_plan": closed({**plan, "outputs": array(u32)}),
        "signal_grid": nullable(closed(grid, lambda g: check_levels(g["spec"], g["levels"]))),
        "coupled_rate_plan": nullable(closed({**plan, **coupled})),
    }
    return keys(whole, _check_plans, signal_grid=2, coupled_rate_plan=3)


def _add_to_grid(document: Data, **keys: object) -> None:
    if grid := document["simulation"]["signal_grid"]:
        grid["spec"].update(keys)


def _to_2(document: Data) -> None:
    document["simulation"]["signal_grid"] = None


def _to_3(document: Data) -> None:
    document["simulation"]["coupled_rate_plan"] = None


def _to_4(document: Data) -> None:
    document["controller"] = None


def _to_5(document: Data) -> None:
    solver = {"max_iterations": 10000, "absolute_tolerance": 1e-7, "relative_tolerance": 1e-5}
    _add_to_grid(document, integration="forward_euler", solver=solver)


def _to_6(document: Data) -> None:
    for cell in document["simulation"]["world"]["cells"]:
        cell["fixed"] = False


def _to_7(document: Data) -> None:
    _add_to_grid(document, reaction=None)


def _to_8(document: Data) -> None:
    document["simulation"]["constraints"].update(boxes=[], cylinders=[])
    _add_to_grid(document, obstacles=[], velocity_field=None)


def _to_9(document: Data) -> None:
    # Unspecified: no array is made from the counts that the file claims.
    document["channel_metadata"] = None


MIGRATIONS: dict[int, Callable[[Data], None]] = dict(
    enumerate((_to_2, _to_3, _to_4, _to_5, _to_6, _to_7, _to_8, _to_9), start=1)
)
"""By the version that each starts from."""
