"""One C engine: its creation, the guard on every entry, its errors and its log events."""

import dataclasses
import linecache
import threading
from collections.abc import Callable
from contextvars import ContextVar
from types import TracebackType
from typing import Any, TypeVar

import numpy as np

from retick import _log
from retick._arguments import one_of, whole
from retick._config import Config
from retick._errors import ErrorCode, RetickError, printable
from retick._ffi import ffi, lib
from retick._floats import pinned
from retick._schema import Scalar, from_raw, real_scalar

F = TypeVar("F", bound=Callable[..., object])

MAX_THREADS = 256
ISAS = {"baseline": lib.RTK_ISA_BASELINE, "avx2": lib.RTK_ISA_AVX2, "avx512": lib.RTK_ISA_AVX512}

_LEVELS = {lib.RTK_LEVEL_INFO: "info", lib.RTK_LEVEL_WARN: "warn", lib.RTK_LEVEL_ERROR: "error"}
_CODES = {
    lib.RTK_ERR_UNKNOWN: ErrorCode.UNKNOWN,
    lib.RTK_ERR_INVALID_ARGUMENT: ErrorCode.INVALID_ARGUMENT,
    lib.RTK_ERR_MALFORMED_INPUT: ErrorCode.MALFORMED_INPUT,
    lib.RTK_ERR_BUDGET_EXHAUSTED: ErrorCode.BUDGET_EXHAUSTED,
    lib.RTK_ERR_IO: ErrorCode.IO_ERROR,
    lib.RTK_ERR_OUT_OF_MEMORY: ErrorCode.OUT_OF_MEMORY,
    lib.RTK_ERR_SYSTEM_FAILED: ErrorCode.SYSTEM_FAILED,
    lib.RTK_ERR_MISMATCH: ErrorCode.MISMATCH,
}
_STATUSES: dict[ErrorCode, int] = {code: status for status, code in _CODES.items()}

# No exception can cross C. One that leaves a callback waits here, under its thread's id, until
# the call that led to the callback returns.
_caught: dict[int, BaseException] = {}


def instruction_sets() -> tuple[str, ...]:
    """The values of `isa` that this processor can run, narrowest first. All give the same bits."""
    return tuple(name for name, isa in ISAS.items() if lib.rtk_isa_available(isa))


def text(characters: Any) -> str:
    """A C string as Python's."""
    return ffi.string(characters).decode(errors="replace") if characters else ""


def status_name(status: int) -> str:
    """The word for a status in a report: "ok", or an error's code."""
    return "ok" if status == lib.RTK_OK else _CODES.get(status, ErrorCode.UNKNOWN)


def status_of(error: BaseException) -> int:
    """The status that stands for an exception."""
    if isinstance(error, RetickError):
        return _STATUSES[error.code]
    if isinstance(error, MemoryError):
        return _STATUSES[ErrorCode.OUT_OF_MEMORY]
    return _STATUSES[ErrorCode.IO_ERROR if isinstance(error, OSError) else ErrorCode.UNKNOWN]


def with_source(message: str, file: str, line: int) -> str:
    """Append the text of a source line to a message, if the file is at hand."""
    source = linecache.getline(file, line).strip()
    return f"{message}\n    {source}" if source else message


def callback(*, gives_status: bool) -> Callable[[F], F]:
    """Implement the `extern "Python"` function of the same name. `Core.check` raises its errors."""

    # A try block in the function would miss a KeyboardInterrupt that arrives as it is entered.
    def keep(_: object, error: BaseException, traceback: TracebackType | None) -> int | None:
        _caught.setdefault(threading.get_ident(), error.with_traceback(traceback))
        return status_of(error) if gives_status else None

    failure = {"error": lib.RTK_ERR_UNKNOWN} if gives_status else {}
    register: Callable[[F], F] = ffi.def_extern(onerror=keep, **failure)
    return register


@callback(gives_status=False)
def write_log(_: Any, event: Any) -> None:
    fields = {text(field.name): _logged(field) for field in event.fields[0 : event.field_count]}
    subsystem, name, message = text(event.subsystem), text(event.name), text(event.message)
    _log.emit(_LEVELS[event.level], subsystem, name, message, **fields)


def _logged(field: Any) -> object:
    if field.text:
        return text(field.text)
    scalar = Scalar(field.scalar)
    bits = np.array(field.bits, dtype=f"u{scalar.dtype.itemsize}")
    with pinned():
        return from_raw(bits.view(scalar.dtype), scalar).item()


# detcheck sets this around a model's `build`, which may make its engine in any way.
SEPARATE_MEMORY = ContextVar("separate_memory", default=False)


@dataclasses.dataclass(frozen=True)
class Options:
    """How an engine runs. None of it affects results."""

    threads: int | None
    isa: str | None
    separate_memory: bool = dataclasses.field(default_factory=SEPARATE_MEMORY.get)
    allocator: Any = None


