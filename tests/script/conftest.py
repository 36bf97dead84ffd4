import pytest

import retick as rt


@pytest.fixture(params=["fp32_pinned", "fpx16_16"])
def maths(request):
    return request.param


@pytest.fixture
def engine(maths):
    with rt.Engine(rt.Config(math=maths, tick_rate_hz=64, seed=3), backend="interp") as engine:
        yield engine


@pytest.fixture
def run(engine):
    """Steps a system once over `count` new entities, and reads back their first component."""

    def run(system, first, *others, count=1):
        engine.world.add_system(system)
        entities = engine.world.spawn(count, first, *others)
        engine.step(1)
        return engine.world.read(type(first), entities)

    return run
