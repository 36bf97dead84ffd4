"""Arithmetic that compilers are known to get wrong, in both of the forms that the emitter uses."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retick._floats import pinned
from retick.native._compilers import Rejected
from retick.native._emit import PREAMBLE

_Array = NDArray[Any]

# What a failure means, then the C and the NumPy. NumPy rounds after each operation.
_CASES: list[tuple[str, str, Callable[[_Array, _Array, _Array, _Array], _Array]]] = [
    ("fuses a multiply and an add", "a * b + c", lambda a, b, c, d: a * b + c),
    ("fuses a multiply and an add", "a * c - b * d", lambda a, b, c, d: a * c - b * d),
    ("reorders a sum", "a + b - a", lambda a, b, c, d: a + b - a),
    ("divides inexactly", "a / 3 / b", lambda a, b, c, d: a / 3 / b),
    ("takes inexact square roots", "sqrt(a)", lambda a, b, c, d: np.sqrt(a)),
    ("mishandles signed zeros or NaN", "a * 0 + 0", lambda a, b, c, d: a * 0 + 0),
    ("mishandles signed zeros or NaN", "a < b ? a : b", lambda a, b, c, d: np.where(a < b, a, b)),
    ("flushes subnormal numbers", "a * 0x1p-120f", lambda a, b, c, d: a * 2.0**-120),
]

_FUNCTION = """
#define sqrt rtk_sqrt_T
#define RTK_CASES(out) \\
    const rtk_T a = in[i], b = in[n + i], c = in[2 * n + i], d = in[3 * n + i]; \\
STORES
void rtk_selftest_T(size_t n, const rtk_T *restrict in, rtk_T *restrict rows,
                    rtk_T *restrict lanes, rtk_T *restrict pairs)
{
    for (size_t i = 0; i < n; i++) { RTK_CASES(rows) }
    RTK_VECTORISE()
    for (size_t i = 0; i < n; i++) { RTK_CASES(lanes) }
    for (size_t i = 0; i < n; i += 2) {
        const rtk_T a = in[i], b = in[i + 1], c = in[n + i], d = in[n + i + 1];
        pairs[i] = a * c - b * d;
        pairs[i + 1] = a * d + b * c;
    }
}
#undef RTK_CASES
#undef sqrt
""".replace(
    "STORES",
    "".join(
        f"    out[{number} * n + i] = rtk_canonical_T({text}); \\\n"
        for number, (_, text, _) in enumerate(_CASES)
    ),
)

SOURCE = PREAMBLE + _FUNCTION.replace("_T", "_f32") + _FUNCTION.replace("_T", "_f64")


def check(library: ctypes.CDLL) -> None:
    """Run a library built from SOURCE, and raise Rejected if any bit is wrong."""
    with pinned(), np.errstate(all="ignore"):
        for name, dtype in (("f32", np.float32), ("f64", np.float64)):
            _check_type(library[f"rtk_selftest_{name}"], _operands(dtype))


def _operands(dtype: type[np.float32 | np.float64]) -> _Array:
    """Return every pair of some awkward numbers, and then numbers that use all their digits."""
    limits = np.finfo(dtype)
    awkward = np.array([0.0, -0.0, 1, -3, np.nan, np.inf, limits.max, limits.tiny / 3], dtype)
    pairs = np.stack([np.repeat(awkward, len(awkward)), np.tile(awkward, len(awkward))] * 2)
    turns = np.arange(1, 4 * 190 + 1).reshape(4, -1) ** 2 * 0.6180339887498949 % 1
    ordinary = (turns - 0.4) * np.array([[0.01], [70], [1], [0.0003]])
    return np.concatenate([pairs, ordinary.astype(dtype)], axis=1)


def _check_type(function: Callable[..., object], operands: _Array) -> None:
    count = operands.shape[1]
    rows, lanes = np.zeros((2, len(_CASES), count), operands.dtype)
    pairs = np.zeros(count, operands.dtype)
    arrays = (operands, rows, lanes, pairs)
    function(ctypes.c_size_t(count), *(ctypes.c_void_p(array.ctypes.data) for array in arrays))
    for (fault, _, compute), by_row, by_lane in zip(_CASES, rows, lanes, strict=True):
        if not _canonical(compute(*operands)) == by_row.tobytes() == by_lane.tobytes():
            raise Rejected(f"it {fault}")
    (a, b), (c, d) = operands[:2].reshape(2, -1, 2).transpose(0, 2, 1)
    if _canonical(pairs) != _canonical(np.column_stack([a * c - b * d, a * d + b * c])):
        raise Rejected("it fuses the operations of a complex multiply")


def _canonical(values: _Array) -> bytes:
    return np.where(np.isnan(values), np.nan, values).astype(values.dtype).tobytes()
