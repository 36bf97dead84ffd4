"""Writes a new folder of fixtures/, once for each release that changes a version.

From the root of the repository: python -m tests.replay.make_fixtures fixtures/v2
"""

import json
import runpy
import sys
from pathlib import Path

from retick_checkpoint import save
from retick_replay import Recorder
from tests.record.sample import record_colony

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


def write_hashes(path, hashes):
    path.write_text("".join(f"{tick} {hash:016x}\n" for tick, hash in sorted(hashes.items())))


def write_other_logs(folder, model):
    """Those with a module's commands, and with a replacement."""
    write_hashes(folder / "colony.hashes", record_colony(folder / "colony.rtl")[0])
    with model["game"]() as engine, model["game"](systems=model["SYSTEMS"][::-1]) as other:
        engine.attach(Recorder(folder / "replaced.rtl", keyframe_ticks=16))
        hashes = model["play"](engine, SAVED_TICK)
        engine.replace_program(other)
        # The replacement changes the hash too, and a log lists the one before it.
        hashes = model["play"](engine, LAST_TICK - SAVED_TICK) | hashes
    write_hashes(folder / "replaced.hashes", hashes)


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
        write_hashes(folder / f"{name}.hashes", hashes)
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
    write_other_logs(folder, model)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
