"""What `retick run` adds for a colony: its options, its progress lines and its summary."""

import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from retick_cli import _options
from retick_cli._exits import Refusal, remark, say, stage

if TYPE_CHECKING:
    from retick import Engine
    from retick_runner import Run


def add_arguments(parser: ArgumentParser) -> None:
    add, period = parser.add_argument, _options.whole_number(1, _options.U64_MAX)
    add("--stop-cell-count", type=period, metavar="N", help="end once a colony has N cells")
    add(
        "--progress-every",
        type=_options.count,
        default=100,
        metavar="N",
        help="steps between a colony's progress lines; 0 for none; default: 100",
    )


class ColonyReport:
    """Observes a colony's run, and does nothing for any other."""

    def __init__(self, run: "Run", arguments: Namespace, *, has_bar: bool) -> None:
        from retick_runner._colonies import ColonyRun

        self._run = run if isinstance(run, ColonyRun) else None
        self._every = 0 if arguments.quiet or has_bar else arguments.progress_every
        self.facts: dict[str, Any] = {}
        if self._run is None:
            if arguments.stop_cell_count is not None:
                raise Refusal("--stop-cell-count is for a colony; leave it out")
            return
        self._run.stop_cell_count = arguments.stop_cell_count
        with stage("model"):
            self._run.expect(0 if arguments.steps == 0 else arguments.ticks or None)
            run.engine.attach(self)

    def on_tick(self, engine: "Engine") -> None:
        if (
            self._run
            and self._every
            and (now := self._run.progress).completed_steps % self._every == 0
        ):
            steps = f"{now.completed_steps}/{now.requested_steps or '-'}"
            remark(f"step {steps} time={now.time:.9g} cells={now.cell_count}")

    def on_finish(self, engine: "Engine") -> None:
        if self._run:
            now = self._run.progress
            stop = self._run.stop_reason or ("stopped" if engine.stopped else "interrupted")
            self.facts = {"steps": now.completed_steps, "time": now.time, "cells": now.cell_count}
            self.facts["stop"] = stop

    def tell(self, output: object, *, failed: bool) -> None:
        """Say where the colony was saved, or that it was not."""
        if not self.facts or failed:
            return
        facts = "steps={steps} time={time:.9g} cells={cells} stop={stop}".format(**self.facts)
        if isinstance(output, str):
            print(f"wrote {os.fspath(output)} {facts}")
        else:
            say("run", f"saved nothing, since there is no --output: {facts}")
