import copy
import signal
import threading
from typing import Annotated

import numpy as np
import pytest

import retick as rt
import retick_checkpoint
from retick_replay import Player, Recorder
from retick_runner import load
from retick_scenes.arena import Body, Match, Order, Soldier, Tile


@rt.component
class Walker:
    position: rt.vec2 = rt.vec2(0.0, 0.0)
    trail: Annotated[rt.Array[rt.vec2], 3] = rt.vec2(0.0, 0.0)


@rt.input
class Steer:
    by: rt.vec2 = rt.vec2(0.0, 0.0)
    fails: bool = False
    stops: bool = False


@rt.system
def walk(
    walker: rt.Mut[Walker], steer: Steer, rng: rt.Random, tick: rt.Tick, commands: rt.Commands
) -> None:
    rt.check(not steer.fails, "it tripped")
    walker.trail[rt.i32(tick.index % 3)] = walker.position
    walker.position += steer.by + rt.vec2(rng.uniform(0.0, 1.0), 0.0)
    if steer.stops:
        commands.stop()


def walkers(*systems, **options):
    engine = rt.Engine(rt.Config(seed=5), **{"backend": "interp", "threads": 2, **options})
    for system in (walk, *systems):
        engine.world.add_system(system)
    engine.world.spawn(2, Walker)
    return engine


def alone(engine, seed):
    twin = engine.clone()
    twin.reseed(seed)
    return twin


@pytest.mark.parametrize(("backend", "threads"), [("interp", 1), ("native", 3)])
def test_each_world_has_the_bits_of_an_engine_that_ran_alone(backend, threads):
    engine = load("arena", seed=3, parameters={"count": 30}, backend=backend)
    engine.step(200)
    batch, engines = rt.Batch(engine, 5, threads=threads), [alone(engine, 3 + i) for i in range(5)]
    for x in np.random.default_rng(0).integers(2, 40, (6, 5)):
        ran = batch.step(30, inputs={1: [rt.columns(Order, x=x, y=3)]})
        for each, mine in zip(engines, x, strict=True):
            each.step(30, inputs={1: [Order(x=mine, y=3)]})
        assert ran.tolist() == [30] * 5
        assert batch.state_hashes().tolist() == [each.state_hash() for each in engines]
    assert len(set(batch.state_hashes())) == 5
    assert (batch[0].backend, engine.tick) == (backend, 200)

    bodies, tiles, match = batch.read(Body), batch.read(Tile), batch.read(Match)
    assert batch.count(Soldier).tolist() == [each.world.count(Soldier) for each in engines]
    assert len(set(batch.count(Body))) > 1
    for i, each in enumerate(engines):
        for name, expected in vars(each.world.read(Body)).items():
            np.testing.assert_array_equal(bodies[name][i, : len(expected)], expected, strict=True)
            assert not bodies[name][i, len(expected) :].any()
        np.testing.assert_array_equal(tiles.steps[i], each.world.read(Tile).steps)
        np.testing.assert_array_equal(match.goals[i], each.world.resource(Match).goals)
    np.testing.assert_array_equal(batch.read(Body, rows=3).position, bodies.position[:, :3])


def test_many_worlds_are_read_on_several_threads():
    batch = rt.Batch(walkers(), 300)
    batch.step(4, inputs=[Steer(by=np.arange(600).reshape(300, 2))])
    rows = batch.read(Walker, rows=3)
    assert rows.position[:, 0, 1].tolist() == (np.arange(1, 600, 2) * 4).tolist()
    np.testing.assert_array_equal(rows.trail[299, :2], batch[299].world.read(Walker).trail)
    assert not rows.entity[:, 2].any()


def test_a_grid_of_three_axes_keeps_them_in_order():
    @rt.resource
    class Cell:
        heat: rt.i32 = 0

    engine, heat = rt.Engine(), np.arange(24).reshape(2, 3, 4)
    engine.world.add_grid(Cell, shape=heat.shape)
    engine.world.write(Cell, heat=heat)
    np.testing.assert_array_equal(rt.Batch(engine, 2).read(Cell).heat, [heat, heat])


