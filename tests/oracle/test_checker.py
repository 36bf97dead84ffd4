"""The checker notices when an engine runs anything but the script that Python ran."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests.oracle import checker
from tests.oracle.evaluator import Setup
from tests.oracle.generator import Model

SETUP = Setup("fp32_pinned", 5, 40, 60, 2.0, (16, 0), (5, 3), "wrap")
INTERPRETER = checker.INTERPRETERS[:1]
SYSTEM = """\
@rt.system(order=None)
def probe(
    body: rt.Mut[Body], me: rt.Entity, near: rt.Neighbours[Body], rng: rt.Random, tick: rt.Tick,
    commands: rt.Commands, emit: rt.Emit[Note], grid: rt.Grid[Cell],
) -> None:
    body.f6 = (body.f6 + 0.1) + rng.uniform()
    for other in near.within(body.position, 5.0):
        body.f5 = body.f5 * 31 + rt.i32(rt.u64(other))
    grid.deposit(body.position, f2=1)
    if rt.u64(me) % 7 == 0:
        emit.to(me, Note(f2=3))
        commands.remove(me, Extra)
    rt.check(tick.index < 2 or rt.u64(me) % 9 != 4, "planted")
"""
SOURCE = Model(random.Random(1), SETUP, systems=0).source + SYSTEM


def test_the_unchanged_model_passes():
    assert checker.check(SOURCE, SETUP, INTERPRETER) == ("failed", 2)


@pytest.mark.parametrize(
    ("right", "wrong", "report"),
    [
        ("(body.f6 + 0.1) + rng.uniform()", "body.f6 + (0.1 + rng.uniform())", "Body.f6"),
        ("within(body.position, 5.0)", "nearest(body.position, 5.0, 99)", "Body.f5"),
        ("deposit(body.position, f2=1)", "deposit(-body.position, f2=1)", "Cell.f2"),
        ("emit.to(me, ", "emit.all(", "Note.target"),
        ("remove(me, Extra)", "remove(me, Tag)", "Body"),
        ("% 9 != 4", "% 9 != 5", "failure"),
        ("tick.index < 2", "tick.index < 3", "failure is None"),
    ],
)
def test_a_planted_fault_is_caught(right, wrong, report):
    planted = SOURCE.replace(SYSTEM, SYSTEM.replace(right, wrong))
    with pytest.raises(checker.Mismatch, match=report):
        checker.check(SOURCE, SETUP, INTERPRETER, engine_source=planted)


def test_a_fault_planted_in_the_compiler_is_caught_and_reduced(monkeypatch):
    from retick.script import _lower

    def swapped(name, type, operands, fold=_lower.fold):
        return ("sub_f32", operands) if name == "add_f32" else fold(name, type, operands)

    monkeypatch.setattr(_lower, "fold", swapped)
    with pytest.raises(pytest.fail.Exception, match=r"Body\.f6") as caught:
        checker.check_and_reduce(SOURCE, SETUP, INTERPRETER)
    assert "rng.uniform()" in str(caught.value)
    assert "near.within" not in str(caught.value)


def test_the_evaluator_loads_nothing_of_the_engine():
    code = "import sys, tests.oracle.evaluator; sys.exit('retick' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2], check=True)
