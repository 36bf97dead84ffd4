"""What every part of `Simulation` stands on: an engine that has the colony module."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick import Engine, RetickError
from retick._ffi import ffi, lib
from retick._modules import modules
from retick._views import copied, table_count, view
from retick_colony._errors import ColonyIndexError, ColonyRuntimeError, ColonyValueError

NAME = "colony"

_ERRORS: dict[int, type[RetickError]] = {
    lib.RTK_COLONY_BAD_VALUE: ColonyValueError,
    lib.RTK_COLONY_BAD_INDEX: ColonyIndexError,
    lib.RTK_COLONY_BAD_STATE: ColonyRuntimeError,
}


def module() -> Any:
    """The colony's `rtk_module_def`, for the entry point `retick.modules`."""
    return lib.rtk_module_built_in(NAME.encode())


def is_colony(engine: Engine) -> bool:
    with engine._core:
        return (NAME, True) in modules(engine._core)


class ColonyBase:
    def _hold(self, engine: Engine) -> None:
        self._engine, self._core = engine, engine._core
        self._totals = ffi.new("rtk_colony_info *")
        self._species_count = int(self._info().species_count)

    @property
    def engine(self) -> Engine:
        """The engine whose state this colony is: hash it, record it or profile it there."""
        return self._engine

    @property
    def time(self) -> float:
        return self._info().time  # type: ignore[no-any-return]

    @property
    def cell_count(self) -> int:
        return self._info().cell_count  # type: ignore[no-any-return]

    @property
    def species_count(self) -> int:
        return self._species_count

    @property
    def next_id(self) -> int:
        """The id that the next new cell will take."""
        return self._info().next_id  # type: ignore[no-any-return]

    def _info(self) -> Any:
        with self._core as engine:
            self._check(lib.rtk_colony_get_info(engine, self._totals))
        return self._totals

    def _check(self, status: int) -> None:
        """Raise the latest call's error, as the built-in kind that models expect."""
        try:
            self._core.check(status)
        except RetickError as error:
            if not status:
                raise
            kind = _ERRORS.get(lib.rtk_colony_take_fault(self._core.pointer), ColonyRuntimeError)
            raise kind(error.message, code=error.code) from None

    def _column(
        self, type_name: str, field: str, rows: NDArray[Any] | slice = slice(None)
    ) -> NDArray[Any]:
        """A copy of one field of a type."""
        with self._core:
            stored = self._engine._program.types[type_name]
            tables = range(table_count(self._core, stored))
            if len(tables) != 1:
                return copied(self._core, stored, tables, stored.index(field))[rows]
            # No field of a colony needs converting, and lanes are far faster stacked than gathered.
            raw = view(self._core, stored, 0, stored.index(field))[rows]
            return np.stack([*raw.T], axis=1) if raw.shape[1:] == (3,) else raw.copy()
