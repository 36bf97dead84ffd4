"""Controllers: the Python that steers a colony, and whose state is saved with it."""

import random
import re
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar, runtime_checkable

from retick._arguments import MAX_U32, MAX_U64, shown
from retick._floats import pinned
from retick_checkpoint._colony_json import named
from retick_checkpoint._json_rules import (
    MAX_F32,
    Rule,
    any_object,
    check_at,
    closed,
    count,
    nullable,
    one_of,
    string,
    u64,
)
from retick_checkpoint._json_text import Fault, json_copy
from retick_colony._channels import UNNAMED, ChannelMetadata, checked_labels
from retick_colony._division import UniformLengthDivision
from retick_colony._errors import ColonyValueError, ControllerStateError
from retick_colony._mechanics_config import (
    MechanicsConfig,
    YieldingGrowth,
    mechanics_rule,
    yielding_rule,
)
from retick_colony._plans import CheckedPlan, StepPlan, check_plan
from retick_colony._random_state import (
    capture_random_state,
    checked_stream,
    random_state_rule,
    restore_random_state,
)
from retick_colony._results import MechanicsSolveResult
from retick_colony._simulation import Simulation
from retick_colony._steps import ControllerStep, DivisionEvent
from retick_colony._undo import Undo

if TYPE_CHECKING:
    from retick_colony._checkpoints import CheckpointBundle

F = TypeVar("F")
RegulationCallback = Callable[[ControllerStep], StepPlan]
DivisionCallback = Callable[[ControllerStep, DivisionEvent], object]

MODEL_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")
_STANDARD_KIND = "microsimulator-native-controller"
_YIELDING_KIND = "retick-native-controller"


@runtime_checkable
class SimulationController(Protocol):
    """Any object with these members is a controller. It may also have `channel_metadata`."""

    @property
    def simulation(self) -> Simulation: ...

    def step(self, dt: float, /) -> object:
        """Advance by exactly one biological step."""

    def controller_state(self) -> Any:
        """Everything but the simulation that a resume needs, as finite JSON other than None."""


def checked_dt(dt: Any) -> float:
    try:
        if not isinstance(dt, bool) and 0 <= dt <= MAX_F32:
            return float(dt)
    except (TypeError, ValueError):
        pass
    raise ColonyValueError(f"dt is {shown(dt)}; give a finite number from 0 up")


@contextmanager
def one_tick(simulation: Simulation, undo: Callable[[], object]) -> Iterator[None]:
    """Run the block as one tick; or, if it fails, restore the simulation and call `undo`."""
    tick = simulation.engine.tick
    try:
        with pinned(), simulation.transaction():
            yield
    except BaseException:
        # An observer that fails after the tick has ended does not take the tick back.
        if simulation.engine.tick == tick:
            undo()
        raise


def as_one_tick(step: F) -> F:
    """Mark a `step` method that uses `one_tick`, so that a runner adds no transaction."""
    vars(step)["is_one_tick"] = True
    return step


def _whole(name: str, value: Any, lowest: int, highest: int) -> int:
    if isinstance(value, int) and not isinstance(value, bool) and lowest <= value <= highest:
        return value
    raise ControllerStateError(
        f"{name} is {shown(value)}; give an integer from {lowest} to {highest}"
    )


def _check_type(name: str, value: object, kind: type) -> None:
    if not isinstance(value, kind):
        raise ControllerStateError(f"{name} is {shown(value)}; give a {kind.__name__}")


def _state_copy(state: object) -> dict[str, Any]:
    try:
        return json_copy(state)  # type: ignore[no-any-return]
    except Fault as fault:
        raise ControllerStateError(f"state{fault.path}: {fault.reason}") from None


