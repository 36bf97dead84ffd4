"""Start a model of your own from a copy of a scene."""

import ast
import json
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from retick_cli._exits import OK, Refusal, stage
from retick_cli._hints import command_name


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("file", nargs="?", metavar="FILE", help="the Python file to write")
    add("--list", action="store_true", help="list the scenes")

    add = parser.add_argument
    add("--from", dest="scene", default="particles", metavar="SCENE", help="default: particles")
    add("--overwrite", action="store_true", help="replace FILE if it exists")
    add("--json", action="store_true", help="print the result as JSON")


def execute(arguments: Namespace) -> int:
    with stage("scene"):
        if arguments.list:
            _list(arguments)
        else:
            _copy(arguments)
    return OK


def _list(arguments: Namespace) -> None:
    from retick_runner._scenes import scene_file, scene_modules

    summaries = {
        name: (ast.get_docstring(ast.parse(scene_file(name).read_bytes())) or "").split("\n")[0]
        for name in scene_modules()
    }
    if arguments.json:
        print(json.dumps(summaries))
        return
    for name, summary in summaries.items():
        print(f"{name:{max(map(len, summaries))}}  {summary}")


def _copy(arguments: Namespace) -> None:
    from retick_runner._scenes import scene_file, scene_modules

    name = arguments.file
    if name in scene_modules():
        raise Refusal(f"{name!r} is a scene, not a file; try: retick new {name}.py --from {name}")
    source = scene_file(arguments.scene).read_bytes()
    try:
        with Path(name).open("wb" if arguments.overwrite else "xb") as file:
            file.write(source)
    except FileExistsError:
        raise Refusal(f"{name} exists; choose another name, or give --overwrite") from None
    except OSError as error:
        raise Refusal(f"cannot write {name!r}: {error.strerror}; choose another place") from None
    if arguments.json:
        print(json.dumps({"file": name, "scene": arguments.scene}))
    else:
        print(f"Wrote {name}. Run it with: {command_name()} run {shlex.quote(name)} --ticks 600")
