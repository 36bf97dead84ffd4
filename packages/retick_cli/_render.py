"""Draw a checkpoint or a tick of a log as PNG or SVG, or a log as a GIF."""

import json
import os
from argparse import ArgumentParser, Namespace

from retick_cli import _files, _models, _options
from retick_cli._exits import OK


def add_arguments(parser: ArgumentParser) -> None:
    add, period = parser.add_argument, _options.whole_number(1, _options.U64_MAX)
    add("file", metavar="FILE", help="a checkpoint or a log")
    add("--output", required=True, metavar="PICTURE", help="ends in .png, .svg or .gif")
    add("--tick", "--to", type=_options.count, metavar="N", help="default: the log's last")
    add("--from", dest="start", type=_options.count, metavar="N", help="a GIF's first tick")
    add("--every", type=period, metavar="N", help="ticks to a GIF's frame; default: 100 frames")
    add("--width", type=_options.whole_number(200, 8000), default=800, metavar="PIXELS")
    add_choices(parser)
    _options.add_execution(parser)
    _options.add_memory_limit(parser)
    add("--overwrite", action="store_true", help="let the picture replace a file")
    add("--json", action="store_true", help="print the result as JSON")


def add_choices(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--colour", "--color", metavar="FIELD", help="as Type.field; a wrong one lists them")
    add("--grid", metavar="FIELD", help="the grid's field or the signal to show, or none")
    add("--axis", choices=["x", "y", "z"], default="z", help="look along it, and slice across it")
    add("--layer", type=_options.count, metavar="N", help="the slice; default: the middle one")


def execute(arguments: Namespace) -> int:
    from retick_viewer import render

    output = arguments.output
    _files.check_apart({"--output": output}, [arguments.file])
    if (suffix := os.path.splitext(output)[1].lower()) in (".png", ".svg", ".gif"):
        _files.check_output("--output", output, suffix, overwrite=arguments.overwrite)
    names = ("tick", "start", "every", "colour", "grid", "axis", "layer", "width", "memory_limit")
    with _files.reading("render", arguments.file):
        options = {name: getattr(arguments, name) for name in names}
        ticks = render(arguments.file, output, **options, **_models.execution(arguments))
    report = {"frames": len(ticks), "tick": ticks[-1]}
    words = (f"{name}={value}" for name, value in report.items())
    print(
        json.dumps({"output": output, **report})
        if arguments.json
        else f"wrote {output} {' '.join(words)}"
    )
    return OK
