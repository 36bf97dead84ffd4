"""What a second thread gains on a million rows of *steer*.

The yardstick is what the machine gives two processes that share nothing, with half of the rows
each.
"""

import multiprocessing
import os

import numpy as np
import pytest

from benchmarks import workloads

COUNT, TICKS = 1_000_000, 20


def run_half(pipe, half, isa):
    columns = [np.split(column, 2)[half] for column in workloads.starting_columns(COUNT)]
    with workloads.build(workloads.steer, columns, backend="interp", threads=1, isa=isa) as engine:
        while ticks := pipe.recv():
            pipe.send(engine.step(ticks))
        pipe.send(workloads.columns_of(engine))


@pytest.fixture
def ask_halves(isa):
    """Asks two processes, each with half of the rows, to run ticks, or with 0 for their columns."""
    context = multiprocessing.get_context("spawn")
    pipes, workers = [], []
    for half in range(2):
        ours, theirs = context.Pipe()
        pipes.append(ours)
        workers.append(context.Process(target=run_half, args=(theirs, half, isa)))
        workers[-1].start()
        theirs.close()

    def ask(ticks):
        for pipe in pipes:
            pipe.send(ticks)
        return [pipe.recv() for pipe in pipes]

    yield ask
    for worker in workers:
        worker.terminate()
        worker.join()


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="there is only one processor")
def test_two_threads(isa, ask_halves, side_by_side, ratios):
    columns = workloads.starting_columns(COUNT)
    with (
        workloads.build(workloads.steer, columns, backend="interp", threads=1, isa=isa) as one,
        workloads.build(workloads.steer, columns, backend="interp", threads=2, isa=isa) as two,
    ):
        contenders = {
            "threads": lambda: two.step(TICKS),
            "alone": lambda: one.step(TICKS),
            "processes": lambda: ask_halves(TICKS),
        }
        times = side_by_side(contenders, ticks=TICKS, rounds=31)
        assert one.state_hash() == two.state_hash()
        for whole, *halves in zip(workloads.columns_of(two), *ask_halves(0), strict=True):
            np.testing.assert_array_equal(whole, np.concatenate(halves))
    gains = (times["alone"] / times[name] for name in ("threads", "processes"))
    ratios.add("steer 1M: gain of 2 threads / of 2 processes", *gains, at_least=0.85)
