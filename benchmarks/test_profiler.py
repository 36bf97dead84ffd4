"""What the profiler costs a tick of `flock` with 10,000 boids, on the native back end.

The cost is far below the noise of such a tick. So it is also taken from a flock of one boid, which
has the same rows to time, as the difference between the profiler on and off.
"""

from retick_budget import Samples, interleave
from retick_profiler import Profiler
from retick_runner import load


def on_and_off(count, ticks, isa):
    with load("flock", parameters={"count": count}, backend="native", threads=1, isa=isa) as engine:
        profiler, start, hashes = Profiler(engine), engine.snapshot(), set()

        def prepare(enabled):
            hashes.add(engine.state_hash() if engine.tick else None)
            engine.restore(start)
            profiler.enabled = enabled

        contenders = {
            "on": lambda: engine.step(ticks),
            "switch off": lambda: prepare(False),
            "off": lambda: engine.step(ticks),
            "switch on": lambda: prepare(True),
        }
        times = interleave(contenders, ticks=ticks, rounds=301)
    assert len(hashes - {None}) == 1
    return times["on"], times["off"]


def test_cost_of_the_profiler(isa, ratios):
    on, off = on_and_off(10_000, 1, isa)
    ratios.add("flock 10k: profiler on / off", on, off, at_most=1.01)
    pairs = zip(*(each.values for each in on_and_off(1, 500, isa)), strict=True)
    cost = Samples(tuple(max(with_it - without, 0) for with_it, without in pairs), "us")
    hundredth = Samples(tuple(tick / 100 for tick in off.values), "us")
    ratios.add("the profiler's cost / 1% of that tick", cost, hundredth, at_most=1)
