"""Every parallel feature gives the processor's bits, and whatever a host does still works."""

import math
from typing import Annotated
from unittest import mock

import numpy as np
import pytest
import structlog.testing

import retick as rt
import retick_checkpoint
from retick import _log
from retick_opencl import traffic
from retick_profiler import Profiler
from retick_replay import Player, Recorder
from tests.opencl.models import DEVICES, Bug, Call, Census, Ill, Nudge, Pack, dots, hashes, hive
from tests.oracle.checker import drop_caches

DEVICE = DEVICES[0]


def test_every_feature_gives_the_same_hash_at_every_tick():
    with hive("interp") as ours, hive(DEVICE) as theirs:
        inputs = [Nudge(amount=3), Nudge(amount=4)]
        assert hashes(theirs, 30, inputs=inputs) == hashes(ours, 30, inputs=inputs)
        assert ours.step(9) == theirs.step(9)
        for read in (lambda each: each.events(Call), lambda each: each.measurements(Census)):
            assert len(read(ours)) > 20
            np.testing.assert_equal(vars(read(theirs)), vars(read(ours)))


def test_a_run_moves_between_processor_and_device_at_any_tick():
    with hive("interp") as ours, hive("native") as theirs:
        for backend in [DEVICE, "interp", DEVICE, DEVICE, "native", DEVICE]:
            theirs.move_to(backend)
            assert theirs.backend == backend.partition(",")[0]
            assert hashes(theirs, 2) == hashes(ours, 2)
            assert (traffic(theirs).launches > 0) == (backend == DEVICE)


def test_rollback_clones_and_dropped_caches_change_no_bit():
    with hive("interp") as ours, hive(DEVICE) as theirs:
        for _ in range(4):
            saved = theirs.snapshot()
            theirs.step(3, inputs=[Nudge(amount=9)])
            theirs.restore(saved)
            assert hashes(theirs, 2) == hashes(ours, 2)
            drop_caches(theirs)
        with theirs.clone() as twin:
            assert hashes(twin, 3) == hashes(ours, 3) and traffic(twin).launches > 0


def test_checkpoints_and_logs_pass_between_processor_and_device(tmp_path):
    with hive("interp") as ours, hive(DEVICE) as theirs:
        theirs.attach(Recorder(tmp_path / "a.rtl", keyframe_ticks=4))
        assert hashes(theirs, 10) == hashes(ours, 10)
        retick_checkpoint.save(theirs, tmp_path / "a.rtk")
        assert (
            theirs.exact
            and "inexact" not in retick_checkpoint.describe(tmp_path / "a.rtk").provenance
        )
        due = hashes(ours, 3)
    for backend in ("interp", DEVICE):
        with retick_checkpoint.load(tmp_path / "a.rtk", backend=backend) as resumed:
            assert hashes(resumed, 3) == due
        with Player(tmp_path / "a.rtl", backend=backend) as player:
            player.seek(7)
            player.seek(10)
            assert player.engine.state_hash() == due[0]


@rt.system(order="rows")
def in_turn(bug: rt.Mut[Bug], bugs: rt.Lookup[rt.Mut[Bug]], commands: rt.Commands) -> None:
    if bug.friend in bugs:
        bugs[bug.friend].mood += bug.mood
        if bug.mood % 50 == 0:
            commands.despawn(bug.friend)


@rt.host_system
def rain(bug: rt.Mut[Bug], census: Census) -> None:
    bug.mood += np.uint32(census.count)


def test_sequential_and_host_systems_and_commands_share_the_state():
    def meddle(engine):
        world = engine.world
        ids = world.read(Bug).entity
        engine.step()
        alive = [each for each in ids[::7] if world.has(each, Bug)]
        world.write(Bug, alive[:2], mood=[5, 6])
        world.despawn(alive[2:4])
        world.add(alive[4:6], Ill())
        world.remove(alive[6:8], Pack)
        world.spawn(2, Bug(position=(1, 2)), Pack(items=(1, 2, 3)))
        world.despawn(alive[8:] if engine.tick % 4 == 0 else [])
        return world.read(Bug, alive[:1]).mood.item(), engine.state_hash()

    for extra in ([], [in_turn, rain]):
        with hive("interp", extra=extra) as ours, hive(DEVICE, extra=extra) as theirs:
            for _ in range(8):
                assert meddle(theirs) == meddle(ours)


