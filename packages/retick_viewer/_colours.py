"""From values to colours, with a legend that holds still from one frame to the next."""

import colorsys
import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retick_viewer._shapes import Values

Colours = NDArray[np.uint8]

ABSENT = (150, 150, 150)
LEGEND_ENTRIES = 12

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
_BODIES = ("0072b2", "d55e00", "009e73", "cc79a7", "e69f00", "56b4e9", "b8a800", "333333")
_SITES = ("f4f4ef", "5b6470", "c9b79c", "9db8a0", "a9b8d6", "d6a9a9")
_NUMBERED = {"True": 1} | {str(place): place for place in range(len(_BODIES))}
_RAMPS = {False: ("viridis", 0.0, 0.95), True: ("YlGn", 0.0, 0.75)}


@dataclass(frozen=True)
class Legend:
    """Named colours, or with `bounds` the steps of a ramp. All its text may come from a file."""

    title: str
    colours: list[str]
    names: list[str]
    bounds: tuple[float, float] | None = None
    more: int = 0


class Scale:
    """The colours of one channel. A ramp only ever widens, and a category keeps its colour."""

    def __init__(self, title: str, *, background: bool = False) -> None:
        self._title, self._background = title, background
        self._low, self._high = math.inf, -math.inf
        self._places: dict[str, int] = {}

    def paint(self, values: Values) -> tuple[Colours, Legend]:
        if values.is_rgb:
            known = np.isfinite(values.array).all(axis=1, keepdims=True)
            given = np.where(known, np.rint(255 * values.array.clip(0, 1)), ABSENT)
            return given.astype(np.uint8), Legend(self._title, [], [])
        if values.names is None:
            return self._paint_ramp(values.array)
        used = np.flatnonzero(np.bincount(values.array.ravel() + 1)[1:]).tolist()
        table = np.full((len(values.names) + 1, 3), ABSENT, np.uint8)
        for code in used:
            table[code] = self._colour(self._place(values.names[code]))
        listed = used[:LEGEND_ENTRIES]
        names = [values.names[code] for code in listed]
        legend = Legend(self._title, _hex(table[listed]), names, more=len(used) - len(listed))
        return table[values.array], legend

    def _place(self, name: str) -> int:
        if name not in self._places:
            place = len(self._places)
            if place < len(_BODIES):
                # Team 1 has the second colour, whether or not team 0 is in sight.
                wanted = (_NUMBERED.get(name, 0), *range(len(_BODIES)))
                place = next(each for each in wanted if each not in self._places.values())
            self._places[name] = place
        return self._places[name]

    def _colour(self, place: int) -> tuple[int, ...]:
        fixed = _SITES if self._background else _BODIES
        if place < len(fixed):
            return tuple(bytes.fromhex(fixed[place]))
        hue = place * (math.sqrt(5) - 1) / 2 % 1
        shade = colorsys.hsv_to_rgb(hue, 0.45 + 0.15 * (place % 3), 0.9 - 0.15 * (place % 2))
        return tuple(round(255 * part) for part in shade)

    def _paint_ramp(self, array: NDArray[np.float64]) -> tuple[Colours, Legend]:
        known = np.isfinite(array)
        self._low = min(self._low, float(array.min(initial=math.inf, where=known)))
        self._high = max(self._high, float(array.max(initial=-math.inf, where=known)))
        low, high = (self._low, self._high) if self._low <= self._high else (0.0, 0.0)
        # Halved, so that the widest range of floats does not overflow.
        share = (np.where(known, array, low) / 2 - low / 2) / (high / 2 - low / 2 or 1.0)
        ramp = _ramp(self._background)
        colours = ramp[(share * 255).astype(np.uint8)]
        colours[~known] = ABSENT
        return colours, Legend(self._title, _hex(ramp[::17]), [], (low, high))


@functools.cache
def _ramp(background: bool) -> Colours:
    from matplotlib import colormaps

    name, start, stop = _RAMPS[background]
    return np.asarray(colormaps[name](np.linspace(start, stop, 256), bytes=True))[:, :3]


def _hex(colours: Colours) -> list[str]:
    return [f"#{row.tobytes().hex()}" for row in colours]
