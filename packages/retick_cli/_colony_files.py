"""Lets the commands that read engine checkpoints read a colony's JSON too."""

import os
import tempfile
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from retick_colony import CheckpointBundle


def bundle_of(path: str, memory_limit: int | None) -> "CheckpointBundle | None":
    """What a colony's checkpoint holds; None for a log, or for any other engine's checkpoint."""
    from retick_checkpoint._checkpoints import read_attachment
    from retick_checkpoint._colony_json import is_json
    from retick_colony import ModelContext
    from retick_colony._checkpoints import SavedColony

    if not is_json(path) and (path.endswith(".partial") or not read_attachment(path)):
        return None
    return SavedColony(path, memory_limit=memory_limit).bundle(ModelContext("interp", threads=1))


def as_engine_file(bundle: "CheckpointBundle", stack: ExitStack) -> str:
    """A temporary `.rtk` file of just what JSON holds of the simulation, which starts at tick 0."""
    import retick_checkpoint
    from retick_colony import ModelContext
    from retick_colony._world_json import restore_simulation, simulation_to_json, split_controller

    data, payload = simulation_to_json(bundle.simulation, None)
    copy = ModelContext("interp", threads=1).simulation(
        species_count=bundle.simulation.species_count
    )
    restore_simulation(copy, data, split_controller(data, payload)[1])
    path = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "colony.rtk")
    with copy.engine:
        retick_checkpoint.save(copy.engine, path)
    return path


def facts_of(bundle: "CheckpointBundle") -> dict[str, Any]:
    simulation, controller = bundle.simulation, bundle.controller
    kind = controller.get("kind") if isinstance(controller, dict) else None
    counts = simulation.species_count, simulation.signal_count
    labels = bundle.channel_metadata.to_json(*counts)
    return {
        "colony": {
            "version": bundle.schema_version,
            "time": simulation.time,
            "cells": simulation.cell_count,
            "next_id": simulation.next_id,
            "species": counts[0],
            "signals": counts[1],
            "controller": None if controller is None else kind or "custom",
        },
        **({"channels": labels} if bundle.channel_metadata._has_labels else {}),
        "source_backend": asdict(bundle.source_backend),
    }


def first_difference(a: Any, b: Any, path: str = "$.controller") -> str | None:
    """The JSON path at which two controllers' states first differ."""
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        parts = ((a[key], b[key], f"{path}.{key}") for key in a)
    elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        parts = ((x, y, f"{path}[{n}]") for n, (x, y) in enumerate(zip(a, b, strict=True)))
    else:
        return None if a == b else path
    return next((first_difference(*part) for part in parts if part[0] != part[1]), None)
