"""Every timed span of a run, written in Chrome's trace format."""

import json
from collections.abc import Iterator
from typing import Any
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from retick import Engine, RetickError
from retick._arguments import whole
from retick._ffi import ffi, lib
from retick._files import FilePath
from retick._writing import write_whole
from retick_profiler._profiler import entered, read_info, read_rows

SPAN = np.dtype(
    [
        *((name, np.uint64) for name in ("start_ns", "duration_ns", "own_ns", "tick")),
        ("row", np.uint32),
        ("kind", np.uint16),
        ("thread", np.uint16),
    ]
)
_DEVICE_TRACK = 1000

_traced: WeakSet[Engine] = WeakSet()


class Trace:
    """An observer that keeps the newest `capacity` spans, for `write` to put in a file."""

    def __init__(self, *, capacity: int = 500_000) -> None:
        self._ring = np.empty(whole("capacity", capacity, 1, 2**28), SPAN)
        self._is_attached = False

    def on_attach(self, engine: Engine) -> None:
        if self._is_attached or engine in _traced:
            raise RetickError("an engine takes one trace, and a trace one engine; make another")
        room = ffi.from_buffer("rtk_span[]", self._ring)
        with engine._core as pointer:
            engine._core.check(lib.rtk_profile_trace(pointer, room, len(room)))
        _traced.add(engine)
        # The core, and not the engine, which would then never be collected.
        self._is_attached, self._core = True, engine._core

    def on_finish(self, engine: Engine) -> None:
        with engine._core as pointer:
            # The engine lets go of its observers next, and with them perhaps of the ring.
            lib.rtk_profile_trace(pointer, ffi.NULL, 0)

    @property
    def count(self) -> int:
        """How many spans there have been."""
        if not self._is_attached:
            return 0
        with entered(self._core) as pointer:
            return int(read_info(pointer).span_count)

    @property
    def dropped(self) -> int:
        """How many of the oldest spans it had no room to keep."""
        return max(self.count - len(self._ring), 0)

    def write(self, path: FilePath) -> None:
        """Write a JSON file that Perfetto and chrome://tracing open, with a track per thread."""
        write_whole(path, (part.encode() for part in self._document()))

    def _since(self, first: int) -> NDArray[Any]:
        return self._ring[np.arange(max(first, self.dropped), self.count) % len(self._ring)]

    def _document(self) -> Iterator[str]:
        spans = self._since(0)
        # Viewers want each span ahead of those inside it, which ended and were written before it.
        spans = spans[::-1][np.argsort(spans["start_ns"][::-1], kind="stable")]
        on_device = spans["kind"] == lib.RTK_SPAN_DEVICE
        tracks = np.where(on_device, _DEVICE_TRACK, spans["thread"] + 1)
        starts = spans["start_ns"] - (spans["start_ns"][0] if len(spans) else 0)
        starts[on_device] = _queued(starts[on_device], spans["duration_ns"][on_device])

        yield '{"displayTimeUnit":"ns","traceEvents":[\n'
        yield '{"ph":"M","pid":1,"name":"process_name","args":{"name":"retick"}}'
        for track in sorted({1, *np.unique(tracks).tolist()}):
            name = {1: "main", _DEVICE_TRACK: "device"}.get(track, f"worker {track - 1}")
            yield (
                f',\n{{"ph":"M","pid":1,"tid":{track},"name":"thread_name",'
                f'"args":{{"name":"{name}"}}}}'
            )
        rows = read_rows(self._core) if self._is_attached else []
        names = [json.dumps(row.name) for row in rows]
        columns = starts, tracks, spans["duration_ns"], spans["row"], spans["kind"], spans["tick"]
        for start, track, length, row, kind, tick in zip(
            *(c.tolist() for c in columns), strict=True
        ):
            category = "task" if kind == lib.RTK_SPAN_TASK else rows[row].kind
            yield (
                f',\n{{"ph":"X","pid":1,"tid":{track},"name":{names[row]},"cat":"{category}",'
                f'"ts":{start / 1000:.3f},"dur":{length / 1000:.3f},"args":{{"tick":{tick}}}}}'
            )
        yield f'\n],"otherData":{{"dropped_spans":{self.dropped}}}}}\n'


def _queued(starts: NDArray[np.uint64], durations: NDArray[np.uint64]) -> NDArray[np.int64]:
    """Delay each span until the one before it has ended: a device reports several at once."""
    busy_before = (np.cumsum(durations) - durations).astype(np.int64)
    return np.maximum.accumulate(starts.astype(np.int64) - busy_before) + busy_before
