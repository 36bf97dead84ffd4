"""The same bits from every compiler and set of flags, and a refusal where they cannot be had."""

import hashlib

import pytest

from tests.ops.harness import (
    CC,
    FLAGS,
    NATIVE,
    TABLE,
    X86,
    Build,
    assert_same,
    bits,
    load,
    loop_source,
    operands,
    reference,
    run_compiler,
)

HEADER = '#include "ops/total.h"\n'
NATIVE_CPU = ["-march=native"] if X86 else []
UBSAN = ["-O1", "-fsanitize=undefined,float-cast-overflow"]
BUILDS = {
    "optimised": (CC, "-O3"),
    "gcc-native": ("gcc", "-O3", *NATIVE_CPU),
    "clang-native": ("clang", "-O3", *NATIVE_CPU),
    "no-f64": (CC, "-O1", "-DRTK_NO_F64", "-Ddouble=void", "-U__SIZEOF_INT128__"),
    "ubsan": ("gcc", *UBSAN),
}

# Stored runs depend on these bits: a change here is a new version of the arithmetic.
GOLDEN = {
    "sqrt_f32": "8dc813c5a36d669e",
    "sqrt_fx": "45360ca47dd374b8",
    "sin_f32": "7e819ccd73050ccd",
    "sin_fx": "5f1f3ceb5dbb5eba",
    "cos_f32": "0694bf454ebce6bd",
    "cos_fx": "8279825b303a1022",
    "tan_f32": "9435095fae14caad",
    "tan_fx": "c83906696b4f7a47",
    "atan2_f32": "ad007c3ea8ecc5ed",
    "atan2_fx": "9787e9ec9114a08b",
    "exp_f32": "f854d948c143056e",
    "exp_fx": "d4cdc8cedf2d0658",
    "log_f32": "61cab589190c1599",
    "log_fx": "62db57ed1b8e978c",
    "pow_f32": "13470a80e0f2dd88",
    "pow_fx": "fcc095b35a7a38d1",
    "normal_f32": "909b708e2855ab0d",
    "normal_fx": "fab8dc1fa93b20c8",
}


def digest(build, name):
    return hashlib.sha256(bits(build(name, *operands(name, 10_000))).tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("name", GOLDEN)
def test_function_gives_its_golden_hash(name):
    assert digest(reference(), name) == GOLDEN[name]


@pytest.mark.parametrize("label", BUILDS)
def test_build_gives_the_bits_of_the_unoptimised_one(label, capfd):
    build = Build(*BUILDS[label])
    for name in build.names:
        columns = operands(name, 10_000)
        assert_same(name, build(name, *columns), reference()(name, *columns), columns)
    assert "runtime error" not in capfd.readouterr().err


def test_the_sanitiser_reports_a_planted_overflow(capfd):
    load("int next(int a) { return a + 1; }", *UBSAN, compiler="gcc").next(2**31 - 1)
    assert "runtime error" in capfd.readouterr().err


def test_the_golden_hash_notices_contraction():
    flags = ("-O2", *NATIVE_CPU, "-ffp-contract=fast")
    if "__FP_FAST_FMAF" not in run_compiler("gcc", *flags, "-dM", "-E", "-").stdout:
        pytest.skip("this processor has no fused multiply-add")
    assert digest(Build("gcc", *flags, names=["sin_f32"]), "sin_f32") != GOLDEN["sin_f32"]


@pytest.mark.parametrize(
    ("compiler", "flags", "message"),
    [
        (CC, "-ffast-math", "IEEE arithmetic"),
        (CC, "-ffinite-math-only", "IEEE arithmetic"),
        ("gcc", "-funsafe-math-optimizations", "IEEE arithmetic"),
        ("clang", "--target=i386-linux-gnu -mno-sse", "x87"),
        ("clang", "--target=armv7a-linux-gnueabihf -mfpu=neon", "32-bit NEON"),
    ],
)
def test_unsafe_arithmetic_is_refused(compiler, flags, message):
    arguments = (*FLAGS, *flags.split(), "-ffreestanding", "-fsyntax-only", "-xc", "-")
    done = run_compiler(compiler, *arguments, source=HEADER)
    assert done.returncode != 0
    assert message in done.stderr


@pytest.mark.parametrize("f64", ["+cl_khr_fp64", "-cl_khr_fp64"])
def test_the_headers_are_opencl_c(f64):
    language = ("-xcl", "-cl-std=CL1.2", "--target=spir64", "-Xclang", f"-cl-ext={f64}")
    arguments = (*language, "-Wall", "-Werror", f"-I{NATIVE}", "-fsyntax-only", "-")
    names = [name for name, types in TABLE.items() if f64[0] == "+" or "f64" not in types]
    done = run_compiler("clang", *arguments, source=HEADER + "".join(map(loop_source, names)))
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(not X86, reason="reads x86 assembly")
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_loops_over_common_operations_vectorise(compiler):
    verbs = ("add", "mul", "div", "sqrt", "min", "lt", "floor", "round", "uniform", "i32_from")
    names = [f"{verb}_{kind}" for verb in verbs for kind in ("f32", "fx")]
    names += [f"{verb}_f32" for verb in ("sin", "cos", "exp", "log", "pow", "mod_near")]
    names += ["random_bits", "fx_from_f32", "offset_f32", "canonical_f32"]
    source = HEADER + "".join(map(loop_source, names))
    done = run_compiler(compiler, *FLAGS, "-O3", "-mavx2", "-S", "-o-", "-xc", "-", source=source)
    for name in names:
        assert "%ymm" in done.stdout.split(f"loop_{name}:")[1].split(".cfi_endproc")[0], name
