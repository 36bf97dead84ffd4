"""Run a model for many seeds and parameters on a Dask cluster, and tabulate the results."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from retick_cli import _models, _options
from retick_cli._exits import FAILED, OK, Refusal, say, stage

if TYPE_CHECKING:
    from retick_runner import SweepProgress

_SHOWN_ERRORS = 10


def add_arguments(parser: ArgumentParser) -> None:
    add, count = parser.add_argument, _options.count
    period = _options.whole_number(1, _options.U64_MAX)
    add("model", metavar="MODEL", help="a Python file, or the name of a scene")
    add("--seeds", type=_options.seeds, required=True, metavar="A..B", help="both ends included")
    add("--ticks", "--steps", type=count, required=True, metavar="N", help="of each job")
    add("--output", required=True, metavar="DIR", help="give it again to run what is left")
    for flag, value, purpose in (
        ("--grid", "JSON_LIST", "a job for each of these values"),
        ("--parameter", "JSON", "the same for all jobs"),
    ):
        repeated = {"type": _options.parameter, "action": "append", "default": []}
        add(flag, **repeated, metavar=f"NAME={value}", help=f"{purpose}; may be repeated")  # type: ignore[arg-type]
    add("--dt", type=_options.duration, metavar="T", help="a colony's step; default: its model's")
    add("--stop-cell-count", type=period, metavar="N", help="end a colony's job at N cells")
    add("--checkpoint-every", type=count, default=0, metavar="N", help="default: each 30 seconds")
    _options.add_cluster(parser)
    add("--backend", default="auto", metavar="NAME", help="as for run")
    add("--threads", type=_options.whole_number(1, 256), default=1, metavar="N", help="for a job")
    add("--overwrite", action="store_true", help="run every job afresh")
    add("--quiet", action="store_true", help="show no progress")
    add("--json", action="store_true", help="print the summary as JSON")


def execute(arguments: Namespace) -> int:
    from retick_cli._progress import counter
    from retick_runner import sweep

    grid = dict(arguments.grid)
    if len(grid) < len(arguments.grid):
        raise Refusal("--grid names one parameter twice; give all its values in one list")
    names = "seeds ticks output dt stop_cell_count checkpoint_every workers scheduler backend"
    options = {name: getattr(arguments, name) for name in [*names.split(), "threads", "overwrite"]}
    options["plugins"] = arguments.standing_plugins or ()
    latest: list[SweepProgress] = []
    try:
        with (
            stage("sweep"),
            counter(arguments.model, "jobs", quiet=arguments.quiet) as show,
        ):

            def progress(now: "SweepProgress") -> None:
                if not (arguments.quiet or sys.stderr.isatty()) and _is_news(now, latest):
                    say("sweep", f"{now.finished} of {now.jobs} jobs finished, {now.failed} failed")
                latest[:] = [now]
                show(now.share * now.jobs, now.jobs, f"{now.failed} failed" * bool(now.failed))

            parameters = _models.given_parameters(arguments)
            table = sweep(
                arguments.model, grid=grid, parameters=parameters, progress=progress, **options
            )
    except KeyboardInterrupt:
        without = ", without --overwrite," * bool(arguments.overwrite and latest)
        say("sweep", f"interrupted; the same command{without} carries on from here")
        return FAILED
    rows = table.select(["job", "seed", "parameters", "error"]).to_pylist()
    return _summarise([row for row in rows if row["error"]], latest[0], arguments)


def _is_news(now: "SweepProgress", latest: list["SweepProgress"]) -> bool:
    """A batch system's log file gets a line for each twentieth of the jobs."""
    parts = {20 * (each.finished + each.failed) // now.jobs for each in (now, *latest)}
    return not latest or len(parts) > 1


def _summarise(failures: list[dict[str, str]], end: "SweepProgress", arguments: Namespace) -> int:
    from retick_runner._results import TABLE

    for row in failures[:_SHOWN_ERRORS]:
        say("sweep", "job {job} (seed {seed}, {parameters}) failed: {error}".format(**row))
    if len(failures) > _SHOWN_ERRORS:
        say("sweep", f"{len(failures) - _SHOWN_ERRORS} more failed; the table has their errors")
    path = os.path.join(arguments.output, TABLE)
    counts = {name: getattr(end, name) for name in ("jobs", "failed", "skipped", "resumed")}
    if arguments.json:
        print(json.dumps({"table": path, **counts, "failures": failures}))
    else:
        print(f"wrote {path}", *(f"{name}={value}" for name, value in counts.items()))
    return FAILED if failures else OK
