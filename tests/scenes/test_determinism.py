"""Every scene gives the same hash at every tick, however it is run."""

import functools

import pytest

import retick as rt
from retick._ffi import lib
from retick_runner import load
from retick_runner._models import open_model
from retick_runner._scenes import scene_modules
from tests.scenes.paths import COLONY_SCENES

# Parameters, and ticks. The sizes are enough for each scene's main system to be split between
# threads, which the device with separate memory does at any size above one block of rows.
RUNS = {
    "arena": ({"count": 1600}, 200),
    "ecosystem": ({"count": 12_000}, 60),
    "flock": ({"count": 4000}, 20),
    "life": ({"width": 201, "height": 150}, 20),
    "particles": ({"count": 40_000}, 40),
    "schelling": ({"count": 3000}, 20),
    "simtick": ({}, 20),
}
MATHS = ["fpx16_16", "fp32_pinned"]

pytestmark = [pytest.mark.parametrize("math", MATHS), pytest.mark.parametrize("scene", RUNS)]


def start(scene, math, *, backend="native", threads=2, seed=3, **options):
    model = open_model(scene)

    class Context(rt.Context):
        def engine(self):
            return rt.Engine(self.config, backend=backend, threads=threads, **options)

    return model.build(Context(model.config.merge(math=math, seed=seed), parameters=RUNS[scene][0]))


def hashes(engine, ticks, between=lambda engine: None):
    found = [engine.state_hash()]
    for _ in range(ticks):
        between(engine)
        assert engine.step() == 1
        found.append(engine.state_hash())
    return found


@functools.cache
def reference(scene, math):
    parameters, ticks = RUNS[scene]
    options = {"backend": "interp", "threads": 1, "isa": "baseline"}
    with load(scene, parameters=parameters, math=math, seed=3, **options) as engine:
        return hashes(engine, ticks)


def test_another_seed_changes_every_hash(scene, math):
    assert {*RUNS, *COLONY_SCENES} == set(scene_modules())
    with start(scene, math, seed=4) as engine:
        assert set(hashes(engine, 10)).isdisjoint(reference(scene, math))


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("backend", ["interp", "native"])
def test_back_end_and_threads_change_no_hash(scene, math, backend, threads):
    with start(scene, math, backend=backend, threads=threads) as engine:
        assert hashes(engine, RUNS[scene][1]) == reference(scene, math)


@pytest.mark.parametrize("backend", ["interp", "native"])
def test_a_device_with_separate_memory_changes_no_hash(scene, math, backend):
    with start(scene, math, backend=backend, threads=7, _separate_memory=True) as engine:
        assert hashes(engine, RUNS[scene][1]) == reference(scene, math)


@pytest.mark.parametrize("separate", [False, True])
def test_dropping_caches_between_ticks_changes_no_hash(scene, math, separate):
    def drop(engine):
        with engine._core as pointer:
            engine._core.check(lib.rtk_engine_drop_caches(pointer))

    with start(scene, math, _separate_memory=separate) as engine:
        assert hashes(engine, RUNS[scene][1], drop) == reference(scene, math)


def test_a_snapshot_resumes_in_its_own_engine_and_in_another(scene, math):
    ticks = RUNS[scene][1]
    saved_at = ticks * 3 // 4
    with start(scene, math) as engine, start(scene, math, backend="interp", seed=9) as other:
        engine.step(saved_at)
        saved = engine.snapshot()
        for each in engine, other:
            each.step(7)
            each.restore(saved)
            assert hashes(each, ticks - saved_at) == reference(scene, math)[saved_at:]
