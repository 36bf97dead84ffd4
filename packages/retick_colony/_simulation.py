"""A colony of rod-shaped cells, as the state of an engine."""

from contextlib import AbstractContextManager, nullcontext
from typing import Self

from retick import Config, Engine
from retick._arguments import shown
from retick._ffi import lib
from retick._reflect import adopt_program
from retick._transaction import Transaction
from retick_colony._backends import BackendInfo, backend_of, engine_backend
from retick_colony._base import is_colony as is_colony
from retick_colony._cells import snapshots_of as snapshots_of
from retick_colony._chemistry import Chemistry
from retick_colony._enums import BackendFeature, BackendKind
from retick_colony._errors import ColonyTypeError, ColonyValueError
from retick_colony._mechanics import Mechanics, settings_of
from retick_colony._results import RelaxationReport
from retick_colony._state import State
from retick_colony._struct import as_integer
from retick_colony._values import (
    ConstraintContactParameters,
    ContactParameters,
    MechanicsIntegrationParameters,
    MechanicsParameters,
)
from retick_colony._vector import binary32


class Simulation(State, Mechanics, Chemistry):
    """Cells, their constraints and their chemistry. Every back end gives the same bits.

    `reserved_capacity` is a hint and no limit. Pass `engine` to put the colony in an engine of your
    own, whose math is "fp32_pinned" and which has not run yet; `backend`, `device_index` and
    `threads` are then that engine's.
    """

    def __init__(
        self,
        backend: BackendKind = BackendKind.CPU,
        reserved_capacity: int = 0,
        species_count: int = 0,
        device_index: int = 0,
        *,
        engine: Engine | None = None,
        threads: int | None = None,
    ) -> None:
        capacity = as_integer(reserved_capacity, "reserved_capacity")
        count = as_integer(species_count, "species_count", 0, lib.RTK_MAX_ARRAY_LENGTH)
        if engine is None:
            name = engine_backend(backend, device_index)
            engine = Engine(Config(math="fp32_pinned"), backend=name, threads=threads)
        program = _checked(engine)._program
        with engine._core as pointer:
            engine._core.check(lib.rtk_colony_add(pointer, count, capacity))
            adopt_program(program, len(program.types), len(program.systems))
        self._hold(engine)

    @classmethod
    def from_engine(cls, engine: Engine) -> Self:
        """The colony in an engine that has one: a clone, a loaded checkpoint or a player's."""
        if not is_colony(_checked(engine)):
            raise ColonyValueError("the engine holds no colony; add one with Simulation(engine=…)")
        self = cls.__new__(cls)
        self._hold(engine)
        return self

    def __copy__(self) -> Self:
        return self.from_engine(self._engine.clone())

    def __deepcopy__(self, _: object) -> Self:
        return self.__copy__()

    def __repr__(self) -> str:
        if self._engine.is_shut_down:
            return "<Simulation, shut down>"
        return f"<Simulation of {self.cell_count} cells at time {self.time:g}>"

    @property
    def backend_info(self) -> BackendInfo:
        return backend_of(self._engine)

    def supports(self, feature: BackendFeature) -> bool:
        """Every back end has every feature."""
        return isinstance(feature, BackendFeature)

    def validate(self) -> None:
        """Raise if a write through the engine has left a value that no colony may hold."""
        self._chemistry()
        Simulation(species_count=self._species_count, threads=1).import_state(self.export_state())

    def transaction(self) -> AbstractContextManager[None]:
        """A `with` block that is one tick, however many steps it takes.

        If it raises, the state is as it was, and a log holds nothing of it. Blocks may nest.
        """
        return Transaction(self._engine)

    def _tick(self) -> AbstractContextManager[None]:
        with self._core as engine:
            return nullcontext() if lib.rtk_transaction_depth(engine) else self.transaction()

    def step(self, dt: float) -> None:
        """Grow the cells and run the chemistry, with no division and no mechanics.

        Outside a transaction it ends a tick. If it fails, nothing has changed.
        """
        with self._tick(), self._core as engine:
            self._check(lib.rtk_colony_step(engine, binary32(dt, "dt")))

    def step_yielding(
        self,
        dt: float,
        max_substeps: int = 8,
        *,
        ticks: int = 1,
        mechanics_parameters: MechanicsParameters | None = None,
        contact_parameters: ContactParameters | None = None,
        integration_parameters: MechanicsIntegrationParameters | None = None,
        constraint_parameters: ConstraintContactParameters | None = None,
        neighbours: bool = False,
    ) -> RelaxationReport:
        """`step` and `relax_frontier` in one, with CellModeller's growth that yields to pressure.

        Growth and mechanics take `ticks` equal parts of `dt`, and the chemistry all of it at once.
        A cell grows at the speed that the step before left it, so a founder waits one step.
        """
        settings = settings_of(
            mechanics_parameters,
            contact_parameters,
            integration_parameters,
            constraint_parameters,
            growth=lib.RTK_GROWTH_YIELDING,
        )
        head = binary32(dt, "dt"), as_integer(ticks, "ticks", 1)
        with self._tick():
            step = lib.rtk_colony_step_yielding
            return self._frontier(step, head, settings, max_substeps, neighbours)


def _checked(engine: object) -> Engine:
    if not isinstance(engine, Engine):
        raise ColonyTypeError(f"engine is {shown(engine)}; give a retick.Engine")
    return engine
