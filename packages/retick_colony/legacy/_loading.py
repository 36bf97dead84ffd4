"""`sim.loadFromPickle`, and the `pickle` that a model which calls it is given."""

import pickle
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from retick._arguments import shown
from retick_colony._errors import LegacyCompatibilityError
from retick_colony._pickles import MAX_BYTES, colony_in, integer, read_pickle
from retick_colony.legacy._adapter import LegacyModelAdapter, new_attributes
from retick_colony.legacy._cells import owned


def check_trust(is_trusted: bool) -> None:
    if not is_trusted:
        raise LegacyCompatibilityError(
            "the model loads a CellModeller pickle; if you trust where that came from, give "
            "--trust-legacy-pickle, or trust_pickles=True from Python"
        )


def pickle_modules(source: bytes, is_trusted: bool) -> dict[str, ModuleType]:
    """For a model that loads a colony, a `pickle` that builds nothing which a file chooses."""
    if b"FromPickle" not in source:
        return {}

    def loads(data: bytes, **_: object) -> Any:
        check_trust(is_trusted)
        return read_pickle(data)

    def load(file: Any, **_: object) -> Any:
        # CellModeller's own example opens its file as text.
        return loads(getattr(file, "buffer", file).read(MAX_BYTES + 1))

    module = ModuleType("pickle")
    vars(module).update({name: getattr(pickle, name) for name in ("dump", "dumps")})
    vars(module).update(load=load, loads=loads, HIGHEST_PROTOCOL=pickle.HIGHEST_PROTOCOL)
    return {"pickle": module, "cPickle": module}


def load_pickled(adapter: LegacyModelAdapter, data: Any, *, geometry_only: bool) -> None:
    """Replace the cells by a pickle's; and unless `geometry_only`, the levels and the time too."""
    if not (isinstance(data, dict) and isinstance(data.get("cellStates"), dict)):
        raise LegacyCompatibilityError(f"the data is {shown(data)}; give what pickle.load() did")
    simulation, colony = adapter.simulation, colony_in(data, MAX_BYTES)
    cells, count = dict(colony.cells), simulation.species_count
    if geometry_only or not count:
        del cells["species"]
    elif (pickled := cells["species"].shape[1]) != count:
        raise LegacyCompatibilityError(
            f"the pickle's cells have {pickled} species, and the model's {count}; "
            "load it with sim.loadGeometryFromPickle()"
        )
    # CellModeller forgets the speeds, and so loses a step of growth.
    cells["speed"] = cells["growth_rate"] * cells["length"]
    steps = 0 if geometry_only else integer(data.get("stepNum", 0), "stepNum", 0, 2**53)
    ids, lineage = cells["id"].tolist(), colony.lineage
    state = replace(
        simulation.export_state(),
        time=steps * adapter.dt,
        next_id=max([0, *ids, *lineage]) + 1,
        cells=cells,
        children=np.array(list(lineage), np.uint64),
        parents=np.array(list(lineage.values()), np.uint64),
    )
    simulation.import_state(state)
    if simulation.has_signal_grid and "sigGrid" in data and not geometry_only:
        simulation.set_signal_levels(data["sigGrid"])
    taken = {"dir", "ends", "species", *(["signals"] if geometry_only else [])}
    rows = [{**new_attributes(), **vars(data["cellStates"][id])} for id in ids]
    rows = [{name: row[name] for name in row if name not in taken} for row in rows]
    # The pickle may be of another model, so this one's `init` supplies what its cells lack.
    adapter._adopt(rows)
    for cell, row in zip(adapter._by_slot, rows, strict=True):
        adapter._namespace["init"](cell)
        row.update({name: value for name, value in owned(cell).items() if name not in row})
        row.update({"species": cell.species} if geometry_only else {})
    adapter._adopt(rows)
    adapter.completed_steps = steps
