"""The native back end: plans emitted as C, compiled and cached. See docs/backends.md."""

from retick.native._build import Library, Unavailable, build

__all__ = ["Library", "Unavailable", "build"]
