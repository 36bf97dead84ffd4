"""Tests a device's arithmetic against the processor's, since its capability bits can mislead."""

import contextlib
import enum
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick import RetickError
from retick._floats import pinned
from retick.native._cache import digest, open_cache
from retick.native._includes import with_includes
from retick_opencl import _programs
from retick_opencl._devices import Device, build_options, opencl, shortcoming

_Array = NDArray[Any]

_COUNT = 4096
_FALLBACKS = {
    "contraction": "-DRTK_GUARD_PRODUCTS",
    "divide": "-DRTK_SOFT_DIVIDE",
    "square root": "-DRTK_SOFT_ROOT",
}


class Exactness(enum.StrEnum):
    EXACT = "exact"
    WITH_FALLBACKS = "exact with fallbacks"
    INTEGERS_ONLY = "exact for integers and fixed point only"


@dataclass(frozen=True)
class Verdict:
    """What a device's self-test found."""

    exactness: Exactness
    fallbacks: tuple[str, ...]
    """The checks that pass only with our replacement for the device's own operation."""
    failures: tuple[str, ...]
    """The checks that f32 fails even so."""
    f64: str
    """Whether f64 is "exact", "inexact" or "absent"."""

    def _options(self) -> tuple[str, ...]:
        return tuple(_FALLBACKS[check] for check in self.fallbacks)


def _truncated(a: _Array, dtype: type[np.int32 | np.uint64]) -> _Array:
    limits = np.iinfo(dtype)
    held = np.clip(np.nan_to_num(a.astype(np.float64)), limits.min, 2.0**65)
    return np.array([min(int(each), limits.max) for each in held], dtype)


# A check's name, which operands it gets, its C, and its NumPy, which rounds after each operation.
# `n` is an integer of random length, and each result is packed.
_CASES: list[tuple[str, str, str, Callable[[_Array, _Array, _Array, _Array], _Array]]] = [
    ("contraction", "plain", "add_T(rtk_mul_T(a, b), c)", lambda a, b, c, n: a * b + c),
    ("contraction", "plain", "sub_T(b, rtk_mul_T(a, c))", lambda a, b, c, n: b - a * c),
    ("order of sums", "plain", "sub_T(rtk_add_T(a, b), a)", lambda a, b, c, n: a + b - a),
    ("divide", "wide", "div_T(a, b)", lambda a, b, c, n: a / b),
    ("divide", "plain", "div_T(a, 3)", lambda a, b, c, n: a / 3),
    ("divide", "plain", "div_T(1, rtk_sqrt_T(c * c))", lambda a, b, c, n: 1 / np.sqrt(c * c)),
    ("square root", "wide", "sqrt_T(rtk_abs_T(a))", lambda a, b, c, n: np.sqrt(abs(a))),
    ("subnormals", "tiny", "mul_T(a, b)", lambda a, b, c, n: a * b),
    ("subnormals", "tiny", "add_T(a, c)", lambda a, b, c, n: a + c),
    ("subnormals", "tiny", "min_T(a, c)", lambda a, b, c, n: np.where(c < a, c, a)),
    ("subnormals", "tiny", "div_T(a, b)", lambda a, b, c, n: a / b),
    ("subnormals", "tiny", "sqrt_T(a)", lambda a, b, c, n: np.sqrt(a)),
    ("NaN", "special", "add_T(rtk_mul_T(a, 0), 0)", lambda a, b, c, n: a * 0 + 0),
    ("NaN", "special", "sub_T(a, b)", lambda a, b, c, n: a - b),
    ("NaN", "special", "div_T(a, b)", lambda a, b, c, n: a / b),
    ("NaN", "special", "sqrt_T(a)", lambda a, b, c, n: np.sqrt(a)),
    ("NaN", "special", "max_T(a, b)", lambda a, b, c, n: np.where(b > a, b, a)),
    ("conversions", "plain", "T_from_i64(n)", lambda a, b, c, n: n.astype(a.dtype)),
    ("conversions", "plain", "T_from_u64(n)", lambda a, b, c, n: n.astype("u8").astype(a.dtype)),
    ("conversions", "plain", "T_from_u32(n)", lambda a, b, c, n: n.astype("u4").astype(a.dtype)),
    ("conversions", "wide", "i32_from_T(a)", lambda a, b, c, n: _truncated(a, np.int32)),
    ("conversions", "wide", "u64_from_T(a)", lambda a, b, c, n: _truncated(a, np.uint64)),
    ("integers", "plain", "floordiv_i64(n, n >> 20 | 1)", lambda a, b, c, n: n // (n >> 20 | 1)),
    ("integers", "plain", "mul_i64(n, n)", lambda a, b, c, n: n * n),
]  # fmt: skip
_OPERANDS = ("plain", "wide", "tiny", "special")


def _kernel(type: str) -> str:
    lines = []
    for number, (_, operands, text, _) in enumerate(_CASES):
        first = _OPERANDS.index(operands) * 3 * _COUNT
        loads = ", ".join(f"{name} = in[{first + k * _COUNT} + i]" for k, name in enumerate("abc"))
        name = text.partition("(")[0]
        result = name.partition("_from_")[0] if "_from_" in name else name.rpartition("_")[2]
        store = f"out[{number * _COUNT} + i] = rtk_pack_{result}(rtk_{text});"
        lines.append(f"{{ const rtk_T {loads}; {store} }}")
    head = "__global const rtk_T *in, __global const long *whole, __global ulong *out"
    body = "\n".join(["const size_t i = get_global_id(0);", "const long n = whole[i];", *lines])
    kernel = f"__kernel void test_T({head})\n{{\n{body}\n}}\n"
    return kernel.replace("_T", f"_{type}")


_SOURCE = f'#include "ops/ops.h"\n{_kernel("f32")}#if RTK_HAS_F64\n{_kernel("f64")}#endif\n'


def _operands(dtype: type[np.float32 | np.float64]) -> tuple[_Array, _Array]:
    """The reals by kind of operand and then by name, and the integers."""
    generator, limits = np.random.Generator(np.random.PCG64(1)), np.finfo(dtype)
    shape = (3, _COUNT)
    digits = generator.uniform(1, 2, shape) * generator.choice([-1, 1], shape)
    plain = digits * 2.0 ** generator.integers(-4, 5, shape)
    wide = digits * 2.0 ** generator.integers(-40, 70, shape)
    # Quotients and roots that lie all but halfway between two floats.
    near = (abs(digits[2]).astype(dtype) + np.longdouble(limits.eps) / 2)[: _COUNT // 4]
    wide[0, : len(near)] = near * wide[1, : len(near)].astype(dtype)
    wide[0, -len(near) :] = near * near
    tiny = plain * np.array([[float(limits.tiny) / 8], [1], [float(limits.tiny) / 8]])
    awkward = [0.0, -0.0, 1, -3, np.nan, np.inf, -np.inf, 2.0**100]
    special = generator.choice(awkward, shape)
    whole = generator.integers(-(2**63), 2**63, _COUNT) >> generator.integers(0, 63, _COUNT)
    return np.stack([plain, wide, tiny, special]).astype(dtype), whole


def _packed(values: _Array) -> _Array:
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), np.nan, values).astype(values.dtype)
    return values.view(f"u{values.itemsize}").astype(np.uint64)


