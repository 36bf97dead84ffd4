"""Makes a complete log of what a crash or a failure left."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from retick._ffi import ffi, lib
from retick._files import FilePath, Source, path_bytes
from retick_checkpoint import Description
from retick_checkpoint._description import taken


def recover(partial: FilePath, output: FilePath, *, memory_limit: int | None = None) -> Description:
    """Write every complete tick of a cut or damaged log to `output`.

    Returns the description of `partial`, which says where it stopped and why.
    """
    found = ffi.new("rtk_description **")
    source = Source(path=partial, memory_limit=memory_limit)
    source.read(lib.rtk_log_recover, path_bytes(output), found)
    return taken(found[0])


@contextmanager
def playable(log: FilePath, described: Description, memory_limit: int | None) -> Iterator[FilePath]:
    """Give a complete log's own path, or else that of a recovered copy that lasts for the block."""
    if described.complete:
        yield log
        return
    with tempfile.TemporaryDirectory(prefix="retick-") as folder:
        path = os.path.join(folder, "recovered.rtl")
        recover(log, path, memory_limit=memory_limit)
        yield path
