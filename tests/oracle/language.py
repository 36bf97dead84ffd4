"""Loads a model's source with a stand-in for `retick`, so that Python itself runs the scripts."""

import ast
import functools
import inspect
import operator
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from tests.oracle.values import (
    INTEGERS,
    Array,
    Failure,
    Number,
    Real,
    Record,
    Vector,
    by_lane,
    checked_index,
    common_kind,
    compute,
    convert,
    kind_of,
    stored,
)

FILE = "<oracle>"
GENERICS = "Mut With Without Lookup Neighbours Emit Events Inputs Total Grid Site"
DTYPES = {"int32": "i32", "uint32": "u32", "int64": "i64", "uint64": "u64", "float32": "f32"}


class Hint(NamedTuple):
    """An annotation such as `Lookup[Body]`."""

    role: str
    of: object = None

    def __getitem__(self, of):
        return Hint(self.role, of)


class Type:
    def __init__(self, kind):
        self.kind = kind

    def __call__(self, *values):
        return Vector(*values) if self.kind.startswith("vec") else convert(*values, self.kind)


class ArrayType:
    """Both `Array` and `Annotated`."""

    __call__ = Array

    def __getitem__(self, of):
        return (kind_named(of[0]), of[1]) if isinstance(of, tuple) else of


def kind_named(annotation):
    if annotation is bool:
        return "bool"
    return annotation.kind if isinstance(annotation, Type) else annotation


def declare(role, cls):
    kinds = {name: kind_named(hint) for name, hint in inspect.get_annotations(cls).items()}
    defaults = {name: vars(cls)[name] for name in kinds if name in vars(cls)}
    return type(cls.__name__, (Record,), {"role": role, "kinds": kinds, "defaults": defaults})


def function(script):
    def typed(value, name):
        kind = kind_named(script.__annotations__[name])
        return stored(value, kind) if isinstance(kind, str) else value

    def call(*values):
        return typed(script(*map(typed, values, script.__code__.co_varnames)), "return")

    return call


def system(*, order=None, every=1):
    return lambda script: SimpleNamespace(script=script, order=order, every=every)


def real_function(verb, *operands):
    def one(*lanes):
        kind = common_kind(lanes)
        kind = Real.kind if kind in INTEGERS else kind
        return compute(verb, kind, *(convert(lane, kind).raw for lane in lanes))

    return by_lane(one, *operands)


def extreme(verb, *operands):
    return functools.reduce(functools.partial(Number.apply, verb), operands)


def dot(a, b):
    return functools.reduce(operator.add, map(operator.mul, a, b))


def cross(a, b):
    z = a.x * b.y - a.y * b.x
    return z if len(a.lanes) == 2 else Vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, z)


def length(v):
    if Real.kind == "fx":
        return compute(f"length{len(v.lanes)}", "fx", *(lane.raw for lane in v))
    return real_function("sqrt", dot(v, v))


def normalize(v):
    if Real.kind == "fx":
        raws = [lane.raw for lane in v]
        turns = [raws[first:] + raws[:first] for first in range(len(raws))]
        return Vector(*(compute(f"normalize{len(raws)}", "fx", *turn) for turn in turns))
    size = length(v)
    return v / size if size else Vector(*[0] * len(v.lanes))


def check(condition, message):
    if not condition:
        raise Failure(message)


def counted(*bounds):
    kind = common_kind(bounds)
    return [Number(kind, each) for each in range(*bounds)]


def local(value, kind=""):
    """What a name is given: a vector is copied, and a literal takes its default type or `kind`."""
    if isinstance(value, tuple):
        return tuple(map(local, value))
    return value if isinstance(value, Record | Array) else stored(value, kind or kind_of(value))


def copies(values):
    """What a swap assigns. Rows are swapped by value."""
    return tuple(each.copy() if isinstance(each, Record) else local(each) for each in values)


class Table:
    """A module's tuple or NumPy array, which has no negative indices at run time."""

    def __init__(self, elements):
        self.elements = elements

    def __len__(self):
        return len(self.elements)

    def __iter__(self):
        return map(constant, self.elements)

    def __getitem__(self, index):
        if isinstance(index, tuple):
            return functools.reduce(operator.getitem, index, self)
        return constant(self.elements[checked_index(index, len(self))])


def constant(value):
    if type(value) in (tuple, np.ndarray):
        return Table(value)
    return Number(DTYPES[value.dtype.name], value.item()) if isinstance(value, np.number) else value


def stand_in():
    names = {name: Hint(name) for name in f"{GENERICS} Tick Random Commands".split()}
    names |= {kind: Type(kind) for kind in (*INTEGERS, "fx", "f32", "f64", "vec2", "vec3")}
    for role in ("component", "resource", "input", "event"):
        names[role] = functools.partial(declare, role)
    for verb in ("sqrt", "sin", "cos", "tan", "atan2", "exp", "log", "floor", "ceil"):
        names[verb] = functools.partial(real_function, verb)
    names |= {each.__name__: each for each in (function, system, check, dot, cross, length)}
    return SimpleNamespace(
        **names,
        real=Type(Real.kind),
        Entity=Type("entity"),
        Array=ArrayType(),
        pow=operator.pow,
        round=functools.partial(real_function, "round"),
        clamp=lambda x, lo, hi: extreme("min", extreme("max", x, lo), hi),
        lerp=lambda a, b, t: a + (b - a) * t,
        distance=lambda a, b: length(b - a),
        normalize=normalize,
        raw=lambda x: Number("i32", x.raw),
        from_raw=lambda bits: Number("fx", bits.raw),
    )


def call_of(name, *arguments):
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def load(source, spend):
    """The model's names. `spend` is called on each turn of a loop."""
    tree = ast.parse(source)
    tree.body = [
        node
        for node in tree.body
        if not ast.unparse(node).startswith(("import retick", "from typing import Annotated"))
    ]
    for top in tree.body:
        if isinstance(top, ast.Assign):
            top.value = call_of("_constant", top.value)
        for node in ast.walk(top) if isinstance(top, ast.FunctionDef) else ():
            match node:
                case ast.Assign([ast.Name(name)]) | ast.NamedExpr(ast.Name(name)):
                    kind = ast.Constant(name.partition("_")[2])
                    node.value = call_of("_local", node.value, kind)
                case ast.Assign([ast.Tuple()]):
                    node.value = call_of("_copies", node.value)
                case ast.For() | ast.While():
                    node.body.insert(0, ast.Expr(call_of("_spend")))
    names = {
        "rt": stand_in(),
        "Annotated": ArrayType(),
        "min": functools.partial(extreme, "min"),
        "max": functools.partial(extreme, "max"),
        "range": counted,
        "sum": lambda terms, start: functools.reduce(operator.add, terms, start),
        "_local": local,
        "_copies": copies,
        "_constant": constant,
        "_spend": spend,
    }
    exec(compile(ast.fix_missing_locations(tree), FILE, "exec"), names)
    return names
