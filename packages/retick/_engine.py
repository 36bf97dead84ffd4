"""The engine: one world, and the running, hashing and saving of it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from retick import _drawing, _modules, _plugins
from retick._arguments import MAX_U32, explains_misuse, shown, whole
from retick._backends import Backend
from retick._config import Config
from retick._config_keys import KEYS
from retick._core import ISAS, SEPARATE_MEMORY, Core, Options, create_engine
from retick._declare import Position2D
from retick._errors import RetickError
from retick._ffi import ffi, lib
from retick._files import FilePath, copy_through_bytes
from retick._host import add_host_system
from retick._loop import Clock, Loop, RunReport
from retick._observers import Observers
from retick._program import Program, pointer_to
from retick._reflect import Kernel, adopt_program, config_of
from retick._replace import callers_for, rehearse
from retick._schema import Kind, from_raw, real_scalar
from retick._snapshots import Snapshot, Snapshots
from retick._systems import HostSystem
from retick._values import Command, entity_ids
from retick._views import HISTORY, KEY, TICK, Rows, copied_rows
from retick._world import Entities, World, vector_index

Inputs: TypeAlias = Sequence[object] | Mapping[int, Sequence[object]]

# Each is called with every new engine, before its first command.
WATCHERS: list[Callable[["Engine"], None]] = []


@explains_misuse(**{key.name: "that is a setting of its rt.Config(...)" for key in KEYS})
class Engine:
    """Runs one world. The back end, the threads and the instruction set change no result.

    `backend` is "auto", "interp", "native", or a device such as "opencl:0". `threads` defaults to
    one per processor, and `isa` to the last of `instruction_sets()`. One thread at a time may use
    an engine; it shuts down when its `with` block ends or it is collected.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        backend: str = "auto",
        threads: int | None = None,
        isa: str | None = None,
        _separate_memory: bool = False,
        _allocator: object = None,
    ) -> None:
        self._config = checked_config(Config() if config is None else config)
        self._backend = Backend(backend)
        self._options = Options(threads, isa, _separate_memory or SEPARATE_MEMORY.get(), _allocator)
        self._core = Core(create_engine(self._config, self._options))
        self._assemble()

    @classmethod
    def _adopt(
        cls,
        pointer: Any,
        backend: Backend,
        options: Options,
        free: Callable[[Any], object] | None = None,
    ) -> Self:
        """Take over an engine that the core has made from a file."""
        self = cls.__new__(cls)
        self._core = Core(pointer, free)
        self._core.from_file = True
        self._config, self._backend, self._options = config_of(self._core), backend, options
        self._assemble()
        adopt_program(self._program)
        _plugins.load_standing(self._program)
        return self

    def _assemble(self) -> None:
        core = self._core
        # What checkpoints and logs will say of the model that built this engine.
        self._origin: dict[str, str] = {}
        self._program = Program(core, self._config)
        self._observers = Observers(core, self)
        self._snapshots = Snapshots(core)
        self._hash = ffi.new("uint64_t *")
        self._world: ref[World] | None = None
        self._measured: dict[str, tuple[type, int]] = {}
        self._presented: tuple[type, str] = (Position2D, "position")
        self._loop = Loop(self._program, self._backend, self._observers)
        self._backend.attach(core)
        for watch in WATCHERS:
            watch(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()

    def __del__(self) -> None:
        try:
            if hasattr(self, "_loop"):
                self.shutdown()
        finally:
            if hasattr(self, "_core"):
                self._core.destroy()

    def __copy__(self) -> "Engine":
        return self.clone()

    def __deepcopy__(self, _: object) -> "Engine":
        return self.clone()

    @property
    def world(self) -> World:
        """The world. After shutdown there is none, and asking for it is an error."""
        with self._core:
            # Held weakly, since a world keeps its engine alive.
            world = self._world() if self._world else None
            if world is None:
                world = World(self._program, self)
                self._world = ref(world)
            return world

    @property
    def config(self) -> Config:
        """The settings. Only those for presentation can be replaced, as hot reload does."""
        return self._config

    @config.setter
    def config(self, config: Config) -> None:
        checked_config(config)
        for key in KEYS:
            old, new = (
                getattr(getattr(each, key.block) if key.block else each, key.name)
                for each in (self._config, config)
            )
            if old != new and not key.reloads:
                raise RetickError(
                    f"{key.name} would change from {old} to {new}, which an engine cannot follow; "
                    f"create a new engine{', or call reseed()' * (key.name == 'seed')}"
                )
        self._config = config

    @property
    def tick(self) -> int:
        """How many ticks are complete."""
        return int(self._core.info().tick)

    @property
    def seed(self) -> int:
        """The seed in the state, which `reseed` and `restore` can part from the config's."""
        return int(self._core.info().seed)

    @property
    def stopped(self) -> bool:
        """Whether a system has called `stop()`."""
        return bool(self._core.info().stopped)

    @property
    def failed(self) -> bool:
        """Whether a tick has failed, so that only reading, `restore` and `shutdown` work."""
        return bool(self._core.info().failed)

    @property
    def is_shut_down(self) -> bool:
        return self._core.shut_down

    @property
    def backend(self) -> str:
        """What runs the scripts. For "auto", asking compiles those added so far."""
        return self._backend.name(self._program)

    @property
    def exact(self) -> bool:
        """False if floats run, or have run in this world's past, on a device that is inexact."""
        return self._backend.is_exact(self._program) and "inexact" not in self._origin

    def move_to(self, backend: str, /) -> None:
        """Carry on with another back end, between any two ticks. No bit changes."""
        with self._core:
            device = self._backend.device
            if device is not None and not device.is_exact:
                self._origin = {"inexact": device.description, **self._origin}
            self._loop.change_backend(backend)

    def _device_notes(self) -> dict[str, str]:
        """What a file says of the device that wrote it."""
        device = self._backend.device
        if device is None:
            return {}
        keys = ["device"] if self._backend.is_exact(self._program) else ["device", "inexact"]
        return dict.fromkeys(keys, device.description)

    @property
    def threads(self) -> int:
        return int(self._core.info().threads)

    @property
    def isa(self) -> str:
        return next(name for name, number in ISAS.items() if number == self._core.info().isa)

    @property
    def program_digest(self) -> int:
        """A digest of the types, systems and settings that affect results."""
        return self._program.digest()

    @property
    def report(self) -> RunReport:
        """The accounts of the current or latest run, whether it failed or not."""
        return self._loop.report()

    def step(self, ticks: int = 1, *, inputs: Inputs | None = None) -> int:
        """Run ticks flat out, and return how many ran: fewer once stopped or interrupted.

        Each of them gets `inputs`: a list from player 0, or a dict of lists by player.
        """
        if type(ticks) is int and ticks == 1 and inputs is None and self._loop.step_once():
            return 1
        with self._core:
            return self._loop.step(whole("ticks", ticks), inputs)

    def feed(self, inputs: Inputs) -> None:
        """Queue inputs for the next tick alone, as an observer's `on_frame` may during a run."""
        self._loop.feed(inputs)

    def frame(
        self, now_ns: int, *, inputs: Inputs | None = None, frame_budget_ticks: int = 5
    ) -> int:
        """Run the ticks that are due at a monotonic time, and return how many ran.

        The first frame starts the clock. `inputs` go to the next tick that runs, in this frame or
        a later one. Due ticks beyond the budget are dropped.
        """
        with self._core:
            return self._loop.frame(now_ns, inputs, frame_budget_ticks)

    @explains_misuse()
    def run_headless(
        self,
        max_ticks: int,
        frame_budget_ticks: int = 5,
        *,
        pace: bool = True,
        clock: Clock | None = None,
    ) -> RunReport:
        """Run exactly `max_ticks` more ticks at the tick rate, or flat out, and then shut down.

        With 0 it runs until stopped or interrupted. It shuts down on an error too, and `report`
        then says how far it got.
        """
        with self._core:
            return self._loop.run(max_ticks, frame_budget_ticks, pace, clock, self.shutdown)

    def interrupt(self) -> None:
        """End the step, frame or run in progress at a tick boundary, or else the next one.

        Any thread, signal handler, observer or host system may call it.
        """
        self._loop.interrupt()

    def attach(self, observer: object) -> None:
        """Call those of these methods that `observer` has, each with the engine.

        `on_attach` comes at once, and may refuse by raising; `on_start` once, before its first
        tick; `on_tick` after each tick; `on_frame` after each frame of a run, or about 50 times a
        second if that is unpaced; and `on_finish` at shutdown, while the world is whole. An
        exception ends the step or run, and is raised.
        """
        with self._core:
            self._observers.attach(observer)

    def shutdown(self) -> None:
        """End any run, finish the observers, and release the world. Again, it does nothing."""
        if self._core.shut_down:
            return
        with self._core:
            self._loop.refuse_nesting("shutdown()")
            try:
                self._loop.finish(self)
            finally:
                self._core.shutdown()
                self._program.release()
                self._snapshots.release()

    def state_hash(self) -> int:
        """A 64-bit hash of all state."""
        with self._core as engine:
            self._core.check(lib.rtk_engine_hash(engine, self._hash))
            return self._hash[0]  # type: ignore[no-any-return]

    def reseed(self, seed: int) -> None:
        """Change the random draws of later ticks."""
        with self._core:
            command = Command(lib.RTK_RESEED)
            command.struct.seed = whole("seed", seed)
            command.submit(self._program)

    def snapshot(self) -> Snapshot:
        """Seal the program, and copy the state."""
        with self._core:
            return self._snapshots.take(self._program.systems, self._origin)

    def restore(self, snapshot: Snapshot) -> None:
        """Replace the state with one from any engine with the same program; it clears `failed`.

        One that this engine took before `replace_program` brings the earlier systems back.
        """
        if not isinstance(snapshot, Snapshot):
            raise RetickError(f"restore() got {shown(snapshot)}; give what snapshot() returned")
        with self._core as engine:
            self._core.check(lib.rtk_snapshot_restore(snapshot._pointer, engine))
            if self._loop.is_stale():
                self._origin = snapshot._origin
                self._loop.follow_program(callers_for(self._program, snapshot._systems))

    def replace_program(self, source: "Engine", /) -> None:
        """Take the systems of another engine with the same schema, and keep the state.

        It is a recorded command, so a log plays across it. Both engines are sealed.
        """
        if not isinstance(source, Engine):
            raise RetickError(f"replace_program() got {shown(source)}; give an rt.Engine")
        with self._core as engine, source._core as theirs:
            self._core.check(lib.rtk_program_admit(engine, theirs))
            callers = callers_for(self._program, source._program.systems)
            rehearse(self._backend, self._program, source._program)
            try:
                self._core.check(lib.rtk_program_replace(engine, theirs))
            finally:
                if self._loop.is_stale():
                    past = {k: v for k, v in self._origin.items() if k == "inexact"}
                    self._origin = source._origin | past
                    self._program.plugins = dict(source._program.plugins)
                    self._loop.follow_program(callers)

    def load_plugin(self, path: FilePath, /) -> None:
        """Load a shared library of kernels, which are systems written in C, and let it add them.

        An engine from a file, or a player's, gets the code of the kernels that it has.
        """
        _plugins.load(self._program, path)

    def clone(self) -> "Engine":
        """Seal the program, and return an engine with the same program, state and options.

        It has no observers, and its measurements start empty.
        """
        with self._core:
            options = self._options
            if self._core.from_file:
                pointer = copy_through_bytes(self._core, options)
                twin = Engine._adopt(pointer, Backend("interp"), options)
                twin._config = self._config
            else:
                snapshot = self.snapshot()
                twin = Engine(
                    self._config,
                    backend="interp",
                    threads=options.threads,
                    isa=options.isa,
                    _separate_memory=options.separate_memory,
                    _allocator=options.allocator,
                )
                _copy_program(self._program, twin._program)
                _modules.copy(self._core, twin._core)
                twin._program.written = set(self._program.types)
                twin.restore(snapshot)
            _plugins.follow(self._program, twin._program)
            twin._backend.follow(self._backend, twin._core)
            twin._origin = self._origin
            twin.present(*self._presented)
            for cls, every in self._measured.values():
                twin.measure(cls, every=every)
            return twin

    def events(self, event: type, /) -> Rows:
        """The events of a type from the latest step or frame, each with `tick` and `target`.

        The target is 0 for an event sent to all. If the type has a field of either name, ours is
        `tick_` or `target_`.
        """
        with self._core:
            stored = self._program.find(event, Kind.EVENT, by="events()")
            return copied_rows(self._core, stored, [HISTORY], {"tick": TICK, "target": KEY})

    @explains_misuse()
    def measure(self, resource: type, /, every: int = 1) -> None:
        """Keep a resource's value whenever a tick brings `tick` to a multiple of `every`.

        0 stops that.
        """
        with self._program.all_or_nothing() as engine:
            every = whole("every", every, 0, MAX_U32)
            stored = self._program.register(resource, Kind.RESOURCE, by="measure()")
            self._core.check(lib.rtk_world_measure(engine, stored.id, every))
            self._measured[stored.name] = (resource, every)

    def measurements(self, resource: type | None = None, /) -> Rows:
        """A measured resource over time, with `tick`. It need not be named if it is alone."""
        with self._core:
            if resource is None and len(self._measured) == 1:
                [(resource, _)] = self._measured.values()
            if resource is None:
                names = ", ".join(self._measured)
                raise RetickError(
                    f"several resources are measured; name one of {names}"
                    if names
                    else "nothing is measured; call engine.measure(R) before stepping"
                )
            stored = self._program.find(resource, Kind.RESOURCE, by="measurements()")
            if stored.name not in self._measured:
                raise RetickError(
                    f"{stored.name} is not measured; "
                    f"call engine.measure({resource.__name__}) before stepping"
                )
            return copied_rows(self._core, stored, [HISTORY], {"tick": TICK})

    def present(self, component: type, field: str, /) -> None:
        """Make `sample` follow this vector field, instead of `Position2D.position`."""
        with self._program.all_or_nothing() as engine:
            stored = self._program.register(component, Kind.COMPONENT, by="present()")
            self._core.check(lib.rtk_present_follow(engine, stored.id, vector_index(stored, field)))
            self._presented = (component, field)

    @explains_misuse()
    def draw(
        self,
        what: type,
        /,
        *,
        position: str | Sequence[str] | None = None,
        direction: str | None = None,
        colour: str | None = None,
        size: str | float | None = None,
    ) -> None:
        """Say how pictures and the viewer show a component or a grid. It changes no result.

        The options name its fields, or another component's as "Type.field". A `direction`, which
        is a vector or an angle, makes arrows. `size` is a diameter.
        """
        with self._core:
            stored = self._program.find(what, Kind.COMPONENT, Kind.GRID, by="draw()")
            types = self._program.types
            layer = _drawing.checked_layer(types, stored, position, direction, colour, size)
            note = _drawing.with_layer(self._origin.get(_drawing.NOTE), layer)
            self._origin = {**self._origin, _drawing.NOTE: note}

    @property
    def alpha(self) -> float:
        """How far the latest frame lies between the last two ticks, from 0 to 1."""
        with self._core as engine:
            real = real_scalar(self._config.math)
            raw = np.zeros(1, real.dtype)
            lib.rtk_present_alpha(engine, pointer_to(raw))
            return float(from_raw(raw, real)[0])

    def sample(self, entities: Entities, /) -> NDArray[Any]:
        """Where to draw each entity: `alpha` of the way between its last two positions."""
        with self._core as engine:
            component, name = self._presented
            stored = self._program.find(component, by="sample()")
            field, ids = stored.fields[stored.index(name)], entity_ids(entities)
            raw = np.empty((len(ids), field.width), field.scalar.dtype)
            wanted = pointer_to(ids, "rtk_entity[]")
            self._core.check(lib.rtk_present_sample(engine, wanted, len(ids), pointer_to(raw)))
            return from_raw(raw, field.scalar)


def checked_config(config: object) -> Config:
    if not isinstance(config, Config):
        raise RetickError(f"config is {shown(config)}; give rt.Config(...) or rt.Config.load(path)")
    return config


def _copy_program(source: Program, target: Program) -> None:
    with target.core:
        # In the same order, so that each type has the same number in both.
        for stored in source.types.values():
            target.register(stored.cls, stored.kind, by="clone()")
        for name, (shape, edges) in source.grids.items():
            target.add_grid(target.types[name], shape, edges)
        for space in source.spaces:
            target.add_space(*space)
        plans = dict(source.plans)
        for system in source.systems:
            if isinstance(system, Kernel):
                _plugins.copy_kernel(source, target, system)
            elif isinstance(system, HostSystem):
                add_host_system(target, system)
            else:
                target.add_plan(system, plans[system])
