"""The native back end: plans emitted as C, compiled and cached. See docs/backends.md."""

from retick.native._ahead import HOST_FLAGS, c_files
from retick.native._build import Library, Unavailable, build

__all__ = ["HOST_FLAGS", "Library", "Unavailable", "build", "c_files"]
