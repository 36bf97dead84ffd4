"""A world: what a host declares in it, changes and reads."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retick._arguments import MAX_U32, explains_misuse, one_of, shown, whole
from retick._errors import RetickError
from retick._ffi import lib
from retick._host import add_host_system
from retick._program import Program, Stored, pointer_to
from retick._schema import Field, Kind, from_raw, to_raw
from retick._systems import HostSystem, System
from retick._values import Columns, Command, as_columns, entity_ids
from retick._views import KEY, Rows, copied, copied_rows, single, table_count, view

T = TypeVar("T")

Entities: TypeAlias = int | np.integer[Any] | Sequence[int] | NDArray[np.integer[Any]]

_EDGES = {"error": lib.RTK_EDGES_ERROR, "wrap": lib.RTK_EDGES_WRAP, "clamp": lib.RTK_EDGES_CLAMP}


class World:
    """The program and the state of an engine, reached as `engine.world`.

    A call that raises has changed nothing. Wherever a method takes `entities`, one id will do.
    """

    def __init__(self, program: Program, engine: object) -> None:
        self._program = program
        self._core = program.core
        # An engine shuts down when it is collected, which must wait for its world.
        self._engine = engine

    @property
    def types(self) -> dict[str, type]:
        """The registered classes by name. A world from a file has classes made from its schema."""
        with self._core:
            return {name: stored.cls for name, stored in self._program.types.items()}

    def register(self, *types: type) -> None:
        """Make types part of the program, for a host that first uses them after the first tick."""
        with self._program.all_or_nothing():
            for cls in types:
                self._program.register(cls, by="register()")

    def add_system(self, system: System | HostSystem) -> None:
        """Compile a system, and schedule it after those already added unless `after` forbids."""
        # Loaded on demand: a host that only plays or reads worlds has no use for the compiler.
        from retick.script import compile_system

        program = self._program
        with program.all_or_nothing():
            if isinstance(system, HostSystem):
                add_host_system(program, system)
            elif isinstance(system, System):
                plan = compile_system(system, math=program.math, tick_rate_hz=program.tick_rate_hz)
                program.add_plan(system, plan)
            else:
                raise RetickError(
                    f"add_system() got {shown(system)}; give a function declared with "
                    "@rt.system or @rt.host_system"
                )

    @explains_misuse()
    def add_grid(
        self,
        grid: type,
        /,
        *,
        shape: Sequence[int],
        edges: Literal["error", "wrap", "clamp"] = "error",
    ) -> None:
        """Give a type one value per site. `edges` says what a coordinate outside the grid means."""
        given: object = shape.tolist() if isinstance(shape, np.ndarray) else shape
        if not isinstance(given, Sequence) or len(given) not in (2, 3):
            raise RetickError(
                f"shape is {shown(shape)}; give (width, height) or (width, height, depth)"
            )
        sides = tuple(whole("a side in shape", side, 1, MAX_U32 // 2) for side in shape)
        rule = _EDGES[one_of("edges", edges, _EDGES)]
        with self._program.all_or_nothing():
            stored = self._program.register(grid, Kind.GRID, by="add_grid()")
            self._program.add_grid(stored, sides, rule)

    @explains_misuse()
    def add_space(
        self,
        component: type,
        field: str,
        /,
        *,
        radius: float,
        wrap: float | Sequence[float | None] | ArrayLike | None = None,
    ) -> None:
        """Index a vector field for `Neighbours`, in cells as wide as the usual query's `radius`.

        `wrap` is the size at which all axes wrap, or each axis; None or 0 leaves an axis open.
        """
        with self._program.all_or_nothing():
            stored = self._program.register(component, Kind.COMPONENT, by="add_space()")
            index = vector_index(stored, field)
            vector = stored.fields[index]
            axes = wrap if isinstance(wrap, list | tuple) else [wrap]
            if any(size is True or size is np.True_ for size in axes):
                raise RetickError(
                    f"wrap is {shown(wrap)}; give the size at which the space wraps, as in wrap=100"
                )
            if isinstance(wrap, list | tuple):
                wrap = [0 if size is None else size for size in wrap]
            side = _lengths("radius", radius, vector)
            if side.ndim or not side > 0:
                raise RetickError(f"radius is {shown(radius)}; give one number above 0")
            sizes = _lengths("wrap", 0 if wrap is None else wrap, vector)
            if sizes.shape not in ((), vector.shape):
                raise RetickError(
                    f"wrap is {shown(wrap)}; give one size, or one for each of {vector.width} axes"
                )
            self._program.add_space(stored, index, side, np.full(vector.shape, sizes))

    def spawn(self, count: int = 1, /, *components: object) -> NDArray[np.uint64]:
        """Make `count` entities with the components, and return their ids.

        Each field of a component is one value for all, or an array with a row for each.
        """
        count = whole("spawn()'s first argument, the count,", count, 0, MAX_U32)
        with self._program.all_or_nothing():
            command = Command(lib.RTK_SPAWN, count)
            for each in components:
                command.include_whole(self._program, each, Kind.COMPONENT, (count,), "spawn()")
            try:
                spawned = np.empty(count, np.uint64)
            except MemoryError:
                message = f"there is no memory for the ids of {count} entities; spawn fewer"
                raise RetickError(message, code="out_of_memory") from None
            command.struct.spawned = pointer_to(spawned, "rtk_entity[]")
            command.submit(self._program)
        return spawned

    def despawn(self, entities: Entities, /) -> None:
        """Remove entities, in the order given. Each gap is filled by its table's last row."""
        with self._core:
            Command(lib.RTK_DESPAWN, entities=entity_ids(entities)).submit(self._program)

    def add(self, entities: Entities, /, *components: object) -> None:
        """Give entities the components, with values as for `spawn`, replacing any they have."""
        ids = entity_ids(entities)
        with self._program.all_or_nothing():
            command = Command(lib.RTK_ADD, entities=ids)
            for each in components:
                command.include_whole(self._program, each, Kind.COMPONENT, ids.shape, "add()")
            command.submit(self._program)

    def remove(self, entities: Entities, /, *components: type) -> None:
        """Take components from those of the entities that have them."""
        with self._program.all_or_nothing():
            command = Command(lib.RTK_REMOVE, entities=entity_ids(entities))
            for cls in components:
                command.include(self._program.register(cls, Kind.COMPONENT, by="remove()"), {}, ())
            command.submit(self._program)

    def write(self, cls: type, entities: Entities | None = None, /, **fields: object) -> None:
        """Set some fields of a component, a resource or a grid, and leave the others alone.

        For a component, `entities` defaults to all that have it, in row order. A grid's arrays
        are indexed [x, y] or [x, y, z].
        """
        kinds = (
            (Kind.COMPONENT, Kind.RESOURCE, Kind.GRID) if entities is None else (Kind.COMPONENT,)
        )
        with self._program.all_or_nothing():
            by = "write()" if entities is None else "write() with entities"
            stored = self._program.register(cls, *kinds, by=by)
            rows: tuple[int, ...]
            if stored.kind is Kind.COMPONENT:
                ids = self._entities_with(stored) if entities is None else entity_ids(entities)
                command, rows = Command(lib.RTK_WRITE, entities=ids), ids.shape
            else:
                rows = self._program.grid_shape(stored) if stored.kind is Kind.GRID else ()
                command = Command(lib.RTK_WRITE, int(np.prod(rows)))
            command.include(stored, fields, rows)
            command.submit(self._program)
            self._program.written.add(stored.name)

    def set_resource(self, resource: object, /) -> None:
        """Replace a resource's value."""
        with self._program.all_or_nothing():
            by = "set_resource()"
            given = as_columns(resource, by)
            stored = self._program.register(given.cls, Kind.RESOURCE, by=by)
            defaults = {
                field.name: from_raw(field.default, field.scalar)
                for field in stored.fields
                if field.default is not None
            }
            command = Command(lib.RTK_WRITE, 1)
            complete = Columns(given.cls, {**defaults, **given.fields})
            command.include_whole(self._program, complete, Kind.RESOURCE, (), by)
            command.submit(self._program)
            self._program.written.add(stored.name)

    def resource(self, cls: type[T], /) -> T:
        """A copy of a resource. Its arrays are NumPy's."""
        with self._core:
            stored = self._known(self._program.find(cls, Kind.RESOURCE, by="resource()"))
            values = {
                field.name: single(field, view(self._core, stored, 0, index)[0, ...])
                for index, field in enumerate(stored.fields)
            }
        return cls(**values)

    def read(self, cls: type, entities: Entities | None = None, /) -> Rows:
        """Copy every field of a component, with `entity`, or of a grid. `fx` comes as float64.

        Rows follow `entities` if they are given, and else row order. A grid's arrays are indexed
        [x, y] or [x, y, z].
        """
        with self._core as engine:
            if entities is None:
                stored = self._program.find(cls, Kind.COMPONENT, Kind.GRID, Kind.ARRAY, by="read()")
                if stored.kind is Kind.GRID:
                    sites = self._program.grid_shape(stored)
                    return copied_rows(self._core, stored, [0], {}, sites)
                keys = {} if stored.kind is Kind.ARRAY else {"entity": KEY}
                return copied_rows(self._core, stored, self._tables(stored), keys)
            stored = self._program.find(cls, Kind.COMPONENT, by="read() with entities")
            ids = entity_ids(entities)
            arrays: dict[str, NDArray[Any]] = {"entity": ids.copy()}
            if stored.id is None or not stored.fields:
                for entity in ids[~self.has(ids, cls)][:1]:
                    raise RetickError(
                        f"entity {entity} has no {stored.name}; select ids with world.has()"
                    )
            for index, field in enumerate(stored.fields):
                raw = np.empty((len(ids), *field.shape), field.scalar.dtype)
                if len(ids):
                    wanted, out = pointer_to(ids, "rtk_entity[]"), pointer_to(raw)
                    status = lib.rtk_world_read(engine, stored.id, index, wanted, len(ids), out)
                    self._core.check(status)
                arrays[field.name] = from_raw(raw, field.scalar)
            return Rows(len(ids), arrays)

    def tables(self, cls: type, /) -> list[Rows]:
        """The raw columns of each table that has a component, or of a grid, without a copy.

        They are read-only and never dangle, and show live values until the next change of
        structure. `fx` comes as its int32 bits.
        """
        with self._core:
            stored = self._program.find(cls, Kind.COMPONENT, Kind.GRID, by="tables()")
            sites = self._program.grid_shape(stored) if stored.kind is Kind.GRID else None
            indices = {} if sites else {"entity": KEY}
            indices |= {field.name: index for index, field in enumerate(stored.fields)}
            found = []
            for table in self._tables(stored):
                arrays = {
                    name: view(self._core, stored, table, index, sites=sites)
                    for name, index in indices.items()
                }
                found.append(Rows(len(next(iter(arrays.values()), ())), arrays))
            return found

    def count(self, component: type | None = None, /) -> int:
        """How many entities there are, or how many have the component."""
        with self._core as engine:
            if component is None:
                return int(lib.rtk_world_entity_count(engine))
            stored = self._program.find(component, Kind.COMPONENT, by="count()")
            return sum(len(view(self._core, stored, table, KEY)) for table in self._tables(stored))

    @overload
    def alive(self, entities: int | np.integer[Any], /) -> bool: ...
    @overload
    def alive(self, entities: Sequence[int] | NDArray[Any], /) -> NDArray[np.bool_]: ...
    def alive(self, entities: Entities, /) -> bool | NDArray[np.bool_]:
        """Whether an entity exists, or a mask of those that do."""
        with self._core as engine:
            ids = entity_ids(entities).tolist()
            return _answers(entities, [lib.rtk_world_is_alive(engine, each) for each in ids])

    @overload
    def has(self, entities: int | np.integer[Any], component: type, /) -> bool: ...
    @overload
    def has(
        self, entities: Sequence[int] | NDArray[Any], component: type, /
    ) -> NDArray[np.bool_]: ...
    def has(self, entities: Entities, component: type, /) -> bool | NDArray[np.bool_]:
        """Whether an entity exists and has the component, or a mask of those that do."""
        with self._core as engine:
            number = self._program.find(component, Kind.COMPONENT, by="has()").id
            ids = entity_ids(entities).tolist()
            found = [number is not None and lib.rtk_world_has(engine, each, number) for each in ids]
            return _answers(entities, found)

    def _tables(self, stored: Stored) -> range:
        return range(table_count(self._core, stored))

    def _entities_with(self, stored: Stored) -> NDArray[np.uint64]:
        return copied(self._core, stored, self._tables(stored), KEY)

    def _known(self, stored: Stored) -> Stored:
        if stored.id is None:
            raise RetickError(
                f"this world has no {stored.name}; add a system that uses it, or call "
                f"world.register({stored.cls.__name__})"
            )
        return stored


def vector_index(stored: Stored, name: str) -> int:
    """The number of a field, which must be a vec2 or a vec3."""
    index = stored.index(name)
    if stored.fields[index].width == 1 or stored.fields[index].is_array:
        raise RetickError(f"{stored.name}.{name} is not a vector; name a vec2 or vec3 field")
    return index


def _lengths(name: str, value: object, vector: Field) -> NDArray[Any]:
    try:
        raw = to_raw(value, vector.scalar).copy()
    except RetickError as error:
        raise RetickError(f"{name}: {error}") from None
    if not np.all(np.isfinite(raw) & ((raw > 0) | (np.asarray(value) == 0))):
        raise RetickError(
            f"{name} is {shown(value)}; give a finite length that is above 0 once rounded to "
            f"{vector.scalar.name.lower()}"
        )
    return raw


def _answers(entities: Entities, answers: list[bool]) -> bool | NDArray[np.bool_]:
    return np.array(answers, dtype=np.bool_) if np.ndim(entities) else answers[0]
