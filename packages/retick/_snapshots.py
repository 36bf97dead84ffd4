"""Copies of a world's state in memory."""

import dataclasses
import weakref
from typing import Any, Self

from retick._core import Core
from retick._ffi import ffi, lib


@dataclasses.dataclass(frozen=True, eq=False)
class Snapshot:
    """A copy of a world's state, from `engine.snapshot()`. It may outlive its engine."""

    tick: int
    _pointer: Any = dataclasses.field(repr=False)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self


class Snapshots:
    """Takes one engine's snapshots.

    Filling fresh memory costs several times what refilling does, so an engine that takes snapshots
    repeatedly keeps the memory of the last one that was let go.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        self._repeats = False
        self._spare: list[Any] = []

    def take(self) -> Snapshot:
        """Call it inside the core."""
        core = self._core
        if self._spare:
            pointer = self._spare.pop()
            core.check(lib.rtk_snapshot_update(pointer, core.pointer))
        else:
            created = ffi.new("rtk_snapshot **")
            core.check(lib.rtk_snapshot_create(core.pointer, created))
            pointer = ffi.gc(created[0], lib.rtk_snapshot_destroy)
        snapshot = Snapshot(core.info().tick, pointer)
        if self._repeats:
            weakref.finalize(snapshot, _keep, weakref.ref(self), pointer)
        self._repeats = True
        return snapshot

    def release(self) -> None:
        self._spare.clear()


def _keep(owner: "weakref.ref[Snapshots]", pointer: Any) -> None:
    snapshots = owner()
    if snapshots is not None and not snapshots._core.shut_down:
        snapshots._spare[:] = [pointer]
