"""Watch a model, a checkpoint, a log, or two logs where they differ, in a browser."""

import os
import signal
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING, Any

from retick_cli import _files, _models, _options, _render
from retick_cli._exits import OK, Refusal, say, stage

if TYPE_CHECKING:
    from retick_runner import Run
    from retick_viewer._sources import Source


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a model or a scene's name, a checkpoint, or a log")
    add("other", nargs="?", metavar="LOG", help="a second log, to show beside the first")
    add("--model", metavar="MODEL", help="the code that a checkpoint needs to run on")
    add("--config", metavar="FILE", help="settings, as JSON; they override the model's own")
    _options.add_model_settings(parser)
    _render.add_choices(parser)
    _options.add_execution(parser)
    _options.add_memory_limit(parser)
    add("--output", "--checkpoint-output", metavar="CHECKPOINT", help="where the page may save")
    add("--overwrite", action="store_true", help="let that replace a file")
    add("--play", action="store_true", help="start playing at once")
    add("--port", type=_options.whole_number(0, 65535), default=0, help="default: any free one")
    add("--open", action=BooleanOptionalAction, help="open a browser; default: from a terminal")


def execute(arguments: Namespace) -> int:
    from retick._extras import require

    with stage("view"):
        require("view", "websockets")
    from retick_viewer._frames import Choice
    from retick_viewer._server import Server
    from retick_viewer._session import Session

    if (output := arguments.output) is not None:
        _files.check_apart(
            {"--output": output}, (arguments.other, arguments.model, arguments.config)
        )
        suffix = ".json" if output.endswith(".json") else ".rtk"
        _files.check_output("--output", output, suffix, overwrite=arguments.overwrite)
    choice = Choice(arguments.colour, arguments.grid, arguments.axis, arguments.layer)
    with ExitStack() as stack, stage("view"):
        source = stack.enter_context(closing(_source(arguments, stack)))
        server = stack.enter_context(closing(Server(arguments.port)))
        session = Session(source, server, choice, lambda message: say("view", message))
        session.playing = arguments.play and source.can_run
        before = signal.signal(signal.SIGTERM, lambda *_: setattr(session, "closing", True))
        stack.callback(signal.signal, signal.SIGTERM, before)
        with suppress(KeyboardInterrupt):
            say("view", "serving this address to this machine alone; Ctrl-C ends it")
            print(server.url, flush=True)
            if sys.stdout.isatty() if arguments.open is None else arguments.open:
                _open_browser(server.url)
            session.run()
    return OK


def _open_browser(url: str) -> None:
    import webbrowser

    # With no display, the browser that Python finds would take the terminal over.
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        webbrowser.open(url)


def _source(arguments: Namespace, stack: ExitStack) -> "Source":
    from retick import RetickError
    from retick_replay import Player
    from retick_runner._stored import SUFFIXES, open_stored
    from retick_viewer._sources import Live, Source

    file, name = arguments.file, os.path.basename(arguments.file)
    options = {"memory_limit": arguments.memory_limit, **_models.execution(arguments)}

    def start(make: Any) -> "Run":
        try:
            run: Run = make(arguments)[0]
        except Refusal as refusal:
            raise RetickError(str(refusal).partition(" | ")[2] or str(refusal)) from refusal
        return run

    if not file.endswith(SUFFIXES) and arguments.other is None:
        if arguments.model is not None:
            raise Refusal(f"--model is for a checkpoint, and {file} is not named as one")
        arguments.model = file
        return Live(name, lambda: start(_models.build), arguments.output)
    with _files.reading("view", file):
        opened = open_stored(file, stack, **options)
    if isinstance(opened, Player) or arguments.other is not None:
        return _logs(arguments, opened, stack, options)
    arguments.resume = file
    try:
        return Live(name, lambda: start(_models.resume), arguments.output)
    except RetickError as error:
        if arguments.model is not None or _settings_given(arguments):
            raise
        return Source([name], [opened], f"It can be seen, but not run: {error}")


def _logs(arguments: Namespace, first: object, stack: ExitStack, options: Any) -> "Source":
    from retick_replay import Player, diff
    from retick_runner._stored import open_stored
    from retick_viewer._sources import Logs

    if given := _settings_given(arguments) + ["--model"] * bool(arguments.model):
        raise Refusal(f"a log plays as it was recorded; leave {given[0]} out")
    paths, opened = [arguments.file], [first]
    if arguments.other is not None:
        paths.append(arguments.other)
        with _files.reading("view", arguments.other):
            opened.append(open_stored(arguments.other, stack, **options))
    players = [each for each in opened if isinstance(each, Player)]
    if len(players) < len(paths):
        raise Refusal("only logs can be opened together; `retick diff` compares checkpoints")
    if len(players) == 1:
        return Logs(paths, players, None, arguments.output)
    found = diff(arguments.file, arguments.other, limit=0, **options)
    logs = Logs(paths, players, found.tick, arguments.output)
    verdicts = {
        "identical": "The logs are identical.",
        "divergent": f"The logs first differ at tick {found.tick}.",
        "length_divergence": "The logs agree until one of them ends.",
    }
    logs.notice = "\n".join(filter(None, [verdicts[found.result], *found.notes, logs.notice]))
    return logs


def _settings_given(arguments: Namespace) -> list[str]:
    names = ("config", "seed", "math", "parameter", "dt")
    return [f"--{name}" for name in names if getattr(arguments, name, None) not in (None, [])]
