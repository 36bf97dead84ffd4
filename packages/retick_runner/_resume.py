"""From a checkpoint to a run."""

import os
from collections.abc import Mapping
from typing import Any

import retick_checkpoint
from retick import Config, RetickError
from retick._errors import printable
from retick_checkpoint._checkpoints import read_attachment
from retick_checkpoint._colony_json import is_json
from retick_colony._simulation import is_colony
from retick_replay._identity import SETTINGS
from retick_runner._colony_resume import resume_colony
from retick_runner._models import ModelSource, build_run, open_model
from retick_runner._origin import check_unchanged, recorded_parameters
from retick_runner._runs import Run


def resume(
    checkpoint: str | os.PathLike[str],
    model: ModelSource | None = None,
    *,
    parameters: Mapping[str, object] | None = None,
    backend: str = "auto",
    threads: int | None = None,
    isa: str | None = None,
    memory_limit: int | None = None,
) -> Any:
    """Load a checkpoint, as `start_from` does, and return the engine, simulation or controller."""
    options: dict[str, Any] = {"backend": backend, "threads": threads, "isa": isa}
    run = start_from(checkpoint, model, parameters=parameters, memory_limit=memory_limit, **options)
    return run.model


def start_from(
    checkpoint: str | os.PathLike[str],
    model: ModelSource | None = None,
    *,
    parameters: Mapping[str, object] | None = None,
    backend: str = "auto",
    threads: int | None = None,
    isa: str | None = None,
    memory_limit: int | None = None,
    dt: float | None = None,
    legacy: bool = False,
    trust_pickles: bool = False,
) -> Run:
    """Load a checkpoint to run on from. Host systems or a controller need the `model`.

    None of the model runs unless its file's SHA-256 is the recorded one. It is built with the
    recorded settings and parameters; give `parameters` only if JSON could not hold them. A colony
    keeps its recorded `dt` unless another is given.
    """
    name = os.fspath(checkpoint)
    options: dict[str, Any] = {"backend": backend, "threads": threads, "isa": isa}
    colony = {"dt": dt, "legacy": legacy, "trust_pickles": trust_pickles, **options}
    colony |= {"parameters": parameters, "memory_limit": memory_limit}
    if is_json(name):
        return resume_colony(name, model, None, **colony)
    saved = retick_checkpoint.describe(checkpoint, memory_limit=memory_limit)
    if saved.kind == "log":
        raise RetickError(
            f"{name} is a log, not a checkpoint; make one with "
            "`retick replay LOG --to TICK --output FILE.rtk`"
        )
    if read_attachment(name):
        return resume_colony(name, model, saved.config, **colony)
    recorded = recorded_parameters(saved.provenance)
    check_unchanged(name, parameters, recorded)
    if model is None:
        if saved.host_systems:
            was = printable(saved.provenance.get("model", "unknown"))[:80]
            raise RetickError(
                f"{name} has host systems, whose code no file holds; give the model that it was "
                f"saved from ({was}) with --model"
            )
        engine = retick_checkpoint.load(checkpoint, memory_limit=memory_limit, **options)
        if not is_colony(engine):
            return Run(engine, engine)
        engine.shutdown()
        return resume_colony(name, None, saved.config, **colony)
    if "controller" in saved.provenance:
        raise RetickError(
            f"{name} was saved without its controller, as a replay saves, so no model can resume "
            "it; resume a checkpoint that `retick run` wrote"
        )
    if "model_sha256" not in saved.provenance:
        fix = "use retick_checkpoint.restore()" if saved.host_systems else "leave the model out"
        raise RetickError(f"{name} was not saved from a model's file, so it has no digest; {fix}")
    opened = open_model(model, sha256=saved.provenance["model_sha256"])
    config = with_settings_of(saved.config, opened.config)
    given = parameters if recorded is None else recorded
    run = build_run(opened, config, parameters=given, dt=dt, **options)
    try:
        retick_checkpoint.restore(run.engine, checkpoint, memory_limit=memory_limit)
    except RetickError:
        run.engine.shutdown()
        raise
    return run


def with_settings_of(recorded: Config, base: Config) -> Config:
    """`base`, with the settings that affect results taken from `recorded`."""
    return base.merge(**{name: getattr(recorded, name) for name in SETTINGS})
