import importlib.util
import platform
import shutil
import subprocess
import sys

import numpy as np
import pytest

import retick as rt
from retick import native
from retick.native import _compilers
from tests.native.counter import count

X86 = platform.machine() == "x86_64"
needs_avx512 = pytest.mark.skipif("avx512" not in rt.instruction_sets(), reason="needs AVX-512")
needs_fma = pytest.mark.skipif("avx2" not in rt.instruction_sets(), reason="needs x86 with FMA")


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_a_sound_compiler_passes_with_its_fastest_flags(use_compiler, name):
    compiler = use_compiler(name)
    for isa in rt.instruction_sets():
        assert count(isa=isa) == (5, "native")
    assert len(compiler.runs) == 2 * len(rt.instruction_sets())


@needs_fma
@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_a_fusing_compiler_is_caught(use_compiler, name):
    use_compiler(name, last="-mavx2 -mfma -ffp-contract=fast")
    with pytest.raises(native.Unavailable, match="fuses a multiply and an add"):
        count()


@needs_fma
def test_the_complex_multiply_that_gcc_12_fuses_is_caught(use_compiler):
    use_compiler("gcc", last="-mavx2 -mfma -O3 -ftree-vectorize")
    if subprocess.check_output(["gcc", "-dumpversion"]).split(b".")[0].strip() != b"12":
        pytest.skip("needs gcc 12")
    with pytest.raises(native.Unavailable, match="complex multiply"):
        count()


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ("-ffinite-math-only -U__FINITE_MATH_ONLY__", "NaN|fuses"),
        ("-freciprocal-math -U__RECIPROCAL_MATH__", "divides inexactly"),
        ("-fno-signed-zeros -U__NO_SIGNED_ZEROS__", "signed zeros"),
    ],
)
def test_a_compiler_that_cuts_corners_is_caught(use_compiler, options, fault):
    use_compiler("gcc", last=options)
    with pytest.raises(native.Unavailable, match=fault):
        count()


@needs_avx512
def test_flags_that_fail_give_way_to_safer_ones_and_the_choice_is_kept(use_compiler):
    compiler = use_compiler("gcc", last="-ffp-contract=fast")  # harmless until AVX-512 brings FMA
    assert count(isa="avx512") == (5, "native")
    assert ["-mavx512f" in run for run in compiler.runs] == [True, False, False]
    assert count(3.0, isa="avx512") == (10, "native")
    assert len(compiler.runs) == 4


@pytest.mark.skipif(not X86, reason="sets x86's control register")
def test_loading_a_library_leaves_subnormals_alone(use_compiler, tmp_path):
    loaded = tmp_path / "loaded"
    (tmp_path / "start.c").write_text(
        f"""
        #include <stdio.h>
        __attribute__((constructor)) static void start(void)
        {{
            __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
            fclose(fopen("{loaded}", "w"));
        }}
        """
    )
    use_compiler(last=tmp_path / "start.c")
    assert count() == (5, "native")
    assert loaded.exists()
    assert (np.array([1], np.uint32).view(np.float32) * 2).view(np.uint32) == 2


def test_a_broken_cc_gives_way_to_the_next_compiler(cache, monkeypatch):
    monkeypatch.delenv("RETICK_CC", raising=False)
    monkeypatch.setenv("CC", "false")
    assert count() == (5, "native")


def test_the_ziglang_extra_is_the_last_resort(cache, monkeypatch, tmp_path):
    if not importlib.util.find_spec("ziglang"):
        pytest.skip("the extra `native` is not installed")
    for name in ("RETICK_CC", "CC"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert count() == (5, "native")


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("/no/such/compiler", "cannot be run"),
        ("false", "exited with status 1"),
        ("true", "wrote no library"),
        ("'unclosed", "cannot be run"),
    ],
)
def test_native_without_a_compiler_says_why_and_what_to_do(cache, monkeypatch, command, reason):
    monkeypatch.setenv("RETICK_CC", command)
    with pytest.raises(rt.RetickError, match=f"no C compiler works .*{reason}.*install gcc"):
        count()


def test_a_compiler_that_hangs_is_given_up(cache, monkeypatch):
    monkeypatch.setenv("RETICK_CC", f"{shutil.which('sh')} -c 'exec sleep 30'")
    monkeypatch.setattr(_compilers, "_TIME_LIMIT_S", 0.05)
    with pytest.raises(native.Unavailable, match="did not finish"):
        count()


def test_auto_without_a_compiler_says_so_once_and_interprets(cache, monkeypatch, tmp_path, request):
    script = tmp_path / "twice.py"
    script.write_text(
        "from tests.native.counter import count\n"
        "from retick import _log\n"
        "print(*count(2.0, backend='auto'))\n"
        "_log.flush()\n"
        "print(*count(3.0, backend='auto'))\n"
    )
    monkeypatch.setenv("RETICK_CC", "/no/such/compiler")
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert result.stdout == "5.0 interp\n10.0 interp\n"
    [warning] = result.stderr.splitlines()
    assert "native/unavailable" in warning
    assert "/no/such/compiler" in warning