def test_only_what_the_host_touches_and_the_commands_ids_cross():
    with hive(DEVICE, 20_000, entity_budget=40_000) as engine:
        [bug] = engine.world.spawn(1, Bug(position=(0, 0)))
        engine.step(2)
        before = traffic(engine)
        engine.state_hash()
        engine.world.write(Bug, [bug], mood=[7])
        assert engine.world.read(Bug, [bug]).mood.item() == 7
        used = traffic(engine) - before
        assert used.uploaded_bytes == 4 and used.downloaded_bytes < 4096

        count, before = engine.world.count(), traffic(engine)
        engine.step()
        used = traffic(engine) - before
        # About a third of the bugs give a command; the state is 53 bytes a bug.
        assert 0 < used.downloaded_bytes < 16 * count and used.uploaded_bytes < 32 * count


@pytest.mark.parametrize(("math", "dimensions"), [("fp32_pinned", 3), ("fpx16_16", 2)])
def test_neighbours_come_in_the_processors_order(math, dimensions):
    check_neighbours(DEVICE, math, dimensions, 25)


def check_neighbours(backend, math, dimensions, worlds):
    random = np.random.default_rng(dimensions)
    is_float = math == "fp32_pinned"
    odd = (
        [np.nan, np.inf, -np.inf, 1e-44, -1e-44, 3e38, -3e38, 2.0**31]
        if is_float
        else [32767, -32768]
    )
    for _ in range(worlds):
        count = random.choice([1, 9, 70, 600])
        scale = random.choice([1e-41, 1e-20, 1, 1, 1e9, 1e30] if is_float else [0.001, 1, 1, 800])
        at = random.uniform(-10, 20, (count, dimensions))
        at = (np.round(at * 2) / 2 if random.random() < 0.5 else at) * scale
        at[random.random(at.shape) < random.choice([0, 0.03])] = random.choice(odd)
        radius = random.choice([0, 0.5, 1, 3, 7, 40, -1], count) * scale
        radius[random.random(count) < 0.05] = random.choice(odd)
        k = random.choice([-1, 0, 1, 3, 8, 9, 30], count)
        side = random.choice([0.03, 0.5, 2, 30]) * scale
        wrap = tuple(random.choice([0, 0, 3.3, 10], dimensions) * scale)
        found = []
        for each in ("interp", backend):
            with dots(
                each, math, at, radius, k, side=side, wrap=wrap if any(wrap) else None
            ) as engine:
                found.append(hashes(engine, 1))
        assert found[0] == found[1], (count, scale, side, wrap)


def test_a_thousand_agents_in_one_bin_fold_in_one_order():
    """Row 18 of the known faults."""
    at = np.random.default_rng(1).uniform(0, 1, (1000, 2))
    with dots("interp", "fpx16_16", at, 2.0, 0, side=4.0) as ours:
        due = hashes(ours, 1)
    with dots(DEVICE, "fpx16_16", at, 2.0, 0, side=4.0) as theirs:
        first = theirs.snapshot()
        for _ in range(20):
            drop_caches(theirs)
            assert hashes(theirs, 1) == due
            theirs.restore(first)


@rt.component
class Cell:
    a: rt.f32
    b: rt.f32
    quotient: rt.f32 = 0.0
    root: rt.f32 = 0.0
    parent: rt.Entity = 0


@rt.resource
class Well:
    level: rt.f32 = 0.0


@rt.resource
class Sum:
    total: rt.f32 = 0.0


@rt.system
def divide(
    cell: rt.Mut[Cell],
    me: rt.Entity,
    well: rt.Grid[Well],
    sum: rt.Total[Sum],
    commands: rt.Commands,
) -> None:
    cell.quotient, cell.root = cell.a / cell.b, rt.sqrt(abs(cell.a))
    well.deposit(rt.vec2(0.0, 0.0), level=cell.b)
    sum.add(total=cell.b)
    commands.spawn(Cell(a=cell.root, b=cell.a, parent=me))


