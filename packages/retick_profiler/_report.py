"""The profile of a run, written to a file however the run ends."""

import json
import os
from weakref import WeakSet

from retick import Engine, RetickError, _log
from retick._files import FilePath, path_bytes
from retick._writing import write_whole
from retick_profiler._profiler import Profiler

_reporting: WeakSet[Engine] = WeakSet()


class ProfileReport:
    """An observer that writes the version 1 JSON report when its engine shuts down.

    A failed run and a failed start write one too; an engine that never ran does not. A failure to
    write fails nothing: it is logged, and stays in `error`.
    """

    def __init__(self, path: FilePath) -> None:
        if not path_bytes(path):
            message = "the profile report's path is empty; give the name of a file"
            _log.emit("warn", "profiler", "report_path_invalid", message)
            raise RetickError(message)
        self.path = os.fspath(path)
        self.written = False
        self.error: RetickError | None = None
        self._has_started = False

    def on_attach(self, engine: Engine) -> None:
        if engine in _reporting:
            message = "this engine has a profile report already; attach only one"
            _log.emit("warn", "profiler", "report_already_started", message)
            raise RetickError(message)
        _reporting.add(engine)
        self._emit("info", "report_started", "the run's profile will be written at its end")

    def on_start(self, engine: Engine) -> None:
        self._has_started = True

    def on_finish(self, engine: Engine) -> None:
        if not self._has_started and engine.report.status == "ok":
            self._emit("warn", "report_aborted", "the engine shut down before it ran")
            return
        document = json.dumps(Profiler(engine).read().to_json(), separators=(",", ":"))
        try:
            write_whole(self.path, [document.encode()])
        except RetickError as error:
            self.error = error
            self._emit("error", "report_write_failed", str(error), error=error.code)
        else:
            self.written = True
            self._emit("info", "report_written", "the profile is written", bytes=len(document))

    def _emit(self, level: str, event: str, message: str, **fields: object) -> None:
        _log.emit(level, "profiler", event, message, path=self.path, **fields)