def test_masks_choose_the_worlds_to_step_and_to_reset():
    engine = walkers()
    batch = rt.Batch(engine, 3, seeds=[7, 8, 2**64 - 1])
    batch.step(2, inputs=[rt.columns(Steer, stops=[True, False, False])])
    assert batch.step(3, mask=[True, True, False]).tolist() == [0, 3, 0]
    assert (batch.ticks.tolist(), batch.stopped.tolist()) == ([1, 5, 2], [True, False, False])
    batch.reset([True, False, False], [70, 80, 90])
    batch.reset([False, True, False], [81])
    batch.reset([False, False, True])
    assert batch.seeds.tolist() == [70, 81, 2**64 - 1]
    assert batch.state_hashes().tolist() == [alone(engine, n).state_hash() for n in batch.seeds]


@pytest.mark.parametrize("ticks", [1, 50])
def test_a_failed_world_stops_no_other_and_is_named(ticks):
    batch = rt.Batch(walkers(), 4)
    with pytest.raises(rt.RetickError, match=r"(?s)world 1: .*it tripped.*rt.check") as caught:
        batch.step(ticks, inputs=[rt.columns(Steer, fails=[False, True, False, True])])
    assert caught.value.code == "system_failed"
    assert batch.ticks.tolist() == [ticks, 0, ticks, 0]
    batch.reset(batch.failed)
    assert batch.step().all()


def test_host_systems_and_observers_run_on_the_calling_thread():
    threads = set()

    @rt.host_system
    def lift(walker: rt.Mut[Walker]) -> None:
        threads.add(threading.get_ident())
        walker.position.y += 1

    class Watch:
        def on_tick(self, engine):
            threads.add(threading.get_ident())
            with pytest.raises(rt.RetickError, match="was called from"):
                plain.step()

    hosted, plain = rt.Batch(walkers(lift), 40), rt.Batch(walkers(), 40)
    plain[39].attach(Watch())
    hosted.step(3)
    plain.step(3)
    assert threads == {threading.get_ident()}
    assert (hosted.read(Walker).position[..., 1] == 3).all()


def test_a_world_records_a_log_and_a_copy_goes_its_own_way(tmp_path):
    batch = rt.Batch(retick_checkpoint.loads(retick_checkpoint.dumps(walkers())), 3)
    batch[1].attach(Recorder(tmp_path / "one.rtl"))
    batch.step(2, inputs=[Steer(by=[(1, 0), (2, 0), (3, 0)])])
    twin, hashes = copy.deepcopy(batch), batch.state_hashes()
    twin.step(5)
    assert (batch.state_hashes() == hashes).all()
    batch.step(5)
    hashes = batch.state_hashes()
    batch.shutdown()
    assert (twin.state_hashes() == hashes).all()
    with Player(tmp_path / "one.rtl") as player:
        assert list(player.hashes())[-1] == (7, hashes[1])
    with pytest.raises(rt.RetickError, match="shut down"):
        batch.step()


def test_ctrl_c_leaves_every_world_at_one_tick():
    batch = rt.Batch(walkers(), 20)
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        batch.step(10**12)
    assert len(set(batch.ticks)) == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda b: rt.Batch("arena", 2), "give an rt.Engine"),
        (lambda b: rt.Batch(b[0], 0), "count"),
        (lambda b: b.step(mask=[0, 1, 2]), "True or False for each of the 3"),
        (lambda b: b.step(inputs=[Steer(by=[(1, 0)] * 2)]), r"shape \(3, 2\) for each"),
        (lambda b: b.step(inputs=[Order()]), "Order is new"),
        (lambda b: b.reset(seeds=[1, 2]), "for each of the 3 worlds"),
        (lambda b: b.reset(seeds=[1, 2, -3]), "seeds: -3"),
        (lambda b: b.read(Steer), "is an input"),
        (lambda b: b.read(Body), "has no Body"),
    ],
)
def test_a_bad_call_is_explained_and_changes_nothing(call, words):
    batch = rt.Batch(walkers(), 3)
    batch.step()
    before = batch.state_hashes()
    with pytest.raises(rt.RetickError, match=words):
        call(batch)
    assert (batch.state_hashes() == before).all()
