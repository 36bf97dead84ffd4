"""Scenes: one frame of a colony as JSON for display. A scene cannot be resumed."""

import decimal
import hashlib
import json
import re
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from retick import RetickError
from retick._arguments import MAX_U64, shown
from retick._files import FilePath
from retick_checkpoint import _colony_schema as schema
from retick_checkpoint import _json_text
from retick_checkpoint._colony_json import blaming, named, producer
from retick_checkpoint._json_rules import (
    Rule,
    any_object,
    anything,
    array,
    check_at,
    closed,
    integer,
    not_negative,
    nullable,
    one_of,
    string,
    wrong,
)
from retick_checkpoint._json_text import Fault
from retick_colony._channels import UNNAMED, ChannelMetadata, ChannelMetadataError, checked_labels
from retick_colony._checkpoints import CheckpointSourceBackend
from retick_colony._chemistry_json import grid_to_json
from retick_colony._simulation import Simulation
from retick_colony._world_json import Data, backend_to_json, cells_to_json, constraints_to_json

SCENE_FORMAT = "microsimulator-scene"
SCENE_VERSION = 3
MAX_SCENE_CHANNELS = 4096


class SceneError(RetickError, ValueError):
    """A scene that cannot be made, written or read."""


class SceneCell(NamedTuple):
    id: int
    parent_id: int | None
    slot: int
    position: tuple[float, float, float]
    direction: tuple[float, float, float]
    length: float
    radius: float
    growth_rate: float
    cell_type: int
    fixed: bool
    species: tuple[float, ...]


class SceneGrid(NamedTuple):
    signal_count: int
    shape: tuple[int, int, int]
    origin: tuple[float, float, float]
    spacing: tuple[float, float, float]
    boundaries: Data
    levels: tuple[float, ...]


@dataclass(frozen=True)
class SceneFrame:
    """`constraints` has the lists `planes`, `spheres`, `boxes` and `cylinders` of a checkpoint."""

    time: float
    backend: CheckpointSourceBackend
    species_count: int
    cells: tuple[SceneCell, ...]
    constraints: Data
    signal_grid: SceneGrid | None
    channel_metadata: ChannelMetadata


def capture_scene(
    simulation: Simulation, channel_metadata: ChannelMetadata = UNNAMED
) -> SceneFrame:
    """Copy what a viewer needs. It takes at most 4096 species, and as many signals."""
    counts = {"species": simulation.species_count, "signals": simulation.signal_count}
    for group, count in counts.items():
        if count > MAX_SCENE_CHANNELS:
            raise SceneError(
                f"the colony has {count} {group}, and a scene holds at most {MAX_SCENE_CHANNELS} "
                "channels of each group; save a checkpoint instead"
            )
    try:
        metadata = checked_labels(channel_metadata).resolved(*counts.values())
    except ChannelMetadataError as error:
        raise SceneError(error.message) from None
    state = simulation.export_state()
    parents = dict(zip(state.children.tolist(), state.parents.tolist(), strict=True))
    grid = grid_to_json(simulation)
    return SceneFrame(
        state.time,
        CheckpointSourceBackend(**backend_to_json(simulation)),
        simulation.species_count,
        tuple(_record(SceneCell, c, parent_id=parents.get(c["id"])) for c in cells_to_json(state)),
        constraints_to_json(state),
        _record(SceneGrid, grid["spec"], levels=grid["levels"]) if grid else None,
        metadata,
    )


def dumps_scene(frame: SceneFrame) -> str:
    """The text of version 3."""
    with blaming("the scene", SceneError):
        return _encode(frame).decode()


def save_scene(frame: SceneFrame, path: FilePath) -> None:
    with blaming(path, SceneError):
        _json_text.write_file(path, _encode(frame))


def parse_scene(source: str | bytes) -> SceneFrame:
    """Read the text of version 2 or 3."""
    with blaming("the scene", SceneError):
        return _decode(_json_text.parse(source))


def load_scene(path: FilePath) -> SceneFrame:
    with blaming(path, SceneError):
        return _decode(_json_text.parse(_json_text.read_file(path)))


def _record(kind: Any, data: Data, **more: object) -> Any:
    values = (more[name] if name in more else data[name] for name in kind._fields)
    return kind(*(tuple(value) if isinstance(value, list) else value for value in values))


def _with_ids(entry: Data, convert: type[int | str]) -> Data:
    keys = [key for key in ("id", "parent_id") if entry.get(key) is not None]
    return {**entry, **{key: convert(entry[key]) for key in keys}}


def _constraints_with_ids(constraints: Data, convert: type[int | str]) -> Data:
    return {kind: [_with_ids(e, convert) for e in each] for kind, each in constraints.items()}


