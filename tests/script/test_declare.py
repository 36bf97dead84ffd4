"""Declared types, systems and host values, as ordinary Python sees them."""

import dataclasses

import numpy as np
import pytest

import retick as rt
from retick._schema import Scalar, from_raw, layout, to_raw
from tests.script.models import Row


def test_fields_are_numbered_by_column_with_raw_defaults():
    @rt.component
    class Base:
        heading: rt.vec3 = rt.vec3(1, 0, 0.5)

    @rt.component(name="unit")
    class Unit(Base):
        health: rt.i32

    stored = layout(Unit, "fpx16_16")
    heading, health = stored.fields
    assert (stored.name, health.first_column, health.default) == ("unit", 3, None)
    assert heading.default.tolist() == [65536, 0, 32768]


def test_instances_do_not_share_their_defaults():
    first = Row()
    first.v.x = 5
    first.ints[0] = 5
    assert (Row().v.x, Row().ints[0]) == (0, 0)
    assert first != Row() == Row(0, v=(0, 0))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Row(speed=1), "no field 'speed'"),
        (lambda: Row(1, n=1), "two values"),
        (lambda: rt.Position2D(), "needs 'position'"),
        (lambda: rt.component("name"), "options by keyword"),
        (lambda: rt.resource(Row), "already declared"),
        (lambda: rt.system(every=0)(lambda: None), "every=0"),
        (lambda: rt.system(budget_ms=-1)(lambda: None), "budget_ms=-1"),
        (lambda: rt.system(after=[3])(lambda: None), "after=3"),
        (lambda: rt.system(order="sorted"), "order='sorted'"),
        (lambda: rt.system(lambda: None)(), "world.add_system"),
        (lambda: rt.Random(), "only inside scripts"),
        (lambda: rt.trace(1), "only inside scripts"),
        (lambda: rt.check(False, "as asked"), "as asked"),
    ],
)
def test_misuse_names_the_value(action, message):
    with pytest.raises(rt.RetickError, match=message):
        action()


def test_types_convert_as_in_a_script():
    assert (rt.i32(2**31), rt.u32(-1), rt.i32(-2.7), rt.i32(1e30)) == (
        -(2**31),
        2**32 - 1,
        -2,
        2**31 - 1,
    )
    assert (rt.fx(0.1), rt.f32(0.1)) == (6554 / 65536, float(np.float32(0.1)))
    assert (rt.raw(0.5), rt.from_raw(3)) == (32768, 3 / 65536)
    assert rt.normalize(rt.vec2(3, 0) + 2 * rt.vec2(0, 2)) == rt.vec2(0.6, 0.8)


def test_host_numbers_keep_every_bit():
    assert to_raw([2**64 - 1, 1], Scalar.U64).tolist() == [2**64 - 1, 1]
    assert to_raw([1.5 / 65536, 2.5 / 65536], Scalar.FX).tolist() == [2, 2]
    extremes = np.array([-(2**31), 2**31 - 1], np.int32)
    assert to_raw(from_raw(extremes, Scalar.FX), Scalar.FX).tolist() == extremes.tolist()


@pytest.mark.parametrize(
    ("value", "scalar"),
    [
        (2**31, Scalar.I32),
        (-1, Scalar.U64),
        (2**64, Scalar.U64),
        (np.array([2.0**63]), Scalar.I64),
        (1.5, Scalar.I32),
        (float("nan"), Scalar.FX),
        (32768, Scalar.FX),
        (1e39, Scalar.F32),
        (2, Scalar.BOOL),
        ("1", Scalar.F32),
        (None, Scalar.F32),
        ([[1], [1, 2]], Scalar.I32),
    ],
)
def test_a_host_number_out_of_range_is_refused(value, scalar):
    with pytest.raises(rt.RetickError, match=scalar.name.lower()):
        to_raw(value, scalar)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_dataclass_can_be_declared_with_its_defaults(frozen):
    @rt.resource
    @dataclasses.dataclass(frozen=frozen)
    class Weather:
        heat: rt.i32 = 3
        wind: rt.vec2 = dataclasses.field(default_factory=lambda: rt.vec2(1, 2))

    with rt.Engine() as engine:
        engine.world.register(Weather)
        assert engine.world.resource(Weather) == Weather() == Weather(heat=3, wind=(1, 2))


def test_a_class_with_slots_is_refused():
    with pytest.raises(rt.RetickError, match="Slim, which has slots; remove them"):

        @rt.component
        @dataclasses.dataclass(slots=True)
        class Slim:
            heat: rt.i32 = 3
