"""Building programs: once in a process, and from a cache on disk after that."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

from retick import RetickError
from retick._floats import pinned
from retick.native._cache import open_cache
from retick.native._includes import with_includes
from retick_opencl._devices import Device, opencl

_MOST_LOG_LINES = 12


@functools.cache
def context(handle: Any) -> Any:
    return opencl().Context([handle])


def build(device: Device, source: str, options: Sequence[str], what: str) -> Any:
    """`what` completes "could not build …"."""
    cl = opencl()
    try:
        return _built(device.handle, source, tuple(options))
    except cl.Error as error:
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        log = "\n    ".join(
            ([each for each in lines if "error" in each] or lines)[:_MOST_LOG_LINES]
        )
        raise RetickError(
            f"{device} could not build {what}; update its driver, unset RETICK_OPENCL_OPTIONS if "
            f"that is set, or use the back end 'cpu'. Its compiler said:\n    {log}",
            code="unknown",
        ) from None
    except OSError as error:
        raise RetickError(f"{device} could not build {what}: {error}", code="io_error") from None


@functools.lru_cache(maxsize=256)
def _built(handle: Any, source: str, options: tuple[str, ...]) -> Any:
    # With the headers in the text, every cache's key covers them. pyopencl keeps binaries for the
    # drivers that have no cache of their own.
    program = opencl().Program(context(handle), with_includes(source))
    with warnings.catch_warnings(), pinned():
        warnings.simplefilter("ignore", opencl().CompilerWarning)
        return program.build(list(options), cache_dir=str(open_cache("opencl").folder))
