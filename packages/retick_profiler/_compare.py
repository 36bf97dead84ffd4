"""What moved between two profile reports."""

import math
from dataclasses import dataclass
from typing import Any

from retick import RetickError, _json
from retick_profiler._profile import VERSION
from retick_profiler._stats import duration
from retick_profiler._tables import aligned

# A change counts from this part of the row's own time, if it is also this part of a tick.
_NOTABLE, _NOTABLE_OF_TICK = 0.10, 0.01


@dataclass(frozen=True)
class Times:
    p50_ms: float
    p99_ms: float
    runs_a_tick: float


@dataclass(frozen=True)
class Change:
    """One row in two reports. `per_tick_ms` is what its median's change adds to a tick."""

    name: str
    kind: str
    a: Times | None
    b: Times | None
    per_tick_ms: float
    verdict: str


def compare(path_a: str, path_b: str) -> list[Change]:
    """The tick first, and then the rows, from the one that moved most."""
    a, b = _read(path_a), _read(path_b)
    tick_ms = max(a["tick", "whole"].p50_ms, b["tick", "whole"].p50_ms)
    changes = []
    for key in {**a, **b}:
        old, new = a.get(key), b.get(key)
        before, after = (each.p50_ms * each.runs_a_tick if each else 0.0 for each in (old, new))
        verdict = "new" if old is None else "gone" if new is None else ""
        if abs(after - before) > max(_NOTABLE * before, _NOTABLE_OF_TICK * tick_ms):
            verdict = verdict or ("slower" if after > before else "faster")
        changes.append(Change(*key, old, new, after - before, verdict))
    return sorted(changes, key=lambda each: (each.kind != "whole", -abs(each.per_tick_ms)))


def changes_table(changes: list[Change]) -> str:
    lines = []
    for each in changes:
        a, b = each.a, each.b
        lines.append(
            [
                each.name,
                each.kind,
                *(duration(side.p50_ms) if side else "-" for side in (a, b)),
                f"{b.p50_ms / a.p50_ms - 1:+.1%}" if a and b and a.p50_ms else "",
                *(duration(side.p99_ms) if side else "-" for side in (a, b)),
                f"{'+' * (each.per_tick_ms >= 0)}{duration(each.per_tick_ms)}",
                each.verdict,
            ]
        )
    header = "name", "kind", "p50 A", "p50 B", "change", "p99 A", "p99 B", "per tick", "moved"
    return aligned(header, lines)


def _read(path: str) -> dict[tuple[str, str], Times]:
    document: Any = _json.parse(_json.read_bytes(path), path)
    place = "version"
    try:
        if document[place] is True or document[place] != VERSION:
            raise ValueError
        place = "counters"
        ticks = _number(document[place]["ticks"])
        place = "tick_time_ms"
        if not ticks or document[place] is None:
            raise RetickError(f"{path}: its run had no tick, so there is nothing to compare")
        found = {("tick", "whole"): _times(document[place], 1.0)}
        place = "retick" if "retick" in document else "systems"
        for row in document[place]["rows"] if place == "retick" else document[place]:
            name, kind = row["name"], row.get("kind", "system")
            if not isinstance(name, str) or not isinstance(kind, str):
                raise ValueError
            if row["window_ms"] is not None:
                found[name, kind] = _times(row["window_ms"], _number(row["runs"]) / ticks)
    except (AttributeError, KeyError, TypeError, ValueError):
        raise RetickError(
            f"{path} is not a version {VERSION} profile report: {place!r} is missing or wrong; "
            "write one with --prof-out",
            code="malformed_input",
        ) from None
    return found


def _times(window: Any, runs_a_tick: float) -> Times:
    return Times(_number(window["p50"]), _number(window["p99"]), runs_a_tick)


def _number(value: object) -> float:
    if not isinstance(value, float) or not 0 <= value < math.inf:
        raise ValueError
    return value
