"""What an engine was built from, kept so that it can be built again when its files change."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias
from weakref import WeakKeyDictionary

from retick import Config, Engine
from retick._model_files import neighbour_files

Stamps: TypeAlias = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Recipe:
    file: str
    config: Config | None  # the model's own, if that is known
    parameters: Mapping[str, object]
    stamps: Stamps  # of the file and the modules that it imported from beside it


_recipes: WeakKeyDictionary[Engine, Recipe] = WeakKeyDictionary()


def stamps_of(files: Iterable[str]) -> Stamps:
    """For each file, something that changes when it is saved."""
    return {file: stamp_of(file) for file in files}


def stamp_of(file: str | os.PathLike[str]) -> tuple[int, ...]:
    try:
        status = os.stat(file)
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def remember(engine: Engine, file: str, config: Config, parameters: Mapping[str, object]) -> None:
    _recipes[engine] = Recipe(file, config, parameters, stamps_of([file, *neighbour_files()]))


def recipe_of(engine: Engine) -> Recipe | None:
    return _recipes.get(engine)
