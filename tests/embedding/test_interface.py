"""What the library offers a linker and a compiler, and what it asks of them."""

import importlib.metadata
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from retick import _paths
from tests.embedding.toolchain import ROOT, STRICT, config, needs, output
from tools import describe_c_api

HEADERS = sorted(describe_c_api.HEADERS.rglob("*.h"))
INTRUSIVE = re.compile(
    r"\b_*(?:v?f?printf|f?puts|f?putc|putchar|perror|std(?:out|err)|exit|Exit|abort|assert_fail"
    r"|signal|sigaction|getenv|setlocale|s?rand|strtok|longjmp|atexit)(?:_chk)?\b"
)


def symbols(*arguments):
    """Each symbol's name, with the letter that nm gives it."""
    lines = (line.split() for line in output("nm", *arguments).splitlines())
    return [(words[-1].split("@")[0], words[-2]) for words in lines if len(words) > 1]


def functions(headers):
    text = "".join(header.read_text() for header in headers)
    return sorted(re.findall(r"^RTK_API [^(;]*\b(rtk_\w+)\(", text, re.MULTILINE))


def included(header):
    return f"#include <retick/{header.relative_to(describe_c_api.HEADERS).as_posix()}>\n"


@needs("nm")
def test_the_library_exports_exactly_what_its_headers_declare():
    exported = symbols("--dynamic", "--defined-only", _paths.library())
    assert sorted(name for name, _ in exported) == functions(HEADERS)


def test_the_main_header_includes_every_stable_one_and_no_other():
    stable = describe_c_api.headers()
    text = "".join(header.read_text() for header in stable)
    named = {*re.findall(r'^#include "retick/(.*)"', text, re.MULTILINE), "retick.h"}
    assert named == {header.name for header in stable}


def test_each_def_and_each_report_has_room_to_grow():
    text = "".join(header.read_text() for header in HEADERS)
    structs = re.findall(r"^typedef struct (\w+) \{(.*?)^\}", text, re.MULTILINE | re.DOTALL)
    growing = {
        name: body
        for name, body in structs
        if name.endswith(("_info", "_description", "_report"))
        or "{\n    uint32_t size;" in "{" + body
    }
    del growing["rtk_description"]  # The library allocates it.
    assert len(growing) > 25
    assert [name for name, body in growing.items() if "uint64_t reserved[" not in body] == []


def test_the_reference_leaves_no_function_out():
    page = (ROOT / "docs" / "c-reference.md").read_text()
    names = functions(describe_c_api.headers())
    assert [name for name in names if not re.search(rf"^\w.*[ *]{name}\(", page, re.M)] == []


@needs("nm")
def test_the_static_library_keeps_to_its_prefix_and_has_no_variables():
    defined = symbols("--defined-only", _paths.library().with_name("libretick.a"))
    assert [name for name, kind in defined if kind.isupper() and name[:4] != "rtk_"] == []
    sections = output("objdump", "--syms", _paths.library().with_name("libretick.a"))
    variables = re.findall(r" O (?:\.t?bss|\.t?data(?!\.rel\.ro)|\*COM\*)\S*\s+\w+ +(.+)", sections)
    # What the processor can do, which every engine would find to be the same.
    assert [name for name in variables if "known" not in name] == [] and len(variables) <= 1


@needs("nm", "cc")
def test_the_library_neither_prints_nor_exits():
    assert INTRUSIVE.findall(output("nm", "--dynamic", "--undefined-only", _paths.library())) == []
    Path("bad.c").write_text('#include <stdio.h>\nvoid f(int n) { printf("%d", n); }')
    output("cc", "-c", "bad.c")
    assert INTRUSIVE.search(output("nm", "bad.o"))


@pytest.mark.parametrize(
    ("compiler", "language"),
    [("gcc", "c11"), ("clang", "c11"), ("g++", "c++17"), ("clang++", "c++17")],
)
def test_each_header_compiles_alone_and_strictly(compiler, language):
    if not shutil.which(compiler):
        pytest.skip(f"run: apt-get install {compiler.replace('clang++', 'clang')}")
    sources = []
    for header in HEADERS:
        sources.append(Path(header.stem + (".c" if language == "c11" else ".cc")))
        sources[-1].write_text(included(header) * 2)
    more = ["-Wconversion", "-Wundef", *["-Wstrict-prototypes"] * (language == "c11")]
    flags = [f"-std={language}", *STRICT, *more, config()["cflags"][0]]
    output(compiler, *flags, "-fsyntax-only", *sources)


@needs("c++")
def test_cpp_links_with_every_function():
    names, includes = functions(HEADERS), "".join(map(included, HEADERS))
    uses = "".join(f"auto *volatile use_{name} = &{name};\n" for name in names)
    Path("all.cc").write_text(f"{includes}{uses}int main() {{}}\n")
    output("c++", "-std=c++17", config()["cflags"][0], "all.cc", *config()["libs"])


@needs("cc")
def test_a_function_that_is_declared_but_not_defined_fails_the_build():
    shutil.copytree(_paths.include_directories()[0], "include")
    with open("include/retick/retick.h", "a") as header:
        header.write("RTK_API void rtk_forgotten(void);\n")
    callbacks = ROOT / "packages" / "retick" / "_callbacks.cdef"
    output(sys.executable, ROOT / "tools/generate_ffi.py", "include", callbacks, "a.c", "check.c")
    command = ["cc", "-Iinclude", "check.c", *config()["libs"]]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    assert re.findall(r"undefined \w+\W+(?:to\W+)?(\w+)", errors) == ["rtk_forgotten"]


def test_the_library_has_the_version_of_the_distribution():
    assert config()["version"] == importlib.metadata.version("retick")
