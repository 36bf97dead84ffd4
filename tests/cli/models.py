"""The text of a model that tests write out, and edit."""

from pathlib import Path

COUNTER = """
from pathlib import Path

import retick as rt

Path("ran").touch()

@rt.component
class Cell:
    value: rt.i32 = 0
    noise: rt.real = 0.0

@rt.resource
class Pace:
    step: rt.i32

@rt.system
def grow(cell: rt.Mut[Cell], pace: Pace, tick: rt.Tick, rng: rt.Random) -> None:
    cell.value += pace.step
    cell.noise = rng.uniform(0.0, 1.0)
    # script

@rt.host_system
def meddle(cell: rt.Mut[Cell]) -> None:
    cell.value += 100

def build(context):
    engine = context.engine()
    engine.world.add_system(grow)
    engine.world.set_resource(Pace(step=context.parameter("step", 1)))
    engine.world.spawn(3, Cell())
    # build
    return engine
"""
HOSTED = "engine.world.add_system(meddle)"
FAILS = 'rt.check(tick.index < 7, "too late")'
INTERP = ("--backend", "interp")


def write_model(*, script="", build=""):
    Path("m.py").write_text(COUNTER.replace("# script", script).replace("# build", build))


def files():
    return sorted(path.name for path in Path().iterdir() if path.name not in ("m.py", "ran"))


def lines(path):
    return Path(path).read_text().splitlines()
