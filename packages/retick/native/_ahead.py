"""A whole program's scripts as one C file, for a host to compile in with its own flags."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from retick._core import text
from retick._ffi import ffi, lib
from retick._program import Program
from retick.native._emit import PREAMBLE, emit
from retick.native._includes import with_includes
from retick.native._typed_header import header, identifier, literal, tables

if TYPE_CHECKING:
    from retick import Engine

HOST_FLAGS = ("-ffp-contract=off", "-fno-math-errno", "-fopenmp-simd")
"""What a host should compile kernels and emitted C with. The last two only make it faster."""


_OPENING = """\
// Written by `retick build --emit-c`. Edit the model instead.
// Compile it as C11 with -O2 and the flags of `retick config --cflags`.
#include "{prefix}.h"
#include <retick/unstable/emitted.h>

#if !defined(__GNUC__) && !defined(__clang__)
#error "build this file with gcc, clang or zig cc"
#elif defined(__clang__)
#pragma clang diagnostic ignored "-Weverything"
#pragma clang fp contract(off)
#else
// gcc 12 fuses operations when it vectorises freely, whatever it is told.
#pragma GCC optimize("fp-contract=off", "no-trapping-math", "no-tree-vectorize")
#ifdef __x86_64__
#pragma GCC target("no-fma")
#endif
{silenced}
#endif
"""

_WARNINGS = """unused-variable unused-but-set-variable unused-label unused-parameter unused-function
unused-value unknown-pragmas maybe-uninitialized type-limits sign-compare shadow conversion
sign-conversion float-conversion float-equal double-promotion pedantic missing-prototypes
missing-field-initializers missing-braces tautological-compare array-bounds attributes"""

_PATHS = r"""
// Each function below is built once for each instruction set, and the engine picks one.
#undef RTK_GROUP_WIDTH
#define RTK_GROUP_WIDTH group_width
#ifdef __x86_64__
#define RTK_AVX2 __attribute__((target("avx2")))
#ifdef __clang__
#define RTK_AVX512 \
    __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl"), min_vector_width(512)))
#else
#define RTK_AVX512 \
    __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,no-fma,prefer-vector-width=512")))
#endif
#define RTK_FOR_PATHS(define, name) \
    define(name, 0, , 1) define(name, 1, RTK_AVX2, 8) define(name, 2, RTK_AVX512, 16)
#define RTK_PATHS(cast, name) {cast name##_0, cast name##_1, cast name##_2}
#else
#define RTK_FOR_PATHS(define, name) define(name, 0, , 1)
#define RTK_PATHS(cast, name) {cast name##_0}
#endif
#define RTK_DEFINE_SYSTEM(name, path, target, width) \
    target static void name##_##path(const rtk_launch *launch, rtk_part *part) \
    { \
        name(launch, part, width); \
    }

// A product that rounds, less its rounded self: alone, in a vector, and in a complex multiply.
RTK_INLINE bool is_exact(void)
{
    static const volatile float factor = 1 + 0x1p-12f, square = 1 + 0x1p-11f, large = 0x1p30f;
    float a[32], b[32], c[32], lanes[32], pairs[32];
    for (int i = 0; i < 32; i++) {
        a[i] = factor, b[i] = factor, c[i] = square;
    }
    RTK_VECTORISE()
    for (int i = 0; i < 32; i++) {
        lanes[i] = a[i] * b[i] - c[i];
    }
    for (int i = 0; i < 32; i += 2) {
        pairs[i] = a[i] * b[i] - a[i + 1] * b[i + 1];
        pairs[i + 1] = a[i] * b[i + 1] + a[i + 1] * b[i];
    }
    const float big = large;
    bool exact = factor * factor - square == 0 && big + factor - big == 0;
    for (int i = 0; i < 32; i++) {
        exact = exact && lanes[i] == 0 && pairs[i] == (i % 2 ? 2 * square : 0);
    }
    return exact;
}
#define RTK_DEFINE_TEST(name, path, target, width) \
    target static bool name##_##path(void) \
    { \
        return name(); \
    }
RTK_FOR_PATHS(RTK_DEFINE_TEST, is_exact)
"""

_CLOSING = """
rtk_status {prefix}_bind(rtk_engine *engine)
{{
    const rtk_emitted_def def = {{
        .size = sizeof def,
        .release = {release},
        .arithmetic = {arithmetic},
        .contract_size = RTK_CONTRACT_SIZE,
        .types = types,
        .type_count = sizeof types / sizeof *types,
        .systems = systems,
        .system_count = sizeof systems / sizeof *systems - 1,
        .is_exact = RTK_PATHS(, is_exact)}};
    return rtk_emitted_bind(engine, &def);
}}

#ifdef RTK_AS_PLUGIN
RTK_PLUGIN_API rtk_status retick_plugin(rtk_engine *engine)
{{
    return {prefix}_bind(engine);
}}
#endif
"""


def c_files(engine: "Engine", name: str) -> dict[str, str]:
    """Return the texts of `<name>.c` and `<name>.h`, by file name. They need only Retick's header.

    `name` starts every C name in them, and is first made a valid one.
    """
    program, prefix = engine._program, identifier(name)
    prefix = f"{prefix}_model" if re.fullmatch(r"rtk(_.*)?|retick", prefix) else prefix
    silenced = "\n".join(f'#pragma GCC diagnostic ignored "-W{w}"' for w in _WARNINGS.split())
    with program.core:
        source = [
            _OPENING.format(prefix=prefix, silenced=silenced),
            with_includes(f'#include "core/contract.h"\n{PREAMBLE}'),
            _PATHS,
            *_systems(program),
            *tables(program, prefix),
            _CLOSING.format(
                prefix=prefix,
                release=literal(text(lib.rtk_version())),
                arithmetic=lib.RTK_ARITHMETIC_VERSION,
            ),
        ]
        return {f"{prefix}.c": "\n".join(source), f"{prefix}.h": header(program, prefix)}


def _digests(program: Program) -> dict[str, int]:
    core, described, digests = program.core, ffi.new("rtk_system_description *"), {}
    for number in range(lib.rtk_system_count(core.pointer)):
        core.check(lib.rtk_system_describe(core.pointer, number, described))
        digests[text(described.name)] = described.digest
    return digests


def _systems(program: Program) -> Iterator[str]:
    digests, entries = _digests(program), []
    for number, (system, plan) in enumerate(program.plans):
        function = f"system_{number}"
        source = emit(plan, function)
        head, body = source.text.removeprefix(PREAMBLE).strip().split(")\n", 1)
        yield f"// {literal(system.name)}\nRTK_INLINE {head}, const int group_width)\n{body}"
        yield f"RTK_FOR_PATHS(RTK_DEFINE_SYSTEM, {function})\n"
        entries.append(
            f"    {{{literal(system.name)}, {digests[system.name]:#x}u, {source.scratch_size}, "
            f"RTK_PATHS((void (*)(void)), {function})}},"
        )
    yield from ["static const rtk_emitted_system systems[] = {", *entries, "    {0}};", ""]
