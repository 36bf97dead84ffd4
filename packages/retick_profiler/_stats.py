"""Exact statistics of a set of samples, and how figures are written."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

METRICS = ("min", "mean", "p50", "p95", "p99", "max")


@dataclass(frozen=True)
class Stats:
    """With the samples sorted as v[1..n], percentile p is v[ceil(p * n / 100)]. NaN if n is 0."""

    n: int = 0
    min: float = math.nan
    mean: float = math.nan
    p50: float = math.nan
    p95: float = math.nan
    p99: float = math.nan
    max: float = math.nan

    @classmethod
    def of(cls, samples: ArrayLike) -> Self:
        ordered = np.sort(np.asarray(samples, np.float64), axis=None)
        if not (n := len(ordered)):
            return cls()
        p50, p95, p99 = (float(ordered[(p * n + 99) // 100 - 1]) for p in (50, 95, 99))
        return cls(n, float(ordered[0]), float(ordered.mean()), p50, p95, p99, float(ordered[-1]))

    def __str__(self) -> str:
        return " ".join([f"n={self.n}", *(f"{name}={getattr(self, name):g}" for name in METRICS)])

    @property
    def _brief(self) -> str:
        """As `str`, but only `n=0` when there is no sample."""
        return str(self) if self.n else "n=0"

    def to_json(self) -> dict[str, float] | None:
        return {name: getattr(self, name) for name in ("n", *METRICS)} if self.n else None


def figure(value: float) -> str:
    """Three significant digits or a whole number, without an exponent where that reads better."""
    if not math.isfinite(value) or value == 0:
        return f"{value:g}"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def duration(milliseconds: float) -> str:
    for unit, scale in ("s", 1e3), ("ms", 1.0), ("us", 1e-3):
        if abs(milliseconds) >= scale:
            return f"{figure(milliseconds / scale)} {unit}"
    return f"{milliseconds * 1e6:.0f} ns"


def size(byte_count: float) -> str:
    for unit, scale in ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10):
        if byte_count >= scale:
            return f"{figure(byte_count / scale)} {unit}"
    return f"{byte_count:.0f} B"
