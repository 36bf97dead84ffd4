"""Shows a matrix's progress on stderr: as a live table on a terminal, and else line by line."""

import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from retick_cli._exits import say
from retick_detcheck import Cell, CellResult
from retick_detcheck._check import Watch

_STYLES = {"OK": "green", "SKIPPED": "yellow"}


class _Progress:
    def __init__(self, subjects: Sequence[str], cells: Sequence[Cell], console: Console) -> None:
        self._subjects, self._console = subjects, console
        self._verdicts: dict[str, dict[int, str]] = {cell.name: {} for cell in cells}
        self._doing: dict[str, dict[int, str]] = {cell.name: {} for cell in cells}
        self._has_told_of_builds = False
        self._lock = threading.Lock()

    def note(self, subject: int, cell: str, news: str | CellResult) -> None:
        with self._lock:
            if isinstance(news, str):
                self._doing[cell][subject] = news
            else:
                self._doing[cell].pop(subject, None)
                self._verdicts[cell][subject] = news.verdict

    def tell(self, subject: int, cell: str, news: str | CellResult) -> None:
        """Only of what takes long, for a CI log."""
        was_done = self._is_done(subject)
        self.note(subject, cell, news)
        with self._lock:
            if (
                isinstance(news, str)
                and news.startswith("building")
                and not self._has_told_of_builds
            ):
                self._has_told_of_builds = True
                say("detcheck", "building players, which are kept for the next time")
            elif len(self._subjects) > 1 and not was_done and self._is_done(subject):
                say("detcheck", f"ran {self._subjects[subject]}")

    def _is_done(self, subject: int) -> bool:
        return all(subject in verdicts for verdicts in self._verdicts.values())

    def __rich__(self) -> Table:
        with self._lock:
            states = [(name, self._state(name)) for name in self._verdicts]
        # As many columns of cells as it takes to fit the terminal's height.
        height = max(1, self._console.height - 3)
        columns = -(-len(states) // height)
        rows = -(-len(states) // columns)
        table = Table.grid(padding=(0, 2))
        for _ in range(2 * columns):
            table.add_column(no_wrap=True)
        for row in range(rows):
            table.add_row(*(part for state in states[row::rows] for part in state))
        return table

    def _state(self, cell: str) -> Text:
        is_one = len(self._subjects) == 1
        parts = [
            Text(verdict if is_one else f"{count} {verdict}", _STYLES.get(verdict, "bold red"))
            for verdict, count in Counter(self._verdicts[cell].values()).items()
        ]
        for subject, doing in list(self._doing[cell].items())[:1]:
            parts.append(Text(doing if is_one else f"{self._subjects[subject]}: {doing}", "cyan"))
        return Text(", ").join(parts) if parts else Text("waiting", "dim")


@contextmanager
def watching(subjects: Sequence[str], cells: Sequence[Cell], *, quiet: bool) -> Iterator[Watch]:
    console = Console(stderr=True)
    progress = _Progress(subjects, cells, console)
    if quiet or not sys.stderr.isatty():
        yield progress.note if quiet else progress.tell
        return
    with Live(progress, console=console, transient=True, redirect_stdout=False):
        yield progress.note
