"""Sessions against one engine that is given every input on time."""

import pickle
import random
from collections import Counter

import msgpack
import pytest
import xxhash

import retick as rt
import retick_checkpoint
from retick_replay import DesyncError, Player, Recorder, RollbackSession, diff, recover
from retick_runner import load
from retick_scenes.arena import Hit, Order
from tests.rollback.game import (
    Blast,
    Bomb,
    Fire,
    Network,
    Peer,
    Resign,
    Ship,
    Stick,
    new_game,
    peer,
    play_alone,
    random_inputs,
)

END = 120


def counted(events, keep=lambda _: True):
    return Counter((event.tick, event.place) for event in events if keep(event))


def check_against_playing_alone(peers, script=random_inputs, end=END):
    delays = [each.delay for each in peers]
    hashes, events = play_alone(new_game(len(peers)), script, delays, end)
    for each in peers:
        assert each.hashes.items() <= hashes.items()
        assert each.engine.state_hash() == hashes[max(hashes)]
        confirmed = counted(each.reports, lambda report: report.status == "confirmed")
        cancelled = counted(each.reports, lambda report: report.status == "cancelled")
        assert confirmed == counted(events)
        # Every event was new exactly once, whether it then happened or not.
        assert counted(each.reports, lambda report: report.is_new) == confirmed + cancelled
        assert all(report.is_new for report in each.reports if report.status == "predicted")
        assert not any(report.is_new for report in each.reports if report.status == "cancelled")


@pytest.mark.parametrize("seed", range(12))
def test_three_peers_under_delay_loss_and_reordering_equal_a_run_with_no_delay(seed):
    choices = random.Random(seed)
    peers = [
        peer(
            new_game(3),
            3,
            player,
            delay=choices.choice([0, 2, 30]),
            max_prediction=choices.choice([1, 8, 20]),
            repeat=choices.choice([[], [Stick], [Stick, Fire]]),
        )
        for player in range(3)
    ]
    Network(peers, seed=seed).finish(END)
    check_against_playing_alone(peers)


def test_events_are_predicted_and_some_are_cancelled():
    peers = [peer(new_game(2), 2, player, repeat=[Stick, Fire]) for player in range(2)]
    Network(peers).finish(END)
    statuses = {(report.status, report.is_new) for report in peers[0].reports}
    assert {("predicted", True), ("confirmed", False), ("cancelled", False)} <= statuses
    check_against_playing_alone(peers)


def test_lockstep_never_guesses():
    peers = [peer(new_game(2), 2, player, delay=0, max_prediction=0) for player in range(2)]
    Network(peers).finish(30)
    check_against_playing_alone(peers, end=30)
    assert peers[0].session.rollbacks == 0
    assert {report.status for report in peers[0].reports} == {"confirmed"}


@pytest.mark.parametrize(("repeat", "is_guessed"), [([Stick], True), ([], False), ([Fire], False)])
def test_each_input_type_is_guessed_as_chosen(repeat, is_guessed):
    def steady(*_):
        return [Stick(push=1)]

    peers = [peer(new_game(2), 2, n, steady, delay=0, repeat=repeat) for n in range(2)]
    Network(peers, latency=(3, 3), loss=0).finish(40)
    assert (peers[0].session.rollbacks == 1) == is_guessed
    check_against_playing_alone(peers, steady, 40)


def test_a_late_and_always_wrong_guess_raises_no_alarm_and_one_real_flip_does(tmp_path):
    def restless(player, tick):
        return [Stick(push=tick + player)]

    def game(flip_at):
        @rt.host_system
        def meddle(ship: rt.Mut[Ship], tick: rt.Tick) -> None:
            if tick.index == flip_at:
                ship.place[1] ^= 4

        return new_game(2, meddle)

    def network(flip_at):
        games = [game(None), game(flip_at)]
        peers = [peer(games[n], 2, n, restless, delay=0, repeat=[Stick]) for n in range(2)]
        return Network(peers, latency=(5, 5), loss=0)

    honest = network(None)
    honest.finish(60)
    assert honest.peers[0].session.rollbacks >= 50

    flipped, errors = network(36), {}
    for _ in range(80):
        for receiver, packet in flipped.flying.pop(flipped.frame, []):
            receiver.session.receive(packet)
        flipped.frame += 1
        for number, each in enumerate(flipped.peers):
            try:
                each.play(60)
            except DesyncError as error:
                errors[number] = error
                each.session.save(tmp_path / f"{number}.rtk")
            flipped.send(each)
    assert [(errors[n].tick, errors[n].player) for n in range(2)] == [(37, 1), (37, 0)]
    assert errors[0].their_hash == errors[1].our_hash
    assert str(pickle.loads(pickle.dumps(errors[0]))) == str(errors[0])
    found = diff(tmp_path / "0.rtk", tmp_path / "1.rtk")
    [difference] = found.differences
    assert (found.tick, difference.field) == (37, "place")
    assert difference.a ^ difference.b == 4


