"""Show where the ticks of a model or a log go, or what moved between two profiles."""

import json
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING

from retick_cli import _files, _models, _options, _sources
from retick_cli._exits import FAILED, OK, Refusal, describe, say, stage
from retick_cli._hints import command_name

if TYPE_CHECKING:
    from retick_profiler._timeline import Timeline
    from retick_replay import Player

DEFAULT_TICKS = 300
# --at runs this many ticks first, to warm the caches and to compare with.
_LEAD_IN = 8


def add_arguments(parser: ArgumentParser) -> None:
    count, some = _options.count, _options.whole_number(1, _options.U64_MAX)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("model", nargs="?", metavar="MODEL|LOG", help="a Python file, a scene's name, or a log")
    add("--compare", nargs=2, metavar=("A", "B"), help="two files from --prof-out")
    add = parser.add_argument
    add("--from", dest="start", type=count, metavar="TICK", help="the first tick to measure")
    add("--ticks", type=some, metavar="N", help=f"default: {DEFAULT_TICKS}, or all of a log")
    add("--at", type=count, metavar="TICK", help="this tick, beside those just before it")
    add("--repeat", type=some, metavar="N", help="keep the fastest of N runs; 3 with --at")
    add("--model", dest="code", metavar="MODEL", help="run this on a log's inputs")
    _sources.add_arguments(parser)
    add("--plot", metavar="PICTURE", help="draw each tick's rows, in a .png, .svg or .pdf")
    add("--prof-out", "--output", metavar="FILE", help="write the profile as JSON")
    add("--trace", metavar="FILE", help="write a Chrome trace, which Perfetto opens")
    add("--json", action="store_true", help="print the profile as JSON")


def execute(arguments: Namespace) -> int:
    if arguments.compare:
        return _compare(arguments)
    _check(arguments)
    with ExitStack() as stack:
        timeline, played = _record(arguments, stack)
        if timeline.failure:
            _say(describe("engine", timeline.failure))
        if not timeline.ticks and timeline.failure:
            return FAILED
        if not timeline.ticks:
            raise Refusal(f"{arguments.model} runs no tick after tick {timeline.first_tick}")
        for _ in range((arguments.repeat or (1 if arguments.at is None else 3)) - 1):
            with ExitStack() as again:
                timeline = timeline.fastest(_record(arguments, again)[0])
        _show(timeline, arguments)
        if played:
            _say(_sources.played_note(played, "give --model MODEL too"))
        _write(timeline, arguments)
    return FAILED if timeline.failure else OK


def _check(arguments: Namespace) -> None:
    from retick_profiler._plot import picture_format

    if arguments.at is not None and (arguments.start is not None or arguments.ticks):
        raise Refusal("--at names the one tick to measure; leave out --from and --ticks")
    if arguments.code and not _sources.is_log(arguments.model):
        raise Refusal("--model is for a log; give that first, or the model alone")
    outputs = {"--prof-out": arguments.prof_out, "--trace": arguments.trace}
    for flag, path in outputs.items():
        _files.check_report(flag, path)
    inputs = arguments.model, arguments.config, arguments.code
    _files.check_apart({**outputs, "--plot": arguments.plot}, inputs)
    if arguments.plot is not None:
        with stage("plot"):
            picture_format(arguments.plot)


def _record(arguments: Namespace, stack: ExitStack) -> tuple["Timeline", list[str]]:
    """The timeline, and the host systems whose code is not in it."""
    from retick_profiler._timeline import Timeline
    from retick_replay import Player

    # With --model, the options that a log refuses are the model's.
    source = (_sources.open_log if arguments.code else _sources.open_source)(arguments)
    stack.push(source)
    first, at = source.engine.tick, arguments.at
    wanted = next(tick for tick in (at, arguments.start, first) if tick is not None)
    start = wanted if at is None else max(at - _LEAD_IN, first)
    ticks = arguments.ticks if at is None else at + 1 - start
    with stage("engine"):
        if isinstance(source, Player):
            if not first <= wanted < source.last_tick:
                held = f"ticks {first} to {source.last_tick - 1}" if source.ticks else "no tick"
                raise Refusal(f"there is no tick {wanted} in {arguments.model}; it holds {held}")
            if arguments.code:
                _take_model(arguments, source, stack)
            source.seek(start)
            ticks = min(ticks or source.ticks, source.last_tick - start)
        elif wanted < first or (start > first and source.step(start - first) < start - first):
            raise Refusal(f"{arguments.model} has no tick {wanted}; it is at {source.engine.tick}")
        timeline = Timeline.record(source.engine, source.step, ticks or DEFAULT_TICKS)
    if at is not None and timeline.ticks < ticks and not timeline.failure:
        raise Refusal(f"{arguments.model} has no tick {at}; it ends at {source.engine.tick}")
    return timeline, [] if arguments.code else _sources.played_systems(source)


def _take_model(arguments: Namespace, player: "Player", stack: ExitStack) -> None:
    run, _ = _models.build(
        Namespace(**vars(arguments) | {"model": arguments.code}), like=player.description
    )
    player._drive(stack.enter_context(run).engine)


def _show(timeline: "Timeline", arguments: Namespace) -> None:
    from retick_profiler import _tables

    if arguments.json:
        print(json.dumps(timeline.to_json()))
    elif arguments.at is not None:
        print(_tables.last_tick_table(timeline))
    else:
        makers = _tables.overview, _tables.rows_table, _tables.memory_table, _tables.slowest_table
        print(*filter(None, (make(timeline) for make in makers)), sep="\n\n")
        tick = timeline.slowest_ticks(1)[0]["tick"]
        _say(f"to tell a spike from noise, run `{command_name()} profile` again with --at {tick}")


def _write(timeline: "Timeline", arguments: Namespace) -> None:
    from retick._writing import write_whole
    from retick_profiler._plot import plot

    if arguments.prof_out is not None:
        with stage("prof-out"):
            write_whole(arguments.prof_out, [json.dumps(timeline.to_json()).encode()])
    if arguments.trace is not None:
        with stage("trace"):
            timeline.trace.write(arguments.trace)
    if arguments.plot is not None:
        with stage("plot"):
            plot(timeline, arguments.plot, arguments.model)


def _compare(arguments: Namespace) -> int:
    from retick_profiler._compare import changes_table, compare

    if any(getattr(arguments, name) is not None for name in ("plot", "prof_out", "trace")):
        raise Refusal("--compare writes no file; leave out --plot, --prof-out and --trace")
    with stage("compare"):
        changes = compare(*arguments.compare)
    print(json.dumps(list(map(asdict, changes))) if arguments.json else changes_table(changes))
    return OK


def _say(message: str) -> None:
    say("profile", message)
