"""Python objects whose operators are those of scripts.

A Python int or float is a literal, which has no type until it meets one. A Python bool is a bool.
"""

import functools
import operator

import numpy as np

from tests.ops import harness, oracle

INTEGERS = ("i32", "u32", "i64", "u64")
FLOATS = {"f32": np.float32, "f64": np.float64}
INTEGER_RULES = {kind: oracle.integer_rules(kind) for kind in INTEGERS}
FLOAT_RULES = oracle.FLOAT_RULES | {"min": min, "max": max}

# No document fixes the last bit of these, so they come from the C that tests/ops checks.
APPROXIMATE = [
    f"{verb}_{kind}"
    for verb in ("sin", "cos", "tan", "atan2", "exp", "log", "pow", "normal")
    for kind in ("fx", "f32")
]


class Failure(Exception):
    """What fails a tick. Its argument is a phrase that the engine's message must hold."""


@functools.cache
def approximations():
    return harness.Build(harness.CC, "-O0", names=APPROXIMATE)


def compute(verb, kind, *raws):
    if f"{verb}_{kind}" in APPROXIMATE:
        return Number(kind, approximations()(f"{verb}_{kind}", *raws).item())
    if kind in FLOATS:
        return Number(kind, FLOAT_RULES[verb](*raws))
    if kind == "fx":
        return Number(kind, oracle.saturate(oracle.FIXED_RULES[verb](*raws)))
    return Number(kind, oracle.wrap(INTEGER_RULES[kind][verb](*raws), kind))


def add_operators(cls):
    verbs = {"truediv": "div", "lshift": "shl", "rshift": "shr"}
    for name in (*verbs, "add", "sub", "mul", "floordiv", "mod", "pow", "and", "or", "xor"):
        verb = verbs.get(name, name)
        setattr(cls, f"__{name}__", lambda a, b, verb=verb: a.apply(verb, a, b))
        setattr(cls, f"__r{name}__", lambda b, a, verb=verb: b.apply(verb, a, b))
    for name, verb in {"neg": "neg", "abs": "abs", "invert": "not"}.items():
        setattr(cls, f"__{name}__", lambda a, verb=verb: a.apply(verb, a))
    return cls


class Real:
    """What `rt.real` means in the script that is being evaluated."""

    kind = "fx"


@add_operators
class Number:
    """A typed scalar. `raw` is a NumPy float, or an int: for fx, the count of steps."""

    __slots__ = ("kind", "raw")

    def __init__(self, kind, raw):
        self.kind = kind
        self.raw = FLOATS[kind](raw) if kind in FLOATS else raw

    @staticmethod
    def apply(verb, *operands):
        if any(isinstance(each, Vector) for each in operands):
            return Vector.apply(verb, *operands)
        if verb in ("mul", "div") and (exact := mixed_with_integer(verb, *operands)) is not None:
            return exact
        if verb == "pow" and not isinstance(operands[1], Number) and operands[1] == 2:
            return operands[0] * operands[0]
        kind = common_kind(operands)
        if verb == "div" and kind in INTEGERS:
            kind = Real.kind
        return compute(verb, kind, *[convert(each, kind).raw for each in operands])

    def compare(self, other, test):
        kind = common_kind((self, other))
        return bool(test(convert(self, kind).raw, convert(other, kind).raw))

    __eq__ = functools.partialmethod(compare, test=operator.eq)
    __ne__ = functools.partialmethod(compare, test=operator.ne)
    __lt__ = functools.partialmethod(compare, test=operator.lt)
    __le__ = functools.partialmethod(compare, test=operator.le)
    __gt__ = functools.partialmethod(compare, test=operator.gt)
    __ge__ = functools.partialmethod(compare, test=operator.ge)

    def __bool__(self):
        return bool(self.raw != 0)

    def __index__(self):
        assert self.kind in INTEGERS
        return self.raw

    def __repr__(self):
        return f"{self.kind}({self.raw})"


def is_integer(value):
    return value.kind in INTEGERS if isinstance(value, Number) else isinstance(value, int)


