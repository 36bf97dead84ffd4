"""Host systems: Python callbacks that work on NumPy arrays inside a tick."""

import contextlib
import threading
import traceback
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from numpy.typing import NDArray

from retick import _parameters, _types
from retick._arguments import shown
from retick._core import _caught, callback, with_source
from retick._declare import declaration_of
from retick._errors import ErrorCode, RetickError
from retick._ffi import ffi, lib
from retick._loans import Fields, Loan
from retick._program import Program, Stored
from retick._schema import Kind, from_raw, real_scalar, to_raw
from retick._systems import HostSystem
from retick._views import KEY, copied_rows, table_count, view

_ACCEPTED = (
    "a host system takes T or Mut[T] of a component or resource, an input, Inputs[T], Grid[G], "
    "Grid[Mut[G]], Entity, Tick, With[T] and Without[T]; for the rest, write an @rt.system"
)
_KINDS: dict[object, tuple[Kind, ...]] = {
    None: (Kind.COMPONENT, Kind.RESOURCE, Kind.INPUT),
    _parameters.With: (Kind.COMPONENT,),
    _parameters.Without: (Kind.COMPONENT,),
    _parameters.Inputs: (Kind.INPUT,),
    _parameters.Grid: (Kind.GRID,),
}


class Tick(NamedTuple):
    """What a host system gets for `rt.Tick`."""

    index: int  # type: ignore[assignment]
    dt: float
    rate_hz: int


@dataclass(frozen=True)
class _Parameter:
    name: str
    form: object  # Entity, Tick, or a key of _KINDS
    stored: Stored | None = None
    writes: bool = False


def _without_mut(annotation: object) -> tuple[object, bool]:
    if typing.get_origin(annotation) is not Annotated:
        return annotation, False
    inner, *notes = typing.get_args(annotation)
    return inner, _parameters.Mutable in notes


