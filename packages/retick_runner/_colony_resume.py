"""From a colony's checkpoint to a run."""

import hashlib
import os
from collections.abc import Mapping
from typing import Any

from retick import Config
from retick._errors import printable
from retick._locale import as_text
from retick._log import emit
from retick_checkpoint._json_rules import MAX_F32
from retick_colony import BatchError, ModelContext
from retick_colony._checkpoints import SavedColony
from retick_colony._models import check_model, recorded_model
from retick_runner._colonies import ColonyRun
from retick_runner._models import ModelSource, colony_run, open_model, run_model
from retick_runner._origin import check_unchanged


def resume_colony(
    path: str,
    model: ModelSource | None,
    config: Config | None,
    *,
    parameters: Mapping[str, object] | None,
    dt: float | None,
    memory_limit: int | None,
    legacy: bool,
    trust_pickles: bool,
    **options: Any,
) -> ColonyRun:
    """`config` has the settings of a `.rtk` file. A JSON file has none but the seed."""
    saved = SavedColony(path, memory_limit=memory_limit)
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    origin = {"resume": {"path": as_text(os.path.abspath(path)), "sha256": digest}}
    dt = _recorded_dt(saved.provenance) if dt is None else dt
    if model is None:
        check_unchanged(path, parameters, {})
        run = _without_model(path, saved, ModelContext(config=config, **options))
        run.dt = dt
    else:
        sha256, seed, recorded = recorded_model(saved.provenance)
        check_unchanged(path, parameters, recorded)
        opened = open_model(model, sha256=sha256, legacy=legacy, trust_pickles=trust_pickles)
        context = ModelContext(
            seed=seed, parameters=recorded, config=config or opened.config, dt=dt, **options
        )
        bundle = saved.bundle(context)
        resumed = run_model(opened, context, bundle)
        check_model(opened.name, resumed, context, bundle)
        run = colony_run(opened, resumed, context)
        notes = {"model": os.path.basename(opened.name), "model_sha256": sha256}
        # No log that starts here starts from what `build` gives.
        run.engine._origin = {**run.engine._origin, **notes, "built_hash": "resumed"}
    run.provenance |= origin
    return run


def _recorded_dt(provenance: Mapping[str, Any]) -> float | None:
    run = provenance.get("run")
    dt = run.get("dt") if isinstance(run, dict) else None
    return dt if isinstance(dt, float) and 0 <= dt <= MAX_F32 else None


def _without_model(path: str, saved: SavedColony, context: ModelContext) -> ColonyRun:
    bundle = saved.bundle(context)
    if saved.controller is not None or bundle.channel_metadata._has_labels:
        model = saved.provenance.get("model")
        was = model.get("path") if isinstance(model, dict) else None
        held = "channel labels, which" if saved.controller is None else "a controller, whose code"
        raise BatchError(
            f"{path} has {held} only its model can restore; give the model that it was saved from "
            f"({printable(str(was or 'unknown'))[-200:]}) with --model"
        )
    if "controller" in bundle.simulation.engine._origin:
        message = "the checkpoint was saved without its controller, so cells will only grow"
        emit("warn", "colony", "controller_absent", message)
    run = ColonyRun(bundle.simulation, path, {})
    run._can_resume = True
    return run
