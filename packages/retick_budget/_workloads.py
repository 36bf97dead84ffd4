"""A stretch of a model or a log that can be run again and again, doing the same work each time."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from retick import Engine, RetickError, Snapshot
from retick_profiler import Profiler
from retick_replay import Player
from retick_runner import Run

Source: TypeAlias = Run | Player

# Earlier engines stay open for a while, so that the next one cannot simply move into their memory.
_MOST_KEPT, _KEPT_BYTES = 8, 64 << 20
# An engine is used for this many times as long as it took to open.
_USE_PER_OPENING = 3


@dataclass(frozen=True)
class Workload:
    """`ticks` ticks after `warmup` others. `open` may be given `backend`, `threads` and `isa`."""

    name: str
    description: str
    open: Callable[..., Source]
    warmup: int = 20
    ticks: int = 32
    hashes: bool = False  # the state after each tick, as a part of the work


class Stretch:
    """An open workload, at the end of its warm-up. `ticks` are fewer if the run ends first."""

    def __init__(self, workload: Workload, **execution: Any) -> None:
        self.workload, self._execution = workload, execution
        self.warmup, self.ticks = workload.warmup, workload.ticks
        self._sources: deque[Source] = deque()
        try:
            self._open()
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._sources:
            self._sources.pop().__exit__()

    @property
    def engine(self) -> Engine:
        return self._source.engine

    @property
    def is_engine_alone(self) -> bool:
        """Whether a tick holds all of a step's work."""
        return self._saved is not None and not self.workload.hashes

    def step(self, ticks: int) -> int:
        if not self.workload.hashes:
            return self._source.step(ticks)
        for done in range(ticks):
            if not self._source.step(1):
                return done
            self.engine.state_hash()
        return ticks

    def rewind(self) -> None:
        """Go back to the end of the warm-up, now and then in a new engine.

        Where the columns happen to lie in memory moves a tick's time by a tenth or more, for as
        long as the engine lives.
        """
        if time.monotonic() >= self._renewal:
            self._open()
        elif isinstance(self._source, Player):
            self._source.seek(self._source.first_tick + self.warmup)
        elif self._saved is not None:
            self.engine.restore(self._saved)
        else:
            self._open()

    def nothing_ran(self) -> RetickError:
        return RetickError(
            f"{self.workload.name} ends at tick {self.engine.tick}, so there is nothing to "
            "measure; give a smaller --warmup, or a longer run"
        )

    def _open(self) -> None:
        start = time.monotonic()
        self._saved: Snapshot | None = None
        self._source = source = self.workload.open(**self._execution)
        self._sources.append(source)
        for system in source.engine._program.systems:
            source.engine._program.mute_budget(system.name, True)
        if isinstance(source, Player):
            self.warmup = min(self.warmup, max(source.ticks - self.ticks, 0))
            self.ticks = min(self.ticks, source.ticks)
            source.seek(source.first_tick + self.warmup)
        elif self.warmup and self.step(self.warmup) < self.warmup:
            raise self.nothing_ran()
        # A controller or an observer has state outside the engine, which no snapshot brings back.
        elif source.model is source.engine and not source.engine._observers.hooks["on_tick"]:
            self._saved = source.engine.snapshot()
        size = sum(each.reserved_bytes for each in Profiler(source.engine).read().memory)
        while len(self._sources) > max(1, min(_MOST_KEPT, _KEPT_BYTES // max(size, 1))):
            self._sources.popleft().__exit__()
        end = time.monotonic()
        self._renewal = end + _USE_PER_OPENING * (end - start)
