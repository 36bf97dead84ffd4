"""The viewer, sweeps and export, which must stay out of a run's way.

The viewer runs 100,000 `particles` flat out in its own process, beside the same run with no viewer.
Its stalled page has asked for a frame and reads nothing. A sweep is four jobs of `flock` that take
three seconds each, on a Dask cluster that is already up, beside plain processes that run the same
jobs. Export's peak memory is that of a process that exports `arena`.
"""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import pytest

from retick_budget import Samples
from retick_replay import Recorder
from retick_runner import load, sweep
from retick_runner._cluster import cluster
from tests.cli.commands import started

PARTICLES = {"count": 100_000}
BOIDS, JOB_SECONDS, JOBS = {"count": 10_000}, 3, 4


def test_a_run_with_a_page(ratios):
    from tests.viewer.serving import Page, socket_of

    def viewed_rate(url, is_reading):
        with socket_of(url) as socket, socket_of(url, max_queue=1) as stalled:
            page = Page(socket)
            page.ask("speed", 0)
            first = int(page.frame(lambda head: not head["playing"])["tick"])
            began = time.perf_counter()
            page.ask("play")
            while time.perf_counter() < began + 1:
                stalled.send("next")
                page.frame() if is_reading else time.sleep(0.1)
            page.ask("pause")
            elapsed = time.perf_counter() - began
            head = page.frame(lambda head: not head["playing"] and int(head["tick"]) > first)
            return (int(head["tick"]) - first) / elapsed

    rates = {"alone": [], "stalled": [], "reading": []}
    command = ("view", "particles", "--parameter", "count=100000", "--threads", 1)
    with load("particles", parameters=PARTICLES, threads=1) as engine, started(*command) as process:
        url = process.stdout.readline().strip()
        engine.step(2000)
        for _ in range(5):
            began = time.perf_counter()
            rates["alone"].append(engine.step(2000) / (time.perf_counter() - began))
            for name in "stalled", "reading":
                rates[name].append(viewed_rate(url, name == "reading"))
    alone, stalled, reading = (Samples(tuple(each), "ticks/s") for each in rates.values())
    ratios.add("particles 100k: with a stalled page / with none", stalled, alone, at_least=0.8)
    ratios.add("particles 100k: with a page that keeps up / with none", reading, alone)


def ticks_of_a_job():
    with load("flock", parameters=BOIDS, threads=1) as engine:
        ticks, end = engine.step(1), time.perf_counter() + JOB_SECONDS
        while time.perf_counter() < end:
            ticks += engine.step(100)
    return ticks


def run_job(seed, ticks):
    with load("flock", seed=seed, parameters=BOIDS, threads=1) as engine:
        engine.step(ticks)
        return f"{engine.state_hash():016x}"


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="there is only one processor")
def test_two_workers(ratios):
    times, hashes, job_ticks = {}, set(), ticks_of_a_job()

    def on_pool(pool, ticks):
        return list(pool.map(run_job, range(JOBS), [ticks] * JOBS))

    def on_cluster(client, ticks):
        options = {"seeds": range(JOBS), "ticks": ticks, "parameters": BOIDS}
        return sweep("flock", **options, scheduler=client)["hash"].to_pylist()

    with ExitStack() as stack:
        context, contenders = multiprocessing.get_context("spawn"), {}
        for count in 1, 2:
            contenders[on_pool, count] = stack.enter_context(ProcessPoolExecutor(count, context))
            contenders[on_cluster, count] = stack.enter_context(cluster(None, count, JOBS))
        for (run, _), place in contenders.items():
            run(place, 1)
        for _ in range(3):
            for (run, count), place in contenders.items():
                began = time.perf_counter()
                hashes.add(tuple(run(place, job_ticks)))
                times.setdefault((run, count), []).append(time.perf_counter() - began)
    assert len(hashes) == 1
    gains = (
        Samples(tuple(times[run, 1]), "s") / Samples(tuple(times[run, 2]), "s")
        for run in (on_cluster, on_pool)
    )
    ratios.add("sweep: gain of 2 workers / of 2 processes", *gains, at_least=0.85)


EXPORT = """
import re, sys, retick_runner
retick_runner.export(sys.argv[1], sys.argv[2], stop=int(sys.argv[3]), threads=1)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="needs Linux's /proc")
def test_the_memory_of_an_export(tmp_path, ratios):
    with load("arena", parameters={"endless": True}, threads=1) as engine:
        engine.attach(Recorder(log := tmp_path / "arena.rtl"))
        engine.step(30_000)

    def peak(ticks):
        command = [sys.executable, "-c", EXPORT, log, tmp_path / str(ticks), str(ticks)]
        return Samples((int(subprocess.check_output(command)) / 1024,), "MiB")

    ratios.add("export's peak memory: 30,000 / 6,000 ticks", peak(30_000), peak(6_000), at_most=1.1)
