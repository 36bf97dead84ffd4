"""Make a log of every complete tick that a crash or a failed run left."""

import json
from argparse import ArgumentParser, Namespace

from retick_cli import _files, _options
from retick_cli._exits import OK


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("partial", metavar="PARTIAL", help="a LOG.partial, or a log that is cut or damaged")
    add("--output", required=True, metavar="LOG", help="the log to write, which ends in .rtl")
    add("--overwrite", action="store_true", help="replace LOG if it exists")
    _options.add_memory_limit(parser)
    add("--json", action="store_true", help="print the result as JSON")


def execute(arguments: Namespace) -> int:
    _files.check_apart({"--output": arguments.output}, [arguments.partial])
    _files.check_output("--output", arguments.output, ".rtl", overwrite=arguments.overwrite)
    from retick_replay import recover

    with _files.reading("log", arguments.partial):
        found = recover(arguments.partial, arguments.output, memory_limit=arguments.memory_limit)
    result = {
        "ticks": found.last_tick - found.tick,
        "first_tick": found.tick,
        "last_tick": found.last_tick,
        "dropped_bytes": found.size - found.valid_size,
    }
    if arguments.json:
        more = {"failed": found.failed, "damage": found.damage or None}
        print(json.dumps({"output": arguments.output, **result, **more}))
        return OK
    print(f"wrote {arguments.output}", *(f"{name}={value}" for name, value in result.items()))
    if found.damage:
        print(f"reading stopped after byte {found.valid_size}: {found.damage}")
    if found.failed:
        print("It ends with the inputs of the tick that failed, so replaying repeats the failure.")
    return OK
