"""Save an engine as data, and load it again; read and write a colony's JSON as plain data."""

from retick_checkpoint._checkpoints import dumps, load, loads, restore, save
from retick_checkpoint._colony_json import (
    CheckpointError,
    ColonyDocument,
    read_colony_json,
    write_colony_json,
)
from retick_checkpoint._description import Description, describe

__all__ = [
    "CheckpointError",
    "ColonyDocument",
    "Description",
    "describe",
    "dumps",
    "load",
    "loads",
    "read_colony_json",
    "restore",
    "save",
    "write_colony_json",
]
