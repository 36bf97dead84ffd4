"""Each mistake gets a ScriptError with its file, line, source and fix."""

import textwrap

import pytest

import retick as rt
from retick.script import compile_system
from tests.script.models import load

HEADER = """
import copy, datetime, math, os, random, time
from random import uniform
import numpy as np
import retick as rt
from tests.script.models import Row

@rt.resource
class Bank:
    gold: rt.i32 = 0

@rt.resource
class Soil:
    grass: rt.i32 = 0

@rt.input
class Order:
    amount: rt.i32 = 0

@rt.event
class Hit:
    damage: rt.i32

LIST, TABLE, RAGGED, GENERATOR = [1], (1, 2), ((1,), (2, 3)), np.random.default_rng(0)
LARGE = np.array([1.0, 1e6])

def plain(): ...

@rt.function
def half(x: rt.real) -> rt.real:
    return x / 2
"""
SIGNATURE = """
@rt.system(order="rows")
def model(row: rt.Mut[Row], bank: Bank, rows: rt.Lookup[Row], grid: rt.Grid[rt.Mut[Soil]],
          rng: rt.Random, commands: rt.Commands, total: rt.Total[Bank], emit: rt.Emit[Hit]):
"""

# The body of a system, what the message says and what the fix says. "#!" marks the faulty line
# where there are several.
BODIES = [
    ("total.add(1, 2)", "cannot tell which field", "total.add(gold=value)"),
    ("grid.deposit((0, 0), 1, 2)", "cannot tell which field", "grid.deposit(point, grass=amount)"),
    ("total[0].add(gold=1)", "cannot be indexed", "total.<field>[index].add(value)"),
    ("total.gold = max(total.gold, 1)", "the total total.gold", "add, min or max"),
    ("row.n = grid[0, 0]", "not Soil", ".grass"),
    ("emit(Hit(damage=1))", "cannot be called", "emit.to(...) or emit.all(...)"),
    ("row.n = Order().player", "no field 'player'", "with_players()"),
    ("row.n = rows.get(0).n", "no attribute 'get'", "entity in rows"),
    ("a = np.zeros(4)", "cannot call np.zeros", "[0] * n"),
    ("a = rt.Array[rt.i64](4)", "from an annotation", "list[rt.i64] = [0] * n"),
    ("row.x = time.time()", "time.time.*a replay cannot repeat", "rt.Tick"),
    ("now = datetime.datetime.now()", "cannot repeat", "rt.Tick"),
    ("row.x = random.random()", "random.random.*a replay cannot repeat", "rng.uniform"),
    ("row.x = uniform(0, 1)", "cannot repeat", "rng.uniform"),
    ("row.x = np.random.rand()", "cannot repeat", "rng.uniform"),
    ("row.x = GENERATOR.normal()", "cannot repeat", "rng.uniform"),
    ("key = os.urandom(4)", "cannot repeat", "rt.input"),
    ("print(row.x)", "cannot repeat", "rt.trace"),
    ("row.n = id(row)", "cannot repeat", "rt.u64"),
    ("row.x = math.sin(row.x)", "differ between machines", "rt.sin"),
    ("row.x = np.clip(row.x, 0, 1)", "differ between machines", "rt.clamp"),
    ("plain()", "ordinary Python", "@rt.function"),
    ("row.n = sorted(TABLE)[0]", "cannot call sorted", "loops"),
    ("row.n = LIST[0]", "'LIST' is a list", "tuple"),
    ("global TABLE", "global variable", "resource"),
    ("TABLE[0] = 1", "cannot be assigned", "resource"),
    ("LARGE[row.n] = 1", "overflows|does not fit", "32767"),
    ("math.pi = 3", "cannot be assigned", "resource"),
    ("if row.flag:\n    k = 1\nrow.n = k  #!", "'k' may be unset", "every path"),
    (
        "for i in range(row.n):\n    k = 1\nrow.n = k  #!",
        "'k' may be unset",
        "before the if or loop",
    ),
    ("k += 1", "'k' may be unset", "every path"),
    ("row.n = TABEL[0]", "'TABEL' is not defined", "did you mean 'TABLE'"),
    ("row.flog = True", "Row has no field 'flog'", "did you mean 'flag'"),
    ("row.v.z = 1", "no lane 'z'", "x, y"),
    ("bank.gold += 1", "'bank' is read-only", "rt.Mut[Bank]"),
    ("rows[row.other].ints[0] = 1", "'rows' is read-only", "rt.Lookup[rt.Mut[Row]]"),
    ("row = Row()", "cannot be replaced", "fields"),
    ("row.n = row.other.n", "only an id", "rt.Lookup"),
    ("row.n = rows.n", "not a single Row", "rows[entity].n"),
    ("row.x = 1e-6", "rounds to zero as fx", "larger"),
    ("row.x = row.x * 40000", "overflows fx", "smaller"),
    ("best = math.inf  #!\nrow.x = best", "overflows fx", "smaller"),
    ("row.bits += -1", "overflows u32", "holds it"),
    ("row.n = 2.0", "2.0 is not i32", "integer"),
    ("row.n = 9**9**9", "too large", "smaller"),
    ("row.n = round(10**400)", "overflows i32", "holds it"),
    ("row.x = 1 / 0", "divided by zero", "divisor"),
    ("row.n = row.x", "Row.n is i32, but is given fx", "rt.i32("),
    ("row.big += row.n", "i32 does not mix with i64", "rt.i64("),
    ("row.wide += row.x", "fx does not mix with f64", "rt.f64("),
    ("row.n += row.flag", "bool does not mix with i32", "rt.i32("),
    ("k = row.n\nk = row.x  #!", "'k' is i32, but is given fx", "annotate"),
    ("k = 0\nk = row.v  #!", "'k' is i32, but is given vec2", "another name"),
    ("row.wide = rt.sin(row.wide)", "f64 has no sin", "rt.real("),
    ("row.x = row.x << 1", "fx has no <<", "rt.raw"),
    ("row.other = -1", "not an Entity", "rt.Entity(0)"),
    ("row.other = None", "not None", "rt.Entity(0)"),
    ("row.flag = row.other is None", "cannot be compared", "if not entity"),
    ("row.other += row.other", r"Entity has no \+", "compare"),
    ("row.v = row.w", "a vec2 is needed here, not vec3", "rt.vec2"),
    ("if row.v: pass", "a number is needed here, not vec2", "lanes"),
    ("row.n = row.ints[8]", "index 8 is out of range", "0 to 7"),
    ("row.n = row.ints[row.x]", "must be an integer", "//"),
    ("row.n = RAGGED[row.n][row.m]", "differ in length", "pad"),
    ("a = [0] * row.n", "must be known", "constant"),
    ("a = []", "cannot be made from nothing", "[0] * n"),
    ("a = [[0] * 2] * 2", "cannot be an array", "y * width + x"),
    ("row.ints.append(1)", "no append", "count"),
    ("row.ints = [0] * 3", "8 elements are needed", "[0] * 8"),
    ("a, b = row.w", "3 values cannot be unpacked into 2", "agree"),
    ("a, *b = row.w", "cannot collect", "name each"),
    ("for k in row.n: pass", "cannot read i32", "range"),
    ("for k in range(0, 9, 0): pass", "step cannot be zero", "step"),
    ("row.x = half(row.x, 1)", "too many positional", "half(x)"),
    ("row.x = half(row.wide)", "parameter 'x' of half", "rt.fx("),
    ("row.x = rng.random()", "no attribute 'random'", "uniform"),
    ("row.n = rng.integers(3)", "missing a required argument", "rng.integers(lo, hi)"),
    ("commands.stop", "nothing is done", "call it"),
    ("commands.spawn(Row(), Row())", "twice", "once"),
    ("commands.spawn(Bank())", "no component", "@rt.component"),
    ("emit.all(Hit())", "needs 'damage'", "damage=..."),
    ("total.gold -= 1", "cannot be read or assigned", "total.gold.add"),
    ("total.gold.add(1)\ntotal.gold.max(1)  #!", "both add and max", "a field for each"),
    ("row.n = grid[row.v].grass", "integer coordinates", "grid.sample"),
    ("a = grid[0, 0]\ngrid[0, 0] = grid[1, 0]\ngrid[1, 0] = a  #!", "replaced", "copy.copy"),
    ("a = grid[0, 0]\nif row.flag: a = grid[1, 0]\nrow.n = a.grass  #!", "path", "look it up"),
    ("a = grid[0, 0]\nwhile row.flag:  #!\n    a = grid[a.grass, 0]", "each round", "variable"),
    (
        "a = row\nwhile True:\n    if row.flag: break\n    a = rows[row.other]\nrow.n = a.n  #!",
        "depends on the path",
        "look it up",
    ),
    ("rt.check(row.flag, row.n)", "plain string", "rt.trace"),
    ("rt.check(row.flag, f'{row.n}')", "format text", "rt.trace"),
    ("return 1", "returns nothing", "component"),
    ("try:  #!\n    pass\nfinally:\n    pass", "no exceptions", "rt.check"),
    ("raise ValueError", "no exceptions", "rt.check"),
    ("with open('f'): pass", "no with", "host_system"),
    ("import sys", "cannot import", "top of the file"),
    ("f = lambda: 1", "no lambda", "@rt.function"),
    ("d = {1: 2}", "no dicts", "tuple"),
    ("a = row.ints[1:]", "no slices", "range"),
    ("yield 1", "cannot yield", "plain def"),
    ("match row.n:  #!\n    case 1: pass", "no match", "elif"),
]

