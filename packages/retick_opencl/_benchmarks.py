"""What a device's back end is held to: its traffic, and its speed beside a hand-written kernel."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from retick import Engine
from retick_opencl import _programs, _steer
from retick_opencl._driver import Driver
from retick_opencl._traffic import Traffic, traffic

QUIET_SCENES = ("particles", "flock", "life")
"""Between them they use lookups, neighbours, grids, totals and measurements, and spawn nothing."""
QUIET_TICKS = 100
MOST_STEER_RATIO = 1.25

_BY_HAND = """
#pragma OPENCL FP_CONTRACT OFF
__kernel void steer(__global float *restrict x, __global float *restrict y,
                    __global float *restrict vx, __global float *restrict vy,
                    __global float *restrict fuel, __global uint *restrict noise,
                    float goal_x, float goal_y, uint count)
{
    const float pull = 0.5f, drag = 0.125f, dt = 0.015625f, top_speed = 20.0f;
    size_t i = get_global_id(0);
    if (i >= count) return;
    uint draw = noise[i] = noise[i] * 1664525u + 1013904223u;
    float swerve = (float)(int)draw * 0x1p-31f + 0.25f;
    float ahead_x = goal_x - x[i], ahead_y = goal_y - y[i];
    float u = vx[i] + (ahead_x * pull + -ahead_y * swerve - vx[i] * drag) * dt;
    float v = vy[i] + (ahead_y * pull + ahead_x * swerve - vy[i] * drag) * dt;
    float speed = sqrt(u * u + v * v);
    float ratio = top_speed / speed;
    float scale = speed > top_speed ? ratio : 1.0f;
    vx[i] = u *= scale;
    vy[i] = v *= scale;
    x[i] += u * dt;
    y[i] += v * dt;
    float left = fuel[i] - speed * dt;
    fuel[i] = left < 0.0f ? 100.0f : left;
}
"""


def steady_traffic(engine: Engine) -> Traffic:
    """That of QUIET_TICKS ticks in one step, once the world is on the device."""
    engine.step(2)
    before = traffic(engine)
    engine.step(QUIET_TICKS)
    return traffic(engine) - before


class SteerRace:
    """Steer as a script and as a kernel of its own, on one device and from the same values."""

    def __init__(self, engine: Engine, columns: _steer.Columns, ticks: int) -> None:
        driver = engine._backend.device
        assert isinstance(driver, Driver)
        self._engine, self._driver, self._ticks = engine, driver, ticks
        cl, self._count = driver.cl, len(columns[0])
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        self._buffers = [cl.Buffer(driver.queue.context, flags, hostbuf=each) for each in columns]
        program = _programs.build(driver.device, _BY_HAND, driver.build_options, "steer")
        self._kernel = cl.Kernel(program, "steer")
        self._kernel.set_args(*self._buffers, *map(np.float32, _steer.GOAL), np.uint32(self._count))

    def contenders(self) -> dict[str, Callable[[], Any]]:
        return {"script": lambda: self._engine.step(self._ticks), "by hand": self._by_hand}

    def _by_hand(self) -> None:
        driver = self._driver
        size = -(-self._count // driver.group) * driver.group
        for _ in range(self._ticks):
            driver.cl.enqueue_nd_range_kernel(driver.queue, self._kernel, (size,), (driver.group,))
        driver.queue.finish()

    def agrees(self) -> bool:
        """Whether the two have come to the same bits."""
        theirs = np.empty(self._count, np.uint32)
        for ours, buffer in zip(_steer.columns_of(self._engine), self._buffers, strict=True):
            self._driver.cl.enqueue_copy(self._driver.queue, theirs, buffer)
            if not np.array_equal(ours.view(np.uint32), theirs):
                return False
        return True


@contextlib.contextmanager
def steer_race(backend: str, count: int, ticks: int) -> Iterator[SteerRace]:
    columns = _steer.starting_columns(count)
    with _steer.build(_steer.steer, columns, backend=backend) as engine:
        yield SteerRace(engine, columns, ticks)
