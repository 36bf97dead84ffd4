"""What a benchmark found, and the file that keeps it: a baseline is the results of earlier runs."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from retick import RetickError, _json
from retick._arguments import shown
from retick._writing import write_whole
from retick_budget._documents import Members, entry_place
from retick_budget._machine import Machine
from retick_budget._samples import Samples

# A count is exact. A ratio is to the reference workload, and a comparison to a peer or a limit.
KINDS = ("count", "ratio", "comparison", "time")


@dataclass(frozen=True)
class Result:
    """One figure. `low` and `high` are the ends of its confidence interval, if it has one."""

    name: str
    kind: str
    value: float
    unit: str = ""
    low: float | None = None
    high: float | None = None
    at_most: float | None = None
    at_least: float | None = None
    top: str = ""  # of a quotient, as is `bottom`
    bottom: str = ""
    workload: str = ""
    compiler: str = ""  # of a count that holds only for one
    samples: tuple[float, ...] = ()

    @classmethod
    def of(cls, name: str, kind: str, samples: Samples, **more: Any) -> Self:
        low, high = samples.interval or (None, None)
        values = tuple(map(float, samples.values))
        return cls(name, kind, samples.median, samples.unit, low, high, samples=values, **more)

    @property
    def misses_target(self) -> bool:
        return (self.at_most is not None and not self.value <= self.at_most) or (
            self.at_least is not None and not self.value >= self.at_least
        )

    def to_json(self, *, samples: bool) -> dict[str, Any]:
        members = {
            name: value for name, value in asdict(self).items() if value not in (None, "", ())
        }
        if not samples:
            members.pop("samples", None)
        return {name: _rounded(value, self.kind) for name, value in members.items()}


@dataclass
class Suite:
    """The results of one suite, model or log. `skipped` says why any are absent."""

    name: str
    machine: Machine
    description: str = ""
    results: list[Result] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


class Ratios:
    """Collects comparisons and their targets. A missed target fails `retick bench`, not a test."""

    def __init__(self) -> None:
        self.results: list[Result] = []

    def add(
        self,
        name: str,
        top: Samples,
        bottom: Samples,
        *,
        at_most: float | None = None,
        at_least: float | None = None,
    ) -> None:
        """Add the median over the rounds of `top / bottom`, with its confidence interval."""
        if not name or any(result.name == name for result in self.results):
            raise RetickError(f"a ratio is named {name!r}; give each one a name of its own")
        if not bottom.values or 0 in bottom.values:
            raise RetickError(f"the ratio {name!r} has no round, or divides by 0; measure more")
        limits = {"at_most": at_most, "at_least": at_least}
        figures = {"top": str(top), "bottom": str(bottom)}
        self.results.append(Result.of(name, "comparison", top / bottom, **limits, **figures))


def write_suites(path: str, suites: Mapping[str, Suite], *, samples: bool = False) -> None:
    """Write one result a line, so that a change to a baseline reads well in a review."""
    parts = []
    for name, suite in sorted(suites.items()):
        head = {"name": name, "machine": asdict(suite.machine)}
        more = {"description": suite.description, "skipped": suite.skipped}
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in (head | more).items()]
        results = (json.dumps(result.to_json(samples=samples)) for result in suite.results)
        lines.append('"results": [\n   ' + ",\n   ".join(results) + "\n  ]")
        parts.append(" {\n  " + ",\n  ".join(lines) + "\n }")
    text = '{"version": 1, "suites": [\n' + ",\n".join(parts) + "\n]}\n"
    write_whole(path, [text.encode()])


def read_suites(path: str, *, may_be_empty: bool = False) -> dict[str, Suite]:
    document = Members(_json.parse(_json.read_bytes(path), path), path, ("version", "suites"))
    suites: dict[str, Suite] = {}
    for number, value in enumerate(document.array("suites")):
        place, required = entry_place(path, "suite", number, value), ("name", "machine", "results")
        entry = Members(value, place, required, ("description", "skipped"))
        labels = [each.name for each in fields(Machine)]
        machine = Members(entry.values["machine"], f"{place}: machine", labels)
        suite = Suite(
            entry.text("name", ".+", "a name"),
            Machine(*map(machine.text, labels)),
            entry.text("description"),
            [_result(place, *each) for each in enumerate(entry.array("results"))],
            [str(reason) for reason in entry.array("skipped")],
        )
        names = Counter(result.name for result in suite.results)
        if repeated := [name for name in names if names[name] > 1]:
            entry.refuse(f"two results are named {shown(repeated[0])}; keep one")
        if not names and not may_be_empty:
            entry.refuse("it holds no result; remove it, or measure it with --update")
        if suites.setdefault(suite.name, suite) is not suite:
            entry.refuse("two suites have this name; keep one")
    if not suites and not may_be_empty:
        document.refuse("it holds no suite; remove the file, and write it anew with --update")
    return suites


def _result(suite: str, number: int, value: object) -> Result:
    names = [each.name for each in fields(Result)]
    entry = Members(value, entry_place(suite, "result", number, value), names[:3], names[3:])
    samples = tuple(each for each in entry.array("samples") if isinstance(each, float))
    members: dict[str, Any] = {
        "name": entry.text("name", ".+", "a name"),
        "kind": entry.text("kind", "|".join(KINDS), f"one of {', '.join(KINDS)}"),
        "value": entry.number("value"),
        **{key: entry.optional_number(key) for key in ("low", "high", "at_most", "at_least")},
        **{key: entry.text(key) for key in ("unit", "top", "bottom", "workload", "compiler")},
    }
    if members["kind"] in ("ratio", "time") and not members["value"]:
        entry.refuse("its value is 0, which no run can have measured; measure it with --update")
    return Result(**members, samples=samples)


def _rounded(value: object, kind: str) -> object:
    if not isinstance(value, float):
        return value
    return int(value) if kind == "count" and value.is_integer() else float(f"{value:.5g}")
