"""The controller that runs a CellModeller model's callbacks."""

import copy
import math
import operator
import random
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick._arguments import shown
from retick._floats import pinned
from retick_colony._controller import as_one_tick, checked_dt
from retick_colony._division import jittered
from retick_colony._errors import LegacyCompatibilityError
from retick_colony._legacy_chemistry import CLEulerIntegrator
from retick_colony._simulation import Simulation
from retick_colony._values import CellInit
from retick_colony.legacy import _payload
from retick_colony.legacy._cells import LEVELS, Arrays, LegacyCell, Notes, View, inherited
from retick_colony.legacy._options import Growth, Options
from retick_colony.legacy._streams import Streams
from retick_colony.legacy._warnings import Warnings

DEFAULT_DT = 0.025

_GEOMETRY = {"pos": "position", "dir": "direction", "length": "length", "radius": "radius"}
_ID = operator.attrgetter("id")
_PUSHED = {"growthRate": "growth_rate", "cellType": "cell_type"}


class LegacyModelAdapter:
    """Steps a CellModeller model. `build_legacy_model` and `resume_legacy_model` make one.

    `cells` is the dict that the model's `update` is given, in order of id.
    """

    def __init__(
        self,
        simulation: Simulation,
        namespace: dict[str, Any],
        options: Options,
        streams: Streams,
        warnings: Warnings,
        cells: dict[int, LegacyCell],
    ) -> None:
        self.simulation, self.cells = simulation, cells
        self.dt = DEFAULT_DT
        self.completed_steps = 0
        self._namespace, self._options = namespace, options
        self._streams, self._warnings = streams, warnings
        self._integrator: CLEulerIntegrator | None = None
        self._counts_steps = False  # whether the model reads sim.stepNum
        self._setup_ids: list[int] = []
        self._first_globals: dict[str, Any] = {}
        self._by_slot: list[LegacyCell] = []
        # Every cell at the end of the last step, and then those that have come since.
        self._views: list[View] = []
        self._notes = Notes()
        self._clock = 0.0
        self._failure: str | None = None

    def controller_state(self) -> dict[str, Any]:
        self._refuse_if_failed()
        self._push()
        return _payload.write(self)

    @as_one_tick
    def step(self, dt: float) -> None:
        """Call `update`, divide the flagged cells, grow and relax, and refresh the attributes.

        If it fails, the simulation and the random streams are as they were; but what the model has
        done to its own objects cannot be taken back, so it can then be neither stepped nor saved.
        """
        self.dt = dt = checked_dt(dt)
        self._refuse_if_failed()
        with pinned(), self.simulation.transaction():
            updated, count = False, len(self._by_slot)
            try:
                with self._streams.active():
                    self._namespace["update"](self.cells)
                    updated = True
                    self._set_clock(dt)
                    self._divide_flagged()
                    self._advance(dt)
            except BaseException as error:
                # A model that only calls exit() in `update` has come to a clean end.
                if updated or count != len(self._by_slot) or not isinstance(error, SystemExit):
                    self._failure = f"step {self.completed_steps + 1} failed"
                raise
            self.completed_steps += 1

    def _refuse_if_failed(self) -> None:
        if self._failure:
            raise LegacyCompatibilityError(
                f"{self._failure} after the model had changed its cells; resume from a checkpoint"
            )

    def _add_cell(self, founder: CellInit, attributes: Mapping[str, Any]) -> LegacyCell:
        """Make a cell, let `init` see it, and add it with the length that it then has."""
        simulation, slot = self.simulation, len(self._by_slot)
        geometry = {
            name: np.array([getattr(founder, key)], "f4") for name, key in _GEOMETRY.items()
        }
        view = self._new_view(np.array([simulation.next_id], np.uint64), np.array([slot]), geometry)
        own = {"id": simulation.next_id, "idx": slot, **new_attributes(), **attributes}
        cell = self.cells[simulation.next_id] = LegacyCell(view, 0, own)
        self._by_slot.append(cell)
        self._namespace["init"](cell)
        founder.length = cell.length
        simulation.add_cell(founder)
        added = simulation.cell(cell.id)
        for name, key in _GEOMETRY.items():
            view.arrays[name][0] = getattr(added, key)
        view.forget_geometry()
        vars(cell)["startVol"] = cell.length
        return cell

    def _new_view(self, ids: NDArray[Any], slots: NDArray[Any] | slice, given: Arrays) -> View:
        count, simulation = len(ids), self.simulation
        arrays: Arrays = {
            "id": ids,
            "start": given["pos"],
            "strainRate": np.zeros(count),
            "effGrowth": np.zeros(count),
            "cellAge": np.zeros(count, np.int64),
            "species": np.zeros((count, simulation.species_count), np.float32),
            "signals": np.zeros((count, simulation.signal_count), np.float32),
            **given,
        }
        self._views.append(View(arrays, slots, self._clock, self._notes))
        return self._views[-1]

    def _geometry(self, slots: NDArray[Any] | slice = slice(None)) -> Arrays:
        return {
            name: self.simulation._column("Cell", key, slots) for name, key in _GEOMETRY.items()
        }

    def _adopt(self, rows: list[dict[str, Any]]) -> None:
        """Replace the cells by the simulation's, with these attributes in slot order."""
        simulation, self._views, self._notes = self.simulation, [], Notes()
        ids, given = simulation.column("id"), {"species": simulation.column("species")}
        view = self._new_view(ids, slice(len(ids)), {**self._geometry(), **given})
        self._by_slot = [LegacyCell(view, slot, row) for slot, row in enumerate(rows)]
        view.written -= _GEOMETRY.keys()
        self.cells.clear()
        self.cells.update((cell.id, cell) for cell in sorted(self._by_slot, key=_ID))

    def _set_clock(self, dt: float) -> None:
        yields = self._options.growth is Growth.YIELDING
        self._clock = self.completed_steps * dt if yields else self.simulation.time
        for view in self._views:
            view.set_clock(self._clock)

    def _alive(self, cells: set[LegacyCell]) -> list[LegacyCell]:
        """Those that are not parents or copies, in order of id."""
        find = self.cells.get
        return sorted((cell for cell in cells if find(cell.id) is cell), key=_ID)

    def _divide_flagged(self) -> None:
        if len(self.cells) != len(self._by_slot):
            raise LegacyCompatibilityError(
                "update() added to its dict of cells or deleted from it, which CellModeller cannot "
                "follow either; add cells with sim.addCell(), and stop one with growthRate = 0"
            )
        flagged = [cell for cell in self._alive(self._notes.flagged) if cell.divideFlag]
        if self._options.growth is not Growth.YIELDING:
            # Here the jitter comes from the model's stream, between the draws of its `divide`.
            for parent in flagged:
                self._divide([parent])
        elif flagged:
            self._divide(flagged)

    def _divide(self, parents: list[LegacyCell]) -> None:
        simulation = self.simulation
        fractions = [self._fraction(parent) for parent in parents]
        ids = np.column_stack(simulation.divide_cells([p.id for p in parents], fractions)).ravel()
        slots = simulation.slots(ids)
        self._turn(ids, slots)
        given = self._geometry(slots)
        kept = [name for name in LEVELS if self._views[0].arrays[name].shape[1]]
        for name in ("effGrowth", *kept):
            given[name] = np.array([getattr(parent, name) for parent in parents]).repeat(2, axis=0)
        view = self._new_view(ids, slots, given)
        if self._options.compute_neighbors:
            view.neighbours = [list(parent.neighbours) for parent in parents for _ in range(2)]
        births = iter(zip(ids.tolist(), slots.tolist(), view.length, strict=True))
        divide, past = self._namespace.get("divide"), copy.copy(self._views[0])
        for index, parent in enumerate(parents):
            parent.divideFlag = False
            # The model may keep a parent, which must not come to show another cell.
            parent._view = past if parent._view is self._views[0] else parent._view
            daughters = []
            for row in (2 * index, 2 * index + 1):
                id, slot, length = next(births)
                attributes = inherited(parent)
                attributes.update(id=id, idx=slot, startVol=length)
                self.cells[id] = daughter = LegacyCell(view, row, attributes)
                self._by_slot[slot : slot + 1] = [daughter]
                daughters.append(daughter)
            del self.cells[parent.id]
            if callable(divide):
                divide(parent, *daughters)

    def _fraction(self, parent: LegacyCell) -> float:
        weights: Any = getattr(parent, "asymm", (1, 1))
        try:
            first, second = map(float, weights)
        except (TypeError, ValueError):
            first = second = math.nan
        if first == second > 0:
            return 0.5
        if self._options.growth is Growth.YIELDING:
            self._warnings.once("asymm_ignored", "asymm has no effect, as in CellModeller")
            return 0.5
        if not (0 < first < math.inf and 0 < second < math.inf):
            raise LegacyCompatibilityError(
                f"cell {parent.id} has the asymm {shown(weights)}; give two numbers above 0"
            )
        return first / (first + second)

    def _turn(self, ids: NDArray[Any], slots: NDArray[Any]) -> None:
        options = self._options
        directions = self.simulation._column("Cell", "direction", slots)
        if options.alternate_divisions:
            directions = directions[:, [1, 0, 2]] * np.array([-1, 1, 1], np.float32)
        elif options.division_jitter_z is None:
            return
        else:
            draw = (self._streams.jitter if options.growth is Growth.YIELDING else random).random
            draws = np.array([draw() for _ in range(3 * len(ids))]).reshape(-1, 3)
            directions = jittered(directions, draws, options.division_jitter_z)
        self.simulation.update_cells(ids, direction=directions)

    def _gathered(self, name: str, like: NDArray[Any]) -> NDArray[Any]:
        """An attribute of every cell, by slot, as the model has left it."""
        for view in self._views:
            like[view.slots] = view.latest(name)
        return like

    def _push(self) -> None:
        """Tell the engine what the model has changed of the attributes that it needs."""
        simulation = self.simulation
        if touched := self._alive(self._notes.changed):
            ids = np.array([cell.id for cell in touched], np.uint64)
            slots = simulation.slots(ids)
            for name, key in _PUSHED.items():
                self._send(key, ids, _values_of(touched, name), simulation.column(key)[slots])
        # An array can change and stay the same object.
        self._notes.changed = {cell for cell in touched if type(cell._rate) is np.ndarray}
        if simulation.species_count:
            levels = simulation.column("species")
            wanted = self._gathered("species", levels.copy())
            self._send("species", simulation.column("id"), wanted, levels)

    def _send(self, key: str, ids: NDArray[Any], wanted: NDArray[Any], held: NDArray[Any]) -> None:
        differs = wanted != held
        if len(rows := np.flatnonzero(differs if differs.ndim == 1 else differs.any(axis=1))):
            self.simulation.update_cells(ids[rows], **{key: wanted[rows]})

    def _advance(self, dt: float) -> None:
        simulation, options, count = self.simulation, self._options, len(self._by_slot)
        if any(not view.written.isdisjoint(_GEOMETRY) for view in self._views):
            self._warnings.once(
                "geometry_ignored",
                "setting a cell's pos, dir, length or radius has no effect, as in CellModeller",
            )
        self._push()
        position, length = (simulation.column(key) for key in ("position", "length"))
        ages = self._gathered("cellAge", np.zeros(count, np.int64))
        growths = self._gathered("effGrowth", np.zeros(count))
        if self._integrator is not None and self._integrator.reads_growth:
            self._integrator.set_growth(growths, ages)
        pairs = self._grow(dt)
        given = self._geometry()
        gained = given["length"].astype(np.float64) - length
        given |= {
            "start": position,
            "strainRate": np.divide(gained, length, out=np.zeros(count), where=length != 0),
            "effGrowth": (growths * ages + gained) / (ages + 1),
            "cellAge": ages + 1,
            "species": simulation.column("species"),
        }
        if simulation.has_signal_grid:
            given["signals"] = simulation.cell_signals()
        if options.compute_neighbors and pairs is not None:
            given["pairs"] = pairs
        self._refresh(given)

    def _grow(self, dt: float) -> NDArray[Any] | None:
        simulation, options = self.simulation, self._options
        settings: dict[str, Any] = {
            "mechanics_parameters": options.mechanics_parameters,
            "neighbours": options.compute_neighbors,
        }
        substeps = options.max_substeps if options.mechanics else 0
        if options.growth is Growth.YIELDING:
            ticks = max(1, math.ceil(dt / options.tick_length)) if options.tick_length else 1
            return simulation.step_yielding(dt, substeps, ticks=ticks, **settings).pairs
        simulation.step(dt)
        settings["neighbours"] = False
        simulation.relax_frontier(substeps, extend=options.growth is Growth.EXTENDING, **settings)
        if not options.compute_neighbors:
            return None
        contacts = simulation.find_cell_contacts().contacts
        return np.array([(contact.first_slot, contact.second_slot) for contact in contacts])

    def _refresh(self, given: Arrays) -> None:
        """Keep the first view, to which most cells point already, and move the others to it."""
        views, self._views = self._views, []
        fresh = self._new_view(self.simulation.column("id"), slice(len(self._by_slot)), given)
        if views and isinstance(views[0].slots, slice):
            self._views[0] = views.pop(0)
            self._views[0].__dict__ = vars(fresh)
        for view in views:
            for slot in np.asarray(view.slots).tolist():
                cell = self._by_slot[slot]
                cell._view, cell._row = self._views[0], slot


def _values_of(cells: list[LegacyCell], name: str) -> NDArray[Any]:
    dtype, wanted = (np.int32, "an integer") if name == "cellType" else (np.float32, "a number")
    values = list(map(operator.attrgetter(name), cells))
    if (converted := _as_array(values, dtype)) is not None:
        return converted
    bad = next(n for n, value in enumerate(values) if _as_array([value], dtype) is None)
    raise LegacyCompatibilityError(
        f"cell {cells[bad].id} has the {name} {shown(values[bad])}; give {wanted}"
    )


def _as_array(values: list[Any], dtype: type[np.generic]) -> NDArray[Any] | None:
    try:
        with np.errstate(over="ignore"):
            return np.fromiter(values, dtype, len(values))
    except (TypeError, ValueError, OverflowError):
        return None


def new_attributes() -> dict[str, Any]:
    """What a cell owns before the model has seen it."""
    return {
        "cellType": 0,
        "cellAdh": 0,
        "growthRate": 1.0,
        "color": [0.5, 0.5, 0.5],
        "divideFlag": False,
        "asymm": [1.0, 1.0],
    }
