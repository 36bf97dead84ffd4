"""The one-way import of a CellModeller pickle."""

import hashlib
import math
import numbers
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from retick import RetickError
from retick._arguments import shown
from retick._errors import printable
from retick._files import FilePath
from retick._locale import as_text
from retick._reading import without_name
from retick_colony._pickles import colony_in, integer, read_bytes, read_root
from retick_colony._simulation import Simulation
from retick_colony._state import ColonyState
from retick_colony._unpickle import LegacyPickleError

LIMITATIONS = (
    "the model's code, its random state and its own attributes of cells are not imported",
    "species keep their levels but have no rates, and the signal grid is not imported",
    "a pickle holds no walls or mechanics settings, so the run cannot be continued exactly",
)


@dataclass(frozen=True)
class LegacyPickleImport:
    """An imported colony. Give `provenance` to `save_checkpoint` with it."""

    simulation: Simulation
    provenance: dict[str, Any]
    dropped_cell_fields: tuple[str, ...]


def import_legacy_pickle(
    path: FilePath,
    *,
    time: float | None = None,
    dt: float | None = None,
    trusted: bool = False,
    native_state_only: bool = False,
) -> LegacyPickleImport:
    """Make a simulation of the cells, species and lineage in a CellModeller pickle.

    Both flags must be true. Give the colony's `time`, or the run's `dt`, which makes it `stepNum`
    times that. Nothing in the file is imported or run.
    """
    if trusted is not True:
        raise LegacyPickleError("a pickle is read only if you trust its source; pass trusted=True")
    if native_state_only is not True:
        raise LegacyPickleError(
            "only geometry, species and lineage can be imported; pass native_state_only=True to "
            "accept that"
        )
    if (time is None) == (dt is None):
        raise LegacyPickleError("give exactly one of time and dt")
    name, given = ("dt", dt) if time is None else ("time", time)
    if isinstance(given, bool) or not isinstance(given, numbers.Real) or not 0 <= given < math.inf:
        raise LegacyPickleError(f"{name} is {shown(given)}; give a finite number of at least 0")
    try:
        return _imported(path, float(given), is_dt=time is None)
    except RetickError as error:
        cause = without_name(error, path)
        raise LegacyPickleError(f"{printable(str(path))}: {cause}", code=error.code) from None


def _imported(path: FilePath, span: float, *, is_dt: bool) -> LegacyPickleImport:
    data = read_bytes(path)
    root, form = read_root(data)
    step = None if root.get("stepNum") is None else integer(root["stepNum"], "stepNum", 0, 2**53)
    if is_dt and step is None:
        raise LegacyPickleError("it has no stepNum to multiply dt by; give the time instead")
    colony = colony_in(root, len(data))
    simulation = Simulation(species_count=colony.cells["species"].shape[1])
    simulation.import_state(
        ColonyState(
            time=span * step if is_dt and step is not None else span,
            next_id=max([0, *colony.cells["id"].tolist(), *colony.lineage]) + 1,
            next_constraint_id=1,
            cells=colony.cells,
            children=np.array(list(colony.lineage), np.uint64),
            parents=np.array(list(colony.lineage.values()), np.uint64),
            constraints=(),
        )
    )
    name, source = root.get("moduleName"), root.get("moduleStr")
    source = source.encode(errors="surrogatepass") if isinstance(source, str) else source
    provenance = {
        "path": printable(as_text(os.path.abspath(path))),
        "sha256": hashlib.sha256(data).hexdigest(),
        "legacy_format": form,
        "step_number": step,
        "time_basis": "step-number-times-dt" if is_dt else "explicit-time",
        "module_name": printable(name[:200]) if isinstance(name, str) else None,
        "module_source_sha256": (
            hashlib.sha256(source).hexdigest() if isinstance(source, bytes) else None
        ),
        "migration_mode": "geometry-species",
        "dropped_cell_fields": list(colony.dropped_fields),
        "limitations": list(LIMITATIONS),
    }
    return LegacyPickleImport(simulation, {"legacy_pickle": provenance}, colony.dropped_fields)
