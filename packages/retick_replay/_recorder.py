"""Records an engine's commands, inputs and hashes into a log."""

import os
import weakref
from collections.abc import Mapping
from typing import Any

from retick import Engine, RetickError
from retick._arguments import explains_misuse, whole
from retick._ffi import ffi, lib
from retick._files import FilePath, path_bytes
from retick_checkpoint._provenance import Notes


@explains_misuse()
class Recorder:
    """Records the engine that it is attached to, from then until `finish` or shutdown.

    Attaching it seals the program. It writes to `partial_path`, which becomes `path` only once
    the log is complete; after a crash or a failure, `recover` makes a log of it. A log that would
    pass `max_bytes` (128 MiB by default) stops the run. `keyframe_ticks` is the distance between
    the copies of the state that seeking starts from.
    """

    def __init__(
        self,
        path: FilePath,
        *,
        max_bytes: int | None = None,
        keyframe_ticks: int | None = None,
        provenance: Mapping[str, str] | None = None,
    ) -> None:
        self.path = os.fsdecode(path_bytes(path))
        self.partial_path = f"{self.path}.partial"
        self._definition = definition = ffi.new(
            "rtk_recorder_def *", lib.rtk_recorder_def_default()
        )
        if max_bytes is not None:
            definition.max_bytes = whole("max_bytes", max_bytes)
        if keyframe_ticks is not None:
            definition.keyframe_ticks = whole("keyframe_ticks", keyframe_ticks, 1)
        self._provenance = provenance
        self._engine: weakref.ref[Engine] | None = None
        self._latest = ffi.new("rtk_recorder_info *")

    @property
    def active(self) -> bool:
        return bool(self._info().active)

    @property
    def published(self) -> bool:
        """Whether the log is complete, and at `path`."""
        return bool(self._info().published)

    @property
    def ticks(self) -> int:
        """How many ticks are written."""
        info = self._info()
        return int(info.last_tick - info.first_tick)

    @property
    def bytes_written(self) -> int:
        return int(self._info().bytes)

    def finish(self) -> None:
        """Complete the log now. If the recording or a tick has failed, raise that instead."""
        if engine := self._running_engine():
            self._end(engine, lib.rtk_recorder_finish)

    def abort(self) -> None:
        """End the recording now, and leave the partial file."""
        if engine := self._running_engine():
            self._end(engine, lib.rtk_recorder_abort)

    def on_attach(self, engine: Engine) -> None:
        if self._engine is not None and self._engine() is not engine:
            raise RetickError(f"the recorder of {self.path} has been used; create another")
        if not engine._backend.is_exact(engine._program):
            raise RetickError(
                f"cannot record {self.path}: this device's floats are inexact, so no other could "
                "replay the log; write checkpoints, or record on an exact device"
            )
        notes, definition = Notes(engine, self._provenance), self._definition
        definition.path = _path = ffi.new("char[]", path_bytes(self.path))
        definition.provenance = notes.struct[0]
        with engine._core as pointer:
            engine._core.check(lib.rtk_recorder_start(pointer, definition))
        self._engine = weakref.ref(engine)

    def on_finish(self, engine: Engine) -> None:
        info = self._read(engine)
        if not info.active:
            return
        # A failure that the host has been told of is not raised a second time.
        is_known = info.status and info.status == engine._core.latest_failure
        failed = is_known or engine.failed or engine.report.status != "ok"
        self._end(engine, lib.rtk_recorder_abort if failed else lib.rtk_recorder_finish)

    def _running_engine(self) -> Engine | None:
        engine = self._engine() if self._engine else None
        return None if engine is None or engine.is_shut_down else engine

    def _end(self, engine: Engine, function: Any) -> None:
        with engine._core as pointer:
            status = function(pointer)
            self._read(engine)
            engine._core.check(status)

    def _read(self, engine: Engine) -> Any:
        with engine._core as pointer:
            lib.rtk_recorder_get_info(pointer, self._latest)
        return self._latest

    def _info(self) -> Any:
        engine = self._running_engine()
        return self._read(engine) if engine else self._latest
