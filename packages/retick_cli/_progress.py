"""Progress bars on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from retick import Engine


@contextmanager
def counter(
    label: str, unit: str, *, keep: bool = False, quiet: bool = False
) -> Iterator[Callable[..., None]]:
    """Give `show(done, total, remark="")`. Off a terminal, only a bar to `keep` is printed."""
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn(unit),
        TimeElapsedColumn(),
        TextColumn("{task.fields[remark]}", markup=False),
        console=Console(stderr=True, soft_wrap=True),
        transient=not keep,
        redirect_stdout=False,
        disable=quiet or not (keep or sys.stderr.isatty()),
    ) as progress:
        task = progress.add_task(label, total=None, remark="")

        def show(done: float, total: int, remark: str = "") -> None:
            progress.update(task, completed=done, total=total or None, remark=remark)

        yield show


@contextmanager
def progress_bar(engine: Engine, label: str, ticks: int, *, keep: bool = False) -> Iterator[None]:
    """Show the run that the block makes. `ticks` is 0 if its length is not known."""
    with counter(label, "ticks", keep=keep) as show:
        start = engine.tick

        def update(engine: Engine) -> None:
            show(engine.tick - start, ticks)

        update(engine)
        engine.attach(SimpleNamespace(on_frame=update, on_finish=update))
        yield
