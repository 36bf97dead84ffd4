import math

import numpy as np
import pytest

from tests.ops.harness import operands, reference

DRAWS = 200_000
ONE = 65536


def stream(key=1, draw=0):
    return reference()("random_bits", key, np.arange(DRAWS), draw)


def is_even(fractions, bins=64):
    """Whether values in [0, 1) fill equal bins to within five deviations of chi-squared."""
    counts = np.bincount((fractions * bins).astype(int), minlength=bins)
    statistic = ((counts - counts.mean()) ** 2).sum() / counts.mean()
    return len(counts) == bins and abs(statistic - (bins - 1)) < 5 * math.sqrt(2 * (bins - 1))


# The threefry2x32 rows for 20 rounds in Random123's kat_vectors.
@pytest.mark.parametrize(
    ("counter", "key", "words"),
    [
        ((0, 0), (0, 0), (0x6B200159, 0x99BA4EFE)),
        ((0xFFFFFFFF, 0xFFFFFFFF), (0xFFFFFFFF, 0xFFFFFFFF), (0x1CB996FC, 0xBB002BE7)),
        ((0x243F6A88, 0x85A308D3), (0x13198A2E, 0x03707344), (0xC4923A9C, 0x483DF7A0)),
    ],
)
def test_generator_gives_the_published_answers(counter, key, words):
    drawn = reference()("random_bits", key[1] << 32 | key[0], *counter)
    assert drawn.tolist() == [words[1] << 32 | words[0]]


def test_the_evenness_check_notices_a_slight_tilt():
    assert not is_even((stream() / 2.0**64) ** 1.05)


@pytest.mark.parametrize("other", [{"key": 2}, {"draw": 1}])
def test_neighbouring_streams_are_independent(other):
    top = np.uint64(61)
    assert is_even(((stream() >> top) * 8 + (stream(**other) >> top)) / 64)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("uniform_f32", -3.0, 5.0),
        ("uniform_fx", -(2**31), 2**31 - 1),
        ("integers_i32", -32, 32),
        ("integers_u32", 0, 3 * 2**30),
        ("integers_i64", -(2**63), 2**62),
        ("integers_u64", 5, 197),
    ],
)
def test_draws_cover_their_range_evenly(name, low, high):
    values = reference()(name, stream(), low, high).astype(float)
    assert is_even((values - low) / (high - low))


def test_uniform_never_rounds_up_to_its_end():
    assert reference()("uniform_f32", 2**64 - 1, 1000.0, 1001.0) < 1001


@pytest.mark.parametrize(("kind", "scale"), [("f32", 1), ("fx", ONE)])
@pytest.mark.parametrize("p", [0, 2**-9, 0.25, 1])
def test_chance_comes_at_its_rate(kind, scale, p):
    rate = reference()(f"chance_{kind}", stream(), p * scale).mean()
    assert abs(rate - p) <= 5 * math.sqrt(p * (1 - p) / DRAWS)


def test_chance_resolves_rare_events():
    threshold = 2**24
    assert reference()("chance_f32", [threshold - 1, threshold], 2.0**-40).tolist() == [1, 0]


@pytest.mark.parametrize(("kind", "scale"), [("f32", 1), ("fx", ONE)])
def test_normal_draws_follow_the_bell_curve(kind, scale):
    values = reference()(f"normal_{kind}", stream()) / scale
    assert is_even(np.array([(1 + math.erf(v / math.sqrt(2))) / 2 for v in values.tolist()]))
    assert abs(values.var() - 1) < 5 * math.sqrt(2 / DRAWS)


@pytest.mark.parametrize(("kind", "scale", "error"), [("f32", 1, 3e-4), ("fx", ONE, 0.51 / ONE)])
def test_normal_is_the_box_muller_transform_of_its_bits(kind, scale, error):
    drawn = np.concatenate([*operands(f"normal_{kind}", 2000), stream()])
    high, low = divmod(drawn, np.uint64(2**32))
    true = np.sqrt(-2 * np.log((high + 0.5) / 2**32)) * np.sin(low / 2**32 * 2 * math.pi)
    assert abs(reference()(f"normal_{kind}", drawn) / scale - true).max() <= error
