"""The `color` of a CellModeller model's cells, which is its controller's and not the world's."""

import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from retick import Engine
from retick_checkpoint._json_text import Fault
from retick_colony import LegacyModelAdapter
from retick_colony.legacy._payload import KINDS
from retick_colony.legacy._tagged import decode

ById = Mapping[int, object]

_sources: weakref.WeakKeyDictionary[Engine, Callable[[], ById]] = weakref.WeakKeyDictionary()


def cell_colours(engine: Engine) -> ById:
    """Whatever the model has given each cell. It is empty if the controller is not at hand."""
    return _sources[engine]() if engine in _sources else {}


def is_legacy(engine: Engine) -> bool:
    return engine in _sources or engine._origin.get("controller") == LegacyModelAdapter.__name__


def follow_model(model: object) -> None:
    if isinstance(model, LegacyModelAdapter):
        adapter = weakref.ref(model)  # It holds the engine.

        def colours() -> ById:
            cells = alive.cells if (alive := adapter()) else {}
            return {number: vars(cell).get("color") for number, cell in cells.items()}

        _sources[model.simulation.engine] = colours


def keep_saved(engine: Engine, controller: Any) -> None:
    """`controller` comes from a checkpoint, and has not been checked."""
    with suppress(Fault, TypeError, LookupError, AttributeError):
        if controller["kind"] in KINDS:
            cells = controller["cells"]
            colours = {cell["id"]: decode(cell["attributes"].get("color")) for cell in cells}
            _sources[engine] = lambda: colours
