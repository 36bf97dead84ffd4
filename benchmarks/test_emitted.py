"""A C host with the scripts compiled in, against the `native` back end, at 10,000 entities.

The host is a program of its own, built from the output of `retick build --emit-c` with `-O2` and
the flags of `retick config`, and it makes one call a tick. Python steps many ticks in one call.
Both use one thread, the same processor and the same compiler, and must end on the same hash.
"""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

import retick_checkpoint
import retick_runner
from benchmarks import workloads
from retick import _paths
from retick._core import ISAS
from retick.native import HOST_FLAGS, c_files

COUNT = 10_000
TICKS = {"steer": 2000, "particles": 1000, "flock": 10, "arena": 4}


def build(name, **options):
    if name == "steer":
        return workloads.build(workloads.steer, workloads.starting_columns(COUNT), **options)
    return retick_runner.load(name, parameters={"count": COUNT}, **options)


def build_host(engine, folder):
    retick_checkpoint.save(engine, folder / "model.rtk")
    for name, text in c_files(engine, "model").items():
        (folder / name).write_text(text)
    flags = ["-O2", *HOST_FLAGS, f"-I{folder}", f"-I{_paths.include_directories()[0]}"]
    sources = [Path(__file__).with_name("emitted_host.c"), folder / "model.c"]
    libraries = [_paths.library().with_name("libretick.a"), "-pthread", "-lm"]
    compiler = shlex.split(os.environ.get("CC", "cc"))
    subprocess.run([*compiler, *flags, *sources, *libraries, "-o", folder / "host"], check=True)
    return [folder / "host", folder / "model.rtk"]


@pytest.fixture
def one_processor():
    """Two processors of a virtual machine can differ in speed by more than the target allows."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    yield
    os.sched_setaffinity(0, allowed)


@pytest.mark.usefixtures("one_processor")
@pytest.mark.parametrize("name", TICKS)
def test_emitted(name, isa, tmp_path, side_by_side, ratios):
    ticks, hashes = TICKS[name], {}
    with build(name, backend="native", threads=1, isa=isa) as engine:
        command = [*build_host(engine, tmp_path), str(ISAS[isa])]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, text=True, **pipes) as host:

            def in_c():
                print(ticks, file=host.stdin, flush=True)
                hashes["host"] = int(host.stdout.readline())

            def in_python():
                engine.step(ticks)
                hashes["native"] = engine.state_hash()

            times = side_by_side({"host": in_c, "native": in_python}, ticks=ticks, rounds=31)
    assert hashes["host"] == hashes["native"]
    ratios.add(f"{name} 10k: emitted C / native", times["host"], times["native"], at_most=1.1)
