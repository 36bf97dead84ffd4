"""Commands that count only together, as one tick."""

from types import TracebackType
from typing import TYPE_CHECKING

from retick._ffi import lib

if TYPE_CHECKING:
    from retick._engine import Engine


class Transaction:
    """A `with` block whose commands apply at once, and reach a log only if it ends well.

    The outermost one then runs one tick. If the block raises, the state is as it was.
    """

    __slots__ = ("_engine",)

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine

    def __enter__(self) -> None:
        core = self._engine._core
        with core as engine:
            self._engine._loop._prepare()
            self._engine._observers.start()
            core.check(lib.rtk_transaction_begin(engine))

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        core, loop = self._engine._core, self._engine._loop
        if core.shut_down and kind is not None:
            return
        with core as engine:
            if kind is not None:
                core.check(lib.rtk_transaction_abort(engine))
                return
            was_running, loop._running = loop._running, True
            try:
                core.check_ticks(lib.rtk_transaction_commit(engine))
            finally:
                loop._running = was_running
