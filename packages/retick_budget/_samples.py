"""Figures from rounds of measuring, and how sure their median is."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from retick._arguments import whole
from retick_profiler._stats import figure

# How much worse than before a result may be.
BAND = 0.10
CONFIDENCE = 0.95

Contenders = Mapping[str, Callable[[], object]]
Driver = Callable[[Callable[[], None], Callable[[], None], int], object]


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
        return float(statistics.median(self.values))

    @property
    def interval(self) -> tuple[float, float] | None:
        """Holds the true median with 95% confidence or more; None for fewer than six rounds.

        Its ends are two of the values, chosen by the binomial law, so it assumes nothing of the
        noise's shape, and a few wild rounds do not move it.
        """
        count, outside, ways = len(self.values), 0, 0
        while (ways := ways + math.comb(count, outside)) / 2**count <= (1 - CONFIDENCE) / 2:
            outside += 1
        ordered = sorted(self.values)
        return (float(ordered[outside - 1]), float(ordered[-outside])) if outside else None

    def __str__(self) -> str:
        return f"{figure(self.median)} {self.unit}".strip()


def interleave(contenders: Contenders, *, ticks: int = 1, rounds: int = 21) -> dict[str, Samples]:
    """Return each contender's microseconds per tick, where one call runs `ticks` ticks.

    Every round calls each of them once, so a busy moment of the machine slows them all alike.
    A round of warming up comes first.
    """
    return interleave_by(take_turns, contenders, ticks=ticks, rounds=rounds)


def interleave_by(
    drive: Driver, contenders: Contenders, *, ticks: int, rounds: int
) -> dict[str, Samples]:
    """As `interleave`, where `drive(others, first, rounds)` calls its two functions in turn."""
    ticks, rounds = whole("ticks", ticks, 1), whole("rounds", rounds, 1)
    times: dict[str, list[float]] = {name: [] for name in contenders}
    first, *others = contenders

    def run(*names: str) -> None:
        for name in names:
            start = time.perf_counter_ns()
            contenders[name]()
            times[name].append((time.perf_counter_ns() - start) / ticks / 1000)

    for contender in contenders.values():
        contender()
    drive(partial(run, *others), partial(run, first), rounds)
    return {name: Samples(tuple(values), "us") for name, values in times.items()}


def take_turns(others: Callable[[], None], first: Callable[[], None], rounds: int) -> None:
    for _ in range(rounds):
        others()
        first()
