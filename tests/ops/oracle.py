"""The exact operations as docs/arithmetic.md defines them, in Python's integers and NumPy."""

import math
import operator
from fractions import Fraction

import numpy as np

from tests.ops.harness import DTYPES, FLOATS, TABLE

ONE = 65536
COMPARISONS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le}
SHARED = {
    **COMPARISONS,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "abs": abs,
    "min": min,
    "max": max,
}
LIMITS = {
    kind: (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    for kind, dtype in DTYPES.items()
    if kind not in FLOATS
}


def wrap(value, kind):
    low, high = LIMITS[kind]
    return (value - low) % (high - low + 1) + low


def saturate(value, kind="fx"):
    low, high = LIMITS[kind]
    return min(max(value, low), high)


def nearest_float(value, kind):
    """Round a rational once, which a cast by way of f64 would not."""
    info, size = np.finfo(DTYPES[kind]), abs(Fraction(value))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    size = round(size / step) * step
    return (math.inf if size >= 2**info.maxexp else float(size)) * (-1 if value < 0 else 1)


def quotient(a, b):
    return round(Fraction(a, b)) if b else a * 2**64


def nearest_root(square):
    return (math.isqrt(math.floor(4 * square)) + 1) // 2


def length(*vector):
    return nearest_root(sum(c * c for c in vector))


def normalize(a, *others):
    size = a and nearest_root(Fraction((a * ONE) ** 2, a * a + sum(c * c for c in others)))
    return size if a > 0 else -size


def integers(bits, low, high):
    return low + (bits * max(high - low, 0) >> 64)


def integer_power(a, b):
    return pow(a, b, 2**64) if b >= 0 else a ** (b % 2) if abs(a) == 1 else 0


def threefry(key, identity, draw):
    keys = [key % 2**32, key >> 32]
    keys.append(keys[0] ^ keys[1] ^ 0x1BD11BDA)
    x, y = identity, draw
    for step in range(21):
        if step % 4 == 0:
            count = step // 4
            x, y = (x + keys[count % 3]) % 2**32, (y + keys[(count + 1) % 3] + count) % 2**32
        if step < 20:
            turn = (13, 15, 26, 6, 17, 29, 16, 24)[step % 8]
            x = (x + y) % 2**32
            y = (y << turn | y >> 32 - turn) % 2**32 ^ x
    return y << 32 | x


def integer_rules(kind):
    width = 8 * np.dtype(DTYPES[kind]).itemsize
    return SHARED | {
        "floordiv": lambda a, b: a // b if b else 0,
        "mod": lambda a, b: a % b if b else 0,
        "pow": integer_power,
        "and": operator.and_,
        "or": operator.or_,
        "xor": operator.xor,
        "not": operator.not_ if kind == "bool" else operator.invert,
        "shl": lambda a, b: a << b % width,
        "shr": lambda a, b: a >> b % width,
        "integers": integers,
    }


FIXED_RULES = SHARED | {
    "mul": lambda a, b: quotient(a * b, ONE),
    "div": lambda a, b: quotient(a * ONE, b),
    "sqrt": lambda a: nearest_root(max(a, 0) * ONE),
    "floordiv": lambda a, b: a // b * ONE if b else quotient(a, 0),
    "mod": lambda a, b: a % b if b else 0,
    "floor": lambda a: math.floor(a / ONE) * ONE,
    "ceil": lambda a: math.ceil(a / ONE) * ONE,
    "round": lambda a: round(a / ONE) * ONE,
    "length2": length,
    "length3": length,
    "normalize2": normalize,
    "normalize3": normalize,
    "scale": operator.mul,
    "divide": quotient,
    "ratio": lambda a, b: quotient(a * ONE, b),
    "offset": lambda a, b, size: b - a - size * quotient(b - a, size),
    "uniform": integers,
    "chance": lambda bits, p: bits / Fraction(2**64) < Fraction(p, ONE),
    "raw": int,
}


def float_offset(a, b, size):
    direct = b - a
    wraps = (size != 0) & (2 * abs(direct) > abs(size))
    return np.where(wraps, direct - size * np.rint(direct / size), direct)


def float_uniform(bits, low, high):
    value = low + ((bits >> np.uint64(40)) / 2**24).astype(np.float32) * (high - low)
    return np.where((low <= value) & (value < high), value, low)


# These work on whole columns.
FLOAT_RULES = SHARED | {
    "min": lambda a, b: list(map(min, a, b)),
    "max": lambda a, b: list(map(max, a, b)),
    "div": np.divide,
    "sqrt": np.sqrt,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "offset": float_offset,
    "uniform": float_uniform,
    "chance": lambda bits, p: (bits >> np.uint64(16)) / 2**48 < p,
}


def convert(value, to, source):
    if to == "bool":
        return value != 0
    if source in FLOATS and (value == 0 or not math.isfinite(value)):
        return value if to in FLOATS else 0 if math.isnan(value) else int(saturate(value, to))
    exact = Fraction(value, ONE) if source == "fx" else Fraction(value)
    if to in FLOATS:
        return nearest_float(exact, to)
    if to == "fx":
        return saturate(round(exact * ONE))
    return saturate(int(exact), to) if source in ("fx", *FLOATS) else wrap(value, to)


def evaluate(name, columns):
    result = TABLE[name][0]
    verb, kind = name.rsplit("_", 1)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    with np.errstate(all="ignore"):
        if name == "random_bits":
            values = [threefry(*row) for row in rows]
        elif verb == "from_raw":
            values = columns[0]
        elif verb.endswith("_from"):
            values = [convert(value, result, kind) for (value,) in rows]
        elif kind in FLOATS:
            values = FLOAT_RULES[verb](*columns)
        elif kind == "fx":
            values = [saturate(FIXED_RULES[verb](*row)) for row in rows]
        else:
            rule = integer_rules(kind)[verb]
            values = [wrap(rule(*row), result) for row in rows]
        return np.array(values, DTYPES[result])
