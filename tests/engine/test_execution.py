"""Back ends, instruction sets, the device seam and the allocator."""

import ctypes
import importlib.metadata
import itertools
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

import retick as rt
from retick import native
from retick._ffi import ffi
from tests.engine.models import (
    MATHS,
    Body,
    Health,
    busy_engine,
    crowd,
    engine_with,
    hashes,
    jitter,
    move,
    tally,
)


@pytest.mark.parametrize("math", MATHS)
def test_no_option_of_an_engine_changes_a_hash(math):
    def run(**options):
        engine = busy_engine(math=math, **options)
        crowd(engine, 600)
        return hashes(engine, 12)

    expected = run()
    assert len(set(expected)) == 12
    for isa in rt.instruction_sets():
        assert run(isa=isa, threads=2) == expected
    for backend in ("interp", "auto"):
        assert run(backend=backend, threads=3, _separate_memory=True) == expected


def test_a_steady_tick_copies_no_column_to_or_from_a_device():
    engine = engine_with(move, jitter, _separate_memory=True)
    crowd(engine, 100_000)

    def copied_by(action):
        def total():
            info = engine._core.info()
            return info.uploaded_bytes + info.downloaded_bytes

        before = total()
        action()
        return total() - before

    lane = 4 * 100_000
    assert copied_by(engine.step) >= 4 * lane
    assert copied_by(lambda: hashes(engine, 10)) < lane / 10
    assert copied_by(lambda: engine.world.read(Body)) >= 2 * lane
    assert copied_by(lambda: engine.world.read(Body)) == 0


def test_the_engine_says_which_back_end_runs(monkeypatch):
    built, build = [], native.build
    monkeypatch.setattr(native, "build", lambda *a, **k: built.append(k) or build(*a, **k))
    assert engine_with(move).backend == "interp"
    assert engine_with(backend="auto").step() == 1 and built == []
    for backend in ("auto", "cpu", "native"):
        engine = engine_with(move, backend=backend, isa="baseline")
        assert (engine.backend, engine.step(), engine.clone().step()) == ("native", 1, 1)
    assert built == [{"isa": "baseline"}] * 3


def test_without_a_compiler_auto_says_so_once_and_native_is_refused(tmp_path):
    code = """if True:
        import retick as rt
        from tests.engine.models import engine_with, move, jitter
        for system in (move, jitter):
            engine = engine_with(system, backend="auto")
            print(engine.step(2), engine.backend)
            engine.shutdown()
        try:
            engine_with(move, backend="native").step()
        except rt.RetickError as error:
            print(error)
    """
    environment = {**os.environ, "RETICK_CC": "false", "RETICK_CACHE_DIR": str(tmp_path)}
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, cwd=root, capture_output=True, text=True
    )
    assert result.stdout.startswith("2 interp\n2 interp\nno C compiler works"), result.stderr
    assert result.stderr.count("native/unavailable") == 1


def test_another_back_end_is_found_by_its_entry_point_and_its_code_runs(monkeypatch):
    def build_the_wrong_plan(plans, *, isa):
        from retick.script import compile_system

        def backwards(body: rt.Mut[Body]) -> None:
            body.position -= body.velocity

        plan = compile_system(rt.system(backwards), math="fpx16_16", tick_rate_hz=60)
        return native.build([plan], isa=isa)

    monkeypatch.setitem(sys.modules, "mirror", SimpleNamespace(build=build_the_wrong_plan))
    point = importlib.metadata.EntryPoint("mirror", "mirror:build", "retick.backends")
    offered = importlib.metadata.EntryPoints([point])
    monkeypatch.setattr(importlib.metadata, "entry_points", offered.select)
    engine = engine_with(move, backend="mirror")
    engine.world.spawn(1, Body(position=(0, 0), velocity=(1, 2)))
    engine.step()
    assert (engine.backend, engine.world.read(Body).position.tolist()) == ("mirror", [[-1, -2]])


class Allocator:
    """Counts allocations, and fails the one numbered `failing`."""

    def __init__(self):
        self.calls, self.failing, self.blocks = 0, None, {}
        self._functions = (
            ffi.callback("void *(void *, size_t)", self._allocate),
            ffi.callback("void(void *, void *, size_t)", self._release),
        )
        self.struct = ffi.new("rtk_allocator *", self._functions)

    def _allocate(self, _, size):
        self.calls += 1
        if self.calls == self.failing:
            return ffi.NULL
        block = ctypes.create_string_buffer(size)
        self.blocks[ctypes.addressof(block)] = block
        return ffi.cast("void *", ctypes.addressof(block))

    def _release(self, _, memory, size):
        del self.blocks[int(ffi.cast("uintptr_t", memory))]


# It must outlive engines and views that only the collector frees.
ALLOCATOR = Allocator()


@pytest.mark.parametrize("backend", ["interp", "auto"])
def test_a_steady_tick_allocates_nothing_and_shutdown_frees_all(backend):
    held = len(ALLOCATOR.blocks)
    engine = engine_with(move, jitter, tally, backend=backend, _allocator=ALLOCATOR.struct[0])
    crowd(engine, 10_000)
    hashes(engine, 2)
    calls = ALLOCATOR.calls
    hashes(engine, 50)
    assert ALLOCATOR.calls == calls
    [table], saved = engine.world.tables(Body), engine.snapshot()
    assert ALLOCATOR.calls > calls
    del engine, saved
    assert len(ALLOCATOR.blocks) > held
    del table
    assert len(ALLOCATOR.blocks) == held


CALLS = {
    "spawn": lambda engine, ids: engine.world.spawn(5000, Body(position=(1, 1)), Health),
    "add": lambda engine, ids: engine.world.add(ids, Health),
    "despawn": lambda engine, ids: engine.world.despawn(ids),
    "add_system": lambda engine, ids: engine.world.add_system(tally),
    "snapshot": lambda engine, ids: engine.snapshot(),
}


@pytest.mark.parametrize("call", CALLS)
def test_whichever_allocation_fails_the_call_changes_nothing_and_can_be_repeated(call):
    def fresh():
        engine = engine_with(move, _allocator=ALLOCATOR.struct[0])
        return engine, crowd(engine, 100)

    def identity(engine):
        return engine.state_hash(), engine.program_digest

    engine, ids = fresh()
    before = identity(engine)
    CALLS[call](engine, ids)
    after = identity(engine)
    for nth in itertools.count(1):
        engine, ids = fresh()
        ALLOCATOR.failing = ALLOCATOR.calls + nth
        try:
            CALLS[call](engine, ids)
        except rt.RetickError as error:
            assert (error.code, identity(engine)) == ("out_of_memory", before)
        else:
            break
        finally:
            ALLOCATOR.failing = None
        CALLS[call](engine, ids)
        assert identity(engine) == after
    assert nth > 1