SYSTEM = "@rt.system\ndef model({}): pass  #!"
CALLER = "\n@rt.system\ndef model(row: rt.Mut[Row]): f(row)"
FUNCTION = "@rt.function\ndef f(row: Row){}" + CALLER

DEFINITIONS = [
    (SYSTEM.format("row"), "has no type", "rt.Mut"),
    (SYSTEM.format("x: float"), "no system takes", "resource"),
    (SYSTEM.format("x: 'Missing'"), "unknown", "define it"),
    (SYSTEM.format("*rows: Row"), "any number", "name each"),
    (SYSTEM.format("a: Row, b: Row"), "twice", "rt.Lookup"),
    (SYSTEM.format("a: Row, b: rt.Without[Row]"), "both has and lacks", "remove"),
    (SYSTEM.format("a: Row, b: rt.Mut[Bank]"), "only a sequential", "rt.Total[Bank]"),
    (SYSTEM.format("a: Row, b: rt.Lookup[rt.Mut[Row]]"), "only a sequential", 'order="rows"'),
    (SYSTEM.format("a: rt.Mut[Order]"), "only the host", "remove rt.Mut"),
    (SYSTEM.format("a: Hit"), "is an event", "rt.Events[Hit]"),
    (SYSTEM.format("a: rt.Total[Row]"), "@rt.resource, not Row", "such a type"),
    (SYSTEM.format("a: rt.Entity"), "runs over entities", "rt.With"),
    (SYSTEM.format("a: Row, b: rt.Site[Soil]"), "not both", "rt.Grid"),
    (SYSTEM.format("a: Soil, b: rt.Grid[Soil]"), "both as a grid", "a type for each"),
    ("@rt.system\ndef model(row: Row):\n    row.n = 1  #!", "'row' is read-only", "rt.Mut[Row]"),
    (FUNCTION.format(": f(row)  #!"), "calls itself", "loop"),
    (FUNCTION.format(": row.n = 1  #!"), r"in f\(\) as called on line .*read-only", "rt.Mut[Row]"),
    (FUNCTION.format(" -> int:\n    if row.flag: return 1  #!"), "without returning", "return"),
    ("@rt.component\nclass C:\n    a: str  #!\n" + SYSTEM[:-4].format("c: C"), "C.a", "rt.real"),
    (
        "@rt.component\nclass C:\n    a: rt.Array[rt.i32]  #!\n" + SYSTEM[:-4].format("c: C"),
        "needs a length",
        "Annotated",
    ),
]


