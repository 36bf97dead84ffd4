"""Ticks under a host's allocator, which counts its calls and can refuse one."""

import gc

import numpy as np
import pytest

import retick as rt
from retick._ffi import ffi
from tests.core.busy import Ant, Rain, populate


class Allocator:
    def __init__(self):
        self.calls, self.failing_call, self.blocks = 0, None, {}
        self._functions = (
            ffi.callback("void *(void *, size_t)", self._allocate),
            ffi.callback("void (void *, void *, size_t)", self._release),
        )
        self.struct = (*self._functions, ffi.NULL)

    def _allocate(self, _, size):
        self.calls += 1
        if self.calls == self.failing_call:
            return ffi.NULL
        block = np.empty(size, np.uint8)
        self.blocks[block.ctypes.data] = block
        return ffi.cast("void *", block.ctypes.data)

    def _release(self, _, memory, size):
        assert self.blocks.pop(int(ffi.cast("uintptr_t", memory))).size == size

    @property
    def live_bytes(self):
        return sum(block.size for block in self.blocks.values())


@pytest.mark.parametrize("backend", ["interp", "native"])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_steady_tick_allocates_nothing(backend, threads):
    allocator = Allocator()
    config = rt.Config(churn_per_frame_budget=0)
    with rt.Engine(config, backend=backend, threads=threads, _allocator=allocator.struct) as engine:
        populate(engine, ants=4000)
        for _ in range(12):
            engine.step()
        calls = allocator.calls
        for _ in range(40):
            engine.step()
            engine.state_hash()
        assert allocator.calls == calls
        engine.world.spawn(4000, Ant(position=(0, 0)))
        assert allocator.calls > calls


@pytest.mark.parametrize("separate_memory", [False, True])
def test_a_tick_that_runs_out_of_memory_can_be_restored_and_repeated(separate_memory):
    allocator = Allocator()
    options = {"_allocator": allocator.struct, "_separate_memory": separate_memory}
    original = populate(rt.Engine(backend="interp", threads=2, **options), ants=300)
    saved = original.snapshot()

    def run(failing_offset):
        with original.clone() as engine:
            first_call = allocator.calls
            allocator.failing_call = failing_offset and first_call + failing_offset
            try:
                engine.step(2, inputs=[Rain(amount=1.0)])
            except rt.RetickError as error:
                assert error.code == "out_of_memory" and "no memory" in str(error)
                engine.restore(saved)
                engine.step(2, inputs=[Rain(amount=1.0)])
            allocator.failing_call = None
            return engine.state_hash(), allocator.calls - first_call

    expected, calls = run(0)
    gc.collect()
    baseline = allocator.live_bytes
    assert calls > 30
    assert {run(offset)[0] for offset in range(1, calls + 1)} == {expected}
    gc.collect()
    assert allocator.live_bytes == baseline
    original.shutdown()


def test_entities_cost_their_columns_and_sixteen_bytes_however_they_arrive():
    allocator = Allocator()
    with rt.Engine(backend="interp", threads=1, _allocator=allocator.struct) as engine:
        for _ in range(100):
            engine.world.spawn(100_000, rt.Position2D(position=(1, 2)))
        assert allocator.live_bytes <= 10_000_000 * (1.25 * 8 + 16)
