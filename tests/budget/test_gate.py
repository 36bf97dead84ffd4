"""Judging results against a baseline, and the baseline's file."""

import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

import retick as rt
from retick_budget import Samples
from retick_budget._counts import own_instructions
from retick_budget._gate import judge, updated
from retick_budget._machine import Machine
from retick_budget._results import Result, Suite, read_suites, write_suites
from retick_budget._timed import Timing
from retick_budget._workloads import Stretch, Workload
from retick_runner import start


def suite(*results, skipped=()):
    return Suite("s", Machine(*"abcde"), "What it is.", list(results), list(skipped))


def timed(kind, median, spread=0.0, **more):
    values = (median - spread,) * 2 + (median,) * 5 + (median + spread,) * 2
    return Result.of("x", kind, Samples(values), **more)


def count(value, **more):
    return Result("x", "count", float(value), **more)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (timed("ratio", 1), timed("ratio", 1.09), "PASS"),
        (timed("ratio", 1), timed("ratio", 1.25, 0.1), "FAIL"),
        (timed("ratio", 1), timed("ratio", 1.25, 0.2), "PASS"),
        (timed("ratio", 1), timed("ratio", 0.5), "PASS"),
        (timed("time", 1), timed("time", 9), "INFO"),
        (timed("time", 1, at_most=8), timed("time", 9), "FAIL"),
        (count(100), count(110), "PASS"),
        (count(100), count(111), "FAIL"),
        (count(0), count(1), "FAIL"),
        (count(1, compiler="gcc 12"), count(9, compiler="clang 19"), "SKIPPED"),
        (timed("comparison", 20), timed("comparison", 16, at_least=10), "FAIL"),
        (timed("comparison", 20), timed("comparison", 30, at_least=10), "PASS"),
        (timed("comparison", 1), timed("comparison", 1.25, at_most=5), "FAIL"),
        (timed("comparison", 1), timed("comparison", 9), "INFO"),
        (None, timed("comparison", 1.01, 0.5, at_most=1), "FAIL"),
        (None, timed("comparison", 9.9, at_least=10), "FAIL"),
        (None, timed("comparison", 10, at_least=10), "PASS"),
        (None, count(1), "INFO"),
        (count(1), timed("ratio", 1), "NO_ENTRY"),
    ],
)
def test_verdicts(before, after, verdict):
    assert [each.result for each in judge(suite(after), before and suite(before))] == [verdict]


def test_an_entry_on_one_side_only_never_passes():
    old, new = suite(count(1)), replace(count(1), name="y")
    assert [each.result for each in judge(suite(new), old)] == ["NO_ENTRY", "NO_SAMPLES"]
    assert [each.result for each in judge(suite(skipped=["no tool"]), old)] == ["SKIPPED"]


def test_an_update_keeps_other_suites_written_targets_and_what_was_skipped():
    gone = replace(count(7), name="gone")
    baseline = {"other": suite(count(1)), "s": suite(count(1, at_most=5), gone)}
    new = updated(baseline, suite(count(2)), partial=False)
    assert (new["other"], new["s"].results) == (baseline["other"], [count(2, at_most=5)])
    assert gone in updated(baseline, suite(count(2), skipped=["why"]), partial=False)["s"].results


def test_a_baseline_reads_back(tmp_path):
    results = count(123_456_789, unit="B"), replace(timed("ratio", 1.5, 0.25), name="é", samples=())
    write_suites(str(tmp_path / "b"), {"s": suite(*results, count(0, at_most=0))})
    with pytest.raises(rt.RetickError, match="two results are named 'x'"):
        read_suites(str(tmp_path / "b"))
    write_suites(str(tmp_path / "b"), {"s": suite(*results)})
    assert read_suites(str(tmp_path / "b")) == {"s": suite(*results)}


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda d: d.update(version=2), "version is 2"),
        (lambda d: d.update(suites=[]), "holds no suite"),
        (lambda d: d["suites"][0].update(results=[]), "suite 's': it holds no result"),
        (lambda d: d["suites"][0].update(machine={}), "suite 's': machine"),
        (lambda d: d["suites"][0]["results"][0].pop("value"), "result 'x': it has no 'value'"),
        (lambda d: d["suites"][0]["results"][0].update(value="1"), "result 'x': value is '1'"),
        (lambda d: d["suites"][0]["results"][0].update(value=0), "result 'x': its value is 0"),
        (lambda d: d["suites"][0]["results"][0].update(at_mots=1), "result 'x': 'at_mots'"),
    ],
)
def test_a_bad_baseline_names_its_entry(tmp_path, edit, cause):
    write_suites(str(path := tmp_path / "b"), {"s": suite(timed("ratio", 1))})
    edit(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document))
    with pytest.raises(rt.RetickError, match=cause):
        read_suites(str(path))


def test_the_committed_baseline_reads_and_holds_the_counts():
    suites = read_suites(str(Path(__file__).parents[2] / "baselines" / "bench.json"))
    assert {result.kind for result in suites["counts"].results} == {"count"}


def test_an_interruption_of_the_first_pass_does_not_cut_the_slices_shorter():
    pauses = [0.05]

    @rt.host_system
    def hiccup() -> None:
        while pauses:
            time.sleep(pauses.pop())

    def build(context):
        engine = context.engine()
        engine.world.add_system(hiccup)
        return engine

    with Stretch(Workload("w", "", partial(start, build), warmup=0, ticks=16)) as stretch:
        assert len(Timing(stretch, 9)._slices) < 8 and not pauses


def test_instructions_leave_out_the_c_library_and_the_costs_of_calls():
    lines = [
        *("events: Ir", "ob=/bin/rtk-play", "fn=main", "0 10", "cob=/lib/libc.so.6", "cfn=memcpy"),
        *("calls=1 0", "0 500", "0 7", "ob=/lib/libc.so.6", "fn=memcpy", "0 500", "totals: 517"),
    ]
    assert own_instructions("\n".join(lines)) == 17
