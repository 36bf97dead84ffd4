"""What a system's parameters can be. The script compiler gives these their meaning."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Annotated, Any, Generic, NoReturn, Self, TypeAlias, TypeVar

from retick._errors import RetickError
from retick._types import Entity, vec2, vec3

__all__ = [
    "Commands",
    "Emit",
    "Events",
    "Grid",
    "Inputs",
    "Lookup",
    "Mut",
    "Neighbours",
    "Random",
    "Site",
    "Tick",
    "Total",
    "With",
    "Without",
]

T = TypeVar("T")
V = TypeVar("V", vec2, vec3)


class Mutable:
    """The mark that `Mut[T]` puts on T."""


Mut: TypeAlias = Annotated[T, Mutable]


class Parameter:
    """The base of the types that exist only as annotations."""

    def __new__(cls) -> Self:
        raise RetickError(
            f"rt.{cls.__name__} exists only inside scripts; ask for it as a parameter of a system"
        )

    def _script_only(self) -> NoReturn:
        raise RetickError(f"rt.{type(self).__name__} works only inside scripts")


class With(Parameter, Generic[T]):
    """Runs the system only for entities that have the component."""


class Without(Parameter, Generic[T]):
    """Runs the system only for entities that lack the component."""


class Tick(Parameter):
    """The simulation's clock."""

    @property
    def index(self) -> int:
        """The number of completed ticks, an i64."""
        self._script_only()

    @property
    def dt(self) -> float:
        """Seconds per tick."""
        self._script_only()

    @property
    def rate_hz(self) -> int:
        """Ticks per second."""
        self._script_only()


class Random(Parameter):
    """Draws that depend only on the seed, the system's name, the tick, the row and their order."""

    def uniform(self, lo: float = 0.0, hi: float = 1.0) -> float:
        """A real from `lo` up to, but not including, `hi`."""
        self._script_only()

    def integers(self, lo: int, hi: int) -> int:
        """An integer from `lo` up to, but not including, `hi`; `lo` if there is none."""
        self._script_only()

    def normal(self, mean: float = 0.0, deviation: float = 1.0) -> float:
        """A real from the normal distribution."""
        self._script_only()

    def chance(self, p: float) -> bool:
        """True with probability `p`."""
        self._script_only()


class Lookup(Parameter, Generic[T]):
    """Another entity's component. `Lookup[Mut[T]]` lets a sequential system write it."""

    def __contains__(self, entity: Entity) -> bool:
        self._script_only()

    def __getitem__(self, entity: Entity) -> T:
        self._script_only()

    def __setitem__(self, entity: Entity, component: T) -> None:
        self._script_only()


class Neighbours(Parameter, Generic[T]):
    """Queries of the index that `world.add_space` declares. They never give the caller."""

    def within(self, point: vec2 | vec3, radius: float) -> Collection[Entity]:
        """The entities no farther than `radius`, by cell and then by id."""
        self._script_only()

    def nearest(self, point: vec2 | vec3, radius: float, k: int) -> Collection[Entity]:
        """The `k` closest of those, by distance and then by id."""
        self._script_only()

    def offset(self, a: V, b: V) -> V:
        """`b - a`, the short way round where the space wraps."""
        self._script_only()


class Commands(Parameter):
    """Changes of structure, applied in row order when the system ends."""

    def spawn(self, *components: object) -> None:
        """Makes an entity."""
        self._script_only()

    def despawn(self, entity: Entity) -> None:
        """Removes an entity, if it is still alive."""
        self._script_only()

    def add(self, entity: Entity, component: object) -> None:
        """Gives an entity a component, replacing any of that type."""
        self._script_only()

    def remove(self, entity: Entity, component: type) -> None:
        """Takes a component from an entity, if it has one."""
        self._script_only()

    def stop(self) -> None:
        """Stops the engine once this tick has finished."""
        self._script_only()


class Emit(Parameter, Generic[T]):
    """Sends events."""

    def to(self, entity: Entity, event: T | type[T]) -> None:
        """Sends to one entity."""
        self._script_only()

    def all(self, event: T | type[T]) -> None:
        """Sends to every reader."""
        self._script_only()


class Events(Parameter, Generic[T]):
    """A loop over the events that this reader has not yet seen, in the order of sending."""

    def __iter__(self) -> Iterator[T]:
        self._script_only()

    def __len__(self) -> int:
        self._script_only()

    def with_targets(self) -> Iterator[tuple[Entity, T]]:
        """Each event with the entity that it was sent to: none if it was sent to all."""
        self._script_only()


class Inputs(Parameter, Generic[T]):
    """A loop over this tick's inputs, by player and then by arrival."""

    def __iter__(self) -> Iterator[T]:
        self._script_only()

    def __len__(self) -> int:
        self._script_only()

    def with_players(self) -> Iterator[tuple[int, T]]:
        """Each input with its player."""
        self._script_only()


class Accumulator(Parameter):
    """One field, lane or array element of a total."""

    if TYPE_CHECKING:

        def add(self, value: float | vec2 | vec3, *more: float | vec2 | vec3) -> None: ...
        def min(self, value: float | vec2 | vec3, *more: float | vec2 | vec3) -> None: ...
        def max(self, value: float | vec2 | vec3, *more: float | vec2 | vec3) -> None: ...
        def __iadd__(self, value: float | vec2 | vec3) -> Self: ...
        def __setitem__(self, index: int, value: Accumulator) -> None: ...
        def __setattr__(self, lane: str, value: Accumulator) -> None: ...
        def __getitem__(self, index: int) -> Accumulator: ...
        def __getattr__(self, lane: str) -> Accumulator: ...


class Total(Parameter, Generic[T]):
    """Sums and extremes over all rows: `total.mass.add(m)`, or `total.add(mass=m)`."""

    def add(self, *given: object, **fields: float | vec2 | vec3) -> None:
        """Adds to each field named."""
        self._script_only()

    def min(self, *given: object, **fields: float | vec2 | vec3) -> None:
        """Lowers each field named to the value."""
        self._script_only()

    def max(self, *given: object, **fields: float | vec2 | vec3) -> None:
        """Raises each field named to the value."""
        self._script_only()

    if TYPE_CHECKING:

        def __getattr__(self, field: str) -> Accumulator: ...
        def __setattr__(self, field: str, value: Accumulator) -> None: ...


class Grid(Parameter, Generic[T]):
    """Any site of a grid. `Grid[Mut[G]]` lets a sequential system write them."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of sites along x, y and, in three dimensions, z."""
        self._script_only()

    def contains(self, x: int, y: int, z: int = 0) -> bool:
        """Whether the coordinates are inside the grid, whatever its edges."""
        self._script_only()

    def sample(self, point: vec2 | vec3) -> T:
        """The site that holds the point."""
        self._script_only()

    def deposit(
        self, point: vec2 | vec3 | tuple[int, ...], /, *given: object, **amounts: object
    ) -> None:
        """Adds to fields of the site that holds the point, when the system ends."""
        self._script_only()

    def __getitem__(self, site: tuple[int, int] | tuple[int, int, int]) -> T:
        self._script_only()

    def __setitem__(self, site: tuple[int, int] | tuple[int, int, int], value: T) -> None:
        self._script_only()


class Site(Parameter, Generic[T]):
    """Runs the system once per site, and gives that site's fields and coordinates."""

    x: int
    y: int
    z: int

    if TYPE_CHECKING:
        # Python's types cannot say "the fields of T as well".
        def __getattr__(self, field: str) -> Any: ...
        def __setattr__(self, field: str, value: object) -> None: ...
