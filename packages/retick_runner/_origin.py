"""What checkpoints and logs say of the model that built their engine."""

import enum
import json
from collections.abc import Collection, Mapping

import numpy as np

from retick import Config, Engine, RetickError
from retick._ffi import lib
from retick_replay._identity import SETTINGS


def note_origin(
    engine: Engine,
    name: str,
    sha256: str | None,
    parameters: Mapping[str, object],
    overrides: Collection[str],
) -> None:
    if engine.is_shut_down:
        return
    # With the hash, a replay can tell whether a log starts from the state that `build` left.
    origin = {"model": name, "built_hash": f"{engine.state_hash():016x}"}
    if sha256 is not None:
        origin["model_sha256"] = sha256
    if overrides:
        origin["overrides"] = " ".join(overrides)
    try:
        text = json.dumps(parameters, default=_as_json, sort_keys=True)
    except (TypeError, ValueError, RecursionError):
        text = "null"
    origin["parameters"] = text if len(text) <= lib.RTK_MAX_NOTE_SIZE else "null"
    engine._origin = {**engine._origin, **origin}


def _as_json(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic) and value.size <= lib.RTK_MAX_NOTE_SIZE:
        return value.tolist()
    if isinstance(value, enum.Enum):
        return value.value
    raise TypeError


def overridden(own: Config, used: Config) -> list[str]:
    """The settings that a run took from elsewhere than its model. The seed always counts as one."""
    return [
        name for name in SETTINGS if name != "seed" and getattr(own, name) != getattr(used, name)
    ]


def recorded_overrides(config: Config, provenance: Mapping[str, str]) -> dict[str, object]:
    """The settings that a file's run was given, which a run of today's model needs again."""
    names = ["seed", *provenance.get("overrides", "").split()]
    return {name: getattr(config, name) for name in SETTINGS if name in names}


def recorded_parameters(provenance: Mapping[str, str]) -> dict[str, object] | None:
    """The parameters that a file's model was given, or None if they could not be written down."""
    try:
        parameters = json.loads(provenance.get("parameters", "{}"))
    except (ValueError, RecursionError):
        raise RetickError(
            "the parameters in the file's provenance are not JSON; the file is damaged",
            code="malformed_input",
        ) from None
    return parameters if isinstance(parameters, dict) else None


def check_unchanged(
    name: str, parameters: Mapping[str, object] | None, recorded: Mapping[str, object] | None
) -> None:
    """Refuse parameters other than those that the checkpoint `name` records."""
    for key, value in (parameters or {}).items():
        if recorded is not None and (key not in recorded or recorded[key] != value):
            was = f"was {recorded[key]!a:.60}" if key in recorded else "was not given"
            raise RetickError(
                f"the parameter {key!r} {was} when {name} was saved, and a resumed run cannot "
                "change it; leave it out"
            )
