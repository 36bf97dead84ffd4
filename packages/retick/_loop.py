"""Runs ticks: flat out in slices that let Ctrl-C in, or in frames that follow a clock."""

# The wrappers in `signal` look each handler up in an enum, which costs several small ticks.
import _signal  # type: ignore[import-not-found]
import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from retick._arguments import MAX_U32, MAX_U64, shown, whole
from retick._backends import Backend
from retick._core import _caught, status_name, status_of
from retick._errors import RetickError
from retick._ffi import ffi, lib
from retick._host import Caller
from retick._observers import Observers
from retick._program import Program
from retick._replace import catch_up
from retick._unset import warn_of_unset_resources
from retick._values import input_commands

# How long the core may run, or a paced loop sleep, before Python looks for signals.
SLICE_NS = 20_000_000

_step_once = lib.step_once


class Clock(Protocol):
    """What paces a run: monotonic time, in nanoseconds."""

    def now_ns(self) -> int: ...
    def sleep_ns(self, duration_ns: int, /) -> None: ...


@dataclass(frozen=True)
class RunReport:
    """The accounts of a run. `status` is "ok", or the code of the error that ended it."""

    ticks: int
    dropped_ticks: int
    dropped_frames: int
    status: str


class _SystemClock:
    def __init__(self, is_interrupted: Callable[[], bool]) -> None:
        self._is_interrupted = is_interrupted

    def now_ns(self) -> int:
        return time.monotonic_ns()

    def sleep_ns(self, duration_ns: int, /) -> None:
        end_ns = self.now_ns() + duration_ns
        while (left_ns := end_ns - self.now_ns()) > 0 and not self._is_interrupted():
            time.sleep(min(left_ns, SLICE_NS) / 1e9)


class _HeldCtrlC:
    """Turns Ctrl-C into an interrupt, and raises KeyboardInterrupt only when the block ends.

    Python would raise it inside whichever callback runs next, failing a tick or tearing a file.
    A second Ctrl-C does that, in case the callback never returns.
    """

    def __init__(self, interrupt: Callable[[], None]) -> None:
        self._interrupt = interrupt
        self._installed = self._pressed = False

    def __enter__(self) -> None:
        if _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler:
            try:
                _signal.signal(_signal.SIGINT, self._handle)
            except ValueError:
                return  # This is not the main thread, which alone gets signals.
            self._installed = True

    def _handle(self, *_: object) -> None:
        if self._pressed:
            raise KeyboardInterrupt
        self._pressed = True
        self._interrupt()

    def __exit__(self, kind: object, *_: object) -> None:
        if self._installed:
            _signal.signal(_signal.SIGINT, _signal.default_int_handler)
        if self._pressed and kind is None:
            raise KeyboardInterrupt