def test_peers_that_start_differently_differ_at_once():
    ours, theirs = (peer(new_game(2, seed=n), 2, n).session for n in range(2))
    ours.receive(theirs.packet())
    with pytest.raises(DesyncError, match="desync at tick 0"):
        ours.advance()


def test_a_recording_holds_the_confirmed_ticks_and_no_others(tmp_path):
    peers = [peer(new_game(2), 2, player, repeat=[Stick]) for player in range(2)]
    peers[0].engine.attach(Recorder(tmp_path / "game.rtl", keyframe_ticks=16))
    network = Network(peers)
    while peers[0].session.confirmed_tick < 70 or peers[0].session.lead < 4:
        network.run_frame(END)
    confirmed = peers[0].session.confirmed_tick
    assert peers[0].session.rollbacks > 5 and peers[0].engine.tick > confirmed
    peers[0].engine.shutdown()

    hashes, _ = play_alone(new_game(2), random_inputs, [2, 2], confirmed)
    with Player(tmp_path / "game.rtl", backend="interp") as player:
        assert dict([(0, hashes[0]), *player.hashes()]) == hashes
        player.seek(50)
        assert player.engine.state_hash() == hashes[50]


def test_a_recording_cannot_start_on_a_guess(tmp_path):
    session = peer(new_game(2), 2, 0).session
    session.advance(3)
    recorder = Recorder(tmp_path / "game.rtl")
    session.engine.attach(recorder)
    with pytest.raises(rt.RetickError, match="before the first advance"):
        session.advance()
    recorder.abort()
    assert session.advance() == 1


@pytest.mark.parametrize("seed", range(6))
def test_a_peer_joins_late_from_a_confirmed_state(seed, tmp_path):
    host, guest = peer(new_game(3), 3, [0, 2]), peer(new_game(3), 3, 1)
    network = Network([host, guest], seed=seed)
    while host.engine.tick < 40 or host.fed != host.engine.tick + 2:
        network.run_frame(END)
    invitation = host.session.invite(2)
    assert host.session.local == (0,)
    for _ in range(seed * 3):
        network.run_frame(END)

    late = Peer(RollbackSession.join(new_game(3, seed=9), invitation), random_inputs, 2)
    late.engine.attach(Recorder(tmp_path / "late.rtl"))
    joined_at = late.engine.tick
    late.fed = handed_over_at(invitation, 2)
    assert 20 < joined_at <= 40 and late.session.local == (2,)
    network.peers.append(late)
    network.finish(END)

    hashes, _ = play_alone(new_game(3), random_inputs, [2, 2, 2], END)
    assert [each.engine.state_hash() for each in network.peers] == [hashes[END]] * 3
    late.engine.shutdown()
    with Player(tmp_path / "late.rtl", backend="interp") as player:
        assert dict(player.hashes()) == {t: h for t, h in hashes.items() if t > joined_at}


def handed_over_at(invitation, player):
    first, ticks = msgpack.unpackb(invitation)[8][player]
    return first + len(ticks)


def test_joining_checks_the_program_and_then_changes_nothing():
    @rt.system
    def cheat(ship: rt.Mut[Ship]) -> None:
        ship.place += 1

    invitation = peer(new_game(2), 2, [0, 1]).session.invite(1)
    other = new_game(2, cheat)
    before = other.state_hash()
    with pytest.raises(rt.RetickError, match=f"we run {other.program_digest:016x}"):
        RollbackSession.join(other, invitation)
    assert other.state_hash() == before


