"""Plays a log: forward, verifying each tick, or to any tick through its keyframes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from retick import Engine, RetickError
from retick._arguments import explains_misuse, whole
from retick._backends import Backend
from retick._core import Options
from retick._ffi import ffi, lib
from retick._files import FilePath, Source
from retick._loop import SLICE_NS
from retick_checkpoint._checkpoints import checked_engine
from retick_checkpoint._description import converted
from retick_checkpoint._provenance import origin_in
from retick_replay._identity import explain_mismatch

_MOST_TICKS_A_CALL = 4096


class MismatchError(RetickError):
    """The state at `tick` has the hash `actual`, where the log holds `expected`."""

    def __init__(self, tick: int, expected: int, actual: int) -> None:
        super().__init__(
            f"hash mismatch at tick {tick}: the log holds {expected:016x}, but playing it gave "
            f"{actual:016x}",
            code="mismatch",
        )
        self.tick, self.expected, self.actual = tick, expected, actual

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.tick, self.expected, self.actual)


@explains_misuse()
class Player:
    """A log, open at its first tick. It needs no model, not even for host systems.

    With `engine`, that engine gets the log's first state, and runs its own systems on the recorded
    inputs. It is refused unless its seed, tick rate, schema, math and config are the log's.
    `verify=False` compares no hashes, and opens logs of other versions of the arithmetic.
    """

    def __init__(
        self,
        path: FilePath,
        *,
        engine: Engine | None = None,
        verify: bool = True,
        backend: str = "auto",
        threads: int | None = None,
        isa: str | None = None,
        memory_limit: int | None = None,
    ) -> None:
        chosen, options = Backend(backend), Options(threads, isa)
        created = ffi.new("rtk_player **")
        source = Source(path=path, options=options, memory_limit=memory_limit)
        source.read(lib.rtk_player_create, bool(verify), created)
        self._pointer = pointer = created[0]
        # The log's engine owns the player, so that it may outlive this object.
        self._engine = self._recorded = Engine._adopt(
            lib.rtk_player_engine(pointer),
            chosen,
            options,
            lambda _: lib.rtk_player_destroy(pointer),
        )
        self.description = converted(lib.rtk_player_describe(pointer))
        self._recorded._origin = origin_in(self.description.provenance)
        self._verify = bool(verify)
        self._latest = ffi.new("rtk_player_info *")
        self._hashes = ffi.new("uint64_t[]", _MOST_TICKS_A_CALL)
        self._ran = ffi.new("uint64_t *")
        self._stride = 1
        if engine is not None:
            self._drive(checked_engine(engine))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def engine(self) -> Engine:
        """The engine that plays. Read, observe or save it; to play on differently, clone it."""
        return self._engine

    @property
    def first_tick(self) -> int:
        return self.description.tick

    @property
    def last_tick(self) -> int:
        return self.description.last_tick

    @property
    def ticks(self) -> int:
        """How many ticks the log holds."""
        return self.last_tick - self.first_tick

    @property
    def tick(self) -> int:
        """Where it is, from `first_tick` to `last_tick`."""
        return int(self._info().tick)

    def step(self, ticks: int = 1) -> int:
        """Play ticks, and return how many: fewer at the end, or if the engine is interrupted.

        Raises `MismatchError` just after a tick whose hash is not the recorded one. Going beyond
        the last tick applies the commands that followed it, and repeats a recorded failure.
        """
        return sum(map(len, self._verified(whole("ticks", ticks))))

    def hashes(self, ticks: int | None = None) -> Iterator[tuple[int, int]]:
        """Play to the last tick, or for `ticks`, and yield each tick with its state's hash.

        The engine runs ahead of what is yielded. A `MismatchError` follows its tick's hash.
        """
        tick = self.tick
        left = self.last_tick - tick
        for hashes in self._verified(left if ticks is None else min(left, whole("ticks", ticks))):
            yield from enumerate(hashes, tick + 1)
            tick += len(hashes)

    def seek(self, tick: int) -> None:
        """Go to the state just after the tick that made the count `tick`."""
        tick = whole("tick", tick, self.first_tick, self.last_tick)
        with self._playing("seek()"):
            status = lib.rtk_player_seek(self._pointer, tick)
            self._check(status)
        if status:
            info = self._info()
            raise MismatchError(info.mismatch_tick, info.expected_hash, info.actual_hash)

    def close(self) -> None:
        """Close the file and shut the log's engine down. One that you gave stays yours."""
        self._info()
        self._recorded.shutdown()
        self._recorded._core.destroy()

    def _drive(self, engine: Engine) -> None:
        try:
            with engine._core as pointer:
                engine._loop.refuse_nesting("Player()")
                mismatch = explain_mismatch(self._recorded, engine)
                status = lib.rtk_player_drive(self._pointer, pointer)
                if status and mismatch:
                    raise RetickError(mismatch)
                engine._core.check(status, lib.rtk_player_error(self._pointer))
        except BaseException:
            self.close()
            raise
        self._engine = engine

    def _verified(self, ticks: int) -> Iterator[list[int]]:
        for hashes, recorded in self._slices(ticks):
            yield hashes
            if self._verify and hashes[-1] != recorded:
                raise MismatchError(self.tick, recorded, hashes[-1])

    def _slices(self, ticks: int) -> Iterator[tuple[list[int], int]]:
        """Play in slices that let Ctrl-C in, each of which ends early at a mismatch.

        Yields the hashes of each, with the recorded hash of its last tick.
        """
        while ticks:
            asked, began, failure = min(ticks, self._stride), time.monotonic_ns(), None
            with self._playing("step()"):
                status = lib.rtk_player_step(self._pointer, asked, self._hashes, self._ran)
                interrupted = self._engine._loop._interrupted
                try:
                    self._check(status)
                except RetickError as error:
                    failure = error
            ran, elapsed = self._ran[0], time.monotonic_ns() - began
            if ran:
                fitting = SLICE_NS * ran // max(elapsed, 1)
                self._stride = max(1, min(fitting, 4 * self._stride, _MOST_TICKS_A_CALL))
                yield ffi.unpack(self._hashes, ran), self._info().recorded_hash
            if failure:
                raise failure
            if interrupted or not ran or (ran < asked and not status):
                return
            ticks -= ran

    @contextmanager
    def _playing(self, call: str) -> Iterator[None]:
        with self._recorded._core, self._engine._core, self._engine._loop.lent(call):
            yield

    def _check(self, status: int) -> None:
        """Raise any failure but that of a hash."""
        is_hash = status == lib.RTK_ERR_MISMATCH and self._info().mismatched
        failure = lib.RTK_OK if is_hash else status
        self._engine._core.check_ticks(failure, lib.rtk_player_error(self._pointer))

    def _info(self) -> Any:
        if not self._recorded.is_shut_down:
            with self._recorded._core:
                lib.rtk_player_get_info(self._pointer, self._latest)
        return self._latest
