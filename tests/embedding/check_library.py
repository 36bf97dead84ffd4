"""Checks that build the whole library again: the tox environments `library` and `cross`."""

import importlib.util
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.embedding.test_examples import expected, with_cmake, with_pkg_config  # noqa: F401
from tests.embedding.toolchain import EXAMPLES, ROOT, needs, output

NATIVE = ROOT / "native"
SMALL = ["-GNinja", "-DCMAKE_BUILD_TYPE=MinSizeRel", "-DRTK_TESTS=OFF"]
MOST_BYTES = 500_000

needs_cmake = needs("cc", "cmake", "ninja", package="build-essential cmake ninja-build")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder of the libraries: built from a copy of native/ alone, installed, and moved."""
    folder = tmp_path_factory.mktemp("library")
    source, build = shutil.copytree(NATIVE, folder / "native"), folder / "build"
    output("cmake", "-S", source, "-B", build, *SMALL, "-DRTK_COLONY=OFF", "-DRTK_WERROR=ON")
    output("cmake", "--build", build)
    output("cmake", "--install", build, "--strip", "--prefix", folder / "first")
    assert not re.search("^_?Python", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    shutil.rmtree(source)
    shutil.rmtree(build)
    [library] = (folder / "first").rename(folder / "moved").rglob("libretick.so")
    return library.parent


@needs_cmake
def test_installed_small_library_is_within_its_size(installed):
    size = (installed / "libretick.so").stat().st_size
    print(f"libretick.so has {size:,} bytes")
    assert size <= MOST_BYTES


@needs_cmake
def test_a_host_links_to_the_major_version_alone(installed):
    headers = output("objdump", "-p", installed / "libretick.so")
    assert re.findall(r"SONAME\s+(\S+)", headers) == ["libretick.so.0"]


@needs_cmake
@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda at: with_cmake(at, "retick::retick"), id="cmake"),
        pytest.param(lambda at: with_cmake(at, "retick::static"), id="cmake-static"),
        pytest.param(with_pkg_config, id="pc", marks=needs("pkg-config", package="pkg-config")),
    ],
)
def test_installed_library_gives_pythons_hashes(make, installed, arena, expected):  # noqa: F811
    shutil.copytree(EXAMPLES / "host", ".", dirs_exist_ok=True)
    make(installed)
    assert output("./host", arena, "game.rtl", env={}).splitlines() == expected
    [player] = next(up for up in installed.parents if up.name == "moved").rglob("rtk-play")
    assert output(player, "game.rtl").splitlines() == expected


@needs("cc")
def test_eight_engines_are_clean_under_thread_sanitizer():
    flags = ["-fsanitize=thread", "-g1", "-ffp-contract=off", "-DRTK_ISA=baseline", "-pthread"]
    flags += ["-DRTK_NO_COLONY", f"-I{NATIVE}", f"-I{NATIVE}/include"]

    def run(source, *objects):
        output("cc", *flags, f"-I{NATIVE}/tests", source, *objects, "-lm", "-o", "threads")
        # Older runtimes cannot start where a newer kernel has placed the program at random.
        fixed = ["setarch", "-R"] * (subprocess.call("setarch -R true", shell=True) == 0)
        return subprocess.run([*fixed, "./threads"], capture_output=True, text=True, timeout=600)

    sources = [file for part in ("core", "plan", "record") for file in (NATIVE / part).glob("*.c")]
    objects = [f"{file.parent.name}_{file.stem}.o" for file in sources]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda c, o: output("cc", *flags, "-c", c, "-o", o), sources, objects))
    test = NATIVE / "tests" / "test_engines.c"
    for each in (test, test.with_name("test_batch.c")):
        result = run(each, *objects)
        assert (result.returncode, result.stderr) == (0, "")

    # The same threads, which now all write to one engine's message.
    planted = "static rtk_engine *one;\nstatic void *live(void *user)\n{\nrtk_defer_stop(one);"
    text = test.read_text().replace("static void *live(void *user)\n{", planted)
    Path("planted.c").write_text(text.replace("rtk_engine_destroy(first);", "one = first;"))
    assert "ThreadSanitizer: data race" in run("planted.c", *objects).stderr


def cross_build(target, *options, parts=("all",)):
    if not (zig := importlib.util.find_spec("ziglang")):
        pytest.skip("run: pip install ziglang")
    tools = [f"-DZIG={Path(zig.origin).with_name('zig')}", f"-DZIG_TARGET={target}"]
    tools += ["--toolchain", NATIVE / "cmake" / "zig.cmake"]
    output("cmake", "-S", NATIVE, "-B", ".", *tools, *SMALL, *options)
    output("cmake", "--build", ".", "--target", *parts)


def is_library(name, magic):
    built = Path(name).read_bytes()
    return built.startswith(magic) and b"rtk_engine_create" in built


@needs_cmake
def test_cross_build_for_macos():
    cross_build("aarch64-macos")
    assert is_library("libretick.dylib", b"\xcf\xfa\xed\xfe")
    assert is_library("libretick.a", b"!<arch>") and Path("rtk-play").is_file()


@needs_cmake
def test_cross_build_for_windows():
    # Before its first link zig builds a C runtime, which takes minutes. CMake links even to learn
    # which compiler it has, unless the flags forbid that.
    if os.environ.get("RETICK_LINK_WINDOWS"):
        cross_build("x86_64-windows-gnu")
        assert is_library("libretick.dll", b"MZ") and Path("rtk-play.exe").is_file()
    else:
        unlinked = ["-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY", "-DCMAKE_C_FLAGS=-c"]
        cross_build("x86_64-windows-gnu", *unlinked, parts=["retick_static"])
    assert is_library("libretick.a", b"!<arch>")
