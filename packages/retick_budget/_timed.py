"""Times workloads on a machine that is doing other things.

A tick does the same work each time that it is run, and noise only ever adds time. So a stretch is
cut into slices, run in many passes, and given the sum of each slice's fastest time. The reference
runs between the slices and is treated alike, which cancels the speed of the machine. Passes are
dealt out to the rounds in turn, so that every round sees the whole measurement's quiet moments.
"""

import gc
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from retick import RetickError
from retick._ffi import lib
from retick_budget import _reference
from retick_budget._budgets import Budget, Check, Context
from retick_budget._machine import this_machine
from retick_budget._results import Result, Suite
from retick_budget._samples import BAND, Samples
from retick_budget._workloads import Stretch, Workload
from retick_profiler import Profiler, Stats

_SLICE_MS = 0.5
_REFERENCES_A_PASS = 8
_FEWEST_PASSES = 3  # of each round
# While the reference is this much slower than in the baseline, the machine counts as busy.
_BUSY = 1.04
# How many times as long it measures before it accepts a slowdown, and before it gives up waiting.
_CONFIRMATION, _PATIENCE = 2, 8
_MILLISECONDS = {"s": 1e3, "ms": 1.0, "us": 1e-3, "ns": 1e-6}


@dataclass(frozen=True)
class Effort:
    """It measures for `seconds`, and up to eight times as long while a verdict is in doubt."""

    rounds: int = 9
    seconds: float = 3.0


class Timing:
    """The passes of one workload so far."""

    def __init__(self, stretch: Stretch, rounds: int) -> None:
        self.workload, self.warmup = stretch.workload, stretch.warmup
        self._stretch, self._reference = stretch, _reference.Reference()
        self.ticks = stretch.step(stretch.ticks) if stretch.ticks else 0
        if not self.ticks:
            raise stretch.nothing_ran()
        self._is_engine_alone, length = stretch.is_engine_alone, 1
        if self._is_engine_alone:
            # Each slice adds a call from Python, so their number must not follow the noise: the
            # median tick is the same however often the process was interrupted.
            typical_ms = np.median(Profiler(stretch.engine).tick_times_ms()[-self.ticks :])
            length = int(np.clip(_SLICE_MS / max(typical_ms, 1e-6), 1, lib.RTK_TICK_WINDOW))
        self.final_hash = stretch.engine.state_hash()
        self._slices = [min(length, self.ticks - at) for at in range(0, self.ticks, length)]
        self._spacing = -(-len(self._slices) // _REFERENCES_A_PASS)
        self._fastest = np.full((rounds, len(self._slices)), np.inf)
        self._fastest_reference = self._fastest[:, :: self._spacing].copy()
        self.tick_ms: list[list[float]] = [[] for _ in range(rounds)]

    def run_pass(self, round: int) -> None:
        stretch, clock = self._stretch, time.perf_counter_ns
        stretch.rewind()
        profiler, times, references = Profiler(stretch.engine), [], []
        for number, length in enumerate(self._slices):
            if number % self._spacing == 0:
                start = clock()
                self._reference()
                references.append(clock() - start)
            start = clock()
            stretch.step(length)
            times.append(clock() - start)
            if self._is_engine_alone:
                self.tick_ms[round] += profiler.tick_times_ms()[-length:].tolist()
            else:
                self.tick_ms[round].append(times[-1] / 1e6)
        np.minimum(self._fastest[round], times, out=self._fastest[round])
        np.minimum(self._fastest_reference[round], references, out=self._fastest_reference[round])

    @property
    def reference(self) -> Samples:
        return Samples(tuple(self._fastest_reference.mean(axis=1) / 1000), "us")

    def results(self) -> list[Result]:
        name, ours = self.workload.name, self._fastest.sum(axis=1) / self.ticks / 1000
        tick, more = Samples(tuple(ours), "us"), {"workload": self.description}
        figures = {"top": str(tick), "bottom": str(self.reference)}
        return [
            Result.of(f"{name}: tick", "time", tick, **more),
            Result.of(
                f"{name}: tick / {_reference.NAME}",
                "ratio",
                tick / self.reference,
                **figures,
                **more,
            ),
        ]

    @property
    def description(self) -> str:
        return f"{self.workload.description}, {self.ticks} ticks after {self.warmup}"


def time_workloads(
    workloads: Sequence[Workload], effort: Effort, before: Suite | None
) -> list[Timing]:
    """Time the workloads in turn. `before` is their baseline, which says when to try harder."""
    with ExitStack() as stack:
        timings = [Timing(stack.enter_context(Stretch(w)), effort.rounds) for w in workloads]
        if gc.isenabled():
            stack.callback(gc.enable)
            gc.disable()
        start, pending, passes = time.monotonic(), timings, 0
        while pending:
            for round in range(effort.rounds):
                for timing in pending:
                    timing.run_pass(round)
            passes += 1
            if (elapsed := time.monotonic() - start) >= _PATIENCE * effort.seconds:
                break
            if elapsed >= effort.seconds and passes >= _FEWEST_PASSES:
                is_early = elapsed < _CONFIRMATION * effort.seconds
                pending = [t for t in pending if before and _in_doubt(t, before, is_early)]
            gc.collect(0)
    return timings


def reference_result(timings: Sequence[Timing]) -> Result:
    fastest = min((timing.reference for timing in timings), key=lambda each: each.median)
    return Result.of(_reference.NAME, "time", fastest)


def _in_doubt(timing: Timing, before: Suite, is_early: bool) -> bool:
    old = {result.name: result.value for result in before.results}
    ratio = timing.results()[1]
    if ratio.name not in old or ratio.low is None or ratio.high is None:
        return False
    # A busy neighbour on the core slows each kind of work by another factor, and so moves a ratio.
    is_same_machine = before.machine.processor == this_machine().processor
    if is_same_machine and timing.reference.median > _BUSY * old.get(_reference.NAME, np.inf):
        return True
    limit = (1 + BAND) * old[ratio.name]
    if ratio.high > limit and (is_early or ratio.low <= limit):
        return True
    return ratio.high > (1 + BAND / 2) * ratio.low


def check_times(budget: Budget, rounds_ms: Sequence[Sequence[float]], context: Context) -> Check:
    """Judge times in milliseconds, given round by round, against a budget in any unit of time."""
    rounds = [np.divide(times, _unit_ms(budget)) for times in rounds_ms if len(times)]
    each = Samples(tuple(getattr(Stats.of(times), budget.metric) for times in rounds))
    return budget.check(Stats.of(np.concatenate([[], *rounds])), context, each)


def check_calls(budget: Budget, time_calls: Callable[[], list[float]], warmup: int) -> Check:
    """Judge the seconds that `time_calls` gives, in their order, as nine rounds."""
    _unit_ms(budget)
    machine = this_machine()
    rounds = [part.tolist() for part in np.array_split(np.multiply(time_calls(), 1e3), 9)]
    return check_times(
        budget, rounds, Context(budget.workload, machine.build, machine.label, warmup)
    )


def is_time(budget: Budget) -> bool:
    return budget.unit in _MILLISECONDS


def _unit_ms(budget: Budget) -> float:
    if not is_time(budget):
        raise RetickError(
            f"the budget {budget.name!r} is in {budget.unit}, which is no unit of time; choose one "
            f"in {', '.join(_MILLISECONDS)}"
        )
    return _MILLISECONDS[budget.unit]
