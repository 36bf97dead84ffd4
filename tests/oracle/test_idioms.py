"""Aliasing and order of evaluation, where plain Python is the oracle: the integers stay small."""

import itertools
import textwrap

import numpy as np
import pytest

import retick as rt
from tests.oracle import checker

HEADER = """\
from typing import NamedTuple
import retick as rt
class P(NamedTuple):
    x: int
    y: int
D = (P(1, 0), P(0, 2), P(-3, 0), P(0, -4))
RAG = ((1, 2), (3, 4, 5))
@rt.function
def push(xs, n):
    xs[n % 3] += 1
    return n + 1
@rt.function
def fresh(n):
    xs = [0] * 3
    xs[n % 3] += n
    return xs
"""

# Each paragraph is the body of a function of two integers.
TEXT = """\
i = -1
for i in range(a): pass
return i

for i in range(3):
    for i in range(b): a += i
    a += i
return a

for i in range(20):
    if i == a: break
return i

xs = [1, 2, 3]
for x in xs:
    xs[2] += x
    a += x
return a

xs = [1, 2, 3]
for x in reversed(xs):
    xs[0] += x
    a += x
return a

xs = [1, 2, 3]
for x, y in zip(xs, (4,5,6)):
    xs[2] += x
    a += x * y
return a

xs = [1, 2, 0]
i = a % 3
i, xs[i] = b % 3, 7
return xs[0] + 10 * xs[1] + 100 * xs[2]

xs = [1, 2, 0]
i = a % 3
xs[i], xs[xs[i]] = xs[xs[i]], xs[i]
return xs[0] + 10 * xs[1] + 100 * xs[2]

xs = [1, 2, 0]
return xs[a % 3] + push(xs, a) * xs[a % 3]

xs = [1, 2, 0]
xs[a % 3] += push(xs, a)
return sum(xs)

xs = [1, 2, 0]
ys = xs
ys[a % 3] = 9
return xs[b % 3]

xs = [1, 2, 0]
ys = list(xs)
ys[a % 3] = 9
return xs[b % 3]

xs = [1, 2, 0]
ys = xs
xs = [5, 6, 7]
return ys[b % 3] + xs[0]

xs = [1, 2, 0]
ys = [4, 5, 6]
xs, ys = ys, xs
xs[0] = a
return ys[b % 3] + xs[0]

xs = [1, 2, 0]
xs = [xs[2 - i] + a for i in range(3)]
return xs[b % 3]

t = 0
for k in range(a):
    xs = [0] * 3
    xs[k % 3] += k + 1
    t = t * 2 + xs[b % 3]
return t

p = fresh(a)
q = fresh(b)
return p[1] * 10 + q[1]

t = (a, b)
for _ in range(a + 2):
    t = (t[1], t[0] + t[1])
return t[b % 2]

p = D[a % 4]
for _ in range(b):
    p = D[(p.x + 1) % 4]
return p.x * 10 + p.y

t = 0
for row in RAG:
    for x in row:
        if x == a: break
        if x == b: continue
        t += x
    else:
        t *= 2
return t

return a + (a := b) + a

t = 0
for i in reversed(range(a, b)): t = t * 3 + i
return t

t = 0
for i, x in enumerate(range(a, b), 5):
    if x == 1: continue
    t = t * 3 + i * x
    i += 4
return t

n = a
t = 0
for i in range(n):
    n -= 1
    t += i
return t + n

t = 0
while (a := a - 1) > 0:
    if a == b: break
    t += a
else:
    t += 100
return t + a

return sum(i * j for i in range(a) for j in range(i, b) if j != 2)

i = a
t = sum(i for i in range(i))
return t + i

t = 0
hit = any((t := i) == b for i in range(a))
return t * 2 + int(hit)

xs = [(0, 1)] * 3
xs[a % 3] = (b, a)
xs[0], xs[1] = xs[1], xs[0]
u, v = xs[b % 3]
return u * 10 + v

t = 0
for x in (a, b, a + b):
    a += 1
    t = t * 5 + x
return t
"""
BODIES = TEXT.split("\n\n")


def model():
    lines = ["@rt.component", "class Row:", "    a: rt.i32", "    b: rt.i32"]
    lines += [f"    r{n}: rt.i32 = 0" for n in range(len(BODIES))]
    for n, body in enumerate(BODIES):
        lines += ["@rt.function", f"def f{n}(a: rt.i32, b: rt.i32) -> rt.i32:"]
        lines += [textwrap.indent(body, "    ")]
    lines += ["@rt.system", "def call(row: rt.Mut[Row]) -> None:"]
    lines += [f"    row.r{n} = f{n}(row.a, row.b)" for n in range(len(BODIES))]
    return HEADER + "\n".join(lines) + "\n"


@pytest.mark.parametrize("backend", ["interp", "native"])
def test_a_function_returns_in_a_script_what_it_returns_in_python(backend):
    names, pairs = checker.load(model()), list(itertools.product(range(-2, 7), repeat=2))
    with rt.Engine(backend=backend) as engine:
        a, b = np.array(pairs).T
        engine.world.add_system(names["call"])
        engine.world.spawn(len(pairs), names["Row"](a=a, b=b))
        engine.step()
        rows = engine.world.read(names["Row"])
    for n, body in enumerate(BODIES):
        assert getattr(rows, f"r{n}").tolist() == [names[f"f{n}"](*pair) for pair in pairs], body
