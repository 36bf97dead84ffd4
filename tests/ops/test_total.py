import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest

from tests.ops import oracle
from tests.ops.harness import DTYPES, FLOATS, NUMBERS, address, assert_same, edges, load, scattered

MODES = ("add", "min", "max")

# Terms go to one of four parts, which are merged and then doubled `doublings` times.
TEMPLATE = """
void total_NAME(int count, const TYPE *terms, const uint8_t *part, int doublings, TYPE *out)
{
    rtk_u64 words[4][RTK_TOTAL_WORDS_NAME] = {{0}};
    for (int i = 0; i < count; i++) rtk_total_NAME(words[part[i]], terms[i]);
    for (int i = 1; i < 4; i++) rtk_total_merge_NAME(words[0], words[i]);
    for (int i = 0; i < doublings; i++) rtk_total_merge_NAME(words[0], words[0]);
    *out = rtk_total_result_NAME(words[0]);
}
"""


@pytest.fixture(scope="module")
def total():
    source = '#include "ops/total.h"\n' + "".join(
        TEMPLATE.replace("NAME", f"{mode}_{kind}").replace("TYPE", f"rtk_{kind}")
        for mode in MODES
        for kind in NUMBERS
    )
    library = load(source, "-O2")

    def run(mode, kind, terms, parts=None, doublings=0):
        terms, out = np.array(terms, DTYPES[kind]), np.empty(1, DTYPES[kind])
        parts = np.array(parts or [0] * len(terms), np.uint8)
        function = library[f"total_{mode}_{kind}"]
        function(len(terms), address(terms), address(parts), doublings, address(out))
        return out

    return run


def expected(mode, kind, terms):
    if kind not in FLOATS:
        low, high = oracle.LIMITS[kind]
        if mode == "add":
            return (oracle.saturate if kind == "fx" else oracle.wrap)(sum(terms), kind)
        return min(terms, default=high) if mode == "min" else max(terms, default=low)
    if any(map(math.isnan, terms)):
        return math.nan
    if mode == "add":
        infinite = sum(filter(math.isinf, terms))
        return infinite or oracle.nearest_float(sum(map(Fraction, terms)), kind)
    ordered = sorted(terms, key=lambda term: (term, math.copysign(1, term)))
    return [*ordered, math.inf][0] if mode == "min" else [-math.inf, *ordered][-1]


def check(total, mode, kind, terms, parts=None):
    answer = np.array([expected(mode, kind, terms)], DTYPES[kind])
    assert_same(f"{mode} of {terms[:4]}", total(mode, kind, terms, parts), answer, [])


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.parametrize("mode", MODES)
def test_total_is_exact_in_any_order_and_split(total, mode, kind):
    chooser = random.Random(0)
    pool = [v for v in scattered(kind, "total", 2000).tolist() if math.isfinite(v)]
    for count in [0, 1, 2, 3, 10, 50] * 10 + [1500]:
        terms = chooser.sample(pool, count)
        for _ in range(2):
            chooser.shuffle(terms)
            check(total, mode, kind, terms, chooser.choices(range(4), k=count))


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.parametrize("mode", MODES)
def test_total_of_any_two_edge_values(total, mode, kind):
    for pair in itertools.combinations_with_replacement(edges(kind).tolist(), 2):
        check(total, mode, kind, list(pair), [0, 1])


@pytest.mark.parametrize("kind", FLOATS)
def test_float_sum_keeps_what_a_running_sum_loses(total, kind):
    info = np.finfo(DTYPES[kind])
    most, least, half = float(info.max), float(info.smallest_subnormal), float(info.eps) / 2
    for sign in (1, -1):
        assert (
            total("add", kind, sign * np.array([most, most, least, -most, -most])) == sign * least
        )
        assert total("add", kind, [sign, sign * half]) == sign
        assert total("add", kind, [sign, sign * half, sign * least]) == sign * (1 + 2 * half)


@pytest.mark.parametrize("kind", FLOATS)
def test_float_sum_holds_two_to_the_31_terms(total, kind):
    full = float(np.nextafter(DTYPES[kind](2), DTYPES[kind](0)))
    for shift, sign in itertools.product(range(32), (1, -1)):
        term = sign * full * 2**shift
        assert total("add", kind, [term], doublings=31) == term * 2**31
    assert total("add", kind, [np.finfo(DTYPES[kind]).max], doublings=31) == math.inf


def test_fixed_sum_saturates_only_at_the_end(total):
    most = 2**31 - 1
    assert total("add", "fx", [most, most, -most, -5]) == most - 5
