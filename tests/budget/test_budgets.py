"""Reading budgets.json, judging a budget, and confidence intervals."""

import json

import numpy as np
import pytest

import retick as rt
from retick_budget import Samples, interleave
from retick_budget._budgets import Budget, Context, load_budgets
from retick_profiler import Stats

ENTRY = {
    "name": "tick",
    "metric": "p95",
    "unit": "ms",
    "target": 95,
    "measured": 0,
    "workload": "a world",
}


def test_laiges_file_is_read_as_it_is(shared):
    budgets = load_budgets(shared / "data" / "laige" / "budgets.json")
    tick = budgets["sim_tick_p99"]
    assert (len(budgets), tick.metric, tick.target, tick.measured) == (15, "p99", 5, 0.615179)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "Tick"}, "budget 'Tick': name is"),
        ({"name": "tick\n"}, "name is"),
        ({"name": 3}, "budget 2: name is 3"),
        ({"name": "first"}, "budget 'first': two budgets"),
        ({"metric": "median"}, "budget 'tick': metric is 'median'"),
        ({"unit": "m s"}, "budget 'tick': unit"),
        ({"target": -1}, "budget 'tick': target is -1"),
        ({"target": "3"}, "budget 'tick': target is '3'"),
        ({"target": True}, "budget 'tick': target is true"),
        ({"measured": None}, "budget 'tick': measured is null"),
        ({"workload": ""}, "budget 'tick': workload"),
        ({"workload": ...}, "budget 'tick': it has no 'workload'"),
        ({"note": ""}, "budget 'tick': 'note' is not a known key"),
    ],
)
def test_a_bad_entry_is_named(tmp_path, change, cause):
    entry = {key: value for key, value in (ENTRY | change).items() if value is not ...}
    entries = [ENTRY | {"name": "first"}, entry]
    (tmp_path / "b").write_text(json.dumps({"version": 1, "budgets": entries}))
    with pytest.raises(rt.RetickError, match=cause) as raised:
        load_budgets(tmp_path / "b")
    assert raised.value.code == "malformed_input"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("[]", "a JSON array"),
        ('{"version": 2, "limits": []}', "version is 2"),
        ('{"version": true, "budgets": []}', "version is true"),
        ('{"version": 1}', "no 'budgets'"),
        ('{"version": 1, "budgets": {}}', "write an array"),
        ('{"version": 1, "budgets": [], "description": 1}', "description is 1"),
        (json.dumps({"version": 1, "budgets": [ENTRY]}).replace("95,", "1e999,"), "target is inf"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, cause):
    (tmp_path / "b").write_text(text)
    with pytest.raises(rt.RetickError, match=cause):
        load_budgets(tmp_path / "b")


def test_a_target_is_an_inclusive_limit_and_the_block_is_laiges():
    stats, context = Stats.of(range(1, 101)), Context("w", "gcc", "my box", 3)
    assert str(Budget(**ENTRY).check(stats, context)).splitlines() == [
        "budget=tick result=PASS metric=p95 unit=ms",
        "  after=95 before=0 target=95",
        "  stats: n=100 min=1 mean=50.5 p50=50 p95=95 p99=99 max=100",
        "  context: workload=w build=gcc machine=my box warmup=3",
    ]
    assert Budget(**ENTRY | {"target": 94.9}).check(stats, context).result == "FAIL"
    assert Budget(**ENTRY).check(Stats.of([]), context).result == "NO_SAMPLES"


@pytest.mark.parametrize(
    ("rounds", "result"),
    [([10.9] * 9, "PASS"), ([11.1] * 9, "FAIL"), ([10, 10, *[20] * 7], "PASS"), ([20] * 5, "PASS")],
)
def test_the_band_fails_only_with_confidence(rounds, result):
    budget = Budget(**ENTRY | {"measured": 10})
    assert budget.check(Stats.of(rounds), Context(""), Samples(tuple(rounds))).result == result


# The ranks are those of the published tables of the sign test, at 5% on two sides.
@pytest.mark.parametrize(
    ("count", "ranks"), [(5, None), (6, (1, 6)), (9, (2, 8)), (20, (6, 15)), (100, (40, 61))]
)
def test_an_interval_lies_between_the_sign_tests_ranks(count, ranks):
    assert Samples(tuple(range(count, 0, -1))).interval == ranks


def test_intervals_hold_the_median_of_skewed_noise_19_times_in_20():
    draws = np.random.default_rng(1).lognormal(0, 2, (1000, 21))
    intervals = (Samples(tuple(each)).interval for each in draws)
    assert 950 <= sum(low <= 1 <= high for low, high in intervals) < 1000


def test_contenders_take_turns_after_a_round_of_warming_up():
    calls = []
    times = interleave({name: lambda name=name: calls.append(name) for name in "abc"}, rounds=2)
    assert "".join(calls) == "abc" + "bca" * 2
    assert [len(each.values) for each in times.values()] == [2, 2, 2]
