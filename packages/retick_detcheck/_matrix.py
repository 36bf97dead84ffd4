"""The lists of cells: `quick`, `full`, and those of a TOML file."""

import dataclasses
import itertools
import json
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from retick import RetickError, instruction_sets
from retick._arguments import advice, shown
from retick._toml import read_toml
from retick.native._compilers import candidates
from retick_detcheck._cells import HOST, TARGETS, Cell

Matrix: TypeAlias = str | os.PathLike[str] | Sequence[Cell]

VERSION = 1
_MOST_CELLS = 1024


def cells_of(matrix: Matrix) -> list[Cell]:
    if isinstance(matrix, str):
        return _NAMED[matrix]() if matrix in _NAMED else _read(matrix)
    if isinstance(matrix, os.PathLike):
        return _read(os.fspath(matrix))
    cells: Any = matrix
    if not isinstance(cells, Sequence) or not all(isinstance(each, Cell) for each in cells):
        raise RetickError(f"matrix is {shown(matrix)}; give quick, full, a file or a list of Cell")
    return _distinct(list(cells))


def as_toml(cell: Cell) -> str:
    """A matrix of one cell."""
    ours, usual = dataclasses.asdict(cell), dataclasses.asdict(Cell())
    given = [key for key in ours if ours[key] != usual[key]]
    lines = (f"{key} = {json.dumps(ours[key], ensure_ascii=False)}\n" for key in given)
    return f"version = {VERSION}\n\n[[cell]]\n{''.join(lines)}"


def _installed(*, compiles: bool) -> list[Cell]:
    compiled = [Cell(backend="native"), Cell(backend="native", threads=3, separate_memory=True)]
    return [
        *(Cell(isa=isa) for isa in instruction_sets()),
        Cell(threads=4),
        Cell(threads=7, separate_memory=True),
        *(compiled if compiles else []),
        Cell(hash_seed=1),
        Cell(hash_seed=2),
        Cell(stress="rollback"),
        Cell(stress="drop-caches"),
        Cell(stress="rehash"),
        Cell(stress="hostile-floats", threads=2, separate_memory=True),
    ]


def _quick() -> list[Cell]:
    return _installed(compiles=bool(candidates("baseline")))


def device_cells(backend: str = "opencl") -> list[Cell]:
    """Two sizes of work-group and both ways to share out rows, in memory that starts as junk."""
    usual = f"{backend},junk"
    return [Cell(backend=usual), Cell(backend=f"{usual},strided,group=24")]


def _full() -> list[Cell]:
    """Builds take the time, so each serves several cells, which differ only at run time."""
    paths = instruction_sets()
    split: dict[str, Any] = {"threads": 3, "separate_memory": True}
    # These run far apart, so that the driver has the first one's programs cached for the second.
    first_device, second_device = device_cells()
    cells = [first_device, *_installed(compiles=True)]
    for compiler in ("gcc", "clang"):
        cells += [
            Cell(compiler=compiler, optimisation="O0"),
            *(Cell(compiler=compiler, isa=isa) for isa in paths),
            Cell(compiler=compiler, isa=paths[-1], **split),
        ]
    cells += [
        Cell(compiler="clang", isa=paths[-1], backend="native"),
        Cell(compiler="gcc", optimisation="native", threads=2),
        Cell(compiler="clang", optimisation="sanitize", **split),
        Cell(compiler="zig"),
    ]
    for target in (target for target in TARGETS if target != HOST):
        cells.append(Cell(compiler="zig", target=target))
        if target != "wasm32":
            cells.append(Cell(compiler="zig", target=target, stress="hostile-floats", **split))
        if shutil.which(f"{target}-linux-gnu-gcc"):
            cells.append(Cell(compiler="gcc", target=target))
    if HOST != "aarch64":
        cells.append(Cell(compiler="zig", target="aarch64", backend="native"))
    return [*cells, second_device]


_NAMED = {"quick": _quick, "full": _full}


def _distinct(cells: list[Cell]) -> list[Cell]:
    cells = list(dict.fromkeys(cells))
    if not cells:
        raise RetickError("the matrix has no cells; add one")
    for name, count in Counter(cell.name for cell in cells).items():
        if count > 1:
            raise RetickError(f"{count} cells are named {name!r}; give each a name of its own")
    return cells


def _read(path: str) -> list[Cell]:
    if not os.path.exists(path):
        raise RetickError(
            f"cannot read the matrix {path!r}: there is no such file; give quick, full or a TOML "
            "file",
            code="io_error",
        )
    document = read_toml(path)
    try:
        return _distinct(_from_document(document))
    except RetickError as error:
        raise RetickError(f"{path}: {error}") from None


def _from_document(document: dict[str, Any]) -> list[Cell]:
    _refuse_unknown(document, ["version", "include", "cell"])
    if document.get("version", VERSION) != VERSION:
        raise RetickError(f"version is {shown(document['version'])}; this Retick reads {VERSION}")
    included, tables = document.get("include"), document.get("cell", [])
    if included not in (None, *_NAMED):
        raise RetickError(f"include is {shown(included)}; {advice(included, _NAMED)}")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise RetickError("cell is not a list of tables; start each with [[cell]]")
    cells = _NAMED[included]() if included else []
    for number, table in enumerate(tables, 1):
        try:
            cells += itertools.islice(_combinations(table), _MOST_CELLS + 1)
        except RetickError as error:
            raise RetickError(f"[[cell]] {number}: {error}") from None
        if len(cells) > _MOST_CELLS:
            raise RetickError(f"it makes over {_MOST_CELLS} cells; shorten its lists")
    return cells


def _combinations(table: dict[str, Any]) -> Iterator[Cell]:
    _refuse_unknown(table, [field.name for field in dataclasses.fields(Cell)])
    axes = {
        key: value if isinstance(value, list) and value and key != "flags" else [value]
        for key, value in table.items()
    }
    for values in itertools.product(*axes.values()):
        yield Cell(**dict(zip(axes, values, strict=True)))


def _refuse_unknown(table: dict[str, Any], known: list[str]) -> None:
    for key in (key for key in table if key not in known):
        raise RetickError(f"there is no key {shown(key)}; {advice(key, known)}")
