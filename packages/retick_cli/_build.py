"""Save a model's program and first state as a checkpoint, which needs no Python to run."""

import json
import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from retick_cli import _files, _models, _options
from retick_cli._exits import OK, Refusal, say, stage

if TYPE_CHECKING:
    from retick import Engine


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a Python file, or the name of a scene")
    add(
        "--output",
        required=True,
        metavar="FILE",
        help="the checkpoint, in .rtk or a colony's .json",
    )
    add("--emit-c", metavar="DIR", help="write the scripts as C there, with a typed header")
    add("--config", metavar="FILE", help="settings, as JSON; they override the model's own")
    _options.add_model_settings(parser)
    add("--overwrite", action="store_true", help="replace files that exist")
    add("--json", action="store_true", help="print the result as JSON")
    # No tick runs, so there is nothing to compile.
    parser.set_defaults(backend="interp", threads=1, isa=None)


def execute(arguments: Namespace) -> int:
    _files.check_apart({"--output": arguments.output}, (arguments.model, arguments.config))
    _files.check_checkpoint(arguments.output, overwrite=arguments.overwrite)
    from retick import HostSystem
    from retick._reflect import Kernel
    from retick._writing import write_whole

    run, _ = _models.build(arguments)
    engine = run.engine
    with run, stage("output"):
        sources = {} if arguments.emit_c is None else _sources(engine, arguments)
        _files.prepare_checkpoint(run, arguments.output)
        run.save(arguments.output)
        for path, text in sources.items():
            write_whole(path, [text.encode()])
        coded = [each for each in engine._program.systems if isinstance(each, HostSystem)]
        hosted = [each.name for each in coded if not isinstance(each, Kernel)]
        result = {
            "tick": engine.tick,
            "entities": engine.world.count(),
            "hash": f"{engine.state_hash():016x}",
            "program_digest": f"{engine.program_digest:016x}",
        }
    if hosted:
        say("build", f"the file lacks the code of host systems: {', '.join(hosted)}")
    if arguments.json:
        print(
            json.dumps(
                {
                    "output": arguments.output,
                    **result,
                    "host_systems": hosted,
                    "emitted": list(sources),
                }
            )
        )
    else:
        print(f"wrote {arguments.output}", *(f"{name}={value}" for name, value in result.items()))
        for path in sources:
            print(f"wrote {path}")
    return OK


def _sources(engine: "Engine", arguments: Namespace) -> dict[str, str]:
    """The texts of --emit-c by path, in a folder that now exists. They are named after --output."""
    from retick.native import c_files

    folder, stem = arguments.emit_c, os.path.splitext(os.path.basename(arguments.output))[0]
    sources = {os.path.join(folder, name): text for name, text in c_files(engine, stem).items()}
    try:
        os.makedirs(folder, exist_ok=True)
        for path in filter(os.path.exists, sources):
            with open(path, "rb") as file:
                # A host's own source may well have the model's name.
                if not sources[path].encode().startswith(file.readline(200) or b"\0"):
                    raise Refusal(f"{path} was not written by --emit-c; choose another folder")
    except OSError as error:
        raise Refusal(f"--emit-c cannot use {folder!r}: {error.strerror}; name a folder") from None
    if not arguments.overwrite:
        _files.refuse_existing(sources)
    return sources
