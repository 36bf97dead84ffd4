"""What an installation holds, and what its library does and does not link."""

import importlib.resources
import platform
import re
import shutil
import subprocess
import sys

import pytest

from retick import _paths

needs_binutils = pytest.mark.skipif(
    sys.platform != "linux" or not all(map(shutil.which, ["cc", "nm", "objdump"])),
    reason="needs Linux with a C compiler and binutils",
)
FUSED = re.compile(r"\b(?:vfn?m(?:add|sub)\w+|fn?m(?:add|sub)|fml[as]|fcmla)\s")
HOST = """
#include <retick/retick.h>
#include <stdio.h>
#include "ops/ops.h"

int main(void)
{
    rtk_engine_def def = rtk_engine_def_default();
    rtk_engine *engine;
    rtk_status status = rtk_engine_create(&def, &engine, NULL, 0);
    printf("%s %d", rtk_status_name(status), rtk_floordiv_i32(-7, 2));
    rtk_engine_destroy(engine);
}
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def symbols(library, which):
    listing = output("nm", "--dynamic", f"--{which}-only", library)
    return {line.split()[-1].split("@")[0] for line in listing.splitlines()}


def maths_imports(library):
    libm = output("cc", "-print-file-name=libm.so.6").strip()
    return (symbols(library, "undefined") & symbols(libm, "defined")) - {"sqrt", "sqrtf"}


@pytest.mark.parametrize(
    "package",
    [
        "retick",
        "retick_checkpoint",
        "retick_cli",
        "retick_replay",
        "retick_runner",
        "retick_scenes",
    ],
)
def test_every_package_is_marked_as_typed(package):
    assert (importlib.resources.files(package) / "py.typed").is_file()


def test_the_c_sources_are_installed():
    assert all(
        any((_paths.c_root() / folder).glob("*.c"))
        for folder in ("core", "plan", "record", "player")
    )


@needs_binutils
def test_a_c_host_builds_from_the_installation_alone(tmp_path):
    (tmp_path / "host.c").write_text(HOST)
    flags = [f"-I{path}" for path in _paths.include_directories()]
    flags += ["-std=c11", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off"]
    library = [_paths.library(), f"-Wl,-rpath,{_paths.library().parent}", "-lm"]
    output("cc", *flags, tmp_path / "host.c", *library, "-o", tmp_path / "host")
    assert output(tmp_path / "host") == "ok -4"


@needs_binutils
def test_the_library_links_no_gpu_window_or_maths_code():
    needed = re.findall(r"NEEDED\s+(\S+?)\.so", output("objdump", "-p", _paths.library()))
    assert {name for name in needed if not name.startswith("ld-")} <= {"libc", "libm", "libpthread"}
    assert maths_imports(_paths.library()) == set()


@needs_binutils
def test_the_library_holds_no_fused_multiply_add():
    assert FUSED.findall(output("objdump", "--disassemble", _paths.library())) == []


@needs_binutils
def test_the_checks_catch_a_planted_sine_and_a_planted_fusion(tmp_path):
    source, library = tmp_path / "bad.c", tmp_path / "bad.so"
    source.write_text("#include <math.h>\nfloat f(float a, float b) { return sinf(a) * b + a; }")
    flags = ["-O2", "-ffp-contract=fast", *(["-mfma"] if platform.machine() == "x86_64" else [])]
    output("cc", "-shared", "-fPIC", *flags, source, "-lm", "-o", library)
    assert maths_imports(library) == {"sinf"}
    assert FUSED.search(output("objdump", "--disassemble", library))
