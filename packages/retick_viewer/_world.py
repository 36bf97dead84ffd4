"""Any world as a subject: drawn as its model asks, or else as its fields suggest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick import Engine, _enum_names
from retick._drawing import NOTE, Layer, layers_in, usual_position
from retick._program import Stored
from retick._schema import Field, Kind, Scalar, from_raw
from retick_replay._state import SLOT_MASK, column, keys, plain
from retick_viewer._shapes import Bodies, Floats, Ids, Menu, Shape, Values, Volume, categories

KINDS = "components"

_DIRECTIONS = ("heading", "direction", "velocity")
_ARRAY_ELEMENTS = 16  # of each array that menus and plots offer
_FEW_VALUES = 8  # whole numbers from -1 up to this are categories, such as teams


@dataclass(frozen=True)
class _Channel:
    """One number of a field: an element of an array, a lane of a vector, or its length."""

    stored: Stored
    index: int
    element: int | None = None
    lane: int | None = None

    @property
    def field(self) -> Field:
        return self.stored.fields[self.index]

    def read(self, engine: Engine) -> NDArray[Any]:
        raw = column(engine, self.stored, self.index)
        raw = raw if self.element is None else raw[:, self.element]
        values = from_raw(raw if self.lane is None else raw[:, self.lane], self.field.scalar)
        return values if values.ndim == 1 else np.linalg.norm(values, axis=1)


def _channels(stored: Stored) -> Iterator[tuple[str, _Channel]]:
    for index, field in enumerate(stored.fields):
        elements = range(min(field.length, _ARRAY_ELEMENTS)) if field.is_array else [None]
        for element in elements if field.scalar is not Scalar.ENTITY else ():
            key = f"{stored.name}.{field.name}" + ("" if element is None else f"[{element}]")
            yield key, _Channel(stored, index, element)
            for lane in range(field.width) if field.width > 1 else ():
                yield f"{key}.{'xyz'[lane]}", _Channel(stored, index, element, lane)


class WorldSubject:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._types = types = engine._program.types
        self._channels = {
            kind: {k: c for each in self._of(kind) for k, c in _channels(each)}
            for kind in (Kind.COMPONENT, Kind.GRID, Kind.RESOURCE)
        }
        self._asked = layers_in(engine._origin.get(NOTE), types)
        self._enums = _enum_names.enum_names(types, engine._origin.get(_enum_names.NOTE))
        self._sizes: dict[str, float] = {}
        self._quantities: set[str] = set()

    def menu(self) -> Menu:
        colours = [KINDS, *self._channels[Kind.COMPONENT]]
        if not len(keys(self._engine, self._types["Position2D"])):
            colours = [key for key in colours if not key.startswith("Position2D.")]
        grids = list(self._channels[Kind.GRID])
        for layer in reversed(self._asked):
            for offered in colours, grids:
                for key in {layer.colour, f"{layer.colour}[0]"}.intersection(offered):
                    offered.insert(0, offered.pop(offered.index(str(key))))
        return Menu({key: key for key in colours}, {key: key for key in grids})

    def bodies(self) -> list[Bodies]:
        found: list[Bodies] = []
        for layer in self._layers():
            ids = keys(self._engine, self._types[layer.type]).copy()
            if found:
                ids = ids[~np.isin(ids, np.concatenate([each.ids for each in found]))]
            if len(ids):
                found.append(self._bodies(layer, ids))
        return found

    def values(self, key: str, ids: Ids) -> Values:
        if key == KINDS:
            return self._kinds(ids)
        channel = self._channels[Kind.COMPONENT][key]
        array, present = self._joined(channel.stored, channel.read(self._engine), ids)
        return self._values(key, channel, array, present)

    def volume(self, key: str) -> Volume:
        channel = self._channels[Kind.GRID][key]
        shape = (*self._engine._program.grid_shape(channel.stored), 1)[:3]
        array = channel.read(self._engine).reshape(shape, order="F")
        # A real position x lies in site floor(x), and a whole one names the site itself.
        is_whole = any(self._is_whole(layer.position[0]) for layer in self._layers())
        corner = np.array([-0.5 * is_whole] * 2 + [-0.5 * (is_whole or shape[2] == 1)])
        return Volume(self._values(key, channel, array, None), corner, np.ones(3))

    def walls(self, low: NDArray[np.float64], high: NDArray[np.float64]) -> Floats:
        return np.empty((0, 2, 3), np.float32)

    def describe(self, identity: int) -> dict[str, str] | None:
        if not self._engine.world.alive(identity):
            return None
        fields = {"entity": str(identity)}
        for stored in self._of(Kind.COMPONENT):
            for row in np.flatnonzero(keys(self._engine, stored) == identity):
                if not stored.fields:
                    fields[stored.name] = "yes"
                for index, field in enumerate(stored.fields):
                    raw = column(self._engine, stored, index)[row]
                    is_long = field.length > _ARRAY_ELEMENTS
                    value = plain(raw[:_ARRAY_ELEMENTS] if is_long else raw, field.scalar)
                    key, text = f"{stored.name}.{field.name}", str(value)
                    fields[key] = self._enums.get(key, {}).get(text, text) + " ..." * is_long
        return fields

    def totals(self) -> dict[str, float]:
        channels = self._channels[Kind.RESOURCE].items()
        return {"entities": float(self._engine.world.count())} | {
            key: float(channel.read(self._engine)[0])
            for key, channel in channels
            if channel.field.width == 1
        }

    def identify(self, entities: Ids) -> Ids:
        return entities

    def _of(self, kind: Kind) -> list[Stored]:
        return [each for _, each in sorted(self._types.items()) if each.kind is kind]

    def _layers(self) -> list[Layer]:
        if layers := [layer for layer in self._asked if layer.position]:
            return layers
        for stored in self._of(Kind.COMPONENT):
            if (position := usual_position(stored)) and self._engine.world.count(stored.cls):
                vectors = [f.name for f in stored.fields if f.width > 1 and not f.is_array]
                ways = (f"{stored.name}.{name}" for name in _DIRECTIONS if name in vectors)
                layers.append(Layer(stored.name, position, next(ways, None)))
        # A velocity in a component of its own is no place.
        places = [each for each in layers if each.position[0] != each.direction]
        named = [each for each in places if each.position[0].endswith((".position", ".x"))]
        return named or places

    def _bodies(self, layer: Layer, ids: Ids) -> Bodies:
        centre = np.zeros((len(ids), 3), np.float32)
        place = np.column_stack([self._gathered(key, ids) for key in layer.position])
        centre[:, : place.shape[1]] = place
        if not np.isfinite(place).all():
            shown = np.isfinite(centre).all(axis=1)
            ids, centre = ids[shown], centre[shown]
        if isinstance(layer.size, str):
            size = np.nan_to_num(np.abs(self._gathered(layer.size, ids)), posinf=0)
        else:
            size = np.full(len(ids), layer.size or self._usual_size(layer, centre), np.float32)
        axis = np.zeros_like(centre)
        if layer.direction is None:
            return Bodies(Shape.CAPSULE, ids, centre, axis, size / 2)
        way = np.nan_to_num(self._gathered(layer.direction, ids), posinf=0, neginf=0)
        way = np.column_stack([np.cos(way), np.sin(way)]) if way.ndim == 1 else way
        length = np.linalg.norm(way, axis=1)
        axis[:, : way.shape[1]] = way * (size * 0.75 / np.maximum(length, 1e-30))[:, None]
        return Bodies(Shape.ARROW, ids, centre, axis, size * 0.4)

    def _usual_size(self, layer: Layer, centre: Floats) -> float:
        """Small enough to tell entities apart, were they spread evenly. It is chosen once."""
        if layer.type not in self._sizes:
            sides = np.ptp(centre, axis=0) if len(centre) else np.zeros(3)
            if self._is_whole(layer.position[0]):
                self._sizes[layer.type] = 0.9
            elif not sides.any():
                return 0.1
            else:
                share = 0.4 / len(centre) ** (1 / max(2, int(np.count_nonzero(sides))))
                self._sizes[layer.type] = float(sides.max()) * min(share, 0.03)
        return self._sizes[layer.type]

    def _field(self, key: str) -> tuple[Stored, int]:
        name, _, field = key.rpartition(".")
        return self._types[name], self._types[name].index(field)

    def _is_whole(self, key: str) -> bool:
        stored, index = self._field(key)
        return stored.fields[index].scalar not in (Scalar.FX, Scalar.F32, Scalar.F64)

    def _gathered(self, key: str, ids: Ids) -> Floats:
        stored, index = self._field(key)
        raw, present = self._joined(stored, column(self._engine, stored, index), ids)
        with np.errstate(over="ignore"):
            values: Floats = from_raw(raw, stored.fields[index].scalar).astype(np.float32)
        if present is not None:
            values[~present] = np.nan
        return values

    def _joined(
        self, stored: Stored, array: NDArray[Any], ids: Ids
    ) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
        """The rows of a component's array for `ids`, and which have one, unless all do."""
        own = keys(self._engine, stored)
        if np.array_equal(own, ids):
            return array, None
        if not len(own):
            return np.zeros((len(ids), *array.shape[1:]), array.dtype), np.zeros(len(ids), bool)
        theirs, ours = (own & SLOT_MASK).astype(np.intp), (ids & SLOT_MASK).astype(np.intp)
        rows = np.full(max(theirs.max(), ours.max(initial=0)) + 1, -1)
        rows[theirs] = np.arange(len(own))
        return array[rows[ours]], rows[ours] >= 0

    def _kinds(self, ids: Ids) -> Values:
        """The set of components that each entity has."""
        world = self._engine.world
        tables: dict[int, tuple[Ids, list[str]]] = {}
        for stored in self._of(Kind.COMPONENT):
            for table in world.tables(stored.cls):
                own = next(iter(vars(table).values()))
                tables.setdefault(int(own[0]), (own, []))[1].append(stored.name)
        slots = max((int((own & SLOT_MASK).max()) for own, _ in tables.values()), default=0)
        codes = np.full(slots + 1, -1, np.int32)
        for code, (own, _) in enumerate(tables.values()):
            codes[(own & SLOT_MASK).astype(np.intp)] = code
        names = [" + ".join(names) for _, names in tables.values()]
        return Values(codes[(ids & SLOT_MASK).astype(np.intp)], names)

    def _values(
        self, key: str, channel: _Channel, array: NDArray[Any], present: NDArray[np.bool_] | None
    ) -> Values:
        members = self._enums.get(f"{channel.stored.name}.{channel.field.name}", {})
        known = array if present is None else array[present]
        if array.dtype.kind != "f" and key not in self._quantities:
            if members or not known.size or -1 <= int(known.min()) <= known.max() < _FEW_VALUES:
                found = categories(array, present)
                return replace(found, names=[members.get(n, n) for n in found.names or ()])
            self._quantities.add(key)
        quantity = array.astype(np.float64)
        return Values(quantity if present is None else np.where(present, quantity, np.nan))