def mixed_with_integer(verb, a, b):
    """In fixed point an integer factor or divisor is not converted first."""
    if verb == "mul" and is_integer(a):
        a, b = b, a
    if not is_integer(b):
        return None
    whole = oracle.saturate(operator.index(b), "i64")
    if is_integer(a):
        is_ratio = verb == "div" and Real.kind == "fx"
        top = oracle.saturate(operator.index(a), "i64")
        return compute("ratio", "fx", top, whole) if is_ratio else None
    if common_kind((a, b)) != "fx":
        return None
    return compute("scale" if verb == "mul" else "divide", "fx", convert(a, "fx").raw, whole)


def common_kind(operands):
    kinds = {each.kind for each in operands if isinstance(each, Number)}
    if len(kinds) > 1:
        kinds -= set(INTEGERS)
    if kinds <= set(INTEGERS) and any(isinstance(each, float) for each in operands):
        return Real.kind
    [kind] = kinds or ["i32"]
    return kind


def convert(value, kind):
    if isinstance(value, Number):
        if value.kind == kind:
            return value
        source = "u64" if value.kind == "entity" else value.kind
        raw = value.raw.item() if source in FLOATS else value.raw
    else:
        source, raw = "f64" if isinstance(value, float) else "i64", value
    if kind == "entity":
        return Number(kind, raw)
    converted = oracle.convert(raw, kind, source)
    return converted if kind == "bool" else Number(kind, converted)


@add_operators
class Vector:
    def __init__(self, *lanes):
        vars(self)["lanes"] = [convert(lane, Real.kind) for lane in lanes]

    @staticmethod
    def apply(verb, *operands):
        return by_lane(functools.partial(Number.apply, verb), *operands)

    def __getattr__(self, lane):
        return self.lanes["xyz".index(lane)]

    def __setattr__(self, lane, value):
        self.lanes["xyz".index(lane)] = convert(value, Real.kind)

    def __iter__(self):
        return iter(list(self.lanes))

    def __getitem__(self, index):
        return self.lanes[checked_index(index, len(self.lanes))]

    def __eq__(self, other):
        return all(map(operator.eq, self, other))


def by_lane(function, *operands):
    widths = {len(each.lanes) for each in operands if isinstance(each, Vector)}
    if not widths:
        return function(*operands)
    [width] = widths
    columns = [each if isinstance(each, Vector) else [each] * width for each in operands]
    return Vector(*map(function, *columns))


def stored(value, kind):
    """A value as a field, an element or a parameter of that type holds it: vectors are copied."""
    if isinstance(kind, tuple):
        return Array(value, kind[0])
    return Vector(*value) if kind in ("vec2", "vec3") else convert(value, kind)


def kind_of(value):
    if isinstance(value, Vector):
        return f"vec{len(value.lanes)}"
    return "bool" if isinstance(value, bool) else common_kind([value])


def checked_index(index, length):
    index = operator.index(index)
    if not 0 <= index < length:
        raise Failure("out of range")
    return index


class Array:
    def __init__(self, elements, kind=None):
        elements = list(elements)
        self.kind = kind or kind_of(elements[0])
        self.elements = [stored(each, self.kind) for each in elements]

    def __len__(self):
        return len(self.elements)

    def __iter__(self):
        return iter(self.elements)

    def __getitem__(self, index):
        return self.elements[checked_index(index, len(self))]

    def __setitem__(self, index, value):
        self.elements[checked_index(index, len(self))] = stored(value, self.kind)


class Record:
    """The base of declared types. `kinds` maps a field to a type's name, or to (name, length)."""

    def __init__(self, **values):
        for name, kind in self.kinds.items():
            setattr(self, name, values.get(name, self.defaults.get(name, zero(kind))))

    def __setattr__(self, name, value):
        value = stored(value, self.kinds[name])
        if isinstance(value, Array) and name in vars(self):
            vars(self)[name].elements[:] = value.elements
        else:
            vars(self)[name] = value

    def assign(self, other):
        for name in self.kinds:
            setattr(self, name, getattr(other, name))
        return self

    def copy(self):
        return object.__new__(type(self)).assign(self)

    __copy__ = copy


def zero(kind):
    if isinstance(kind, tuple):
        return [zero(kind[0])] * kind[1]
    return [0] * int(kind[3]) if kind in ("vec2", "vec3") else 0


def raw(value):
    """Nested lists of the numbers that a column holds."""
    if isinstance(value, Vector | Array):
        return [raw(each) for each in value]
    return value if isinstance(value, bool) else value.raw
