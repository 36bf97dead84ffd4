"""The scenes against Numba and Mesa, as they grow, and how long they take to start.

The peers start from the scene's own state. Numba searches a uniform grid and uses `fastmath`, so it
sums a boid's neighbours in vector lanes, where Retick keeps one order. Mesa's continuous space
measures the distance to every agent in each query, so that ratio grows with the count. `schelling`
runs its first ten ticks, while households still move. A start is the time to get native code in a
new process, with an empty cache or a filled one.
"""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from benchmarks import mesa_models, numba_flock
from retick_budget import Samples
from retick_runner import load
from retick_runner._scenes import scene_modules
from retick_scenes.flock import Boid, Rules
from retick_scenes.schelling import Census, Lot, Taste
from tests.scenes.paths import COLONY_SCENES

DT = 1 / 60


def scene(name, count, isa, *, threads=1, math="fp32_pinned"):
    options = {"backend": "native", "threads": threads, "math": math, "isa": isa}
    return load(name, parameters={"count": count}, **options)


def assert_same_headings(engine, headings):
    # A pair at the very edge of sight may be seen on one side only.
    errors = np.abs(engine.world.read(Boid).heading - headings).max(axis=1)
    assert np.mean(errors < 1e-4) > 0.995


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("label", "age"), [("scattered", 0), ("in flocks", 300)])
def test_flock_against_numba(label, age, threads, isa, side_by_side, ratios):
    if threads > numba.config.NUMBA_NUM_THREADS:
        pytest.skip("there is only one processor")
    numba.set_num_threads(threads)
    ticks = 4
    with scene("flock", 100_000, isa, threads=threads) as engine:
        engine.step(age)
        peer = numba_flock.Flock(engine.world.read(Boid), engine.world.resource(Rules), DT)
        engine.step()
        peer.step(1)
        assert_same_headings(engine, peer.state[:, 2:])
        contenders = {"native": lambda: engine.step(ticks), "Numba": lambda: peer.step(ticks)}
        times = side_by_side(contenders, ticks=ticks, rounds=11)
    name = f"flock 100k {label}, {threads} thread{'s' * (threads > 1)}: native / Numba"
    ratios.add(name, times["native"], times["Numba"], at_most=1)


def test_flock_against_mesa(isa, side_by_side, ratios):
    with scene("flock", 10_000, isa) as engine, scene("flock", 10_000, isa, math="fpx16_16") as fx:
        peer = mesa_models.Flock(engine.world.read(Boid), engine.world.resource(Rules), DT)
        contenders = {"fp32": engine.step, "fixed": fx.step, "Mesa": peer.step}
        times = side_by_side(contenders, ticks=1, rounds=3)
        assert_same_headings(engine, [bird.heading for bird in peer.agents])
    for math in "fp32", "fixed":
        ratios.add(f"flock 10k: Mesa / native {math}", times["Mesa"], times[math], at_least=100)


def test_schelling_against_mesa(isa, side_by_side, ratios):
    """Every round is the first ticks of a new town, since a settled one has no moves to make."""
    ticks, rounds = 10, 7
    with scene("schelling", 10_000, isa, math="fpx16_16") as engine:
        lots, similar = engine.world.read(Lot).group, engine.world.resource(Taste).similar
        towns = [mesa_models.Schelling(lots, similar) for _ in range(rounds + 1)]
        waiting, start = iter(towns), engine.snapshot()

        def ours():
            engine.restore(start)
            engine.step(ticks)

        def theirs():
            town = next(waiting)
            for _ in range(ticks):
                town.step()

        times = side_by_side({"native": ours, "Mesa": theirs}, ticks=ticks, rounds=rounds)
        moved = engine.measurements(Census).moved[-ticks:].sum()
        assert moved == pytest.approx(towns[-1].moved, rel=0.1)
    ratios.add("schelling 10k: Mesa / native", times["Mesa"], times["native"], at_least=100)


@pytest.mark.parametrize(("name", "math"), [("flock", "fp32_pinned"), ("ecosystem", "fpx16_16")])
def test_cost_per_entity(name, math, isa, side_by_side, ratios):
    """Both sizes run the same ticks, so that their densities and populations change alike."""
    ticks = 3
    with (
        scene(name, 1_000_000, isa, math=math) as large,
        scene(name, 100_000, isa, math=math) as small,
    ):
        contenders = {"1M": lambda: large.step(ticks), "100k": lambda: small.step(ticks)}
        times = side_by_side(contenders, ticks=ticks, rounds=9)
        costs = [
            Samples(tuple(us * 1000 / engine.world.count() for us in times[size].values), "ns")
            for size, engine in (("1M", large), ("100k", small))
        ]
    ratios.add(f"{name}, cost per entity: 1M / 100k", *costs, at_most=1.5)


# Asking an engine for its back end compiles its scripts, without running a tick.
START = """
import sys, time
from retick_runner import load
engine = load(sys.argv[1], isa=sys.argv[2], threads=1)
began = time.perf_counter()
assert engine.backend == "native"
print((time.perf_counter() - began) * 1000)
"""


@pytest.fixture(scope="module")
def with_bytecode(isa, tmp_path_factory):
    """An environment in which Python finds its modules compiled, as in an installation."""
    environment = {**os.environ, "PYTHONPYCACHEPREFIX": str(tmp_path_factory.mktemp("bytecode"))}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.check_output([sys.executable, "-c", START, "simtick", isa], env=environment)
    return environment


@pytest.mark.parametrize("name", sorted(scene_modules().keys() - COLONY_SCENES))
def test_start(name, isa, with_bytecode, tmp_path, ratios):
    """What native code adds to a new process. An empty cache costs the self-test too."""

    def start(cache):
        environment = {**with_bytecode, "RETICK_CACHE_DIR": str(tmp_path / f"cache{cache}")}
        command = [sys.executable, "-c", START, name, isa]
        return float(subprocess.check_output(command, env=environment))

    for label, limit_ms in ("first compile", 2000), ("cached start", 50):
        taken = Samples(tuple(start(cache) for cache in range(3)), "ms")
        ratios.add(f"{name}: {label} / limit", taken, Samples((limit_ms,) * 3, "ms"), at_most=1)
