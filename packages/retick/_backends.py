"""Chooses what executes an engine's plans, and binds compiled code to them."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from retick import _log
from retick._arguments import advice, shown
from retick._core import ISAS, Core
from retick._errors import RetickError
from retick._ffi import ffi, lib
from retick._formulas import lend_compiler
from retick._modules import modules
from retick._program import Program

if TYPE_CHECKING:
    from retick._systems import System
    from retick.script._plan import Plan

BUILT_IN = ("auto", "cpu", "interp", "native")
GROUP = "retick.backends"

_ON_DEVICE = re.compile(r"(?P<name>[^:,]*)(?::(?P<index>[0-9]{1,10}))?(?P<options>(?:,[^,]*)*)")

_said_unavailable = False


class Library(Protocol):
    """Loaded code: for each plan, its function's address and the scratch bytes that it needs."""

    @property
    def entries(self) -> Sequence[tuple[int, int]]: ...


class Device(Protocol):
    """Runs one engine's parallel plans in memory of its own."""

    is_exact: bool
    """False once it has admitted work for which it cannot give the processor's bits."""

    @property
    def description(self) -> str: ...
    def attach(self, core: Core) -> None: ...
    def close(self) -> None: ...
    def admit(self, floats: Iterable[str], core: Core) -> None: ...
    def admit_plans(self, plans: Iterable["Plan"], core: Core) -> None: ...
    def compile(self, plans: Iterable["Plan"], core: Core) -> None: ...


def split_backend(wanted: str) -> tuple[str, int, list[str]]:
    """The name, device index and options in NAME[:INDEX][,OPTION]…; anything else is all name."""
    if parts := isinstance(wanted, str) and _ON_DEVICE.fullmatch(wanted):
        return parts["name"], int(parts["index"] or 0), parts["options"].split(",")[1:]
    return wanted, 0, []


def _installed(name: object) -> Callable[..., Any]:
    """What a distribution offers under this name: a function `build(plans, *, isa)`, or a class of
    devices, which takes the name, an index and a list of options."""
    from importlib.metadata import entry_points

    offered = entry_points(group=GROUP)
    if isinstance(name, str) and name in offered.names:
        try:
            build: Callable[..., Any] = offered[name].load()
        except ImportError as error:
            raise RetickError(
                f"the back end {name!r} is installed but does not load ({error}); "
                "install what it lacks, or use 'auto'"
            ) from error
        return build
    hint = advice(name, [*BUILT_IN, *sorted(offered.names)])
    raise RetickError(f"backend is {shown(name)}, which is not installed; {hint}")


class Backend:
    """One engine's choice. Nothing is compiled until a tick is due, or `name` must be known."""

    def __init__(self, wanted: str) -> None:
        self.spelling = wanted
        self.device: Device | None = None
        self._build: Callable[..., Library] | None = None
        self._wanted = "auto" if wanted == "cpu" else wanted
        if not (isinstance(wanted, str) and wanted in BUILT_IN):
            self._open(wanted)
        self._library: Library | None = None
        self._plan_count = 0

    def _open(self, wanted: str) -> None:
        name, index, options = split_backend(wanted)
        offered = _installed(wanted if name in BUILT_IN else name)
        if isinstance(offered, type):
            self._wanted, self.device = name, offered(name, index, options)
        else:
            self._build = _installed(wanted)

    def attach(self, core: Core) -> None:
        """Move the engine's world to where this back end wants it."""
        lend_compiler(core, self._wanted)
        if self.device is not None:
            self.device.attach(core)
            core.device = self.device

    def follow(self, other: "Backend", core: Core) -> None:
        """Make the same choice as `other`, and share the code that it has compiled."""
        vars(self).update(vars(other if other.device is None else Backend(other.spelling)))
        self.attach(core)

    def change(self, wanted: str, program: Program) -> None:
        """Become another back end. If that has no room for the world, the processor is left."""
        core, chosen = program.core, Backend(wanted)
        if chosen.device is not None:
            chosen.device.admit(_module_floats(core), core)
            chosen.device.compile((plan for _, plan in program.plans), core)
        core.check(lib.rtk_engine_use_device(core.pointer, ffi.NULL))
        core.leave_device()
        for system, _ in self._compiled(program) if self._library else ():
            core.check(lib.rtk_system_bind(core.pointer, system.name.encode(), ffi.NULL, 0))
        vars(self).update(vars(Backend("auto")))
        chosen.attach(core)
        vars(self).update(vars(chosen))

    def forget(self) -> None:
        """Make `compile` start again, for a program whose systems were replaced."""
        self._library, self._plan_count = None, 0

    def name(self, program: Program) -> str:
        if self._wanted != "auto":
            return self._wanted
        if not program.core.shut_down:
            with program.core:
                self.compile(program)
        return "interp" if self._library is None else "native"

    def is_exact(self, program: Program) -> bool:
        """Whether the program so far gets the bits that it would anywhere. Raises if the device
        cannot give them and was not allowed to differ."""
        if self.device is not None and not program.core.shut_down:
            with program.core:
                self.device.admit(_module_floats(program.core), program.core)
                self.device.admit_plans((plan for _, plan in program.plans), program.core)
        return self.device is None or self.device.is_exact

    def _compiled(self, program: Program) -> list[tuple["System", "Plan"]]:
        """The plans that run on the processor. Order 0 is parallel."""
        return [each for each in program.plans if self.device is None or each[1].order != 0]

    def compile(self, program: Program) -> None:
        """Have code ready for the plans so far, unless they are to be interpreted."""
        if self._wanted == "interp" or len(program.plans) == self._plan_count:
            return
        if self.device is not None:
            self.device.compile((plan for _, plan in program.plans), program.core)
        plans = [plan for _, plan in self._compiled(program)]
        isa = next(name for name, number in ISAS.items() if number == program.core.info().isa)
        if self._build is not None:
            self._library = self._build(plans, isa=isa)
        elif plans:
            from retick import native

            try:
                self._library = native.build(plans, isa=isa)
            except native.Unavailable as error:
                if self._wanted == "native":
                    raise
                self._library = None
                _say_unavailable(error)
        self._plan_count = len(program.plans)

    def bind(self, program: Program) -> None:
        """Point the core at the compiled code, which stays loaded while this object lives."""
        if self._library is None:
            return
        for (system, _), (address, scratch) in zip(
            self._compiled(program), self._library.entries, strict=True
        ):
            code = ffi.cast("void (*)(void)", address)
            status = lib.rtk_system_bind(program.core.pointer, system.name.encode(), code, scratch)
            program.core.check(status)


def _module_floats(core: Core) -> list[str]:
    """A module's routines are taken to compute in f32."""
    return ["f32" for _ in modules(core)]


def _say_unavailable(error: RetickError) -> None:
    global _said_unavailable
    if not _said_unavailable:
        _said_unavailable = True
        message = "scripts will be interpreted, which gives the same results more slowly"
        _log.emit("warn", "native", "unavailable", message, reason=str(error))
