"""A folder of compiled libraries that only this user can touch, shared between processes.

An entry is a small file, named by its key, that names a library. The library's name is a digest of
the key and of its own bytes, so a damaged or misplaced file is never loaded. Files appear whole, by
renaming, so there are no locks.
"""

import atexit
import contextlib
import functools
import hashlib
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from retick import _log

MOST_BYTES = 256 * 2**20
MOST_FILES = 4096
_ABANDONED_AFTER_S = 24 * 3600


def digest(*parts: str | bytes) -> str:
    whole = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part)
        whole.update(len(data).to_bytes(8, "little") + data)
    return whole.hexdigest()


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def note(self, key: str) -> str | None:
        """Return the digest that was noted under `key`, if any."""
        path = self.folder / key
        try:
            text = path.read_bytes()
        except OSError:
            return None
        _touch(path)
        return text.decode() if len(text) == 64 and text.isalnum() else None

    def put_note(self, key: str, value: str) -> None:
        with self.workshop() as folder:
            (folder / key).write_text(value)
            (folder / key).replace(self.folder / key)

    def library(self, key: str, suffix: str = ".so") -> Path | None:
        """Return the library that was stored under `key`, if it is still as it was."""
        name = self.note(key)
        path = self.folder / f"{name}{suffix}"
        try:
            intact = name is not None and digest(key, path.read_bytes()) == name
        except OSError:
            return None
        _touch(path)
        return path if intact else None

    def put_library(self, key: str, built: Path) -> Path:
        """Move a library from a workshop into the cache, and return where it now is."""
        name = digest(key, built.read_bytes())
        built.chmod(0o700)
        path = built.replace(self.folder / f"{name}{built.suffix}")
        self.put_note(key, name)
        return path

    @contextlib.contextmanager
    def workshop(self) -> Iterator[Path]:
        """Give a folder for work in progress, on the cache's file system."""
        import tempfile

        with tempfile.TemporaryDirectory(prefix="work-", dir=self.folder) as folder:
            yield Path(folder)

    def prune(self) -> None:
        """Drop the files used longest ago, until the rest are within the limits."""
        import shutil

        files = []
        for entry in os.scandir(self.folder):
            with contextlib.suppress(OSError):  # Another process may be pruning too.
                status = entry.stat(follow_symlinks=False)
                if not stat.S_ISDIR(status.st_mode):
                    files.append((status.st_mtime, status.st_size, entry.path))
                elif time.time() - status.st_mtime > _ABANDONED_AFTER_S:
                    shutil.rmtree(entry.path)
        total = 0
        for count, (_, size, path) in enumerate(sorted(files, reverse=True)):
            total += size
            if count >= MOST_FILES or total > MOST_BYTES:
                with contextlib.suppress(OSError):
                    os.unlink(path)


def _touch(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(path)


def open_cache(name: str = "native") -> Cache:
    """Return the user's cache, or one for this process alone if that cannot be trusted."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("RETICK_CACHE_DIR") or Path(home, "retick"), name)
    try:
        _check_holder(Path(os.path.realpath(folder)).parent)
        return Cache(_prepared(folder))
    except OSError as error:
        _warn(str(folder), error.strerror or str(error))
    return Cache(_prepared(_temporary_folder(os.getpid())))


def _check_holder(holder: Path) -> None:
    """Whoever owns a folder can swap what is in it, whatever its mode."""
    # In a user namespace, root's files appear under another number.
    trusted = (os.geteuid(), 0, Path("/").stat().st_uid)
    holder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if holder.stat().st_uid not in trusted:
        raise OSError(f"another user could replace it, as the owner of {holder}")


def _prepared(folder: Path) -> Path:
    folder = Path(os.path.realpath(folder))
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid():
        raise OSError("it belongs to another user")
    if status.st_mode & 0o077:
        raise OSError("other users have access to it")
    for parent in folder.parents:
        if parent.stat().st_mode & (stat.S_IWOTH | stat.S_ISVTX) == stat.S_IWOTH:
            raise OSError(f"any user could replace it, by writing to {parent}")
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        raise OSError("it cannot be written")
    if os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0):
        raise OSError("its file system does not allow running code")
    return folder


@functools.cache
def _warn(folder: str, reason: str) -> None:
    message = (
        f"compiled scripts will not be kept, since {folder} is unusable: {reason}; "
        "remove it, or set RETICK_CACHE_DIR to a folder of your own"
    )
    _log.emit("warn", "native", "cache_unusable", message)


@functools.cache
def _temporary_folder(process: int) -> Path:
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="retick-")

    def remove() -> None:
        if os.getpid() == process:  # A forked child inherits the exit handlers.
            shutil.rmtree(folder, ignore_errors=True)

    atexit.register(remove)
    return Path(folder)
