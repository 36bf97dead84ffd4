"""Opens the model or the log that `retick profile` and `retick bench` measure."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from retick_cli import _files, _models, _options
from retick_cli._exits import Refusal

if TYPE_CHECKING:
    from retick_replay import Player
    from retick_runner import Run


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="settings for the model, as JSON")
    _options.add_model_settings(parser)
    _options.add_execution(parser)
    _options.add_memory_limit(parser)


def is_log(name: str) -> bool:
    return name.lower().endswith((".rtl", ".partial"))


def model_flag(arguments: Namespace, *allowed: str) -> str | None:
    """The first option given that only a model takes."""
    names = (name for name in ("config", "seed", "math", "dt", "parameter") if name not in allowed)
    return next((f"--{name}" for name in names if getattr(arguments, name) not in (None, [])), None)


def open_source(arguments: Namespace) -> "Run | Player":
    if not is_log(arguments.model):
        return _models.build(arguments)[0]
    if flag := model_flag(arguments):
        raise Refusal(f"{flag} is for a model, and a log holds its own settings; leave it out")
    return open_log(arguments)


def open_log(arguments: Namespace) -> "Player":
    from retick_replay import Player

    with _files.reading("log", arguments.model):
        execution = _models.execution(arguments)
        return Player(arguments.model, memory_limit=arguments.memory_limit, **execution)


def describe(arguments: Namespace) -> str:
    """The source and the options that decide how much work it is."""
    options = describe_options(arguments, "backend", "threads", "isa")
    return f"{os.path.basename(arguments.model)} {options}".strip()


def describe_options(arguments: Namespace, *more: str) -> str:
    """Those that decide what is simulated, and `more`."""
    parts = [f"{name}={json.dumps(value)}" for name, value in arguments.parameter]
    parts += [f"config={os.path.basename(arguments.config)}"] if arguments.config else []
    names = ("seed", "math", "dt", *more)
    parts += (f"{n}={value}" for n in names if (value := getattr(arguments, n)) is not None)
    return " ".join(parts)


def played_systems(source: "Run | Player") -> list[str]:
    """The host systems of a log, which holds their writes and not their code."""
    from retick import HostSystem
    from retick_replay import Player

    systems = source.engine._program.systems if isinstance(source, Player) else ()
    return [each.name for each in systems if type(each) is HostSystem]


def played_note(names: Iterable[str], remedy: str) -> str:
    return (
        f"the Python of {', '.join(map(repr, names))} did not run, since a log holds only a host "
        f"system's writes; to time it, {remedy}"
    )
