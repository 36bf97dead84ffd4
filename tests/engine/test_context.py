import numpy as np
import pytest

import retick as rt
from tests.engine.models import Team


def given(value, default):
    return rt.Context(rt.Config(), parameters={"p": value}).parameter("p", default)


@pytest.mark.parametrize(
    ("value", "default", "expected"),
    [
        (5, 1, 5),
        (1e6, 1, 1_000_000),
        (np.int64(5), 1, 5),
        (2, 0.5, 2.0),
        (False, True, False),
        ("b", "a", "b"),
        ([3, 4], (1, 2), (3, 4)),
        ({"k": 1}, None, {"k": 1}),
        (5, Team.RED, Team.BLUE),
    ],
)
def test_a_parameter_takes_the_type_of_its_default(value, default, expected):
    result = given(value, default)
    assert (result, type(result)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("value", "default", "fix"),
    [
        (1.5, 1, "a whole number"),
        (float("inf"), 1, "a whole number"),
        (True, 1, "a whole number"),
        ("5", 1, "a whole number"),
        (None, 0.5, "a number"),
        (1, True, "true or false"),
        (1, "a", "a string"),
        ("12", [1, 2], "a list"),
        (3, Team.RED, "one of 0, 5"),
    ],
)
def test_a_parameter_of_the_wrong_type_names_itself_and_the_fix(value, default, fix):
    with pytest.raises(rt.RetickError, match=f"parameter 'p' is {value!r}; give {fix}"):
        given(value, default)


def test_requested_lists_what_the_model_asked_for_given_or_not():
    context = rt.Context(rt.Config(), parameters={"a": 2, "unused": 0})
    assert (context.parameter("a", 1), context.parameter("b", "x")) == (2, "x")
    assert context.requested == {"a": 1, "b": "x"}


def test_the_generator_is_one_stream_that_follows_the_seed():
    context = rt.Context(rt.Config(seed=2**63 + 1))
    draws = [context.generator.random(), context.generator.random()]
    assert draws == np.random.default_rng(2**63 + 1).random(2).tolist()


def test_the_engine_gets_the_config_and_the_options():
    config = rt.Config(seed=9)
    engine = rt.Context(config, backend="interp", threads=3, isa="baseline").engine()
    assert engine.config is config
    assert (engine.seed, engine.backend, engine.threads, engine.isa) == (9, "interp", 3, "baseline")


def test_isa_auto_is_the_widest_instruction_set():
    with rt.Context(rt.Config(), isa="auto").engine() as engine:
        assert engine.isa == rt.instruction_sets()[-1]
