import ctypes
import itertools
import math
import shutil
import subprocess

import numpy as np
import pytest

from retick_colony import CellInit, Simulation
from retick_colony._errors import LegacyCompatibilityError
from retick_colony._legacy_chemistry import (
    CLCrankNicIntegrator,
    CLEulerIntegrator,
    CLEulerSigIntegrator,
    GridDiffusion,
)
from retick_colony._rate_graph import RateGraph

SNIPPETS = {
    "declarations": """
        const float k = 2.f, tiny = 1e-3;  // a comment, with a { in it
        float x = species[0], y = species[1]; /* another
        one */ int whole = 7 * x; unsigned int bits = (1 << 3) | 010 | 0x3;
        float table[] = {0.5f, -1, 4e0f};
        rates[0] = k * x / (1 + y * y) + tiny + whole + bits;
        rates[1] = table[cellType % 3] * area / volume + pos.x - pos.z;
        rates[1] *= 1 / 2 + 3 / 2.0f;
    """,
    "integers": """
        int n = (int)(species[0] * 9);
        rates[0] = n / 4 + n % 4 * 100 + (cellType - 2) / 2 + !n + -7 / 2;
        bool odd = cellType % 2; rates[1] = odd + (n++ > 3);
        rates[1] += (--n >= 3) * 10; rates[1] += (n < 0) | (n == 3);
    """,
    "branches": """
        #define LIMIT (0.25f + HALF)
        #define HALF 0.5f
        float x = species[0]; int seen = 0;
        if (cellType == 0) { rates[0] = 1; }
        else if (x > LIMIT && ++seen) { float x = 5; rates[0] = x; }
        else if (x < 0 || (seen += 2, species[1] != 0))
            rates[0] = x > 0 ? log(x) : 1 / (1 + exp(-900 * x));
        rates[1] = seen + x;
        if (cellType == 3) return;
        rates[1] += 10;
    """,
    "loops": """
        int i; float total = 0;
        if (cellType) for (i = 1; i < 20; i++) {
            if (i % 3 == cellType) continue;
            if (total > 1 + species[0]) break;
            for (int j = 0; j < 2; ++j) total += 0.5f / (i + j);
        }
        i = 0;
        do { rates[i] = total + species[1 - i]; } while (++i < 2);
        while (i--) rates[cellType > 1] -= i;
    """,
    "switch": """
        switch (cellType) {
        case 0: rates[0] = 1; break;
        case 1: rates[0] = 2; if (species[0] > 0) break;
        default: rates[1] += 3;
        case 2: rates[1] += 4;
        }
        rates[0] += 0.5f;
    """,
}
CALLS = """
    exp(x) exp2(x) expm1(x*1e-4f)*1e4f expm1(x) log(p) log2(p) log10(p) log1p(p*1e-6f)*1e6f
    pow(p,y) powf(x,3.f) sqrt(p) cbrt(x) hypot(x,y) fabs(x) fmin(x,y) fmax(x,y) fdim(x,y)
    floor(x) ceil(x) trunc(x) round(y) rint(y) fmod(x,0.3f) copysign(p,x) sin(x) cos(x) tan(x)
    atan(x) asin(x/3) acos(x/3) atan2(x,p) sinh(x) cosh(x) tanh(90*x) tanh(x*1e-4f)*1e4f
    fma(x,y,p) M_PI
""".split()  # noqa: SIM905
SNIPPETS["functions"] = "float x = species[0], y = species[1], p = x * x + 0.1f;" + "".join(
    f"rates[{index}] = {call};" for index, call in enumerate(CALLS)
)
COUNT = len(CALLS)


def attached(integrator, species="", signals=""):
    simulation = Simulation(species_count=integrator.species_count)
    integrator.attach(simulation, {"specRateCL": lambda: species, "sigRateCL": lambda: signals})
    return simulation


