"""PoCL takes more than OpenCL C 1.2 promises, so clang compiles the kernels for a bare device."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from retick_opencl._emit import emit, program_text
from tests.opencl.models import hive

NATIVE = Path(__file__).parents[2] / "native"
ROUTINES = sorted(
    name
    for folder in ("core", "colony")
    for path in (NATIVE / folder).glob("*_simd.c")
    for name in re.findall(r'#define RTK_ROUTINES "(.*)"', path.read_text())
)


def complaints(source):
    if not shutil.which("clang"):
        message = "clang is missing; run: apt-get install clang"
        (pytest.fail if os.environ.get("RETICK_REQUIRE_OPENCL") else pytest.skip)(message)
    command = ["clang", "-x", "cl", "-cl-std=CL1.2", "-target", "spir64", "-fsyntax-only"]
    command += ["-Xclang", "-cl-ext=-all", "-pedantic", "-Wno-constant-logical-operand"]
    command += ["-DRTK_NO_F64", f"-I{NATIVE}", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True).stderr


@pytest.mark.parametrize("header", ["core/gpu/routines.h", *ROUTINES])
def test_routines_need_no_extension(header):
    assert ROUTINES and complaints(f'#include "{header}"\n') == ""


@pytest.mark.parametrize("math", ["fp32_pinned", "fpx16_16"])
def test_scripts_need_no_extension(math):
    with hive("interp", math=math) as engine:
        kernels = [emit(plan, system.name) for system, plan in engine._program.plans]
    assert complaints(program_text(kernels)) == ""


@pytest.mark.parametrize(
    "statement",
    ["double d = 1;", "*a = *a * 0.1;", "atom_add(a, 1);", "ulong *p = a;"],
)
def test_what_a_bare_device_lacks_is_found(statement):
    kernel = "__kernel void k(__global ulong *a) {{ {} }}\n".format
    assert complaints(kernel(statement)) and not complaints(kernel("*a += 1;"))
