"""Copies of a world's state in memory."""

import dataclasses
import weakref
from collections.abc import Sequence
from typing import Any, Self

from retick._arguments import MAX_U64
from retick._core import Core, Options, status_name, text
from retick._errors import RetickError
from retick._ffi import ffi, lib
from retick._files import Source
from retick._systems import HostSystem, System


@dataclasses.dataclass(frozen=True, eq=False)
class Snapshot:
    """A copy of a world's state, from `engine.snapshot()`.

    It may outlive its engine, and pickles as a checkpoint does: without the code of host systems.
    """

    tick: int
    _pointer: Any = dataclasses.field(repr=False)
    # Of the program that it was taken under: the code of host systems, and the model's file.
    _systems: Sequence[System | HostSystem] = dataclasses.field(default=(), repr=False)
    _origin: dict[str, str] = dataclasses.field(default_factory=dict, repr=False)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        size, message = ffi.new("size_t *"), ffi.new("char[]", lib.RTK_MESSAGE_SIZE)

        def encode(room: Any) -> None:
            rest = size[0], size, message, len(message)
            if status := lib.rtk_snapshot_encode(self._pointer, room, *rest):
                raise RetickError(text(message), code=status_name(status))

        encode(ffi.NULL)
        data = bytearray(size[0])
        encode(ffi.from_buffer(data))
        return _unpickled, (self.tick, bytes(data))


def _unpickled(tick: int, data: bytes) -> Snapshot:
    loaded, created = ffi.new("rtk_engine **"), ffi.new("rtk_snapshot **")
    source = Source(data=data, options=Options(1, None, False, None), memory_limit=MAX_U64)
    source.read(lib.rtk_checkpoint_load, loaded, ffi.NULL)
    core = Core(loaded[0])
    try:
        core.check(lib.rtk_snapshot_create(core.pointer, created))
    finally:
        core.destroy()
    return Snapshot(tick, ffi.gc(created[0], lib.rtk_snapshot_destroy))


class Snapshots:
    """Takes one engine's snapshots.

    Filling fresh memory costs several times what refilling does, so an engine that takes snapshots
    repeatedly keeps the memory of the last one that was let go.
    """

    def __init__(self, core: Core) -> None:
        self._core = core
        self._repeats = False
        self._spare: list[Any] = []

    def take(self, systems: Sequence[System | HostSystem], origin: dict[str, str]) -> Snapshot:
        """Call it inside the core."""
        core = self._core
        if self._spare:
            pointer = self._spare.pop()
            core.check(lib.rtk_snapshot_update(pointer, core.pointer))
        else:
            created = ffi.new("rtk_snapshot **")
            core.check(lib.rtk_snapshot_create(core.pointer, created))
            pointer = ffi.gc(created[0], lib.rtk_snapshot_destroy)
        snapshot = Snapshot(core.info().tick, pointer, systems, origin)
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
