"""A timeline as tables for a terminal."""

from collections.abc import Sequence

import numpy as np

from retick._errors import printable
from retick_profiler._stats import Stats, duration, figure, size
from retick_profiler._timeline import Timeline


def filled_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Each column that has anything under its title, with that title first."""
    columns = zip(header, *rows, strict=True)
    return [list(map(printable, cells)) for cells in columns if any(cells[1:]) or not rows]


def aligned(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 2) -> str:
    """The first `left` columns are flush left, and the rest flush right."""
    columns = [
        [f"{cell:{'<' if number < left else '>'}{max(map(len, cells))}}" for cell in cells]
        for number, cells in enumerate(filled_columns(header, rows))
    ]
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def overview(timeline: Timeline) -> str:
    ticks = Stats.of(timeline.by_tick())
    return (
        f"ticks {timeline.first_tick} to {timeline.first_tick + timeline.ticks - 1}, "
        f"{timeline.profile.entities_alive:,} entities: mean {duration(ticks.mean)}, "
        f"p50 {duration(ticks.p50)}, p99 {duration(ticks.p99)}, max {duration(ticks.max)}"
    )


def rows_table(timeline: Timeline) -> str:
    summary = timeline.summary().values()
    whole_ms = sum(row.total_ms for row in summary) or 1.0
    lines = [
        [
            row.name,
            row.kind,
            f"{row.total_ms / whole_ms:.1%}",
            f"{row.runs:,}",
            *map(duration, (row.window.p50, row.window.p99)),
            figure(row.total_ms * 1e6 / row.items) if row.items else "",
            duration(row.device_ms / row.runs) if row.device_ms else "",
            f"{row.warns:,} over {row.budget_ms:.3g} ms" if row.warns else "",
        ]
        for row in summary
    ]
    header = "name", "kind", "share", "runs", "p50", "p99", "ns/entity", "device", "budget"
    return aligned(header, lines)


def memory_table(timeline: Timeline) -> str:
    held = (each for each in timeline.profile.memory if each.rows and each.reserved_bytes)
    lines = [
        [each.name, each.kind, f"{each.rows:,}", size(each.used_bytes), size(each.reserved_bytes)]
        for each in sorted(held, key=lambda each: -each.reserved_bytes)
    ]
    return aligned(("memory", "kind", "rows", "used", "reserved"), lines) if lines else ""


def slowest_table(timeline: Timeline) -> str:
    lines = [[str(t["tick"]), t["row"], duration(t["ms"])] for t in timeline.slowest_ticks(5)]
    return aligned(("slowest tick", "mostly", "time"), lines)


def last_tick_table(timeline: Timeline) -> str:
    """The last tick beside the median of those before it."""
    named = [(row.name, row.kind, number) for number, row in timeline.summary().items()]
    times = [(name, kind, timeline.by_tick(number)) for name, kind, number in named]
    times.sort(key=lambda each: -each[2][-1])
    lines = []
    for name, kind, each in [*times, ("all", "", timeline.by_tick())]:
        usual = float(np.median(each[:-1])) if len(each) > 1 else 0.0
        before = [duration(usual), f"{figure(each[-1] / usual)}x"] if usual else ["", ""]
        lines.append([name, kind, duration(each[-1]), *before])
    tick = timeline.first_tick + timeline.ticks - 1
    return aligned(("name", "kind", f"tick {tick}", "ticks before", "ratio"), lines)
