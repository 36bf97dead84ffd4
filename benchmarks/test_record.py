"""What recording adds to a tick of `flock` that is hashed anyway.

Both run on the native back end and one thread.
"""

import pytest

from retick_runner import load
from tests.record import library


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
