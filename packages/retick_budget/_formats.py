"""Verdicts as Laige's blocks, as JSON, and as a table that is also Markdown."""

import math
import re
from collections.abc import Sequence
from typing import Any

from retick_budget._budgets import Budget, Check, Context
from retick_budget._gate import Verdict, target_of
from retick_budget._machine import Machine
from retick_budget._results import Result
from retick_profiler import Stats
from retick_profiler._stats import figure
from retick_profiler._tables import filled_columns


def block(verdict: Verdict, machine: Machine, warmup: int) -> str:
    """`after` is the median of the rounds; with no upper limit, `target` is inf."""
    name = re.sub("[^a-z0-9]+", "_", verdict.name.lower().replace("/", "over")).strip("_")
    after, before = verdict.after, verdict.before
    if after is None or verdict.result == "NO_ENTRY":
        return f"budget={name} result={verdict.result}"
    limits = after.at_most, before.at_most if before else None, math.inf
    target = next(limit for limit in limits if limit is not None)
    budget = Budget(name, "p50", after.unit or "ratio", target, before.value if before else 0, "")
    context = Context(after.workload or verdict.name, machine.build, machine.label, warmup)
    return str(Check(budget, verdict.result, Stats.of(after.samples or [after.value]), context))


def as_json(verdict: Verdict) -> dict[str, Any]:
    after = verdict.after.to_json(samples=True) if verdict.after else {"name": verdict.name}
    before = verdict.before.value if verdict.before else None
    return {**after, "before": before, "result": verdict.result, "reason": verdict.reason}


def table(verdicts: Sequence[Verdict], checks: Sequence[Check] = ()) -> str:
    rows = []
    for verdict in verdicts:
        after, before = verdict.after, verdict.before
        change = after.value / before.value - 1 if after and before and before.value else None
        rows.append(
            [
                verdict.name,
                *figures(after),
                amount(before) if before else "",
                "" if change is None else f"{change:+.1%}",
                (after and target_of(after)) or (before and target_of(before)) or "",
                verdict.result,
            ]
        )
    for check in checks:
        budget = check.budget
        value, measured = (f"{figure(v)} {budget.unit}" for v in (check.after, budget.measured))
        rows.append(
            [
                f"{budget.name} ({budget.metric})",
                *("", "", value, "", measured if budget.measured else "", ""),
                f"<= {budget.target:g}",
                check.result,
            ]
        )
    return markdown([*FIGURES, "Before", "Change", "Target", "Result"], rows)


FIGURES = ("Benchmark", "A", "B", "Value", "95% interval")


def figures(result: Result | None) -> list[str]:
    """The cells under all of `FIGURES` but the first."""
    if result is None:
        return [""] * 4
    ends = [figure(end) for end in (result.low, result.high) if end is not None]
    return [result.top, result.bottom, amount(result), " to ".join(ends)]


def amount(result: Result) -> str:
    is_whole = result.kind == "count" and float(result.value).is_integer()
    return f"{f'{result.value:,.0f}' if is_whole else figure(result.value)} {result.unit}".strip()


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> str:
    """Padded, so that it reads in a terminal too. The first `left` columns are flush left."""
    columns = []
    for number, cells in enumerate(filled_columns(header, rows)):
        texts = [cell.replace("|", "\\|") for cell in cells]
        width = max(3, *map(len, texts))
        texts.insert(1, "-" * (width - 1) + ("-" if number < left else ":"))
        columns.append([f"{text:{'<' if number < left else '>'}{width}}" for text in texts])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
