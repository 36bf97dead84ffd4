"""A colony's model: what `build` and `resume` may return, and what a resume must agree with."""

import inspect
import os
from collections.abc import Mapping
from types import ModuleType
from typing import Any, TypeAlias

from retick import RetickError
from retick._arguments import shown
from retick._files import FilePath
from retick._locale import as_text
from retick._model_errors import model_code
from retick._model_files import checked_digest, importing_beside, read_model, run_file
from retick_checkpoint._json_rules import any_object, check_at, string, u64
from retick_checkpoint._json_text import Fault, canonical, json_copy
from retick_colony._aliases import mentions_successor, successor_aliases
from retick_colony._channels import UNNAMED, ChannelMetadata, checked_labels
from retick_colony._checkpoints import CheckpointBundle
from retick_colony._context import ModelContext
from retick_colony._controller import SimulationController
from retick_colony._errors import BatchError
from retick_colony._simulation import Simulation

RunnableModel: TypeAlias = Simulation | SimulationController


def is_runnable(model: object) -> bool:
    return isinstance(model, Simulation | SimulationController)


def native_simulation(model: object) -> Simulation:
    """The simulation that a model is, or that it controls."""
    simulation = model.simulation if isinstance(model, SimulationController) else model
    if not isinstance(simulation, Simulation):
        raise BatchError(
            f"the model is {shown(simulation)}; give a Simulation, or a controller: an object "
            "with one as `simulation`, and the methods step(dt) and controller_state()"
        )
    return simulation


def controller_state(model: RunnableModel) -> Any:
    if isinstance(model, Simulation):
        return None
    if (state := model.controller_state()) is None:
        raise BatchError(
            "controller_state() returned None, which marks a checkpoint without a controller; "
            "return non-null JSON, even if only {}"
        )
    return state


def labels_of(model: RunnableModel) -> ChannelMetadata:
    simulation = native_simulation(model)
    metadata = checked_labels(getattr(model, "channel_metadata", UNNAMED))
    return metadata.resolved(simulation.species_count, simulation.signal_count)


def run_model_file(file: str, source: bytes) -> ModuleType:
    """Run a model's module, which may import MicroSimulator by either name."""
    aliases = successor_aliases()
    with aliases.installed():
        return run_file(file, source, aliases.namespace() if mentions_successor(source) else {})


def model_provenance(file: str | None, sha256: str | None, context: ModelContext) -> dict[str, Any]:
    try:
        parameters = json_copy(context._parameters)
    except Fault:
        parameters = None
    path = file and as_text(file)
    return {"path": path, "sha256": sha256, "seed": context.seed, "parameters": parameters}


def recorded_model(provenance: Mapping[str, Any]) -> tuple[str, int, dict[str, Any]]:
    """The digest, seed and parameters of the model that a checkpoint was saved from."""
    recorded = provenance.get("model")
    if recorded is None and "legacy_pickle" in provenance:
        raise BatchError(
            "the checkpoint was imported from a pickle, so it holds no model's state; to grow its "
            "cells with a CellModeller model, call sim.loadFromPickle() in setup() and give "
            "--trust-legacy-pickle"
        )
    if recorded is None:
        raise BatchError(
            "the checkpoint records no model, as one saved from a log or by a host does not, so no "
            "controller can be resumed from it; resume one that `retick run --output` or "
            "--checkpoint-every wrote, or leave the model out to let its cells only grow"
        )
    try:
        any_object(recorded)
        for key, rule in (("sha256", string), ("seed", u64), ("parameters", any_object)):
            check_at(key, rule, recorded.get(key))
    except Fault as fault:
        raise BatchError(
            f"$.provenance.model{fault.path}: {fault.reason}; a model can resume only a checkpoint "
            "that records its file, seed and parameters, as `retick run` does"
        ) from None
    return recorded["sha256"], recorded["seed"], recorded["parameters"]


