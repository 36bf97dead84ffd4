"""The error bounds of docs/arithmetic.md, against mpmath."""

import math

import mpmath
import numpy as np
import pytest

from tests.ops.harness import assert_same, edges, noise, operands, reference, scattered, spread

F32_BOUND_ULP = 2
FX_BOUND_RAW = 0.51
ROWS = 2000
ONE, MIN, MAX = 65536, -(2**31), 2**31 - 1

mp = mpmath.mp.clone()
mp.prec = 100
TRUE = {
    "sin": mp.sin,
    "cos": mp.cos,
    "tan": mp.tan,
    "exp": mp.exp,
    "log": mp.log,
    "atan2": mp.atan2,
    "pow": mp.power,
}
LIBM = {"atan2": np.arctan2, "pow": np.power}


def ulp_error(actual, true):
    # Infinity stands for 2^128, the first value that f32 lacks.
    actual, true = (min(max(mp.mpf(v), -(2**128)), 2**128) for v in (actual, true))
    exponent = min(max(mp.frexp(true)[1], -125), 128) if true else -125
    return float(abs(actual - true) / mp.ldexp(1, exponent - 24))


def in_f64(verb, columns):
    with np.errstate(all="ignore"):
        return (LIBM.get(verb) or getattr(np, verb))(*(column.astype(float) for column in columns))


