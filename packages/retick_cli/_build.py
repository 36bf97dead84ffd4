"""Save a model's program and first state as a checkpoint, which needs no Python to run."""

import json
from argparse import ArgumentParser, Namespace

from retick_cli import _files, _models, _options
from retick_cli._exits import OK, say, stage


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a Python file, or the name of a scene")
    add("--output", required=True, metavar="FILE", help="the checkpoint, which ends in .rtk")
    add("--config", metavar="FILE", help="settings, as JSON; they override the model's own")
    _options.add_model_settings(parser)
    add("--overwrite", action="store_true", help="replace FILE if it exists")
    add("--json", action="store_true", help="print the result as JSON")
    # No tick runs, so there is nothing to compile.
    parser.set_defaults(backend="interp", threads=1, isa=None)


def execute(arguments: Namespace) -> int:
    _files.check_apart({"--output": arguments.output}, (arguments.model, arguments.config))
    _files.check_output("--output", arguments.output, ".rtk", overwrite=arguments.overwrite)
    from retick import HostSystem

    run, _ = _models.build(arguments)
    engine = run.engine
    with run, stage("output"):
        run.save(arguments.output)
        hosted = [each.name for each in engine._program.systems if isinstance(each, HostSystem)]
        result = {
            "tick": engine.tick,
            "entities": engine.world.count(),
            "hash": f"{engine.state_hash():016x}",
            "program_digest": f"{engine.program_digest:016x}",
        }
    if hosted:
        say("build", f"the file lacks the code of host systems: {', '.join(hosted)}")
    if arguments.json:
        print(json.dumps({"output": arguments.output, **result, "host_systems": hosted}))
    else:
        print(f"wrote {arguments.output}", *(f"{name}={value}" for name, value in result.items()))
    return OK
