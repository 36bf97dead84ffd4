"""What does not fit the usual path: many columns, large local arrays, f64, and a bad deposit."""

import itertools
from typing import Annotated

import numpy as np
import pytest

import retick as rt
from tests.opencl.models import DEVICES, hashes
from tests.oracle.checker import load

FIELDS = [f"f{number}" for number in range(110)]
PRIMES = (2, 3, 5, 7, 11)

WIDE = f"""
import retick as rt

@rt.component
class Wide:
    {"; ".join(f"{name}: rt.i32 = {number}" for number, name in enumerate(FIELDS))}

@rt.system
def shift(wide: rt.Mut[Wide], me: rt.Entity, others: rt.Lookup[Wide]) -> None:
    {"; ".join(f"wide.{a} += wide.{b}" for a, b in itertools.pairwise(FIELDS))}
    wide.f109 += others[me].f3
"""


def test_a_system_with_more_columns_than_a_launch_holds():
    names, found = load(WIDE), []
    for backend in ("interp", DEVICES[0]):
        with rt.Engine(backend=backend) as engine:
            engine.world.add_system(names["shift"])
            engine.world.spawn(70, names["Wide"](f0=np.arange(70)))
            found.append(hashes(engine, 3))
    assert found[0] == found[1]


@rt.component
class Grain:
    weight: rt.f64
    bin: rt.i32


@rt.resource
class Heap:
    bins: Annotated[rt.Array[rt.f64], 3] = rt.Array([0, 0, 0])


@rt.resource
class Scale:
    weight: rt.f64 = 0.0


@rt.system
def pour(grain: rt.Mut[Grain], heap: rt.Grid[Heap], scale: rt.Total[Scale], tick: rt.Tick) -> None:
    sieve = [0] * 600
    for i in range(600):
        sieve[i] = i * PRIMES[(i + grain.bin) % 5]
    grain.weight = grain.weight / 3 + rt.f64(sieve[rt.i32(grain.weight) % 600])
    heap.deposit(rt.vec2(0.0, 0.0), "bins", grain.bin + rt.i32(tick.index // 3), grain.weight)
    scale.add(weight=grain.weight)


def test_large_arrays_f64_and_a_deposit_out_of_range():
    found = []
    for backend in ("interp", *DEVICES):
        with rt.Engine(backend=backend) as engine:
            engine.world.add_grid(Heap, shape=(1, 1))
            engine.world.add_system(pour)
            rows = np.arange(5000)
            engine.world.spawn(len(rows), rt.columns(Grain, weight=rows * 0.1, bin=rows % 3))
            before = hashes(engine, 3)
            with pytest.raises(rt.RetickError, match="index 3 is out of range") as error:
                engine.step()
            found.append((before, str(error.value)))
    assert found[0] == found[1] == found[2]
