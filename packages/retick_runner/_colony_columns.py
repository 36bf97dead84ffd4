"""A colony as named columns, for the tools that take any model."""

import functools
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick import Engine, RetickError
from retick_colony import ChannelMetadata, Simulation
from retick_colony._simulation import is_colony
from retick_runner._series import Series, lanes

Columns = dict[str, NDArray[Any]]

TYPE_COUNT = "cells.type_"  # and its number

_VECTORS = ("position", "direction")
_SCALARS = ("length", "radius", "growth_rate", "cell_type", "fixed")


@dataclass(frozen=True)
class Signals:
    """`levels` is indexed [signal, x, y, z], and site 0 has its centre at `origin`."""

    levels: NDArray[np.float32]
    origin: tuple[float, ...]
    spacing: tuple[float, ...]


def colony_of(engine: Engine) -> "Colony | None":
    return Colony(engine) if is_colony(engine) else None


@functools.cache
def own_types() -> frozenset[str]:
    """The names of the types in which a colony keeps its state."""
    with Simulation(threads=1).engine as engine:
        return frozenset(engine._program.types) - {"Position2D"}


class Colony:
    """A channel's name is its label, or else its number, and no two of a group are alike."""

    def __init__(self, engine: Engine) -> None:
        self.simulation = simulation = Simulation.from_engine(engine)
        self._labels = ChannelMetadata()
        try:
            noted = json.loads(engine._origin.get("channels", "null"))
            counts = simulation.species_count, simulation.signal_count
            self._labels = ChannelMetadata.from_json(noted, *counts)
        except (RetickError, ValueError, RecursionError):
            pass

    @property
    def species_names(self) -> list[str]:
        return _names(self._labels.species, self.simulation.species_count)

    @property
    def signal_names(self) -> list[str]:
        return _names(self._labels.signals, self.simulation.signal_count)

    def cells(self) -> Columns:
        """In slot order."""
        column = self.simulation.column
        columns = {"id": column("id")}
        for name in _VECTORS:
            columns.update(lanes(name, column(name), 3))
        columns |= {name: column(name) for name in _SCALARS}
        levels = column("species").T
        return columns | {
            f"species.{n}": row for n, row in zip(self.species_names, levels, strict=True)
        }

    def lineage(self) -> Columns:
        """Every cell that was born, in order of id."""
        state = self.simulation.export_state()
        return {"id": state.children, "parent_id": state.parents}

    def contacts(self) -> dict[str, Columns]:
        graphs: dict[str, tuple[Any, str, str, str]] = {
            "contacts": (self.simulation.find_cell_contacts(), "first_id", "second_id", "ordinal"),
            "wall_contacts": (
                self.simulation.find_external_contacts(),
                "id",
                "constraint_id",
                "location",
            ),
        }
        tables = {}
        for name, (graph, first, second, part) in graphs.items():
            records = graph._records
            tables[name] = {
                first: graph._ids[records["first"]],
                second: graph._second_ids[records["second"]],
                part: records["part"].copy(),
                **dict(lanes("point", records["point"].copy(), 3)),
                **dict(lanes("normal", records["normal"].copy(), 3)),
                **{key: records[key].copy() for key in ("separation", "weight")},
            }
        return tables

    def signals(self) -> Signals | None:
        if (spec := self.simulation.signal_grid) is None:
            return None
        return Signals(self.simulation.signal_field(), tuple(spec.origin), tuple(spec.spacing))

    def totals(self) -> dict[str, float]:
        """Counts, and sums over the cells or the sites. A species is summed as an amount."""
        simulation = self.simulation
        length, radius = (simulation.column(name).astype(float) for name in ("length", "radius"))
        volume = np.pi * radius**2 * (length + 2 * radius)
        totals = {"cells": len(length), "length": _sum(length), "volume": _sum(volume)}
        kinds, counts = np.unique(simulation.column("cell_type"), return_counts=True)
        totals |= {f"{TYPE_COUNT}{k}": n for k, n in zip(kinds, counts.tolist(), strict=True)}
        for name, levels in zip(self.species_names, simulation.column("species").T, strict=True):
            totals[f"species.{name}"] = _sum(levels * volume)
        if simulation.has_signal_grid:
            for name, levels in zip(self.signal_names, simulation.signal_field(), strict=True):
                totals[f"signal.{name}"] = _sum(levels)
        return totals


def _sum(values: NDArray[Any]) -> float:
    """In order, since the grouping of `np.sum` depends on the processor."""
    return float(np.cumsum(values, dtype=float)[-1]) if values.size else 0.0


def _names(labels: tuple[str | None, ...] | None, count: int) -> list[str]:
    names: dict[str, None] = {}
    for index, label in enumerate(labels or [None] * count):
        name = label or str(index)
        while name in names:
            name += f" ({index})"
        names[name] = None
    return list(names)


class Census:
    """A colony's totals at each tick at which `take` is called."""

    def __init__(self, colony: Colony) -> None:
        self._colony = colony
        self._rows: dict[str, tuple[list[int], list[float]]] = {}
        self.take()

    def take(self) -> None:
        simulation = self._colony.simulation
        for name, value in {"time": simulation.time, **self._colony.totals()}.items():
            ticks, values = self._rows.setdefault(name, ([], []))
            if ticks[-1:] != [tick := simulation.engine.tick]:
                ticks.append(tick)
                values.append(value)

    def series(self) -> Series:
        return {name: (np.array(t, np.uint64), np.array(v)) for name, (t, v) in self._rows.items()}
