"""What a Python host pays for a call, and what the vector environment gains.

An empty `engine.step()`, with the profiler on, is set beside a cffi call that takes the engine and
returns a number. The environments are `examples/cart_pole.py` in 1,000 worlds under random actions,
so about one world in 23 is reset at each step; both forms must give the same observations.
Gymnasium's own `CartPole-v1` gives a scale: its vector form is NumPy written for that one task.
"""

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv

import retick as rt
from examples import cart_pole
from retick._ffi import lib
from retick_gym import Env, VectorEnv
from retick_runner import load

CALLS, WORLDS, STEPS = 20_000, 1000, 5


def test_empty_step(side_by_side, ratios):
    with rt.Engine() as engine:
        step, bare, pointer = engine.step, lib.rtk_type_count, engine._core.pointer

        def steps():
            for _ in range(CALLS):
                step()

        def calls():
            for _ in range(CALLS):
                bare(pointer)

        times = side_by_side({"step": steps, "call": calls}, ticks=CALLS, rounds=31)
        assert engine.tick == 32 * CALLS
    ratios.add("empty engine.step() / bare cffi call", times["step"], times["call"], at_most=10)


def test_vector_environment(side_by_side, ratios):
    with load(cart_pole.build) as model:
        envs = {
            "vector": VectorEnv(model, cart_pole.TASK, WORLDS),
            "one thread": VectorEnv(model, cart_pole.TASK, WORLDS, threads=1),
            "sync": SyncVectorEnv([lambda: Env(model, cart_pole.TASK)] * WORLDS),
            "their sync": gymnasium.make_vec("CartPole-v1", WORLDS, vectorization_mode="sync"),
            "their vector": gymnasium.make_vec("CartPole-v1", WORLDS),
        }
    seen = {name: each.reset(seed=0)[0] for name, each in envs.items()}

    def contender(name):
        generator = np.random.default_rng(0)

        def run():
            for actions in generator.integers(0, 2, (STEPS, WORLDS)):
                seen[name] = envs[name].step(actions)[0]

        return run

    times = side_by_side({name: contender(name) for name in envs}, ticks=STEPS, rounds=15)
    np.testing.assert_array_equal(seen["vector"], seen["sync"])
    for title, top, bottom, target in [
        ("SyncVectorEnv of Env / VectorEnv", "sync", "vector", 10),
        ("SyncVectorEnv of Env / VectorEnv on one thread", "sync", "one thread", 10),
        ("CartPole-v1 in SyncVectorEnv / VectorEnv", "their sync", "vector", None),
        ("CartPole-v1's NumPy form / VectorEnv", "their vector", "vector", None),
    ]:
        ratios.add(f"1,000 worlds: {title}", times[top], times[bottom], at_least=target)
