"""Check that a model or a log gives the same bits on every build, and name the cause if not."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from retick_cli import _detcheck_laige, _files, _models, _options
from retick_cli._exits import FAILED, OK, Refusal, describe, say, stage
from retick_cli._hints import command_name

if TYPE_CHECKING:
    from retick_detcheck import Cell, Result
    from retick_detcheck._subject import Subject

BASELINES = os.path.join("baselines", "hashes")

_MATHS = ("fpx16_16", "fp32_pinned")
_OF_A_MODEL = ("seed", "math", "dt", "config", "parameter")
_OF_A_RUN = (
    "seeds",
    "workers",
    "scheduler",
    "ticks",
    "matrix",
    "cell",
    "scenes",
    "expect",
    "update",
    "reason",
    "list",
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "targets",
        nargs="*",
        metavar="MODEL|LOG",
        help="what to check; or `compare` and two or more results or logs, to merge them",
    )
    add("--scenes", action="store_true", help="check every scene, in each math that it has")
    add("--ticks", type=_options.count, metavar="N", help="default: 256, or all of a log's")
    add("--matrix", metavar="quick|full|FILE", help="default: quick, which needs no compiler")
    add("--cell", action="append", metavar="PATTERN", help="run only these, as in 'zig-*'")
    add("--list", action="store_true", help="print the names of the cells, and run nothing")
    add("--require-all", action="store_true", help="fail if a cell is skipped")
    add("--source", action="append", default=[], metavar="FILE.c", help="a C host's own systems")
    add("--config", metavar="FILE", help="settings, as JSON; they override the model's own")
    _options.add_model_settings(parser)
    add("--seeds", type=_options.seeds, metavar="A..B", help="check each, on a Dask cluster")
    _options.add_cluster(parser)
    add("--jobs", type=_options.whole_number(1, 1024), metavar="N", help="default: one a core")
    add("--timeout", type=_seconds, metavar="SECONDS", help="with no new tick; default: 120")
    add("--output", metavar="DIR", help="write JSON, Markdown, JUnit XML, HTML and the logs here")
    add("--json", action="store_true", help="print the results as JSON")
    add("--quiet", action="store_true", help="show no progress")

    group = parser.add_argument_group("baselines", f"DIR is {BASELINES} unless it is given.")
    add = group.add_mutually_exclusive_group().add_argument
    add("--expect", nargs="?", const=BASELINES, metavar="DIR", help="check the streams kept there")
    add("--update", nargs="?", const=BASELINES, metavar="DIR", help="rewrite them, if all agree")
    add = group.add_argument
    add("--reason", metavar="TEXT", help="why they change, for the changelog")
    add("--changelog", default="CHANGELOG.md", metavar="FILE", help="default: CHANGELOG.md")
    _detcheck_laige.add_arguments(parser)


def main() -> int:
    """The `detcheck` program."""
    from retick_cli._main import main

    return main(["detcheck", *sys.argv[1:]])


def execute(arguments: Namespace) -> int:
    if _detcheck_laige.is_wanted(arguments):
        unused = {*_OF_A_MODEL, *_OF_A_RUN, "source", "output", "require_all"} - {"ticks", "seed"}
        _refuse(arguments, sorted(unused), "two streams of hash lines")
        return _detcheck_laige.execute(arguments)
    from retick import RetickError
    from retick_detcheck import _artifacts

    if arguments.reason is not None and not (arguments.update and arguments.reason.strip()):
        raise Refusal("--reason is the changelog's line for --update; give both, and some words")
    with stage("output"):
        output = _artifacts.prepare(arguments.output)
    try:
        is_merge = arguments.targets[:1] == ["compare"]
        results = (_compare if is_merge else _check)(arguments, output)
    except RetickError as error:
        if error.code != "system_failed":
            raise Refusal(describe("compare" if is_merge else "record", error)) from error
        say("detcheck", describe("record", error))
        return FAILED
    if not results:
        return OK
    results = [replace(result, require_all=arguments.require_all) for result in results]
    return _finish(results, arguments, output)


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < 1e9:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a time; give seconds, above 0")


def _refuse(arguments: Namespace, names: Sequence[str], use: str) -> None:
    for name in names:
        if (value := getattr(arguments, name)) is not None and value is not False and value != []:
            raise Refusal(f"--{name.replace('_', '-')} has no meaning for {use}; leave it out")


def _compare(arguments: Namespace, output: Path | None) -> list["Result"]:
    from retick_detcheck._merge import merge

    _refuse(arguments, (*_OF_A_MODEL, *_OF_A_RUN), "compare")
    return merge(arguments.targets[1:], sources=arguments.source, output=output)


def _check(arguments: Namespace, output: Path | None) -> list["Result"]:
    from retick_detcheck._check import DEFAULT_TIMEOUT_S, check_all

    cells = _cells(arguments)
    if arguments.list:
        print(*(cell.name for cell in cells), sep="\n")
        return []
    subjects = _subjects(arguments)
    if arguments.seeds is not None:
        return _check_seeds(arguments, subjects, cells, output)
    _refuse(arguments, ("workers", "scheduler"), "a check without --seeds")
    with ExitStack() as stack:
        from retick_cli._detcheck_table import watching

        names = [" ".join(filter(None, [each.name, each.math])) for each in subjects]
        return check_all(
            subjects,
            cells,
            jobs=arguments.jobs,
            timeout=arguments.timeout or DEFAULT_TIMEOUT_S,
            output=output,
            watch=stack.enter_context(watching(names, cells, quiet=arguments.quiet)),
        )


def _check_seeds(
    arguments: Namespace, subjects: list["Subject"], cells: list["Cell"], output: Path | None
) -> list["Result"]:
    from retick_cli._progress import counter
    from retick_detcheck._check import DEFAULT_TIMEOUT_S
    from retick_detcheck._seeds import check_seeds

    _refuse(arguments, ("seed", "scenes", "expect", "update"), "a range of seeds")
    if len(subjects) > 1:
        raise Refusal("--seeds is for one model; check the others apart")
    with counter(subjects[0].name, "seeds", quiet=arguments.quiet) as show:
        return check_seeds(
            subjects[0],
            arguments.seeds,
            cells,
            scheduler=arguments.scheduler,
            workers=arguments.workers,
            jobs=arguments.jobs or 1,
            timeout=arguments.timeout or DEFAULT_TIMEOUT_S,
            output=output,
            progress=show,
        )


def _cells(arguments: Namespace) -> list["Cell"]:
    from fnmatch import fnmatchcase

    from retick_detcheck._matrix import cells_of

    with stage("matrix"):
        cells = cells_of(arguments.matrix or "quick")
    patterns = arguments.cell or ["*"]
    for pattern in patterns:
        if not any(fnmatchcase(cell.name, pattern) for cell in cells):
            raise Refusal(f"no cell of this matrix matches {pattern!r}; --list names them")
    return [cell for cell in cells if any(fnmatchcase(cell.name, each) for each in patterns)]


def _subjects(arguments: Namespace) -> list["Subject"]:
    from retick_detcheck import _baselines
    from retick_detcheck._subject import EDGES, is_log, subject_of
    from retick_runner._scenes import scene_modules

    wanted = [(target, arguments.math) for target in arguments.targets]
    for scene in [*scene_modules(), EDGES] if arguments.scenes else ():
        wanted += [(scene, math) for math in ([arguments.math] if arguments.math else _MATHS)]
    if not wanted:
        raise Refusal(f"nothing to check; give a model, as in: {command_name()} detcheck flock")
    folder, subjects = arguments.expect or arguments.update, []
    if folder and os.path.exists(folder) and not os.path.isdir(folder):
        raise Refusal(f"{folder} is not a folder of baselines; put a model before the option")
    for target, math in dict.fromkeys(wanted):
        with _files.reading("log", target) if is_log(target) else stage("model"):
            subject = subject_of(
                target,
                ticks=arguments.ticks,
                seed=arguments.seed,
                math=math,
                dt=arguments.dt,
                config=arguments.config,
                parameters=_models.given_parameters(arguments),
                sources=arguments.source,
            )
        if folder and subject.model and subject.ticks is None:
            with stage("baseline"):
                ticks = _baselines.ticks_of(subject.name, math, Path(folder))
            subject = replace(subject, ticks=ticks)
        subjects.append(subject)
    return subjects


def _finish(results: list["Result"], arguments: Namespace, output: Path | None) -> int:
    from retick_detcheck import _artifacts, _baselines

    if arguments.expect:
        with stage("baseline"):
            files = _baselines.files_of(results, Path(arguments.expect))
            results = list(map(_baselines.expect, results, files))
    text = _artifacts.as_json(results) if arguments.json else "\n\n".join(map(str, results)) + "\n"
    print(text.replace("again: retick ", f"again: {command_name()} "), end="")
    failed = [result for result in results if not result.ok]
    if len(results) > 1 and not arguments.json:
        names = "".join(f"\n  {result.name} {result.math}" for result in failed)
        print(f"\ndetcheck runs={len(results)} failed={len(failed)}{names}")
    if output:
        with stage("output"):
            _artifacts.write(results, output)
    if arguments.update and failed:
        say("detcheck", "the baselines are left as they were, since the check has failed")
    elif arguments.update:
        with stage("baseline"):
            written = _baselines.update(
                results, Path(arguments.update), arguments.reason, Path(arguments.changelog)
            )
        say("detcheck", f"wrote {len(written)} of {len(results)} baselines in {arguments.update}")
    return FAILED if failed else OK
