"""What the compiler leaves out of a plan, and what a plan does not depend on."""

import collections
import ctypes
import ctypes.util
import platform

import pytest

import retick as rt
from retick.script import compile_system
from retick.script._plan import Opcode, UseKind
from tests.script.models import Row, load


def plan_of(function, **options):
    return compile_system(rt.system(**options)(function), math="fp32_pinned", tick_rate_hz=60)


def census(function, **options):
    """How often each opcode and each operation occurs."""
    plan = plan_of(function, **options)
    return collections.Counter(
        plan.strings[step.immediates[0]] if step.opcode is Opcode.OP else step.opcode.name
        for step in plan.instructions
    )


def test_equal_values_are_made_once_and_unused_ones_never():
    def script(row: rt.Mut[Row]):
        _unused = rt.sin(row.y)
        speed = row.x**2 + 0.5
        speed = speed + (row.x * row.x + 0.5)
        row.v = rt.vec2(row.v.x, speed)

    assert census(script) == {"CONST": 1, "READ": 1, "mul_f32": 1, "add_f32": 2, "WRITE": 1}


def test_a_small_branch_becomes_a_select():
    @rt.function
    def limit(x: rt.real) -> rt.real:
        if x > 1 and x < 9:
            return 1
        return x

    def script(row: rt.Mut[Row]):
        row.x = limit(row.x)

    assert set(census(script)) == {"CONST", "READ", "lt_f32", "and_bool", "SELECT", "WRITE"}


def test_only_short_loops_are_unrolled_and_their_draws_need_no_counter():
    def short(row: rt.Mut[Row], rng: rt.Random):
        for i in range(3):
            row.reals[i] = rng.uniform(0, 1)

    def long(row: rt.Mut[Row]):
        total = 0.0
        for i in range(100):
            step = i * row.y
            total += step
        row.x = total

    assert not {"LOOP", "VARIABLE", "add_u32"} & set(census(short))
    counts = census(long)
    assert (counts["LOOP"], counts["VARIABLE"], counts["SET"], counts["BLOCK"]) == (1, 2, 2, 0)
    opcodes = [step.opcode for step in plan_of(long).instructions]
    assert opcodes.index(Opcode.READ) < opcodes.index(Opcode.LOOP)


def test_a_parallel_system_reads_its_neighbours_from_the_space():
    def script(row: rt.Mut[Row], near: rt.Neighbours[Row], rows: rt.Lookup[Row]):
        for other in near.within(row.v, 1):
            if other in rows:
                row.x += rows[other].y + rows[other].x

    assert [use.kind for use in plan_of(script).uses] == [UseKind.OWN, UseKind.SPACE]
    assert not {"KEY", "FIND", "HAS"} & set(census(script))
    assert census(script, order="rows")["FIND"] == 1


@pytest.mark.skipif(platform.system() != "Linux", reason="the rounding modes' numbers are Linux's")
def test_a_plan_does_not_depend_on_the_hosts_rounding_mode(tmp_path):
    text = """
import retick as rt
from tests.script.models import Row
@rt.system
def script(row: rt.Mut[Row], tick: rt.Tick):
    row.x = 0.7 + tick.dt + (0.7, 0.9)[row.n]
    row.wide = 1 / 3 + row.wide * 0.3
"""
    upward = {"x86_64": 0x800, "aarch64": 0x400000}.get(platform.machine())
    if upward is None:
        pytest.skip("this processor's rounding modes are not listed")
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    plans, thirds, one = [], [], 1.0
    for mode in (upward, 0):
        system = load(tmp_path / "model.py", f"{text}# {mode}").script
        libm.fesetround(mode)
        try:
            plans.append(compile_system(system, math="fp32_pinned", tick_rate_hz=60).encode())
            thirds.append(one / 3)
        finally:
            libm.fesetround(0)
    assert thirds[0] != thirds[1]
    assert plans[0] == plans[1]
