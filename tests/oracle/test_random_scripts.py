"""Random models give the same bits in every executor as when Python runs their source.

`RETICK_ORACLE_SCALE=50 pytest tests/oracle` runs fifty times as many, and new ones each time.
"""

import os
import random

import pytest
from hypothesis import HealthCheck, Phase, assume, given, settings
from hypothesis import strategies as st

from tests.oracle import checker
from tests.oracle.generator import Model, random_setup

SCALE = int(os.environ.get("RETICK_ORACLE_SCALE", "1"))
FIXED, FLOAT = MATHS = ("fpx16_16", "fp32_pinned")
SEEDS = st.integers(0, 2**64)

pytestmark = pytest.mark.slow


def examples(count):
    # A seed has nothing to shrink; the checker reduces the source instead.
    return settings(
        max_examples=count * SCALE,
        derandomize=SCALE == 1,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.filter_too_much],
        phases=[Phase.generate],
    )


def outcome(seed, math, rows, executors, *, systems, **style):
    choices = random.Random(f"{seed} {math} {rows}")
    setup = random_setup(choices, math, rows)
    source = Model(choices, setup, systems, **style).source
    ending, ticks = checker.check_and_reduce(source, setup, executors)
    assume(ending != "too slow" or ticks > 0)
    return ending


@pytest.mark.parametrize(
    ("math", "rows"),
    [(FIXED, 1), (FLOAT, 17), (FIXED, 255), (FLOAT, 256), (FIXED, 257), (FLOAT, 610)],
)
@examples(1)
@given(seed=SEEDS)
def test_every_executor_agrees_with_python(math, rows, seed):
    outcome(seed, math, rows, checker.EXECUTORS, systems=5)


@pytest.mark.parametrize(("math", "rows"), [(FIXED, 600), (FLOAT, 257)])
@examples(1)
@given(seed=SEEDS)
def test_systems_that_run_as_vector_lanes_agree_with_python(math, rows, seed):
    outcome(seed, math, rows, checker.EXECUTORS, systems=5, in_lanes=True)


@pytest.mark.parametrize("math", MATHS)
@examples(6)
@given(seed=SEEDS, rows=st.integers(2, 20))
def test_interpreters_agree_with_python_on_many_small_worlds(math, seed, rows):
    outcome(seed, math, rows, checker.INTERPRETERS, systems=6)


@pytest.mark.parametrize("math", MATHS)
@examples(3)
@given(seed=SEEDS, rows=st.sampled_from((30, 270)), in_lanes=st.booleans())
def test_every_executor_fails_at_the_same_tick_entity_and_line(math, seed, rows, in_lanes):
    style = {"systems": 3, "rashness": 0.6, "in_lanes": in_lanes}
    assume(outcome(seed, math, rows, [], **style) == "failed")
    outcome(seed, math, rows, checker.EXECUTORS, **style)
