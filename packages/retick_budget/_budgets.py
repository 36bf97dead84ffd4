"""Laige's budgets.json, and the block that reports one check."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from retick import RetickError, _json
from retick._errors import printable
from retick._files import FilePath
from retick_budget._documents import Members, entry_place
from retick_budget._samples import BAND, Samples
from retick_profiler import Stats
from retick_profiler._stats import METRICS

TICK_BUDGETS = ("sim_tick_avg", "sim_tick_p99")
ALLOCATION_BUDGET = "sim_heap_allocs"
_KEYS = ("name", "metric", "unit", "target", "measured", "workload")


@dataclass(frozen=True)
class Context:
    """What was measured, and where."""

    workload: str
    build: str = ""
    machine: str = ""
    warmup: int = 0

    def __str__(self) -> str:
        return printable(
            f"context: workload={self.workload} build={self.build} machine={self.machine} "
            f"warmup={self.warmup}"
        )


@dataclass(frozen=True)
class Budget:
    """An upper limit on one statistic. `measured` is its last recorded value, or 0 for none."""

    name: str
    metric: str
    unit: str
    target: float
    measured: float
    workload: str

    def check(self, stats: Stats, context: Context, rounds: Samples | None = None) -> "Check":
        """Judge against the target; given the statistic of each round, against the band too."""
        after = getattr(stats, self.metric)
        result, reason = "PASS", ""
        if not stats.n:
            result, reason = "NO_SAMPLES", "nothing was measured"
        elif not after <= self.target:
            result, reason = "FAIL", f"{after:g} {self.unit} is over the target of {self.target:g}"
        elif rounds and self.measured and self.target:
            interval = rounds.interval
            if interval and min(interval[0], after) > (1 + BAND) * self.measured:
                result = "FAIL"
                reason = f"{after:g} {self.unit} is over {BAND:.0%} above {self.measured:g}"
        return Check(self, result, stats, context, reason)


@dataclass(frozen=True)
class Check:
    """One budget, judged."""

    budget: Budget
    result: str
    stats: Stats
    context: Context
    reason: str = ""

    @property
    def after(self) -> float:
        return float(getattr(self.stats, self.budget.metric))

    def __str__(self) -> str:
        budget = self.budget
        return (
            f"budget={budget.name} result={self.result} metric={budget.metric} unit={budget.unit}\n"
            f"  after={self.after:g} before={budget.measured:g} target={budget.target:g}\n"
            f"  stats: {self.stats}\n"
            f"  {self.context}"
        )

    def to_json(self) -> dict[str, Any]:
        budget = self.budget
        return {
            "name": budget.name,
            "result": self.result,
            "metric": budget.metric,
            "unit": budget.unit,
            "after": self.after if self.stats.n else None,
            "before": budget.measured,
            "target": budget.target,
            "stats": self.stats.to_json(),
        }


def budgets_path(given: FilePath | None = None, folder: FilePath = "") -> str:
    """`given`, else $RETICK_BUDGETS_PATH, else $LAIGE_BUDGETS_PATH, else budgets.json."""
    if given is not None:
        return os.fspath(given)
    named = os.environ.get("RETICK_BUDGETS_PATH") or os.environ.get("LAIGE_BUDGETS_PATH")
    return named or os.path.join(folder, "budgets.json")


def load_budgets(path: FilePath | None = None) -> dict[str, Budget]:
    """Read a version 1 budgets.json, by name.

    Without a path, it is the file that RETICK_BUDGETS_PATH or else LAIGE_BUDGETS_PATH names, or
    else the one in the working directory.
    """
    path = budgets_path(path)
    parsed = _json.parse(_json.read_bytes(path), path)
    document = Members(parsed, path, ("version", "budgets"), ("description",))
    document.text("description")
    budgets: dict[str, Budget] = {}
    for number, value in enumerate(document.array("budgets")):
        entry = Members(value, entry_place(path, "budget", number, value), _KEYS)
        budget = Budget(
            entry.text("name", "[a-z0-9_]+", "lower-case letters, digits and underscores"),
            entry.text("metric", "|".join(METRICS), f"one of {', '.join(METRICS)}"),
            entry.text("unit", "[A-Za-z0-9_]+", "letters, digits and underscores, such as ms"),
            entry.number("target"),
            entry.number("measured"),
            entry.text("workload", ".+", "a few words on what is measured"),
        )
        if budgets.setdefault(budget.name, budget) is not budget:
            entry.refuse("two budgets have this name; keep one")
    return budgets


def budget_named(budgets: Mapping[str, Budget], name: str, path: str) -> Budget:
    if name not in budgets:
        has = f"or choose from {', '.join(budgets)}" if budgets else "since its list is empty"
        raise RetickError(f"{path} has no budget {name!r}; add it, {has}")
    return budgets[name]
