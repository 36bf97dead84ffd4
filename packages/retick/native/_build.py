"""From plans to loaded code: choose a compiler that passes the self-test, compile, and cache."""

import contextlib
import ctypes
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from retick import _log
from retick._errors import RetickError
from retick._floats import pinned
from retick.native import _selftest
from retick.native._cache import Cache, digest, open_cache
from retick.native._compilers import PATHS, Compiler, Rejected, candidates
from retick.native._emit import emit
from retick.script._plan import Plan

_FIX = (
    "install gcc or clang, or Retick's extra `native` (pip install '.[native]' in its checkout), "
    "or name a compiler in RETICK_CC"
)

# By list of candidates, why none worked. Kept off the disk, since the cause may be passing.
_refusals: dict[str, str] = {}


class Unavailable(RetickError):
    """No C compiler can be trusted to build the plans."""


@dataclass(frozen=True)
class Library:
    """Compiled plans. They stay loaded until the process ends."""

    entries: tuple[tuple[int, int], ...]
    """For each plan, its function's address and the bytes of scratch that it needs."""
    cached: bool
    """Whether the code came from the cache."""


def build(plans: Sequence[Plan], *, isa: str) -> Library:
    """Compile verified plans for a path that this processor has: baseline, avx2 or avx512."""
    if isa not in PATHS:
        raise RetickError(f"isa={isa!r} is not a path; choose from {', '.join(PATHS)}")
    try:
        cache = open_cache()
        compiler = _choose(cache, candidates(isa))
        if not plans:
            return Library((), cached=True)
        source = emit(plans)
        try:
            library, cached = _load(cache, compiler, source.text)
        except Rejected as reason:
            command = shlex.join(compiler.command)
            raise Unavailable(f"{command} could not build the scripts: {reason}") from None
    except OSError as error:
        raise Unavailable(
            f"there is nowhere to compile scripts: {error}; "
            "set RETICK_CACHE_DIR to a folder of your own that has room",
            code="io_error",
        ) from None
    entries = [(_address(library, name), scratch) for name, scratch in source.functions]
    return Library(tuple(entries), cached)


def _address(library: ctypes.CDLL, name: str) -> int:
    return ctypes.addressof(ctypes.c_char.in_dll(library, name))


def _choose(cache: Cache, compilers: Sequence[Compiler]) -> Compiler:
    key = digest("choice", _selftest.SOURCE, *(compiler.identity for compiler in compilers))
    noted = cache.note(key)
    for compiler in compilers:
        if compiler.identity == noted:
            return compiler
    if key in _refusals:
        raise Unavailable(_refusals[key])
    reasons: dict[str, str] = {}
    for compiler in compilers:
        try:
            _selftest.check(_load(cache, compiler, _selftest.SOURCE)[0])
        except Rejected as reason:
            reasons.setdefault(shlex.join(compiler.command), str(reason))
            command = shlex.join(compiler.command + compiler.flags)
            _log.emit("info", "native", "compiler_rejected", str(reason), command=command)
        else:
            cache.put_note(key, compiler.identity)
            return compiler
    tried = "; ".join(f"{command}: {reason}" for command, reason in reasons.items())
    _refusals[key] = f"no C compiler works ({tried or 'none was found'}); {_FIX}"
    raise Unavailable(_refusals[key])


def _load(cache: Cache, compiler: Compiler, source: str) -> tuple[ctypes.CDLL, bool]:
    """Return the library built from `source`, and whether it was in the cache."""
    key = digest(compiler.identity, source)
    # Some options link in start-up code that makes the loading thread flush subnormals.
    with pinned():
        if path := cache.library(key):
            with contextlib.suppress(OSError):  # Another process may just have pruned it.
                return ctypes.CDLL(str(path)), True
        with cache.workshop() as folder:
            path = cache.put_library(key, compiler.compile(source, folder))
        try:
            return ctypes.CDLL(str(path)), False
        except OSError as error:
            raise Rejected(f"its output cannot be loaded ({error})") from None
