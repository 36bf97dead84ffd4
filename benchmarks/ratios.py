"""Times contenders in turn, and keeps the table of ratios that ends a run."""

import operator
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Samples:
    """One figure for each round. Dividing two gives a ratio for each round, with no unit."""

    values: tuple[float, ...]
    unit: str = ""

    def __truediv__(self, other: "Samples") -> "Samples":
        pairs = zip(self.values, other.values, strict=True)
        return Samples(tuple(mine / theirs for mine, theirs in pairs))

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def __str__(self) -> str:
        digits = f"{self.median:,.0f}" if self.median >= 100 else f"{self.median:#.3g}"
        return f"{digits} {self.unit}".strip()


def interleave(
    benchmark: Any, contenders: Mapping[str, Callable[[], object]], *, ticks: int, rounds: int
) -> dict[str, Samples]:
    """Return each contender's microseconds per tick, where one call runs `ticks` ticks.

    Every round calls each of them once, so a busy moment of the machine slows them all alike.
    A round of warming up comes first. pytest-benchmark records the first contender.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    first, *peers = contenders

    def run(name: str) -> None:
        start = time.perf_counter_ns()
        contenders[name]()
        times[name].append((time.perf_counter_ns() - start) / ticks / 1000)

    def run_peers() -> None:
        for name in peers:
            run(name)

    for contender in contenders.values():
        contender()
    benchmark.pedantic(lambda: run(first), setup=run_peers, rounds=rounds)
    samples = {name: Samples(tuple(values), "us") for name, values in times.items()}
    benchmark.extra_info["median_us_per_tick"] = {name: s.median for name, s in samples.items()}
    return samples


class Ratios:
    """Rows of a ratio and its target. A missed target is printed; it never fails a test."""

    def __init__(self) -> None:
        self.rows: list[tuple[str, ...]] = []

    def add(
        self,
        name: str,
        top: Samples,
        bottom: Samples,
        *,
        at_most: float | None = None,
        at_least: float | None = None,
    ) -> None:
        """Add the median over the rounds of `top / bottom`, with its quartiles."""
        ratio = top / bottom
        ordered = sorted(ratio.values)
        quarter = len(ordered) // 4
        spread = f"{ordered[quarter]:.2f}-{ordered[-1 - quarter]:.2f}" if quarter else ""
        target = verdict = ""
        for sign, holds, limit in ("<=", operator.le, at_most), (">=", operator.ge, at_least):
            if limit is not None:
                target = f"{sign} {limit:g}"
                verdict = "met" if holds(ratio.median, limit) else "MISSED"
        figures = (str(top), str(bottom), f"{ratio.median:.2f}", spread)
        self.rows.append((name, *figures, target, verdict))

    def lines(self) -> Iterator[str]:
        rows = [("A / B", "A", "B", "ratio", "quartiles", "target", ""), *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for name, *cells in rows:
            rest = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
            yield "  ".join([name.ljust(widths[0]), *rest]).rstrip()
