"""The one way to drive a model, whether its `build` returned an engine or a colony."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import retick_checkpoint
from retick import Engine, RetickError, RunReport
from retick._files import FilePath
from retick._model_errors import located


@contextmanager
def locating(name: str, file: str | None) -> Iterator[None]:
    """Make a `RetickError` of what the model's own callbacks raise, such as an observer's."""
    try:
        yield
    except RetickError:
        raise
    except (Exception, SystemExit) as error:
        raise located(error, name, file, {}) from error


class Run:
    """A built model. Step and save it through this; observe, read and hash it through `engine`.

    `model` is what `build` returned. A step is one tick of the engine: for a colony, one
    biological step of `dt`, which any other model ignores.
    """

    _usual_suffix = ".rtk"  # of the form that `save` writes under a name of no known ending

    def __init__(self, model: Any, engine: Engine) -> None:
        self.model, self.engine = model, engine
        self.dt: float | None = None
        self._can_resume = True  # unless it is a controller whose model has no `resume`

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.shutdown()

    def step(self, ticks: int = 1) -> int:
        """Run ticks flat out, and return how many ran: fewer once stopped or interrupted."""
        return self.engine.step(ticks)

    def run_headless(
        self, max_ticks: int, frame_budget_ticks: int = 5, *, pace: bool = True
    ) -> RunReport:
        """As `Engine.run_headless`: run `max_ticks` more ticks, or until stopped, and shut down."""
        return self.engine.run_headless(max_ticks, frame_budget_ticks, pace=pace)

    def _check_output(self, path: FilePath) -> None:
        """Refuse, before a long run, a kind of file that `save` could not write."""
        if os.fspath(path).lower().endswith(".json"):
            raise RetickError(
                f"{os.fspath(path)} is named as JSON, which is for colonies; end it in .rtk"
            )

    def save(self, path: FilePath) -> None:
        """Write a checkpoint that `start_from` can run on from."""
        retick_checkpoint.save(self.engine, path)