class Caller:
    """Calls one host system for one engine."""

    def __init__(self, program: Program, system: HostSystem) -> None:
        self._program, self._system = program, system
        self._parameters = [self._parse(name, hint) for name, hint in system._hints().items()]
        self._having = self._components(None) + self._components(_parameters.With)
        self._lacking = self._components(_parameters.Without)
        self._check()
        real = real_scalar(program.math)
        self._dt = float(from_raw(to_raw(1 / program.tick_rate_hz, real), real))

    def access(self) -> list[tuple[Stored, bool]]:
        """Each type that the system names, and whether it writes it."""
        return [(each.stored, each.writes) for each in self._parameters if each.stored]

    def _components(self, form: object) -> list[Stored]:
        stored = (each.stored for each in self._parameters if each.form is form)
        return [each for each in stored if each and each.kind is Kind.COMPONENT]

    def _parse(self, name: str, annotation: object) -> _Parameter:
        inner, writes = _without_mut(annotation)
        if not writes and (inner is _types.Entity or inner is _parameters.Tick):
            return _Parameter(name, inner)
        form = typing.get_origin(inner)
        if form in _KINDS and form is not None:
            inner, writes_inner = _without_mut(typing.get_args(inner)[0])
            writes |= writes_inner
        if form not in _KINDS or not isinstance(inner, type) or not declaration_of(inner):
            self._system._refuse(f"parameter {name!r} has the type {shown(annotation)}", _ACCEPTED)
        by = f"parameter {name!r} of system {self._system.name!r}"
        # Once sealed, the system is the thing to refuse, not the first of its types.
        look_up = self._program.find if self._program.core.info().sealed else self._program.register
        stored = look_up(inner, *_KINDS[form], by=by)
        if writes and (stored.kind is Kind.INPUT or form not in (None, _parameters.Grid)):
            self._system._refuse(f"parameter {name!r} cannot be written", "remove its rt.Mut")
        return _Parameter(name, form, stored, writes)

    def _check(self) -> None:
        names = [stored.name for stored, _ in self.access()]
        if twice := [name for name in names if names.count(name) > 1]:
            self._system._refuse(f"two parameters name {twice[0]}", "keep one of them")
        wants_rows = self._lacking or any(each.form is _types.Entity for each in self._parameters)
        if wants_rows and not self._having:
            self._system._refuse("it names no component to run over", "add one, or an rt.With[T]")

    def run(self) -> None:
        tick = Tick(self._program.core.info().tick, self._dt, self._program.tick_rate_hz)
        try:
            with self._lending() as lend_for_tick:
                shared = {
                    each.name: self._shared(each, tick, lend_for_tick) for each in self._parameters
                }
                for entities, tables in self._tables():
                    with self._lending() as lend:
                        arguments = dict(shared)
                        for each in self._parameters:
                            if each.form is _types.Entity:
                                arguments[each.name] = entities
                            elif each.form is None and each.stored in tables:
                                arguments[each.name] = lend(each, tables[each.stored])
                        self._call(arguments)
        except Exception as error:
            raise self._failure(tick.index, error) from error

    def _call(self, arguments: dict[str, object]) -> None:
        function = self._system.function
        values = list(arguments.items())
        positional = function.__code__.co_argcount or len(values) * hasattr(function, "__wrapped__")
        result = function(*(value for _, value in values[:positional]), **dict(values[positional:]))
        if result is not None:
            raise RetickError(
                f"it returned {shown(result)}; a host system is a plain function that gives its "
                "results by writing to its rt.Mut parameters"
            )

    @contextlib.contextmanager
    def _lending(self) -> Iterator[Callable[[_Parameter, int], Fields]]:
        loans: list[Loan] = []

        def lend(parameter: _Parameter, table: int) -> Fields:
            assert parameter.stored is not None
            loans.append(Loan(self._program, parameter.stored, table, parameter.writes))
            return Fields(loans[-1])

        try:
            yield lend
            for loan in loans:
                loan.store()
        finally:
            for loan in loans:
                loan.close()

    def _shared(
        self, parameter: _Parameter, tick: Tick, lend: Callable[[_Parameter, int], Fields]
    ) -> object:
        """An argument that is the same for every table, or None."""
        if parameter.form is _parameters.Tick:
            return tick
        if parameter.stored is None or parameter.stored.kind is Kind.COMPONENT:
            return None
        if parameter.form is _parameters.Inputs:
            return copied_rows(self._program.core, parameter.stored, [0], {"player": KEY})
        return lend(parameter, 0)

    def _tables(self) -> Iterator[tuple[NDArray[Any] | None, dict[Stored | None, int]]]:
        """Each matching table's entities, and its number among the tables of each component."""
        if not self._having:
            yield None, {}
            return
        core = self._program.core
        # The core numbers tables per component, so a table is known here by its first entity.
        numbers = {
            stored: {
                int(view(core, stored, table, KEY)[0]): table
                for table in range(table_count(core, stored))
            }
            for stored in self._having + self._lacking
        }
        leader = self._having[0]
        for first, table in numbers[leader].items():
            has_all = all(first in numbers[stored] for stored in self._having)
            if has_all and not any(first in numbers[stored] for stored in self._lacking):
                entities = view(core, leader, table, KEY)
                yield entities, {stored: numbers[stored][first] for stored in self._having}

    def _failure(self, tick: int, error: Exception) -> RetickError:
        file, line = self._system._origin.file, self._system._origin.line
        for frame, number in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_filename == file:
                line = number
        cause = error if isinstance(error, RetickError) else f"{type(error).__name__}: {error}"
        message = f"{file}:{line}: system {self._system.name!r} failed at tick {tick}: {cause}"
        if isinstance(error, ValueError) and "read-only" in str(error):
            message += "; to write a parameter, declare it as rt.Mut[T]"
        return RetickError(with_source(message, file, line), code=ErrorCode.SYSTEM_FAILED)


@callback(gives_status=True)
def run_host_system(user: Any, _: Any) -> int:
    ffi.from_handle(user).run()
    return int(lib.RTK_OK)


def forget_host_failure() -> None:
    """Drop the exception that a host system has raised, since its tick is taken back."""
    error = _caught.get(threading.get_ident())
    trace = error.__traceback__ if isinstance(error, Exception) else None
    if trace is not None and trace.tb_frame.f_code is run_host_system.__code__:
        del _caught[threading.get_ident()]


def add_host_system(program: Program, system: HostSystem) -> None:
    caller = Caller(program, system)
    access = [(stored, writes) for stored, writes in caller.access() if stored.id is not None]
    program.add_callback(system, caller, access)
