"""Nothing wraps wrongly where tick counts and generations outgrow 32 bits."""

import numpy as np
import pytest
from xxhash import xxh3_64_intdigest as xxh3

import retick as rt
import retick_checkpoint
from retick_replay import Player, Recorder, recover
from tests.core.test_hash import mix
from tests.endurance.late import Weather, aged, game
from tests.ops.oracle import integers, threefry
from tests.record import files
from tests.rollback.game import Blast, Bomb, Fire, Network, Ship, peer, random_inputs

# A stamp holds 256 times the tick, so it passes 32 bits at the first of these.
EDGES = [2**24, 2**31, 2**32, 2**53]


def old_game(tick, backend="interp", **options):
    with game() as engine:
        return retick_checkpoint.loads(aged(engine, tick, **options), backend=backend, threads=1)


def check_crossing(edge, backend):
    with old_game(edge - 10, backend) as engine:
        engine.measure(Weather, every=5)
        for tick in range(edge - 10, edge + 20):
            engine.step(inputs=[Fire(fuse=1)])
            assert engine.events(Blast).tick.tolist() == [tick]
            due = tick - tick % 7
            if due >= edge - 10:
                key = mix(mix(0, mix(0, xxh3(b"blow"))), due)
                weather = engine.world.resource(Weather)
                assert weather.wind == due + integers(threefry(key, 0, 0), 0, 1000)
                assert weather.heard == due - (edge - 10) + 1
        measured = [tick for tick in range(edge - 9, edge + 21) if tick % 5 == 0]
        assert engine.measurements(Weather).tick.tolist() == measured


@pytest.mark.parametrize("edge", EDGES)
def test_draws_periods_events_and_measurements_follow_the_whole_tick(edge):
    check_crossing(edge, "interp")


def test_compiled_scripts_get_the_whole_tick():
    check_crossing(2**32, "auto")


@pytest.mark.parametrize("edge", EDGES[1:3])
def test_packets_and_logs_cross_over(edge, tmp_path):
    first, end = edge - 20, edge + 20
    peers = [peer(old_game(first), 2, player) for player in range(2)]
    for each in peers:
        each.fed += first
    peers[0].engine.attach(Recorder(tmp_path / "a.rtl", keyframe_ticks=3))
    network = Network(peers)
    for _ in range(400):
        network.run_frame(end)
    assert all(each.session.agreed_tick == end and each.session.rollbacks for each in peers)
    for each in peers:
        each.engine.shutdown()
    with old_game(first) as alone, Player(tmp_path / "a.rtl", backend="interp") as player:
        for tick in range(first, end):
            alone.step(inputs={n: random_inputs(n, tick) for n in range(2) if tick >= first + 2})
            player.seek(tick + 1)
            assert player.engine.state_hash() == alone.state_hash()


def test_the_profiler_names_a_late_tick():
    from retick._ffi import ffi, lib

    with old_game(2**32) as engine:
        engine.step(3)
        row, frames = ffi.new("rtk_row_info *"), ffi.new("rtk_frame_info[1]")
        lib.rtk_profile_get_row(engine._core.pointer, lib.RTK_ROW_TICK, row)
        lib.rtk_profile_read_frames(engine._core.pointer, frames, 1)
        assert (row.runs, row.slowest_tick >> 32, frames[0].tick_after) == (3, 1, 2**32 + 3)


@pytest.mark.parametrize("last", [2**31 - 1, 2**32 - 1])
def test_a_generation_goes_on_and_is_never_zero(last):
    with old_game(0, generation=last) as engine:
        old = engine.world.read(Ship).entity.copy()
        engine.world.despawn(old[:1])
        engine.step(inputs={1: [Fire(fuse=9)]})
        assert engine.world.read(Bomb).entity.tolist() == [((last + 1) % 2**32 or 1) << 32]
        with pytest.raises(rt.RetickError, match="is not alive"):
            engine.world.despawn(old[:1])
        with retick_checkpoint.loads(retick_checkpoint.dumps(engine), backend="interp") as copy:
            assert np.array_equal(copy.world.read(Ship).entity, old[1:])


def test_an_index_of_three_levels_finds_each_keyframe_and_the_cap_loses_no_tick(tmp_path):
    cap = 700_000
    with rt.Engine(backend="interp", threads=1) as engine:
        engine.attach(Recorder(tmp_path / "a.rtl", keyframe_ticks=1, max_bytes=cap))
        with pytest.raises(rt.RetickError, match="size cap"):
            engine.step(10**6)
        reached = engine.tick
    partial = tmp_path / "a.rtl.partial"
    assert partial.stat().st_size <= cap and reached > 64**2 + 64
    assert recover(partial, tmp_path / "a.rtl").last_tick >= reached - 1
    root = files.bodies(files.read((tmp_path / "a.rtl").read_bytes()), files.INDEX)[-1]
    assert [tick for tick, _ in root] == [0, 64**2]
    with Player(tmp_path / "a.rtl", backend="interp") as player:
        for tick in (reached - 1, 64**2 + 1, 64**2, 64**2 - 1, 65, 64, 63, 0):
            player.seek(tick)
            assert player.engine.tick == tick
