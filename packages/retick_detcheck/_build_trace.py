"""Finds the line of a model's `build` at which two processes part."""

import inspect

from retick import Engine
from retick._engine import WATCHERS
from retick._ffi import ffi, lib
from retick._model_files import is_model_code
from retick_detcheck._cells import Cell
from retick_detcheck._jobs import Place, upset_floats
from retick_detcheck._subject import Subject


class _BuildTrace:
    """The line of the model that gave each command, and the hash that it left."""

    def __init__(self, file: str | None) -> None:
        self.commands: list[tuple[Place, int]] = []
        self._file, self._handle, self._hash = file, ffi.new_handle(self), ffi.new("uint64_t *")

    def watch(self, engine: Engine) -> None:
        observer = ffi.new("rtk_observer *", lib.rtk_observer_default())
        observer.command, observer.user = lib.observe_command, self._handle
        self._pointer = engine._core.pointer
        lib.rtk_engine_attach(self._pointer, observer)

    def note(self, _: object) -> None:
        lib.rtk_engine_hash(self._pointer, self._hash)
        frame = inspect.currentframe()
        while frame and frame.f_code.co_filename != self._file:
            if is_model_code(frame.f_globals):
                break
            frame = frame.f_back
        if frame:
            self.commands.append(((frame.f_code.co_filename, frame.f_lineno), self._hash[0]))


def trace_build(subject: Subject, cell: Cell) -> list[tuple[Place, int]]:
    """Only for a process that ends afterwards: it watches every engine that is made."""
    upset_floats(cell)
    model = subject.open()
    trace = _BuildTrace(model.file)
    WATCHERS.append(trace.watch)
    with subject.start(model, backend="interp", threads=1, isa=None):
        return trace.commands
