"""The colony scenes do what they say, and resume bit for bit."""

import json
from pathlib import Path

import numpy as np
import pytest

from retick_runner import start, start_from
from tests.replay.processes import in_new_process
from tests.scenes.paths import COLONY_SCENES

RUN_ON = """
import json, sys
from retick_runner import start_from

hashes = {}
for scene in sys.argv[2:]:
    for form in ("json", "rtk"):
        with start_from(f"{scene}.{form}", scene, backend=sys.argv[1], threads=2) as run:
            run.step(100)
            run.save(f"{scene}.{form}.resumed.json")
            hashes[scene] = run.engine.state_hash()
print(json.dumps(hashes))
"""


def digests(path):
    return json.loads(Path(path).read_text())["integrity"]


def check_resume(scenes, first, second):
    """200 steps on the `first` back end equal 100, and 100 in a new process on the `second`."""
    hashes = {}
    for scene in scenes:
        with start(scene, seed=5, backend=first, threads=1, isa="baseline") as run:
            run.step(100)
            run.save(f"{scene}.json")
            run.save(f"{scene}.rtk")
            cells, next_id = set(run.simulation.column("id")), run.simulation.next_id
            run.step(100)
            run.save(f"{scene}.unbroken.json")
            hashes[scene], state = run.engine.state_hash(), run.simulation.export_state()
            assert state.next_id > next_id
            if scene == "trap":
                assert cells - set(state.cells["id"]) - set(state.parents), "none was washed out"
    assert in_new_process(RUN_ON, second, *scenes) == hashes
    for scene in scenes:
        for form in ("json", "rtk"):
            assert digests(f"{scene}.{form}.resumed.json") == digests(f"{scene}.unbroken.json")


def test_a_new_process_on_another_back_end_goes_on_bit_for_bit():
    check_resume(COLONY_SCENES, "interp", "native")


@pytest.mark.parametrize("form", ["json", "rtk"])
def test_growth_that_yields_is_slower_and_resumes_as_it_was(form):
    with start("growth", parameters={"yielding": True}) as run, start("growth") as free:
        free.step(150)
        run.step(100)
        run.save(f"a.{form}")
        run.step(50)
        with start_from(f"a.{form}", "growth") as resumed:
            resumed.step(50)
            assert resumed.simulation.cells() == run.simulation.cells()
            assert resumed.model.controller_state() == run.model.controller_state()
        assert 10 < run.simulation.cell_count < free.simulation.cell_count


def grown(scene, cells):
    run = start(scene, seed=1, threads=1)
    run.stop_cell_count = cells
    assert run.step(2000) < 2000
    return run.simulation


def test_the_growing_colony_stays_flat():
    simulation = grown("growth", 1000)
    assert not simulation.column("position")[:, 2].any()
    assert simulation.column("position")[:, 1].std() > 5


def test_the_toggle_settles_into_both_states():
    red, green = grown("toggle", 200).column("species").T
    assert np.mean(np.maximum(red, green) > 5 * np.minimum(red, green)) > 0.95
    assert 0.05 < np.mean(red > green) < 0.95


def test_only_a_quorum_lights_up():
    assert grown("quorum", 8).column("species").max() < 0.1
    assert np.median(grown("quorum", 400).column("species")) > 1


def test_the_trap_fills_and_then_washes_out_what_it_grows():
    with start("trap", threads=1) as run:
        run.step(500)
        before, born = run.simulation.cell_count, run.simulation.next_id
        run.step(200)
        assert run.simulation.next_id - born > before
        assert run.simulation.cell_count == pytest.approx(before, rel=0.3)
        x, y, z = run.simulation.column("position").T
        assert np.abs(x[y < -1]).max() < 9 and y.min() > -14 and not z.any()
