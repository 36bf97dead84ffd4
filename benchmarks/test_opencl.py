"""The OpenCL back end, on the first device that `retick devices` lists.

*Steer* is the script of the loops above against the same arithmetic as a hand-written kernel, with
one buffer a column, the same work-group size and the same build options. The kernel skips storing
each NaN in its canonical form. The traffic is that of 100 ticks in one step, once the world is on
the device: the bytes are the word that says whether a row has failed.
"""

import pytest

import retick as rt
import retick_opencl
from retick_budget._samples import Samples
from retick_runner import load


@pytest.fixture(scope="module")
def targets():
    try:
        retick_opencl._devices.choose("opencl", 0)
    except rt.RetickError as error:
        pytest.skip(str(error))
    from retick_opencl import _benchmarks

    return _benchmarks


def test_steer(targets, side_by_side, ratios):
    with targets.steer_race("opencl", 1_000_000, 10) as race:
        times = side_by_side(race.contenders(), ticks=10, rounds=21)
        assert race.agrees()
    name = "steer 1M: script / hand-written kernel"
    ratios.add(name, times["script"], times["by hand"], at_most=targets.MOST_STEER_RATIO)


@pytest.mark.parametrize("scene", ["particles", "flock", "life"])
def test_traffic(scene, targets, ratios):
    with load(scene, backend="opencl") as engine:
        used = targets.steady_traffic(engine)
    moved = Samples((used.uploaded_bytes + used.downloaded_bytes,), "bytes")
    ticks, steps = Samples((targets.QUIET_TICKS,), "ticks"), Samples((1,), "step")
    ratios.add(f"{scene}: bytes copied / ticks", moved, ticks, at_most=1)
    ratios.add(
        f"{scene}: waits / step of 100 ticks", Samples((used.waits,), "waits"), steps, at_most=1
    )
