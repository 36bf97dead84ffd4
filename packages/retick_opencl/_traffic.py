"""What has passed between an engine's host and its device."""

from dataclasses import astuple, dataclass

from retick import Engine
from retick._ffi import ffi, lib


@dataclass(frozen=True)
class Traffic:
    """Counts since the engine came to its device. Subtract two for those of the time between."""

    uploaded_bytes: int
    downloaded_bytes: int
    launches: int
    waits: int

    def __sub__(self, earlier: "Traffic") -> "Traffic":
        return Traffic(*(a - b for a, b in zip(astuple(self), astuple(earlier), strict=True)))


def traffic(engine: Engine) -> Traffic:
    """All zeros for an engine on the processor."""
    counts = ffi.new("rtk_traffic *")
    with engine._core as pointer:
        lib.rtk_engine_get_traffic(pointer, counts)
    return Traffic(counts.uploaded_bytes, counts.downloaded_bytes, counts.launches, counts.waits)
