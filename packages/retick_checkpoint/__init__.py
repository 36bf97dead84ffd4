"""Save an engine as data, and load it again."""

from retick_checkpoint._checkpoints import dumps, load, loads, restore, save
from retick_checkpoint._colony_json import CheckpointError
from retick_checkpoint._description import Description, describe

__all__ = [
    "CheckpointError",
    "Description",
    "describe",
    "dumps",
    "load",
    "loads",
    "restore",
    "save",
]