def _check_payload(payload: Any) -> None:
    yields = isinstance(payload, dict) and payload.get("kind") == _YIELDING_KIND
    kind = one_of(_YIELDING_KIND) if yields else named(_STANDARD_KIND)
    any_object(payload)
    check_at("kind", kind, payload.get("kind"))
    rules: dict[str, Rule] = {
        "kind": kind,
        "version": one_of(1),
        "model": closed({"id": string, "version": count}),
        "completed_steps": u64,
        "random": random_state_rule,
        "state": any_object,
        "mechanics": nullable(mechanics_rule),
    }
    closed({**rules, "growth": yielding_rule} if yields else rules)(payload)


class NativeController:
    """The standard controller. A step that fails is undone, with `state` and the random stream.

    A step asks `regulate` for a plan and checks all of it; applies its updates, its divisions (each
    followed by `on_division`) and its removals; and then grows, drifts and relaxes the cells.
    `state` is copied, so fill it first. `growth` makes growth yield to pressure.
    """

    def __init__(
        self,
        simulation: Simulation,
        *,
        model_id: str,
        model_version: int,
        rng: random.Random,
        regulate: RegulationCallback | None = None,
        on_division: DivisionCallback | None = None,
        mechanics: MechanicsConfig | None = None,
        state: Mapping[str, Any] | None = None,
        completed_steps: int = 0,
        channel_metadata: ChannelMetadata = UNNAMED,
        growth: YieldingGrowth | None = None,
    ) -> None:
        _check_type("simulation", simulation, Simulation)
        if not (isinstance(model_id, str) and MODEL_ID.fullmatch(model_id)):
            raise ControllerStateError(
                f"model_id is {shown(model_id)}; give 1 to 128 letters, digits, dots, dashes or "
                "underscores, the first a letter or a digit"
            )
        for name, callback in (("regulate", regulate), ("on_division", on_division)):
            if callback is not None and not callable(callback):
                raise ControllerStateError(f"{name} is {shown(callback)}; give a function or None")
        if growth is not None:
            _check_type("growth", growth, YieldingGrowth)
        if mechanics is not None or growth is not None:
            _check_type("mechanics", mechanics, MechanicsConfig)
        _check_type("state", {} if state is None else state, Mapping)
        self._simulation, self._rng = simulation, checked_stream(rng)
        self._model = {
            "id": model_id,
            "version": _whole("model_version", model_version, 1, MAX_U32),
        }
        self._regulate, self._on_division = regulate, on_division
        self._mechanics, self._growth = mechanics, growth
        self._parameters = (mechanics or MechanicsConfig()).native_parameters()
        self._state = _state_copy(dict(state or {}))
        self._completed_steps = _whole("completed_steps", completed_steps, 0, MAX_U64)
        self._reports: tuple[MechanicsSolveResult, ...] = ()
        self.channel_metadata = checked_labels(channel_metadata).resolved(
            simulation.species_count, simulation.signal_count
        )

    @classmethod
    def from_checkpoint(
        cls,
        checkpoint: "CheckpointBundle",
        *,
        model_id: str,
        model_version: int,
        regulate: RegulationCallback | None = None,
        on_division: DivisionCallback | None = None,
    ) -> Self:
        """Go on from a checkpoint of this model, given its callbacks again."""
        payload: Any = checkpoint.controller
        try:
            check_at("controller", _check_payload, payload)
        except Fault as fault:
            raise ControllerStateError(f"this is not a NativeController's state: {fault}") from None
        if (saved := payload["model"]) != {"id": model_id, "version": model_version}:
            raise ControllerStateError(
                f"the checkpoint is of the model {saved['id']!a:.130} version {saved['version']}, "
                f"which does not match {model_id!r} version {model_version}; give that model"
            )
        mechanics = payload["mechanics"]
        return cls(
            checkpoint.simulation,
            model_id=model_id,
            model_version=model_version,
            rng=restore_random_state(payload["random"]),
            regulate=regulate,
            on_division=on_division,
            mechanics=None if mechanics is None else MechanicsConfig(**mechanics),
            state=payload["state"],
            completed_steps=payload["completed_steps"],
            channel_metadata=checkpoint.channel_metadata,
            growth=YieldingGrowth(**payload["growth"]) if "growth" in payload else None,
        )

    @property
    def simulation(self) -> Simulation:
        return self._simulation

    @property
    def state(self) -> dict[str, Any]:
        """The model's own JSON, live."""
        return self._state

    @property
    def completed_steps(self) -> int:
        return self._completed_steps

    @property
    def last_mechanics_reports(self) -> tuple[MechanicsSolveResult, ...]:
        """One for each pass of the latest step; none where growth yields."""
        return self._reports

    def controller_state(self) -> dict[str, Any]:
        payload = {
            "kind": _YIELDING_KIND if self._growth else _STANDARD_KIND,
            "version": 1,
            "model": dict(self._model),
            "completed_steps": self._completed_steps,
            "random": capture_random_state(self._rng),
            "state": _state_copy(self._state),
            "mechanics": self._mechanics.to_json() if self._mechanics else None,
        }
        return {**payload, "growth": asdict(self._growth)} if self._growth else payload

    @as_one_tick
    def step(self, dt: float) -> None:
        """Advance by one biological step, which is one tick of the engine."""
        dt = checked_dt(dt)
        _whole("completed_steps", self._completed_steps + 1, 0, MAX_U64)
        state, stream = Undo(self._state), self._rng.getstate()
        counted = self._completed_steps, self._reports

        def undo() -> None:
            state.restore()
            self._rng.setstate(stream)
            self._completed_steps, self._reports = counted

        with one_tick(self._simulation, undo):
            if self._regulate is not None:
                step = self._new_step(dt)
                step.columns._read_all()
                self._apply(check_plan(self._regulate(step), self._simulation), dt)
            self._reports = self._advance(dt)
            self._completed_steps += 1

    def _new_step(self, dt: float) -> ControllerStep:
        simulation = self._simulation
        return ControllerStep(
            simulation, None, self._completed_steps, simulation.time, self._rng, self._state, dt
        )

    def _apply(self, plan: CheckedPlan, dt: float) -> None:
        for ids, fields in plan.updates:
            self._simulation.update_cells(ids, **fields)
        if len(plan.parents):
            self._divide(plan, dt)
        if len(plan.removals):
            self._simulation.remove_cells(plan.removals)

    def _divide(self, plan: CheckedPlan, dt: float) -> None:
        simulation = self._simulation
        callback: Any = self._on_division
        is_standard = getattr(callback, "__func__", None) is UniformLengthDivision.on_division
        if callback is None or (is_standard and type(self._rng) is random.Random):
            daughters = simulation.divide_cells(plan.parents, plan.fractions)
            if callback is not None:
                callback.__self__._on_divisions(self._new_step(dt), plan.parents, *daughters)
            return
        for id, fraction in zip(plan.parents.tolist(), plan.fractions.tolist(), strict=True):
            parent = simulation.cell(id)
            first, second = map(simulation.cell, simulation.divide(id, fraction))
            step = self._new_step(dt)
            callback(step, DivisionEvent(parent, first, second))
            # Copying the colony at each division would be quadratic, so only a kept view does it.
            columns = weakref.ref(step.columns)
            del step
            if (kept := columns()) is not None:
                kept._read_all()

    def _advance(self, dt: float) -> tuple[MechanicsSolveResult, ...]:
        simulation, mechanics = self._simulation, self._mechanics
        solver, contacts, integration, constraints = self._parameters
        if self._growth is None:
            simulation.step(dt)
        else:
            simulation.step_yielding(
                dt,
                self._growth.max_substeps,
                mechanics_parameters=solver,
                contact_parameters=contacts,
                integration_parameters=integration,
                constraint_parameters=constraints,
            )
        if mechanics is None or not simulation.cell_count:
            return ()
        if mechanics.flow_drift:
            simulation.apply_flow_drift(dt, integration)
        passes = 0 if self._growth else mechanics.passes
        return tuple(simulation.relax_cell_mechanics(*self._parameters) for _ in range(passes))
