"""A stretch of a model or a log that can be run again and again, doing the same work each time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from retick import Engine, RetickError, Snapshot
from retick_profiler import Profiler
from retick_replay import Player
from retick_runner import Run

Source: TypeAlias = Run | Player


@dataclass(frozen=True)
class Workload:
    """`ticks` ticks after `warmup` others. `open` may be given `backend`, `threads` and `isa`."""

    name: str
    description: str
    open: Callable[..., Source]
    warmup: int = 20
    ticks: int = 32
    hashes: bool = False  # the state after each tick, as a part of the work
    options: str = ""  # those in `description` that change its counts


class Stretch:
    """An open workload, at the end of its warm-up. `ticks` are fewer if the run ends first."""

    def __init__(self, workload: Workload, **execution: Any) -> None:
        self.workload, self._execution = workload, execution
        self.warmup, self.ticks = workload.warmup, workload.ticks
        self._saved: Snapshot | None = None
        self._source = workload.open(**execution)
        try:
            self._warm_up()
        except BaseException:
            self.__exit__()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._source.__exit__()

    @property
    def engine(self) -> Engine:
        return self._source.engine

    @property
    def is_engine_alone(self) -> bool:
        """Whether a tick holds all of a step's work."""
        if isinstance(self._source, Player):
            # A module's commands run between the ticks.
            return all(row.kind != "module" for row in Profiler(self.engine).read().rows)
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
        if isinstance(self._source, Player):
            self._source.seek(self._source.first_tick + self.warmup)
        elif self._saved is not None:
            self.engine.restore(self._saved)
        else:
            self._source.__exit__()
            self._source = self.workload.open(**self._execution)
            self._warm_up()

    def nothing_ran(self) -> RetickError:
        return RetickError(
            f"{self.workload.name} ends at tick {self.engine.tick}, so there is nothing to "
            "measure; give a smaller --warmup, or a longer run"
        )

    def _warm_up(self) -> None:
        source = self._source
        Profiler(source.engine).enabled = True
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
