import itertools

import numpy as np
import pytest

from tests.ops import oracle
from tests.ops.harness import (
    DTYPES,
    FLOATS,
    NUMBERS,
    TABLE,
    assert_same,
    bits,
    operands,
    reference,
    spread,
)

APPROXIMATE = {
    f"{verb}_{kind}"
    for verb in ("sin", "cos", "tan", "atan2", "exp", "log", "pow", "normal")
    for kind in ("fx", "f32")
}
ONE, MIN, MAX = 65536, -(2**31), 2**31 - 1


@pytest.mark.parametrize("name", sorted(TABLE.keys() - APPROXIMATE))
def test_operation_gives_its_defined_result(name):
    columns = operands(name, 1500)
    assert_same(name, reference()(name, *columns), oracle.evaluate(name, columns), columns)


@pytest.mark.parametrize(
    ("name", "impostor"),
    [("add_fx", "add_i32"), ("floor_f32", "round_f32"), ("u32_from_fx", "u32_from_i32")],
)
def test_the_oracle_notices_a_wrong_operation(name, impostor):
    columns = operands(name, 100)
    with pytest.raises(AssertionError, match="rows differ"):
        assert_same(name, reference()(impostor, *columns), oracle.evaluate(name, columns), columns)


def test_every_number_converts_to_every_other():
    for to, source in itertools.permutations(("bool", *NUMBERS), 2):
        assert TABLE[f"{to}_from_{source}"] == (to, source)


@pytest.mark.parametrize(
    ("name", "arguments", "raw"),
    [
        ("add_fx", (MAX, MIN), -1),
        ("neg_fx", (MIN,), MAX),
        ("mul_fx", (1, ONE // 2), 0),
        ("mul_fx", (-1, 3 * ONE // 2), -2),
        ("mul_fx", (MIN, MIN), MAX),
        ("div_fx", (3 * ONE, 5 * ONE), 39322),
        ("div_fx", (3, 2 * ONE), 2),
        ("div_fx", (-1, 3 * ONE // 2), -1),
        ("div_fx", (MAX, MIN), -ONE),
        ("div_fx", (-1, 0), MIN),
        ("sqrt_fx", (2 * ONE,), 92682),
        ("fx_from_f32", (0.1,), 6554),
        ("length2_fx", (3000 * ONE, 4000 * ONE), 5000 * ONE),
        ("normalize2_fx", (1, 1), 46341),
        ("offset_fx", (ONE, 99 * ONE, 100 * ONE), -2 * ONE),
    ],
)
def test_fixed_point_matches_worked_examples(name, arguments, raw):
    assert reference()(name, *arguments) == raw


def test_fixed_point_roots_round_correctly_beside_a_tie():
    roots = np.arange(1, 46341, 7)
    x, y = (roots * roots).astype(np.int32), roots.astype(np.int32)
    # x^2 + x is the largest square that still rounds to x.
    assert (reference()("length2_fx", x, y) == x).all()
    assert (reference()("length3_fx", x, y, 1) == x + 1).all()


@pytest.mark.parametrize("kind", DTYPES)
def test_packing_keeps_every_value_in_zero_extended_bits(kind):
    (values,) = operands(f"pack_{kind}", 500)
    packed = reference()(f"pack_{kind}", values)
    assert (packed == bits(values)).all()
    assert_same("unpack", reference()(f"unpack_{kind}", packed), values, [packed])


@pytest.mark.parametrize(
    ("kind", "nan"), list(zip(FLOATS, (0x7FC << 20, 0x7FF8 << 48), strict=True))
)
def test_canonical_changes_nans_only(kind, nan):
    (values,) = operands(f"canonical_{kind}", 500)
    word = bits(values).dtype
    expected = np.where(np.isnan(values), word.type(nan), values.view(word))
    assert (reference()(f"canonical_{kind}", values).view(word) == expected).all()


def test_the_vector_form_of_mod_agrees_wherever_it_says_it_applies():
    columns = operands("mod_f32", 5000)
    near = reference()("mod_is_near_f32", *columns) == 1
    columns = [column[near] for column in columns]
    assert_same(
        "mod", reference()("mod_near_f32", *columns), reference()("mod_f32", *columns), columns
    )
    assert reference()("mod_is_near_f32", [-99.0, 0.0, 199.0], 100.0).all()


def test_float_offset_goes_the_short_way_round_from_anywhere():
    a, b = (spread(label, 5000, -1000, 1000).astype(np.float32) for label in "ab")
    way = reference()("offset_f32", a, b, 37.0).astype(float)
    turns = (b.astype(float) - a - way) / 37
    assert abs(way).max() <= 18.5 + 1e-4
    assert abs(turns - np.rint(turns)).max() < 1e-5
