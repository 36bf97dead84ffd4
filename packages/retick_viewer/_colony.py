"""A colony as a subject: capsules, walls and signals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick_replay._state import keys
from retick_runner._cell_colours import cell_colours, is_legacy
from retick_runner._colony_columns import TYPE_COUNT, Colony
from retick_viewer._shapes import Bodies, Floats, Ids, Menu, Shape, Values, Volume, categories
from retick_viewer._walls import outlines

LINEAGE, GENERATION, OWN_COLOUR = "lineage", "generation", "color"

_MOST_CHANNELS = 4096
_FEW_FAMILIES = 8
_UNSET = (0.5, 0.5, 0.5)  # CellModeller's default colour
_NO_OWN_COLOURS = (
    "only a CellModeller model's controller has those, and a log holds none; draw the model, or "
    "a checkpoint from `retick run --output`"
)


class ColonySubject:
    def __init__(self, colony: Colony) -> None:
        self._colony, self._simulation = colony, colony.simulation
        self._types: set[str] = set()

    def menu(self) -> Menu:
        fields = [name for name in self._colony.cells() if name != "id"]
        species = [name for name in fields if name.startswith("species.")][:_MOST_CHANNELS]
        plain = [name for name in fields if not name.startswith("species.")]
        has_types = bool(self._simulation.column("cell_type").any())
        colours = [*["cell_type"] * has_types, *species, LINEAGE, GENERATION, *plain]
        grids = [f"signal.{name}" for name in self._colony.signal_names[:_MOST_CHANNELS]]
        withheld = {}
        if own := cell_colours(self._simulation.engine):
            is_set = any(_rgb(each) != _UNSET for each in own.values())
            colours.insert(0 if is_set else len(colours), OWN_COLOUR)
        elif is_legacy(self._simulation.engine) and self._simulation.cell_count:
            withheld[OWN_COLOUR] = _NO_OWN_COLOURS
        return Menu({key: key for key in colours}, {key: key for key in grids}, withheld)

    def bodies(self) -> list[Bodies]:
        column = self._simulation.column
        axis = column("direction") * (column("length") / 2)[:, None]
        return [Bodies(Shape.CAPSULE, column("id"), column("position"), axis, column("radius"))]

    def values(self, key: str, ids: Ids) -> Values:
        if key == OWN_COLOUR:
            own = cell_colours(self._simulation.engine)
            return Values(np.array([_rgb(own.get(each)) for each in ids.tolist()]), is_rgb=True)
        if key == LINEAGE:
            found = categories(self._ancestry(ids, self._heads())[0])
            return Values(found.array, [f"from cell {name}" for name in found.names or ()])
        if key == GENERATION:
            return Values(self._ancestry(ids, ids[:0])[1].astype(np.float64))
        array = self._colony.cells()[key]
        return Values(array.astype(np.float64)) if array.dtype.kind == "f" else categories(array)

    def volume(self, key: str) -> Volume:
        signals = self._colony.signals()
        assert signals is not None
        levels = signals.levels[self._colony.signal_names.index(key.removeprefix("signal."))]
        spacing = np.array(signals.spacing)
        return Volume(Values(levels.astype(np.float64)), signals.origin - spacing / 2, spacing)

    def walls(self, low: NDArray[np.float64], high: NDArray[np.float64]) -> Floats:
        constraints = self._simulation.export_state().constraints
        return outlines((shape for _, shape in constraints), low, high)

    def describe(self, identity: int) -> dict[str, str] | None:
        cells = self._colony.cells()
        for slot in np.flatnonzero(cells["id"] == identity):
            parent = self._simulation.lineage_parent(identity)
            fields = {name: str(values[slot]) for name, values in cells.items()}
            return {"cell": fields.pop("id"), "parent": str(parent or "none"), **fields}
        return None

    def totals(self) -> dict[str, float]:
        totals = self._colony.totals()
        self._types |= {name for name in totals if name.startswith(TYPE_COUNT)}
        return totals | dict.fromkeys(sorted(self._types - totals.keys()), 0.0)

    def identify(self, entities: Ids) -> Ids:
        engine = self._simulation.engine
        own = keys(engine, engine._program.types["Cell"])
        return np.asarray(self._simulation.column("id")[np.isin(own, entities)])

    def _heads(self) -> Ids:
        """Cells that start a family, beside the founders: a lone founder's early descendants."""
        children = self._colony.lineage()["id"]
        founders = self._simulation.next_id - 1 - len(children)
        return children[: 2 * (_FEW_FAMILIES - 1) if founders == 1 else 0]

    def _ancestry(self, ids: Ids, heads: Ids) -> tuple[Ids, NDArray[np.int64]]:
        """Each cell's nearest ancestor that is a head or a founder, and the divisions since."""
        lineage = self._colony.lineage()
        known = np.union1d(ids, np.concatenate([lineage["id"], lineage["parent_id"]]))
        is_link = ~np.isin(lineage["id"], heads)
        children, parents = (np.searchsorted(known, each[is_link]) for each in lineage.values())
        above, distance = np.arange(len(known)), np.zeros(len(known), np.int64)
        above[children], distance[children] = parents, 1
        # Each round doubles the reach, so a line of n divisions takes log n of them.
        for _ in range(len(known).bit_length()):
            if not (further := distance[above]).any():
                break
            distance, above = distance + further, above[above]
        rows = np.searchsorted(known, ids)
        return known[above[rows]], distance[rows]


def _rgb(colour: Any) -> tuple[float, float, float]:
    try:
        return float(colour[0]), float(colour[1]), float(colour[2])
    except (TypeError, ValueError, LookupError, OverflowError):
        return np.nan, np.nan, np.nan
