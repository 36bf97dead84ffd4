"""Between a simulation's chemistry and the keys that a JSON checkpoint has for it.

What version 9 cannot hold is written twice: as the nearest thing that it can, and exactly in an
extension, which travels in the controller's payload.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from retick import RetickError
from retick_checkpoint._json_rules import array, check_at, closed, f32, nullable, one_of, u32
from retick_checkpoint._json_text import Fault
from retick_colony._chemistry import Chemistry
from retick_colony._errors import ColonyValueError
from retick_colony._grid import (
    FACES,
    GridBoundary,
    GridBoundaryKind,
    GridRules,
    SignalGridAffineReaction,
    SignalGridSpec,
    SignalGridVelocityField,
    SignalIntegrationKind,
    SignalSolveParameters,
    parts_of,
    rules_of,
    sizes_of,
)
from retick_colony._parts import Part, check
from retick_colony._rates import CoupledRatePlan, RateOp, RatePlan, SpeciesRatePlan
from retick_colony._struct import Struct

Data = dict[str, Any]

_OPERANDS = ("first", "second", "third")
_EXACT = {
    "species_rate_words": Part.SPECIES_RATES,
    "coupled_rate_words": Part.COUPLED_RATES,
    "grid_words": Part.GRID,
    "history_words": Part.HISTORY,
}
_EXTENSION = closed(
    {
        "version": one_of(1),
        **dict.fromkeys(_EXACT, nullable(array(u32))),
        "negative_levels": closed({"indices": array(u32), "values": array(f32)}),
    }
)


def _fields(struct: Struct | None) -> Data | None:
    return struct and {name: getattr(struct, name) for name in struct._fields}  # type: ignore[return-value]


def _fits_json(plan: RatePlan) -> bool:
    return not plan._is_lenient and all(isinstance(row[0], RateOp) for row in plan._listed())


def _plan_to_json(plan: RatePlan, *keys: str) -> Data:
    instructions = [
        dict(zip(_OPERANDS, operands, strict=True), operation=op.name.lower(), value=value)
        for op, *operands, value in plan._listed()
    ]
    return {"instructions": instructions, **{k: getattr(plan, k) for k in ("species_count", *keys)}}


def _spec_to_json(spec: SignalGridSpec) -> Data:
    def boundary(face: GridBoundary) -> Data:
        return {"kind": face.kind.name.lower(), "values": [max(v, 0.0) for v in face.values]}

    return {
        "signal_count": spec.signal_count,
        "shape": list(sizes_of(spec)),
        "origin": list(spec.origin),
        "spacing": list(spec.spacing),
        "diffusion": spec.diffusion,
        "advection": [list(each) for each in spec.advection],
        "boundaries": {face: boundary(getattr(spec, face)) for face in FACES},
        "integration": spec.integration.name.lower(),
        "solver": _fields(spec.solver),
        "reaction": _fields(spec.reaction),
        "obstacles": spec.obstacles,
        "velocity_field": _fields(spec.velocity_field),
    }


def grid_to_json(simulation: Chemistry) -> Data | None:
    """The value of `signal_grid`, in which no level is negative."""
    if (spec := simulation.signal_grid) is None:
        return None
    levels = simulation.signal_field().reshape(-1)
    return {"spec": _spec_to_json(spec), "levels": np.where(levels < 0, 0, levels).tolist()}


def chemistry_to_json(simulation: Chemistry) -> Data:
    """The three keys of version 9, and `extension`, which is None unless they fall short."""
    species, coupled = simulation.species_rate_plan, simulation.coupled_rate_plan
    exact = {Part.HISTORY} if len(simulation._part(Part.HISTORY)) else set()
    if not _fits_json(species):
        exact.add(Part.SPECIES_RATES)
        species = SpeciesRatePlan.zero(simulation.species_count)
    if coupled is not None and not _fits_json(coupled):
        exact.add(Part.COUPLED_RATES)
        coupled = None
    if simulation.has_signal_grid and rules_of(simulation._part(Part.GRID)) != GridRules.NATIVE:
        exact.add(Part.GRID)
    coupled_keys = ("signal_count", "species_outputs", "signal_outputs")
    return {
        "species_rate_plan": _plan_to_json(species, "outputs"),
        "coupled_rate_plan": coupled and _plan_to_json(coupled, *coupled_keys),
        "signal_grid": grid_to_json(simulation),
        "extension": _extension(simulation, exact) if exact else None,
    }


def _extension(simulation: Chemistry, exact: set[Part]) -> Data:
    levels = simulation._part(Part.LEVELS).view(np.float32)
    negative = np.flatnonzero(levels < 0)
    return {
        "version": 1,
        **{k: simulation._part(p).tolist() if p in exact else None for k, p in _EXACT.items()},
        "negative_levels": {"indices": negative.tolist(), "values": levels[negative].tolist()},
    }


@contextlib.contextmanager
def _under(path: str) -> Iterator[None]:
    """Lengthen the path with which a refusal's message begins."""
    try:
        yield
    except ColonyValueError as error:
        raise ColonyValueError(f"{path}.{error.message}") from None