def compile_text(tmp_path, text):
    module = load(tmp_path / "model.py", text)
    return compile_system(module.model, math="fpx16_16", tick_rate_hz=60)


def expect(tmp_path, text, message, fix):
    with pytest.raises(rt.ScriptError, match=message) as caught:
        compile_text(tmp_path, text)
    error = caught.value
    ((line, source),) = (pair for pair in enumerate(text.splitlines(), 1) if "#!" in pair[1])
    assert (error.file, error.line) == (str(tmp_path / "model.py"), line)
    assert error.source == source.strip()
    assert fix in error.fix


@pytest.mark.parametrize(("body", "message", "fix"), BODIES, ids=[case[0] for case in BODIES])
def test_a_faulty_statement_is_refused(tmp_path, body, message, fix):
    body = body if "#!" in body else f"{body}  #!"
    expect(tmp_path, HEADER + SIGNATURE + textwrap.indent(body, "    "), message, fix)


@pytest.mark.parametrize(("text", "message", "fix"), DEFINITIONS, ids=[c[0] for c in DEFINITIONS])
def test_a_faulty_definition_is_refused(tmp_path, text, message, fix):
    expect(tmp_path, HEADER + text, message, fix)


def test_the_system_around_those_statements_is_valid(tmp_path):
    assert compile_text(tmp_path, HEADER + SIGNATURE + "    row.x = half(row.x)").instructions


@pytest.mark.parametrize(
    "body",
    [
        "row.x = " + " + ".join(["row.x"] * 1500),
        "a = [0] * 2**24\nb = [0] * 9\nrow.n = a[row.n] + b[row.n]",
        "if row.n == 0: commands.stop()\n"
        + "".join(f"elif row.n == {n}: commands.stop()\n" for n in range(1, 400)),
    ],
    ids=["long sum", "large arrays", "deep branches"],
)
def test_a_script_beyond_the_limits_is_refused(tmp_path, body):
    with pytest.raises(rt.ScriptError, match="split it"):
        compile_text(tmp_path, HEADER + SIGNATURE + textwrap.indent(body, "    "))
