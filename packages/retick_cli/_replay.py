"""Play a log and verify every tick, with its own program or with today's model."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from retick_cli import _differences, _files, _models, _options
from retick_cli._exits import FAILED, OK, Refusal, describe, say, stage

if TYPE_CHECKING:
    from retick import RetickError
    from retick_replay import Diff, Player
    from retick_runner import Run

Write = Callable[[int, int], object]


@dataclass
class _Outcome:
    start: int  # the tick of the baseline's first line
    baseline: Sequence[int] | None
    lines: int = 0
    tick: int = 0
    hash: int = 0
    mismatch: dict[str, object] | None = None
    baseline_lines: tuple[int, int] | None = None  # its count and ours, if they differ
    change: "Diff | None" = None
    failure: "RetickError | None" = None
    output: str | None = None
    rerun: "Run | None" = None  # a colony's model, whose commands the log's cannot stand for
    notes: list[str] = field(default_factory=list)

    def take(self, tick: int, hash: int) -> None:
        baseline, line = self.baseline, self.lines
        if baseline and line < len(baseline) and baseline[line] != hash:
            self.differ(tick, baseline[line], hash, "baseline")
        self.tick, self.hash, self.lines = tick, hash, line + 1

    def differ(self, tick: int, expected: int, actual: int, source: str) -> None:
        hashes = {"expected": f"{expected:016x}", "actual": f"{actual:016x}"}
        self.mismatch = self.mismatch or {"tick": tick, **hashes, "source": source}

    @property
    def result(self) -> str:
        if self.baseline_lines:
            return "length_mismatch"
        return "mismatch" if self.mismatch else "failed" if self.failure else "ok"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("log", metavar="LOG", help="what `retick run --replay` or a Recorder wrote")
    add("--hashes", metavar="FILE", help="write the hash lines here, instead of to stdout")
    add("--expect", metavar="FILE", help="compare the hash lines with this file's")
    add("--to", type=_options.count, metavar="TICK", help="end there, by keyframes if it can")
    add("--output", metavar="CHECKPOINT", help="save the state that it ends in")
    add("--overwrite", action="store_true", help="let --output replace a file")
    add("--no-verify", dest="verify", action="store_false", help="ignore the recorded hashes")
    add("--model", metavar="MODEL", help="run this file or scene on the recorded inputs")
    add("--keep-start", action="store_true", help="with --model: do not compare the first state")
    add("--entries", type=_options.count, default=16, metavar="N", help="differences to list")
    add("--config", metavar="FILE", help="settings for the model; the log must agree with them")
    _options.add_model_settings(parser)
    _options.add_execution(parser)
    _options.add_memory_limit(parser)
    add("--quiet", action="store_true", help="print no hash lines")
    add("--json", action="store_true", help="print the result as JSON, and no hash lines")


def execute(arguments: Namespace) -> int:
    _check(arguments)
    from retick_replay import Player

    with ExitStack() as stack:
        with _files.reading("log", arguments.log):
            player = Player(
                arguments.log,
                verify=arguments.verify,
                memory_limit=arguments.memory_limit,
                **_models.execution(arguments),
            )
        stack.enter_context(player)
        end = player.last_tick if arguments.to is None else arguments.to
        if not player.first_tick <= end <= player.last_tick:
            raise Refusal(
                f"--to is {end}, but {arguments.log} holds ticks {player.first_tick} to "
                f"{player.last_tick}"
            )
        outcome = _Outcome(player.first_tick, _baseline(arguments, player))
        if arguments.model is None:
            _check_settings(arguments, player)
        else:
            _take_model(arguments, player, outcome, stack)
        write = _hash_writer(arguments, stack)
        if outcome.change:
            write(outcome.tick, outcome.hash)
        elif outcome.rerun:
            _play_beside(arguments, player, outcome.rerun, end, write, outcome)
        else:
            _play(arguments, player, end, write, outcome)
    sys.stdout.flush()
    _report(arguments, outcome)
    return OK if outcome.result == "ok" else FAILED


def _check(arguments: Namespace) -> None:
    if arguments.model is None and (arguments.parameter or arguments.keep_start):
        flag = "--parameter" if arguments.parameter else "--keep-start"
        raise Refusal(f"{flag} is for a model; give --model MODEL too")
    _files.check_apart(
        {"--hashes": arguments.hashes, "--output": arguments.output},
        (arguments.log, arguments.expect, arguments.model, arguments.config),
    )
    _files.check_hashes(arguments.hashes)
    if arguments.output is not None:
        _files.check_checkpoint(arguments.output, overwrite=arguments.overwrite)


def _baseline(arguments: Namespace, player: "Player") -> Sequence[int] | None:
    from retick_replay._baseline import read_baseline

    if arguments.expect is None:
        return None
    with stage("baseline"):
        hashes = read_baseline(arguments.expect, player.first_tick)
    return hashes if arguments.to is None else hashes[: arguments.to - player.first_tick + 1]


def _check_settings(arguments: Namespace, player: "Player") -> None:
    from retick import Engine, RetickError
    from retick_replay._identity import explain_mismatch

    config, _ = _models.configure(arguments, player.engine.config)
    if config != player.engine.config:
        with stage("replay"), Engine(config, backend="interp", threads=1) as wanted:
            if mismatch := explain_mismatch(player.engine, wanted, schema=False):
                raise RetickError(mismatch)


def _take_model(
    arguments: Namespace, player: "Player", outcome: _Outcome, stack: ExitStack
) -> None:
    from retick import RetickError
    from retick_replay._regression import diff_start, starts_as_built
    from retick_runner._origin import recorded_parameters

    described = player.description
    with stage("log"):
        recorded = recorded_parameters(described.provenance)
    if recorded is None:
        outcome.notes.append("the log could not hold its parameters; give them with --parameter")
    if arguments.dt is None:
        with suppress(KeyError, ArgumentTypeError):
            arguments.dt = _options.duration(described.provenance["dt"])
    run, _ = _models.build(arguments, like=described)
    engine = stack.enter_context(run).engine
    with stage("replay"):
        if run.model is not engine:
            outcome.rerun = run
            if arguments.keep_start or not starts_as_built(player):
                raise RetickError(
                    "a log holds no controller's state, so a colony's model can be checked only "
                    "from where build() left it; play this log without --model"
                )
        if not starts_as_built(player):
            outcome.notes.append("the log starts after build(), whose state is not compared")
        elif arguments.verify and not arguments.keep_start:
            outcome.change = diff_start(player, engine, arguments.entries)
        if outcome.change:
            outcome.differ(engine.tick, described.hash, engine.state_hash(), "log")
            outcome.take(engine.tick, engine.state_hash())
            if not outcome.rerun:
                outcome.notes.append("--keep-start runs the model on from the recorded state")
        elif not outcome.rerun:
            player._drive(engine)


def _hash_writer(arguments: Namespace, stack: ExitStack) -> Write:
    from retick_runner._observers import HashFile

    if arguments.hashes is not None:
        with stage("hashes"):
            return stack.enter_context(closing(HashFile(arguments.hashes))).write
    if arguments.json or arguments.quiet or arguments.to is not None or sys.stdout.isatty():
        return lambda tick, hash: None
    return lambda tick, hash: sys.stdout.write(f"{tick} {hash:016x}\n")


def _play(
    arguments: Namespace, player: "Player", end: int, write: Write, outcome: _Outcome
) -> None:
    from retick import RetickError
    from retick_replay import MismatchError
    from retick_replay._regression import diff_departure

    def emit(tick: int, hash: int) -> None:
        outcome.take(tick, hash)
        write(tick, hash)

    # Keyframes hold what the recorded code did, and give no hashes for the ticks that they skip.
    seeks = not any([arguments.to is None, arguments.model, arguments.hashes, arguments.expect])
    with stage("replay"):
        try:
            if seeks:
                player.seek(end)
            emit(player.tick, player.engine.state_hash())
            for tick, hash in player.hashes(end - player.tick):
                emit(tick, hash)
            if player.tick < end:
                raise KeyboardInterrupt  # The model's own code has interrupted its engine.
            _conclude(arguments, player, outcome)
        except MismatchError as error:
            outcome.differ(error.tick, error.expected, error.actual, "log")
            if arguments.model is not None:
                limits = arguments.entries, arguments.memory_limit
                outcome.change = diff_departure(arguments.log, player.engine, *limits)
        except RetickError as error:
            if not player.engine.failed or error.code in ("malformed_input", "io_error"):
                raise
            outcome.failure = error
            if player.description.failed and player.tick == player.last_tick:
                outcome.notes.append("the recorded run failed in this tick too")


def _play_beside(
    arguments: Namespace, player: "Player", run: "Run", end: int, write: Write, outcome: _Outcome
) -> None:
    """Step a colony's controller beside its log, until they part."""
    from retick_replay._diff import diff_states

    with stage("replay"):
        while True:
            tick, hash = run.engine.tick, run.engine.state_hash()
            outcome.take(tick, hash)
            write(tick, hash)
            if arguments.verify and hash != (recorded := player.engine.state_hash()):
                outcome.differ(player.tick, recorded, hash, "log")
                outcome.change = diff_states(player.engine, run.engine, arguments.entries)
                return
            if player.tick == end:
                break
            player.step()
            run.step()
        _conclude(arguments, player, outcome)


