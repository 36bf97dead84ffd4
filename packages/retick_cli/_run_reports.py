"""The profile, the trace and the budget report of `retick run`."""

import os
import re
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from retick_cli import _files
from retick_cli._exits import OK, OVER_BUDGET, REFUSED, Refusal, describe, say, stage

if TYPE_CHECKING:
    from retick import Engine

_MOST_FRAMES = 32


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--prof-out", metavar="FILE", help="write the profile as JSON, however the run ends")
    add("--trace", metavar="FILE", help="write a Chrome trace, which Perfetto opens")
    add(
        "--budget-report",
        nargs="?",
        const=str(_MOST_FRAMES),
        metavar="N",
        help=f"judge the ticks, the systems and the last N frames, up to {_MOST_FRAMES}",
    )
    add(
        "--budgets",
        metavar="FILE",
        help="default: $RETICK_BUDGETS_PATH, $LAIGE_BUDGETS_PATH or budgets.json",
    )
    add("--fail-on-budget", action="store_true", help="exit 3 unless the budget report passes")


def resolve(arguments: Namespace) -> None:
    """Take a word after --budget-report that is no count as the model."""
    word = arguments.budget_report
    if word is None:
        return
    if re.fullmatch("[0-9]{1,9}", word) and 1 <= int(word) <= _MOST_FRAMES:
        arguments.budget_report = int(word)
    elif arguments.model is None and not re.fullmatch("[-+.0-9]*", word):
        arguments.model, arguments.budget_report = word, _MOST_FRAMES
    else:
        raise Refusal(f"--budget-report is {word!r}; give 1 to {_MOST_FRAMES} frames, or no number")


def written(arguments: Namespace) -> dict[str, str | None]:
    """The files that the reports will replace, by their flags."""
    paths = {"--prof-out": arguments.prof_out, "--trace": arguments.trace}
    for flag, path in paths.items():
        _files.check_report(flag, path)
    return paths


class Reports:
    """Attaches what the options ask for, and tells of it once the engine has shut down."""

    def __init__(self, engine: "Engine", arguments: Namespace) -> None:
        from retick import RetickError
        from retick_profiler import Profiler, ProfileReport, Trace

        self._arguments, self._profiler = arguments, Profiler(engine)
        self._budget = self._file = self._trace = None
        if arguments.budget_report:
            from retick_budget._budgets import budgets_path
            from retick_budget._frames import BudgetReport

            path = budgets_path(arguments.budgets)
            _files.check_apart(written(arguments), [path])
            try:
                self._budget = BudgetReport(path, frames=arguments.budget_report)
            except RetickError as error:
                hint = "" if os.path.exists(path) else ", or name the file with --budgets"
                raise Refusal(f"{describe('budget-report', error)}{hint} (path: {path})") from None
            engine.attach(self._budget)
        elif arguments.fail_on_budget or arguments.budgets is not None:
            flag = "--fail-on-budget" if arguments.fail_on_budget else "--budgets"
            say("run", f"{flag} does nothing without --budget-report; no budget is judged")
        if arguments.prof_out is not None:
            with stage("prof-out"):
                engine.attach(file := ProfileReport(arguments.prof_out))
            self._file = file
        if arguments.trace is not None:
            with stage("trace"):
                engine.attach(trace := Trace())
            self._trace = trace

    def lines(self) -> list[str]:
        return [self._profiler.read().summary(), *([str(self._budget)] if self._budget else [])]

    def to_json(self) -> dict[str, object]:
        budget = {"budget_report": self._budget.to_json()} if self._budget else {}
        return {"profile": self._profiler.read().to_json(), **budget}

    def finish(self) -> int:
        """Write the trace, say what went wrong, and give the exit code of a run that completed."""
        code = OK
        if self._budget and not self._budget.passed:
            for failure in self._budget.failures:
                say("run", f"budget-report: {failure}")
            code = OVER_BUDGET if self._arguments.fail_on_budget else OK
        if self._file and self._file.error:
            say("run", describe("prof-out", self._file.error))
            code = REFUSED
        if self._trace:
            try:
                with stage("trace"):
                    self._trace.write(self._arguments.trace)
            except Refusal as refusal:
                say("run", str(refusal))
                return REFUSED
            if dropped := self._trace.dropped:
                say("run", f"the trace holds the end of the run, without its first {dropped} spans")
        return code