def _encode(frame: SceneFrame) -> bytes:
    if not isinstance(frame, SceneFrame):
        raise SceneError(f"frame is {shown(frame)}; give what capture_scene() returned")
    grid = frame.signal_grid
    data = {
        "time": frame.time,
        "backend": asdict(frame.backend),
        "species_count": frame.species_count,
        "cells": [_with_ids(cell._asdict(), str) for cell in frame.cells],
        "constraints": _constraints_with_ids(frame.constraints, str),
        "signal_grid": grid and grid._asdict(),
    }
    document = _json_text.json_copy({"frame": data})
    check_at("frame", _frame_rule(2), data := document["frame"])
    data["channel_metadata"] = frame.channel_metadata.to_json(*_channel_counts(data))
    integrity = {"algorithm": "sha256", "frame": _digest(data)}
    head = {"format": SCENE_FORMAT, "version": SCENE_VERSION, "producer": producer()}
    return _json_text.indented({**head, "integrity": integrity, **document})


def _decode(document: Any) -> SceneFrame:
    envelope = {
        "format": named(SCENE_FORMAT),
        "version": one_of(2, SCENE_VERSION),
        "producer": closed({"name": string, "version": string}),
        "integrity": closed({"algorithm": one_of("sha256"), "frame": string}),
        "frame": any_object,
    }
    # Another kind of file is better told so than told of its keys.
    any_object(document)
    if "format" in document:
        check_at("format", envelope["format"], document["format"])
    closed(envelope)(document)
    data = document["frame"]
    check_at("frame", _frame_rule(document["version"]), data)
    check_at("frame", _json_text.json_copy, data)
    if _digest(data) != document["integrity"]["frame"]:
        raise Fault("digest mismatch: the frame was damaged or edited", ".integrity.frame")
    grid, metadata = data["signal_grid"], ChannelMetadata(**data.get("channel_metadata", {}))
    return SceneFrame(
        float(data["time"]),
        CheckpointSourceBackend(**data["backend"]),
        data["species_count"],
        tuple(_record(SceneCell, _with_ids(cell, int)) for cell in data["cells"]),
        _constraints_with_ids(data["constraints"], int),
        grid and _record(SceneGrid, grid),
        metadata.resolved(*_channel_counts(data)),
    )


def _channel_counts(data: Data) -> tuple[int, int]:
    return data["species_count"], data["signal_grid"]["signal_count"] if data["signal_grid"] else 0


def _decimal_id(value: object) -> None:
    if not (isinstance(value, str) and re.fullmatch("[1-9][0-9]{0,19}", value)):
        raise wrong(value, "an id as a decimal string, without leading zeros")
    if int(value) > MAX_U64:
        raise wrong(value, "an id of at most 64 bits")


def _text(value: object) -> None:
    if not (isinstance(value, str) and value):
        raise wrong(value, "a string that is not empty")


def _check_parent(cell: Data) -> None:
    if cell["parent_id"] is not None and int(cell["parent_id"]) >= int(cell["id"]):
        raise wrong(cell["parent_id"], "below the cell's own id").within("parent_id")


def _check_agreement(data: Data) -> None:
    schema.check_cells(data["cells"], data["species_count"])
    if "channel_metadata" in data:
        check_at(
            "channel_metadata", schema.labels(*_channel_counts(data)), data["channel_metadata"]
        )


def _frame_rule(version: int) -> Rule:
    cell = {**schema.CELL, "id": _decimal_id, "parent_id": nullable(_decimal_id)}
    shapes = {
        kind: array(closed({**rules, "id": _decimal_id}))
        for kind, rules in schema.CONSTRAINTS.items()
    }
    grid = {
        **schema.GRID,
        "signal_count": integer(1, MAX_SCENE_CHANNELS),
        "levels": array(not_negative),
    }
    rules = {
        "time": schema.time,
        "species_count": integer(0, MAX_SCENE_CHANNELS),
        "backend": closed({**schema.BACKEND, "name": _text, "device": _text}),
        "cells": array(closed(cell, _check_parent)),
        "constraints": closed(shapes, schema.check_constraints),
        "signal_grid": nullable(closed(grid, lambda g: schema.check_levels(g, g["levels"]))),
    }
    return closed(
        {**rules, "channel_metadata": anything} if version > 2 else rules, _check_agreement
    )


def _digest(data: Data) -> str:
    return hashlib.sha256(rfc8785(data).encode()).hexdigest()


def rfc8785(value: Any) -> str:
    """JSON in the canonical form of RFC 8785, whose numbers are spelt as JavaScript's are."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key.encode("utf-16-be"))
        return "{" + ",".join(f"{rfc8785(key)}:{rfc8785(value[key])}" for key in keys) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(rfc8785, value)) + "]"
    if type(value) not in (int, float):
        return json.dumps(value, ensure_ascii=False)
    if "e" not in (text := repr(float(value) or 0.0)):
        return text.removesuffix(".0")
    digits, exponent = text.split("e")
    return (
        f"{decimal.Decimal(text):f}" if -7 < int(exponent) < 21 else f"{digits}e{int(exponent):+}"
    )
