"""Makes a complete log of what a crash or a failure left."""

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