def _plan_from_json(kind: type[RatePlan], data: Data, *outputs: list[int]) -> RatePlan:
    rows = [
        (
            RateOp[each["operation"].upper()],
            each["first"],
            each["second"],
            each["third"],
            each["value"],
        )
        for each in data["instructions"]
    ]
    return kind._from_rows(rows, *outputs)


def _spec_from_json(data: Data) -> SignalGridSpec:
    plain = ("signal_count", "shape", "origin", "spacing", "diffusion", "advection", "obstacles")
    reaction, field = data["reaction"], data["velocity_field"]
    return SignalGridSpec(
        **{key: data[key] for key in plain},
        **{
            face: GridBoundary(kind=GridBoundaryKind[each["kind"].upper()], values=each["values"])
            for face, each in data["boundaries"].items()
        },
        integration=SignalIntegrationKind[data["integration"].upper()],
        solver=SignalSolveParameters(**data["solver"]),
        reaction=reaction and SignalGridAffineReaction(**reaction),
        velocity_field=field and SignalGridVelocityField(**field),
    )


def restore_chemistry(simulation: Chemistry, data: Data, extension: Any = None) -> None:
    """Fill a new simulation. A refusal's message begins with its path below `simulation`."""
    if (grid := data["signal_grid"]) is not None:
        with _under("signal_grid.spec"):
            spec = _spec_from_json(grid["spec"])
            check(parts_of(spec))
        with _under("signal_grid"):
            simulation.configure_signal_grid(spec, np.array(grid["levels"], np.float64))
    with _under("species_rate_plan"):
        given = data["species_rate_plan"]
        plan: Any = _plan_from_json(SpeciesRatePlan, given, given["outputs"], [])
        simulation.set_species_rate_plan(plan)
    if (given := data["coupled_rate_plan"]) is not None:
        with _under("coupled_rate_plan"):
            outputs = given["species_outputs"], given["signal_outputs"]
            plan = _plan_from_json(CoupledRatePlan, given, *outputs)
            simulation.set_coupled_rate_plan(plan)
    if extension is not None:
        _restore_extension(simulation, extension)


def _restore_extension(simulation: Chemistry, extension: Data) -> None:
    check_at("controller.chemistry", _EXTENSION, extension)
    parts = {p: np.array(extension[k], np.uint32) for k, p in _EXACT.items() if extension[k]}
    parts[Part.LEVELS] = levels = simulation._part(Part.LEVELS)
    indices, values = (extension["negative_levels"][key] for key in ("indices", "values"))
    if len(indices) != len(values) or max(indices, default=-1) >= len(levels):
        raise Fault("they are not levels of the grid", ".controller.chemistry.negative_levels")
    levels.view(np.float32)[indices] = values
    try:
        simulation._put(parts)
    except RetickError as error:
        raise Fault(error.message, ".controller.chemistry") from None