class Loop:
    """Everything of one engine that runs ticks. Its callers have entered the core."""

    def __init__(self, program: Program, backend: Backend, observers: Observers) -> None:
        self._core, self._program = program.core, program
        self._backend, self._observers = backend, observers
        self._step = ffi.new("rtk_step_def *", lib.rtk_step_def_default())
        self._step.time_limit_ns = SLICE_NS
        self._ran = ffi.new("uint64_t *")
        self._run = ffi.new("rtk_run_info *")
        self._prepared = self._calls_python = self._running = False
        # The core's flag says only that a slice ended early. This one says why.
        self._interrupted = False
        self._frame_budget: int | None = None  # of the run in progress
        self._status: int = lib.RTK_OK
        self._edition = 0
        self._host_tick: Callable[[], bool] | None = None

    def interrupt(self) -> None:
        if not self._core.shut_down:
            self._interrupted = True
            lib.rtk_engine_interrupt(self._core.pointer)

    def report(self) -> RunReport:
        if not self._core.shut_down:
            with self._core as engine:
                lib.rtk_run_get_info(engine, self._run)
        run = self._run
        status = status_name(run.status or self._status)
        return RunReport(run.ticks, run.dropped_ticks, run.dropped_frames, status)

    def refuse_nesting(self, call: str) -> None:
        if self._running:
            raise RetickError(
                f"{call} was called from an observer or a host system of the same engine; call it "
                "after the step or run, which engine.interrupt() can end"
            )

    def _prepare(self) -> None:
        if not self._prepared:
            self._backend.compile(self._program)
            self._core.check(lib.rtk_program_seal(self._core.pointer))
            self._backend.bind(self._program)
            if self._core.info().tick == 0:
                warn_of_unset_resources(self._program)
            self._calls_python = len(self._program.systems) > len(self._program.plans)
            self._calls_python |= self._backend.device is not None
            self._prepared = True

    def change_backend(self, wanted: str) -> None:
        self.refuse_nesting("move_to()")
        try:
            self._backend.change(wanted, self._program)
        finally:
            self._prepared = False

    def is_stale(self) -> bool:
        """Whether the core has exchanged its systems since `follow_program`."""
        return bool(lib.rtk_program_edition(self._core.pointer) != self._edition)

    def follow_program(self, callers: dict[str, Caller]) -> None:
        """Catch up with a replacement of the systems, and have code ready for the new ones."""
        catch_up(self._program, callers)
        self._edition = lib.rtk_program_edition(self._core.pointer)
        self._backend.forget()
        if self._prepared:
            self._prepared = False
            self._prepare()

    def step_once(self) -> bool:
        """Run one tick, if it calls no Python, by a way that is a few times shorter than `step`.

        It enters the core itself. When it returns False, `step` has still to run or refuse it.
        """
        core, lock = self._core, self._core._lock
        if not lock.acquire(False):
            return False
        try:
            is_busy = self._running or self._interrupted or core.shut_down or self._host_tick
            if is_busy or not self._prepared or self._calls_python or self._observers.follow_ticks:
                return False
            ran: int = _step_once(core.pointer)
            if ran < 0 or _caught:
                core.check_ticks(max(-ran, lib.RTK_OK))
            # An interrupt that the core has used up is left for `step`, which then runs nothing.
            if self._interrupted:
                self._interrupted = False
                if not ran:
                    self.interrupt()
            return ran > 0
        finally:
            lock.release()

    def step(self, ticks: int, inputs: object) -> int:
        self.refuse_nesting("step()")
        if inputs is not None:
            with self._program.all_or_nothing():
                commands = input_commands(self._program, inputs)
                self._prepare()
            structs = ffi.new("rtk_command[]", [each.finished()[0] for each in commands])
        elif not self._prepared:
            self._prepare()
        hooks = self._observers.hooks
        try:
            self._running = True
            if inputs is not None:
                self._step.inputs, self._step.input_count = structs, len(commands)
            if not (self._calls_python or self._host_tick or hooks["on_tick"] or hooks["on_start"]):
                return self._slices(ticks)
            with _HeldCtrlC(self.interrupt):
                self._observers.start()
                return self._slices(ticks)
        finally:
            self._running = self._interrupted = False
            if inputs is not None:
                self._step.inputs, self._step.input_count = ffi.NULL, 0

    def _slices(self, ticks: int) -> int:
        done = self._slice(ticks, False)
        while done < ticks and not self._interrupted and not self._core.info().stopped:
            if self._run_info().finished:
                # The core runs no tick while a host's finished run of frames is still open.
                self.end_run()
            done += self._slice(ticks - done, True)
        return done

    def _slice(self, ticks: int, continues: bool) -> int:
        if self._host_tick and ticks:
            return self._host_slice(self._host_tick, ticks)
        step, ran = self._step, self._ran
        step.ticks = ticks
        step.continues = continues
        self._core.check_ticks(lib.rtk_engine_step(self._core.pointer, step, ran))
        return ran[0]  # type: ignore[no-any-return]

    @contextlib.contextmanager
    def hosted(self, tick: Callable[[], bool]) -> Iterator[None]:
        """Have steps and runs in the block call `tick`, which runs a transaction or gives False.

        False ends them as an interrupt does. A paced run drops no tick, and catches up if it can.
        """
        self.refuse_nesting("step()")
        self._host_tick = tick
        try:
            yield
        finally:
            self._host_tick = None

    def _host_slice(self, tick: Callable[[], bool], ticks: int) -> int:
        done, end_ns = 0, time.monotonic_ns() + SLICE_NS
        while done < ticks and not self._interrupted:
            if self._core.info().stopped or not tick():
                self._interrupted = True
                break
            done += 1
            if time.monotonic_ns() >= end_ns:
                break
        return done

    def feed(self, inputs: object) -> None:
        with self._program.all_or_nothing():
            for command in input_commands(self._program, inputs):
                command.submit(self._program)

    def frame(self, now_ns: int, inputs: object, frame_budget_ticks: int) -> int:
        now_ns = whole("now_ns", now_ns)
        with _HeldCtrlC(self.interrupt), self._driving("frame()"):
            info = self._core.info()
            is_over = self._run_info().finished and not (info.stopped or info.failed)
            with self._program.all_or_nothing():
                commands = input_commands(self._program, () if inputs is None else inputs)
                if self._frame_budget is None or is_over:
                    self.end_run()
                    self._begin_run(0, frame_budget_ticks, now_ns)
                elif frame_budget_ticks != self._frame_budget:
                    raise RetickError(
                        f"frame_budget_ticks is {shown(frame_budget_ticks)}, but the first frame "
                        f"set it to {self._frame_budget}; give the same each time"
                    )
            for command in commands:
                command.submit(self._program)
            before = self._run_info().ticks
            self._observers.start()
            self._frame(now_ns)
            return int(self._run_info().ticks - before)

    def run(
        self,
        max_ticks: int,
        frame_budget_ticks: int,
        pace: bool,
        clock: Clock | None,
        shutdown: Callable[[], None],
    ) -> RunReport:
        self.refuse_nesting("run_headless()")
        with _HeldCtrlC(self.interrupt):
            try:
                with self._driving("run_headless()"):
                    self.end_run()
                    self._drive(max_ticks, frame_budget_ticks, pace, self._checked(clock))
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                self._status = status_of(error)
                raise
            finally:
                shutdown()
        return self.report()

    def _checked(self, clock: Clock | None) -> Clock:
        if clock is None:
            return _SystemClock(lambda: self._interrupted)
        if not all(callable(getattr(clock, name, None)) for name in ("now_ns", "sleep_ns")):
            raise RetickError(
                f"clock is {shown(clock)}; give an object with now_ns() and sleep_ns(duration_ns)"
            )
        return clock

    def _drive(self, max_ticks: int, frame_budget_ticks: int, pace: bool, clock: Clock) -> None:
        def read_ns() -> int:
            return whole("the clock's now_ns()", clock.now_ns())

        max_ticks = whole("max_ticks", max_ticks)
        self._begin_run(max_ticks, frame_budget_ticks, 0)
        self._observers.start()
        # The run's time starts only now, so that compiling and observers' set-up drop no ticks.
        start_ns = read_ns()
        while not (run := self._run_info()).finished and not self._interrupted:
            if not pace:
                self._slice(max_ticks - run.ticks if max_ticks else MAX_U64, False)
                self._observers.notify("on_frame")
                continue
            due_ns, now_ns = start_ns + run.next_due_ns, read_ns()
            if now_ns < due_ns:
                clock.sleep_ns(due_ns - now_ns)
                now_ns = read_ns()
            self._frame(max(now_ns - start_ns, 0))

    def _frame(self, now_ns: int) -> None:
        if self._host_tick:
            self._host_slice(self._host_tick, 1)
        else:
            self._core.check_ticks(lib.rtk_run_frame(self._core.pointer, now_ns))
        self._observers.notify("on_frame")

    def _begin_run(self, max_ticks: int, frame_budget: int, now_ns: int) -> None:
        definition = ffi.new("rtk_run_def *", lib.rtk_run_def_default())
        definition.max_ticks = max_ticks
        definition.frame_budget_ticks = whole("frame_budget_ticks", frame_budget, 0, MAX_U32)
        if self._prepared and not self._core.info().failed:
            # An interrupt that came just as a step ended has left the core's flag set.
            self._slice(0, True)
            if self._interrupted:
                self.interrupt()
        self._core.check(lib.rtk_run_begin(self._core.pointer, definition, now_ns))
        self._prepare()
        self._frame_budget = frame_budget

    def end_run(self) -> None:
        lib.rtk_run_end(self._core.pointer, self._status)
        self._frame_budget = None
        self._run_info()
        self._core.check(lib.RTK_OK)

    def finish(self, engine: object) -> None:
        """End any run, and then the observers."""
        with self._driving("shutdown()"):
            try:
                self.end_run()
            finally:
                try:
                    self._observers.finish(engine)
                except Exception as error:
                    self._status = self._status or status_of(error)
                    raise

    @contextlib.contextmanager
    def lent(self, call: str) -> Iterator[None]:
        """Make ready for ticks that the block has the core run, as a player does."""
        with _HeldCtrlC(self.interrupt), self._driving(call):
            self._prepare()
            self._observers.start()
            try:
                yield
            finally:
                if self.is_stale():
                    self.follow_program({})

    def _run_info(self) -> Any:
        lib.rtk_run_get_info(self._core.pointer, self._run)
        return self._run

    @contextlib.contextmanager
    def _driving(self, call: str) -> Iterator[None]:
        self.refuse_nesting(call)
        try:
            self._running = True
            yield
        finally:
            self._running = self._interrupted = False
