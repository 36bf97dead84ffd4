"""Keeps a host's floating-point settings out of the values that it gives to a world."""

import contextlib
from collections.abc import Iterator

from retick._ffi import lib


@contextlib.contextmanager
def pinned() -> Iterator[None]:
    """Round to nearest and keep subnormals on this thread, until the block ends."""
    saved = lib.rtk_floats_pin()
    try:
        yield
    finally:
        lib.rtk_floats_restore(saved)
