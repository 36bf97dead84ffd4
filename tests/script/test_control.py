"""Control flow, against Python running the same functions."""

import numpy as np
import pytest

import retick as rt
from tests.script.models import Row

STEPS = ((1, 0), (0, 2), (-3, 1))
PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)
CASES = []


def case(function):
    CASES.append(rt.function(function))
    return function


@case
def branches(n, m):
    if n < -2:
        k = 1
    elif n == m:
        k = 2
    elif not (n > 3 or m > 3) and n != 0:
        k = 3
    else:
        k = n if n > m else -m
    return k


@case
def early_returns(n, m):
    if n < 0:
        return -1
    for i in range(n):
        if i * m > 6:
            return i
    if m:
        return 100
    return 200


@case
def chained_comparisons(n, m):
    return int(-2 < n <= m < 4) + 2 * int(n == m != 3)


@case
def and_and_or_give_an_operand(n, m):
    return (n or m or 9) * 100 + (n and m)


@case
def membership(n, m):
    return (
        int(n in (1, 3, m))
        + 2 * int(n not in PRIMES)
        + 4 * int((n, m) in STEPS)
        + 8 * int(m in range(n))
        + 16 * int(m in range(-4, n, 3))
    )


@case
def swaps_in_a_loop(n, m):
    a, b = n, m
    for _ in range(n + 5):
        a, b = b, a + b
    return a * 1000 + b


@case
def keeps_an_old_value(n, m):
    total = 0
    while n < 5:
        before = n
        n += 2
        for _ in range(m):
            total += before
            n += 1
        total = total * 2 + before
    return total


@case
def ranges(n, m):
    total = 0
    for i in range(n, m):
        total = total * 2 + i
    for i in range(n, m, -2):
        total += i * 7
    for i in range(-5, 9, m or 4):
        total += i * 13
    for i in reversed(range(n, m)):
        total = total * 2 + i
    for i in range(20, 0, -7):
        total -= i
    return total + i


@case
def breaks_and_continues(n, m):
    total = 0
    for i in range(4):
        if i == n:
            continue
        for j in range(30):
            if j > m + i:
                break
            if j % 2:
                continue
            total += j + i
        if total > 25:
            break
    return total


@case
def loops_with_else(n, m):
    for i in range(n):
        if i == m:
            found = i
            break
    else:
        found = -1
    while m > 0:
        m -= 2
        if m == 1:
            break
    else:
        found += 50
    return found


@case
def endless_loop(n, m):
    while True:
        n += 3
        if n % 7 == 0:
            result = n
            break
        if (gap := n - m) > 12:
            result = -gap
            break
    return result


@case
def over_tuples(n, m):
    total = 0
    for dx, dy in STEPS:
        total = total * 3 + dx * n + dy * m
    for i, prime in enumerate(PRIMES, start=1):
        if prime % 3 == 1:
            continue
        total += i * int(prime > n * m)
    for value in (n, m, 4):
        if value < 0:
            break
        total += value
    for a, b in zip(reversed(PRIMES), (n, m, n), strict=False):
        total += a * b
    return total


@case
def over_tuples_of_different_lengths(n, m):
    for row in ((1,), (2, 3), (4, 5, 6)):
        count = len(row)
        for i in range(count):
            n += row[i] * m
    return n


@case
def sorts_an_array(n, m):
    items = [n, 3, m, -1, n * m, 0]
    for i in range(1, len(items)):
        j = i
        while j > 0 and items[j - 1] > items[j]:
            items[j - 1], items[j] = items[j], items[j - 1]
            j -= 1
    total = items[-1]
    for item in items:
        total = total * 3 + item
    return total


@case
def arrays_are_references(n, m):
    size = 4
    first = [0] * (size * 2)
    same, copied = first, list(first)
    same[n % 8] = m
    copied[0] += 5
    return first[n % 8] * 100 + first[0] * 10 + copied[0] + int(m in first)


