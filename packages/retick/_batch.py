"""Many worlds of one program, stepped and read together."""

import dataclasses
import math
import operator
import time
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retick import _log
from retick._arguments import MAX_U32, MAX_U64, explains_misuse, shown, whole
from retick._core import MAX_THREADS, status_name, text
from retick._engine import Engine, Inputs
from retick._errors import RetickError
from retick._ffi import ffi, lib
from retick._loop import SLICE_NS, _HeldCtrlC
from retick._program import Stored, pointer_to
from retick._schema import Kind, Scalar, from_raw, to_raw
from retick._values import input_commands
from retick._views import Rows


@explains_misuse()
class Batch:
    """`count` copies of an engine's world, which share its compiled code and one pool of threads.

    World i starts with the engine's state and its seed plus i, unless `seeds` gives one for each.
    `batch[i]` is its engine, and gives the same bits as one that ran alone. Every array has the
    world as its first axis. `threads` defaults to the engine's.
    """

    def __init__(
        self,
        engine: Engine,
        count: int,
        *,
        seeds: ArrayLike | None = None,
        threads: int | None = None,
    ) -> None:
        if not isinstance(engine, Engine):
            raise RetickError(f"Batch() got {shown(engine)}; give an rt.Engine")
        self._count = whole("count", count, 1, MAX_U32)
        self._threads = whole(
            "threads", engine.threads if threads is None else threads, 1, MAX_THREADS
        )
        if seeds is None:
            seeds = np.arange(count, dtype=np.uint64) + np.uint64(engine.seed)
        seeds = self._checked_seeds(seeds)
        # The first is never stepped: it holds the starting state, and stands for the program.
        self._first, each = engine.clone(), max(1, self._threads // self._count)
        self._first._options = dataclasses.replace(engine._options, threads=each)
        if engine._backend.device is not None:
            message = "a batch runs on the processor; to use the device, step engines of your own"
            _log.emit("warn", "batch", "left_device", message, backend=engine.backend)
            self._first.move_to("auto")
        self._first.step(0)
        self._start = self._first.snapshot()
        self._assemble([self._first] * count)
        self.reset(seeds=seeds)

    def _assemble(self, originals: list[Engine]) -> None:
        self._core, self._program = self._first._core, self._first._program
        self._engines = [self._copy_of(each) for each in originals]
        created, message = ffi.new("rtk_batch **"), ffi.new("char[]", lib.RTK_MESSAGE_SIZE)
        pointers = [each._core.pointer for each in self._engines]
        rest = min(self._threads, self._count), created, message, len(message)
        if status := lib.rtk_batch_create(pointers, len(pointers), *rest):
            raise RetickError(text(message), code=status_name(status))
        self._pointer = ffi.gc(created[0], lib.rtk_batch_destroy)
        self._step = ffi.new("rtk_step_def *", lib.rtk_step_def_default())
        self._failed = ffi.new("uint32_t *")

    def _copy_of(self, original: Engine) -> Engine:
        engine = original.clone()
        # One lock guards all, since a call of the batch enters every world.
        engine._core._lock = self._core._lock
        lib.rtk_profile_enable(engine._core.pointer, False)
        engine._loop._prepare()
        return engine

    def _renew(self, index: int) -> Engine:
        """Put a new engine in a world's place, since each can make only one log."""
        with self._core:
            engine = self._copy_of(self._first)
            self._check(lib.rtk_batch_put(self._pointer, index, engine._core.pointer))
            old, self._engines[index] = self._engines[index], engine
            old.shutdown()
            return engine

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Engine:
        return self._engines[operator.index(index)]

    def __iter__(self) -> Iterator[Engine]:
        return iter(self._engines)

    def __copy__(self) -> "Batch":
        return self.clone()

    def __deepcopy__(self, _: object) -> "Batch":
        return self.clone()

    @property
    def types(self) -> dict[str, type]:
        """The registered classes by name."""
        return self._first.world.types

    @property
    def ticks(self) -> NDArray[np.uint64]:
        return self._numbers(lib.rtk_batch_get, lib.RTK_BATCH_TICK)

    @property
    def seeds(self) -> NDArray[np.uint64]:
        return self._numbers(lib.rtk_batch_get, lib.RTK_BATCH_SEED)

    @property
    def stopped(self) -> NDArray[np.bool_]:
        return self._numbers(lib.rtk_batch_get, lib.RTK_BATCH_STOPPED).astype(np.bool_)

    @property
    def failed(self) -> NDArray[np.bool_]:
        return self._numbers(lib.rtk_batch_get, lib.RTK_BATCH_FAILED).astype(np.bool_)

    def state_hashes(self) -> NDArray[np.uint64]:
        return self._numbers(lib.rtk_batch_get, lib.RTK_BATCH_HASH)

    def step(
        self, ticks: int = 1, *, inputs: Inputs | None = None, mask: ArrayLike | None = None
    ) -> NDArray[np.uint64]:
        """Run ticks in the worlds of `mask`, or in all, and return how many each ran.

        `inputs` is as for `Engine.step`, but a field may have a value for each world. If a world
        fails, the others still run, and the error of the first is raised.
        """
        left, chosen, step = whole("ticks", ticks), self._checked_mask(mask), self._step
        with self._core:
            self._first._loop.refuse_nesting("step()")
            commands = input_commands(self._program, () if inputs is None else inputs, self._count)
            step.inputs = _kept = ffi.new("rtk_command[]", [c.finished()[0] for c in commands])
            step.input_count, step.continues = len(commands), False
            if left <= 1 and not self._first._loop._calls_python:
                return self._slice(left, chosen)
            return self._slices(left, chosen)

    def _slice(self, ticks: int, mask: NDArray[np.bool_] | None) -> NDArray[np.uint64]:
        ran, self._step.ticks, loop = np.empty(self._count, np.uint64), ticks, self._first._loop
        arrays = pointer_to(mask, "bool[]"), pointer_to(ran, "uint64_t[]")
        try:
            loop._running = True
            self._check(lib.rtk_batch_step(self._pointer, self._step, *arrays, self._failed))
        finally:
            loop._running = False
        return ran

    def _slices(self, left: int, mask: NDArray[np.bool_] | None) -> NDArray[np.uint64]:
        """Step in slices that let Ctrl-C in, with every world at the same tick after each."""
        total, stride, pressed = np.zeros(self._count, np.uint64), 1, list[bool]()
        failure = None
        with _HeldCtrlC(lambda: pressed.append(True)):
            while left and not pressed:
                ticks, began_ns = min(left, stride), time.monotonic_ns()
                try:
                    ran = self._slice(ticks, mask)
                except RetickError as error:
                    failure, failed = failure or error, self.failed
                    if not (failed if mask is None else failed & mask).any():
                        raise
                    mask = ~failed if mask is None else mask & ~failed
                else:
                    total += ran
                    if not ran.any():
                        break
                left, self._step.continues = left - ticks, True
                stride = max(1, SLICE_NS * ticks // max(time.monotonic_ns() - began_ns, 1000))
        if failure:
            raise failure
        return total

    def reset(self, mask: ArrayLike | None = None, seeds: ArrayLike | None = None) -> None:
        """Put the worlds of `mask`, or all, back to the state that the batch was made from.

        `seeds` has one for each world, or one for each that is reset. Without it, each keeps its
        seed, and so repeats its draws.
        """
        chosen = self._checked_mask(mask)
        given = None if seeds is None else self._checked_seeds(seeds, chosen)
        with self._core:
            arrays = pointer_to(chosen, "bool[]"), pointer_to(given, "uint64_t[]")
            start = self._start._pointer
            self._check(lib.rtk_batch_reset(self._pointer, start, *arrays, self._failed))

    def count(self, component: type, /) -> NDArray[np.int64]:
        """How many entities have the component, in each world."""
        stored = self._find(component, Kind.COMPONENT, by="count()")
        return self._numbers(lib.rtk_batch_count, stored.id).view(np.int64)

    def read(self, cls: type, /, *, rows: int | None = None) -> Rows:
        """Copy every field of a component, a resource or a grid. `fx` comes as float64.

        A component's second axis is its rows: `rows` of them, or else as many as the fullest world
        has. Where a world has fewer, `entity` and every field are zero.
        """
        kinds = (Kind.COMPONENT, Kind.RESOURCE, Kind.GRID) if rows is None else (Kind.COMPONENT,)
        with self._core:
            stored = self._find(cls, *kinds, by="read()" if rows is None else "read() with rows")
            shape, ids = self._shape_of(stored, rows), None
            if stored.kind is Kind.COMPONENT:
                ids = np.empty((self._count, *shape), np.uint64)
            fields = stored.fields
            raws = [np.empty((self._count, *shape, *f.shape), f.scalar.dtype) for f in fields]
            outputs = [*map(pointer_to, raws), ffi.NULL], pointer_to(ids, "rtk_entity[]")
            self._check(lib.rtk_batch_read(self._pointer, stored.id, math.prod(shape), *outputs))
        if stored.kind is Kind.GRID:
            raws = [raw.swapaxes(1, len(shape)) for raw in raws]
        arrays = {f.name: from_raw(raw, f.scalar) for f, raw in zip(fields, raws, strict=True)}
        return Rows(self._count, arrays if ids is None else {"entity": ids, **arrays})

    def clone(self) -> "Batch":
        """A batch with the same worlds, and the same state to reset them to."""
        with self._core:
            twin = object.__new__(Batch)
            twin._count, twin._threads, twin._start = self._count, self._threads, self._start
            twin._first = self._first.clone()
            twin._first.step(0)
            twin._assemble(self._engines)
            return twin

    def shutdown(self) -> None:
        """Shut every world's engine down, and end the threads. Again, it does nothing."""
        if not self._core.shut_down:
            with self._core:
                self._first.shutdown()
                ffi.release(self._pointer)
                for engine in self._engines:
                    engine.shutdown()

    def _find(self, cls: type, *kinds: Kind, by: str) -> Stored:
        return self._first.world._known(self._program.find(cls, *kinds, by=by))

    def _shape_of(self, stored: Stored, rows: int | None) -> tuple[int, ...]:
        """The axes of one world's rows, in the order in which they are stored."""
        if stored.kind is Kind.GRID:
            return self._program.grid_shape(stored)[::-1]
        if stored.kind is Kind.RESOURCE:
            return ()
        if rows is None:
            return (int(self._numbers(lib.rtk_batch_count, stored.id).max()),)
        return (whole("rows", rows, 0, MAX_U32),)

    def _numbers(self, function: Any, which: int | None) -> NDArray[np.uint64]:
        numbers = np.empty(self._count, np.uint64)
        with self._core:
            self._check(function(self._pointer, which, pointer_to(numbers, "uint64_t[]")))
        return numbers

    def _check(self, status: int) -> None:
        if not status:
            return self._core.check(status)
        index, self._failed[0] = self._failed[0], 0
        self._engines[index]._core.check_ticks(status, lib.rtk_batch_error(self._pointer))

    def _checked_mask(self, mask: ArrayLike | None) -> NDArray[np.bool_] | None:
        if mask is None:
            return None
        array = np.asarray(mask)
        if array.dtype != np.bool_ or array.shape != (self._count,):
            raise RetickError(
                f"mask is {shown(mask)}; give True or False for each of the {self._count} worlds"
            )
        return np.ascontiguousarray(array)

    def _checked_seeds(
        self, seeds: ArrayLike, mask: NDArray[np.bool_] | None = None
    ) -> NDArray[np.uint64]:
        try:
            raw = to_raw(seeds, Scalar.U64)
        except RetickError as error:
            raise RetickError(f"seeds: {error}") from None
        if raw.shape == (self._count,):
            return np.ascontiguousarray(raw)
        if mask is None or raw.shape != (np.count_nonzero(mask),):
            raise RetickError(
                f"seeds has shape {raw.shape}; give one from 0 to {MAX_U64} for each of the "
                f"{self._count} worlds{', or for each that is reset' * (mask is not None)}"
            )
        spread = np.zeros(self._count, np.uint64)
        spread[mask] = raw
        return spread
