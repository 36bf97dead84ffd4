"""Modules that stand in for another simulator's, which only a model's own code can import."""

import builtins
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PACKAGES = ("microsimulator", "cellmodeller2")
_MODULES = """_core biomass channels checkpoint controller division legacy legacy_loader
legacy_pickle rates runner scene"""


class StandIns:
    """Modules by dotted name, each with the given members. Packages above them are made too."""

    def __init__(self, members: Mapping[str, Mapping[str, object]]) -> None:
        self._modules: dict[str, ModuleType] = {}
        for name, contents in members.items():
            vars(self._module(name)).update(contents)

    def _module(self, name: str) -> ModuleType:
        if name not in self._modules:
            self._modules[name] = module = ModuleType(name)
            module.__spec__, module.__path__ = ModuleSpec(name, None, is_package=True), []
            parent, _, child = name.rpartition(".")
            if parent:
                setattr(self._module(parent), child, module)
        return self._modules[name]

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Let any code in the block import them, even if the real packages are installed."""
        hidden = {name: sys.modules[name] for name in self._modules if name in sys.modules}
        sys.modules.update(self._modules)
        try:
            yield
        finally:
            for name in self._modules:
                sys.modules.pop(name, None)
            sys.modules.update(hidden)

    def namespace(self, replaced: Mapping[str, ModuleType] | None = None) -> dict[str, Any]:
        """First globals for a model, whose functions can then import them whenever they run.

        `replaced` are modules that it alone gets in place of the real ones.
        """

        def load(name: str, *arguments: Any, **keywords: Any) -> ModuleType:
            if replaced and name in replaced:
                return replaced[name]
            if name.partition(".")[0] not in self._modules:
                return builtins.__import__(name, *arguments, **keywords)
            with self.installed():
                return builtins.__import__(name, *arguments, **keywords)

        return {"__builtins__": {**vars(builtins), "__import__": load}}


def successor_aliases() -> StandIns:
    """MicroSimulator's package under both of its names. Every module of it has all our names."""
    import retick_colony

    names = {name: getattr(retick_colony, name) for name in retick_colony.__all__}
    members = {**names, "__all__": list(names)}
    modules = [f"{package}.{name}" for package in _PACKAGES for name in _MODULES.split()]
    return StandIns(dict.fromkeys((*_PACKAGES, *modules), members))


def mentions_successor(source: bytes) -> bool:
    return any(name.encode() in source for name in _PACKAGES)
