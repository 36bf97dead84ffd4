"""Grids over time, written a few ticks at a time as Zarr."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

_CHUNK_BYTES = 1 << 22
_CHUNK_FRAMES = 1024
_CHUNK_SIDE = 512
_METADATA = "zarr.json"


class GridFile:
    """One group of a store: an array for each field, over the ticks in the array `tick`."""

    def __init__(self, store: Path, name: str, attributes: Mapping[str, object]) -> None:
        # Zarr writes on threads of its own, which go on after an interrupt or an error has ended
        # the wait for them, and would remake a folder that was cleared away. So it gets no files.
        self._store, self._encoded = store, dict[str, Any]()
        self._group = zarr.open_group(self._encoded).create_group(name, attributes=attributes)
        self._arrays: dict[str, tuple[Any, list[NDArray[Any]]]] = {}
        self.rows = 0

    def add(self, tick: int, fields: Mapping[str, tuple[NDArray[Any], Sequence[str]]]) -> None:
        """Each field comes with the names of its axes. The arrays must not change afterwards."""
        self.rows += 1
        for name, (values, axes) in {"tick": (np.array(tick, np.int64), ()), **fields}.items():
            if name not in self._arrays:
                frames = max(1, min(_CHUNK_BYTES // max(values.nbytes, 1), _CHUNK_FRAMES))
                created = self._group.create_array(
                    name,
                    shape=(0, *values.shape),
                    chunks=(frames, *(min(side, _CHUNK_SIDE) for side in values.shape)),
                    dtype=values.dtype,
                    dimension_names=("tick", *axes),
                )
                self._arrays[name] = (created, [])
            array, held = self._arrays[name]
            held.append(values)
            if len(held) == array.chunks[0]:
                self._flush(name)

    def close(self) -> None:
        for name in self._arrays:
            self._flush(name)
        self._write(list(self._encoded))

    def _flush(self, name: str) -> None:
        array, held = self._arrays[name]
        if held:
            array.append(np.stack(held))
            held.clear()
        self._write([key for key in self._encoded if not key.endswith(_METADATA)])

    def _write(self, keys: list[str]) -> None:
        for key in keys:
            (self._store / key).parent.mkdir(parents=True, exist_ok=True)
            (self._store / key).write_bytes(self._encoded.pop(key).to_bytes())
