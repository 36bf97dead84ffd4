"""A small game for several players, and a network to play it over."""

import random
from collections import defaultdict

import retick as rt
from retick_replay import RollbackSession


@rt.input
class Stick:
    push: rt.i32 = 0


@rt.input
class Fire:
    fuse: rt.i32 = 3


@rt.input
class Resign:
    pass


@rt.component
class Ship:
    player: rt.i32
    place: rt.i32 = 0


@rt.component
class Bomb:
    fuse: rt.i32
    place: rt.i32


@rt.event
class Blast:
    place: rt.i32


@rt.system
def fly(
    ship: rt.Mut[Ship], sticks: rt.Inputs[Stick], shots: rt.Inputs[Fire], commands: rt.Commands
) -> None:
    for player, stick in sticks.with_players():
        if player == ship.player:
            ship.place = (ship.place * 3 + stick.push) % 1000
    for player, shot in shots.with_players():
        rt.check(shot.fuse > 0, "a fuse must be positive")
        if player == ship.player:
            commands.spawn(Bomb(fuse=shot.fuse, place=ship.place))


@rt.system
def burn(me: rt.Entity, bomb: rt.Mut[Bomb], blasts: rt.Emit[Blast], commands: rt.Commands) -> None:
    bomb.fuse -= 1
    if bomb.fuse <= 0:
        blasts.all(Blast(place=bomb.place))
        commands.despawn(me)


@rt.system
def referee(resignations: rt.Inputs[Resign], commands: rt.Commands) -> None:
    for _ in resignations:
        commands.stop()


def new_game(players, *extra_systems, seed=0):
    engine = rt.Engine(rt.Config(seed=seed), backend="interp", threads=1)
    for system in (fly, burn, referee, *extra_systems):
        engine.world.add_system(system)
    engine.world.spawn(players, rt.columns(Ship, player=range(players)))
    return engine


def random_inputs(player, tick):
    """The stick stays put for a few ticks at a time, and shots come singly or in bursts."""
    stick = Stick(push=random.Random(f"{player} {tick // 4}").randrange(5))
    choices = random.Random(f"{player} {tick} shots")
    shots = choices.choice([0, 0, 0, 0, 1, 3])
    return [stick, *(Fire(fuse=choices.randrange(1, 4)) for _ in range(shots))]


class Peer:
    """A session whose players give `script(player, tick)` for each tick beyond the input delay."""

    def __init__(self, session, script, delay):
        self.session, self.engine = session, session.engine
        self.script, self.fed, self.delay = script, delay, delay
        self.hashes, self.reports = {}, []

    def play(self, end, event=Blast):
        inputs = None
        if self.fed == self.engine.tick + self.delay and self.engine.tick < end:
            inputs = {player: self.script(player, self.fed) for player in self.session.local}
            self.fed += 1
        self.session.advance(int(self.engine.tick < end), inputs=inputs)
        self.hashes[self.session.confirmed_tick] = self.session.confirmed_hash
        self.reports += self.session.events(event)


def peer(engine, players, local, script=random_inputs, delay=2, **options):
    session = RollbackSession(engine, players=players, local=local, input_delay=delay, **options)
    return Peer(session, script, delay)


class Network:
    """Delays each packet by a random number of frames, and loses and repeats some."""

    def __init__(self, peers, *, seed=0, latency=(0, 9), loss=0.2):
        self.peers, self.latency, self.loss = peers, latency, loss
        self.choices, self.frame, self.flying = random.Random(seed), 0, defaultdict(list)

    def run_frame(self, end, event=Blast):
        for receiver, packet in self.flying.pop(self.frame, []):
            receiver.session.receive(packet)
        self.frame += 1
        for sender in self.peers:
            sender.play(end, event)
            self.send(sender)

    def send(self, sender):
        packet = sender.session.packet()
        for receiver in self.peers:
            copies = self.choices.choice([1, 1, 1, 2]) * (self.choices.random() >= self.loss)
            for _ in range(copies * (receiver is not sender)):
                arrival = self.frame + self.choices.randint(*self.latency)
                self.flying[arrival].append((receiver, packet))

    def finish(self, end, event=Blast):
        for _ in range(40 * end + 200):
            self.run_frame(end, event)
            if all(
                each.session.agreed_tick == each.engine.tick
                and (each.engine.tick == end or each.engine.stopped)
                for each in self.peers
            ):
                return
        raise AssertionError(f"the peers are stuck at {[each.engine.tick for each in self.peers]}")


def play_alone(engine, script, delays, end, event=Blast):
    """The hashes and events of the same game on one engine, with no session and no network."""
    hashes, events = {0: engine.state_hash()}, []
    while engine.tick < end and not engine.stopped:
        tick = engine.tick
        engine.step(inputs={n: script(n, tick) for n, delay in enumerate(delays) if tick >= delay})
        hashes[engine.tick] = engine.state_hash()
        events += engine.events(event)
    return hashes, events