def _failures(device: Device, options: Sequence[str]) -> dict[str, list[str]]:
    """The checks that fail, for each type that the device has."""
    cl, context = opencl(), _programs.context(device._handle)
    program = _programs.build(device, _SOURCE, options, "its self-test")
    queue, failed = cl.CommandQueue(context), {}
    kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
    for name, dtype in (("f32", np.float32), ("f64", np.float64)):
        if (kernel := kernels.get(f"test_{name}")) is None:
            continue
        with pinned(), np.errstate(all="ignore"):
            reals, whole = _operands(dtype)
            expected = [
                _packed(compute(*reals[_OPERANDS.index(operands)], whole))  # type: ignore[call-arg]
                for _, operands, _, compute in _CASES
            ]
        results = np.zeros((len(_CASES), _COUNT), np.uint64)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        buffers = [cl.Buffer(context, flags, hostbuf=each) for each in (reals, whole, results)]
        kernel(queue, (_COUNT,), None, *buffers).wait()
        cl.enqueue_copy(queue, results, buffers[2])
        outcomes = zip(_CASES, results, expected, strict=True)
        failed[name] = list({case[0]: None for case, got, due in outcomes if (got != due).any()})
    return failed


def _judge(device: Device, options: Sequence[str]) -> Verdict:
    failed = _failures(device, options)
    if "integers" in failed["f32"]:
        raise RetickError(f"{device} gets integer arithmetic wrong; update its driver")
    unfused = {"contraction"} & set(failed.get("f64", ()))
    fallbacks = tuple(check for check in _FALLBACKS if check in {*failed["f32"], *unfused})
    if fallbacks:
        failed = _failures(device, [*options, *(_FALLBACKS[check] for check in fallbacks)])
    f64 = "absent" if "f64" not in failed else "inexact" if failed["f64"] else "exact"
    if failed["f32"]:
        return Verdict(Exactness.INTEGERS_ONLY, fallbacks, tuple(failed["f32"]), f64)
    return Verdict(Exactness.WITH_FALLBACKS if fallbacks else Exactness.EXACT, fallbacks, (), f64)


_verdicts: dict[tuple[object, ...], Verdict] = {}


def self_test(device: Device, *, again: bool = False) -> Verdict:
    """Test a device. The result is kept until its driver, its options or Retick change."""
    if reason := shortcoming(device):
        raise RetickError(f"{device} cannot be used: {reason}; choose another device")
    options = build_options(device)
    if again or (device._handle, options) not in _verdicts:
        _verdicts[device._handle, options] = _recall_or_judge(device, options, again)
    return _verdicts[device._handle, options]


def _recall_or_judge(device: Device, options: Sequence[str], again: bool) -> Verdict:
    identity = (device.platform, device._handle.platform.version, device.name, device.driver)
    key = digest(*identity, *options, with_includes(_SOURCE), Path(__file__).read_bytes())
    cache = open_cache("opencl")
    if not again:
        with contextlib.suppress(OSError, ValueError, TypeError):
            exactness, fallbacks, failures, f64 = json.loads((cache.folder / key).read_bytes())
            if _FALLBACKS.keys() >= set(fallbacks):
                return Verdict(Exactness(exactness), tuple(fallbacks), tuple(failures), f64)
    try:
        verdict = _judge(device, options)
    except opencl().Error as error:
        raise RetickError(
            f"{device} could not run its self-test ({error}); update its driver", code="unknown"
        ) from None
    with contextlib.suppress(OSError):
        cache.put_note(key, json.dumps(list(vars(verdict).values())))
    return verdict
