"""A CellModeller model's state as JSON: MicroSimulator's payload, or ours where that is too small.

Ours has the same keys, and adds the growth rule, the other random streams, the count of steps and
the model's global variables that have changed since `setup`.
"""

import dataclasses
import random
from collections.abc import Mapping
from io import IOBase
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from retick_checkpoint._json_rules import (
    Rule,
    any_object,
    anything,
    array,
    boolean,
    check_at,
    closed,
    f64,
    identifier,
    integer,
    not_negative,
    nullable,
    one_of,
    positive,
    u32,
    u64,
)
from retick_checkpoint._json_text import Fault
from retick_colony._errors import LegacyCompatibilityError
from retick_colony._random_state import (
    capture_random_state,
    random_state_rule,
    restore_random_state,
)
from retick_colony._simulation import Simulation
from retick_colony._values import MechanicsParameters
from retick_colony.legacy._cells import LegacyCell, all_attributes
from retick_colony.legacy._options import Growth, Options
from retick_colony.legacy._tagged import Encoder, decode
from retick_colony.legacy._warnings import Warnings

if TYPE_CHECKING:
    from retick_colony.legacy._adapter import LegacyModelAdapter

OWN_KIND = "retick-legacy-python"
_STANDARD_KINDS = {
    "microsimulator-legacy-python": Growth.FREE,
    "cellmodeller2-legacy-python": Growth.EXTENDING,
}
KINDS = (OWN_KIND, *_STANDARD_KINDS)

# What a cell's attributes must have in common with the simulation's columns.
_SHARED = {
    "id": "id",
    "pos": "position",
    "dir": "direction",
    "length": "length",
    "radius": "radius",
    "growthRate": "growth_rate",
    "cellType": "cell_type",
    "species": "species",
}


def encoded_globals(
    namespace: Mapping[str, Any], warnings: Warnings | None = None
) -> dict[str, Any]:
    """Those of a module's variables that are data. It warns of others that may hold state."""
    found = {}
    for name, value in namespace.items():
        try:
            if not name.startswith("__"):
                found[name] = Encoder().encode(value)
        except (Fault, RecursionError):
            is_ours = type(value).__module__.startswith("retick_colony") and not isinstance(
                value, LegacyCell
            )
            if warnings and not (
                is_ours or callable(value) or isinstance(value, ModuleType | IOBase)
            ):
                message = (
                    f"the global {name} cannot be saved, so a resume has it as setup() leaves it"
                )
                warnings.once("global_not_saved", message)
    return found


def write(adapter: "LegacyModelAdapter") -> dict[str, Any]:
    options, streams, encoder = adapter._options, adapter._streams, Encoder()
    names = [each.name for each in dataclasses.fields(options)][1:-1]
    payload = {
        "options": {name: getattr(options, name) for name in names},
        "random_state": encoder.encode(streams.python.getstate()),
        "setup_cell_ids": list(adapter._setup_ids),
        "cells": [_written_cell(cell, encoder) for cell in adapter._by_slot],
    }
    payload["options"]["mechanics_parameters"] = dict(vars(options.mechanics_parameters))
    now, first = encoded_globals(adapter._namespace, adapter._warnings), adapter._first_globals
    changed = {k: v for k, v in now.items() if k not in first or repr(first[k]) != repr(v)}
    kinds = [kind for kind, growth in _STANDARD_KINDS.items() if growth is options.growth]
    if (
        kinds
        and encoder.is_standard
        and not (changed or streams.has_used_numpy or adapter._counts_steps)
    ):
        return {"kind": kinds[0], "version": 4, **payload}
    _, words, position, has_gauss, gauss = streams.numpy
    return {
        "kind": OWN_KIND,
        "version": 1,
        **payload,
        "growth": options.growth.value,
        "completed_steps": adapter.completed_steps,
        "jitter_state": capture_random_state(streams.jitter),
        "numpy_state": {
            "state": list(words),
            "position": position,
            "gauss_next": gauss if has_gauss else None,
        },
        "globals": changed,
    }


def _written_cell(cell: Any, encoder: Encoder) -> dict[str, Any]:
    attributes = all_attributes(cell)
    for name in ("species", "signals"):
        if name not in vars(cell):
            attributes[name] = attributes[name].tolist()
    attributes["ends"] = tuple(tuple(map(float, end)) for end in cell.ends)
    for name, value in attributes.items():
        try:
            attributes[name] = encoder.encode(value)
        except (Fault, RecursionError) as error:
            reason = error.reason if isinstance(error, Fault) else "it holds itself"
            raise LegacyCompatibilityError(
                f"the attribute {name} of cell {cell.id}: {reason}"
            ) from None
    return {"id": cell.id, "attributes": attributes}


