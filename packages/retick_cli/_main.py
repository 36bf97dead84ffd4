"""Picks a command. Each imports the engine only once it runs, which keeps --help quick."""

import argparse
import errno
import sys
from collections.abc import Sequence
from typing import NoReturn

from retick_cli import (
    _bench,
    _build,
    _config,
    _conformance,
    _demo,
    _detcheck,
    _devices,
    _diff,
    _export,
    _import_pickle,
    _inspect,
    _new,
    _plugin,
    _profile,
    _recover,
    _render,
    _replay,
    _run,
    _run_manifest,
    _streams,
    _sweep,
    _view,
)
from retick_cli._exits import FAILED, REFUSED, Refusal, say, tidy_on_sigterm

COMMANDS = {
    "demo": _demo,
    "new": _new,
    "run": _run,
    "build": _build,
    "replay": _replay,
    "inspect": _inspect,
    "diff": _diff,
    "recover": _recover,
    "detcheck": _detcheck,
    "profile": _profile,
    "bench": _bench,
    "view": _view,
    "render": _render,
    "sweep": _sweep,
    "run-manifest": _run_manifest,
    "export": _export,
    "import-legacy-pickle": _import_pickle,
    "devices": _devices,
    "conformance": _conformance,
    "config": _config,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(REFUSED, f"{self.prog}: {message}\nTry '{self.prog} --help'.\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("retick", version("retick"))
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit code."""
    _streams.print_anything()
    parser = _Parser(prog="retick", description="Run deterministic simulations.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name, module in COMMANDS.items():
        module.add_arguments(
            commands.add_parser(
                name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
            )
        )
        _plugin.add_argument(name, commands.choices[name])
    try:
        arguments, unknown = parser.parse_known_args(argv)
        if unknown:
            chosen = commands.choices.get(arguments.command, parser)
            records = arguments.command == "run" and unknown[0].startswith("--record")
            hint = "; to record a run, give --replay LOG" * records
            chosen.error(f"unrecognised arguments: {' '.join(unknown)}{hint}")
    except SystemExit as stop:
        return REFUSED if stop.code else 0
    if arguments.command is None:
        parser.print_help(sys.stderr)
        return REFUSED
    try:
        with tidy_on_sigterm(), _plugin.in_force(arguments):
            code: int = COMMANDS[arguments.command].execute(arguments)
        sys.stdout.flush()
    except Refusal as refusal:
        say(arguments.command, str(refusal))
        return REFUSED
    except KeyboardInterrupt:
        say(arguments.command, "interrupted")
        return FAILED
    except BrokenPipeError:
        return FAILED
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        place = repr(error.filename) if error.filename else "the results"
        say(arguments.command, f"io_error | cannot write {place}: {error.strerror}; make room")
        return FAILED
    finally:
        _streams.drop_unwritten()
    return code
