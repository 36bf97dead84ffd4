"""A device's memory as one buffer that grows.

OpenCL 1.2 cannot keep a pointer in a buffer, and a lookup must reach any table's columns. Offsets
into one buffer can be kept anywhere, and survive its growth.
"""

import bisect
from typing import Any

import numpy as np

from retick import RetickError
from retick_opencl._devices import Device, opencl

_ALIGNMENT = 256
_FIRST_SIZE = 1 << 20
_JUNK = np.uint32(0xFFA5C3E1)  # a NaN, a negative number, and an index beyond any table


class Memory:
    def __init__(self, device: Device, queue: Any, *, junk: bool) -> None:
        self._device, self._queue, self._junk = device, queue, junk
        self.buffer: Any = None
        self._size = _ALIGNMENT  # No allocation is at 0.
        self._sizes: dict[int, int] = {}
        self._gaps: list[tuple[int, int]] = []
        self._grow(_ALIGNMENT)

    def locate(self, address: int) -> tuple[Any, int]:
        """The buffer that holds an address, and the offset in it."""
        return self.buffer, address

    def allocate(self, size: int) -> int:
        size = max(-(-size // _ALIGNMENT), 1) * _ALIGNMENT
        if all(end - start < size for start, end in self._gaps):
            self._grow(size)
        _, number = min(
            (end - start, n) for n, (start, end) in enumerate(self._gaps) if end - start >= size
        )
        start, end = self._gaps[number]
        self._gaps[number : number + 1] = [(start + size, end)] if start + size < end else []
        self._sizes[start] = size
        if self._junk:
            opencl().enqueue_fill_buffer(self._queue, self.buffer, _JUNK, start, size)
        return start

    def release(self, address: int) -> None:
        self._add_gap(address, address + self._sizes.pop(address))

    def _add_gap(self, start: int, end: int) -> None:
        first = last = bisect.bisect(self._gaps, (start, end))
        if last < len(self._gaps) and self._gaps[last][0] == end:
            end, last = self._gaps[last][1], last + 1
        if first > 0 and self._gaps[first - 1][1] == start:
            start, first = self._gaps[first - 1][0], first - 1
        self._gaps[first:last] = [(start, end)]

    def _grow(self, wanted: int) -> None:
        cl, most = opencl(), self._device.memory_bytes // _ALIGNMENT * _ALIGNMENT
        ends_free = self._gaps and self._gaps[-1][1] == self._size
        used = self._gaps[-1][0] if ends_free else self._size
        needed = used + wanted
        for size in (min(max(needed, 2 * self._size, _FIRST_SIZE), most), needed):
            if not needed <= size <= most:
                continue
            try:
                grown = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, size)
                # A driver may put off finding the memory until it is first used.
                if self.buffer is None:
                    cl.enqueue_copy(self._queue, grown, np.full(_ALIGNMENT // 4, _JUNK))
                else:
                    cl.enqueue_copy(self._queue, grown, self.buffer, byte_count=used).wait()
            except cl.Error:
                continue
            self._add_gap(self._size, size)
            self.buffer, self._size = grown, size
            return
        raise RetickError(
            f"{self._device} has no room for {wanted / 2**20:.1f} MiB beside the "
            f"{sum(self._sizes.values()) / 2**20:.1f} MiB in use, and never gives more than "
            f"{most / 2**20:.0f} MiB; make the world or its entity_budget smaller, or choose "
            "another device",
            code="out_of_memory",
        )
