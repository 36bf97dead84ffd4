"""Log events: to the host's structlog if it has configured one, else as lines on stderr."""

import atexit
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from retick._errors import printable

_METHODS = {"debug": "debug", "info": "info", "warn": "warning", "error": "error"}
_WINDOW_NS = 1_000_000_000


@dataclass
class _Window:
    opened_ns: int
    suppressed: int = 0


class Log:
    """Rate-limits warnings and errors, and delivers what passes."""

    def __init__(self, clock: Callable[[], int] = time.monotonic_ns) -> None:
        self.show_info = False
        self._clock = clock
        self._windows: dict[tuple[str, str, str], _Window] = {}
        # Re-entrant, since a collected engine logs its shutdown from wherever the collector runs.
        self._lock = threading.RLock()

    def emit(
        self, level: str, subsystem: str, event: str, message: str, /, **fields: object
    ) -> None:
        """Log `subsystem/event` at level debug, info, warn or error."""
        if level in ("warn", "error"):
            key, now = (level, subsystem, event), self._clock()
            with self._lock:
                window = self._windows.get(key)
                if window and now - window.opened_ns < _WINDOW_NS:
                    window.suppressed += 1
                    return
                self._windows[key] = _Window(now)
            if window:
                self._report(*key, window)
        self._deliver(level, subsystem, event, message, fields)

    def flush(self) -> None:
        """Report the counts of suppressed events, and start the rate limit afresh."""
        with self._lock:
            windows, self._windows = self._windows, {}
        for key, window in windows.items():
            self._report(*key, window)

    def _report(self, level: str, subsystem: str, event: str, window: _Window) -> None:
        if window.suppressed:
            fields = {"event": event, "suppressed": window.suppressed}
            self._deliver(level, subsystem, "rate_limited", "repeats were left out", fields)

    def _deliver(
        self, level: str, subsystem: str, event: str, message: str, fields: Mapping[str, object]
    ) -> None:
        name = f"{subsystem}/{event}"
        # A host that has not imported structlog has not configured it, and is spared the import.
        structlog = sys.modules.get("structlog")
        if structlog is not None and structlog.is_configured():
            # structlog keeps the key "event" for the name.
            values = {("event_name" if k == "event" else k): v for k, v in fields.items()}
            log = getattr(structlog.get_logger("retick"), _METHODS[level])
            log(name, **{"message": message, **values})
        elif self._shows(level, name) and sys.stderr is not None:
            line = format_line(datetime.now(UTC), level, name, message, fields)
            try:
                sys.stderr.write(line + "\n")
            except BrokenPipeError:
                raise
            except OSError:
                pass  # A full disk under the log is no reason to end a run.

    def _shows(self, level: str, name: str) -> bool:
        if level in ("warn", "error") or name == "script/trace":
            return True
        return self.show_info and level == "info" and not name.startswith("ecs/archetype_")


def format_line(
    when: datetime, level: str, name: str, message: str, fields: Mapping[str, object]
) -> str:
    parts = [f"{when:%Y-%m-%dT%H:%M:%S.%f}Z [{level}] {name}: {message}"]
    for key, value in fields.items():
        parts.append(f"{key}={str(value).lower() if isinstance(value, bool) else value}")
    return printable(" | ".join(parts))


_log = Log()
emit = _log.emit
flush = _log.flush
atexit.register(flush)


@contextmanager
def showing_info(shown: bool) -> Iterator[None]:
    """Choose whether the lines on stderr include info events, and flush at the end."""
    before, _log.show_info = _log.show_info, shown
    try:
        yield
    finally:
        flush()
        _log.show_info = before