def float_cases(verb, rows):
    """Operands of every size, and then those where the function is hardest."""
    wide = noise(verb, rows, np.float32)
    with np.errstate(all="ignore"):
        if verb == "atan2":
            x = np.concatenate([wide, spread("x", rows, -2, 2)])
            hard = [x * spread("slope", 2 * rows, -3, 3), x]
        elif verb == "pow":
            x = np.concatenate(
                [abs(wide), spread("x", rows, 0.5, 2), spread("x", rows, 0.999, 1.001)]
            )
            hard = [x, spread("y", 3 * rows, -104, 89) / np.log(x)]
        elif verb == "exp":
            hard = [spread("x", rows, -105, 89)]
        elif verb == "log":
            hard = [np.concatenate([abs(wide), spread("x", rows, 0.5, 2)])]
        else:
            nearest_to_a_pole = [16367173 * 2.0**72]
            poles = np.arange(1, rows // 2) * (math.pi / 2)
            hard = [np.concatenate([wide, spread("x", rows, -7, 7), poles, nearest_to_a_pole])]
        usual = [scattered("f32", f"{verb} {i}", rows) for i in range(len(hard))]
        columns = [
            np.concatenate(both).astype(np.float32) for both in zip(usual, hard, strict=True)
        ]
    keep = np.isfinite(columns).all(axis=0) & (np.array(columns) != 0).all(axis=0)
    keep &= ~np.isnan(in_f64(verb, columns))
    return [column[keep] for column in columns]


def worst_ulp(verb, actual, columns):
    rows = zip(actual.tolist(), *(column.tolist() for column in columns), strict=True)
    errors = [ulp_error(value, TRUE[verb](*row)) for value, *row in rows]
    return np.max(errors)


@pytest.mark.parametrize("verb", TRUE)
def test_f32_function_is_within_its_bound_of_mpmath(verb):
    columns = float_cases(verb, ROWS)
    assert worst_ulp(verb, reference()(f"{verb}_f32", *columns), columns) <= F32_BOUND_ULP


@pytest.mark.parametrize("verb", TRUE)
def test_f32_function_is_within_its_bound_of_f64_on_many_more_operands(verb):
    columns = float_cases(verb, 100_000)
    actual, true = (
        np.clip(values.astype(float), -(2.0**128), 2.0**128)
        for values in (reference()(f"{verb}_f32", *columns), in_f64(verb, columns))
    )
    ulp = np.ldexp(1.0, np.frexp(np.clip(abs(true), 2.0**-126, 2.0**127))[1] - 24)
    assert (abs(actual - true) / ulp).max() <= F32_BOUND_ULP


def test_the_measure_notices_a_result_three_steps_off():
    columns = float_cases("sin", 50)
    actual = reference()("sin_f32", *columns)
    actual.view(np.uint32)[7] += 3
    assert worst_ulp("sin", actual, columns) > F32_BOUND_ULP


@pytest.mark.parametrize("verb", TRUE)
def test_f32_function_follows_c_for_zeros_infinities_and_nans(verb):
    columns = operands(f"{verb}_f32", 0)
    with np.errstate(all="ignore"):
        expected = in_f64(verb, columns).astype(np.float32)
    special = (~np.isfinite(columns) | (np.array(columns) == 0)).any(axis=0) | np.isnan(expected)
    if verb == "pow":
        special |= abs(columns[0]) == 1
    columns = [column[special] for column in columns]
    assert_same(verb, reference()(f"{verb}_f32", *columns), expected[special], columns)


@pytest.mark.parametrize(("kind", "scale", "limit"), [("f32", 1, 2**24), ("fx", ONE, 2**15)])
def test_small_whole_powers_are_exact(kind, scale, limit):
    cases = [(x, y) for x in range(-300, 301) for y in range(24) if abs(x**y) < limit]
    x, y = np.array(cases).T
    assert (reference()(f"pow_{kind}", x * scale, y * scale) == x**y * scale).all()


def fixed_cases(verb):
    x = np.concatenate([edges("fx"), scattered("fx", verb, ROWS)]).astype(np.int64)
    if verb == "atan2":
        return operands("atan2_fx", ROWS)
    if verb == "pow":
        x = np.concatenate(
            [x[(x > 0) & (x != ONE)], ONE + np.arange(1, 300), ONE - np.arange(1, 300)]
        )
        # Large results are the hard ones, since the bound is absolute.
        y = (
            spread("y", len(x), -3, 3.3) ** 2
            * np.sign(spread("sign", len(x), -1, 4))
            / np.log(x / ONE)
        )
        return [x, np.clip(y * ONE, MIN, MAX).astype(np.int64)]
    if verb == "exp":
        return [np.concatenate([x, spread("x", ROWS, -13 * ONE, 11 * ONE).astype(np.int64)])]
    if verb == "log":
        return [x[x > 0]]
    poles = np.rint(np.arange(-20001, 20001, 42) * (math.pi / 2 * ONE)).astype(np.int64)
    return [np.concatenate([x, poles - 2, poles, poles + 3])]


@pytest.mark.parametrize("verb", TRUE)
def test_fx_function_is_within_its_bound_of_mpmath(verb):
    columns = fixed_cases(verb)
    actual = reference()(f"{verb}_fx", *columns).tolist()
    for raw, *row in zip(actual, *(column.tolist() for column in columns), strict=True):
        true = min(max(TRUE[verb](*(value / ONE for value in row)) * ONE, MIN), MAX)
        assert abs(raw - true) <= FX_BOUND_RAW, row


@pytest.mark.parametrize(
    ("name", "arguments", "raw"),
    [
        ("log_fx", (0,), MIN),
        ("log_fx", (-ONE,), MIN),
        ("atan2_fx", (0, 0), 0),
        ("pow_fx", (0, 0), ONE),
        ("pow_fx", (0, 1), 0),
        ("pow_fx", (0, -1), MAX),
        ("pow_fx", (-4 * ONE, ONE // 2), 0),
        ("pow_fx", (-2 * ONE, -ONE), -ONE // 2),
        ("pow_fx", (MIN, 3 * ONE), MIN),
        ("pow_fx", (MIN, MIN), 0),
        ("pow_fx", (1, MIN), MAX),
        ("pow_fx", (ONE, MAX), ONE),
    ],
)
def test_fx_function_has_a_result_at_the_ends_of_its_domain(name, arguments, raw):
    assert reference()(name, *arguments) == raw
