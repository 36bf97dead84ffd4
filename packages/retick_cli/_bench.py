"""Measure suites, a model or a log, and judge them against budgets and a baseline."""

import json
import os
import shlex
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from retick_cli import _files, _options, _sources
from retick_cli._exits import FAILED, OK, OVER_BUDGET, REFUSED, Refusal, describe, say, stage

if TYPE_CHECKING:
    from retick_budget._budgets import Budget
    from retick_budget._gate import Verdict
    from retick_budget._results import Suite
    from retick_budget._suites import Outcome, Settings

DEFAULT_BASELINE = os.path.join("baselines", "bench.json")


@dataclass
class _Judged:
    outcome: "Outcome"
    verdicts: list["Verdict"]


def add_arguments(parser: ArgumentParser) -> None:
    some, add = _options.whole_number(1, 10**9), parser.add_argument
    add("model", nargs="?", metavar="MODEL|LOG", help="a Python file, a scene's name, or a log")
    add("--suite", action="append", default=[], metavar="NAME", help="or all, or none; may repeat")
    add("--list", action="store_true", help="name the suites")
    add("--folder", default="benchmarks", metavar="DIR", help="each test_NAME.py there is a suite")
    add("-k", dest="keyword", metavar="TEXT", help="only the tests of a suite that match")
    add("--baseline", metavar="FILE", help=f"default: {DEFAULT_BASELINE}, if that exists")
    add("--update", action="store_true", help="write the results into the baseline")
    add("--page", metavar="FILE", help="write the whole baseline as a Markdown page, with a chart")
    add("--budgets", metavar="FILE", help="hold the ticks to a budgets.json")
    add("--budget", action="append", default=[], metavar="NAME", help="this entry; may repeat")
    add("--counts-only", action="store_true", help="time nothing of a model or a log")
    add("--warmup", type=_options.count, metavar="N", help="ticks that come first; default: 20")
    add("--ticks", "--runs", type=some, metavar="N", help="ticks to measure; default: 32")
    add("--rounds", type=_options.whole_number(6, 1000), default=9, metavar="N", help="default: 9")
    add(
        "--seconds",
        type=_options.duration,
        default=3.0,
        metavar="T",
        help="to time for; default: 3",
    )
    _sources.add_arguments(parser)
    parser.set_defaults(threads=1)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--blocks", dest="format", action="store_const", const="blocks", help="Laige's format")
    add("--markdown", dest="format", action="store_const", const="markdown", help="a table")
    add("--json", dest="format", action="store_const", const="json", help="print JSON")


def execute(arguments: Namespace) -> int:
    from retick_budget import _gate, _page, _results, _suites

    suites = _suites.available(arguments.folder)
    if arguments.list:
        width = max(map(len, suites))
        lines = (f"{name:{width}}  {summary}" for name, summary in suites.items())
        print(json.dumps(suites) if arguments.format == "json" else "\n".join(lines))
        return OK
    names = _chosen(arguments, suites)
    settings = _settings(arguments, names)
    path, baseline = _baseline(arguments, names)
    with stage("causes"):
        causes_path = os.path.join(arguments.folder, "causes.toml")
        causes = _page.read_causes(causes_path) if arguments.page else {}
    is_partial = bool(arguments.keyword or (arguments.counts_only and arguments.model))
    judged = []
    for name in names:
        before = None if arguments.update else baseline.get(name)
        outcome = _measure(name, arguments, settings, before)
        if before is None and not arguments.update:
            _say(f"{name} has no baseline to be compared with; --update writes one to {path}")
        elif before and before.machine.processor != outcome.suite.machine.processor:
            _say(f"the baseline of {name} is from {before.machine.processor}; ratios may differ")
        partial = is_partial or outcome.failure is not None
        verdicts = _gate.judge(outcome.suite, before, partial=partial)
        if before is None and not arguments.update and not outcome.checks:
            verdicts = _gate.without_baseline(verdicts, has_others=bool(baseline))
        for now, then in _gate.changed_workloads(verdicts):
            _say(f"the baseline of {name} is of other work: it ran {then!r}, and this ran {now!r}")
        judged.append(_Judged(outcome, verdicts))
        if arguments.update and outcome.failure is None:
            # After each suite, so that an interrupted run keeps what it has measured.
            baseline = _gate.updated(baseline, outcome.suite, partial=is_partial)
            if name in baseline:
                with stage("baseline"):
                    _results.write_suites(path, baseline)
                _say(f"wrote {name} to {path}")
    code = _report(judged, arguments)
    if arguments.page:
        with stage("page"):
            preface = _suites.docstring(Path(arguments.folder, "__init__.py"))
            command = _command(arguments)
            unexplained = _page.write_page(arguments.page, baseline, causes, command, preface)
        _say(f"wrote {arguments.page}")
        for name in unexplained:
            _say(f'{causes_path} states no cause; add the line "{name}" = "..."')
    return code


