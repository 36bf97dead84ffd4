"""Each operator gives Python's answer, or the one that docs/arithmetic.md gives in its place."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import retick as rt
from tests.ops import harness
from tests.ops.oracle import ONE, saturate, wrap
from tests.oracle import checker
from tests.oracle.expressions import COMPARISONS, INTEGERS, NUMBERS


def expressions(kind):
    """Constant operands are there too, since the compiler rewrites some of those."""
    signs = ["+", "-", "*"] + ["//", "%"] * (kind != "f64")
    signs += ["&", "|", "^", "<<", ">>", "**"] if kind in INTEGERS else ["/"]
    texts = [f"a {sign} b" for sign in signs] + ["-a", "abs(a)", "min(a, b)", "max(a, b)"]
    texts += ["~a"] * (kind in INTEGERS)
    constants = (1, 8, 7) if kind[0] == "u" else (1, 8, 7, -1, -8)
    texts += [f"a {sign} {n}" for sign in ("//", "%", "/") if sign in signs for n in constants]
    tests = [f"{word}a {sign} b" for sign in COMPARISONS for word in ("", "not ")]
    return texts + [f"rt.{kind}({test})" for test in tests]


def model(kind):
    texts = expressions(kind)
    return [
        "@rt.component",
        f"class Pair_{kind}:",
        f"    a: rt.{kind}",
        f"    b: rt.{kind}",
        *(f"    r{n}: rt.{kind} = 0" for n in range(len(texts))),
        "@rt.system",
        f"def apply_{kind}(pair: rt.Mut[Pair_{kind}]) -> None:",
        "    a, b = pair.a, pair.b",
        *(f"    pair.r{n} = {text}" for n, text in enumerate(texts)),
    ]


def operands(kind):
    values = harness.edges(kind).tolist()
    if kind in harness.FLOATS:
        values = [*values[::3], 0.0, -0.0, -7.5, math.inf, -math.inf, math.nan]
    return list(itertools.product(values, repeat=2))


def in_python(kind, text):
    text = text.replace(f"rt.{kind}", "int")
    if kind in INTEGERS:
        width = int(kind[1:])
        text = text.replace("< b", f"< b % {width}") if "<<" in text else text
        text = text.replace(">> b", f">> b % {width}")
        text = text.replace("a ** b", "pow(a, b, 2**64) if b >= 0 else a ** (b % 2) * (a * a == 1)")
    python = eval(f"lambda a, b: {text}")

    def answer(a, b):
        if kind in harness.FLOATS:
            # NumPy's scalars follow Python's floats at their own width, and never raise.
            with np.errstate(all="ignore"):
                return python(harness.DTYPES[kind](a), harness.DTYPES[kind](b))
        try:
            if kind == "fx":
                return saturate(round(python(Fraction(a, ONE), Fraction(b, ONE)) * ONE))
            return wrap(python(a, b), kind)
        except ZeroDivisionError:
            return saturate(a * 2**32) if kind == "fx" and "/" in text else 0

    return answer


@pytest.fixture(scope="module")
def names():
    lines = ["import retick as rt", *itertools.chain(*map(model, NUMBERS))]
    return checker.load("\n".join(lines) + "\n")


@pytest.fixture(scope="module")
def answers():
    return {
        (kind, text): np.array(
            list(itertools.starmap(in_python(kind, text), operands(kind))), harness.DTYPES[kind]
        )
        for kind in NUMBERS
        for text in expressions(kind)
    }


@pytest.mark.parametrize("executor", checker.EXECUTORS, ids=str)
def test_operators_match_python_on_negative_zero_and_extreme_operands(executor, names, answers):
    with executor.engine(rt.Config()) as engine:
        for kind in NUMBERS:
            a, b = np.array(operands(kind), harness.DTYPES[kind]).T
            a, b = (a / ONE, b / ONE) if kind == "fx" else (a, b)
            engine.world.add_system(names[f"apply_{kind}"])
            engine.world.spawn(len(a), names[f"Pair_{kind}"](a=a, b=b))
        engine.step()
        for kind in NUMBERS:
            [table] = engine.world.tables(names[f"Pair_{kind}"])
            for n, text in enumerate(expressions(kind)):
                actual, expected = getattr(table, f"r{n}"), answers[kind, text]
                harness.assert_same(f"{text} in {kind}", actual, expected, [table.a, table.b])
