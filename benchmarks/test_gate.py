"""How often the gate on times is right, in twenty trials of each kind against one baseline.

The planted slowdown is a `flock` with a quarter more boids at the same density. Only the ratio to
the reference is judged, and each trial gets a sixth of the time that `retick bench` takes by
default.
"""

from functools import partial

from retick_budget import Samples
from retick_budget._gate import FAILING, judge
from retick_budget._suites import Settings, measure
from retick_budget._timed import Effort
from retick_budget._workloads import Workload
from retick_runner import start

TRIALS = 20


def test_the_gate_tells_a_slowdown_from_noise(isa, ratios):
    def timed(count, seconds, baseline=None):
        opener = partial(start, "flock", parameters={"count": count}, threads=1, isa=isa)
        workload = Workload("flock", "flock", opener, ticks=4)
        settings = Settings({"isa": isa}, Effort(seconds=seconds))
        return measure("gate", "", [workload], [], settings, baseline).suite

    def passes(count):
        verdicts = judge(timed(count, 0.5, baseline), baseline)
        assert any(verdict.result != "INFO" for verdict in verdicts)
        return not any(verdict.result in FAILING for verdict in verdicts)

    baseline = timed(2000, 3)
    trials = [(passes(2000), not passes(2500)) for _ in range(TRIALS)]
    passed, caught = (Samples((sum(column),)) for column in zip(*trials, strict=True))
    ratios.add("unchanged code: passed / trials", passed, Samples((TRIALS,)), at_least=1)
    ratios.add("25% slower: caught / trials", caught, Samples((TRIALS,)), at_least=0.95)