def _chosen(arguments: Namespace, suites: dict[str, str]) -> list[str]:
    if arguments.model is not None:
        if arguments.suite or arguments.keyword:
            raise Refusal("give a model or a log, or else --suite and -k, but not both")
        return [os.path.splitext(os.path.basename(arguments.model))[0] or arguments.model]
    if flag := "--counts-only" if arguments.counts_only else _sources.model_flag(arguments, "math"):
        raise Refusal(f"{flag} is for a model; give MODEL too")
    names: list[str] = []
    for name in arguments.suite or ["ticks"]:
        if name not in (*suites, "all", "none"):
            raise Refusal(f"there is no suite {name!r}; choose from {', '.join(suites)}")
        names += {"all": list(suites), "none": []}.get(name, [name])
    return list(dict.fromkeys(names))


def _settings(arguments: Namespace, names: list[str]) -> "Settings":
    from retick_budget._suites import Settings
    from retick_budget._timed import Effort
    from retick_cli._models import execution

    stretch = {"warmup": arguments.warmup, "ticks": arguments.ticks}
    return Settings(
        execution(arguments),
        Effort(arguments.rounds, arguments.seconds),
        {name: value for name, value in stretch.items() if value is not None},
        arguments.math,
        _budgets(arguments, names),
        arguments.folder,
        arguments.keyword,
    )


def _budgets(arguments: Namespace, names: list[str]) -> list["Budget"]:
    from retick_budget import _budgets as files
    from retick_budget._suites import ALLOCATIONS_UNIT
    from retick_budget._timed import is_time

    if arguments.budgets is None and not arguments.budget:
        return []
    if arguments.counts_only or (arguments.model is None and names != ["sim-tick"]):
        raise Refusal("budgets are for one timed workload; give MODEL, LOG or --suite sim-tick")
    path = files.budgets_path(arguments.budgets)
    with stage("budgets"):
        entries = files.load_budgets(path)
        wanted = dict.fromkeys(arguments.budget or (*files.TICK_BUDGETS, files.ALLOCATION_BUDGET))
        budgets = [files.budget_named(entries, name, path) for name in wanted]
    for budget in budgets:
        if not is_time(budget) and budget.unit != ALLOCATIONS_UNIT:
            raise Refusal(
                f"the budget {budget.name!r} is in {budget.unit}, which no tick measures; choose "
                f"one in ms or {ALLOCATIONS_UNIT}"
            )
    return budgets


def _baseline(arguments: Namespace, names: list[str]) -> tuple[str, dict[str, "Suite"]]:
    from retick_budget._results import read_suites

    path = DEFAULT_BASELINE if arguments.baseline is None else arguments.baseline
    outputs = {"--update": path if arguments.update else None, "--page": arguments.page}
    for flag, output in outputs.items():
        _files.check_report(flag, output)
        if output and not os.path.isdir(folder := os.path.dirname(output) or os.curdir):
            if output != DEFAULT_BASELINE:
                raise Refusal(f"cannot write {output!r}: there is no folder {folder!r}; create it")
            os.makedirs(folder)
    _files.check_apart(outputs, [arguments.model, arguments.config, arguments.budgets])
    _files.check_apart({"--page": arguments.page}, [path])
    is_needed = arguments.baseline is not None or arguments.page
    if not os.path.exists(path) and (arguments.update or not is_needed):
        return path, {}
    if not os.path.exists(path):
        raise Refusal(f"baseline: io_error | there is no {path}; write it with --update")
    with stage("baseline"):
        baseline = read_suites(path)
    for name in () if arguments.update else names:
        if name not in baseline and arguments.baseline is not None:
            raise Refusal(f"baseline: {path} has no entry {name!r}; add it with --update")
    return path, baseline


