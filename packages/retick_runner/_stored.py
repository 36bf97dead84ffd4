"""Opens any of our files to look at, with no model: a log as a player, the rest as an engine."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from retick import Engine, RetickError
from retick._files import FilePath, path_bytes
from retick_checkpoint._colony_json import is_json
from retick_colony import ModelContext
from retick_colony._checkpoints import SavedColony
from retick_replay import Player
from retick_replay._opening import open_file
from retick_runner._cell_colours import is_legacy, keep_saved

SUFFIXES = (".rtk", ".rtl", ".partial", ".json")


def open_stored(path: FilePath, stack: ExitStack, **options: Any) -> Engine | Player:
    """`options` are those of `retick_checkpoint.load`. What is opened lasts as long as `stack`."""
    if path_bytes(path).endswith(b".py"):
        raise RetickError(
            f"{os.fspath(path)} is a model, not a log or a checkpoint; make one with "
            "`retick run MODEL --ticks N --replay LOG.rtl`"
        )
    options = {"memory_limit": None, **options}
    if not is_json(path):
        opened = open_file(path, stack, options)
        if isinstance(opened, Engine) and is_legacy(opened):
            keep_saved(opened, SavedColony(path).controller)
        return opened
    saved = SavedColony(path, memory_limit=options.pop("memory_limit"))
    bundle = saved.bundle(ModelContext(**options))
    simulation, model = bundle.simulation, bundle.provenance.get("model")
    labels = bundle.channel_metadata.to_json(simulation.species_count, simulation.signal_count)
    notes = {"channels": json.dumps(labels)}
    if isinstance(model, dict) and isinstance(model.get("path"), str):
        notes["model"] = os.path.basename(model["path"])
    simulation.engine._origin = notes
    keep_saved(simulation.engine, saved.controller)
    return stack.enter_context(simulation.engine)


def chosen_ticks(
    opened: Engine | Player, name: str, start: int | None, stop: int | None, every: int = 1
) -> range:
    """The ticks from `start` to `stop` inclusive, which default to the file's first and last."""
    is_log = isinstance(opened, Player)
    first = opened.first_tick if isinstance(opened, Player) else opened.tick
    last = opened.last_tick if isinstance(opened, Player) else opened.tick
    start, stop = first if start is None else start, last if stop is None else stop
    for tick in start, stop:
        if not first <= tick <= last:
            held = f"ticks {first} to {last}" if is_log else f"only tick {first}"
            raise RetickError(f"{name} holds {held}, not tick {tick}; choose from those")
    if start > stop:
        raise RetickError(f"tick {start} comes after tick {stop}; give the earlier one first")
    return range(start, stop + 1, every)


def visit(opened: Engine | Player, ticks: range) -> Iterator[Engine]:
    """The engine at each of the ticks in turn."""
    if isinstance(opened, Engine):
        yield opened
        return
    for tick in ticks:
        if tick == opened.tick + 1:
            opened.step()
        elif tick != opened.tick:
            opened.seek(tick)
        yield opened.engine
