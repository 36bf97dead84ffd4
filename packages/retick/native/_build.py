"""From plans to loaded code: choose a compiler that passes the self-test, compile, and cache.

Here and in the modules below, what only compiling needs is imported late, for a quick cached start.
"""

import contextlib
import ctypes
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from retick import _log
from retick._errors import RetickError
from retick._extras import install_command
from retick._floats import pinned
from retick.native._cache import Cache, digest, open_cache
from retick.native._compilers import PATHS, Compiler, Rejected, candidates
from retick.native._emit import PREAMBLE, emit
from retick.script._plan import Plan

_ENTRY = "rtk_emitted"
_MOST_JOBS = 8

# By list of candidates, why none worked. Kept off the disk, since the cause may be passing.
_refusals: dict[str, str] = {}


class Unavailable(RetickError):
    """No C compiler can be trusted to build the plans."""


@dataclass(frozen=True)
class Library:
    """Compiled plans. They stay loaded until the process ends."""

    entries: tuple[tuple[int, int], ...]
    """For each plan, its function's address and the bytes of scratch that it needs."""


def build(plans: Sequence[Plan], *, isa: str) -> Library:
    """Compile verified plans for a path that this processor has: baseline, avx2 or avx512."""
    if isa not in PATHS:
        raise RetickError(f"isa={isa!r} is not a path; choose from {', '.join(PATHS)}")
    try:
        cache = open_cache()
        compiler = _choose(cache, candidates(isa))
        sources = [emit(plan, _ENTRY) for plan in plans]
        try:
            libraries = _load(cache, compiler, [source.text for source in sources])
        except Rejected as reason:
            command = shlex.join(compiler.command)
            raise Unavailable(f"{command} could not build the scripts: {reason}") from None
    except OSError as error:
        raise Unavailable(
            f"there is nowhere to compile scripts: {error}; "
            "set RETICK_CACHE_DIR to a folder of your own that has room",
            code="io_error",
        ) from None
    addresses = [ctypes.addressof(ctypes.c_char.in_dll(each, _ENTRY)) for each in libraries]
    return Library(tuple(zip(addresses, (source.scratch_size for source in sources), strict=True)))


def _choose(cache: Cache, compilers: Sequence[Compiler]) -> Compiler:
    selftest = Path(__file__).with_name("_selftest.py").read_bytes()
    key = digest("choice", selftest, PREAMBLE, *(compiler.identity for compiler in compilers))
    noted = cache.note(key)
    for compiler in compilers:
        if compiler.identity == noted:
            return compiler
    if key in _refusals:
        raise Unavailable(_refusals[key])
    from retick.native import _selftest

    reasons: dict[str, str] = {}
    for compiler in compilers:
        try:
            _selftest.check(_load(cache, compiler, [_selftest.SOURCE])[0])
        except Rejected as reason:
            reasons.setdefault(shlex.join(compiler.command), str(reason))
            command = shlex.join(compiler.command + compiler.flags)
            _log.emit("info", "native", "compiler_rejected", str(reason), command=command)
        else:
            cache.put_note(key, compiler.identity)
            return compiler
    tried = "; ".join(f"{command}: {reason}" for command, reason in reasons.items())
    _refusals[key] = (
        f"no C compiler works ({tried or 'none was found'}); install gcc or clang, name a compiler "
        f"in RETICK_CC, or run: {install_command('native')}"
    )
    raise Unavailable(_refusals[key])


def _load(cache: Cache, compiler: Compiler, sources: Sequence[str]) -> list[ctypes.CDLL]:
    """Return a library for each source, so that an edit to one system rebuilds only that."""
    keys = [digest(compiler.identity, source) for source in sources]
    loaded = {}
    for key in keys:
        if path := cache.library(key):
            with contextlib.suppress(Rejected):  # Another process may just have pruned it.
                loaded[key] = _open(path)
    missing = {key: text for key, text in zip(keys, sources, strict=True) if key not in loaded}
    if missing:
        from concurrent.futures import ThreadPoolExecutor

        def make(key: str) -> Path:
            with cache.workshop() as folder:
                return cache.put_library(key, compiler.compile(missing[key], folder))

        cache.prune()
        longest_first = sorted(missing, key=lambda key: -len(missing[key]))
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_JOBS)) as pool:
            loaded.update(
                zip(longest_first, map(_open, pool.map(make, longest_first)), strict=True)
            )
    return [loaded[key] for key in keys]


def _open(path: Path) -> ctypes.CDLL:
    try:
        # Some options link in start-up code that makes the loading thread flush subnormals.
        with pinned():
            return ctypes.CDLL(str(path))
    except OSError as error:
        raise Rejected(f"its output cannot be loaded ({error})") from None
