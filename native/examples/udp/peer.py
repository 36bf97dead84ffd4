"""Player 1 of an arena game over UDP on 127.0.0.1. peer.c is player 0, and says how to run both.

Usage: peer.py ARENA.rtk PORT
"""

import contextlib
import random
import socket
import sys
import time

import retick as rt
import retick_checkpoint
from retick_replay import RollbackSession
from retick_scenes.arena import Order

TICKS = 300
FRAME_S = 0.004
PARTING_FRAMES = 60  # for the other peer to hear that we agree
PATIENCE_S = 60


class BadNetwork:
    """A socket that loses a fifth of what it sends, and holds the rest back for 2 to 7 frames."""

    def __init__(self, link: socket.socket) -> None:
        self.link = link
        self.luck = random.Random(1)
        self.due: dict[int, list[bytes]] = {}
        self.lost = 0

    def send(self, frame: int, packet: bytes) -> None:
        if self.luck.random() < 0.2:
            self.lost += 1
        else:
            self.due.setdefault(frame + self.luck.randint(2, 7), []).append(packet)
        for late in self.due.pop(frame, []):
            with contextlib.suppress(OSError):  # The other peer may have left.
                self.link.send(late)

    def receive(self) -> list[bytes]:
        packets = []
        with contextlib.suppress(OSError):
            while True:
                packets.append(self.link.recv(65536))
        return packets


def play(session: RollbackSession, network: BadNetwork) -> None:
    frame, parting, ran, heard = 0, 0, 1, time.monotonic()
    while parting < PARTING_FRAMES:
        for packet in network.receive():
            session.receive(packet)
            heard = time.monotonic()
        if time.monotonic() - heard > PATIENCE_S:
            sys.exit("peer.py: player 0 is silent; start it first, and give its port")
        tick = session.engine.tick
        orders = [Order(x=22, y=20 if tick % 80 == 30 else 4)] if ran and tick % 40 == 30 else []
        ran = session.advance(int(tick < TICKS), inputs=orders)
        network.send(frame, session.packet())
        parting += session.agreed_tick >= TICKS
        frame += 1
        time.sleep(FRAME_S)


def main(checkpoint: str, port: int) -> None:
    engine = retick_checkpoint.load(checkpoint, backend="interp")
    with engine, socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.connect(("127.0.0.1", port))
        link.setblocking(False)
        session, network = RollbackSession(engine, players=2, local=1), BadNetwork(link)
        play(session, network)
        print(
            f"tick={session.confirmed_tick} hash={session.confirmed_hash:016x} "
            f"rollbacks={session.rollbacks} lost={network.lost}"
        )


if __name__ == "__main__":
    if len(sys.argv) != 3 or not sys.argv[2].isdecimal() or int(sys.argv[2]) > 65535:
        sys.exit("usage: peer.py ARENA.rtk PORT")
    try:
        main(sys.argv[1], int(sys.argv[2]))
    except rt.RetickError as error:
        sys.exit(f"peer.py: {error}")
