"""Name the first tick, entities, fields and values in which two logs or checkpoints differ."""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING

from retick_cli import _colony_files, _differences, _files, _models, _options
from retick_cli._exits import FAILED, OK, Refusal

if TYPE_CHECKING:
    from retick_replay import Diff, Difference


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="a log or a checkpoint")
    add("b", metavar="B", help="another")
    add("--entries", type=_options.count, default=16, metavar="N", help="list N; default: 16")
    _options.add_execution(parser)
    _options.add_memory_limit(parser)
    add("--json", action="store_true", help="print the result as JSON")


def _compare(arguments: Namespace) -> "Diff":
    from retick_checkpoint._colony_json import is_json
    from retick_replay import diff

    paths, limit = [arguments.a, arguments.b], arguments.memory_limit
    a, b = (_colony_files.bundle_of(path, limit) for path in paths)
    with ExitStack() as stack:
        if any(map(is_json, paths)):
            if a is None or b is None:
                raise Refusal(
                    "a colony's JSON can be compared only with another checkpoint of a colony; "
                    "make one of a log with `retick replay LOG --to TICK --output FILE.json`"
                )
            paths = [_colony_files.as_engine_file(bundle, stack) for bundle in (a, b)]
        options = _models.execution(arguments)
        found = diff(paths[0], paths[1], limit=arguments.entries, memory_limit=limit, **options)
    if a is None or b is None or a.controller == b.controller:
        return found
    if a.controller is None or b.controller is None:
        note = f"only {'B' if a.controller is None else 'A'} has a controller"
        return replace(found, notes=(*found.notes, note))
    place = _colony_files.first_difference(a.controller, b.controller)
    notes = (*found.notes, f"the controllers differ, first at {place!a:.200}")
    return replace(found, result="divergent", notes=notes)


def execute(arguments: Namespace) -> int:
    with _files.reading("diff", arguments.a), _files.reading("diff", arguments.b):
        found = _compare(arguments)
    frames = [last - first for first, last in (found.ticks_a, found.ticks_b)]
    if arguments.json:
        report = {
            "result": found.result,
            "first_divergent_tick": found.tick,
            "ticks_a": found.ticks_a,
            "ticks_b": found.ticks_b,
        }
        print(_differences.as_json(report | _differences.details(found)))
    else:
        lengths_differ = all(frames) and found.ticks_a[1] != found.ticks_b[1]
        print(f"replay_diff result={found.result}")
        print(f"frames_a={frames[0]}\nframes_b={frames[1]}")
        print(f"first_divergent_tick={found.tick or 0}")
        print(f"length_divergence={_word(lengths_differ or found.result == 'length_divergence')}")
        print(f"full_state_divergent={_word(found.result == 'divergent')}")
        print(f"differing_items={sum(found.counts.values())}")
        print(f"reported_items={len(found.differences)}")
        for each in found.differences:
            print(f"{_item(each)}\n  {_differences.sentence(each, 'A', 'B')}")
        for line in _differences.closing_lines(found):
            print(line)
    return OK if found.result == "identical" else FAILED


def _word(flag: bool) -> str:
    return str(flag).lower()


def _item(each: "Difference") -> str:
    slot = "-" if each.entity is None else each.entity & 0xFFFFFFFF
    presence = "b_only" if each.a is None else "a_only" if each.b is None else "both"
    return (
        f"item slot={slot} component={each.type or 0} presence={presence} "
        f"a={each.a_bytes.hex() or '-'} b={each.b_bytes.hex() or '-'}"
    )
