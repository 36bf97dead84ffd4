"""The one way to drive a model, whether its `build` returned an engine or a colony."""

from typing import Any, Self

import retick_checkpoint
from retick import Engine, RunReport
from retick._files import FilePath


class Run:
    """A built model. Step and save it through this; observe, read and hash it through `engine`.

    `model` is what `build` returned. A step is one tick of the engine: for a colony, one
    biological step of `dt`, which is None for any other model.
    """

    def __init__(self, model: Any, engine: Engine) -> None:
        self.model, self.engine = model, engine
        self.dt: float | None = None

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

    def save(self, path: FilePath) -> None:
        """Write a checkpoint that `start_from` can run on from."""
        retick_checkpoint.save(self.engine, path)
