"""Writing a file so that it is whole, or else as it was."""

import contextlib
import os
from collections.abc import Iterable

from retick._errors import RetickError
from retick._files import FilePath, path_bytes


def write_whole(path: FilePath, parts: Iterable[bytes]) -> None:
    """Write a hidden sibling, sync it and rename it. A device or a pipe is written in place."""
    given = os.fsdecode(path_bytes(path))
    try:
        if given.startswith("/dev/std") or (os.path.exists(given) and not os.path.isfile(given)):
            with open(given, "ab") as file:
                file.writelines(parts)
        else:
            _replace(os.path.realpath(given) if os.path.islink(given) else given, parts)
    except OSError as error:
        raise RetickError(
            f"cannot write {given!r}: {error.strerror}; choose another place", code="io_error"
        ) from None


def _replace(path: str, parts: Iterable[bytes]) -> None:
    folder, name = os.path.split(path)
    draft = os.path.join(folder, f".{name[:200]}.{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        with contextlib.suppress(OSError):
            os.remove(draft)
    # Not every system can sync a folder.
    with contextlib.suppress(OSError):
        handle = os.open(folder or os.curdir, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
