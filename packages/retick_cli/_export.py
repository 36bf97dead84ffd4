"""Write a log or checkpoints as Parquet or CSV tables, and their grids as Zarr."""

import json
from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from retick_cli import _files, _models, _options
from retick_cli._exits import OK


def add_arguments(parser: ArgumentParser) -> None:
    add, period = parser.add_argument, _options.whole_number(1, _options.U64_MAX)
    add("files", nargs="+", metavar="FILE", help="a log, or checkpoints of one model")
    add("--output", required=True, metavar="DIR", help="a new folder")
    add("--from", dest="start", type=_options.count, metavar="TICK", help="default: the first")
    add("--to", dest="stop", type=_options.count, metavar="TICK", help="default: the last")
    add("--every", type=period, default=1, metavar="N", help="write each N-th tick")
    add("--csv", action="store_true", help="write the tables as CSV")
    add("--contacts", action=BooleanOptionalAction, default=True, help="a colony's, at each tick")
    _options.add_execution(parser)
    _options.add_memory_limit(parser)
    add("--overwrite", action="store_true", help="replace an earlier export")
    add("--quiet", action="store_true", help="show no progress")
    add("--json", action="store_true", help="print the result as JSON")


def execute(arguments: Namespace) -> int:
    from retick_cli._progress import counter
    from retick_runner import export

    names = ("start", "stop", "every", "csv", "contacts", "overwrite", "memory_limit")
    options = {name: getattr(arguments, name) for name in names} | _models.execution(arguments)
    with (
        _files.reading("export", arguments.files[0]),
        counter("exporting", "ticks", quiet=arguments.quiet) as show,
    ):
        rows = export(arguments.files, arguments.output, progress=show, **options)
    if arguments.json:
        print(json.dumps({"output": arguments.output, "rows": rows}))
    else:
        print(f"wrote {arguments.output}")
        for name, count in rows.items():
            print(f"  {name}: {count:,} {'ticks' if '/' in name else 'rows'}")
    return OK
