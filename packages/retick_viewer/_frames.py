"""A subject's state, coloured as the user chose and ready to draw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from retick import RetickError
from retick._arguments import one_of, whole
from retick_viewer._colours import Colours, Legend, Scale
from retick_viewer._shapes import Bodies, Floats, Menu, Subject, Values

NONE = "none"
AXES = "xyz"

_MOST_TEXELS = 2048  # a side


@dataclass(frozen=True)
class Choice:
    """None means the subject's default, and for `layer` the middle one."""

    colour: str | None = None
    grid: str | None = None
    axis: str = "z"
    layer: int | None = None

    def check(self, menu: Menu) -> None:
        one_of("axis", self.axis, list(AXES))
        if isinstance(self.colour, str) and self.colour in menu.withheld:
            raise RetickError(f"colour is {self.colour!r}, but {menu.withheld[self.colour]}")
        if self.colour is not None:
            one_of("colour", self.colour, menu.colours)
        if self.grid is not None:
            one_of("grid", self.grid, [*menu.grids, NONE])
        if self.layer is not None:
            whole("layer", self.layer)


@dataclass(frozen=True)
class Sheet:
    """A slice of a grid. `image[row, column]` goes from `corner` along `up` and `across`."""

    image: Colours
    corner: NDArray[np.float64]
    across: NDArray[np.float64]
    up: NDArray[np.float64]
    layer: int
    layers: int


@dataclass(frozen=True)
class Frame:
    bodies: list[Bodies]
    colours: list[Colours]
    sheet: Sheet | None
    walls: Floats
    legends: list[Legend]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    choice: Choice
    """With the defaults filled in."""


class Painter:
    """Makes frames whose colours mean the same in all of them."""

    def __init__(self) -> None:
        self._scales: dict[tuple[str, bool], Scale] = {}

    def frame(self, subject: Subject, choice: Choice) -> Frame:
        menu = subject.menu()
        colour = _chosen(choice.colour, menu.colours)
        grid = NONE if choice.grid == NONE else _chosen(choice.grid, menu.grids)
        bodies = [each for each in subject.bodies() if len(each.ids)]
        colours, legends, corners, sheet = [], [], [], None
        if bodies:
            values = subject.values(colour, np.concatenate([each.ids for each in bodies]))
            painted, legend = self._scale(colour, menu.colours, False).paint(values)
            colours = np.split(painted, np.cumsum([len(each.ids) for each in bodies])[:-1])
            legends.append(legend)
        for each in bodies:
            reach = float(np.abs(each.axis).max() + each.radius.max())
            lanes = each.centre.T
            corners += [[x.min() - reach for x in lanes], [x.max() + reach for x in lanes]]
        if grid != NONE:
            sheet, legend = self._sheet(subject, grid, menu, choice)
            legends.append(legend)
            corners += [list(sheet.corner), list(sheet.corner + sheet.across + sheet.up)]
        box = np.array(corners or [[-1.0] * 3, [1.0] * 3], np.float64)
        walls = subject.walls(box.min(axis=0), box.max(axis=0))
        # A grid marks the place of interest, and walls often reach far beyond it.
        box = box if sheet else np.concatenate([box, walls.reshape(-1, 3)])
        filled = Choice(colour, grid, choice.axis, sheet.layer if sheet else None)
        return Frame(
            bodies, colours, sheet, walls, legends, box.min(axis=0), box.max(axis=0), filled
        )

    def _scale(self, key: str, labels: Mapping[str, str], background: bool) -> Scale:
        return self._scales.setdefault((key, background), Scale(labels[key], background=background))

    def _sheet(
        self, subject: Subject, key: str, menu: Menu, choice: Choice
    ) -> tuple[Sheet, Legend]:
        volume, axis = subject.volume(key), AXES.index(choice.axis)
        shape = volume.values.array.shape
        layer = shape[axis] // 2 if choice.layer is None else min(choice.layer, shape[axis] - 1)
        plane = volume.values.array.take(layer, axis).T
        rows, columns = (-(-side // _MOST_TEXELS) for side in plane.shape)
        values = Values(plane[::rows, ::columns], volume.values.names)
        image, legend = self._scale(key, menu.grids, True).paint(values)
        sides = np.diag(volume.spacing * shape)
        across, up = np.delete(sides, axis, axis=0)
        corner = volume.corner + np.eye(3)[axis] * volume.spacing * (layer + 0.5)
        return Sheet(image, corner, across, up, layer, shape[axis]), legend


def _chosen(key: str | None, offered: Mapping[str, str]) -> str:
    """A log can pass a change of program after which a key is no longer offered."""
    return key if key is not None and key in offered else next(iter(offered), NONE)