def test_an_end_that_a_late_input_brings_cancels_what_came_after():
    def script(player, tick):
        return [Resign()] if (player, tick) == (1, 20) else [Fire(fuse=1)] * (player == 0)

    peers = [peer(new_game(2), 2, player, script) for player in range(2)]
    Network(peers, latency=(6, 6), loss=0).finish(END)
    check_against_playing_alone(peers, script)
    assert peers[0].engine.tick == 21
    assert min(r.tick for r in peers[0].reports if r.status == "cancelled") == 21


def test_a_tick_that_fails_only_on_a_guess_waits_for_the_real_inputs():
    @rt.system
    def insist(sticks: rt.Inputs[Stick], tick: rt.Tick) -> None:
        count = 0
        for _ in sticks:
            count += 1
        rt.check(count == 2 or tick.index != 9, "both must steer at tick 9")

    peers = [peer(new_game(2, insist), 2, player) for player in range(2)]
    Network(peers, latency=(4, 4), loss=0).finish(20)
    hashes, _ = play_alone(new_game(2, insist), random_inputs, [2, 2], 20)
    assert peers[0].engine.state_hash() == hashes[20]


def test_a_tick_that_fails_on_real_inputs_fails_and_ends_the_log(tmp_path):
    def script(player, tick):
        return [Fire(fuse=0)] * ((player, tick) == (1, 9))

    peers = [peer(new_game(2), 2, player, script) for player in range(2)]
    for number, each in enumerate(peers):
        each.engine.attach(Recorder(tmp_path / f"{number}.rtl"))
    with pytest.raises(rt.RetickError, match=r"tick 9.*a fuse must be positive"):
        Network(peers, latency=(4, 4), loss=0).finish(20)
    [number] = [number for number, each in enumerate(peers) if each.engine.failed]
    peers[number].engine.shutdown()
    recover(tmp_path / f"{number}.rtl.partial", tmp_path / "whole.rtl")
    with Player(tmp_path / "whole.rtl", backend="interp") as player:
        assert player.ticks == 9
        with pytest.raises(rt.RetickError, match="a fuse must be positive"):
            player.step(10)


def test_an_order_that_names_a_mispredicted_spawn_names_whatever_gets_that_id():
    @rt.input
    class Defuse:
        bomb: rt.Entity

    @rt.system
    def defuse(orders: rt.Inputs[Defuse], commands: rt.Commands) -> None:
        for order in orders:
            commands.despawn(order.bomb)

    ours, theirs = (peer(new_game(2, defuse), 2, n, delay=0).session for n in range(2))
    theirs.advance(inputs=[Fire(fuse=50)])
    theirs.advance(2)
    ours.advance()
    ours.advance(inputs=[Fire(fuse=90)])
    [our_bomb] = ours.engine.world.read(Bomb).entity
    ours.advance(inputs=[Defuse(bomb=our_bomb)])
    assert len(ours.engine.world.read(Bomb)) == 0
    ours.receive(theirs.packet())
    ours.advance(0)
    assert ours.engine.world.read(Bomb).fuse.tolist() == [88]


def test_two_peers_play_arena():
    def orders(player, tick):
        return [Order(x=5 + tick % 30, y=12 - player)] * (tick % 37 == 0)

    peers = [peer(load("arena"), 2, player, orders) for player in range(2)]
    Network(peers).finish(250, Hit)
    hashes, hits = play_alone(load("arena"), orders, [2, 2], 250, Hit)
    for each in peers:
        assert each.engine.state_hash() == hashes[250] and each.session.rollbacks > 0
        assert sum(report.status == "confirmed" for report in each.reports) == len(hits) > 0


def test_inputs_wait_while_the_session_does_and_none_is_lost():
    ours, theirs = (peer(new_game(2), 2, n, delay=0, max_prediction=1).session for n in range(2))
    assert [ours.advance(inputs=[Fire(fuse=99)]) for _ in range(5)] == [1, 0, 0, 0, 0]
    for _ in range(3):
        theirs.advance()
        ours.receive(theirs.packet())
        ours.advance()
        theirs.receive(ours.packet())
    assert len(ours.engine.world.read(Bomb)) == 5


