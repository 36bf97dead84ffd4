"""Run a scene, record it, verify the recording on another back end, and draw it."""

import os
import shlex
import time
from argparse import ArgumentParser, Namespace

from retick_cli._exits import FAILED, OK, Refusal, stage
from retick_cli._hints import command_name

SCENE = "ecosystem"
COUNT = 5000
TICKS = 1200

_STRIDE = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--output", default="retick-demo", metavar="DIR", help="default: %(default)s"
    )


def execute(arguments: Namespace) -> int:
    from retick._log import showing_info
    from retick_replay import MismatchError
    from retick_viewer import render

    log, picture = (os.path.join(arguments.output, SCENE + end) for end in (".rtl", ".png"))
    try:
        os.makedirs(arguments.output, exist_ok=True)
    except OSError as error:
        raise Refusal(
            f"cannot make {arguments.output!r}: {error.strerror}; choose a folder with --output"
        ) from None
    print(f"{COUNT:,} foxes and rabbits, for {TICKS:,} ticks.", flush=True)
    with showing_info(False), stage("demo"):
        backend = _record(log)
        try:
            _verify(log, backend)
        except MismatchError as error:
            print(f"{error}. That is a fault in Retick: please report it, with {log}.")
            return FAILED
        render(log, picture, backend=backend)
    print(f"Drew the last tick in {picture}.\n\nNext:")
    steps = {
        f"view {shlex.quote(log)}": "scrub through it in a browser",
        f"new mine.py --from {SCENE}": "copy the model, and edit it",
        "run mine.py --ticks 600": "run yours",
        "detcheck mine.py --ticks 100": "prove it deterministic",
        "new --list": "see the other scenes",
    }
    for command, purpose in steps.items():
        print(f"  {command_name()} {command:{max(map(len, steps))}}  # {purpose}")
    return OK


def _record(log: str) -> str:
    """Return the back end that ran it."""
    from retick_cli._progress import progress_bar
    from retick_replay import Recorder
    from retick_runner import load

    with load(SCENE, parameters={"count": COUNT}) as engine:
        engine.step(0)
        engine.attach(Recorder(log))
        backend: str = engine.backend
        began = time.perf_counter()
        with progress_bar(engine, "running  ", TICKS, keep=True):
            engine.run_headless(TICKS, pace=False)
        rate = TICKS / (time.perf_counter() - began)
    print(f"Ran {rate:,.0f} ticks a second on the {backend} back end, into {log}.", flush=True)
    return backend


def _verify(log: str, first_backend: str) -> None:
    from retick_cli._progress import counter
    from retick_replay import Player

    with (
        Player(log, backend="interp", threads=1, isa="baseline") as player,
        counter("replaying", "ticks", keep=True) as show,
    ):
        while player.step(_STRIDE):
            show(player.tick, TICKS)
    how = "the interpreter" if first_backend != "interp" else "the interpreter's plainest code"
    print(f"Replayed it on {how} and one thread: every tick is the same, bit for bit.", flush=True)
