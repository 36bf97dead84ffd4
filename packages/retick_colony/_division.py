"""The usual rule of division: each cell divides at a length drawn for it at birth."""

import numbers
import random
import re
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick._arguments import shown
from retick_checkpoint._json_rules import MAX_F32
from retick_colony._errors import ControllerStateError
from retick_colony._plans import DivisionRequest, Ids
from retick_colony._simulation import Simulation
from retick_colony._steps import ControllerStep, DivisionEvent
from retick_colony._undo import FlatDict
from retick_colony._values import CellInit
from retick_colony._vector import binary32

JITTER = 1e-3


def _is_length(value: Any) -> bool:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_number and bool(0 <= value <= 1.7976931348623157e308)


def capped_founder_length(length: float, target: float) -> float:
    """The largest binary32 number that exceeds neither, so that a founder is not born overdue."""
    if not (_is_length(length) and _is_length(target)):
        raise ControllerStateError(
            f"a founder's length and target are {shown(length)} and {shown(target)}; "
            "give finite numbers from 0 up"
        )
    limit = min(float(length), float(target), MAX_F32)
    nearest = binary32(limit)
    return nearest if nearest <= limit else float(np.nextafter(np.float32(nearest), np.float32(0)))


def jittered(directions: NDArray[Any], draws: NDArray[Any], jitter_z: bool) -> NDArray[np.float32]:
    """Directions, each moved by the `uniform(-JITTER, JITTER)` that three `random()` draws make."""
    offsets = -JITTER + (JITTER - -JITTER) * draws
    if not jitter_z:
        offsets[:, 2] = 0.0
    return (directions.astype(np.float64) + offsets).astype(np.float32)  # type: ignore[no-any-return]


class _Targets(FlatDict):
    """The targets by decimal id, with a copy by slot in which only changed slots are looked up."""

    ids: Ids = np.empty(0, np.uint64)
    lengths: NDArray[np.float64] = np.empty(0)

    def by_slot(self, ids: Ids) -> NDArray[np.float64] | None:
        """None unless there is a target for each cell and for no other."""
        kept = min(len(ids), len(self.ids)) if self.trusted else 0
        stale = np.flatnonzero(np.append(ids[:kept] != self.ids[:kept], np.ones(len(ids) - kept)))
        found = [self.get(str(id)) for id in ids[stale].tolist()]
        if len(self) != len(ids) or None in found:
            return None
        if not self.trusted and not all(map(_is_length, found)):
            bad = next(key for key, value in self.items() if not _is_length(value))
            raise ControllerStateError(
                f"the target length of cell {bad} is {shown(self[bad])}; give a number from 0 up"
            )
        lengths = np.empty(len(ids))
        lengths[:kept], lengths[stale] = self.lengths[:kept], found
        self.ids, self.lengths, self.trusted = ids, lengths, True
        return lengths

    def drop(self, ids: Iterable[int]) -> None:
        keys = [str(id) for id in ids]
        for key in (key for key in keys if key not in self):
            raise ControllerStateError(
                f"cell {key} has no target length; give every founder to initialize()"
            )
        for key in keys:
            dict.pop(self, key, None)

    def add(self, ids: Iterable[int], lengths: Iterable[float]) -> None:
        dict.update(self, zip(map(str, ids), lengths, strict=True))


