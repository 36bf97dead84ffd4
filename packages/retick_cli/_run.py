"""Run a model without a window."""

import json
import os
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from contextlib import ExitStack, closing
from types import SimpleNamespace
from typing import TYPE_CHECKING

from retick_cli import _options
from retick_cli._exits import FAILED, OK, Refusal, describe, stage

if TYPE_CHECKING:
    from retick import ConfigWatcher, Engine, RetickError


def add_arguments(parser: ArgumentParser) -> None:
    count = _options.whole_number(0, _options.U64_MAX)

    add = parser.add_mutually_exclusive_group().add_argument
    add("model", nargs="?", metavar="MODEL", help="a Python file, or the name of a scene")
    add("--model", dest="model_option", metavar="MODEL", help="the same, as an option")

    add = parser.add_mutually_exclusive_group().add_argument
    add("--config", metavar="FILE", help="settings, as JSON; they override the model's own")
    add("--headless", metavar="FILE", help="the same as --config FILE --pace")

    add = parser.add_mutually_exclusive_group().add_argument
    add("--ticks", type=count, metavar="N", help="run N ticks; 0 runs until stopped")
    add("--steps", type=count, metavar="N", help="run N ticks; 0 runs none")

    add = parser.add_argument
    add("--pace", action=BooleanOptionalAction, help="follow the wall clock, or go flat out")
    add("--seed", type=_options.seed, metavar="N", help="in decimal, or 0x and hexadecimal")
    add("--math", metavar="NAME", help="what a real is: fpx16_16 or fp32_pinned")
    add(
        "--parameter",
        type=_options.parameter,
        action="append",
        default=[],
        metavar="NAME=JSON",
        help="a value that the model asks for; may be repeated",
    )
    add(
        "--backend",
        choices=["auto", "cpu", "interp", "native"],
        default="auto",
        help="auto and cpu take native where a C compiler works, else interp",
    )
    add("--threads", type=_options.whole_number(1, 256), metavar="N", help="default: one a core")
    add("--isa", choices=["auto", "baseline", "avx2", "avx512"], help="the instruction set to use")
    add("--hashes", metavar="FILE", help="write the state's hash at every tick")
    add("--overwrite", action="store_true", help="let outputs replace files; --hashes always does")
    add("--quiet", action="store_true", help="show no progress and no info events")
    add("--json", action="store_true", help="print the summary as JSON")


def execute(arguments: Namespace) -> int:
    _resolve(arguments)
    from retick._log import showing_info

    with showing_info(not arguments.quiet), ExitStack() as stack:
        engine, watcher = _build(arguments)
        stack.enter_context(engine)
        _observe(engine, watcher, arguments, stack)
        failure, interrupted = _run(engine, arguments)
    return _summarise(engine, failure, interrupted, arguments)


def _resolve(arguments: Namespace) -> None:
    """Fold the options that are aliases into one another, and check those that interact."""
    if arguments.model is None:
        arguments.model = arguments.model_option
    if arguments.headless is not None:
        arguments.config = arguments.headless
        arguments.pace = arguments.pace is not False
    if arguments.steps is not None:
        arguments.ticks = arguments.steps
    if arguments.model is None and arguments.config is None:
        raise Refusal("nothing to run; give a model, as in: retick run particles --ticks 600")
    if arguments.ticks is None and not arguments.pace:
        raise Refusal("the run has no end; give --ticks N, or --ticks 0 to run until stopped")
    arguments.ticks = arguments.ticks or 0
    names = [name for name, _ in arguments.parameter]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise Refusal(f"--parameter {repeated[0]} is given more than once; keep one")
    if arguments.hashes and os.path.isfile(arguments.hashes):
        for source in filter(None, (arguments.model, arguments.config)):
            if os.path.isfile(source) and os.path.samefile(source, arguments.hashes):
                raise Refusal(f"--hashes would replace {source}, an input; choose another name")


def _build(arguments: Namespace) -> tuple["Engine", "ConfigWatcher | None"]:
    from retick import ConfigWatcher, Context
    from retick_runner._models import Model, build_engine, open_model

    with stage("model"):
        empty = Model("the empty world", Context.engine)
        model = empty if arguments.model is None else open_model(arguments.model)
    with stage("config"):
        config, watcher = model.config, None
        if arguments.config is not None:
            watcher = ConfigWatcher(arguments.config, base=config)
            config = watcher.config
        config = config.merge(seed=arguments.seed, math=arguments.math)
    with stage("engine" if model is empty else "model"):
        engine = build_engine(
            model,
            config,
            parameters=dict(arguments.parameter),
            backend="auto" if arguments.backend == "cpu" else arguments.backend,
            threads=arguments.threads,
            isa=arguments.isa,
        )
    return engine, watcher


def _observe(
    engine: "Engine", watcher: "ConfigWatcher | None", arguments: Namespace, stack: ExitStack
) -> None:
    from retick_runner._observers import ConfigReloader, HashFile

    with stage("engine"):
        if arguments.steps == 0:
            engine.attach(SimpleNamespace(on_start=lambda engine: engine.interrupt()))
        # A pipe can be read only once.
        if watcher and arguments.pace and os.path.isfile(watcher.path):
            engine.attach(ConfigReloader(watcher, lambda error: _say(describe("config", error))))
        if sys.stderr.isatty() and not arguments.quiet:
            from retick_cli._progress import progress_bar

            label = arguments.model or arguments.config
            stack.enter_context(progress_bar(engine, label, arguments.ticks))
    if arguments.hashes is not None:
        with stage("hashes"):
            engine.attach(stack.enter_context(closing(HashFile(arguments.hashes))))


def _run(engine: "Engine", arguments: Namespace) -> tuple["RetickError | None", bool]:
    from retick import RetickError
    from retick_runner._models import located
    from retick_runner._observers import ending_on_signals

    # A bounded run takes one tick a frame, so that a late frame never makes it hurry.
    frame_budget = 1 if arguments.ticks else 5
    with ending_on_signals(engine) as signals:
        try:
            engine.run_headless(arguments.ticks, frame_budget, pace=bool(arguments.pace))
        except RetickError as error:
            return error, bool(signals)
        except BrokenPipeError:
            raise
        except (Exception, SystemExit) as error:
            # It comes from the model's own callbacks, such as an observer that it attached.
            message = str(located(error, arguments.model or "the run", None, {}))
            return RetickError(message, code=engine.report.status), bool(signals)
    return None, bool(signals)


def _summarise(
    engine: "Engine", failure: "RetickError | None", interrupted: bool, arguments: Namespace
) -> int:
    report = engine.report
    counts = ("ticks", "dropped_ticks", "dropped_frames")
    summary: dict[str, object] = {name: getattr(report, name) if report else 0 for name in counts}
    summary["status"] = failure.code if failure else "ok"
    if failure:
        _say(describe("engine", failure))
    elif interrupted:
        _say(f"interrupted after {summary['ticks']} ticks")
    if arguments.json:
        error = str(failure) if failure else None
        print(json.dumps({**summary, "interrupted": interrupted, "error": error}))
    else:
        print("retick-run headless", *(f"{name}={value}" for name, value in summary.items()))
    return FAILED if failure else OK


def _say(message: str) -> None:
    print(f"retick-run: {message}", file=sys.stderr)
