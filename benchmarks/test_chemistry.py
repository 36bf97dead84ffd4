"""A colony's rates and signal grids, against CellModeller2 on the same models.

Each figure is one `Simulation.step`, growth included, on one thread with the rates interpreted.
Both sides must end with the same sums. The peer is CellModeller2's CPU back end at commit 84c95bb,
and is timed only if `RETICK_CELLMODELLER2` names a Python that imports it.
"""

import os
import subprocess

import pytest

import retick as rt
import retick_colony
from benchmarks import chemistry_models
from retick_budget import Samples

PEER = os.environ.get("RETICK_CELLMODELLER2")
ROUNDS = 6


@pytest.mark.skipif(not PEER, reason="RETICK_CELLMODELLER2 names no Python with cellmodeller2")
@pytest.mark.parametrize("name", chemistry_models.WORKLOADS)
def test_a_step_against_cellmodeller2(name, isa, ratios):
    engine = rt.Engine(rt.Config(math="fp32_pinned"), backend="interp", threads=1, isa=isa)
    simulation, rounds = chemistry_models.build(retick_colony, name, engine=engine), []
    command, pipe = [PEER, "-P", chemistry_models.__file__, name], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as peer:
        for _ in range(ROUNDS):
            print(file=peer.stdin, flush=True)
            theirs = tuple(map(float, peer.stdout.readline().split()))
            ours = chemistry_models.timed_round(simulation)
            assert ours[1:] == pytest.approx(theirs[1:], rel=1e-4)
            rounds.append((theirs[0] * 1e3, ours[0] * 1e3))
    times = [Samples(each, "ms") for each in zip(*rounds[1:], strict=True)]
    ratios.add(f"{name}: CellModeller2 / Retick", *times)
