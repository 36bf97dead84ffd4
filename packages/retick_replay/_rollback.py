"""Peers that run one world, predict one another's inputs, and repeat what they got wrong."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from retick import Engine, RetickError, Rows
from retick._arguments import MAX_U32, MAX_U64, shown, whole
from retick._engine import Inputs
from retick._ffi import ffi, lib
from retick._files import FilePath, path_bytes
from retick._host import forget_host_failure
from retick._schema import Kind
from retick._values import input_commands
from retick_checkpoint._checkpoints import checked_engine
from retick_checkpoint._provenance import Notes

Bytes = bytes | bytearray | memoryview

_STATUSES = np.array(["", "predicted", "confirmed", "cancelled"])


class DesyncError(RetickError):
    """Our confirmed state at `tick` is not that of the peer who plays `player`."""

    def __init__(self, tick: int, player: int, our_hash: int, their_hash: int) -> None:
        super().__init__(
            f"desync at tick {tick}: our hash is {our_hash:016x} and player {player}'s is "
            f"{their_hash:016x}; call session.save(path) on both peers, and give the two files to "
            "`retick diff`",
            code="mismatch",
        )
        self.tick, self.player, self.our_hash, self.their_hash = tick, player, our_hash, their_hash

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.tick, self.player, self.our_hash, self.their_hash)


class RollbackSession:
    """Runs an engine in step with those of other peers, which start from the same state.

    `local` is the player, or players, whose inputs this peer gives; they take effect `input_delay`
    ticks later. Up to `max_prediction` ticks run before the others' inputs arrive, on the guess
    that inputs of the types in `repeat` stay as they were and that there are no others.
    Carry each `packet()` to the other peers' `receive`, by any means, reliable or not. Packets of
    a session with another number as its `game` are refused.
    """

    def __init__(
        self,
        engine: Engine,
        *,
        players: int,
        local: int | Sequence[int],
        game: int = 0,
        input_delay: int = 2,
        max_prediction: int = 8,
        repeat: Iterable[type] = (),
    ) -> None:
        definition = ffi.new("rtk_rollback_def *", lib.rtk_rollback_def_default())
        definition.players = whole("players", players, 1, lib.RTK_MAX_PLAYERS)
        ours = local if isinstance(local, Sequence) else [local]
        definition.local_players = sum({1 << whole("local", n, 0, players - 1) for n in ours})
        definition.game = whole("game", game, 0, MAX_U64)
        self._start(engine, definition, input_delay, max_prediction, repeat)

    @classmethod
    def join(
        cls,
        engine: Engine,
        invitation: Bytes,
        *,
        input_delay: int = 2,
        max_prediction: int = 8,
        repeat: Iterable[type] = (),
    ) -> Self:
        """Join late with what `invite` returned. The engine gets the state in it."""
        definition = ffi.new("rtk_rollback_def *", lib.rtk_rollback_def_default())
        data = _checked_bytes("invitation", invitation)
        definition.invitation = _kept = ffi.from_buffer(data)
        definition.invitation_size = len(data)
        session = cls.__new__(cls)
        session._start(engine, definition, input_delay, max_prediction, repeat)
        return session

    def _start(
        self, engine: Engine, definition: Any, delay: int, prediction: int, repeat: Iterable[type]
    ) -> None:
        self._engine = checked_engine(engine)
        definition.input_delay = whole("input_delay", delay, 0, 255)
        definition.max_prediction = whole("max_prediction", prediction, 0, 255)
        if not isinstance(repeat, Iterable):
            raise RetickError(f"repeat is {shown(repeat)}; give a list of input types")
        created = ffi.new("rtk_rollback **")
        with engine._program.all_or_nothing() as pointer:
            types = [engine._program.register(cls, Kind.INPUT, by="repeat").id for cls in repeat]
            definition.repeated = _kept = ffi.new("rtk_type[]", types)
            definition.repeated_count = len(types)
            engine._core.check(lib.rtk_rollback_create(pointer, definition, created))
        self._pointer = ffi.gc(created[0], lib.rtk_rollback_destroy)
        self._latest = ffi.new("rtk_rollback_info *")

    @property
    def engine(self) -> Engine:
        """The engine, at the latest tick that has run. Read it; only the session may change it."""
        return self._engine

    @property
    def local(self) -> tuple[int, ...]:
        info = self._info()
        return tuple(n for n in range(info.players) if info.local_players >> n & 1)

    @property
    def confirmed_tick(self) -> int:
        """The latest tick count whose state rests on no guess."""
        return int(self._info().confirmed_tick)

    @property
    def confirmed_hash(self) -> int:
        return int(self._info().confirmed_hash)

    @property
    def agreed_tick(self) -> int:
        """The latest tick count up to which every peer's hashes equal ours, or -1."""
        return int(self._info().agreed_ticks) - 1

    @property
    def lead(self) -> int:
        """How many ticks our inputs reach beyond the slowest peer's, latency included."""
        return int(self._info().lead)

    @property
    def rollbacks(self) -> int:
        return int(self._info().rollbacks)

    @property
    def repeated_ticks(self) -> int:
        return int(self._info().repeated_ticks)

    def advance(self, ticks: int = 1, *, inputs: Inputs | None = None) -> int:
        """Repeat the ticks that were guessed wrongly, run up to `ticks` new ones, and count those.

        It runs fewer when it must wait for a peer or the world has stopped. `inputs`, a list for
        the first local player or a dict of lists by player, go to one tick; if none can take them
        yet, they wait for the next that can. Raises `DesyncError` once hashes have differed.
        """
        ticks, core = whole("ticks", ticks, 0, MAX_U32), self._engine._core
        ran = ffi.new("uint32_t *")
        with core, self._engine._loop.lent("advance()"):
            if inputs is not None:
                self._feed({self.local[0]: inputs} if isinstance(inputs, Sequence) else inputs)
            status = lib.rtk_rollback_advance(self._pointer, ticks, ran)
            if not status:
                forget_host_failure()  # it was on a guess, so the tick waits for its real inputs
            elif (info := self._info()).desynced:
                raise DesyncError(
                    info.desync_tick, info.desync_player, info.our_hash, info.their_hash
                )
            core.check_ticks(status)
        return int(ran[0])

    def packet(self) -> bytes:
        """What to send to every other peer now: all that they have not yet acknowledged."""
        return self._message(lib.rtk_rollback_packet)

    def receive(self, packet: Bytes) -> None:
        """Take in a peer's packet. A damaged or foreign one is an error, and changes nothing."""
        data = _checked_bytes("packet", packet)
        with self._engine._core:
            self._engine._core.check(lib.rtk_rollback_receive(self._pointer, data, len(data)))

    def invite(self, player: int) -> bytes:
        """Hand one of several local players over to the peer that gives the result to `join`."""
        return self._message(lib.rtk_rollback_invite, whole("player", player, 0, MAX_U32))

    def events(self, event: type, /) -> Rows:
        """The latest advance's reports on events of a type, as `engine.events` gives them.

        Each also has a `status`: "predicted" at most once, and later "confirmed" or "cancelled".
        `is_new` marks an event's first report, the one on which to play its effect. If the type
        has a field of either name, ours ends in an underscore.
        """
        rows = self._engine.events(event)
        marks = np.zeros(len(rows), np.uint8)
        if len(rows):
            stored = self._engine._program.find(event, Kind.EVENT, by="events()")
            count = ffi.new("size_t *")
            found = lib.rtk_rollback_marks(self._pointer, stored.id, count)
            if count[0] != len(rows):
                raise RetickError("the engine has run outside advance(), so there are no reports")
            ffi.memmove(marks, found, len(rows))
        ours = {
            "status": _STATUSES[marks % lib.RTK_EVENT_NEW],
            "is_new": marks >= lib.RTK_EVENT_NEW,
        }
        arrays = vars(rows)
        return Rows(len(rows), arrays | {k + "_" * (k in arrays): v for k, v in ours.items()})

    def save(self, path: FilePath) -> None:
        """Write a checkpoint of the first tick that differed, or else the latest confirmed one."""
        name, core = path_bytes(path), self._engine._core
        with core:
            notes = Notes(self._engine, None)
            core.check(lib.rtk_rollback_save(self._pointer, notes.struct, name))

    def _feed(self, inputs: object) -> None:
        commands = input_commands(self._engine._program, inputs)
        structs = ffi.new("rtk_command[]", [each.finished()[0] for each in commands])
        self._engine._core.check(lib.rtk_rollback_feed(self._pointer, structs, len(commands)))

    def _message(self, make: Any, *arguments: int) -> bytes:
        data, size = ffi.new("const void **"), ffi.new("size_t *")
        with self._engine._core:
            self._engine._core.check(make(self._pointer, *arguments, data, size))
            return bytes(ffi.buffer(data[0], size[0]))

    def _info(self) -> Any:
        lib.rtk_rollback_get_info(self._pointer, self._latest)
        return self._latest


def _checked_bytes(name: str, value: object) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise RetickError(f"{name} is {shown(value)}; give the bytes that the other peer made")
    return bytes(value)
