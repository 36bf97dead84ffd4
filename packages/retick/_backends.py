"""Chooses what executes an engine's plans, and binds compiled code to them."""

from collections.abc import Callable, Sequence
from typing import Protocol

from retick import _log
from retick._arguments import advice, shown
from retick._core import ISAS
from retick._errors import RetickError
from retick._ffi import ffi, lib
from retick._program import Program

BUILT_IN = ("auto", "cpu", "interp", "native")
GROUP = "retick.backends"

_said_unavailable = False


class Library(Protocol):
    """Loaded code: for each plan, its function's address and the scratch bytes that it needs."""

    @property
    def entries(self) -> Sequence[tuple[int, int]]: ...


def _installed(name: object) -> Callable[..., Library]:
    """The `build(plans, *, isa)` function that another distribution offers under this name."""
    from importlib.metadata import entry_points

    offered = entry_points(group=GROUP)
    if isinstance(name, str) and name in offered.names:
        try:
            build: Callable[..., Library] = offered[name].load()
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
        is_built_in = isinstance(wanted, str) and wanted in BUILT_IN
        self._build = None if is_built_in else _installed(wanted)
        self._wanted = "auto" if wanted == "cpu" else wanted
        self._library: Library | None = None
        self._plan_count = 0

    def follow(self, other: "Backend") -> None:
        """Make the same choice as `other`, and share the code that it has compiled."""
        vars(self).update(vars(other))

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

    def compile(self, program: Program) -> None:
        """Have code ready for the plans so far, unless they are to be interpreted."""
        if self._wanted == "interp" or len(program.plans) == self._plan_count:
            return
        plans = [plan for _, plan in program.plans]
        isa = next(name for name, number in ISAS.items() if number == program.core.info().isa)
        if self._build is not None:
            self._library = self._build(plans, isa=isa)
        else:
            from retick import native

            try:
                self._library = native.build(plans, isa=isa)
            except native.Unavailable as error:
                if self._wanted == "native":
                    raise
                self._library = None
                _say_unavailable(error)
        self._plan_count = len(plans)

    def bind(self, program: Program) -> None:
        """Point the core at the compiled code, which stays loaded while this object lives."""
        if self._library is None:
            return
        for (system, _), (address, scratch) in zip(
            program.plans, self._library.entries, strict=True
        ):
            code = ffi.cast("void (*)(void)", address)
            status = lib.rtk_system_bind(program.core.pointer, system.name.encode(), code, scratch)
            program.core.check(status)


def _say_unavailable(error: RetickError) -> None:
    global _said_unavailable
    if not _said_unavailable:
        _said_unavailable = True
        message = "scripts will be interpreted, which gives the same results more slowly"
        _log.emit("warn", "native", "unavailable", message, reason=str(error))
