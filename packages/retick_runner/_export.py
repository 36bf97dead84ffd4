"""Writes logs and checkpoints as Parquet or CSV tables and Zarr arrays, in bounded memory."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick import Engine, RetickError
from retick._arguments import whole
from retick._extras import require
from retick._files import FilePath, path_bytes
from retick._program import Stored
from retick._schema import Kind, from_raw
from retick_replay._state import column, keys
from retick_runner._colony_columns import colony_of, own_types
from retick_runner._series import lanes
from retick_runner._stored import chosen_ticks, open_stored, visit

INDEX = "export.json"
GRIDS = "grids.zarr"
VERSION = 1

Columns = Mapping[str, NDArray[Any]]


def export(
    files: FilePath | Sequence[FilePath],
    output: FilePath,
    *,
    start: int | None = None,
    stop: int | None = None,
    every: int = 1,
    contacts: bool = True,
    csv: bool = False,
    overwrite: bool = False,
    progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> dict[str, int]:
    """Write a log, or checkpoints of one model, to a new folder. It appears only when whole.

    Returns how many rows each table has, and how many ticks each grid. `options` are those of
    `retick_checkpoint.load`.
    """
    require("sweep", "pyarrow", "zarr")
    paths = [files] if isinstance(files, str | os.PathLike) else list(files)
    if not paths:
        raise RetickError("there is nothing to export; give a log or checkpoints")
    names = _names(paths)
    every = whole("every", every, 1)
    with _drafted(Path(os.fsdecode(path_bytes(output))), overwrite) as folder:
        sources: list[object] = []
        with ExitStack() as files_open:
            writer = _Writer(folder, csv, files_open)
            for path, name in zip(paths, names, strict=True):
                with ExitStack() as stack:
                    opened = open_stored(path, stack, **options)
                    ticks = chosen_ticks(opened, name, start, stop, every)
                    writer.file = name if len(paths) > 1 else None
                    for done, engine in enumerate(visit(opened, ticks), 1):
                        _write_state(writer, engine, contacts, is_last=done == len(ticks))
                        if progress is not None:
                            progress(len(sources) * len(ticks) + done, len(paths) * len(ticks))
                    span = {"first_tick": ticks[0], "last_tick": ticks[-1], "every": every}
                    sources.append({"file": name, **span, "provenance": engine._origin})
        index = {"format": "retick-export", "version": VERSION, "sources": sources}
        (folder / INDEX).write_text(json.dumps(index | {"rows": writer.rows()}, indent=2) + "\n")
    return writer.rows()


def _names(paths: Sequence[FilePath]) -> list[str]:
    """With their folders only if it takes those to tell them apart."""
    given = [os.fsdecode(path_bytes(path)) for path in paths]
    short = [os.path.basename(path) for path in given]
    return short if len(set(short)) == len(short) else given


@contextmanager
def _drafted(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Give a hidden sibling, which takes the folder's place if the block succeeds."""
    folder = folder.resolve()
    draft = folder.with_name(f".{folder.name[:200]}.{os.urandom(4).hex()}.tmp")
    try:
        if folder.exists() and (names := set(os.listdir(folder))):
            if not overwrite:
                raise RetickError(f"{folder} exists; choose another name, or overwrite it")
            if foreign := sorted(names - _exported_names(folder)):
                raise RetickError(
                    f"{folder} holds {foreign[0]}, which no export wrote; choose a new folder"
                )
        (draft / "new").mkdir(parents=True)
        yield draft / "new"
        if folder.exists():
            folder.rename(draft / "old")
        (draft / "new").rename(folder)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        message = f"cannot write {str(folder)!r}: {reason}; choose another place"
        raise RetickError(message, code="io_error") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _exported_names(folder: Path) -> set[str]:
    try:
        return {
            INDEX,
            *(n.split("/")[0] for n in json.loads((folder / INDEX).read_bytes())["rows"]),
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return set()


class _Writer:
    """Opens each table and grid at its first rows, under a name that is safe as a file's."""

    def __init__(self, folder: Path, csv: bool, stack: ExitStack) -> None:
        self._folder, self._csv, self._stack = folder, csv, stack
        self._open: dict[str, tuple[str, object, Any]] = {}
        self.file: str | None = None

    def rows(self) -> dict[str, int]:
        return {name: output.rows for name, _, output in self._open.values()}

    def table(self, name: str, columns: Columns, **same: object) -> None:
        """Add rows. `same` are leading columns with one value for all of them."""
        from retick_runner._tables import TableFile

        count = len(next(iter(columns.values()))) if columns else 1
        same = same if self.file is None else {"file": self.file, **same}
        leading = {
            key + "_" * (key in columns): np.full(count, value) for key, value in same.items()
        }
        columns = {**leading, **columns}
        form = [(key, values.dtype.kind, values.shape[1:]) for key, values in columns.items()]
        if name not in self._open:
            file = _safe(name, self._stems()) + (".csv" if self._csv else ".parquet")
            self._begin(name, file, form, TableFile(self._folder / file, csv=self._csv))
        self._matching(name, form).add(columns)

    def grid(
        self,
        name: str,
        tick: int,
        fields: Mapping[str, tuple[NDArray[Any], Sequence[str]]],
        attributes: Mapping[str, object],
    ) -> None:
        from retick_runner._arrays import GridFile

        named: dict[str, Any] = {}
        for key, field in fields.items():
            named[_safe(key, {"tick", *map(str.lower, named)})] = field
        form = [(key, values.dtype, values.shape) for key, (values, _) in named.items()]
        if name not in self._open:
            group = _safe(name, self._stems())
            self._begin(
                name, f"{GRIDS}/{group}", form, GridFile(self._folder / GRIDS, group, attributes)
            )
        self._matching(name, form).add(tick, named)

    def _stems(self) -> set[str]:
        return {Path(file).stem.lower() for file, _, _ in self._open.values()}

    def _begin(self, name: str, file: str, form: object, output: Any) -> None:
        self._open[name] = (file, form, output)
        self._stack.callback(output.close)

    def _matching(self, name: str, form: object) -> Any:
        if self._open[name][1] != form:
            raise RetickError(
                f"{name} has other fields in {self.file or 'a later tick'} than before; export "
                "the files of one model together, and the rest apart"
            )
        return self._open[name][2]


def _safe(name: str, taken: set[str]) -> str:
    """Names come from files, and may be anything; some file systems also ignore case."""
    safe = re.sub(r"^__|[^\w-]", "_", name)[:60]
    while safe.lower() in taken:
        safe += "_"
    return safe


def _write_state(writer: _Writer, engine: Engine, contacts: bool, *, is_last: bool) -> None:
    tick, colony = engine.tick, colony_of(engine)
    if colony is not None:
        when = {"tick": tick, "time": colony.simulation.time}
        writer.table("cells", colony.cells(), **when)
        for name, columns in colony.contacts().items() if contacts else ():
            writer.table(name, columns, **when)
        if is_last:
            writer.table("lineage", colony.lineage())
        if signals := colony.signals():
            place = {"origin": signals.origin, "spacing": signals.spacing}
            attributes = {"signals": colony.signal_names, **place}
            levels = (signals.levels, ("signal", "x", "y", "z"))
            writer.grid("signals", tick, {"levels": levels}, attributes)
    for name, stored in sorted(engine._program.types.items()):
        if colony is not None and name in own_types():
            continue
        if stored.kind is Kind.GRID:
            writer.grid(name, tick, dict(_sites(engine, stored)), {"type": name})
        elif stored.kind is Kind.RESOURCE:
            writer.table(name, dict(_columns(engine, stored)), tick=tick)
        elif stored.kind is Kind.COMPONENT and len(ids := keys(engine, stored)):
            fields = dict(_columns(engine, stored))
            writer.table(
                name, {"entity" + "_" * ("entity" in fields): ids.copy(), **fields}, tick=tick
            )


def _columns(engine: Engine, stored: Stored) -> Iterator[tuple[str, NDArray[Any]]]:
    for index, field in enumerate(stored.fields):
        values = from_raw(column(engine, stored, index).copy(), field.scalar)
        yield from lanes(field.name, values, field.width)


def _sites(
    engine: Engine, stored: Stored
) -> Iterator[tuple[str, tuple[NDArray[Any], Sequence[str]]]]:
    shape = engine._program.grid_shape(stored)
    for name, values in _columns(engine, stored):
        axes = [*"xyz"[: len(shape)], *[f"{name}_element"] * (values.ndim > 1)]
        yield name, (values.reshape((*shape, *values.shape[1:]), order="F"), axes)
