"""Compile the operations into loops that Python can call, and make operands for them."""

import ctypes
import functools
import hashlib
import math
import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

NATIVE = Path(__file__).resolve().parents[2] / "native"
CC = os.environ.get("CC", "cc")
X86 = platform.machine() in ("x86_64", "AMD64")
FLAGS = [
    *("-std=c11", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"),
    *("-Wall", "-Wextra", "-Wconversion", "-Wdouble-promotion", "-Werror"),
    *(f"-I{NATIVE}", f"-I{NATIVE / 'include'}"),
]
DTYPES = {
    "bool": np.uint32,
    "i32": np.int32,
    "u32": np.uint32,
    "i64": np.int64,
    "u64": np.uint64,
    "fx": np.int32,
    "f32": np.float32,
    "f64": np.float64,
    "entity": np.uint64,
}
FLOATS = ("f32", "f64")
NUMBERS = ("i32", "u32", "i64", "u64", "fx", *FLOATS)

# Each name maps to its result type and then its operand types.
TABLE = {
    name: tuple(types.lower().split(", "))
    for name, types in re.findall(
        r"^RTK_OP\d\((\w+), (.*)\)$", (NATIVE / "ops" / "table.h").read_text(), re.MULTILINE
    )
}
HELPERS = {
    **{f"pack_{kind}": ("u64", kind) for kind in DTYPES},
    **{f"unpack_{kind}": (kind, "u64") for kind in DTYPES},
    **{f"canonical_{kind}": (kind, kind) for kind in FLOATS},
    "mod_near_f32": ("f32", "f32", "f32"),
    "mod_is_near_f32": ("bool", "f32", "f32"),
}
SIGNATURES = TABLE | HELPERS


def need(compiler):
    if shutil.which(compiler.split()[0]) is None:
        pytest.skip(f"{compiler} is not installed")
    return compiler.split()


def run_compiler(compiler, *arguments, source=""):
    command = [*need(compiler), *map(str, arguments)]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=False)


def load(source, *flags, compiler=CC):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "harness.so"
        output = ("-shared", "-fPIC", "-o", path)
        done = run_compiler(compiler, *FLAGS, *flags, *output, "-xc", "-", source=source)
        assert done.returncode == 0, done.stderr
        return ctypes.CDLL(str(path))


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


def loop_source(name):
    result, *operands = SIGNATURES[name]
    parameters = ", ".join(f"const rtk_{kind} *a{i}" for i, kind in enumerate(operands))
    arguments = ", ".join(f"a{i}[row]" for i in range(len(operands)))
    return (
        f"void loop_{name}(int rows, rtk_{result} *restrict out, {parameters})"
        f"{{ for (int row = 0; row < rows; row++) out[row] = rtk_{name}({arguments}); }}\n"
    )


class Build:
    """The operations as one compiler builds them with one set of flags."""

    def __init__(self, compiler, *flags, names=SIGNATURES):
        has_f64 = "-DRTK_NO_F64" not in flags
        self.names = [name for name in names if has_f64 or "f64" not in SIGNATURES[name]]
        source = '#include "ops/ops.h"\n' + "".join(map(loop_source, self.names))
        self.library = load(source, *flags, compiler=compiler)

    def __call__(self, name, *operands):
        result, *kinds = SIGNATURES[name]
        typed = [
            np.array(a, DTYPES[kind], ndmin=1) for a, kind in zip(operands, kinds, strict=True)
        ]
        columns = [np.ascontiguousarray(a) for a in np.broadcast_arrays(*typed)]
        out = np.empty(len(columns[0]), DTYPES[result])
        self.library[f"loop_{name}"](len(out), address(out), *map(address, columns))
        return out


@functools.cache
def reference():
    return Build(CC, "-O0")


def bits(values):
    """The bit patterns, with every NaN made the same one."""
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), values.dtype.type("nan"), values)
    return values.view(f"<u{values.itemsize}")


def assert_same(name, actual, expected, columns):
    wrong = np.flatnonzero(bits(actual) != bits(expected))
    assert len(wrong) == 0, (
        f"{name}{tuple(column[wrong[0]].item() for column in columns)} gave "
        f"{actual[wrong[0]]!r}, not {expected[wrong[0]]!r}; {len(wrong)} rows differ"
    )


def noise(label, count, dtype=np.uint64):
    """Random bits that no library's version can change."""
    size = count * np.dtype(dtype).itemsize
    return np.frombuffer(hashlib.shake_128(label.encode()).digest(size), dtype)


def spread(label, count, low, high):
    return low + (high - low) * ((noise(label, count) >> np.uint64(11)) * 2.0**-53)


@functools.cache
def edges(kind):
    dtype = DTYPES[kind]
    if kind == "bool":
        return np.array([0, 1], dtype)
    if kind in FLOATS:
        info = np.finfo(dtype)
        steps = np.array([1, 2**15, 2**23, 2**24, 2**31, 2**32, 2**63, 2**64, info.tiny], dtype)
        sizes = [0, 0.1, 0.5, 1.5, 2, 2.5, 3, 2**-17, 3 * 2**-17, math.pi, math.pi / 2, 100]
        sizes += [info.smallest_subnormal, info.max, math.inf, math.nan]
        sizes = np.array([*sizes, *steps, *np.nextafter(steps, dtype(0))], dtype)
        payload = (bits(np.array([math.nan], dtype)) | 0x123).view(dtype)
        return np.concatenate([sizes, payload, -sizes, -payload])
    info = np.iinfo(dtype)
    sizes = {0, 3, 7, 31, 32, 63, 64, 0x18000, 0x28000, 0x30000, 0x7FFF8000, 2**62 + 2**38 + 1}
    sizes |= {2**power + step for power in (1, 15, 16, 31, 32, 46, 63, 64) for step in (-1, 0)}
    values = {sign * size for size in sizes for sign in (1, -1)}
    return np.array(sorted(v for v in values if info.min <= v <= info.max), dtype)


def scattered(kind, label, count):
    """Random values of every size."""
    dtype = DTYPES[kind]
    raw, choice = noise(label, count, dtype), noise(label + " size", count, np.uint8)
    if kind == "bool":
        return raw & 1
    if kind in FLOATS:
        everyday = np.ldexp(noise(label, count, np.int64).astype(dtype), choice // 8 - np.int32(77))
        return np.where(choice % 4 == 0, raw, everyday)
    return raw >> np.where(choice < 64, 0, choice % (8 * raw.itemsize)).astype(dtype)


def operands(name, count):
    """Columns that hold combinations of edge values, and then `count` random rows."""
    kinds = SIGNATURES[name][1:]
    rows = np.indices([len(edges(kind)) for kind in kinds]).reshape(len(kinds), -1).T
    if len(rows) > 6000:
        rows = rows[noise(name, 6000, np.uint32) % len(rows)]
    return [
        np.concatenate([edges(kind)[rows[:, i]], scattered(kind, f"{name} {i}", count)])
        for i, kind in enumerate(kinds)
    ]
