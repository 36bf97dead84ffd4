"""A server's long run with spawning, recording and rollback: its memory stays flat.

RETICK_SOAK_TICKS sets the length, and `-s` shows the figures. Ten million ticks make a 250 MB log.
"""

import gc
import os
import sys
from pathlib import Path

import pytest

from retick_replay import Player, Recorder
from tests.embedding.toolchain import build, needs, output
from tests.endurance.late import aged, game
from tests.rollback.game import Network, peer

TICKS = int(os.environ.get("RETICK_SOAK_TICKS", 200_000))

pytestmark = needs("cc")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    target = tmp_path_factory.mktemp("soak") / "soak"
    return build(target, "-O2", Path(__file__).with_name("soak.c"))


def soak(program, folder, ticks, *leak):
    """The figures at each tenth of a run, whose tick count passes 2^32 half-way."""
    with game() as engine:
        (folder / "start.rtk").write_bytes(aged(engine, 2**32 - ticks // 2))
    command = [program, folder / "start.rtk", ticks, folder / "soak.rtl", *leak]
    text = output(*command, timeout=None)
    print(f"\n{text}")
    return [
        {name: int(value) for name, value in (item.split("=") for item in line.split())}
        for line in text.splitlines()
    ]


def is_flat(points):
    """Buffers keep the size of the busiest tick so far, so they may still grow a little."""
    return (
        points[-1]["live_bytes"] - points[0]["live_bytes"] < 64 * 1024
        and points[-1]["resident_kb"] - points[0]["resident_kb"] < 256
    )


def test_a_server_in_c(program, tmp_path):
    points = soak(program, tmp_path, TICKS)
    last = points[-1]
    assert is_flat(points)
    assert last["rollbacks"] > TICKS / 50 and last["spawned"] > last["shots"] > TICKS / 10
    assert last["blasts"] == last["shots"]
    assert last["timed"] == TICKS + last["repeated"]

    with Player(tmp_path / "soak.rtl", backend="interp", threads=1) as player:
        assert player.step(TICKS + 1) == TICKS
        for point in reversed(points):
            player.seek(point["tick"])
            assert player.engine.state_hash() == point["hash"]
    (tmp_path / "soak.rtl").unlink()


def test_growth_is_noticed(program, tmp_path):
    assert not is_flat(soak(program, tmp_path, 20_000, "leak"))


def test_a_server_in_python(tmp_path):
    ticks, blocks = max(TICKS // 100, 2000), []
    peers = [peer(game(), 2, player) for player in range(2)]
    peers[0].engine.attach(Recorder(tmp_path / "soak.rtl"))
    network = Network(peers)
    for tenth in range(1, 11):
        network.finish(ticks * tenth // 10)
        for each in peers:
            each.hashes.clear()
            each.reports.clear()
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    print(f"\nPython's blocks over {ticks} ticks: {blocks}")
    assert blocks[-1] - blocks[1] < 500
    for each in peers:
        each.engine.shutdown()
    with Player(tmp_path / "soak.rtl", backend="interp", threads=1) as player:
        assert player.step(ticks + 1) == ticks
