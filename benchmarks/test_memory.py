"""The resident memory of ten million entities, after a tick and a hash.

Each may take 1.25 times the bytes of its columns, and 16 more.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import retick as rt
from benchmarks.workloads import Body, movers
from retick_budget import Samples

COUNT, COLUMN_BYTES = 10_000_000, 16
STATM = Path("/proc/self/statm")


def resident_bytes():
    return int(STATM.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def bytes_per_entity(batches):
    before = resident_bytes()
    with rt.Engine(rt.Config(math="fp32_pinned"), backend="interp") as engine:
        engine.world.add_system(movers)
        for _ in range(batches):
            engine.world.spawn(COUNT // batches, Body(position=(0, 0), velocity=(1, 2)))
        engine.step(2)
        engine.state_hash()
        assert engine.world.count(Body) == COUNT
        return (resident_bytes() - before) / COUNT


@pytest.mark.skipif(not STATM.exists(), reason="only Linux tells a process's resident size so")
@pytest.mark.parametrize(("label", "batches"), [("one spawn", 1), ("100 spawns", 100)])
def test_ten_million_entities(label, batches, ratios):
    # A fresh process has no freed memory that the entities could move into unseen.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        used = pool.submit(bytes_per_entity, batches).result()
    assert used >= COLUMN_BYTES
    allowed = Samples((1.25 * COLUMN_BYTES + 16,), "B")
    name = f"10M entities, {label}: each / (1.25 columns + 16)"
    ratios.add(name, Samples((used,), "B"), allowed, at_most=1)
