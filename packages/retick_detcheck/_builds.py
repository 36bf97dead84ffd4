"""Builds rtk-play from the shipped sources, keeping each object for every cell that can use it."""

import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from pathlib import Path

from retick import _paths
from retick.native._cache import digest, open_cache
from retick_detcheck import _tools
from retick_detcheck._processes import Processes
from retick_detcheck._tools import Missing, Toolchain

_TIME_LIMIT_S = 1200
# A macro that is defined as a file's name may be included too.
_INCLUDE = re.compile(rb'^\s*#\s*(?:include|define\s+\w+)\s*["<]([^">\n]+)[">]', re.MULTILINE)
_MAIN = re.compile(rb"^int main\(", re.MULTILINE)
_PLAYER = "player"


class BuildFailed(Exception):
    """What the compiler said."""


@dataclass(frozen=True)
class Unit:
    """A C file, with the path that it is compiled for and its own flags."""

    source: Path
    path: str | None = None
    flags: tuple[str, ...] = ()


class Builder:
    """Any thread may ask it for a program. It makes each object and program once."""

    def __init__(self, processes: Processes, pool: Executor) -> None:
        self._processes, self._pool = processes, pool
        self._cache = open_cache("detcheck")
        self._cache.prune()
        self._root = _paths.c_root()
        self._includes = [f"-I{folder}" for folder in _paths.include_directories()]
        self._lock = threading.Lock()
        self._made: dict[str, Future[Path]] = {}
        self._files: dict[Path, tuple[str, list[Path]]] = {}
        self._closures: dict[Path, str] = {}
        self._sources = self._shipped_sources()

    def player(
        self, tools: Toolchain, hosted: Sequence[Unit], watch: Callable[[int, int], object]
    ) -> Path:
        """`hosted` holds `rtk_play_linked`, if anything. `watch` gets objects done, and in all."""
        units = [*hosted, *self._units(tools, is_hosted=bool(hosted))]
        keys = [self._key(tools, unit) for unit in units]
        key = digest("program", *tools.link_flags, *keys)
        if tools.target == "wasm32":
            key = digest(key, _tools.wasmtime_identity())
        if found := self._cache.library(key, ".bin"):
            return found
        if any(flag.startswith("-fsanitize=") for flag in tools.flags):
            self._once(digest("runtime", tools.identity), ".bin", self._try_runtime, tools).result()
        futures = [
            self._once(each, ".o", self._compile, tools, unit)
            for each, unit in zip(keys, units, strict=True)
        ]
        objects: list[Path] = []
        for future in futures:
            watch(len(objects), len(futures))
            objects.append(future.result())
        return self._once(key, ".bin", self._link, tools, objects).result()

    def plugin(self, tools: Toolchain, unit: Unit) -> Path:
        """A C host's source as a library for this machine."""
        shared = Unit(unit.source, flags=(*unit.flags, "-fPIC", "-shared"))
        key = self._key(tools, shared)
        return self._once(key, ".so", self._compile, tools, shared).result()

    def _shipped_sources(self) -> list[Path]:
        """Every folder's, but for folders of other programs than the player."""
        sources = []
        for folder in sorted(path for path in self._root.iterdir() if path.is_dir()):
            files = sorted(folder.glob("*.c"))
            if folder.name == _PLAYER or not any(_MAIN.search(f.read_bytes()) for f in files):
                sources += files
        # Those that hold every operation take longest, so they go first.
        return sorted(sources, key=lambda file: not file.stem.endswith(("_simd", "_run")))

    def _units(self, tools: Toolchain, *, is_hosted: bool) -> list[Unit]:
        units = []
        for source in self._sources:
            if source.stem.endswith("_simd"):
                units += [Unit(source, path, (f"-DRTK_ISA={path}",)) for path, _ in tools.paths]
            elif is_hosted and source.parent.name == _PLAYER:
                units.append(Unit(source, flags=("-DRTK_PLAY_LINKED",)))
            else:
                units.append(Unit(source))
        return units

    def _key(self, tools: Toolchain, unit: Unit) -> str:
        with self._lock:
            if unit.source not in self._closures:
                self._closures[unit.source] = self._closure(unit.source)
            text = self._closures[unit.source]
        flags = (*tools.flags_for(unit.path), *unit.flags)
        given = [flag[2:] for flag in flags if flag.startswith("-I")]
        headers = [f.read_bytes() for folder in given for f in sorted(Path(folder).rglob("*.h"))]
        return digest(tools.identity, unit.source.name, text, *flags, *headers)

    def _closure(self, source: Path) -> str:
        """A digest of a file and all that it may include, whatever the conditions around that."""
        seen, waiting = {source: self._scan(source)[0]}, [source]
        while waiting:
            for header in self._scan(waiting.pop())[1]:
                if header not in seen:
                    seen[header] = self._scan(header)[0]
                    waiting.append(header)
        return digest(*seen.values())

    def _scan(self, file: Path) -> tuple[str, list[Path]]:
        if file not in self._files:
            text, folders = file.read_bytes(), (file.parent, self._root / "include", self._root)
            names = map(os.fsdecode, _INCLUDE.findall(text))
            places = (os.path.normpath(folder / name) for name in names for folder in folders)
            self._files[file] = digest(text), [Path(p) for p in places if os.path.isfile(p)]
        return self._files[file]

    def _once(
        self, key: str, suffix: str, make: Callable[..., None], *arguments: object
    ) -> Future[Path]:
        def find_or_make() -> Path:
            if found := self._cache.library(key, suffix):
                return found
            with self._cache.workshop() as folder:
                make(*arguments, output := folder / f"output{suffix}")
                if not output.is_file():
                    raise BuildFailed("the compiler wrote no file")
                return self._cache.put_library(key, output)

        with self._lock:
            if key not in self._made:
                self._made[key] = self._pool.submit(find_or_make)
            return self._made[key]

    def _compile(self, tools: Toolchain, unit: Unit, output: Path) -> None:
        flags = [*tools.flags_for(unit.path), *unit.flags, *self._includes, "-o", str(output)]
        if "-shared" in flags:
            inputs = [str(unit.source), "-lm"]
            inputs += ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
        else:
            inputs = ["-DRTK_BUILDING", "-c", str(unit.source)]
        self._run(f"compiling {unit.source.name}", *tools.command, *flags, *inputs)

    def _link(self, tools: Toolchain, objects: list[Path], output: Path) -> None:
        linked = output.with_suffix(".wasm") if tools.target == "wasm32" else output
        command = (*tools.command, *tools.flags_for(None))
        self._run("linking", *command, *objects, "-o", linked, *tools.link_flags)
        if linked != output:
            self._run("compiling the module", *_tools.WASI_RUNNER, "compile", linked, output)

    def _try_runtime(self, tools: Toolchain, output: Path) -> None:
        source = output.with_suffix(".c")
        source.write_text("int main(void) { return 0; }\n")
        try:
            self._run("linking", *tools.command, *tools.flags, source, "-o", output)
        except BuildFailed:
            package = "libclang-rt-dev" if "clang" in tools.version else "build-essential"
            command = _tools.install_command(package, "llvm")
            raise Missing(f"the sanitizers' runtime is not installed; run: {command}") from None

    def _run(self, doing: str, *command: str | Path) -> None:
        outcome = self._processes.run(command, timeout=_TIME_LIMIT_S)
        if outcome.code != 0:
            raise BuildFailed(f"{doing}, {outcome.account}")
