"""The objects that are attached to an engine, and the calling of their hooks."""

import weakref
from collections.abc import Callable
from typing import Any

from retick._arguments import shown
from retick._core import Core, callback
from retick._errors import RetickError
from retick._ffi import ffi, lib

HOOKS = ("on_attach", "on_start", "on_tick", "on_frame", "on_finish")


class Observers:
    """The hooks of one engine's observers, in the order in which they were attached."""

    def __init__(self, core: Core, engine: object) -> None:
        self._core = core
        # Weak, so that an engine shuts down as soon as its last user lets go of it.
        self._engine = weakref.ref(engine)
        self._handle: Any = None
        self.follow_ticks = False  # whether any has had a hook that a step calls
        self.hooks: dict[str, list[Callable[[Any], object]]] = {name: [] for name in HOOKS}

    def attach(self, observer: object) -> None:
        found = {name: hook for name in HOOKS if (hook := getattr(observer, name, None))}
        if not found or isinstance(observer, type) or not all(map(callable, found.values())):
            raise RetickError(
                f"attach() got {shown(observer)}; give an object with at least one of the "
                f"methods {', '.join(HOOKS)}, each taking the engine"
            )
        if "on_tick" in found and self._handle is None:
            definition = ffi.new("rtk_observer *", lib.rtk_observer_default())
            definition.tick = lib.observe_tick
            definition.user = handle = ffi.new_handle(self)
            self._core.check(lib.rtk_engine_attach(self._core.pointer, definition))
            self._handle = handle
        if "on_attach" in found:
            found.pop("on_attach")(self._engine())
        self.follow_ticks |= "on_tick" in found or "on_start" in found
        for name, hook in found.items():
            self.hooks[name].append(hook)

    def start(self) -> None:
        """Call the `on_start` hooks that have not been called yet."""
        waiting = self.hooks["on_start"]
        while waiting:
            waiting.pop(0)(self._engine())

    def notify(self, name: str) -> None:
        self.start()
        engine = self._engine()
        for hook in tuple(self.hooks[name]):
            hook(engine)

    def finish(self, engine: object) -> None:
        """Call every `on_finish` hook, even if one raises, and let go of the observers."""
        waiting = self.hooks["on_finish"]
        try:
            while waiting:
                waiting.pop(0)(engine)
        finally:
            if waiting:
                self.finish(engine)
            for hooks in self.hooks.values():
                hooks.clear()
            self._handle = None


@callback(gives_status=True)
def observe_tick(user: Any, _: Any) -> int:
    ffi.from_handle(user).notify("on_tick")
    return int(lib.RTK_OK)
