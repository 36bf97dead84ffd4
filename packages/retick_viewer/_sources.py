"""What the viewer shows: a run that it drives, one state, or logs that it plays."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from retick import Engine, RetickError
from retick_replay import MismatchError, Player
from retick_replay._compare import Comparison
from retick_runner import Run
from retick_runner._colonies import run_of
from retick_runner._runs import locating
from retick_viewer._shapes import Ids

_SHOWN_DIFFERENCES = 8


class Source:
    """One state that cannot run on, for the reason `why`. The others build on it."""

    can_run = False
    span: tuple[int, int] | None = None
    output: str | None = None

    def __init__(self, names: Sequence[str], engines: Sequence[Engine], why: str = "") -> None:
        self.names, self.engines, self.notice = list(names), list(engines), why

    @property
    def tick(self) -> int:
        return self.engines[0].tick

    def step(self, ticks: int) -> int:
        """Run, and return how many ticks ran."""
        return 0

    def reset(self) -> None:
        pass

    def seek(self, tick: int) -> None:
        raise RetickError("only a log has a timeline; record one with --replay LOG")

    def save(self) -> str:
        """Write a checkpoint, and return what to tell the user."""
        raise RetickError("there is nowhere to save; start the viewer with --output FILE")

    def differences(self) -> tuple[Ids, list[str]]:
        """The entities on which the engines disagree, and some of that in words."""
        return np.empty(0, np.uint64), []

    def close(self) -> None:
        pass


class Live(Source):
    """A model, or a checkpoint, stepped just as a batch run steps it."""

    can_run = True

    def __init__(self, name: str, start: Callable[[], Run], output: str | None) -> None:
        self._start, self._run = start, _ready(start(), name)
        super().__init__([name], [self._run.engine])
        self.output = output
        if output is not None:
            self._run._check_output(output)

    def step(self, ticks: int) -> int:
        with locating(self.names[0], None):
            return self._run.step(ticks)

    def reset(self) -> None:
        # The old run stays if the model no longer builds.
        fresh = _ready(self._start(), self.names[0])
        try:
            self.close()
        finally:
            self._run, self.engines = fresh, [fresh.engine]

    def save(self) -> str:
        if self.output is None:
            return super().save()
        self._run.save(self.output)
        return f"saved tick {self.tick} in {self.output}"

    def close(self) -> None:
        with locating(self.names[0], None):
            self._run.engine.shutdown()


def _ready(run: Run, name: str) -> Run:
    """Compile now, so that the first tick's time is a tick's."""
    with locating(name, None):
        run.step(0)
    return run


class Logs(Source):
    """One log, or two at the same tick."""

    can_run = True

    def __init__(
        self,
        paths: Sequence[str],
        players: Sequence[Player],
        start: int | None,
        output: str | None,
    ) -> None:
        sides = ["A: ", "B: "] if len(paths) > 1 else [""]
        names = [side + os.path.basename(path) for side, path in zip(sides, paths, strict=True)]
        super().__init__(names, [player.engine for player in players])
        self._players, self.output = players, output
        if output is not None:
            run_of(self.engines[0])._check_output(output)
        self._first = max(player.first_tick for player in players)
        self._last = min(player.last_tick for player in players)
        self.span = (self._first, self._last)
        self._start = self._first if start is None else min(start, self._last)
        self.reset()

    def step(self, ticks: int) -> int:
        start = self.tick
        self._play_to(min(start + ticks, self._last))
        return self.tick - start

    def reset(self) -> None:
        self.seek(self._start)

    def seek(self, tick: int) -> None:
        tick = min(max(tick, self._first), self._last)
        for name, player in zip(self.names, self._players, strict=True):
            try:
                player.seek(tick)
            except MismatchError as error:
                self._note(name, error)
        self._play_to(tick)

    def save(self) -> str:
        if self.output is None:
            return super().save()
        run_of(self.engines[0]).save(self.output)
        return f"saved tick {self.tick} of {self.names[0]} in {self.output}"

    def differences(self) -> tuple[Ids, list[str]]:
        if len(self.engines) < 2:
            return super().differences()
        found = Comparison(self.engines[0], self.engines[1], _SHOWN_DIFFERENCES)
        lines = [f"{each.place}: {each.a} | {each.b}" for each in found.differences]
        if more := found.counts.total() - len(lines):
            lines.append(f"and {more:,} more")
        return found.entities(), lines or ["none at this tick"]

    def close(self) -> None:
        for player in self._players:
            with suppress(RetickError):
                player.close()

    def _play_to(self, tick: int) -> None:
        for name, player in zip(self.names, self._players, strict=True):
            while player.tick < tick:
                try:
                    player.step(tick - player.tick)
                except MismatchError as error:
                    self._note(name, error)

    def _note(self, name: str, error: MismatchError) -> None:
        self.notice = self.notice or f"{name} does not play as it was recorded: {error}"
