"""Numbers, vectors, arrays and constants, against values worked out by hand."""

import copy
import dataclasses
import enum
import math
from typing import Annotated, NamedTuple

import numpy as np
import pytest

import retick as rt
from tests.script.models import Row

fixed = pytest.mark.parametrize("maths", ["fpx16_16"])
floating = pytest.mark.parametrize("maths", ["fp32_pinned"])


class Team(enum.IntEnum):
    RED = 0
    BLUE = 4


class Unit(NamedTuple):
    cost: int
    speed: float
    heading: rt.vec2


@dataclasses.dataclass(frozen=True)
class Settings:
    gain: float = 1.5


UNITS = (Unit(3, 0.5, rt.vec2(1, 0)), Unit(8, 2.0, rt.vec2(0, -1)))
CUBE = np.arange(24).reshape(2, 3, 4)
WAVE = np.sin(np.arange(4) * math.pi / 2)
SETTINGS = Settings()


def test_integers_wrap_at_their_width(run):
    @rt.system
    def wrap(row: rt.Mut[Row]):
        row.n += 1
        row.bits -= 1
        row.big = row.big * 2 | 1 << row.m

    result = run(wrap, Row(n=2**31 - 1, big=2**62, m=40))
    assert (result.n[0], result.bits[0], result.big[0]) == (-(2**31), 2**32 - 1, 2**40 - 2**63)


@floating
def test_each_operation_rounds_once_in_the_order_written(run):
    @rt.system
    def round_off(row: rt.Mut[Row]):
        small = 0.1
        row.reals[0] = row.x + 1.0 + 1.0
        row.reals[1] = row.x + (1.0 + 1.0)
        row.reals[2] = small * 3.0 - 0.3
        row.reals[3] = row.y / 3.0

    tenth = np.float32(0.1)
    expected = [2**24, 2**24 + 2, tenth * np.float32(3) - np.float32(0.3), np.float32(5) / 3]
    assert run(round_off, Row(x=2**24, y=5)).reals[0, :4].tolist() == expected


@fixed
def test_fixed_point_keeps_integers_and_lengths_wide(run):
    @rt.system
    def wide(row: rt.Mut[Row]):
        row.reals[0] = row.n * row.x
        row.reals[1] = row.y / row.n
        row.reals[2] = row.n / row.m
        row.reals[3] = rt.length(row.v)
        row.reals[4] = rt.distance(row.v, -row.v)
        row.reals[5] = rt.normalize(row.v).y
        row.reals[6] = row.n * 0.125
        row.reals[7] = row.y * row.y
        row.ints[0] = rt.raw(row.x)
        row.x = rt.from_raw(3)

    result = run(wide, Row(n=100_000, m=400_000, x=0.25, y=25_000, v=(3000, 4000)))
    top = 32768 - 2**-16
    assert result.reals[0].tolist() == [
        25_000,
        0.25,
        0.25,
        5000,
        10_000,
        52429 / 65536,
        12_500,
        top,
    ]
    assert (result.ints[0, 0], result.x[0]) == (16384, 3 / 65536)


def test_a_local_given_a_literal_takes_the_type_of_its_use(run):
    @rt.system
    def infer(row: rt.Mut[Row]):
        mass, count, precise, mask, target = 0, 0, 1e9, 0, 0
        sums = [0] * 2
        for i in range(3):
            mass += row.x
            count += row.big + i
            precise += row.wide
            mask ^= 0x9E3779B9 if i else 1
            sums[i % 2] += row.x
            target = row.other
        row.y, row.big, row.wide, row.bits, row.other = mass, count, precise, mask, target
        row.x = sums[0] + (row.n if row.flag else 0.25)

    result = run(infer, Row(x=0.5, big=2**40, wide=0.1, other=2**32 + 5))
    assert (result.y[0], result.big[0], result.bits[0]) == (1.5, 3 * 2**40 + 3, 1)
    assert (result.wide[0], result.other[0], result.x[0]) == (
        1e9 + 0.1 + 0.1 + 0.1,
        2**32 + 5,
        1.25,
    )


