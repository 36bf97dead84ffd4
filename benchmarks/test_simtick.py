"""The `simtick` scene's `step()` and `state_hash()` from Python, every tick.

The peer is the same tick in C, with Laige's byte-wise hash.
"""

import ctypes

import numpy as np
import pytest

import retick as rt
import retick_runner
from retick_scenes import simtick

TICKS, ROUNDS = 100, 39  # with the round of warming up, the 4,000 ticks of Laige's own benchmark
LAIGE_HASHES = {"fpx16_16": 0x7840644A24334CD0, "fp32_pinned": 0x7A60D70232E448C7}


@pytest.mark.parametrize("math", LAIGE_HASHES)
def test_simtick(math, isa, c_peer, side_by_side, ratios):
    peer, floating = c_peer("simtick.c"), math == "fp32_pinned"
    peer.simtick_run.restype = ctypes.c_uint64
    peer.simtick_start(floating)
    hashes = []
    with retick_runner.load("simtick", math=math, backend="interp", threads=1, isa=isa) as engine:

        def run():
            for _ in range(TICKS):
                engine.step()
                hashes.append(engine.state_hash())

        contenders = {"interp": run, "C": lambda: peer.simtick_run(TICKS)}
        times = side_by_side(contenders, ticks=TICKS, rounds=ROUNDS)
        ours = engine.world.read(rt.Position2D).position

    theirs = np.empty((simtick.MOVERS, 2), np.float32 if floating else np.int32)
    peer.simtick_positions(ctypes.c_void_p(theirs.ctypes.data))
    np.testing.assert_array_equal(ours, theirs[::-1] / (1 if floating else 65536))
    assert peer.simtick_run(0) == LAIGE_HASHES[math]
    assert len(set(hashes)) == 4000
    ratios.add(f"simtick {math}: C with FNV / interp", times["C"], times["interp"], at_least=10)