def test_a_long_game_allocates_nothing_once_it_is_steady():
    def script(player, tick):
        return [Stick(push=tick % 7), Fire(fuse=2)]

    peers = [peer(new_game(2), 2, player, script) for player in range(2)]
    network = Network(peers, latency=(4, 4), loss=0)
    for frames in (200, 300):
        allocations = peers[0].engine._core.info().allocations
        for _ in range(frames):
            network.run_frame(10**6)
    assert peers[0].engine._core.info().allocations == allocations


def test_a_change_outside_the_session_is_undone_and_named():
    session = peer(new_game(2), 2, 0).session
    session.advance(2)
    before = session.engine.state_hash()
    for change in (session.engine.step, lambda: session.engine.reseed(5)):
        change()
        with pytest.raises(rt.RetickError, match="outside its rollback session"):
            session.advance()
        assert session.engine.state_hash() == before
    assert session.advance() == 1


def test_saving_without_a_desync_gives_the_confirmed_state(tmp_path):
    ours, theirs = (peer(new_game(2), 2, n).session for n in range(2))
    theirs.advance(2)
    ours.receive(theirs.packet())
    ours.advance(7)
    ours.save(tmp_path / "state.rtk")
    saved = retick_checkpoint.load(tmp_path / "state.rtk", backend="interp")
    assert (saved.tick, saved.state_hash()) == (4, ours.confirmed_hash)
    assert ours.engine.tick == 7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"players": 65, "local": 0}, "players is 65"),
        ({"players": 2, "local": 2}, "local is 2"),
        ({"players": 2, "local": []}, "at least one is local"),
        ({"players": 2, "local": 0, "input_delay": -1}, "input_delay is -1"),
        ({"players": 2, "local": 0, "repeat": [Blast]}, "Blast is an event"),
        ({"players": 2, "local": 0, "repeat": Stick}, "give a list of input types"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(rt.RetickError, match=message):
        RollbackSession(new_game(2), **options)


def test_refused_inputs_and_packets_change_nothing():
    session = peer(new_game(2), 2, 0, delay=0).session
    before = session.packet()
    with pytest.raises(rt.RetickError, match="player 1 is not local"):
        session.advance(inputs={0: [Fire()], 1: [Fire()]})
    with pytest.raises(rt.RetickError, match="over 4096 inputs"):
        session.advance(inputs=[Fire()] * 4097)
    with pytest.raises(rt.RetickError, match="not ours to hand over"):
        session.invite(0)
    with pytest.raises(rt.RetickError, match="our own players"):
        session.receive(before)
    with pytest.raises(rt.RetickError, match="has 3 players"):
        session.receive(peer(new_game(2), 3, 1).session.packet())
    assert session.packet() == before
    session.advance()
    assert len(session.engine.world.read(Bomb)) == 0


def resealed(message):
    return message[:-9] + b"\xcf" + xxhash.xxh3_64_digest(message[:-9])


def test_damaged_packets_are_refused_and_forged_ones_do_no_harm():
    sender = peer(new_game(2), 2, 1)
    for _ in range(4):
        sender.play(END)
    packet = sender.session.packet()
    assert resealed(packet) == packet and msgpack.unpackb(packet)[:2] == [1, 0]
    game = new_game(2)
    session = peer(game.clone(), 2, 0).session
    before = session.packet()
    for at in range(len(packet)):
        for damaged in (packet[:at], packet[:at] + bytes([packet[at] ^ 1]) + packet[at + 1 :]):
            with pytest.raises(rt.RetickError, match="damaged"):
                session.receive(damaged)
    assert session.packet() == before

    choices, outcomes = random.Random(0), Counter()
    for _ in range(600):
        forged = bytearray(packet)
        for _ in range(choices.randint(1, 2)):
            forged[choices.randrange(len(packet))] = choices.choice([0, 1, 2, 9, 0x7F, 0x92, 0xCF])
        session = peer(game.clone(), 2, 0).session
        try:
            session.receive(resealed(bytes(forged)))
            session.advance(12)
            session.packet()
            outcomes["taken"] += 1
        except rt.RetickError as error:
            outcomes[error.code] += 1
    assert outcomes["taken"] > 20 and outcomes["malformed_input"] > 20
