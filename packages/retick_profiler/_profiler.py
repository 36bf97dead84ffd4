"""The Python face of the profiler that every engine has."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick import Engine, RetickError
from retick._arguments import shown, whole
from retick._core import Core, text
from retick._ffi import ffi, lib
from retick_checkpoint._checkpoints import checked_engine
from retick_profiler._profile import Frame, Memory, Profile, Row
from retick_profiler._stats import Stats

NS_PER_MS = 1e6

_KINDS = {
    lib.RTK_ROW_KIND_WHOLE: "whole",
    lib.RTK_ROW_KIND_ENGINE: "engine",
    lib.RTK_ROW_KIND_SYSTEM: "system",
    lib.RTK_ROW_KIND_MODULE: "module",
}


class Profiler:
    """Reads and feeds an engine's profiler, which is on from the start and changes no result.

    Reading works after the engine has shut down too.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = checked_engine(engine)
        self._core = engine._core

    @property
    def enabled(self) -> bool:
        """While it is off, nothing is timed and no budget is judged."""
        with entered(self._core) as engine:
            return bool(read_info(engine).enabled)

    @enabled.setter
    def enabled(self, enabled: bool) -> None:
        with self._core as engine:
            lib.rtk_profile_enable(engine, bool(enabled))

    def reset(self) -> None:
        """Forget all samples, frames and counters, as after a warm-up."""
        with self._core as engine:
            self._core.check(lib.rtk_profile_reset(engine))

    def count(self, *, draw_calls: int = 0, texture_binds: int = 0, net_bytes: int = 0) -> None:
        """Add to the counters that only a host can know."""
        amounts = {
            lib.RTK_COUNTER_DRAW_CALLS: whole("draw_calls", draw_calls),
            lib.RTK_COUNTER_TEXTURE_BINDS: whole("texture_binds", texture_binds),
            lib.RTK_COUNTER_NET_BYTES: whole("net_bytes", net_bytes),
        }
        with self._core as engine:
            for counter, amount in amounts.items():
                lib.rtk_profile_count(engine, counter, amount)

    @contextmanager
    def section(self, name: str, *, items: int = 0) -> Iterator[None]:
        """Time the block in a row of its own. `items` is how many things it handles."""
        if not isinstance(name, str) or "\0" in name:
            raise RetickError(f"a section's name is {shown(name)}; give a string")
        items, row = whole("items", items), ffi.new("rtk_row *")
        with self._core as engine:
            self._core.check(lib.rtk_profile_add_row(engine, name.encode(errors="replace"), row))
            mark = lib.rtk_profile_begin(engine, row[0])
            try:
                yield
            finally:
                if not self._core.shut_down:
                    lib.rtk_profile_end(engine, mark, items)

    def log_overruns(self) -> None:
        """Log the overruns of all systems, and not only of those whose budget was chosen."""
        with self._core as engine:
            for row in range(read_info(engine).row_count):
                lib.rtk_profile_mute(engine, row, False)

    def tick_times_ms(self) -> NDArray[np.float64]:
        """The times of the last 512 ticks or fewer, oldest first."""
        samples = np.empty(lib.RTK_TICK_WINDOW, np.uint64)
        room = ffi.from_buffer("uint64_t[]", samples)
        with entered(self._core) as engine:
            count = lib.rtk_profile_read_samples(engine, lib.RTK_ROW_TICK, room, len(samples))
        return np.divide(samples[:count], NS_PER_MS, dtype=np.float64)

    def read(self) -> Profile:
        """Everything that it has measured so far."""
        with entered(self._core) as engine:
            info = read_info(engine)
            tick, frame, *rows = read_rows(self._core)
            frames = ffi.new("rtk_frame_info[]", lib.RTK_KEPT_FRAMES)
            kept = lib.rtk_profile_read_frames(engine, frames, len(frames))
            return Profile(
                ticks=tick.runs,
                frames=frame.runs,
                tick_ms=tick.window,
                frame_ms=frame.window,
                draw_calls=info.draw_calls,
                texture_binds=info.texture_binds,
                net_bytes=info.net_bytes,
                entities_alive=info.entities_alive,
                entities_total=info.entities_total,
                entity_capacity=info.entity_capacity,
                sim_allocs=info.sim_allocs,
                other_ms=info.other_ns / NS_PER_MS,
                rows=tuple(rows),
                frame_count=info.frame_count,
                last_frames=tuple(map(_frame, frames[0:kept])),
                memory=() if self._core.shut_down else tuple(self._memory(engine)),
            )

    def _memory(self, engine: Any) -> Iterator[Memory]:
        info = ffi.new("rtk_memory_info *")
        for name, stored in self._engine._program.types.items():
            self._core.check(lib.rtk_profile_get_memory(engine, stored.id, info))
            kind = stored.kind.name.lower()
            yield Memory(name, kind, info.rows, info.used_bytes, info.reserved_bytes)


@contextmanager
def entered(core: Core) -> Iterator[Any]:
    """As `with core`, but after shutdown too."""
    if core.pointer is None:
        raise RetickError("the engine is gone, and its profile with it; read that earlier")
    if core.shut_down:
        yield core.pointer
    else:
        with core as engine:
            yield engine


def read_rows(core: Core) -> list[Row]:
    """Every row by its number, the tick's and the frame's too."""
    rows: list[Row] = []
    info = ffi.new("rtk_row_info *")
    with entered(core) as engine:
        while lib.rtk_profile_get_row(engine, len(rows), info):
            rows.append(_row(info))
    return rows


def read_info(engine: Any) -> Any:
    info = ffi.new("rtk_profile_info *")
    lib.rtk_profile_get_info(engine, info)
    return info


def _row(info: Any) -> Row:
    kept, window = info.window, Stats()
    if kept.count:
        mean_ns = kept.sum_ns / kept.count
        times = kept.min_ns, mean_ns, kept.p50_ns, kept.p95_ns, kept.p99_ns, kept.max_ns
        window = Stats(kept.count, *(time_ns / NS_PER_MS for time_ns in times))
    return Row(
        name=text(info.name),
        kind=_KINDS[info.kind],
        id=info.system_id,
        runs=info.runs,
        items=info.items,
        total_ms=info.total_ns / NS_PER_MS,
        last_ms=info.last_ns / NS_PER_MS,
        slowest_ms=info.slowest_ns / NS_PER_MS,
        slowest_tick=info.slowest_tick,
        device_ms=info.device_ns / NS_PER_MS,
        budget_ms=info.budget_ms,
        warns=info.warns,
        errors=info.errors,
        window=window,
    )


def _frame(info: Any) -> Frame:
    counts = info.sim_allocs, info.warns, info.errors
    return Frame(info.index, info.ticks, info.tick_after, info.duration_ns / NS_PER_MS, *counts)
