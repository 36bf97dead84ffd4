"""The types, grids, spaces and systems of one engine, as Python knows them."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from retick._arguments import advice, shown
from retick._config import Budgets, Config
from retick._core import Core
from retick._declare import Position2D
from retick._errors import RetickError
from retick._ffi import ffi, lib
from retick._schema import Field, Kind, Layout, layout
from retick._systems import HostSystem, System

if TYPE_CHECKING:
    from retick.script._plan import Plan

NOUNS = {
    Kind.COMPONENT: "a component",
    Kind.RESOURCE: "a resource",
    Kind.INPUT: "an input",
    Kind.EVENT: "an event",
    Kind.GRID: "a grid",
    Kind.ARRAY: "an array",
}

_OTHER_WAYS = {
    Kind.GRID: ", or reach the grid with rt.Grid[{0}], world.read({0}) or world.write({0}, ...)",
    Kind.RESOURCE: ", or reach the resource with world.resource({0}) or world.set_resource(...)",
}


@dataclass(frozen=True, eq=False)
class Stored:
    """A declared type in one engine. `id` is None if it has not been registered there."""

    cls: type
    layout: Layout
    kind: Kind
    id: int | None

    @property
    def name(self) -> str:
        return self.layout.name

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.layout.fields

    def index(self, name: object) -> int:
        """The number of the field with this name."""
        names = [field.name for field in self.fields]
        if not isinstance(name, str) or name not in names:
            raise RetickError(f"{self.name} has no field {shown(name)}; {advice(name, names)}")
        return names.index(name)


def pointer_to(array: NDArray[Any] | None, ctype: str = "char[]") -> Any:
    """A contiguous array for C, which keeps the array alive. None gives null."""
    return ffi.NULL if array is None else ffi.from_buffer(ctype, array)


def _signature(fields: Sequence[Field]) -> list[tuple[object, ...]]:
    return [
        (f.name, f.scalar, f.shape, None if f.default is None else f.default.tobytes())
        for f in fields
    ]


def _as_filed(stored: Stored, theirs: Layout) -> bool:
    """Whether a file would hold the same of both. It keeps no enums, and fills in defaults."""

    def filed(field: Field) -> tuple[object, ...]:
        return field.name, field.scalar, field.width, field.length, field.initial

    kinds = (Kind.COMPONENT, Kind.RESOURCE) if stored.kind is Kind.GRID else (stored.kind,)
    return theirs.kind in kinds and [*map(filed, stored.fields)] == [*map(filed, theirs.fields)]


def is_default_budget(budget_ms: float) -> bool:
    return budget_ms == Budgets().system_time_default_ms


class Program:
    """Registers things with the core, and remembers them, so that a clone can do the same."""

    def __init__(self, core: Core, config: Config) -> None:
        self.core = core
        self.math = math = config.math
        self.tick_rate_hz = config.tick_rate_hz
        self._default_budget_ms = config.budgets.system_time_default_ms
        position = Stored(Position2D, layout(Position2D, math), Kind.COMPONENT, lib.RTK_POSITION_2D)
        self.types = {position.name: position}
        self.grids: dict[str, tuple[tuple[int, ...], int]] = {}
        self.spaces: list[tuple[Stored, int, NDArray[Any], NDArray[Any]]] = []
        self.plans: list[tuple[System, Plan]] = []
        self.systems: list[System | HostSystem] = []
        self.plugins: dict[str, Any] = {}
        self.written: set[str] = set()
        """The names of the resources that the host has given a value."""
        self._handles: list[Any] = []

    def find(self, cls: type, *kinds: Kind, by: str) -> Stored:
        """Look a class up by its declared name, for a caller `by` that takes the given kinds."""
        theirs = layout(cls, self.math)
        stored = self.types.get(theirs.name)
        if stored is None:
            can_be_grid = theirs.kind in (Kind.COMPONENT, Kind.RESOURCE)
            kind = Kind.GRID if can_be_grid and kinds == (Kind.GRID,) else theirs.kind
            stored = Stored(cls, theirs, kind, None)
        elif stored.layout is not theirs:
            # A model that is loaded twice, or a notebook cell that is run again, makes twins.
            ours = stored.layout
            if ours.from_file or theirs.from_file:
                if not _as_filed(stored, theirs):
                    fields = ", ".join(f"{f.name}: {f.title}" for f in ours.fields)
                    raise RetickError(
                        f"this world's {ours.name} is {NOUNS[stored.kind]} with other fields or "
                        f"defaults ({fields}); use the class that it was saved with, or "
                        f"world.types[{ours.name!r}]"
                    )
            elif ours.kind != theirs.kind or _signature(ours.fields) != _signature(theirs.fields):
                raise RetickError(
                    f"this world already has a different type named {theirs.name!r}; give one of "
                    "them another name, as in @rt.component(name=...), or create a new engine"
                )
            stored = replace(stored, cls=cls, layout=theirs)
        if kinds and stored.kind not in kinds:
            wanted = " or ".join(NOUNS[kind] for kind in kinds)
            where = " in this world" if stored.id is not None else ""
            other = _OTHER_WAYS.get(stored.kind, "").format(stored.cls.__name__)
            raise RetickError(
                f"{stored.name} is {NOUNS[stored.kind]}{where}, but {by} takes {wanted}; "
                f"use a type that is {wanted}{other}"
            )
        return stored

    def register(self, cls: type, *kinds: Kind, by: str) -> Stored:
        """As `find`, and register the type if it is new. Call it inside `all_or_nothing`."""
        stored = self.find(cls, *kinds, by=by)
        if stored.id is not None:
            return stored
        if self.core.info().sealed:
            raise RetickError(
                f"{stored.name} is new to this world, whose program the first tick or snapshot "
                f"has sealed; call world.register({cls.__name__}) before that"
            )
        names = [ffi.new("char[]", field.name.encode()) for field in stored.fields]
        fields = [
            (name, field.scalar, field.width, field.length, pointer_to(field.default))
            for name, field in zip(names, stored.fields, strict=True)
        ]
        definition = ffi.new("rtk_type_def *", lib.rtk_type_def_default())
        definition.name = _name = ffi.new("char[]", stored.name.encode())
        definition.kind = stored.kind
        definition.fields = _fields = ffi.new("rtk_field_def[]", fields)
        definition.field_count = len(fields)
        number = ffi.new("rtk_type *")
        self.core.check(lib.rtk_type_register(self.core.pointer, definition, number))
        stored = self.types[stored.name] = replace(stored, id=number[0])
        return stored

    @contextlib.contextmanager
    def all_or_nothing(self) -> Iterator[Any]:
        """Enter the core, and forget the types that the block registers if it then fails."""
        with self.core as engine:
            count = len(self.types)
            try:
                yield engine
            except BaseException:
                if len(self.types) > count and lib.rtk_type_truncate(engine, count) == lib.RTK_OK:
                    self.types = dict(list(self.types.items())[:count])
                raise

    def grid_shape(self, stored: Stored) -> tuple[int, ...]:
        if stored.name not in self.grids:
            raise RetickError(
                f"the grid {stored.name} has no sites yet; "
                f"call world.add_grid({stored.cls.__name__}, shape=...) first"
            )
        return self.grids[stored.name][0]

    def add_grid(self, stored: Stored, shape: tuple[int, ...], edges: int) -> None:
        self.core.check(lib.rtk_grid_add(self.core.pointer, stored.id, shape, len(shape), edges))
        self.grids[stored.name] = (shape, edges)

    def add_space(
        self, stored: Stored, field: int, radius: NDArray[Any], wrap: NDArray[Any]
    ) -> None:
        reals = pointer_to(radius), pointer_to(wrap)
        self.core.check(lib.rtk_space_add(self.core.pointer, stored.id, field, *reals))
        self.spaces.append((stored, field, radius, wrap))

    def add_plan(self, system: System, plan: "Plan") -> None:
        # Once sealed, the system is the thing to refuse, not the first of its types.
        if not self.core.info().sealed:
            for cls, kind in plan.types:
                self.register(cls, Kind(kind), by=f"system {system.name!r}")
        encoded = plan.encode()
        self._add_system(system, plan=ffi.from_buffer(encoded), plan_size=len(encoded))
        self.plans.append((system, plan))

    def add_callback(
        self, system: HostSystem, caller: object, access: Sequence[tuple[Stored, bool]]
    ) -> None:
        """Add a system for which `run_host_system` is given `caller`."""
        handle = ffi.new_handle(caller)
        self._add_system(
            system,
            callback=lib.run_host_system,
            user=handle,
            access=ffi.new("rtk_access[]", [(stored.id, writes) for stored, writes in access]),
            access_count=len(access),
        )
        self._handles.append(handle)

    def _add_system(self, system: System | HostSystem, **members: object) -> None:
        names = [ffi.new("char[]", name.encode()) for name in (system.name, *system.after)]
        members |= {
            "name": names[0],
            "after": ffi.new("char *[]", names[1:]),
            "after_count": len(system.after),
            "every": system.every,
            "budget_ms": system.budget_ms or self._default_budget_ms,
        }
        definition = ffi.new("rtk_system_def *", lib.rtk_system_def_default())
        for member, value in members.items():
            setattr(definition, member, value)
        self.core.check(lib.rtk_system_add(self.core.pointer, definition))
        self.systems.append(system)
        is_chosen = system.budget_ms or not is_default_budget(self._default_budget_ms)
        self.mute_budget(system.name, not is_chosen)

    def mute_budget(self, name: str, muted: bool) -> None:
        """The overruns of a budget that nobody chose for this run are counted, but not logged."""
        row = lib.rtk_profile_find_row(self.core.pointer, lib.RTK_ROW_KIND_SYSTEM, name.encode())
        lib.rtk_profile_mute(self.core.pointer, row, muted)

    def digest(self) -> int:
        with self.core as engine:
            digest = ffi.new("uint64_t *")
            self.core.check(lib.rtk_program_digest(engine, digest))
            return int(digest[0])

    def release(self) -> None:
        """Let go of host systems, which refer back to the program, once the core has shut down."""
        self._handles.clear()
