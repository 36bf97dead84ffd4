"""Puts nested dicts, lists and arrays back as they were, in place, so that references stay good."""

from typing import Any

import numpy as np

_CONTAINERS = (dict, list, tuple, set, np.ndarray)


class FlatDict(dict[str, Any]):
    """A dict that knows whether anyone but its owner has written to it.

    While it is `trusted`, it holds only numbers, and the owner's caches of it are good.
    """

    trusted = False


def _distrusting(name: str) -> Any:
    def method(self: FlatDict, *arguments: Any, **keywords: Any) -> Any:
        self.trusted = False
        return getattr(dict, name)(self, *arguments, **keywords)

    return method


for _name in "__setitem__ __delitem__ __ior__ clear pop popitem setdefault update".split():  # noqa: SIM905
    setattr(FlatDict, _name, _distrusting(_name))


class Undo:
    """A shallow copy of each container under `root`. Python's work is by container, not by item."""

    def __init__(self, root: object) -> None:
        self._copies: dict[int, tuple[Any, Any]] = {}
        waiting: list[Any] = [root]
        while waiting:
            if id(held := waiting.pop()) in self._copies:
                continue
            self._copies[id(held)] = held, held if isinstance(held, tuple) else held.copy()
            if isinstance(held, np.ndarray) or (isinstance(held, FlatDict) and held.trusted):
                continue
            items = held.values() if isinstance(held, dict) else held
            if any(issubclass(kind, _CONTAINERS) for kind in set(map(type, items))):
                waiting += [item for item in items if isinstance(item, _CONTAINERS)]

    def restore(self) -> None:
        for held, saved in self._copies.values():
            if isinstance(held, dict | set):
                held.clear()
                held.update(saved)
            elif isinstance(held, list):
                held[:] = saved
            elif isinstance(held, np.ndarray) and held.flags.writeable:
                held[...] = saved