def _measure(
    name: str, arguments: Namespace, settings: "Settings", before: "Suite | None"
) -> "Outcome":
    from retick import RetickError
    from retick_budget._machine import this_machine
    from retick_budget._results import Suite
    from retick_budget._suites import Outcome, measure, run_suite
    from retick_budget._workloads import Source, Workload

    def open_source(**execution: Any) -> Source:
        source = _sources.open_source(Namespace(**{**vars(arguments), **execution}))
        played.update(dict.fromkeys(_sources.played_systems(source)))
        return source

    played: dict[str, None] = {}
    _say(f"measuring {name}")
    try:
        if arguments.model is None:
            return run_suite(name, settings, before)
        description, options = _sources.describe(arguments), _sources.describe_options(arguments)
        workload = Workload(name, description, open_source, options=options, **settings.stretch)
        timed = [] if arguments.counts_only else [workload]
        outcome = measure(name, "", timed, [workload], settings, before)
        if played:
            _say(_sources.played_note(played, "give the model instead"))
        return outcome
    except RetickError as error:
        if error.code == "invalid_argument":
            raise Refusal(describe(name, error)) from None
        return Outcome(Suite(name, this_machine()), failure=f"{error.code} | {error}")


def _report(judged: list[_Judged], arguments: Namespace) -> int:
    from retick_budget._gate import FAILING

    results: set[str] = set()
    for each in judged:
        outcome, name = each.outcome, each.outcome.suite.name
        for reason in outcome.suite.skipped:
            _say(f"{name}: skipped: {reason}")
        if outcome.failure is not None:
            _say(f"{name} failed: {outcome.failure}")
            results.add("ERROR")
        elif not each.verdicts and not outcome.suite.skipped:
            _say(f"{name} measured nothing; give its timings to the `ratios` fixture")
            results.add("NO_SAMPLES")
        found = [
            (v.name, v.result, v.reason) for v in each.verdicts if v.after or v.result != "SKIPPED"
        ]
        found += [(check.budget.name, check.result, check.reason) for check in outcome.checks]
        for entry, result, reason in found:
            results.add(result)
            if reason:
                _say(f"{result} {entry!r}: {reason}")
    overall = "FAIL" if results & {"ERROR", *FAILING} else "PASS" if "PASS" in results else "INFO"
    form = arguments.format or ("markdown" if sys.stdout.isatty() else "blocks")
    if form == "json":
        print(json.dumps({"version": 1, "suites": list(map(_json, judged)), "overall": overall}))
    elif judged:
        for each in judged:
            if each.verdicts:
                print((_markdown if form == "markdown" else _blocks)(each), end="\n\n")
        print(f"retick-bench overall={overall}")
    if "ERROR" in results:
        return FAILED
    if results & {"NO_ENTRY", "NO_SAMPLES"}:
        return REFUSED
    return OVER_BUDGET if overall == "FAIL" else OK


def _blocks(judged: _Judged) -> str:
    from retick_budget._formats import block

    outcome, suite = judged.outcome, judged.outcome.suite
    blocks = [*map(str, outcome.checks)]
    blocks += (block(verdict, suite.machine, outcome.warmup) for verdict in judged.verdicts)
    head = f"{outcome.heading}suite={suite.name} runs={outcome.runs} warmup={outcome.warmup}\n"
    return head + "\n\n".join(blocks)


def _markdown(judged: _Judged) -> str:
    from retick_budget._formats import table

    suite = judged.outcome.suite
    heading = f"**{suite.name}** on {suite.machine.label} ({suite.machine.build})"
    return f"{heading}\n\n{table(judged.verdicts, judged.outcome.checks)}"


def _json(judged: _Judged) -> dict[str, object]:
    from retick_budget._formats import as_json

    outcome, suite = judged.outcome, judged.outcome.suite
    return {
        "name": suite.name,
        "machine": asdict(suite.machine),
        "results": list(map(as_json, judged.verdicts)),
        "budgets": [check.to_json() for check in outcome.checks],
        "skipped": suite.skipped,
        "error": outcome.failure,
    }


def _command(arguments: Namespace) -> str:
    baseline = ["--baseline", arguments.baseline] if arguments.baseline else []
    folder = ["--folder", arguments.folder] if arguments.folder != "benchmarks" else []
    words = ["--suite", "all", *folder, *baseline, "--update", "--page", arguments.page]
    return f"retick bench {shlex.join(words)}"


def _say(message: str) -> None:
    say("bench", message)
