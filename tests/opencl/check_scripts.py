"""Random models and awkward spaces, at two sizes of work-group, in memory full of junk.

The scenes run in the same two cells of detcheck's full matrix.
"""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.opencl.models import DEVICES
from tests.opencl.test_features import check_neighbours
from tests.oracle.checker import Executor
from tests.oracle.test_random_scripts import FIXED, FLOAT, SEEDS, examples, outcome

EXECUTORS = [Executor(DEVICES[0], rolls_back=True), Executor(DEVICES[1], drops_caches=True)]


@pytest.mark.parametrize(("math", "rows"), [(FIXED, 257), (FLOAT, 17)])
@examples(1)
@given(seed=SEEDS)
def test_random_models_agree_with_python(math, rows, seed):
    outcome(seed, math, rows, [Executor("interp"), *EXECUTORS], systems=4)


@examples(1)
@given(seed=SEEDS, math=st.sampled_from((FIXED, FLOAT)))
def test_random_models_fail_at_the_same_tick_entity_and_line(seed, math):
    style = {"systems": 3, "rashness": 0.6}
    assume(outcome(seed, math, 30, [], **style) == "failed")
    outcome(seed, math, 30, EXECUTORS, **style)


@pytest.mark.parametrize(("math", "dimensions"), [(FLOAT, 2), (FIXED, 3)])
def test_neighbours_come_in_the_processors_order(math, dimensions):
    check_neighbours(DEVICES[1], math, dimensions, 25)
