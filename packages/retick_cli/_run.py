"""Run a model, or resume a checkpoint, without a window."""

import json
import os
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING

from retick_cli import _colony_run, _files, _models, _options, _run_reports
from retick_cli._exits import FAILED, Refusal, describe, say, stage

if TYPE_CHECKING:
    from retick import ConfigWatcher, Engine, RetickError
    from retick_replay import Recorder
    from retick_runner import Run
    from retick_runner._observers import Checkpoints


@dataclass
class _Outputs:
    recorder: "Recorder | None" = None
    checkpoints: "Checkpoints | None" = None


def add_arguments(parser: ArgumentParser) -> None:
    count, period = _options.count, _options.whole_number(1, _options.U64_MAX)

    add = parser.add_mutually_exclusive_group().add_argument
    add("model", nargs="?", metavar="MODEL", help="a Python file, or the name of a scene")
    add("--model", dest="model_option", metavar="MODEL", help="the same, as an option")
    add("--legacy-model", metavar="FILE", help="a CellModeller model, if its text does not show it")

    add = parser.add_mutually_exclusive_group().add_argument
    add("--config", metavar="FILE", help="settings, as JSON; they override the model's own")
    add("--headless", metavar="FILE", help="the same as --config FILE --pace")

    add = parser.add_mutually_exclusive_group().add_argument
    add("--ticks", type=count, metavar="N", help="run N ticks; 0 runs until stopped")
    add("--steps", type=count, metavar="N", help="run N ticks; 0 runs none")

    add = parser.add_argument
    add(
        "--resume",
        metavar="CHECKPOINT",
        help="run on from it; give the model too if it has a controller or host systems",
    )
    add("--pace", action=BooleanOptionalAction, help="follow the wall clock, or go flat out")
    _options.add_model_settings(parser)
    _options.add_execution(parser)
    _options.add_memory_limit(parser)
    add("--hashes", metavar="FILE", help="write the state's hash at every tick")
    add("--replay", metavar="LOG", help="record the run, in a file that ends in .rtl")
    add("--replay-limit", type=_options.size, metavar="SIZE", help="the log's cap; default: 128M")
    add("--keyframe-every", type=period, metavar="N", help="ticks between the log's keyframes")
    add("--output", metavar="CHECKPOINT", help="save the last state, in .rtk or a colony's .json")
    add("--checkpoint-every", type=count, default=0, metavar="N", help="save beside --output too")
    _colony_run.add_arguments(parser)
    _run_reports.add_arguments(parser)
    add("--overwrite", action="store_true", help="let outputs replace files; --hashes always does")
    add("--quiet", action="store_true", help="show no progress and no info events")
    add("--json", action="store_true", help="print the summary as JSON")


def execute(arguments: Namespace) -> int:
    _resolve(arguments)
    _check_files(arguments)
    from retick._log import showing_info

    with showing_info(not arguments.quiet), ExitStack() as stack:
        run, watcher = (_models.build if arguments.resume is None else _models.resume)(arguments)
        engine = stack.enter_context(run).engine
        _observe(run, watcher, arguments, stack)
        colony = _colony_run.ColonyReport(run, arguments, has_bar=sys.stderr.isatty())
        reports = _run_reports.Reports(engine, arguments)
        outputs = _open_outputs(run, arguments, stack)
        failure, interrupted = _run(run, arguments)
    return _summarise(engine, failure, interrupted, outputs, reports, colony, arguments)


def _resolve(arguments: Namespace) -> None:
    """Fold the options that are aliases into one another, and check those that interact."""
    if arguments.model is None:
        arguments.model = (
            arguments.model_option if arguments.legacy_model is None else arguments.legacy_model
        )
    _run_reports.resolve(arguments)
    if arguments.headless is not None:
        arguments.config = arguments.headless
        arguments.pace = arguments.pace is not False
    if arguments.steps is not None:
        arguments.ticks = arguments.steps
    if arguments.model is None and arguments.config is None and arguments.resume is None:
        raise Refusal("nothing to run; give a model, as in: retick run particles --ticks 600")
    if arguments.ticks is None and not arguments.pace and arguments.stop_cell_count is None:
        raise Refusal("the run has no end; give --ticks N, or --ticks 0 to run until stopped")
    arguments.ticks = arguments.ticks or 0
    if arguments.checkpoint_every and arguments.output is None:
        raise Refusal("--checkpoint-every names its files after --output; give that too")
    if (arguments.replay_limit or arguments.keyframe_every) and arguments.replay is None:
        flag = "--replay-limit" if arguments.replay_limit else "--keyframe-every"
        raise Refusal(f"{flag} is for a recording; give --replay LOG too")