def test_an_annotation_fixes_a_locals_type(run):
    @rt.system
    def annotate(row: rt.Mut[Row]):
        half: rt.real = row.n
        half /= 2
        large: Annotated[rt.Array[rt.i64], 2] = rt.Array([1] * 2)
        large[0] <<= 40
        row.x, row.n = half, rt.i32(large[0] >> 38)

    result = run(annotate, Row(n=3))
    assert (result.x[0], result.n[0]) == (1.5, 4)


def test_conversions(run):
    @rt.system
    def convert(row: rt.Mut[Row]):
        row.ints = [
            rt.i32(row.x),
            int(-row.x),
            round(row.x),
            rt.i32(rt.floor(row.x)),
            rt.i32(row.big),
            rt.i32(bool(row.x)),
            rt.i32(rt.u64(row.other) >> 32),
            rt.i32(2.9),
        ]
        row.bits = rt.u32(row.n)
        row.wide = rt.f64(row.x) + rt.f64(0.1)
        row.y = rt.real(rt.fx(rt.f32(row.x))) + float(row.n)

    result = run(convert, Row(x=-2.5, n=-1, big=2**32 + 6, other=3 * 2**32))
    assert result.ints[0].tolist() == [-2, 2, -2, -3, 6, 1, 3, 2]
    assert (result.bits[0], result.wide[0], result.y[0]) == (2**32 - 1, -2.5 + 0.1, -3.5)


@pytest.mark.parametrize("name", ["sqrt", "sin", "cos", "tan", "exp", "log", "floor", "ceil"])
def test_a_function_of_one_real_is_the_one_it_names(run, name):
    function = getattr(rt, name)

    @rt.system
    def call(row: rt.Mut[Row]):
        row.y = function(row.x)

    expected = getattr(math, name)(1.25)
    assert run(call, Row(x=1.25)).y[0] == pytest.approx(expected, abs=1e-4)
    assert function(1.25) == expected


def test_functions_of_several_reals(run):
    @rt.function
    def several(x: rt.real, y: rt.real):
        powers = rt.pow(x, y), x**0.5
        return (
            *powers,
            rt.atan2(y, x),
            rt.clamp(x, 0, y),
            rt.lerp(x, y, 0.25),
            rt.round(y),
            -x // y,
            -x % y,
        )

    @rt.system
    def call(row: rt.Mut[Row]):
        row.reals = several(row.x, row.y)

    expected = [32, 2, math.atan2(2.5, 4), 2.5, 3.625, 2, -2, 1]
    assert run(call, Row(x=4, y=2.5)).reals[0].tolist() == pytest.approx(expected, abs=1e-3)
    assert several(4.0, 2.5) == pytest.approx(expected)


def test_vectors_are_values(run):
    @rt.function
    def spoil(v: rt.vec2) -> rt.vec2:
        v.x = 100
        return v

    @rt.system
    def copy_them(row: rt.Mut[Row]):
        old = row.v
        row.v.y += 1
        new = old
        new[row.n] = 9
        spoil(old)
        row.reals = [*old, *new, *row.v, len(old), old[row.n]]

    assert run(copy_them, Row(v=(1, 2), n=1)).reals[0].tolist() == [1, 2, 1, 9, 1, 3, 2, 2]


def test_vector_arithmetic(run):
    @rt.system
    def geometry(row: rt.Mut[Row]):
        a, b = row.v, rt.vec2(2, -1)
        row.v = rt.clamp(2 * (a - b) / 4 + a * b + (1, 1), -0.25, 100)
        row.reals[0], row.reals[1], row.reals[2] = rt.dot(a, b), rt.cross(a, b), rt.length(row.w)
        row.reals[3], row.reals[4] = rt.normalize(a - a)
        row.reals[5], row.reals[6] = rt.lerp(a, abs(b), 0.5) % 2
        row.reals[7] = rt.normalize(rt.vec3(0, 0, -row.w.z)).z
        row.flag = a == rt.vec2(3, 4) and a != b
        row.w = rt.cross(row.w, rt.vec3(1, 0, 0))

    result = run(geometry, Row(v=(3, 4), w=(2, 3, 6)))
    assert result.v[0].tolist() == [7.5, -0.25]
    assert result.reals[0].tolist() == [2, -11, 7, 0, 0, 0.5, 0.5, -1]
    assert (result.flag[0], result.w[0].tolist()) == (True, [0, 6, -3])


