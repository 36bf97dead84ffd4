"""A model that drives every operation through its edge values.

Each entity stands for one pair of edge values of every type; the third operand follows the tick.
Every operation is applied twice: in a parallel system, which runs in vectors, and in a sequential
one, which runs row by row. Operations on `real` need a run in each math.
"""

from typing import Annotated, Any, Literal

import numpy as np

import retick as rt

COUNT = 24

_F32, _F64 = np.finfo(np.float32), np.finfo(np.float64)
_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, -1.5, 2.5, 1 / 3, np.inf, -np.inf, np.nan, np.pi / 2, -88.5)
_BOUNDS = (32768.0, -(2.0**31), 2.0**32, 2.0**63, 2.0**64)
_SMALL = (0, 1, -1, 2, -2, 3, -7, 31, 32, 63, 64, 32767, 32768, -32769, 2**24 + 1)


def _floats(kind: Any) -> list[float]:
    tiny = (kind.smallest_subnormal, -kind.smallest_normal, kind.smallest_normal * 1.5)
    return [*_FLOATS, *_BOUNDS, *tiny, kind.max, -kind.max, 1 + kind.eps]


def _integers(bits: int, *others: int) -> list[int]:
    top = 2 ** (bits - 1)
    return [each % (2 * top) for each in (*_SMALL, top, top + 1, top - 1, top // 2, *others)]


_WORDS = np.array(_integers(32, 65535, 65536, -65536, 46341, 0x55555555), np.uint32)
_LONGS = np.array(_integers(64, 2**31, 2**32 - 1, 2**32, 2**53 + 1, -(2**31) - 1), np.uint64)
_RAW = _integers(32, 65536, -65536, 98304, 102944, 681391)  # 1, -1, 1.5, pi / 2, log(32768)
VALUES: dict[str, Any] = {
    "i": _WORDS.view(np.int32),
    "u": _WORDS,
    "j": _LONGS.view(np.int64),
    "w": _LONGS,
    "q": np.array(_RAW, np.uint32).view(np.int32) / 65536,
    "f": np.array(_floats(_F32), np.float32),
    "d": np.array(_floats(_F64), np.float64),
}


@rt.resource
class Edges:
    i: Annotated[rt.Array[rt.i32], COUNT]
    u: Annotated[rt.Array[rt.u32], COUNT]
    j: Annotated[rt.Array[rt.i64], COUNT]
    w: Annotated[rt.Array[rt.u64], COUNT]
    q: Annotated[rt.Array[rt.fx], COUNT]
    f: Annotated[rt.Array[rt.f32], COUNT]
    d: Annotated[rt.Array[rt.f64], COUNT]
    r: Annotated[rt.Array[rt.real], COUNT]


@rt.component
class Pair:
    a: rt.i32
    b: rt.i32
    position: rt.vec3 = rt.vec3(0.0, 0.0, 0.0)


@rt.component
class Results:
    i: Annotated[rt.Array[rt.i32], 32] = rt.Array([0] * 32)
    u: Annotated[rt.Array[rt.u32], 32] = rt.Array([0] * 32)
    j: Annotated[rt.Array[rt.i64], 32] = rt.Array([0] * 32)
    w: Annotated[rt.Array[rt.u64], 32] = rt.Array([0] * 32)
    q: Annotated[rt.Array[rt.fx], 32] = rt.Array([0.0] * 32)
    f: Annotated[rt.Array[rt.f32], 32] = rt.Array([0.0] * 32)
    d: Annotated[rt.Array[rt.f64], 32] = rt.Array([0.0] * 32)
    r: Annotated[rt.Array[rt.real], 32] = rt.Array([0.0] * 32)
    truths: Annotated[rt.Array[bool], 64] = rt.Array([False] * 64)


@rt.component
class InVectors:
    pass


@rt.component
class InRows:
    pass


@rt.resource
class Sums:
    q: rt.fx = 0.0
    f: rt.f32 = 0.0
    d: rt.f64 = 0.0
    lowest: rt.f32 = 0.0
    highest: rt.f64 = 0.0


@rt.function
def put(to: Any, start: Any, values: Any) -> None:
    for index, value in enumerate(values):
        to[start + index] = value


@rt.function
def common(to: Any, truths: Any, start: Any, a: Any, b: Any) -> None:
    put(to, 0, (a + b, a - b, a * b, min(a, b), max(a, b), -a, abs(a)))
    put(truths, start, (a == b, a != b, a < b, a <= b, bool(a)))


@rt.function
def integer(to: Any, a: Any, b: Any, drawn: Any) -> None:
    put(to, 7, (a // b, a % b, a**b, a & b, a | b, a ^ b, ~a, a << b, a >> b, drawn))


@rt.function
def fractional(to: Any, a: Any, b: Any) -> None:
    put(to, 7, (a / b, rt.sqrt(a), a // b, a % b, a**b, rt.floor(a), rt.ceil(a), rt.round(a)))
    put(to, 15, (rt.sin(a), rt.cos(a), rt.tan(a), rt.exp(a), rt.log(a), rt.atan2(a, b)))


@rt.function
def convert(out: rt.Mut[Results], index: Any, a: Any) -> None:
    out.i[index], out.u[index] = rt.i32(a), rt.u32(a)
    out.j[index], out.w[index] = rt.i64(a), rt.u64(a)
    out.q[index], out.f[index], out.d[index] = rt.fx(a), rt.f32(a), rt.f64(a)


def _systems(suffix: str, order: Literal["rows"] | None, tag: Any) -> list[rt.System]:
    mine: Any = rt.With
    Tagged: Any = mine[tag]

    @rt.system(name=f"integers{suffix}", order=order)
    def integers(_: Tagged, pair: Pair, out: rt.Mut[Results], edges: Edges, rng: rt.Random) -> None:
        i, u, j, w = edges.i[pair.a], edges.u[pair.a], edges.j[pair.a], edges.w[pair.a]
        common(out.i, out.truths, 0, i, edges.i[pair.b])
        common(out.u, out.truths, 5, u, edges.u[pair.b])
        common(out.j, out.truths, 10, j, edges.j[pair.b])
        common(out.w, out.truths, 15, w, edges.w[pair.b])
        integer(out.i, i, edges.i[pair.b], rng.integers(i, edges.i[pair.b]))
        integer(out.u, u, edges.u[pair.b], rng.integers(u, edges.u[pair.b]))
        integer(out.j, j, edges.j[pair.b], rng.integers(j, edges.j[pair.b]))
        integer(out.w, w, edges.w[pair.b], rng.integers(w, edges.w[pair.b]))

    @rt.system(name=f"fractions{suffix}", order=order)
    def fractions(_: Tagged, pair: Pair, out: rt.Mut[Results], edges: Edges) -> None:
        q, f, d = edges.q[pair.a], edges.f[pair.a], edges.d[pair.a]
        common(out.q, out.truths, 20, q, edges.q[pair.b])
        common(out.f, out.truths, 25, f, edges.f[pair.b])
        common(out.d, out.truths, 30, d, edges.d[pair.b])
        fractional(out.q, q, edges.q[pair.b])
        fractional(out.f, f, edges.f[pair.b])
        put(out.d, 7, (d / edges.d[pair.b], rt.sqrt(d)))
        put(out.q, 21, (q * edges.j[pair.b], q / edges.j[pair.b], rt.from_raw(edges.i[pair.a])))
        out.i[17] = rt.raw(q)

    @rt.system(name=f"conversions{suffix}", order=order)
    def conversions(
        _: Tagged, me: rt.Entity, pair: Pair, out: rt.Mut[Results], edges: Edges
    ) -> None:
        x, y = pair.a % 2 == 0, pair.b % 2 == 0
        put(out.truths, 35, (x == y, x != y, x & y, x | y, x ^ y, not out.truths[0]))
        other = rt.Entity(0) if x else me
        put(out.truths, 41, (me == other, me != other, me < other, me <= other))
        out.w[17] = rt.u64(other)
        convert(out, 24, x)
        convert(out, 25, edges.i[pair.a])
        convert(out, 26, edges.u[pair.a])
        convert(out, 27, edges.j[pair.a])
        convert(out, 28, edges.w[pair.a])
        convert(out, 29, edges.q[pair.a])
        convert(out, 30, edges.f[pair.a])
        convert(out, 31, edges.d[pair.a])

    @rt.system(name=f"triples{suffix}", order=order)
    def triples(
        _: Tagged,
        pair: Pair,
        out: rt.Mut[Results],
        edges: Edges,
        near: rt.Neighbours[Pair],
        tick: rt.Tick,
        rng: rt.Random,
        sums: rt.Total[Sums],
    ) -> None:
        third = rt.i32(tick.index % COUNT)
        a, b, c = edges.r[pair.a], edges.r[pair.b], edges.r[third]
        flat, full = rt.vec2(a, b), rt.vec3(a, b, c)
        put(out.r, 0, (rt.length(flat), rt.length(full), rng.uniform(a, b), rng.normal()))
        put(out.r, 4, rt.normalize(flat))
        put(out.r, 6, rt.normalize(full))
        put(out.r, 9, near.offset(rt.vec3(a, a, a), rt.vec3(b, b, b)))
        put(out.r, 12, (a * b + c, a * b - c, c - a * b, edges.j[pair.a] / edges.j[pair.b]))
        out.truths[45] = rng.chance(a)
        # Sums would be NaN for good if every edge were among their terms.
        if (pair.a + pair.b) % COUNT == third and pair.a < 4:
            sums.add(q=edges.q[pair.b], f=edges.f[pair.b], d=edges.d[pair.b])
            sums.min(lowest=edges.f[pair.b])
            sums.max(highest=edges.d[pair.b])

    return [integers, fractions, conversions, triples]


def build(context: rt.Context) -> rt.Engine:
    engine = context.engine()
    world = engine.world
    world.add_space(Pair, "position", radius=1.0, wrap=(0.0, 3.0, 1000.5))
    for system in (*_systems("", None, InVectors), *_systems("_in_rows", "rows", InRows)):
        world.add_system(system)
    reals = VALUES["q" if engine.config.math == "fpx16_16" else "f"]
    world.set_resource(Edges(**VALUES, r=reals))
    a, b = np.divmod(np.arange(COUNT**2), COUNT)
    for tag in (InVectors, InRows):
        world.spawn(COUNT**2, rt.columns(Pair, a=a, b=b), Results(), tag())
    return engine
