"""Worlds that have run for longer than any test could."""

import numpy as np

import retick as rt
import retick_checkpoint
from tests.record import files
from tests.rollback.game import Blast, new_game


@rt.resource
class Weather:
    wind: rt.i64 = 0
    heard: rt.i64 = 0


@rt.system(every=7)
def blow(weather: rt.Mut[Weather], blasts: rt.Events[Blast], tick: rt.Tick, rng: rt.Random) -> None:
    weather.wind = tick.index + rt.i64(rng.integers(0, 1000))
    for _ in blasts:
        weather.heard += 1


def game():
    return new_game(2, blow)


def aged(engine, tick, *, generation=None):
    """A checkpoint of the engine's state at a later tick, and perhaps with older entities."""
    records = files.read(retick_checkpoint.dumps(engine))
    files.bodies(records, files.STATE)[0]["tick"] = tick
    for name, column in files.columns(records).items():
        if generation and name.endswith(":id"):
            np.frombuffer(column, "<u4")[1::2] = generation
    # Under another version, the reader does not compare the hash, which no longer holds.
    files.bodies(records, files.PROGRAM)[0]["hash_version"] = 0
    with retick_checkpoint.loads(files.write(records), backend="interp", threads=1) as later:
        return retick_checkpoint.dumps(later)
