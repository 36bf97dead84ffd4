import pytest

from retick_checkpoint import save
from retick_replay import Recorder
from retick_runner import load
from retick_runner._scenes import scene_modules
from tests.replay.processes import in_new_process
from tests.scenes.paths import COLONY_SCENES

SMALL = {"life": {"width": 24, "height": 16}, "simtick": {}}

RUN_ON = """
import json, sys
from pathlib import Path
from retick_checkpoint import load
from retick_replay import Player

folder, count, end = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
runs = []
for tick in range(count):
    backend = "native" if tick == count // 2 else "interp"
    with load(folder / f"{tick}.rtk", backend=backend, threads=1 + tick % 2) as engine:
        runs.append([engine.state_hash()])
        while engine.tick < end and engine.step():
            runs[-1].append(engine.state_hash())
with Player(folder / "run.rtl", backend="interp") as player:
    played = [player.engine.state_hash(), *(hash for _, hash in player.hashes())]
assert not [name for name in sys.modules if name.startswith("retick_scenes")]
print(json.dumps([runs, played]))
"""


@pytest.mark.parametrize("scene", sorted(scene_modules().keys() - COLONY_SCENES))
def test_restoring_at_any_tick_in_a_new_process_gives_the_unbroken_runs_hashes(scene, tmp_path):
    # The arena starts crowded, and is followed for long enough to show a late divergence.
    count, end = (50, 350) if scene == "arena" else (25, 60)
    parameters = SMALL.get(scene, {"count": 100}) | ({"endless": True} if scene == "arena" else {})
    with load(scene, seed=3, parameters=parameters, backend="interp", threads=1) as engine:
        engine.attach(Recorder(tmp_path / "run.rtl"))
        hashes = [engine.state_hash()]
        for tick in range(end):
            if tick < count:
                save(engine, tmp_path / f"{tick}.rtk")
            if engine.step():
                hashes.append(engine.state_hash())
    runs, played = in_new_process(RUN_ON, tmp_path, count, end)
    assert runs == [hashes[min(tick, len(hashes) - 1) :] for tick in range(count)]
    assert played == hashes
