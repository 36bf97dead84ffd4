"""What a host may do around a session, by mistake or not."""

import pytest

import retick as rt
from retick_replay import Player, Recorder, RollbackSession
from tests.rollback.game import (
    Blast,
    Bomb,
    Fire,
    Network,
    Ship,
    Stick,
    new_game,
    peer,
    play_alone,
    random_inputs,
)


@rt.system
def mine(ship: Ship, commands: rt.Commands) -> None:
    commands.spawn(Bomb(fuse=1, place=ship.player))


def test_with_nobody_to_wait_for_one_advance_runs_and_reports_every_tick():
    session = peer(new_game(2, mine), 2, [0, 1]).session
    assert session.advance(500) == 500
    hashes, events = play_alone(new_game(2, mine), lambda *_: [], [], 500)
    assert session.confirmed_hash == hashes[500]
    reports = [(each.tick, each.place, each.status, each.is_new) for each in session.events(Blast)]
    assert reports == [(each.tick, each.place, "confirmed", True) for each in events]
    assert len(reports) == 998


def test_a_replaced_program_is_undone(tmp_path):
    peers = [peer(new_game(2), 2, player) for player in range(2)]
    peers[0].engine.attach(Recorder(tmp_path / "game.rtl"))
    network = Network(peers)
    for _ in range(15):
        network.run_frame(40)
    peers[0].engine.replace_program(new_game(2, mine))
    network.send(peers[0])
    with pytest.raises(rt.RetickError, match="program was replaced"):
        peers[0].session.advance()
    network.finish(40)
    hashes, _ = play_alone(new_game(2), random_inputs, [2, 2], 40)
    peers[0].engine.shutdown()
    with Player(tmp_path / "game.rtl", backend="interp") as player:
        assert dict(player.hashes())[40] == hashes[40]


def insisting(error):
    @rt.host_system
    def insist(ship: Ship, tick: rt.Tick) -> None:
        if tick.index == 4 and ship.place[1] == 0:
            raise error

    return [peer(new_game(2, insist), 2, n, lambda *_: [Stick(push=1)]) for n in range(2)]


def test_a_host_system_that_raises_only_on_a_guess_waits_for_the_real_inputs(tmp_path):
    peers = insisting(ValueError("the second ship has not moved"))
    recorder = Recorder(tmp_path / "game.rtl")
    peers[0].engine.attach(recorder)
    Network(peers, latency=(7, 7), loss=0).finish(20)
    recorder.finish()
    assert recorder.ticks == 20


def test_an_exit_on_a_guess_is_not_swallowed():
    with pytest.raises(SystemExit):
        Network(insisting(SystemExit()), latency=(7, 7), loss=0).finish(20)


def test_a_packet_of_the_previous_game_is_refused():
    before, now = ([peer(new_game(2), 2, player) for player in range(2)] for _ in range(2))
    Network(before).finish(40)
    now[0].play(40)
    with pytest.raises(rt.RetickError, match="another game"):
        now[0].session.receive(before[1].session.packet())
    Network(now).finish(40)


def test_a_packet_of_a_game_with_another_number_is_refused_from_the_first_tick():
    ours = RollbackSession(new_game(2), players=2, local=0, game=2**64 - 1)
    last, theirs = (
        RollbackSession(new_game(2), players=2, local=1, game=n) for n in (7, 2**64 - 1)
    )
    last.advance(inputs=[Stick(push=1)])
    before = ours.packet()
    with pytest.raises(rt.RetickError, match="of game 7 and we play game 18446744073709551615"):
        ours.receive(last.packet())
    assert ours.packet() == before
    ours.receive(theirs.packet())


def test_a_peer_that_joins_late_plays_the_game_of_its_invitation():
    host = RollbackSession(new_game(2), players=2, local=[0, 1], game=7)
    guest = RollbackSession.join(new_game(2), host.invite(1))
    host.receive(guest.packet())
    with pytest.raises(rt.RetickError, match="of game 0 and we play game 7"):
        guest.receive(RollbackSession(new_game(2), players=2, local=0).packet())


def test_peers_that_start_at_different_ticks_are_told_so():
    ahead = new_game(2)
    ahead.step(3)
    first, second = peer(new_game(2), 2, 0).session, peer(ahead, 2, 1).session
    with pytest.raises(rt.RetickError, match="did not start at tick 0"):
        first.receive(second.packet())
    with pytest.raises(rt.RetickError, match="did not start at tick 3"):
        second.receive(first.packet())


def test_a_recording_may_hold_the_setting_up_of_the_game(tmp_path):
    def set_up(*observers):
        engine = new_game(2)
        for observer in observers:
            engine.attach(observer)
        engine.step(0)
        engine.world.spawn(1, Bomb(fuse=5, place=7))
        return engine

    engines = set_up(Recorder(tmp_path / "game.rtl")), set_up()
    peers = [peer(engine, 2, player, delay=0) for player, engine in enumerate(engines)]
    Network(peers, latency=(4, 4), loss=0).finish(20)
    engines[0].shutdown()
    with Player(tmp_path / "game.rtl", backend="interp") as player:
        assert dict(player.hashes())[20] == engines[1].state_hash()


def test_an_undone_change_that_is_in_the_log_already_fails_the_recording(tmp_path):
    session = peer(new_game(2), 2, 0).session
    session.engine.attach(Recorder(tmp_path / "game.rtl"))
    session.engine.step(0)
    session.engine.world.spawn(1, Bomb(fuse=5, place=7))
    with pytest.raises(rt.RetickError, match="outside its rollback session"):
        session.advance()
    with pytest.raises(rt.RetickError, match="the recording failed"):
        session.advance()
    session.engine.shutdown()
    assert not (tmp_path / "game.rtl").exists()


def test_a_held_input_that_is_given_after_each_tick_never_piles_up():
    sessions = [peer(new_game(2), 2, player).session for player in range(2)]
    ran = [1, 1]
    for frame in range(200):
        for n, session in enumerate(sessions):
            ran[n] = session.advance(inputs=[Fire()] if ran[n] else None)
            if frame % 25 == 0:
                sessions[1 - n].receive(session.packet())
    end = sessions[0].confirmed_tick
    hashes, _ = play_alone(new_game(2), lambda *_: [Fire()], [2, 2], end)
    assert 30 < end < 100 and sessions[0].confirmed_hash == hashes[end]
