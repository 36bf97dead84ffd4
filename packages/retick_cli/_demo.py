"""Run a scene twice, in different ways, and see the same bits."""

import time
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from retick_cli._exits import FAILED, OK, stage
from retick_cli._hints import command_name

if TYPE_CHECKING:
    from retick import Engine

COUNT = 200_000
TICKS = 600
NEXT_STEPS = {
    "new --list": "see the scenes",
    "new fountain.py --from particles": "copy this one, and edit it",
    "run fountain.py --ticks 600 --hashes hashes.txt": "run it, with a hash for every tick",
}


class _Outcome:
    def on_start(self, engine: "Engine") -> None:
        self._started = time.perf_counter()

    def on_finish(self, engine: "Engine") -> None:
        self.seconds = time.perf_counter() - self._started
        self.hash = engine.state_hash()


def add_arguments(parser: ArgumentParser) -> None:
    pass


def execute(arguments: Namespace) -> int:
    print(f"A fountain of {COUNT:,} particles, run twice for {TICKS} ticks.", flush=True)
    with stage("engine"):
        outcomes = [
            _run("interpreted, 1 thread", backend="interp", threads=1),
            _run("at full speed        ", backend="auto", threads=None),
        ]
    if outcomes[0].hash != outcomes[1].hash:
        print("The runs differ. That is a fault in Retick: please report it, with this output.")
        return FAILED
    print("Both runs ended in the same state, bit for bit.\n\nNext:")
    for command, purpose in NEXT_STEPS.items():
        print(f"  {command_name()} {command:{max(map(len, NEXT_STEPS))}}  # {purpose}")
    return OK


def _run(label: str, *, backend: str, threads: int | None) -> _Outcome:
    from retick_cli._progress import progress_bar
    from retick_runner import load

    outcome = _Outcome()
    with load("particles", parameters={"count": COUNT}, backend=backend, threads=threads) as engine:
        engine.attach(outcome)
        with progress_bar(engine, label, TICKS, keep=True):
            engine.run_headless(TICKS, pace=False)
    print(f"  {TICKS / outcome.seconds:,.0f} ticks a second, hash {outcome.hash:016x}", flush=True)
    return outcome
