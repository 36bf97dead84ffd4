"""What a run does beside ticking: writing files, following its config, and heeding signals."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from retick import ConfigWatcher, Engine, RetickError
from retick_colony._periodic import existing_periodic, periodic_name
from retick_runner._recipes import stamp_of
from retick_runner._runs import Run


class HashFile:
    """Writes `<tick> <hash>` for the starting tick and each one after it."""

    def __init__(self, path: str) -> None:
        self._path = path
        # A run that fails to start leaves an older file as it was.
        self._is_stale = os.path.isfile(path) and not path.startswith("/dev/")
        try:
            # Whole lines reach the file at once, so that it can be followed, or cut short.
            self._file = open(path, "ab", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise self._failure(error) from None

    def on_tick(self, engine: Engine) -> None:
        self.write(engine.tick, engine.state_hash())

    on_start = on_tick

    def write(self, tick: int, hash: int) -> None:
        line = b"%d %016x\n" % (tick, hash)
        try:
            if self._is_stale:
                self._file.truncate(0)
                self._is_stale = False
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            raise self._failure(error) from None

    def close(self) -> None:
        self._file.close()

    def _failure(self, error: OSError) -> RetickError:
        return RetickError(
            f"cannot write {self._path!r}: {error.strerror}; choose another place for the hashes",
            code="io_error",
        )


class Checkpoints:
    """Saves the state that a run ends in, unless it failed, and each multiple of `every` ticks."""

    def __init__(self, run: Run, path: str, every: int) -> None:
        self._run, self.path, self._every = run, path, every
        self.periodic = 0
        self.saved_tick: int | None = None
        self._has_started = False
        if every:
            # Without the hook, the core runs its ticks without coming back to Python.
            self.on_tick = self._save_if_due

    def sibling(self, tick: int) -> str:
        return periodic_name(self.path, tick, self._run._usual_suffix)

    def existing_siblings(self, start: int, end: int | None) -> list[str]:
        """Those that a run from tick `start` to `end` would replace."""
        return existing_periodic(self.path, self._every, start, end, self._run._usual_suffix)

    def on_start(self, engine: Engine) -> None:
        self._has_started = True

    def on_finish(self, engine: Engine) -> None:
        if self._has_started and not engine.failed and engine.report.status == "ok":
            self._run.save(self.path)
            self.saved_tick = engine.tick

    def _save_if_due(self, engine: Engine) -> None:
        if engine.tick % self._every == 0:
            self._run.save(self.sibling(engine.tick))
            self.periodic += 1


class ConfigReloader:
    """Polls a watcher whenever its file has been touched. A bad edit is reported, once."""

    def __init__(self, watcher: ConfigWatcher, report: Callable[[RetickError], None]) -> None:
        self._watcher = watcher
        self._report = report
        self._seen: tuple[int, ...] | None = None

    def on_frame(self, engine: Engine) -> None:
        seen = stamp_of(self._watcher.path)
        if seen != self._seen:
            self._seen = seen
            try:
                engine.config = self._watcher.poll(engine.config)
            except RetickError as error:
                self._report(error)


@contextmanager
def ending_on_signals(engine: Engine) -> Iterator[list[float]]:
    """Make Ctrl-C and SIGTERM end the run at a tick boundary. Gives the times that they came."""
    times: list[float] = []

    def handle(number: int, frame: FrameType | None) -> None:
        times.append(time.monotonic())
        engine.interrupt()
        # Wrappers often deliver one signal twice; one that comes much later is someone insisting.
        if times[-1] - times[0] > 1.0:
            raise KeyboardInterrupt

    on_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main else ()
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield times
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
