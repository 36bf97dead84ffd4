"""The parts of a colony's chemistry, as the words of retick/unstable/chemistry.h."""

import enum
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from retick._core import text
from retick._ffi import ffi, lib
from retick_colony._errors import ColonyValueError

Words: TypeAlias = NDArray[np.uint32]
Reals: TypeAlias = NDArray[np.float32]

EMPTY: Words = np.zeros(0, np.uint32)


class Part(enum.IntEnum):
    """The numbers of rtk_chemistry_part."""

    SPECIES_RATES = 0
    COUPLED_RATES = 1
    GRID = 2
    OBSTACLES = 3
    REACTION = 4
    FACES = 5
    LEVELS = 6
    HISTORY = 7


def words_of(reals: ArrayLike) -> Words:
    return np.ascontiguousarray(reals, np.float32).reshape(-1).view(np.uint32)


def pack(parts: Mapping[Part, NDArray[Any]]) -> bytes:
    """The size of each part, and then those that are given."""
    sizes = [len(parts[part]) if part in parts else lib.RTK_PART_KEPT for part in Part]
    return b"".join(
        [np.array(sizes, np.uint32).data, *(parts[part].data for part in sorted(parts))]
    )


def check(
    parts: Mapping[Part, NDArray[Any]], error: type[ColonyValueError] = ColonyValueError
) -> None:
    """Have the core check some parts. Its message begins with the JSON path of what is wrong."""
    packed, message = pack(parts), ffi.new("char[]", lib.RTK_MESSAGE_SIZE)
    if lib.rtk_chemistry_check(ffi.from_buffer(packed), len(packed), message) != lib.RTK_OK:
        raise error(text(message))
