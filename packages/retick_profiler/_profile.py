"""What the profiler has measured, as plain values, and its three written forms."""

from dataclasses import asdict, dataclass
from typing import Any

from retick._errors import printable
from retick_profiler._stats import Stats

VERSION = 1


@dataclass(frozen=True)
class Row:
    """One thing that is timed. Its times leave out those of the rows inside it.

    `kind` is "system", "engine" (commands, neighbours, hashing, recording) or "module". `window`
    covers its last 64 runs, and the rest all of them. `id` is 0 for all but systems.
    """

    name: str
    kind: str
    id: int
    runs: int
    items: int
    total_ms: float
    last_ms: float
    slowest_ms: float
    slowest_tick: int
    device_ms: float
    budget_ms: float
    warns: int
    errors: int
    window: Stats

    @property
    def is_over_budget(self) -> bool:
        return self.id > 0 and self.window.p99 > self.budget_ms


@dataclass(frozen=True)
class Frame:
    """The accounts of one frame. A tick that runs flat out is a frame of its own."""

    index: int
    ticks: int
    tick_after: int
    frame_ms: float
    sim_allocs: int
    warns: int
    errors: int


@dataclass(frozen=True)
class Memory:
    """What the columns of one component, resource, grid, event or input hold, and have room for."""

    name: str
    kind: str
    rows: int
    used_bytes: int
    reserved_bytes: int


@dataclass(frozen=True)
class Profile:
    """One reading. `tick_ms` covers the last 512 ticks, and `frame_ms` the last 256 frames.

    `other_ms` is the time of all ticks that is in no row. `memory` is empty after shutdown.
    """

    ticks: int
    frames: int
    tick_ms: Stats
    frame_ms: Stats
    draw_calls: int
    texture_binds: int
    net_bytes: int
    entities_alive: int
    entities_total: int
    entity_capacity: int
    sim_allocs: int
    other_ms: float
    rows: tuple[Row, ...]
    frame_count: int
    last_frames: tuple[Frame, ...]
    memory: tuple[Memory, ...]

    @property
    def systems(self) -> tuple[Row, ...]:
        """The rows of the program's systems, by id."""
        return tuple(sorted((row for row in self.rows if row.id), key=lambda row: row.id))

    def summary(self) -> str:
        """The line that ends `retick run`."""
        counts = self._fields(*_WORLD, *_FED)
        return (
            f"retick-run profile: {self._fields('ticks', 'frames')} tick_ms: {self.tick_ms._brief} "
            f"frame_ms: {self.frame_ms._brief} {counts}"
        )

    def text(self) -> str:
        """The report as lines of `name=value`."""
        lines = [
            f"version={VERSION}",
            f"counters: {self._fields('ticks', 'frames', *_FED)}",
            f"tick_ms: {self.tick_ms._brief}",
            f"frame_ms: {self.frame_ms._brief}",
            f"world: {self._fields(*_WORLD)} systems={len(self.systems)}",
        ]
        lines += (
            f"{system_fields(row)} warns={row.warns} errors={row.errors} "
            f"window: {row.window._brief}"
            for row in self.systems
        )
        return "\n".join(f"retick-profile {line}" for line in lines)

    def to_json(self) -> dict[str, Any]:
        """The version 1 report. What that has no place for follows under the key "retick"."""
        members = ("id", "name", "budget_ms", "runs", "last_ms", "warns", "errors")
        systems = [
            {**{name: getattr(row, name) for name in members}, "window_ms": row.window.to_json()}
            for row in self.systems
        ]
        totals = ("name", "kind", "runs", "items", "total_ms", "device_ms")
        rows = [
            {name: getattr(row, name) for name in (*totals, "slowest_ms", "slowest_tick")}
            | {"window_ms": row.window.to_json()}
            for row in self.rows
        ]
        memory = [asdict(each) for each in self.memory]
        return {
            "version": VERSION,
            "counters": {name: getattr(self, name) for name in ("ticks", "frames", *_FED)},
            "tick_time_ms": self.tick_ms.to_json(),
            "frame_time_ms": self.frame_ms.to_json(),
            "world": {**{name: getattr(self, name) for name in _WORLD}, "systems": len(systems)},
            "systems": systems,
            "retick": {"rows": rows, "other_ms": self.other_ms, "memory": memory},
        }

    def _fields(self, *names: str) -> str:
        return " ".join(f"{name}={getattr(self, name)}" for name in names)


_FED = ("draw_calls", "texture_binds", "net_bytes")
_WORLD = ("entities_alive", "entities_total", "entity_capacity", "sim_allocs")


def system_fields(row: Row) -> str:
    """How a system's line starts, here and in the budget report."""
    return (
        f"system id={row.id} name={printable(row.name)} budget_ms={row.budget_ms:g} "
        f"runs={row.runs} last_ms={row.last_ms:g}"
    )
