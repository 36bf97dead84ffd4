"""Writes a new folder of fixtures/, once for each release that changes a version.

From the root of the repository: python tests/replay/make_fixtures.py fixtures/v2
"""

import json
import runpy
import sys
from pathlib import Path

from retick_checkpoint import save
from retick_replay import Recorder

SAVED_TICK, LAST_TICK = 13, 30


def values(engine, model):
    world = engine.world
    score = world.resource(model["Score"])
    return {
        "Ball": {name: column.tolist() for name, column in vars(world.read(model["Ball"])).items()},
        "Marked": {"entity": world.read(model["Marked"]).entity.tolist()},
        "Soil": {"wear": world.read(model["Soil"]).wear.tolist()},
        "Score": {"points": score.points, "recent": score.recent.tolist()},
    }


def main(folder):
    folder.mkdir()
    # By a relative path, since plans keep the names of their source files.
    model = runpy.run_path("tests/replay/models.py")
    scripts = model["SYSTEMS"]
    for name, math, systems in (
        ("fixed", "fpx16_16", scripts),
        ("float", "fp32_pinned", scripts),
        ("hosted", "fpx16_16", (*scripts, model["nudge"])),
    ):
        with model["game"](math=math, systems=systems) as engine:
            engine.attach(Recorder(folder / f"{name}.rtl", keyframe_ticks=16))
            hashes = model["play"](engine, SAVED_TICK)
            save(engine, folder / f"{name}.rtk")
            expected = {"math": math, "tick": SAVED_TICK, "values": values(engine, model)}
            with engine.clone() as twin:
                expected["next_ids"] = twin.world.spawn(3).tolist()
            hashes |= model["play"](engine, LAST_TICK - SAVED_TICK)
        lines = (f"{tick} {hash:016x}\n" for tick, hash in hashes.items())
        (folder / f"{name}.hashes").write_text("".join(lines))
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
