"""How a model asks to be drawn. It travels in the provenance, and never reaches the state."""

import json
import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from retick._arguments import advice, shown
from retick._errors import RetickError
from retick._program import Stored
from retick._schema import Field, Kind

NOTE = "drawing"


@dataclass(frozen=True)
class Layer:
    """A component or a grid to draw. Fields are named as `Type.field`."""

    type: str
    position: tuple[str, ...] = ()
    """One vector, or a number for each axis."""
    direction: str | None = None
    colour: str | None = None
    size: str | float | None = None


def checked_layer(
    types: Mapping[str, Stored],
    stored: Stored,
    position: object = None,
    direction: object = None,
    colour: object = None,
    size: object = None,
) -> Layer:
    def reference(option: str, name: object, widths: Sequence[int]) -> str:
        key, field = _resolve(types, stored, option, name)
        if field.width not in widths or (field.is_array and option != "colour"):
            wanted = "a number" if 1 in widths else "a vector"
            raise RetickError(f"{option} is {key}, which is {field.title}; name {wanted}")
        return key

    tint = None if colour is None else reference("colour", colour, (1, 2, 3))
    if stored.kind is Kind.GRID:
        if (position, direction, size) != (None, None, None):
            raise RetickError(f"{stored.name} is a grid, which takes only colour; drop the rest")
        return Layer(stored.name, colour=tint)
    if isinstance(position, list | tuple) and len(position) in (2, 3):
        place = tuple(reference("position", axis, (1,)) for axis in position)
    elif position is not None:
        place = (reference("position", position, (2, 3)),)
    elif not (place := usual_position(stored)):
        raise RetickError(
            f"{stored.name} has no vector, and no x and y; say where its entities are, as in "
            'position="Body.position"'
        )
    heading = None if direction is None else reference("direction", direction, (1, 2, 3))
    if isinstance(size, numbers.Real) and not isinstance(size, bool):
        if not 0 < float(size) < math.inf:
            raise RetickError(f"size is {shown(size)}; give a diameter above 0, or a field's name")
        return Layer(stored.name, place, heading, tint, float(size))
    diameter = None if size is None else reference("size", size, (1,))
    return Layer(stored.name, place, heading, tint, diameter)


def usual_position(stored: Stored) -> tuple[str, ...]:
    """The fields that place an entity if its model does not say."""
    widths = {field.name: field.width for field in stored.fields if not field.is_array}
    vectors = [name for name, width in widths.items() if width > 1]
    named = [name for name in ("position", "pos", "centre", "center") if name in vectors]
    axes = [axis for axis in "xyz" if widths.get(axis) == 1]
    names = named[:1] or (axes if axes[:2] == ["x", "y"] else vectors[:1])
    return tuple(f"{stored.name}.{name}" for name in names)


def with_layer(note: str | None, layer: Layer) -> str:
    layers = [each for each in json.loads(note or "[]") if each["type"] != layer.type]
    return json.dumps([*layers, asdict(layer)])


def layers_in(note: str | None, types: Mapping[str, Stored]) -> list[Layer]:
    """The layers of a note, which may come from any file. One that makes no sense gives none."""
    try:
        layers = []
        for given in json.loads(note or "[]"):
            if (stored := types.get(given["type"])) is None:
                continue  # Nothing has used the type.
            place = given["position"]
            position = place[0] if len(place) == 1 else place or None
            options = (given[name] for name in ("direction", "colour", "size"))
            layers.append(checked_layer(types, stored, position, *options))
    except (RetickError, ValueError, TypeError, LookupError, RecursionError, OverflowError):
        return []
    return layers


def _resolve(
    types: Mapping[str, Stored], own: Stored, option: str, name: object
) -> tuple[str, Field]:
    others = [each for each in types.values() if each.kind is own.kind is Kind.COMPONENT]
    known = {f"{each.name}.{field.name}": field for each in (own, *others) for field in each.fields}
    key = f"{own.name}.{name}" if isinstance(name, str) and "." not in name else name
    if not isinstance(key, str) or key not in known:
        raise RetickError(f"{option} is {shown(name)}, which is no field; {advice(key, known)}")
    return key, known[key]
