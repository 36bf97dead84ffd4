"""A progress bar on stderr, fed by an engine's frames."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from retick import Engine


class _Bar:
    def __init__(self, progress: Progress, label: str, ticks: int, start: int) -> None:
        self._progress = progress
        self._task = progress.add_task(label, total=ticks or None)
        self._start = start

    def on_frame(self, engine: Engine) -> None:
        self._progress.update(self._task, completed=engine.tick - self._start)

    on_finish = on_frame


@contextmanager
def progress_bar(engine: Engine, label: str, ticks: int, *, keep: bool = False) -> Iterator[None]:
    """Show the run that the block makes. `ticks` is 0 if its length is not known."""
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("ticks"),
        TimeElapsedColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=not keep,
        redirect_stdout=False,
    ) as progress:
        engine.attach(_Bar(progress, label, ticks, engine.tick))
        yield