def engine_definition(config: Config, options: Options) -> Any:
    """The `rtk_engine_def` of an engine with these settings."""
    definition = ffi.new("rtk_engine_def *", lib.rtk_engine_def_default())
    definition.tick_rate_hz = config.tick_rate_hz
    definition.entity_budget = config.entity_budget
    definition.churn_budget = config.churn_per_frame_budget
    definition.seed = config.seed
    definition.deterministic = config.deterministic
    is_fixed = real_scalar(config.math) is Scalar.FX
    definition.math = lib.RTK_MATH_FPX16_16 if is_fixed else lib.RTK_MATH_FP32_PINNED
    threads = options.threads
    definition.threads = 0 if threads is None else whole("threads", threads, 1, MAX_THREADS)
    if options.isa is not None and one_of("isa", options.isa, ("auto", *ISAS)) != "auto":
        if options.isa not in instruction_sets():
            raise RetickError(
                f"isa is {options.isa!r}, which this processor lacks; "
                f"choose from {', '.join(instruction_sets())}, or leave it out"
            )
        definition.isa = ISAS[options.isa]
    definition.separate_memory = options.separate_memory
    if options.allocator is not None:
        definition.allocator = options.allocator
    definition.log.write = lib.write_log
    definition.log_repeats = True  # retick._log limits them, over all engines at once
    return definition


def create_engine(config: Config, options: Options) -> Any:
    created, message = ffi.new("rtk_engine **"), ffi.new("char[]", 512)
    definition = engine_definition(config, options)
    if status := lib.rtk_engine_create(definition, created, message, len(message)):
        raise RetickError(text(message), code=status_name(status))
    return created[0]


class Core:
    """Owns an `rtk_engine`. Every use of `pointer` happens inside `with core:`."""

    def __init__(self, pointer: Any, free: Callable[[Any], object] | None = None) -> None:
        self.pointer = pointer
        self._free = free or lib.rtk_engine_destroy
        self.shut_down = False
        # A program from a file is not trusted: the paths that it names are never opened.
        self.from_file = False
        self.latest_failure: int = lib.RTK_OK  # of a call that ran ticks
        # Re-entrant, since observers and host systems read the engine that is calling them.
        self._lock = threading.RLock()
        self._info = ffi.new("rtk_engine_info *")
        self.device: Any = None  # what the core calls back, which must outlive its use

    def __enter__(self) -> Any:
        if not self._lock.acquire(False):
            raise _busy()
        if self.shut_down:
            self._lock.release()
            raise RetickError(
                "the engine has shut down, and its world is gone; read what you need before "
                "that or in an observer's on_finish, or create a new engine"
            )
        return self.pointer

    def __exit__(self, kind: object, error: object, _: object) -> None:
        self._lock.release()
        if kind is not None and isinstance(error, MemoryError):
            raise RetickError(
                f"no memory is left ({str(error) or 'MemoryError'}); free some, or handle fewer "
                "entities at a time",
                code=ErrorCode.OUT_OF_MEMORY,
            ) from error

    def info(self) -> Any:
        """The engine's counts and flags, until the next call. It works after shutdown too."""
        if not self.shut_down:
            with self as engine:
                lib.rtk_engine_get_info(engine, self._info)
        return self._info

    def check(self, status: int, message: Any = None) -> None:
        """Raise what a callback raised during the latest call, or else that call's own error.

        `message` is the C string that explains `status`, if that is not the engine's.
        """
        if _caught and (error := _caught.pop(threading.get_ident(), None)) is not None:
            try:
                raise error
            finally:
                # The traceback holds this frame, and the cycle would keep the engine alive.
                del error
        if status:
            raise RetickError(self._explain(message), code=status_name(status))

    def check_ticks(self, status: int, message: Any = None) -> None:
        """As `check`, for a call that runs ticks: a failed tick's error quotes its source line."""
        if not status or threading.get_ident() in _caught:
            return self.check(status)
        failure = ffi.new("rtk_failure *")
        cause, self.latest_failure = self._explain(message), status
        if not self.from_file and lib.rtk_engine_get_failure(self.pointer, failure):
            cause = with_source(cause, text(failure.file), failure.line)
        raise RetickError(cause, code=status_name(status))

    def _explain(self, message: Any) -> str:
        cause = text(message or lib.rtk_engine_error(self.pointer))
        return printable(cause) if self.from_file or message else cause

    def shutdown(self) -> None:
        """Release the world and the threads, and flush the log."""
        status = lib.rtk_engine_shutdown(self.pointer)
        self.shut_down = self.info().shut_down
        if self.shut_down:
            self.leave_device()
        _log.flush()
        self.check(status)

    def leave_device(self) -> None:
        device, self.device = self.device, None
        if device is not None:
            device.close()

    def destroy(self) -> None:
        """Free the engine itself, once nothing can reach `pointer` any more."""
        self.shut_down = True
        pointer, self.pointer = self.pointer, None
        if pointer is not None:
            self._free(pointer)


def _busy() -> RetickError:
    return RetickError(
        "another thread is using this engine; give each thread its own (see clone()), or take "
        "turns with a lock. Only interrupt() may be called at any time"
    )