def _rule(kind: str, version: int) -> Rule:
    parameters = {"mu_a": positive, "gamma": positive, "residual_rms_tolerance": not_negative}
    options: dict[str, Rule] = {
        "mechanics": boolean,
        "compute_neighbors": boolean,
        "division_jitter_z": nullable(boolean),
        "mechanics_parameters": closed({**parameters, "max_iterations": u32}),
    }
    if kind == OWN_KIND or version >= 3:
        options["alternate_divisions"] = boolean
    if kind == OWN_KIND or version >= 4:
        options["max_substeps"] = u32
    rules = {
        **dict.fromkeys(("kind", "version", "random_state"), anything),
        "options": closed(options),
        "setup_cell_ids": array(identifier),
        "cells": array(closed({"id": identifier, "attributes": any_object})),
    }
    numpy = {"state": array(u32, 624), "position": integer(0, 624), "gauss_next": nullable(f64)}
    own = {
        "growth": one_of(*(growth.value for growth in Growth)),
        "completed_steps": u64,
        "jitter_state": random_state_rule,
        "numpy_state": closed(numpy),
        "globals": any_object,
    }
    return closed({**rules, **own} if kind == OWN_KIND else rules)


def checked_growth(payload: Any) -> Growth:
    """Check a payload's form, and give the rule that it was saved under."""
    any_object(payload)
    check_at("kind", one_of(*KINDS), kind := payload.get("kind"))
    check_at("version", one_of(1) if kind == OWN_KIND else integer(2, 4), payload.get("version"))
    _rule(kind, payload["version"])(payload)
    return Growth(payload["growth"]) if kind == OWN_KIND else _STANDARD_KINDS[kind]


def restore(adapter: "LegacyModelAdapter", simulation: Simulation, payload: Any) -> None:
    """Give an adapter that has just been set up the state of a payload whose form is right."""
    if len(adapter._setup_ids) != len(payload["setup_cell_ids"]):
        raise Fault(
            f"it has {len(payload['setup_cell_ids'])} ids, but setup() now calls addCell "
            f"{len(adapter._setup_ids)} times",
            ".setup_cell_ids",
        )
    saved = {"alternate_divisions": False, "max_substeps": 2, **payload["options"]}
    saved["mechanics_parameters"] = MechanicsParameters(**saved["mechanics_parameters"])
    first = adapter._options
    adapter._options = Options(growth=first.growth, tick_length=first.tick_length, **saved)
    adapter._setup_ids, adapter.simulation = list(payload["setup_cell_ids"]), simulation
    rows = _read_cells(payload["cells"], simulation)
    try:
        adapter._adopt(rows)
    except (TypeError, ValueError, AttributeError) as error:
        raise Fault(f"an attribute is not valid: {error}", ".cells") from None
    streams = adapter._streams
    if payload["random_state"] is not None:
        check_at(
            "random_state", lambda value: _set_state(streams.python, value), payload["random_state"]
        )
    if payload["kind"] == OWN_KIND:
        adapter.completed_steps = payload["completed_steps"]
        streams.jitter = restore_random_state(payload["jitter_state"])
        words, position, gauss = map(
            payload["numpy_state"].get, ("state", "position", "gauss_next")
        )
        streams.numpy = "MT19937", words, position, int(gauss is not None), gauss or 0.0
        # A file may change the model's data, and never its functions or modules.
        allowed = {k: v for k, v in payload["globals"].items() if _is_variable(adapter, k)}
        adapter._namespace.update(_decoded(allowed, ".globals"))


def _is_variable(adapter: "LegacyModelAdapter", name: str) -> bool:
    is_new = name not in adapter._namespace and not name.startswith("__")
    return is_new or name in adapter._first_globals


def _set_state(stream: random.Random, value: Any) -> None:
    try:
        stream.setstate(state := decode(value))
        nullable(f64)(state[2])
    except (TypeError, ValueError, OverflowError, LookupError):
        raise Fault("it is not the state of a Python random stream") from None


def _decoded(values: Mapping[str, Any], path: str) -> dict[str, Any]:
    decoded = {}
    for name, value in values.items():
        try:
            decoded[name] = decode(value)
        except Fault as fault:
            fault.path = path + fault.within(name).path
            raise
    return decoded


def _read_cells(cells: list[Any], simulation: Simulation) -> list[dict[str, Any]]:
    if [cell["id"] for cell in cells] != simulation.column("id").tolist():
        raise Fault("its ids are not the simulation's, in slot order", ".cells")
    rows = [_decoded(c["attributes"], f".cells[{n}].attributes") for n, c in enumerate(cells)]
    for name, key in _SHARED.items():
        column = simulation.column(key)
        for slot, row in enumerate(rows if column.size else ()):
            try:
                agrees = np.array_equal(np.array(row[name], column.dtype), column[slot])
            except (KeyError, TypeError, ValueError, OverflowError):
                agrees = False
            if not agrees:
                reason = f"it must equal the simulation's, which is {column[slot].tolist()}"
                raise Fault(reason, f".cells[{slot}].attributes.{name}")
    for slot, row in enumerate(rows):
        row.pop("ends", None)
        row["idx"] = slot
        row.setdefault("divideFlag", False)
    return rows
