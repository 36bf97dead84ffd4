"""A colony's growth and one pass of mechanics, against CellModeller2 and against its own size.

Both sides start from the same flat colony of 7,000 cells, and must take as many iterations.
*Packed* grew with growth that yields to pressure, and has three or four contacts a cell. *Squeezed*
grew freely with one pass a step, so its cells overlap deeply and have nine; the solve then takes
most of the time, and waits for memory. The peer is CellModeller2's CPU back end at commit 84c95bb,
which has one thread. It is timed only if `RETICK_CELLMODELLER2` names a Python that imports it.
Each side makes two passes in its turn and the second counts, so caches are as warm as in a run.

For the scaling, copies of a packed colony lie side by side with their slots shuffled. The cost of
an iteration is the whole pass's, contacts included, divided by the cells and the iterations. Memory
is what the process gains, with the lineage of such a colony and a transaction's copy of the state.
"""

import functools
import multiprocessing
import os
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import retick as rt
from benchmarks.test_memory import STATM, resident_bytes
from retick_budget import Samples
from retick_colony import Simulation
from tests.colony.colonies import Culture, tile

DT = 0.025
PEER = os.environ.get("RETICK_CELLMODELLER2")


@functools.cache
def grown(kind, count):
    if kind == "packed":
        return Culture().grow_to(count, DT, max_substeps=8).export_state()
    return Culture(rate=1, sizes=(3.5, 4.0)).grow_to(count, DT).export_state()


def colony(state=None, threads=1, isa=None):
    engine = rt.Engine(rt.Config(math="fp32_pinned"), threads=threads, isa=isa)
    simulation = Simulation(engine=engine)
    if state is not None:
        simulation.import_state(state)
    return simulation


def timer(simulation):
    """A function that gives the seconds and iterations of a step and a pass from this state."""
    start = simulation.engine.snapshot()

    def run():
        simulation.engine.restore(start)
        began = time.perf_counter()
        simulation.step(DT)
        iterations = simulation.relax_cell_mechanics().report.iterations
        return time.perf_counter() - began, iterations

    return run


def in_turns(contenders, rounds):
    """For each, its milliseconds and its iterations."""
    runs = [[(run(), run())[1] for run in contenders] for _ in range(rounds)]
    return [
        (Samples(tuple(seconds * 1e3 for seconds, _ in own), "ms"), own[-1][1])
        for own in zip(*runs, strict=True)
    ]


@pytest.mark.skipif(not PEER, reason="RETICK_CELLMODELLER2 names no Python with cellmodeller2")
@pytest.mark.parametrize("kind", ["packed", "squeezed"])
def test_a_pass_against_cellmodeller2(kind, isa, ratios, tmp_path):
    state, path = grown(kind, 7000), tmp_path / "cells.npz"
    np.savez(path, **state.cells)
    ours, threaded = colony(state, 1, isa), colony(state, None, isa)
    command = [PEER, Path(__file__).with_name("cellmodeller2_pass.py"), path, str(DT)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:

        def theirs():
            print(file=peer.stdin, flush=True)
            seconds, iterations = peer.stdout.readline().split()
            return float(seconds), int(iterations)

        (slow, needed), (one, taken), (many, _) = in_turns(
            [theirs, timer(ours), timer(threaded)], 11
        )
    assert abs(taken - needed) <= 1
    # Where two centrelines cross, the peer parts them along z, and Retick within the plane.
    apart = np.linalg.norm(ours.column("position") - np.load(path)["position"], axis=1)
    assert np.median(apart) < 0.01
    name = f"{kind} pass, 7,000 cells: CellModeller2 / Retick"
    ratios.add(f"{name}, 1 thread", slow, one, at_least=8)
    ratios.add(f"{name}, all threads", slow, many, at_least=8)


def tiled(state, copies, isa=None):
    return tile(colony(state), copies, colony(isa=isa))


def test_the_cost_of_a_cell_from_ten_thousand_to_a_million(isa, ratios):
    state = grown("packed", 10_000)
    colonies = [tiled(state, copies, isa) for copies in (1, 100)]
    small, large = (
        Samples(tuple(ms * 1e6 / each.cell_count / iterations for ms in times.values), "ns")
        for each, (times, iterations) in zip(
            colonies, in_turns(list(map(timer, colonies)), 6), strict=True
        )
    )
    ratios.add("cell and iteration: 1M cells / 10k", large, small, at_most=2)


def bytes_per_cell(state, copies):
    state = tiled(state, copies).export_state()
    count = len(state.cells["id"])
    children = np.arange(2, 2 * count, dtype=np.uint64)
    cells = {**state.cells, "id": state.cells["id"] + np.uint64(count - 1)}
    state = replace(state, cells=cells, children=children, parents=children // 2, next_id=2 * count)
    before = resident_bytes()
    simulation = colony(state)
    for _ in range(2):
        with simulation.transaction():
            simulation.step(DT)
            simulation.relax_cell_mechanics()
    simulation.engine.state_hash()
    return (resident_bytes() - before) / count


@pytest.mark.skipif(not STATM.exists(), reason="only Linux tells a process's resident size so")
def test_the_memory_of_a_million_cells(ratios):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        used = pool.submit(bytes_per_cell, grown("packed", 10_000), 100).result()
    ratios.add("1M cells: each / 1 KB", Samples((used,), "B"), Samples((1000,), "B"), at_most=1)