def _conclude(arguments: Namespace, player: "Player", outcome: _Outcome) -> None:
    from retick_runner._colonies import run_of

    if outcome.baseline is not None and len(outcome.baseline) != outcome.lines:
        outcome.baseline_lines = (len(outcome.baseline), outcome.lines)
    if arguments.output is not None and outcome.result == "ok":
        with stage("output"):
            run = outcome.rerun or run_of(player.engine)
            _files.prepare_checkpoint(run, arguments.output)
            run.save(arguments.output)
        outcome.output = arguments.output
    if arguments.to is None:
        player.step()
        if player.description.failed:
            outcome.notes.append("the tick in which the recorded run failed now completes")


def _report(arguments: Namespace, outcome: _Outcome) -> None:
    lines = []
    if mismatch := outcome.mismatch:
        tick = mismatch["tick"]
        lines.append(
            f"hash mismatch at tick {tick} (first divergence)\n"
            f"  baseline: {tick} {mismatch['expected']}\n  replay:   {tick} {mismatch['actual']}"
        )
    if change := outcome.change:
        items = [_differences.sentence(each, "the log", "the model") for each in change.differences]
        head = f"behaviour first changed at tick {change.tick}"
        lines.append("\n  ".join([head, *items, *_differences.closing_lines(change)]))
    if counts := outcome.baseline_lines:
        lines.append(
            f"baseline stream length mismatch: the baseline has {counts[0]} lines and the replay "
            f"{counts[1]}; first missing/extra at tick {outcome.start + min(counts)}"
        )
    if outcome.failure:
        lines.append(describe("replay", outcome.failure))
    lines += outcome.notes
    if outcome.output:
        lines.append(f"saved tick {outcome.tick} in {outcome.output}")
    elif arguments.to is not None and outcome.result == "ok":
        lines.append(f"tick {outcome.tick} has the hash {outcome.hash:016x}")
    for line in lines:
        say("replay", line)
    summary = {"frames": max(outcome.lines - 1, 0), "hash_lines": outcome.lines}
    summary_line = " ".join(f"{name}={value}" for name, value in summary.items())
    print(f"retick-replay {summary_line} result={outcome.result}", file=sys.stderr)
    if arguments.json:
        report = {
            "result": outcome.result,
            **summary,
            "tick": outcome.tick,
            "hash": f"{outcome.hash:016x}",
            "mismatch": outcome.mismatch,
            "baseline_lines": None if outcome.baseline is None else len(outcome.baseline),
            "change": _differences.details(change) if change else None,
            "error": str(outcome.failure) if outcome.failure else None,
            "output": outcome.output,
            "notes": outcome.notes,
        }
        print(_differences.as_json(report))
