"""A model's measurements over time, as named columns."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from retick import Engine

# By name: the ticks, and a number or an array for each.
Series: TypeAlias = Mapping[str, tuple[NDArray[np.uint64], NDArray[Any]]]


def measured(engine: Engine) -> Series:
    """What `engine.measure` has kept."""
    series = {}
    for name, (resource, _) in engine._measured.items():
        (_, ticks), *fields = vars(engine.measurements(resource)).items()
        widths = {field.name: field.width for field in engine._program.types[name].fields}
        for field, values in fields:
            for key, lane in lanes(f"{name}.{field}", values, widths[field]):
                series[key] = (ticks, lane)
    return series


def lanes(name: str, values: NDArray[Any], width: int) -> Iterator[tuple[str, NDArray[Any]]]:
    """A field as columns: a vector has one for each axis."""
    if width == 1:
        yield name, values
    else:
        yield from ((f"{name}.{'xyz'[lane]}", values[..., lane]) for lane in range(width))


def continued(earlier: Series, later: Series) -> Series:
    """`earlier`, and the rows of `later` that come after it."""
    series = dict(earlier)
    for name, (ticks, values) in later.items():
        old_ticks, old_values = earlier.get(name, (ticks[:0], values[:0]))
        new = ticks > old_ticks[-1] if len(old_ticks) else slice(None)
        series[name] = (
            np.concatenate([old_ticks, ticks[new]]),
            np.concatenate([old_values, values[new]]),
        )
    return series
