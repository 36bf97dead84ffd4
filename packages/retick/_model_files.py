"""Runs a model's file from its present text, so that no cache can serve an older version."""

import codecs
import errno
import hashlib
import importlib.util
import linecache
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType

from retick._errors import RetickError
from retick._reading import decode, read_bytes

MAX_MODEL_BYTES = 256 * 2**20

# The modules that models have imported from their own folders. The next model must not see them.
_neighbours: dict[str, str | None] = {}  # to their files


class _FreshLoader(SourceFileLoader):
    """Neither reads nor writes bytecode, whose check misses an edit within the same second."""

    source: bytes | None = None  # if it has been read already

    def get_code(self, fullname: str) -> CodeType:
        status = os.stat(self.path)
        data = self.get_data(self.path) if self.source is None else self.source
        _check_encoding(self.path, data)
        code = compile(data, self.path, "exec", dont_inherit=True)
        # The script compiler reads functions through linecache, and must see what was compiled.
        lines = [line + "\n" for line in importlib.util.decode_source(data).split("\n")]
        linecache.cache[self.path] = (status.st_size, status.st_mtime, lines, self.path)
        return code


class _NeighbourFinder:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is None:
            # What is installed wins, so that a model called random.py hides nothing.
            others = (finder for finder in sys.meta_path if not isinstance(finder, type(self)))
            if any(finder.find_spec(name, None, target) for finder in others):
                return None
            path = [self._folder]
        elif name.rpartition(".")[0] not in _neighbours:
            return None
        for folder in path:
            if spec := FileFinder(folder, (_FreshLoader, [".py"])).find_spec(name):
                _neighbours[name] = spec.origin
                return spec
        return None


@contextmanager
def importing_beside(file: str) -> Iterator[None]:
    """Let the code in the block import the modules that lie beside `file`."""
    finder = _NeighbourFinder(os.path.dirname(file))
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def run_file(file: str, source: bytes, namespace: Mapping[str, object] | None = None) -> ModuleType:
    """Run what was read from the file at an absolute path, as a new module with these globals."""
    while _neighbours:
        sys.modules.pop(_neighbours.popitem()[0], None)
    name = f"_retick_model_{hashlib.sha256(os.fsencode(file)).hexdigest()[:12]}"
    loader = _FreshLoader(name, file)
    loader.source = source
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    # Dataclasses and type hints look a class's module up by name.
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    vars(module).update(namespace or {})
    with importing_beside(file):
        loader.exec_module(module)
    return module


def neighbour_files() -> list[str]:
    """The files that the latest model has imported from its own folder."""
    return [file for file in _neighbours.values() if file]


def is_model_code(module_globals: dict[str, object]) -> bool:
    """Say whether these are the globals of a model's file, or of a module beside it."""
    return isinstance(module_globals.get("__loader__"), _FreshLoader)


def checked_digest(name: str, source: bytes | None, expected: str | None) -> str | None:
    digest = None if source is None else hashlib.sha256(source).hexdigest()
    if source is not None and expected not in (None, digest):
        bare = source.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
        forms = (bare, bare.replace(b"\n", b"\r\n"))
        saved = (mark + form for mark in (b"", codecs.BOM_UTF8) for form in forms)
        if any(hashlib.sha256(each).hexdigest() == expected for each in saved):
            raise RetickError(
                f"{name} is not the model that was saved, by its SHA-256 digest: its line ends (LF "
                "or CRLF) or its byte order mark changed, as by git's autocrlf; change them back"
            )
    check_digest(name, digest, expected)
    return digest


def check_digest(name: str, digest: str | None, expected: str | None) -> None:
    if expected is not None and digest != expected:
        raise RetickError(
            f"{name} is not the model that was saved: its SHA-256 digest is {digest or 'unknown'}, "
            f"and the checkpoint's is {expected!a:.70}; give the file as it was then"
        )


def read_model(name: str, hint: Callable[[str], str] | None = None) -> bytes:
    if not os.path.exists(name) or os.path.isdir(name):
        if os.path.isfile(f"{name}.py"):
            fix = f"did you mean {name}.py?"
        else:
            fix = f"give a Python file or a scene; {hint(name)}" if hint else "give a Python file"
        reason = os.strerror(errno.EISDIR if os.path.isdir(name) else errno.ENOENT)
        raise RetickError(f"cannot read the model {name!r}: {reason}; {fix}", code="io_error")
    if name.endswith(".json"):
        raise RetickError(
            f"{name} is not a Python file; to use it as a config, give it to --config, or as a "
            "colony's checkpoint, to --resume"
        )
    if name.endswith((".rtk", ".rtl")):
        use = "retick run --resume" if name.endswith(".rtk") else "retick replay"
        raise RetickError(f"{name} is not a Python file; give it to `{use}`")
    source = read_bytes(name, MAX_MODEL_BYTES, "give a model's Python file")
    _check_encoding(name, source)
    return source


def _check_encoding(name: str, source: bytes) -> None:
    """Python reads UTF-8, or what a file's first lines declare, and is cryptic about the rest."""
    try:
        if "\0" not in importlib.util.decode_source(source):
            return
    except (SyntaxError, UnicodeError, LookupError):
        pass
    try:
        decode(source)
        if b"\0" not in source:
            return  # the declaration is at fault, which Python says well
        cause = "it is in UTF-16 or UTF-32, which Python cannot run; save it as UTF-8"
    except UnicodeError as error:
        cause = str(error)
    raise RetickError(f"{name}: {cause}", code="malformed_input")
