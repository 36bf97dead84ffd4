"""The arrays that a host system borrows for the length of one call."""

import typing
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from retick._arguments import advice
from retick._errors import RetickError
from retick._program import Program, Stored
from retick._schema import Field, Kind, from_raw
from retick._values import checked
from retick._views import KEY, single, view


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
