"""What an engine holds, as plain data for a report."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from retick import Engine, RetickError, System
from retick._arguments import advice
from retick._program import Stored
from retick._reflect import Kernel
from retick._schema import Kind
from retick_replay._state import SLOT_MASK, column, keys, live_ids, plain, site

Record = dict[str, Any]


def survey_program(engine: Engine) -> Record:
    """The types, each with its number of rows, and the systems in the order that they run."""
    program = engine._program
    types = {
        name: {
            "kind": stored.kind.name.lower(),
            "rows": len(keys(engine, stored)),
            **({"shape": program.grids[name][0]} if name in program.grids else {}),
            "fields": {field.name: field.title for field in stored.fields},
        }
        for name, stored in sorted(program.types.items())
    }
    systems = [
        {
            "name": each.name,
            "kind": "script" if isinstance(each, System) else "host",
            "every": each.every,
            **({"kind": "kernel", "version": each.version} if isinstance(each, Kernel) else {}),
        }
        for each in program.systems
    ]
    return {"types": types, "systems": systems}


def survey_state(
    engine: Engine, types: Collection[str], entities: Sequence[int], limit: int | None
) -> Record:
    """The first `limit` entities, in order of slot, and as many rows of every other type.

    `types` keeps only those, and the entities that have all of the components among them.
    `entities` keeps only those, each given by its id or its slot.
    """
    known = engine._program.types
    for name in types:
        if name not in known:
            raise RetickError(f"there is no type {name!r}; {advice(name, known)}")
    chosen = [known[name] for name in sorted(set(types) or known)]
    components = [stored for stored in chosen if stored.kind is Kind.COMPONENT]
    ids = live_ids(engine)
    if entities:
        wanted = np.array(entities, np.uint64)
        for missing in wanted[~np.isin(wanted, ids) & ~np.isin(wanted, ids & SLOT_MASK)][:1]:
            raise RetickError(f"no entity has the id or slot {missing} at tick {engine.tick}")
        ids = ids[np.isin(ids, wanted) | np.isin(ids & SLOT_MASK, wanted)]
    if types:
        ids = ids if components else ids[:0]
        for stored in components:
            ids = ids[np.isin(ids, keys(engine, stored))]
    shown = ids[np.argsort(ids & SLOT_MASK)[:limit]]
    found: dict[int, Record] = {entity: {} for entity in shown.tolist()}
    for stored in components:
        owners = keys(engine, stored)
        rows = np.flatnonzero(np.isin(owners, shown))
        for entity, values in zip(owners[rows], _values(engine, stored, rows), strict=True):
            found[int(entity)][stored.name] = values
    state: Record = {
        "tick": engine.tick,
        "hash": f"{engine.state_hash():016x}",
        "seed": engine.seed,
        "stopped": engine.stopped,
        "matching_entities": len(ids),
        "entities": [{"id": entity, "components": values} for entity, values in found.items()],
        **{
            f"{kind.name.lower()}s": {} for kind in Kind if kind not in (Kind.COMPONENT, Kind.ARRAY)
        },
    }
    for stored in chosen if types or not entities else ():
        # A grid or an array is too long to list unasked.
        is_long = stored.kind in (Kind.GRID, Kind.ARRAY)
        if stored.kind is not Kind.COMPONENT and (types or not is_long):
            listed = state.setdefault(f"{stored.kind.name.lower()}s", {})
            listed[stored.name] = _rows(engine, stored, limit)
    return state


def _rows(engine: Engine, stored: Stored, limit: int | None) -> Record:
    every_key = keys(engine, stored)
    if stored.kind is Kind.RESOURCE:
        return _values(engine, stored, np.arange(1))[0]
    rows = np.arange(len(every_key[:limit]))
    label = {Kind.GRID: "site", Kind.EVENT: "target", Kind.INPUT: "player"}.get(stored.kind, "row")
    listed = [
        {label: site(engine, stored, key) if label == "site" else key, "values": values}
        for key, values in zip(every_key[rows].tolist(), _values(engine, stored, rows), strict=True)
    ]
    return {"count": len(every_key), "rows": listed}


def _values(engine: Engine, stored: Stored, rows: Any) -> list[Record]:
    columns = {
        field.name: plain(column(engine, stored, index)[rows], field.scalar)
        for index, field in enumerate(stored.fields)
    }
    return [{name: values[row] for name, values in columns.items()} for row in range(len(rows))]