def cells(backend, count):
    random = np.random.default_rng(1)
    a = random.integers(0, 0x7F000000, count).astype(np.uint32).view(np.float32)
    a[::3] = random.integers(0, 2**24, len(a[::3])).astype(np.uint32).view(np.float32)
    b = (random.normal(size=count) * 10.0 ** random.integers(-8, 9, count)).astype(np.float32)
    engine = rt.Engine(rt.Config(math="fp32_pinned", churn_per_frame_budget=0), backend=backend)
    engine.world.add_grid(Well, shape=(1, 1))
    engine.world.add_system(divide)
    return engine, a, b, engine.world.spawn(count, rt.columns(Cell, a=a, b=b))


@pytest.mark.parametrize("backend", DEVICES)
def test_quotients_sums_and_births_have_one_result(backend):
    """Rows 13, 16 and 19 of the known faults, against NumPy and Python."""
    engine, a, b, ids = cells(backend, 100_000)
    with engine, np.errstate(all="ignore"):
        engine.step()
        read = engine.world.read(Cell)
        assert read.quotient[: len(a)].tobytes() == (a / b).tobytes()
        assert read.root[: len(a)].tobytes() == np.sqrt(a).tobytes()
        assert engine.world.read(Well).level.item() == np.cumsum(b, dtype=np.float32)[-1]
        assert engine.world.resource(Sum).total == np.float32(math.fsum(b.tolist()))
        np.testing.assert_array_equal(read.parent[len(a) :], ids)
        np.testing.assert_array_equal(read.entity[len(a) :], ids + len(a))


@rt.component
class Fuse:
    left: rt.i32
    scratch: Annotated[rt.Array[rt.i32], 2] = (0, 0)


@rt.resource
class Burning:
    count: rt.i32 = 0


@rt.system
def burn(fuse: rt.Mut[Fuse], burning: rt.Total[Burning]) -> None:
    fuse.left -= 1
    burning.add(count=1)
    assert fuse.left != 0, "it went off"
    while fuse.left == -5:
        fuse.scratch[0] += 1


@rt.system
def smoke(fuse: rt.Mut[Fuse]) -> None:
    fuse.scratch[1 if fuse.left != 1000 else fuse.left] += 1


@pytest.mark.parametrize("lefts", [[90, 38, 37, 37], [1020, 21], [1020, 20], [-1] * 500])
def test_a_fault_that_is_found_late_is_the_processors(lefts):
    found = []
    for backend in ("native", DEVICE):
        with rt.Engine(backend=backend) as engine:
            engine.world.add_system(burn)
            engine.world.add_system(smoke)
            engine.world.spawn(len(lefts), rt.columns(Fuse, left=lefts))
            engine.measure(Burning)
            first = engine.snapshot()
            with pytest.raises(rt.RetickError) as error:
                engine.step(100)
            assert engine.failed and traffic(engine).waits <= 3
            ending = str(error.value), engine.tick, engine.measurements().count.tolist()
            engine.restore(first)
            found.append((ending, hashes(engine, 3)))
    assert found[0] == found[1]


def test_a_spawn_beyond_the_budget_fails_as_on_the_processor():
    found = []
    for backend in ("interp", DEVICE):
        with hive(backend, entity_budget=303) as engine, structlog.testing.capture_logs():
            with pytest.raises(rt.RetickError, match="entity_budget is 303") as error:
                engine.step(50)
            found.append((str(error.value), engine.world.read(Bug).mood.tolist()))
    assert found[0] == found[1]


def test_the_profiler_has_the_devices_time_for_each_system():
    with hive(DEVICE) as engine:
        profiler = Profiler(engine)
        engine.step(3)
        times = {row.name: row.device_ms for row in profiler.read().rows}
    assert all(times[name] > 0 for name in ("mingle", "wander", "churn", "fade", "neighbours"))


@rt.system
def chatter(fuse: Fuse) -> None:
    rt.trace("left", left=fuse.left)
    assert fuse.left != 0


def test_traces_end_at_the_row_that_fails():
    found = []
    for backend in ("interp", DEVICE):
        with rt.Engine(backend=backend) as engine, mock.patch.object(_log, "emit") as emit:
            engine.world.add_system(chatter)
            engine.world.spawn(4, rt.columns(Fuse, left=[7, 8, 0, 9]))
            with pytest.raises(rt.RetickError):
                engine.step()
        found.append([call.kwargs["left"] for call in emit.call_args_list if "left" in call.kwargs])
    assert found == [[7, 8, 0]] * 2
