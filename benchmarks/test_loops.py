"""Two loops over f32 columns, against the same in hand-written C and in NumPy.

*Movers* is position += velocity. *Steer* has 30 flops, two comparisons and selects, a square root,
a divide and a linear congruential draw. The C loops are built with `-O3` for the engine's
instruction set, and skip one thing that Retick does: storing each NaN in its canonical form. NumPy
works in place, on slices that fit the cache.
"""

import ctypes

import numpy as np
import pytest

from benchmarks import workloads

SIZES = pytest.mark.parametrize(("label", "count"), [("10k", 10_000), ("1M", 1_000_000)])


def c_loop(function, ticks, columns, *more):
    pointers = (ctypes.c_void_p * len(columns))(*(column.ctypes.data for column in columns))
    sizes = ctypes.c_size_t(ticks), ctypes.c_size_t(len(columns[0]))
    return lambda: function(*sizes, pointers, *map(ctypes.c_float, more))


def assert_same_bits(first, *others):
    for other in others:
        for ours, theirs in zip(first, other, strict=True):
            np.testing.assert_array_equal(ours.view(np.uint32), theirs.view(np.uint32))


@SIZES
def test_movers(label, count, isa, c_peer, side_by_side, ratios):
    ticks = 20_000_000 // count
    in_c, in_numpy = workloads.starting_columns(count), workloads.starting_columns(count)
    with workloads.build(workloads.movers, in_c, backend="interp", threads=1, isa=isa) as engine:
        contenders = {
            "interp": lambda: engine.step(ticks),
            "C": c_loop(c_peer("loops.c").run_movers, ticks, in_c),
            "NumPy": lambda: workloads.numpy_movers(ticks, in_numpy),
        }
        times = side_by_side(contenders, ticks=ticks, rounds=41)
        assert_same_bits(workloads.columns_of(engine), in_c, in_numpy)
    ratios.add(f"movers {label}: interp / C", times["interp"], times["C"], at_most=1.5)
    ratios.add(f"movers {label}: NumPy / interp", times["NumPy"], times["interp"])


@SIZES
def test_steer(label, count, isa, c_peer, side_by_side, ratios):
    ticks = max(2_000_000 // count, 8)
    in_c, in_numpy = workloads.starting_columns(count), workloads.starting_columns(count)
    with (
        workloads.build(workloads.steer, in_c, backend="interp", threads=1, isa=isa) as interp,
        workloads.build(workloads.steer, in_c, backend="native", threads=1, isa=isa) as native,
    ):
        contenders = {
            "interp": lambda: interp.step(ticks),
            "native": lambda: native.step(ticks),
            "C": c_loop(c_peer("loops.c").run_steer, ticks, in_c, *workloads.GOAL),
            "NumPy": lambda: workloads.numpy_steer(ticks, in_numpy),
        }
        times = side_by_side(contenders, ticks=ticks, rounds=31)
        assert_same_bits(*map(workloads.columns_of, (interp, native)), in_c, in_numpy)
    ratios.add(f"steer {label}: interp / C", times["interp"], times["C"], at_most=5)
    ratios.add(f"steer {label}: NumPy / interp", times["NumPy"], times["interp"], at_least=3)
    ratios.add(f"steer {label}: native / C", times["native"], times["C"], at_most=1.3)
