"""Host systems: Python callbacks that work on NumPy arrays inside a tick."""

import contextlib
import threading
import traceback
import typing
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from retick import _parameters, _types
from retick._arguments import advice, shown
from retick._core import _caught, callback, with_source
from retick._declare import declaration_of
from retick._errors import ErrorCode, RetickError
from retick._ffi import ffi, lib
from retick._program import Program, Stored
from retick._schema import Field, Kind, from_raw, real_scalar, to_raw
from retick._systems import HostSystem
from retick._values import checked
from retick._views import KEY, copied_rows, single, table_count, view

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


def _lane(lane: int) -> property:
    def get(vectors: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(vectors)[..., lane]

    def put(vectors: NDArray[Any], value: Any) -> None:
        vectors[..., lane] = value

    return property(get, put)


class Vectors(np.ndarray[Any, Any]):
    """An array whose last axis can be named as a script names it: `ball.position.y`."""

    x, y, z = _lane(0), _lane(1), _lane(2)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array.ndim == 0:
            return array[()]
        keeps_lanes = array.ndim >= self.ndim and array.shape[-1] == self.shape[-1]
        return array if array is self else array.view(Vectors if keeps_lanes else np.ndarray)


class Loan:
    """The fields of one table, resource, input or grid, for the length of one call.

    A read-only field is the column itself where no conversion is needed. A writable one is a
    copy, made on first use and checked and stored afterwards: NumPy cannot take a view back, so
    a writable view that was kept would be a way around the command door.
    """

    def __init__(self, program: Program, stored: Stored, table: int, writes: bool) -> None:
        self._core, self._stored, self._table, self._writes = program.core, stored, table, writes
        self._sites = program.grid_shape(stored) if stored.kind is Kind.GRID else None
        self._is_single = stored.kind in (Kind.RESOURCE, Kind.INPUT)
        self._indices = {field.name: index for index, field in enumerate(stored.fields)}
        self._values: dict[str, object] = {}
        self._open = True

    def get(self, name: str) -> object:
        if name == "shape" and self._sites and name not in self._indices:
            return self._sites
        if name == "entity" and self._stored.kind is Kind.COMPONENT:
            self._check_open(name)
            return view(self._core, self._stored, self._table, KEY)
        index = self._index(name)
        if name not in self._values:
            self._values[name] = self._lend(self._stored.fields[index], self._raw(index))
        return self._values[name]

    def count(self) -> int:
        if self._stored.kind is not Kind.COMPONENT:
            raise TypeError(f"{self._stored.name} is not a component; take len() of a field")
        return len(typing.cast(NDArray[Any], self.get("entity")))

    def put(self, name: str, value: object) -> None:
        index = self._index(name)
        if not self._writes:
            title = self._stored.cls.__name__
            raise RetickError(f"{title}.{name} is read-only here; ask for rt.Mut[{title}]")
        if value is not self._values.get(name, self):
            field, shape = self._stored.fields[index], self._raw(index).shape
            raw = checked(self._stored.name, field, value, shape[: len(shape) - len(field.shape)])
            self._values[name] = self._lend(field, np.broadcast_to(raw, shape))

    def store(self) -> None:
        """Check what the callback has left in the writable fields, and write it to the world."""
        for name, value in self._values.items() if self._writes else ():
            index = self._indices[name]
            field, column = self._stored.fields[index], self._raw(index, writable=True)
            rows = column.shape[: column.ndim - len(field.shape)]
            column[...] = checked(self._stored.name, field, value, rows)

    def close(self) -> None:
        self._open = False
        for value in self._values.values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
        self._values.clear()

    def _index(self, name: str) -> int:
        if name not in self._indices:
            hint = advice(name, self._indices)
            raise AttributeError(f"{self._stored.name} has no field {name!r}; {hint}")
        self._check_open(name)
        return self._indices[name]

    def _check_open(self, name: str) -> None:
        if not self._open:
            raise RetickError(
                f"{self._stored.name}.{name} was lent to a host system, whose call has ended; "
                "use world.read() and world.write() outside it"
            )

    def _raw(self, index: int, *, writable: bool = False) -> NDArray[Any]:
        stored, sites = self._stored, self._sites
        column = view(self._core, stored, self._table, index, sites=sites, writable=writable)
        if not self._is_single:
            return column
        if len(column):
            return column[-1, ...]
        field = stored.fields[index]
        return np.zeros(field.shape, column.dtype) if field.default is None else field.default

    def _lend(self, field: Field, raw: NDArray[Any]) -> object:
        if self._is_single and not field.shape:
            return single(field, raw)
        values = from_raw(raw, field.scalar)
        if self._writes and values is raw:
            values = raw.copy(order="K")
        if not self._writes:
            values.flags.writeable = False
        return values.view(Vectors) if field.width > 1 else values


class Fields:
    """What a callback sees of a `Loan`: nothing but the fields, as attributes."""

    __slots__ = ("__loan",)
    __loan: Loan

    def __init__(self, loan: Loan) -> None:
        object.__setattr__(self, "_Fields__loan", loan)

    def __getattr__(self, name: str) -> object:
        return self.__loan.get(name)

    def __setattr__(self, name: str, value: object) -> None:
        self.__loan.put(name, value)

    def __len__(self) -> int:
        return self.__loan.count()

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, _: object) -> NoReturn:
        raise TypeError("a host system's parameter has an array per field; write name.field[index]")

    def __reduce__(self) -> NoReturn:
        raise RetickError("a host system's parameter cannot be copied; copy its arrays instead")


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