def check_resume_context(provenance: Mapping[str, Any], context: ModelContext) -> str:
    """Refuse a context that is not the recorded one, and give the digest of the recorded model."""
    sha256, seed, parameters = recorded_model(provenance)
    if context.seed != seed:
        raise BatchError(f"the seed is {context.seed}, but the checkpoint's is {seed}; use that")
    if canonical(model_provenance(None, None, context)["parameters"]) != canonical(parameters):
        raise BatchError(
            f"the parameters are {shown(context._parameters)}, but the checkpoint's are "
            f"{parameters!a:.200}; use those"
        )
    return sha256


def check_model(
    name: str, model: object, context: ModelContext, checkpoint: CheckpointBundle | None
) -> Simulation:
    """Check what `build` returned, or with a `checkpoint`, what `resume` did."""
    function = "build()" if checkpoint is None else "resume()"
    try:
        simulation, metadata = native_simulation(model), labels_of(model)  # type: ignore[arg-type]
    except RetickError as error:
        raise BatchError(f"{name}: after {function}, {error}") from None
    info = simulation.backend_info
    if (info.kind, info.device_index) != (context.backend, context.device_index):
        raise BatchError(
            f"{name}: {function} made its colony on the back end {info.kind.name.lower()}:"
            f"{info.device_index}, not on {context.backend.name.lower()}:{context.device_index}; "
            "make it with context.simulation()"
        )
    if checkpoint is None:
        return simulation
    if simulation is not checkpoint.simulation:
        raise BatchError(
            f"{name}: resume() returned a model that does not own checkpoint.simulation, so the "
            "saved cells would be lost; build the controller around that very object"
        )
    if checkpoint.controller is not None and model is simulation:
        raise BatchError(
            f"{name}: resume() returned a bare simulation, so the saved controller would be lost; "
            "restore it from checkpoint.controller"
        )
    saved = checkpoint.channel_metadata
    if (saved._has_labels or checkpoint.schema_version >= 9) and metadata != saved.resolved(
        simulation.species_count, simulation.signal_count
    ):
        raise BatchError(
            f"{name}: resume() changed the channel labels; keep checkpoint.channel_metadata"
        )
    return simulation


def call_model(
    name: str,
    functions: Mapping[str, Any],
    context: ModelContext,
    checkpoint: CheckpointBundle | None,
) -> Any:
    """Call the model's `build`, or with a checkpoint its `resume`."""
    wanted, arguments = ("build", ()) if checkpoint is None else ("resume", (checkpoint,))
    signature = "build(context)" if checkpoint is None else "resume(context, checkpoint)"
    if callable(function := functions.get(wanted)):
        try:
            inspect.signature(function, follow_wrapped=False).bind(context, *arguments)
        except TypeError as error:
            raise BatchError(
                f"{wanted}() cannot be called: {error}; write def {signature}"
            ) from None
        with successor_aliases().installed():
            return function(context, *arguments)
    if checkpoint is not None and checkpoint.controller is None:
        return checkpoint.simulation
    raise BatchError(f"the model has no function {wanted}; add def {signature} to {name}")


def build_model(
    path: FilePath,
    context: ModelContext,
    *,
    expected_sha256: str | None = None,
    checkpoint: CheckpointBundle | None = None,
) -> tuple[Any, dict[str, Any]]:
    """Run a model's file, and return what its `build` or `resume` gave, with the provenance.

    None of the file runs unless it has the expected digest and, for a resume, the recorded one.
    """
    name, file = os.fspath(path), os.path.abspath(path)
    try:
        source = read_model(name)
        sha256 = checked_digest(name, source, expected_sha256)
        if checkpoint is not None:
            checked_digest(name, source, check_resume_context(checkpoint.provenance, context))
        with model_code(name, file), importing_beside(file):
            model = call_model(name, vars(run_model_file(file, source)), context, checkpoint)
    except RetickError as error:
        raise BatchError(str(error), code=error.code) from error.__cause__
    check_model(name, model, context, checkpoint)
    return model, {"model": model_provenance(file, sha256, context)}
