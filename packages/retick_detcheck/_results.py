"""What a check finds, as plain data that can be pickled or kept as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from retick_detcheck._streams import digest_of

Verdict = Literal["OK", "DIVERGED", "CRASHED", "HUNG", "BUILD_FAILED", "SKIPPED", "MISSING"]


@dataclass(frozen=True, kw_only=True)
class Value:
    """One scalar that differs: `expected` in the recording, and `actual` in the cell."""

    place: str
    entity: int | None = None
    type: str | None = None
    field: str | None = None
    expected: str
    actual: str
    expected_hex: str = ""
    actual_hex: str = ""
    ulps: int | None = None
    """How many steps of its type lie between the two. None for a NaN, or what is no number."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Where two runs part."""

    tick: int
    """Of the first hash that differs. Systems saw a `tick.index` of one less."""
    cause: Literal["system", "command", "build", "unknown"]
    name: str = ""
    """The system's name, or the command in words."""
    file: str = ""
    lines: tuple[int, ...] = ()
    """Those that write the first of the values."""
    source: tuple[str, ...] = ()
    """Their text, if the file is that of the model under test."""
    values: tuple[Value, ...] = ()
    counts: Mapping[str, int] = field(default_factory=dict)
    """How many differences there are in all, by type and field."""
    notes: tuple[str, ...] = ()
    logs: tuple[str, ...] = ()
    """That one tick as it was recorded; then as the cell ran it, if it ran the model afresh."""
    reproduce: str = ""
    """A command that shows it again."""


@dataclass(frozen=True, kw_only=True)
class CellResult:
    name: str
    verdict: Verdict
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The fields of its `Cell`."""
    machine: str = ""
    toolchain: str = ""
    flags: tuple[str, ...] = ()
    digest: str = ""
    """The SHA-256 of the hash lines that it wrote."""
    seconds: float = 0.0
    """Of its run, without its build."""
    first_diff_tick: int | None = None
    detail: str = ""
    """The command that installs what it lacks, or how it ended and its stderr."""
    unverified: tuple[str, ...] = ()
    """The host systems whose recorded writes it played, without running their code."""
    finding: Finding | None = None


@dataclass(frozen=True, kw_only=True)
class Result:
    """One model or log, with one seed, through a matrix."""

    name: str
    math: str
    seed: int
    parameters: Mapping[str, Any]
    program_digest: str
    first_tick: int
    hashes: tuple[str, ...]
    """As recorded, from `first_tick` on."""
    stopped: bool = False
    """Whether the model ended the run by itself."""
    cells: tuple[CellResult, ...] = ()
    log: str = ""
    """The recording's name in the folder of the artifacts, if it was kept."""
    require_all: bool = False

    @property
    def digest(self) -> str:
        return digest_of(self.hashes, self.first_tick)

    @property
    def failures(self) -> tuple[CellResult, ...]:
        """The cells that keep it from passing. Skipped ones do if all are, or all are required."""
        needs_all = self.require_all or all(cell.verdict == "SKIPPED" for cell in self.cells)
        excused = ("OK",) if needs_all else ("OK", "SKIPPED")
        return tuple(cell for cell in self.cells if cell.verdict not in excused)

    @property
    def ok(self) -> bool:
        return not self.failures

    @property
    def first_diff_tick(self) -> int | None:
        ticks = (cell.first_diff_tick for cell in self.cells)
        return min((tick for tick in ticks if tick is not None), default=None)

    def __str__(self) -> str:
        from retick_detcheck._text import as_text

        return as_text(self)
