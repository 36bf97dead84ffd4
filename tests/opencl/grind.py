"""Runs every kernel, for Oclgrind to watch. With "planted", it adds three that are at fault."""

import sys

import numpy as np

import retick as rt
import retick_colony as rc
from retick_opencl import _driver, _programs
from retick_opencl._devices import opencl
from retick_opencl._selftest import Exactness, Verdict
from tests.opencl.models import Nudge, dots, hashes, hive

cl = opencl()
KEPT = []  # Oclgrind gives a new buffer what it knew of an old one, so none is let go.
DISTANCE = """__kernel void distance_to(__global char *from, __global char *to, __global ulong *out)
{ *out = (ulong)to - (ulong)from; }"""
PLACE = """__kernel void place(__global const char *from, __global char *to, ulong offset)
{ to[offset + get_global_id(0)] = from[get_global_id(0)]; }"""
PLANTED = """
__kernel void races(__global int *a) { a[0] = get_global_id(0); }
__kernel void overruns(__global int *a) { a[get_global_id(0) + 1] = 1; }
__kernel void guesses(__global int *a) { if (a[get_global_id(0)]) a[get_global_id(0)] = 2; }
"""


class SeparateBuffers:
    """A buffer for each allocation, so that a step from one into the next is seen. An address is
    the distance from the first buffer, which works on a device whose pointers are plain numbers."""

    def __init__(self, device, queue, *, junk):
        self.queue, self.buffers = queue, {}
        self.buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 8)
        self.kernel = cl.Kernel(_programs.build(device, DISTANCE, ["-w"], "a test"), "distance_to")
        self.place = cl.Kernel(_programs.build(device, PLACE, ["-w"], "a test"), "place")

    def allocate(self, size):
        buffer = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)
        self.kernel(self.queue, (1,), (1,), self.buffer, buffer, self.buffer)
        cl.enqueue_copy(self.queue, address := np.zeros(1, np.uint64), self.buffer)
        self.buffers[address.item()] = buffer
        KEPT.extend([buffer, self.buffer])
        return address.item()

    def release(self, address):
        del self.buffers[address]

    def locate(self, address):
        start = max(each for each in self.buffers if each <= address)
        return self.buffers[start], address - start


def upload(driver, to, data):
    """Oclgrind forgets the rest of a buffer when the host writes a part, so a kernel does that."""
    whole = cl.Buffer(driver.queue.context, cl.mem_flags.READ_WRITE, len(data))
    cl.enqueue_copy(driver.queue, whole, data)
    buffer, offset = driver.memory.locate(to)
    driver.memory.place(driver.queue, (len(data),), None, whole, buffer, np.uint64(offset))
    KEPT.append(whole)


def copy(driver, to, source, size):
    buffer, offset = driver.memory.locate(source)
    cl.enqueue_copy(driver.queue, data := np.empty(size, np.uint8), buffer, src_offset=offset)
    upload(driver, to, data)


def agree(build, ticks, **options):
    with build("interp") as ours, build("opencl,group=8") as theirs:
        assert hashes(theirs, ticks, **options) == hashes(ours, ticks, **options)


def colony(backend):
    simulation = rc.Simulation(engine=rt.Engine(rt.Config(math="fp32_pinned"), backend=backend))
    for number in range(6):
        simulation.add_cell(rc.CellInit(position=(0.3 * number, 0.7 * number, 0)))
    simulation.step(0.1)
    simulation.relax_cell_mechanics()
    return simulation.engine


@rt.function
def leaks(cell: rc.RateCell):
    leak = 0.1 * cell.surface_area * (cell.species[0] - cell.signals[0])
    return (1.0 - leak / cell.volume,), (leak,)


def chemistry(backend):
    engine = rt.Engine(rt.Config(math="fp32_pinned"), backend=backend)
    simulation = rc.Simulation(engine=engine, species_count=1)
    grid = rc.SignalGridSpec(
        signal_count=1,
        shape=(5, 3, 1),
        origin=(-4, -2, 0),
        spacing=(2, 2, 1),
        diffusion=[2],
        advection=[(0.5, 0, 0)],
        integration=rc.SignalIntegrationKind.BACKWARD_EULER,
    )
    simulation.configure_signal_grid(grid)
    simulation.set_coupled_rate_plan(leaks)
    for x in (-4, 0.5, 4):
        simulation.add_cell(rc.CellInit(position=(x, x / 2, 0), species=[1]))
    simulation.step(0.05)
    return engine


def main():
    # The self-test would take minutes here, and its kernel has no index to get wrong.
    _driver.self_test = lambda _: Verdict(Exactness.EXACT, (), (), "exact")
    _driver.Memory = SeparateBuffers
    _driver.Driver.upload, _driver.Driver.copy = upload, copy
    if sys.argv[1:] == ["planted"]:
        device = _driver.choose("opencl", 0)
        queue, kept = cl.CommandQueue(_programs.context(device._handle)), {}
        for kernel in _programs.build(device, PLANTED, ["-w"], "a test").all_kernels():
            kernel(
                queue, (2,), (1,), kept.setdefault(kernel, cl.Buffer(queue.context, 1, 8))
            ).wait()
        return
    agree(lambda backend: hive(backend, 70), 2, inputs=[Nudge(amount=1)])
    at = np.random.default_rng(1).uniform(-4, 9, (20, 3))
    at[3, 1] = np.nan
    agree(lambda backend: dots(backend, "fp32_pinned", at, 5.0, 10, side=1.0, wrap=(0, 6, 0)), 1)
    agree(colony, 0)
    agree(chemistry, 0)
    print("ran on", _driver.choose("opencl", 0).platform)


if __name__ == "__main__":
    main()
