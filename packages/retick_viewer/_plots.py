"""Totals and tick times over the ticks that were seen, in bounded memory."""

import math
from collections.abc import Mapping

TICK_TIME = "tick time (ms)"

_MOST_POINTS = 400
_MOST_SERIES = 12


class Plots:
    def __init__(self) -> None:
        self._series: dict[str, dict[int, tuple[int, float]]] = {}
        self._stride = 1

    def add(self, tick: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            if math.isfinite(value):
                self._series.setdefault(name, {})[tick // self._stride] = (tick, value)
        while any(len(points) > _MOST_POINTS for points in self._series.values()):
            self._stride *= 2
            self._series = {
                name: {bucket // 2: point for bucket, point in points.items()}
                for name, points in self._series.items()
            }

    def as_json(self) -> list[dict[str, object]]:
        """The first series, the tick time, and those that have varied: settings do not."""
        shown: list[dict[str, object]] = [
            {"name": name, "points": sorted(points.values())}
            for place, (name, points) in enumerate(self._series.items())
            if not place or name == TICK_TIME or len({value for _, value in points.values()}) > 1
        ]
        return sorted(shown, key=lambda series: series["name"] != TICK_TIME)[:_MOST_SERIES]
