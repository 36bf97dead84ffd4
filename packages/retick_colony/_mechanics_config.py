"""How a controller schedules growth and mechanics."""

import numbers
from dataclasses import asdict, dataclass, fields
from typing import Any

from retick._arguments import MAX_U32
from retick_checkpoint._json_rules import (
    Rule,
    boolean,
    check_at,
    closed,
    count,
    integer,
    not_negative,
    positive,
    u32,
    wrong,
)
from retick_checkpoint._json_text import Fault, json_copy
from retick_colony._errors import ControllerStateError
from retick_colony._values import (
    ConstraintContactParameters,
    ContactParameters,
    MechanicsIntegrationParameters,
    MechanicsParameters,
)

NativeParameters = tuple[
    MechanicsParameters,
    ContactParameters,
    MechanicsIntegrationParameters,
    ConstraintContactParameters,
]


def _sine(value: Any) -> None:
    not_negative(value)
    if value > 1:
        raise wrong(value, "from 0 to 1")


_MECHANICS: dict[str, Rule] = {
    "passes": count,
    "mu_a": positive,
    "gamma": positive,
    "residual_rms_tolerance": not_negative,
    "max_iterations": u32,
    "contact_activation_margin": not_negative,
    "contact_parallel_sine_threshold": _sine,
    "contact_degeneracy_epsilon": positive,
    "max_rotation_radians": not_negative,
    "require_convergence": boolean,
    "constraint_activation_margin": not_negative,
    "constraint_degeneracy_epsilon": positive,
    "flow_drift": boolean,
}
_YIELDING: dict[str, Rule] = {"max_substeps": integer(2, MAX_U32)}
yielding_rule = closed(_YIELDING)


def mechanics_rule(value: Any) -> None:
    """Older payloads have no `flow_drift`."""
    closed(_MECHANICS)({"flow_drift": False, **value} if isinstance(value, dict) else value)


def _check_fields(config: Any, rules: dict[str, Rule]) -> None:
    for name in (field.name for field in fields(config)):
        value = getattr(config, name)
        try:
            if isinstance(value, numbers.Number) or hasattr(value, "dtype"):
                object.__setattr__(config, name, value := json_copy(value))
            rules[name](value)
        except Fault as fault:
            raise ControllerStateError(f"{type(config).__name__}.{name}: {fault.reason}") from None


@dataclass(frozen=True)
class MechanicsConfig:
    """Each step ends with flow drift, if that is on, and then exactly `passes` relaxations."""

    passes: int = 1
    mu_a: float = 1.0
    gamma: float = 10.0
    residual_rms_tolerance: float = 5e-3
    max_iterations: int = 0
    contact_activation_margin: float = 0.01
    contact_parallel_sine_threshold: float = 0.1
    contact_degeneracy_epsilon: float = 1e-6
    max_rotation_radians: float = 0.0872664626
    require_convergence: bool = True
    constraint_activation_margin: float = 0.0
    constraint_degeneracy_epsilon: float = 1e-6
    flow_drift: bool = False

    def __post_init__(self) -> None:
        _check_fields(self, _MECHANICS)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, value: Any) -> "MechanicsConfig":
        try:
            check_at("mechanics", mechanics_rule, value)
        except Fault as fault:
            raise ControllerStateError(str(fault)) from None
        return cls(**value)

    def native_parameters(self) -> NativeParameters:
        """The four arguments of `Simulation.relax_cell_mechanics`."""
        return (
            MechanicsParameters(
                mu_a=self.mu_a,
                gamma=self.gamma,
                residual_rms_tolerance=self.residual_rms_tolerance,
                max_iterations=self.max_iterations,
            ),
            ContactParameters(
                activation_margin=self.contact_activation_margin,
                parallel_sine_threshold=self.contact_parallel_sine_threshold,
                degeneracy_epsilon=self.contact_degeneracy_epsilon,
            ),
            MechanicsIntegrationParameters(
                max_rotation_radians=self.max_rotation_radians,
                require_convergence=self.require_convergence,
            ),
            ConstraintContactParameters(
                activation_margin=self.constraint_activation_margin,
                degeneracy_epsilon=self.constraint_degeneracy_epsilon,
            ),
        )


@dataclass(frozen=True)
class YieldingGrowth:
    """Growth that slows under pressure, as CellModeller's does.

    Growth and mechanics are then solved together, up to `max_substeps` - 1 times a step, until no
    new contact appears. That takes the place of `MechanicsConfig.passes`.
    """

    max_substeps: int = 8

    def __post_init__(self) -> None:
        _check_fields(self, _YIELDING)
