import ctypes

import numpy as np
import pytest
import xxhash

from tests.ops.harness import CC, FLAGS, NATIVE, X86, address, load, noise, run_compiler

PATHS = {"baseline": [], "avx2": ["-mavx2"], "avx512": ["-mavx512f"]} if X86 else {"baseline": []}
SOURCE = """
#include "core/xxh3.c"
int isa_baseline(void) { return RTK_ISA_BASELINE; }
#ifdef RTK_HAVE_X86_PATHS
int isa_avx2(void) { return __builtin_cpu_supports("avx2") ? RTK_ISA_AVX2 : -1; }
int isa_avx512(void) { return __builtin_cpu_supports("avx512f") ? RTK_ISA_AVX512 : -1; }
#endif
"""
DATA = noise("xxh3", 2**20 + 200, np.uint8)


def build(folder, *flags, paths=PATHS):
    flags = ["-O3", *flags, *(["-DRTK_HAVE_X86_PATHS"] if len(paths) > 1 else [])]
    for path, extra in paths.items():
        files = (NATIVE / "core" / "xxh3_simd.c", "-o", folder / f"{path}.o")
        done = run_compiler(CC, *FLAGS, *flags, *extra, f"-DRTK_ISA={path}", "-fPIC", "-c", *files)
        assert done.returncode == 0, done.stderr
    library = load(SOURCE, *flags, *(folder / f"{path}.o" for path in paths))
    library.rtk_xxh3.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t]
    library.rtk_xxh3.restype = ctypes.c_uint64
    return library


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("xxh3"))


def assert_agrees(library, isa):
    for size in [*range(2101), 3072, 3073, 4096, 65535, 65536, 65537, 2**20 + 63]:
        data = DATA[size % 67 :][:size]
        assert library.rtk_xxh3(isa, address(data), size) == xxhash.xxh3_64_intdigest(data), size


@pytest.mark.parametrize("path", PATHS)
def test_hash_agrees_with_xxhash_at_every_length_and_alignment(library, path):
    isa = library[f"isa_{path}"]()
    if isa < 0:
        pytest.skip(f"this processor lacks {path}")
    assert_agrees(library, isa)


def test_plain_c_agrees_too(tmp_path):
    library = build(
        tmp_path, "-U__SSE2__", "-U__ARM_NEON", "-U__SIZEOF_INT128__", paths={"baseline": []}
    )
    assert_agrees(library, library.isa_baseline())


def test_no_bytes_need_no_address(library):
    assert library.rtk_xxh3(library.isa_baseline(), None, 0) == xxhash.xxh3_64_intdigest(b"")
