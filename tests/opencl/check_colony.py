"""Colonies on a device whose new memory is full of NaN, beside the processor."""

import retick as rt
from retick_colony import Simulation
from retick_opencl import traffic
from retick_runner import start
from tests.colony.colonies import Culture
from tests.controllers.test_scenes import check_resume
from tests.opencl.models import DEVICES


def test_a_new_process_goes_on_bit_for_bit_from_the_processor_to_the_device_and_back(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    check_resume(["trap"], "interp", DEVICES[0])
    check_resume(["trap"], DEVICES[0], "interp")


def test_a_colony_gives_the_same_hash_at_every_tick():
    with start("quorum", backend="interp") as ours, start("quorum", backend=DEVICES[0]) as theirs:
        for _ in range(30):
            assert (ours.step(), ours.engine.state_hash()) == (
                theirs.step(),
                theirs.engine.state_hash(),
            )
        assert traffic(theirs.engine).launches > 0


def test_a_flat_colony_of_a_thousand_cells_stays_flat_and_has_the_processors_hash():
    engines = [
        rt.Engine(rt.Config(math="fp32_pinned"), backend=name) for name in ("interp", DEVICES[0])
    ]
    _, theirs = (Culture(Simulation(engine=engine)).grow_to(1000, 0.05) for engine in engines)
    assert not theirs.column("position")[:, 2].any()
    assert engines[0].state_hash() == engines[1].state_hash()