def with_snippet(text, count=2):
    return attached(CLEulerIntegrator(None, count, 1), text)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """The same snippets through a C compiler."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler: apt install gcc")
    source = tmp_path_factory.mktemp("snippets") / "rates.c"
    head = "#include <math.h>\n#include <stdbool.h>\nstruct {float x, y, z;} pos = {1, 2, 4};\n"
    parameters = "float *rates, float *species, int cellType, float area, float volume"
    bodies = (f"void in_{name}({parameters}) {{\n{text}\n}}\n" for name, text in SNIPPETS.items())
    source.write_text(head + "".join(bodies))
    library = source.with_suffix(".so")
    subprocess.run(["cc", "-shared", "-fPIC", "-w", source, "-o", library, "-lm"], check=True)
    return ctypes.CDLL(str(library))


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_gives_what_a_c_compiler_does(compiled, name):
    simulation, expected = with_snippet(SNIPPETS[name], COUNT), []
    floats, geometry = ctypes.c_float * COUNT, [*map(ctypes.c_float, (np.pi * 4.5, np.pi * 1.125))]
    for x, y, kind in itertools.product((-1.3, 0, 0.4, 2.7), (-1.5, 0, 2.5), range(4)):
        species, rates = floats(x, y), floats()
        cell = CellInit(position=(1, 2, 4), growth_rate=0, cell_type=kind, species=species)
        simulation.add_cell(cell)
        getattr(compiled, f"in_{name}")(rates, species, kind, *geometry)
        expected.append(np.add(species, rates))
    simulation.step(1)
    found = np.array([cell.species for cell in simulation.cells()])
    assert found == pytest.approx(np.array(expected), rel=2e-6, abs=1e-6)


@pytest.mark.parametrize(
    ("call", "value"),
    [
        ("clamp(x, 0.f, 2.f)", 2), ("mix(1.f, x, 0.25f)", 1.5), ("step(3.f, x)", 1),
        ("smoothstep(2.f, 6.f, x)", 0.15625), ("sign(-x)", -1), ("native_exp(x)", math.exp(3)),
        ("rsqrt(x)", 3**-0.5), ("pown(x, 2)", 9), ("exp10(x)", 1000), ("max(3, cellType) / 2", 1),
        ("convert_int(x / 2) + M_PI_F", 1 + math.pi), ("fmin(INFINITY, x)", 3), ("true", 1),
    ],
)  # fmt: skip
def test_opencls_own_functions(call, value):
    simulation = with_snippet(f"float x = species[1]; rates[0] = {call};")
    simulation.add_cell(CellInit(growth_rate=0, species=[0, 3]))
    simulation.step(1)
    assert simulation.cell(1).species == pytest.approx([value, 3], rel=1e-6)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rates[0] = erf(x);", r"erf\(\) is not supported"),
        ("rates[0] = pow(x);", "give it 2"),
        ("rates[0] = specis[0];", "did you mean 'species'"),
        ("rates[0] = signals[0];", "signals is not declared"),
        ("rates[2] = 1;", r"rates\[2\] is outside its 2 elements"),
        ("rates[x] = 1;", "must be an integer"),
        ("rates = 1;", "is an array"),
        ("species[0] = 1;", "cannot be assigned"),
        ("float *p = rates;", "type is not supported"),
        ("float4 p = pos;", "type is not supported"),
        ("rates[0] = pos.w;", "no member w"),
        ("rates[0] = *species;", "construct is not supported"),
        ("goto end; end: ;", "construct is not supported"),
        ("rates[0] = x ^ 2;", "takes integers"),
        ("rates[0] = cellType << 1;", "only between constants"),
        ("float many[cellType];", "no usable length"),
        ("while (x > 1) x /= 2;", "must be known to end"),
        ("#include <math.h>", "preprocessor"),
        ("rates[0] = 1 +* ;", "not valid C"),
        ("rates[0] = 1 @ 2;", "not valid C"),
        ("} void other() {", "closes nothing"),
    ],
)
def test_a_construct_that_is_not_taken_quotes_its_line(line, message):
    with pytest.raises(LegacyCompatibilityError, match=message) as refusal:
        with_snippet(f"\n/* one\ntwo */ float x = species[0];\n  {line}\n rates[1] = x;")
    assert str(refusal.value).startswith("line 4 of specRateCL(): ")
    assert str(refusal.value).endswith(f"\n    {line}")


@pytest.mark.parametrize("body", ["i = " * 50 + "i--;", "x = round(fmod(round(x), 3));" * 10])
def test_an_endless_snippet_is_refused_after_little_work(body, monkeypatch):
    calls, apply = [], RateGraph.apply
    monkeypatch.setattr(RateGraph, "apply", lambda *all: calls.append(None) or apply(*all))
    monkeypatch.setattr("retick_colony._snippets._MOST_STEPS", 2000)
    with pytest.raises(LegacyCompatibilityError, match="takes over 2,000 steps"):
        with_snippet(f"int i = 2; float x = 1; while (1) {{ {body} }}")
    assert len(calls) < 2100


def test_only_a_rate_itself_must_be_finite():
    simulation = with_snippet("rates[0] = 1 / (1 / species[0]);\nrates[1] = log(species[1]);")
    simulation.add_cell(CellInit(species=[0, 1]))
    simulation.step(0.1)
    with pytest.raises(
        ValueError, match=r"species 1 .* cell 2.*\n    at line 2 of specRateCL.*log"
    ):
        simulation.add_cell(CellInit())
        simulation.step(0.1)


def test_effective_growth_includes_the_step_that_is_being_taken():
    integrator = CLEulerIntegrator(None, 1, 1)
    simulation = attached(integrator, "rates[0] = effGrowth;")
    simulation.add_cell(CellInit(length=2))
    assert integrator.reads_growth
    with pytest.raises(RuntimeError, match="history"):
        simulation.step(0.5)
    integrator.set_growth([0.2], [3])
    simulation.step(0.5)
    assert simulation.cell(1).species == pytest.approx([0.5 * (0.2 * 3 + 1) / 4])


PADDING = {
    "constant": "constant",
    "reflect": "edge",
    "nearest": "edge",
    "mirror": "reflect",
    "wrap": "wrap",
}
LEAK = "float leak = 0.3f * area * (species[0] - signals[1]);"


def talking(kind, boundary, shape):
    grid = GridDiffusion(None, 2, shape, (2, 2, 2), (-3, -2, -1), [6, 20], [4, -9], [0, 1.5])
    integrator = kind(None, 2, 1, 1, grid, boundcond=boundary)
    signals = "rates[0] = cellType - 0.5f; rates[1] = leak / gridVolume;"
    simulation = attached(integrator, LEAK + "rates[0] = 1 - leak / volume;", LEAK + signals)
    for index, point in enumerate(np.random.default_rng(1).uniform(-5, 6, (40, 3))):
        simulation.add_cell(CellInit(position=point, growth_rate=0, cell_type=index % 2))
    return integrator, simulation


@pytest.mark.parametrize("shape", [(5, 4, 3), (4, 1, 2)])
@pytest.mark.parametrize("boundary", PADDING)
@pytest.mark.parametrize(
    ("kind", "share"), [(CLEulerSigIntegrator, 1), (CLCrankNicIntegrator, 0.5)]
)
def test_a_grid_gives_cellmodellers_field(kind, share, boundary, shape):
    integrator, simulation = talking(kind, boundary, shape)
    at = (np.array([list(cell.position) for cell in simulation.cells()]) + np.array([3, 2, 1])) / 2
    tents = [np.maximum(0, 1 - abs(at[:, [k]] - np.arange(size))) for k, size in enumerate(shape)]
    weights = np.einsum("ci,cj,ck->cijk", *tents)
    field, species = np.array([np.zeros(shape), np.full(shape, 1.5)]), np.zeros(40)
    for _ in range(8):
        leak = 0.3 * np.pi * 4.5 * (species - np.tensordot(weights, field[1], 3))
        species += (1 - leak / (np.pi * 1.125)) / 16
        rates = np.tensordot([np.arange(40) % 2 - 0.5, leak / 8], weights, 1)
        for level, rate, d, speed, outside in zip(
            field, rates, (6, 20), (4, -9), (0, 1.5), strict=True
        ):
            fill = {"constant_values": outside} if boundary == "constant" else {}
            padded = np.pad(level, 1, PADDING[boundary], **fill)
            around = sum(np.roll(padded, way, axis) for way in (1, -1) for axis in range(3))
            along = np.pad(level, [(1, 1), (0, 0), (0, 0)], "edge")
            moved = (
                d / 24 * (around[1:-1, 1:-1, 1:-1] - 6 * level)
                - speed * (along[2:] - along[:-2]) / 4
            )
            level += (share * moved + rate) / 16
        simulation.step(1 / 16)
    assert field.min() < 0
    assert not weights.any(axis=(1, 2, 3)).all()
    assert integrator.signalLevel == pytest.approx(field.reshape(-1), abs=1e-6)
    assert [cell.species[0] for cell in simulation.cells()] == pytest.approx(species, abs=1e-6)
    sampled = np.einsum("cijk,sijk->cs", weights, field)
    assert simulation.cell_signals() == pytest.approx(sampled, abs=1e-6)


def test_an_unstable_step_is_taken_until_it_overflows():
    grid = GridDiffusion(None, 1, (4, 4, 4), (1, 1, 1), (0, 0, 0), [600])
    simulation = attached(CLEulerSigIntegrator(None, 1, 0, 1, grid), signals="rates[0] = 1;")
    simulation.add_cell(CellInit(growth_rate=0))
    with pytest.raises(RuntimeError, match=r"site \(.*unstable, so take a smaller dt"):
        for _ in range(100):
            simulation.step(1)
    assert simulation.time > 5


def test_bad_arguments_are_named():
    grid = GridDiffusion(None, 1, (2, 2, 2), (1, 1, 1), (0, 0, 0), [1])
    cases = {
        "one spacing": lambda: GridDiffusion(None, 1, (2, 2, 2), (1, 2, 1), (0, 0, 0), [1]),
        "did you mean 'reflect'": lambda: CLEulerSigIntegrator(None, 1, 1, 1, grid, None, "reflec"),
        "with as many": lambda: CLCrankNicIntegrator(None, 2, 1, 1, grid),
        r"specRateCL\(\)": lambda: CLEulerIntegrator(None, 1, 1).attach(
            Simulation(species_count=1), {}
        ),
    }
    for message, call in cases.items():
        with pytest.raises(LegacyCompatibilityError, match=message):
            call()
