"""What a file says of where it came from."""

import functools
import importlib.metadata
from collections.abc import Mapping

from retick import Engine, RetickError
from retick._arguments import shown
from retick._enum_names import NOTE as ENUMS
from retick._enum_names import enum_notes
from retick._ffi import ffi
from retick._locale import as_text

# The notes that tell of the model, and so pass from a file to the files that descend from it.
ORIGIN_KEYS = (
    "model",
    "model_sha256",
    "parameters",
    "built_hash",
    "overrides",
    "drawing",
    ENUMS,
    "inexact",
    "channels",
    "controller",
    "dt",
)


@functools.cache
def package_version() -> str:
    """Retick's version, or nothing if it runs without having been installed."""
    try:
        return importlib.metadata.version("retick")
    except importlib.metadata.PackageNotFoundError:
        return ""


def origin_in(provenance: Mapping[str, str]) -> dict[str, str]:
    return {key: provenance[key] for key in ORIGIN_KEYS if key in provenance}


class Notes:
    """The `rtk_provenance` of an engine's file, with everything that it points to."""

    def __init__(self, engine: Engine, extra: Mapping[str, str] | None) -> None:
        extra = {} if extra is None else extra
        if not isinstance(extra, Mapping) or not all(
            isinstance(text, str) and "\0" not in text for note in extra.items() for text in note
        ):
            raise RetickError(
                f'provenance is {shown(extra)}; give a dict of strings, such as {{"trial": "7"}}'
            )
        notes = {
            "producer": f"retick {package_version()}".rstrip(),
            "backend": engine.backend,
            "seed": str(engine.config.seed),
            **engine._device_notes(),
            **engine._origin,
            **enum_notes(engine._program.types, engine._origin.get(ENUMS)),
            **extra,
        }
        self._texts = [
            [ffi.new("char[]", as_text(text).encode()) for text in note] for note in notes.items()
        ]
        self._notes = ffi.new("rtk_note[]", self._texts)
        self.struct = ffi.new("rtk_provenance *", (self._notes, len(notes)))