@case
def comprehensions(n, m):
    i = 7
    squares = [i * i - n for i in range(12)]
    odd = sum(s * k for s in squares if s % 2 for k in range(m))
    flags = int(any(s == m for s in squares)) + 2 * int(all(s > m for s in squares))
    return odd * 4 + flags + i + max(squares) + min(n, m, 2) + sum(s > 5 for s in squares)


@case
def integer_operators(n, m):
    d = m or 3
    q, r = divmod(n, d)
    bits = (n & m) + (n | 5) * 3 + (n ^ m) * 5 + ~n + (n << 3) + (n >> 1) + (1 << abs(m))
    return q * 1000 + r * 100 + n // 4 + n % 8 + n**2 + n**3 + bits


@pytest.mark.parametrize("maths", ["fpx16_16"])
@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_script_agrees_with_python(run, function):
    @rt.system
    def call(row: rt.Mut[Row]):
        row.n = function(row.n, row.m)

    n, m = (axis.ravel() for axis in np.mgrid[-5:7, -5:7])
    result = run(call, Row(n=n, m=m), count=len(n))
    assert result.n.tolist() == [function(int(a), int(b)) for a, b in zip(n, m, strict=True)]


def test_a_skipped_operand_cannot_fail(run):
    @rt.system
    def guarded(row: rt.Mut[Row]):
        row.flag = 0 <= row.n < 8 and row.ints[row.n] == 0
        row.m = PRIMES[row.n] if row.flag else -1
        for _ in range(row.n, 8):
            row.big += STEPS[row.n][0] if 0 <= row.n < 3 else 0

    result = run(guarded, Row(n=[-1, 2, 10**9]), count=3)
    assert result.m.tolist() == [-1, 5, -1]
    assert result.big.tolist() == [0, -18, 0]


def test_a_range_ends_even_where_its_next_step_would_wrap(run):
    @rt.system
    def count(row: rt.Mut[Row]):
        for _ in range(row.n - 5, row.n, 4):
            row.m += 1

    assert run(count, Row(n=2**31 - 1)).m[0] == 2


def test_functions_change_what_they_are_given_as_mut(run):
    @rt.function
    def push(row: rt.Mut[Row], stack: list[rt.i32], by: rt.real = 0.5) -> tuple[rt.i32, rt.vec2]:
        row.x += by
        stack[row.n] = 7
        row.n += 1
        if row.n > 1:
            return 2, rt.vec2(row.x, 1)
        return 1, row.v

    @rt.system
    def twice(row: rt.Mut[Row]):
        stack = [0] * 8
        first, _ = push(row, stack)
        second, row.v = push(row, by=2, stack=stack)
        row.m = row.n + push(row, stack)[0] + 10 * first + 100 * second
        row.ints = stack

    result = run(twice, Row())
    assert (result.m[0], result.x[0], result.v[0].tolist()) == (214, 3.0, [2.5, 1.0])
    assert result.ints[0].tolist() == [7, 7, 7, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("index", [-1, 8, 2**32 + 1])
def test_an_index_out_of_range_fails_the_tick_at_its_line(run, index):
    @rt.system
    def reach(row: rt.Mut[Row]):
        row.n = row.ints[row.big]

    line = reach.function.__code__.co_firstlineno + 2
    with pytest.raises(rt.RetickError, match=f"test_control.py:{line}"):
        run(reach, Row(big=index))


def test_each_axis_of_a_table_is_checked(run):
    @rt.system
    def reach(row: rt.Mut[Row]):
        row.m = STEPS[row.m][row.n]

    with pytest.raises(rt.RetickError, match="from 0 to 1"):
        run(reach, Row(n=2))


def test_check_and_assert_fail_with_their_messages(engine, run):
    @rt.system
    def careful(row: Row):
        rt.check(row.n < 5, "too many")
        assert row.m == 0, "not empty"

    entities = run(careful, Row(n=4)).entity
    saved = engine.snapshot()
    for fields, message in [({"n": 5}, "too many"), ({"m": 1}, "not empty")]:
        engine.restore(saved)
        engine.world.write(Row, entities, **fields)
        with pytest.raises(rt.RetickError, match=message):
            engine.step(1)