def _check_files(arguments: Namespace) -> None:
    log, sources = arguments.replay, (arguments.model, arguments.config)
    partial = None if log is None else f"{log}.partial"
    written = {"--hashes": arguments.hashes, "--replay": log, "the recording": partial}
    written |= _run_reports.written(arguments)
    # Only a checkpoint may replace the one that the run resumes.
    _files.check_apart(written, (*sources, arguments.resume))
    _files.check_apart({**written, "--output": arguments.output}, sources)
    _files.check_hashes(arguments.hashes)
    if arguments.output is not None:
        _files.check_checkpoint(arguments.output, overwrite=arguments.overwrite)
    if partial is not None:
        _files.check_output("--replay", log, ".rtl", overwrite=arguments.overwrite)
        if os.path.lexists(partial) and not arguments.overwrite:
            raise Refusal(
                f"{partial} exists, from a run that has not finished; choose another name, give "
                f"--overwrite, or first keep it with: {_files.recovery_command(partial)}"
            )


def _observe(
    run: "Run", watcher: "ConfigWatcher | None", arguments: Namespace, stack: ExitStack
) -> None:
    from retick_runner import Reloader
    from retick_runner._observers import ConfigReloader

    engine = run.engine
    with stage("engine"):
        # A missing compiler is refused here, while no file has been touched.
        if arguments.backend == "native":
            with engine._core:
                engine._backend.compile(engine._program)
        if arguments.steps == 0:
            engine.attach(SimpleNamespace(on_start=lambda engine: engine.interrupt()))
        # A pipe can be read only once.
        if watcher and arguments.pace and os.path.isfile(watcher.path):
            engine.attach(ConfigReloader(watcher, lambda error: _say(describe("config", error))))
        if arguments.pace and run.model is engine and os.path.isfile(arguments.model or ""):
            engine.attach(Reloader(on_error=_say_not_reloaded))
        if sys.stderr.isatty() and not arguments.quiet:
            from retick_cli._progress import progress_bar

            label = arguments.model or arguments.resume or arguments.config
            stack.enter_context(progress_bar(engine, label, arguments.ticks))


def _open_outputs(run: "Run", arguments: Namespace, stack: ExitStack) -> _Outputs:
    from retick_replay import Recorder
    from retick_runner._observers import Checkpoints, HashFile

    engine, outputs = run.engine, _Outputs()
    if arguments.output is not None:
        _files.prepare_checkpoint(run, arguments.output)
        outputs.checkpoints = Checkpoints(run, arguments.output, arguments.checkpoint_every)
        if not arguments.overwrite and arguments.steps != 0:
            end = engine.tick + arguments.ticks if arguments.ticks else None
            _files.refuse_existing(outputs.checkpoints.existing_siblings(engine.tick, end))
    if arguments.replay is not None:
        with stage("replay"):
            outputs.recorder = Recorder(
                arguments.replay,
                max_bytes=arguments.replay_limit,
                keyframe_ticks=arguments.keyframe_every,
            )
            engine.attach(outputs.recorder)
    try:
        if arguments.hashes is not None:
            with stage("hashes"):
                engine.attach(stack.enter_context(closing(HashFile(arguments.hashes))))
    except Refusal:
        if outputs.recorder:
            outputs.recorder.abort()
            with suppress(OSError):
                os.remove(outputs.recorder.partial_path)
        raise
    if outputs.checkpoints:
        engine.attach(outputs.checkpoints)
    return outputs


