"""Opens a checkpoint as an engine, and a log as a player."""

import os
import tempfile
from contextlib import ExitStack
from typing import Any

import retick_checkpoint
from retick import Engine
from retick._files import FilePath
from retick_checkpoint import Description
from retick_replay._player import Player
from retick_replay._recover import recover


def open_file(
    path: FilePath,
    stack: ExitStack,
    options: dict[str, Any],
    described: Description | None = None,
    *,
    lenient: bool = False,
) -> Engine | Player:
    """What is opened lasts as long as `stack`. `options` are those of `retick_checkpoint.load`.

    A log may be cut short if its name ends in .partial. With `lenient` any may, and no hash is
    compared.
    """
    limit = options["memory_limit"]
    described = described or retick_checkpoint.describe(path, memory_limit=limit)
    if described.kind == "checkpoint":
        return stack.enter_context(retick_checkpoint.load(path, **options))
    if not described.complete and (lenient or os.fspath(path).endswith(".partial")):
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="retick-"))
        partial, path = path, os.path.join(folder, "recovered.rtl")
        recover(partial, path, memory_limit=limit)
    return stack.enter_context(Player(path, verify=not lenient, **options))