@dataclass(frozen=True)
class UniformLengthDivision:
    """Divides a cell equally once it is longer than its target, drawn from `minimum` to `maximum`.

    Daughters' directions get a little noise: none if `jitter_z` is None, in x and y if it is False,
    and in z too if it is True. The targets are kept in the controller's state, under `state_key`.
    """

    minimum: float
    maximum: float
    jitter_z: bool | None = None
    state_key: str = "length_division"

    def __post_init__(self) -> None:
        low, high = self.minimum, self.maximum
        if not (_is_length(low) and _is_length(high) and low <= high):
            raise ControllerStateError(
                f"the target lengths run from {shown(low)} to {shown(high)}; "
                "give finite numbers with 0 <= minimum <= maximum"
            )
        object.__setattr__(self, "minimum", float(low))
        object.__setattr__(self, "maximum", float(high))
        if not (self.jitter_z is None or isinstance(self.jitter_z, bool)):
            raise ControllerStateError(
                f"jitter_z is {shown(self.jitter_z)}; give None, False or True"
            )
        key = self.state_key
        if not (isinstance(key, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9._-]{0,127}", key)):
            raise ControllerStateError(
                f"state_key is {shown(key)}; give a letter and then at most 127 letters, digits, "
                "dots, dashes or underscores"
            )

    def initialize(
        self, state: dict[str, Any], rng: random.Random, cell_ids: Iterable[int]
    ) -> None:
        """Draw a target for each cell that is there already."""
        self._check_new(state)
        ids = list(cell_ids)
        if not all(isinstance(id, int | np.integer) and id is not True and id > 0 for id in ids):
            raise ControllerStateError(f"cell_ids is {shown(ids)}; give the ids that add_cell gave")
        if len(set(ids)) != len(ids):
            raise ControllerStateError(f"cell_ids {shown(ids)} repeats an id; give each once")
        state[self.state_key] = {"targets": {str(id): self._draw(rng) for id in ids}}

    def initialize_founders(
        self,
        simulation: Simulation,
        state: dict[str, Any],
        rng: random.Random,
        founders: Iterable[CellInit],
    ) -> tuple[int, ...]:
        """Draw a target for each founder, and add it at no more than that length."""
        self._check_new(state)
        targets = {}
        for founder in map(copy, founders):
            target = self._draw(rng)
            founder.length = capped_founder_length(founder.length, target)
            targets[simulation.add_cell(founder)] = target
        state[self.state_key] = {"targets": {str(id): target for id, target in targets.items()}}
        return tuple(targets)

    def due(self, step: ControllerStep) -> Ids:
        """The ids of the cells that are longer than their targets, in slot order."""
        ids, targets = step.columns.id, self._targets(step.state)
        if (lengths := targets.by_slot(ids)) is None:
            live = set(map(str, ids.tolist()))
            if missing := live - targets.keys():
                fault = f"cell {min(missing)} has no target length; give founders to initialize(), "
                fault += "and on_division=policy.on_division to the controller"
            else:
                fault = f"cell {min(targets.keys() - live)} is gone, but has a target length; "
                fault += "call policy.forget() for the cells that a step removes"
            raise ControllerStateError(fault)
        return ids[step.columns.length > lengths]

    def requests(self, step: ControllerStep) -> tuple[DivisionRequest, ...]:
        """An equal division for each cell that is `due`."""
        return tuple(map(DivisionRequest, self.due(step).tolist()))

    def forget(self, step: ControllerStep, cell_ids: Iterable[int]) -> None:
        """Drop the targets of cells that the step removes. Call it after `requests` or `due`."""
        self._targets(step.state).drop(cell_ids)

    def on_division(self, step: ControllerStep, event: DivisionEvent) -> None:
        """Turn the daughters a little, and draw their targets."""
        targets, rng, daughters = self._targets(step.state), step.rng, (event.first, event.second)
        targets.drop([event.parent.id])
        for cell in daughters if self.jitter_z is not None else ():
            dx, dy, dz = (rng.uniform(-JITTER, JITTER) for _ in range(3))
            x, y, z = cell.direction
            direction = (x + dx, y + dy, z + (dz if self.jitter_z else 0.0))
            step.simulation.set_cell_geometry(cell.id, cell.position, direction, cell.length)
        targets.add((cell.id for cell in daughters), (self._draw(rng) for _ in daughters))

    def _on_divisions(self, step: ControllerStep, parents: Ids, firsts: Ids, seconds: Ids) -> None:
        """What `on_division` would do for each in turn, with the same draws, in one command."""
        targets, draw = self._targets(step.state), step.rng.random
        targets.drop(parents.tolist())
        daughters = np.column_stack((firsts, seconds)).ravel()
        each = 2 if self.jitter_z is None else 8
        draws = np.array([draw() for _ in range(each * len(parents))]).reshape(-1, each)
        if self.jitter_z is not None:
            directions = step.columns.direction[step.simulation.slots(daughters)]
            turned = jittered(directions, draws[:, :6].reshape(-1, 3), self.jitter_z)
            step.simulation.update_cells(daughters, direction=turned)
        lengths = self.minimum + (self.maximum - self.minimum) * draws[:, -2:].ravel()
        targets.add(daughters.tolist(), lengths.tolist())

    def _draw(self, rng: random.Random) -> float:
        return rng.uniform(self.minimum, self.maximum)

    def _check_new(self, state: dict[str, Any]) -> None:
        if self.state_key in state:
            raise ControllerStateError(
                f"the state has {self.state_key!r} already; initialize once, or choose another "
                "state_key"
            )

    def _targets(self, state: dict[str, Any]) -> _Targets:
        entry = state.get(self.state_key)
        if not (isinstance(entry, dict) and isinstance(entry.get("targets"), dict)):
            raise ControllerStateError(
                f"the controller's state has no targets under {self.state_key!r}; call "
                "initialize() or initialize_founders() before making the controller"
            )
        if not isinstance(entry["targets"], _Targets):
            entry["targets"] = _Targets(entry["targets"])
        return entry["targets"]  # type: ignore[no-any-return]