def test_arrays_of_vectors_and_tuples(run):
    @rt.component
    class Path:
        points: Annotated[rt.Array[rt.vec2], 3]
        at: rt.i32

    @rt.system
    def shift(path: rt.Mut[Path]):
        old = list(path.points)
        queue = [(0, 0.0)] * 4
        queue[path.at] = (2, 0.5)
        for i in range(3):
            path.points[(i + 1) % 3] = old[i]
        index, amount = queue[1]
        path.points[index].y += amount

    result = run(shift, Path(points=[(1, 2), (3, 4), (5, 6)], at=1))
    assert result.points[0].tolist() == [[5, 6], [1, 2], [3, 4.5]]


def test_enums_are_integers(run):
    @rt.component
    class Player:
        team: Team = Team.RED
        total: rt.i32 = 0

    @rt.system
    def change(player: rt.Mut[Player]):
        player.team = Team.BLUE if player.team is Team.RED else Team(player.team.value - 4)
        for team in Team:
            player.total += team + len(Team)

    result = run(change, Player(team=[0, 4]), count=2)
    assert (result.team.tolist(), result.total.tolist()) == ([4, 0], [8, 8])


def test_constants_can_be_indexed_at_run_time(run):
    offset = 100

    @rt.system
    def look(row: rt.Mut[Row]):
        unit = UNITS[row.n]
        plane = CUBE[row.n]
        row.ints[0] = unit.cost + offset
        row.ints[1] = CUBE[row.n, row.m, 3]
        row.ints[2] = plane[1][row.m]
        row.ints[3] = CUBE[-1, -1, row.n] + CUBE.shape[2] + len(plane)
        row.big += (10, 2**40)[row.n]
        row.v = unit.heading * unit.speed * SETTINGS.gain
        row.x = WAVE[row.m + 1] + WAVE[2] * 0
        row.wide = math.pi

    result = run(look, Row(n=[0, 1], m=[0, 2]), count=2)
    assert result.ints[:, :4].tolist() == [[103, 3, 4, 27], [108, 23, 18, 28]]
    assert result.v.tolist() == [[0.75, 0], [0, -3]]
    assert (result.big.tolist(), result.x.tolist()) == ([10, 2**40], [1, -1])
    assert result.wide[0] == math.pi


def test_constants_are_read_when_the_system_is_added(engine):
    table = np.array([1, 2])

    @rt.system
    def look(row: rt.Mut[Row]):
        row.m = table[row.n]

    table[0] = 5
    engine.world.add_system(look)
    table[0] = 9
    engine.world.spawn(1, Row())
    engine.step(1)
    assert engine.world.read(Row).m[0] == 5


def test_instances_and_named_tuples_can_be_locals(run):
    @rt.function
    def bump(row: rt.Mut[Row]) -> None:
        row.n += 1

    @rt.system
    def build(row: rt.Mut[Row]):
        before = copy.copy(row)
        made = dataclasses.replace(Row(n=4), m=row.n)
        bump(row)
        bump(made)
        unit = Unit(made.n, 1.5, row.v) if row.n else UNITS[0]
        row.ints = [before.n, made.n, made.m, row.n, unit.cost, 0, 0, 0]

    assert run(build, Row(n=7)).ints[0, :5].tolist() == [7, 5, 7, 8, 5]


def test_entities_compare_and_none_is_false(run):
    @rt.system
    def relate(me: rt.Entity, row: rt.Mut[Row]):
        row.flag = not row.other and row.other == rt.Entity(0) and row.other < me
        row.other = row.other or me

    result = run(relate, Row(other=[0, 2**40]), count=2)
    assert result.flag.tolist() == [True, False]
    assert result.other.tolist() == [result.entity[0], 2**40]