def _run(run: "Run", arguments: Namespace) -> tuple["RetickError | None", bool]:
    from retick import RetickError
    from retick._model_errors import located
    from retick_runner._observers import ending_on_signals

    # A bounded run takes one tick a frame, so that a late frame never makes it hurry.
    frame_budget = 1 if arguments.ticks else 5
    with ending_on_signals(run.engine) as signals:
        try:
            run.run_headless(arguments.ticks, frame_budget, pace=bool(arguments.pace))
        except RetickError as error:
            return error, bool(signals)
        except BrokenPipeError:
            raise
        except (Exception, SystemExit) as error:
            # It comes from the model's own callbacks, such as an observer that it attached.
            message = str(located(error, arguments.model or "the run", None, {}))
            return RetickError(message, code=run.engine.report.status), bool(signals)
    return None, bool(signals)


def _calls_behind(failure: "RetickError") -> str:
    """The traceback of the model's own exception without our frames, if it adds any."""
    import traceback

    if failure.code != "system_failed" or failure.__cause__ is None:
        return ""
    ours = ("retick", "retick_colony", "retick_runner", "contextlib")
    calls = traceback.StackSummary.extract(
        (frame, line)
        for frame, line in traceback.walk_tb(failure.__cause__.__traceback__)
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in ours
    )
    # The message of a host system has its innermost call already.
    shown = 0 if isinstance(failure, RuntimeError) else 1
    text = "".join(calls.format()).rstrip()
    return f"\nTraceback (most recent call last):\n{text}" if len(calls) > shown else ""


def _summarise(
    engine: "Engine",
    failure: "RetickError | None",
    interrupted: bool,
    outputs: _Outputs,
    reports: _run_reports.Reports,
    colony: _colony_run.ColonyReport,
    arguments: Namespace,
) -> int:
    report = engine.report
    counts = ("ticks", "dropped_ticks", "dropped_frames")
    summary: dict[str, object] = {name: getattr(report, name) if report else 0 for name in counts}
    summary["status"] = failure.code if failure else "ok"
    if failure:
        _say(describe("engine", failure) + _calls_behind(failure))
        if outputs.recorder and failure.code == "budget_exhausted" and not engine.failed:
            _say("--replay-limit raises the log's cap, as in --replay-limit 2G")
    elif interrupted:
        _say(f"interrupted after {summary['ticks']} ticks")
    files = _tell_of_files(outputs, arguments)
    if arguments.json:
        error = str(failure) if failure else None
        summary |= {"interrupted": interrupted, "error": error}
        print(json.dumps({**summary, **files, **colony.facts, **reports.to_json()}))
    else:
        print("retick-run headless", *(f"{name}={value}" for name, value in summary.items()))
        print(*reports.lines(), sep="\n")
        colony.tell(files.get("output"), failed=failure is not None)
    code = reports.finish()
    return FAILED if failure else code


def _tell_of_files(outputs: _Outputs, arguments: Namespace) -> dict[str, object]:
    """Say what was written, and return the same for the JSON summary."""
    files: dict[str, object] = {}
    lines = []
    if recorder := outputs.recorder:
        partial = None if recorder.published else recorder.partial_path
        files |= {"log": None if partial else recorder.path, "partial_log": partial}
        if partial:
            command = _files.recovery_command(partial)
            _say(f"the recording is in {partial}; to make a log of it, run: {command}")
        else:
            lines.append(f"recorded {recorder.ticks} ticks in {recorder.path}")
    if saver := outputs.checkpoints:
        files["output"] = None if saver.saved_tick is None else saver.path
        files["periodic_checkpoints"] = saver.periodic
        if saver.periodic:
            pattern = saver.sibling(0).replace("step-00000000", "step-*")
            lines.append(f"saved {saver.periodic} checkpoints as {pattern}")
        if saver.saved_tick is not None:
            lines.append(f"saved tick {saver.saved_tick} in {saver.path}")
    for line in () if arguments.quiet else lines:
        _say(line)
    return files


def _say_not_reloaded(error: "RetickError") -> None:
    _say(f"not reloaded, so the old systems go on: {error}")


def _say(message: str) -> None:
    say("run", message)
