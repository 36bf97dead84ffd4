"""Tables that are written a few rows at a time, as Parquet or CSV."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

_GROUP_BYTES = 1 << 23
_GROUP_PARTS = 2048
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def arrow_array(values: NDArray[Any]) -> Any:
    """An array's first axis as rows. Each further axis is a list of fixed length."""
    array = pa.array(np.ascontiguousarray(values).reshape(-1))
    for length in reversed(values.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, length)
    return array


def inert(text: str) -> str:
    """Text that a spreadsheet shows, and does not run as a formula."""
    is_live = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r", "\n"))
    return f"'{text}" if is_live else text


class TableFile:
    """Rows are held until they fill a row group. All parts have the same columns."""

    def __init__(self, path: Path, *, csv: bool) -> None:
        self._path, self._csv = path, csv
        self._parts: list[Mapping[str, NDArray[Any]]] = []
        self._held = self.rows = 0
        self._writer: Any = None
        self._open = ExitStack()

    def add(self, columns: Mapping[str, NDArray[Any]]) -> None:
        """The arrays must not change afterwards."""
        self._parts.append(columns)
        self.rows += len(next(iter(columns.values())))
        self._held += sum(values.nbytes for values in columns.values())
        if self._held >= _GROUP_BYTES or len(self._parts) >= _GROUP_PARTS:
            self._flush()

    def close(self) -> None:
        with self._open:
            self._flush()

    def _flush(self) -> None:
        parts, self._parts, self._held = self._parts, [], 0
        if not parts:
            return
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        columns = _flat(columns) if self._csv else columns
        table = pa.table({name: arrow_array(values) for name, values in columns.items()})
        if self._writer is None:
            self._writer = self._open.enter_context(self._new_writer(table.schema))
        self._writer.write_table(table)

    def _new_writer(self, schema: Any) -> Any:
        # Arrow would take a path for UTF-8, whatever the locale.
        file = self._open.enter_context(self._path.open("wb"))
        if self._csv:
            return pyarrow.csv.CSVWriter(file, schema)
        return pyarrow.parquet.ParquetWriter(
            file, schema, compression="zstd", use_dictionary=["tick"]
        )


def _flat(columns: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    flat = {}
    for name, values in columns.items():
        if values.dtype.kind == "U":
            values = np.array([inert(text) for text in values.tolist()], str)
        if values.ndim == 1:
            flat[inert(name)] = values
        else:
            flat |= {inert(f"{name}[{n}]"): values[:, n] for n in range(values.shape[1])}
    return flat
