"""What recording costs a tick, and what seeking costs against playing."""

import pytest

from benchmarks.ratios import Samples
from retick._ffi import ffi, lib
from retick_runner import load
from tests.record import library

HOUR = 216_000


@pytest.mark.parametrize("count", [1_000, 10_000])
def test_recording_a_hashed_flock(count, isa, side_by_side, ratios, tmp_path):
    options = {"parameters": {"count": count}, "backend": "native", "threads": 1, "isa": isa}
    ticks = 200_000 // count

    def hashed(engine):
        for _ in range(ticks):
            engine.step()
            engine.state_hash()

    with load("flock", **options) as plain, load("flock", **options) as recorded:
        library.start_recording(recorded, tmp_path / "flock.rtl")
        contenders = {"recorded": lambda: hashed(recorded), "plain": lambda: hashed(plain)}
        times = side_by_side(contenders, ticks=ticks, rounds=51)
        assert plain.state_hash() == recorded.state_hash()
    name = f"flock {count // 1000}k: recorded / hashed"
    ratios.add(name, times["recorded"], times["plain"], at_most=1.05)


def test_seeking_in_an_hour_of_arena(side_by_side, ratios, tmp_path):
    with load("arena", parameters={"endless": True}, backend="native", threads=1) as engine:
        library.start_recording(engine, tmp_path / "arena.rtl")
        assert engine.step(HOUR) == HOUR
    with library.player((tmp_path / "arena.rtl").read_bytes()) as player:
        spacing = HOUR // (lib.rtk_player_describe(player).keyframe_count - 1)

        def seek(tick):
            library.check(lib.rtk_player_seek(player, tick), lib.rtk_player_error(player))

        def seek_just_before_keyframes():
            for tick in (HOUR - 1, HOUR // 2 - 1, spacing - 1):
                seek(tick)

        def play_a_hundredth():
            seek(HOUR // 4)
            assert lib.rtk_player_step(player, HOUR // 100, ffi.NULL, ffi.NULL) == lib.RTK_OK

        times = side_by_side(
            {"seek": seek_just_before_keyframes, "play": play_a_hundredth}, ticks=1, rounds=5
        )
    one_seek = Samples(tuple(value / 3 for value in times["seek"].values), "us")
    ratios.add("arena: furthest seek / 1% of playing", one_seek, times["play"], at_most=1)
