"""The option --plugin, of every command that runs a model or plays a log."""

from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager, nullcontext

_COMMANDS = (
    "bench",
    "run",
    "build",
    "replay",
    "inspect",
    "diff",
    "profile",
    "view",
    "render",
    "export",
    "sweep",
    "run-manifest",
)


def add_argument(command: str, parser: ArgumentParser) -> None:
    if command in _COMMANDS:
        parser.add_argument(
            "--plugin",
            action="append",
            dest="standing_plugins",
            metavar="LIB",
            help="a shared library of systems written in C; may be repeated",
        )


def in_force(arguments: Namespace) -> AbstractContextManager[None]:
    if not getattr(arguments, "standing_plugins", None):
        return nullcontext()
    from retick._plugins import standing

    return standing(arguments.standing_plugins)
