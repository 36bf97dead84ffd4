"""Name the first tick, entities, fields and values in which two logs or checkpoints differ."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from retick_cli import _differences, _files, _models, _options
from retick_cli._exits import FAILED, OK

if TYPE_CHECKING:
    from retick_replay import Difference


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("a", metavar="A", help="a log or a checkpoint")
    add("b", metavar="B", help="another")
    add("--entries", type=_options.count, default=16, metavar="N", help="list N; default: 16")
    _options.add_execution(parser)
    _options.add_memory_limit(parser)
    add("--json", action="store_true", help="print the result as JSON")


def execute(arguments: Namespace) -> int:
    from retick_replay import diff

    with _files.reading("diff", arguments.a), _files.reading("diff", arguments.b):
        found = diff(
            arguments.a,
            arguments.b,
            limit=arguments.entries,
            memory_limit=arguments.memory_limit,
            **_models.execution(arguments),
        )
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
