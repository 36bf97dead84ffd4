"""Building programs: once in a process, and from a cache on disk after that."""

import contextlib
import functools
import os
import warnings
from collections.abc import Sequence
from typing import Any

from retick import RetickError
from retick._floats import pinned
from retick.native._cache import digest, open_cache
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
        return _built(device._handle, source, tuple(options))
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
    # With the headers in the text, every cache's key covers them.
    cl, text = opencl(), with_includes(source)
    with warnings.catch_warnings(), pinned():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        if cl.characterize.has_src_build_cache(handle):
            return _compiled(handle, text, options)
        cache, platform = open_cache("opencl"), handle.platform
        identity = (platform.name, platform.version, handle.name, handle.driver_version)
        key = digest(*identity, *options, os.environ.get("PYOPENCL_BUILD_OPTIONS", ""), text)
        if (kept := cache.library(key, ".bin")) is not None:
            with contextlib.suppress(OSError, cl.Error):
                program = cl.Program(context(handle), [handle], [kept.read_bytes()])
                return program.build(list(options))
        program = _compiled(handle, text, options)
        with contextlib.suppress(OSError, cl.Error), cache.workshop() as folder:
            (folder / "program.bin").write_bytes(program.binaries[0])
            cache.put_library(key, folder / "program.bin")
            cache.prune()
        return program


def _compiled(handle: Any, text: str, options: Sequence[str]) -> Any:
    # False turns off pyopencl's own cache, whose lock outlives a killed process and then fails
    # every later build.
    return opencl().Program(context(handle), text).build(list(options), cache_dir=False)
