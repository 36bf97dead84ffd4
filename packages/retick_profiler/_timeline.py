"""Every run of every row over a stretch of ticks, where the profiler's windows keep the newest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from retick import Engine, RetickError
from retick._ffi import lib
from retick_profiler._profile import Profile, Row
from retick_profiler._profiler import NS_PER_MS, Profiler, read_rows
from retick_profiler._stats import Stats
from retick_profiler._trace import Trace

OTHER = "(other)"
_RUN = np.dtype([("row", np.uint32), ("tick", np.uint64), ("own_ns", np.uint64)])
_SPANS_A_CALL = 50_000


@dataclass(frozen=True)
class Timeline:
    """`rows` are by number, with the tick's own time as the row `OTHER`."""

    first_tick: int
    ticks: int
    profile: Profile
    rows: list[Row]
    runs: NDArray[Any]
    trace: Trace
    failure: RetickError | None

    @classmethod
    def record(cls, engine: Engine, step: Callable[[int], int], ticks: int) -> Self:
        """Run up to `ticks` ticks through `step`. A failure or Ctrl-C ends it with what it has."""
        profiler, first, failure = Profiler(engine), engine.tick, None
        profiler.reset()
        engine.attach(trace := Trace())
        parts, seen, stride, is_over = [np.empty(0, _RUN)], 0, 1, False
        while not is_over and (wanted := min(stride, first + ticks - engine.tick)) > 0:
            try:
                is_over = step(wanted) < wanted
            except RetickError as error:
                failure, is_over = error, True
            except KeyboardInterrupt:
                is_over = True
            spans, seen = trace._since(seen), trace.count
            stride = max(1, min(2 * stride, _SPANS_A_CALL * wanted // max(len(spans), 1)))
            kept = (spans["kind"] == lib.RTK_SPAN_RUN) & (spans["row"] != lib.RTK_ROW_FRAME)
            parts.append(spans[kept][["row", "tick", "own_ns"]].astype(_RUN))
        rows = read_rows(engine._core)
        rows[lib.RTK_ROW_TICK] = replace(rows[lib.RTK_ROW_TICK], name=OTHER, kind="engine")
        ran, runs = max(engine.tick - first, 0), np.concatenate(parts)
        return cls(first, ran, profiler.read(), rows, runs, trace, failure)

    def fastest(self, other: Self) -> Self:
        """Give each run the faster of its times in two recordings of the same ticks."""
        if not np.array_equal(self.runs["row"], other.runs["row"]):
            return self
        runs = self.runs.copy()
        np.minimum(runs["own_ns"], other.runs["own_ns"], out=runs["own_ns"])
        return replace(self, runs=runs)

    def summary(self) -> dict[int, Row]:
        """The rows that ran, by number and costliest first. Each window covers all of its runs."""
        found = {}
        for number in np.unique(self.runs["row"]).tolist():
            runs = self.runs[self.runs["row"] == number]
            times = runs["own_ns"] / NS_PER_MS
            found[number] = replace(
                self.rows[number],
                total_ms=float(times.sum()),
                slowest_ms=float(times.max()),
                slowest_tick=int(runs["tick"][times.argmax()]),
                window=Stats.of(times),
            )
        return dict(sorted(found.items(), key=lambda item: -item[1].total_ms))

    def by_tick(self, row: int | None = None) -> NDArray[np.float64]:
        """The milliseconds of one row, or of all, in each tick and since the one before."""
        runs = self.runs if row is None else self.runs[self.runs["row"] == row]
        places = np.maximum(runs["tick"].astype(np.int64) - self.first_tick, 0)
        times = np.bincount(places, runs["own_ns"] / NS_PER_MS, self.ticks)
        return np.asarray(times[: self.ticks], np.float64)

    def slowest_ticks(self, count: int) -> list[dict[str, Any]]:
        """Each with the row that was furthest above its own median there."""
        totals = self.by_tick()
        places = np.argsort(-totals, kind="stable")[:count]
        numbers, excess = list(self.summary()), []
        for times in map(self.by_tick, numbers):
            excess.append(times[places] - np.median(times))
        culprits = (self.rows[numbers[index]].name for index in np.argmax(excess, axis=0))
        return [
            {"tick": self.first_tick + int(place), "ms": float(totals[place]), "row": name}
            for place, name in zip(places, culprits, strict=True)
        ]

    def to_json(self) -> dict[str, Any]:
        """The version 1 report, whose further rows cover the whole stretch."""
        document = self.profile.to_json()
        rows = tuple(row for row in self.summary().values() if row.name != OTHER)
        other = float(self.by_tick(lib.RTK_ROW_TICK).sum())
        document["retick"] = replace(self.profile, rows=rows, other_ms=other).to_json()["retick"]
        document["retick"] |= {"first_tick": self.first_tick, "slowest": self.slowest_ticks(5)}
        return document
