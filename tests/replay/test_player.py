import gc
import pickle
import random
from types import SimpleNamespace

import pytest

import retick as rt
from retick_checkpoint import dumps, loads
from retick_replay import MismatchError, Player, Recorder
from tests.replay.models import SYSTEMS, Ball, Marked, Score, blow, game, move, nudge, play, record
from tests.replay.processes import in_new_process

PLAY = (
    "import sys, retick_replay; "
    "print([list(line) for line in retick_replay.Player(sys.argv[1], backend='interp').hashes()])"
)


@pytest.mark.parametrize("backend", ["interp", "native"])
@pytest.mark.parametrize("systems", [SYSTEMS, (blow, nudge, move)], ids=["scripts", "host"])
def test_a_log_plays_without_its_model(log, systems, backend):
    hashes = record(log, systems=systems, math="fp32_pinned")
    with Player(log, backend=backend) as player:
        assert (player.ticks, player.tick, player.engine.state_hash()) == (30, 0, hashes.pop(0))
        assert dict(player.hashes()) == hashes
        assert (player.step(), player.tick, player.engine.backend) == (0, 30, backend)


def test_a_run_recorded_from_a_save_verifies_twice_here_and_in_another_process(log):
    with game() as engine:
        play(engine, 12)
        saved = dumps(engine)
    with loads(saved, backend="interp") as engine:
        play(engine, 3)
        engine.attach(Recorder(log, keyframe_ticks=6))
        hashes = play(engine, 25)
    later = [[tick, hash] for tick, hash in hashes.items() if tick > 15]
    with Player(log, backend="interp") as player:
        assert (player.first_tick, player.last_tick, player.ticks) == (15, 40, 25)
        for _ in range(2):
            player.seek(15)
            assert [list(line) for line in player.hashes()] == later
    assert in_new_process(PLAY, log) == later


def test_seeking_to_a_tick_equals_playing_to_it(log):
    hashes = record(log, 40, systems=(*SYSTEMS, nudge))
    with Player(log, backend="interp") as player:
        for tick in random.Random(1).sample(range(41), 41):
            player.seek(tick)
            assert (player.engine.tick, player.engine.state_hash()) == (tick, hashes[tick])
            assert player.engine.world.resource(Score).points == tick
        with pytest.raises(rt.RetickError, match="from 0 to 40"):
            player.seek(41)


def test_a_clone_branches_off_and_outlives_the_player(log):
    hashes = record(log)
    with Player(log, backend="interp") as player:
        player.seek(13)
        branch = player.engine.clone()
    assert play(branch, 17) == {tick: hash for tick, hash in hashes.items() if tick >= 13}
    assert player.tick == 13
    with pytest.raises(rt.RetickError, match="shut down"):
        player.step()


def test_the_engine_outlives_a_player_that_is_dropped(log):
    hashes = record(log)
    engine = Player(log).engine
    gc.collect()
    assert engine.state_hash() == hashes[0]


def test_observers_see_each_tick_and_can_interrupt(log):
    record(log)
    seen = []

    def on_tick(engine):
        seen.append(engine.tick)
        if engine.tick in (1, 9):
            engine.interrupt()

    with Player(log, backend="interp") as player:
        player.engine.attach(SimpleNamespace(on_tick=on_tick))
        assert [player.step(100) for _ in range(3)] == [1, 8, 21]
    assert seen == list(range(1, 31))


def test_a_change_from_outside_is_a_mismatch_that_seeking_undoes(log):
    hashes = record(log)
    with Player(log, backend="interp") as player:
        player.step(4)
        player.engine.world.write(Score, points=99)
        with pytest.raises(MismatchError) as mismatch:
            player.step(20)
        error = pickle.loads(pickle.dumps(mismatch.value))
        assert (error.tick, error.expected, error.code) == (5, hashes[5], "mismatch")
        assert error.actual == player.engine.state_hash()
        player.seek(6)
        assert player.step(100) == 24


def test_commands_after_the_last_tick_come_with_the_step_beyond_it(log):
    with game() as engine:
        engine.attach(Recorder(log))
        engine.step(2)
        engine.world.spawn(3, Marked())
    with Player(log, backend="interp") as player:
        assert (player.step(2), player.engine.world.count(Marked)) == (2, 0)
        assert (player.step(), player.engine.world.count(Marked)) == (0, 3)


def test_a_system_that_keeps_state_outside_the_world_is_caught(log):
    calls = []

    @rt.host_system
    def leaky(ball: rt.Mut[Ball]) -> None:
        calls.append(None)
        ball.bits = len(calls)

    record(log, systems=[leaky])
    assert Player(log, backend="interp").step(30) == 30
    with pytest.raises(MismatchError, match="at tick 1:"):
        Player(log, engine=game(systems=[leaky])).step(30)


def test_an_engine_of_ones_own_plays_and_stays_open(log):
    hashes = record(log, systems=(*SYSTEMS, nudge))
    with game(systems=(*SYSTEMS, nudge)) as engine:
        with Player(log, engine=engine) as player:
            assert (player.step(30), player.engine) == (30, engine)
        assert engine.state_hash() == hashes[30]


@pytest.mark.parametrize(
    ("settings", "parts"),
    [
        ({"seed": 8}, "seed"),
        ({"tick_rate_hz": 30}, "tick rate"),
        ({"math": "fp32_pinned"}, "math"),
        ({"entity_budget": 99, "seed": 1}, "seed, config"),
    ],
)
def test_an_engine_of_another_identity_is_refused_and_left_alone(log, settings, parts):
    record(log)
    with game(**settings) as engine:
        before = engine.state_hash()
        with pytest.raises(rt.RetickError, match=f"identity mismatch in {parts};"):
            Player(log, engine=engine)
        assert engine.state_hash() == before


def test_a_flip_anywhere_after_the_head_is_an_error_before_a_wrong_tick(log):
    hashes = record(log, 10, systems=())
    data = log.read_bytes()
    for at in range(len(data) - 1, data.index(hashes[1].to_bytes(8, "big")), -5):
        log.write_bytes(data[:at] + bytes([data[at] ^ 16]) + data[at + 1 :])
        with pytest.raises(rt.RetickError) as failure, Player(log, threads=1) as player:
            for tick, hash in player.hashes():
                assert hash == hashes[tick]
            player.step()
        assert failure.value.code == "malformed_input"
