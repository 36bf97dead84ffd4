"""A cell: one way to run a recording, which must give the recorded hashes."""

import platform
import re
from dataclasses import dataclass
from typing import Literal

from retick import RetickError
from retick._arguments import advice, shown, whole

Stress = Literal["rollback", "drop-caches", "rehash", "hostile-floats"]

TARGETS = ("x86_64", "aarch64", "riscv64", "wasm32")
_MACHINE = platform.machine().lower()
HOST = {"amd64": "x86_64", "arm64": "aarch64"}.get(_MACHINE, _MACHINE)

_CHOICES = {
    "optimisation": ("O0", "O1", "O2", "O3", "Os", "native", "sanitize"),
    "target": tuple(dict.fromkeys((*TARGETS, HOST))),
    "isa": ("baseline", "avx2", "avx512"),
    "stress": ("rollback", "drop-caches", "rehash", "hostile-floats"),
}


@dataclass(frozen=True, kw_only=True)
class Cell:
    """With a `compiler`, rtk-play built from the shipped sources; else the installed library.

    `name` is made from the rest unless it is given.
    """

    name: str = ""
    compiler: str | None = None
    """gcc, clang, zig, or the command of another that takes their options."""
    optimisation: str = "O3"
    target: str = HOST
    flags: tuple[str, ...] = ()
    """They follow ours, and so can undo them."""
    isa: str | None = None
    """By default the best of the installed library, and the baseline of a build."""
    backend: str = "interp"
    threads: int = 1
    separate_memory: bool = False
    """Keep the state as on a device, and split even the smallest job between the threads."""
    stress: Stress | None = None
    hash_seed: int | None = None
    """Run the model's Python afresh, with this PYTHONHASHSEED."""

    def __post_init__(self) -> None:
        self._check_values()
        object.__setattr__(self, "flags", tuple(self.flags))
        self._check_combination()
        object.__setattr__(self, "name", self.name or self._default_name())

    @property
    def _reruns_model(self) -> bool:
        """Whether it builds and steps a model itself, if there is one, instead of playing."""
        stressed = self.stress not in (None, "rollback")
        return self.compiler is None and (stressed or self.hash_seed is not None)

    @property
    def _runs_host_systems(self) -> bool:
        return self._reruns_model or (self.compiler is None and self.stress == "rollback")

    def _check_values(self) -> None:
        for key, choices in _CHOICES.items():
            value = getattr(self, key)
            if value not in choices and not (value is None and key in ("isa", "stress")):
                raise RetickError(f"{key} is {shown(value)}; {advice(value, choices)}")
        compiler = "cc" if self.compiler is None else self.compiler
        for key, text in (("compiler", compiler), ("backend", self.backend)):
            if not isinstance(text, str) or not text.strip() or not text.isprintable():
                raise RetickError(f"{key} is {shown(text)}; give a name")
        if not isinstance(self.name, str) or not re.fullmatch(r"(\w[\w.+=-]{0,99})?", self.name):
            raise RetickError(f"name is {shown(self.name)}; use letters, digits and any of _.+=-")
        if not isinstance(self.flags, list | tuple) or not all(
            isinstance(flag, str) and flag.isprintable() for flag in self.flags
        ):
            raise RetickError(f'flags is {shown(self.flags)}; give a list such as ["-O2", "-g"]')
        if not isinstance(self.separate_memory, bool):
            raise RetickError(f"separate_memory is {shown(self.separate_memory)}; give a boolean")
        whole("threads", self.threads, 1, 256)
        if self.hash_seed is not None:
            whole("hash_seed", self.hash_seed, 0, 2**32 - 1)

    def _check_combination(self) -> None:
        is_built, has_paths = self.compiler is not None, self.isa not in (None, "baseline")
        problems = {
            "only a build has an optimisation, a target or flags; give a compiler too": (
                not is_built and (self.optimisation, self.target, self.flags) != ("O3", HOST, ())
            ),
            "a build runs no Python, so it has no hash_seed; leave out the compiler": (
                is_built and self.hash_seed is not None
            ),
            "a build's backend is interp or native; for any other, leave out the compiler": (
                is_built and self.backend not in ("interp", "native")
            ),
            f"{self.optimisation} is for this machine; leave out the target": (
                self.optimisation in ("native", "sanitize") and self.target != HOST
            ),
            "zig has no AddressSanitizer; use gcc or clang": (
                self.optimisation == "sanitize" and self.compiler == "zig"
            ),
            f"{self.isa} is a path of x86_64; leave out the isa": (
                has_paths and self.target != HOST
            ),
            "a native build has one path, for this processor; leave out the isa": (
                has_paths and self.optimisation == "native"
            ),
            "wasm32 has no threads; give threads = 1": self.target == "wasm32" and self.threads > 1,
        }
        for problem in (text for text, applies in problems.items() if applies):
            raise RetickError(problem)

    def _default_name(self) -> str:
        words: list[str | None] = ["installed"]
        if self.compiler is not None:
            program = re.sub(r"[^\w.+-]+", "_", self.compiler.rpartition("/")[2]).strip("_.+-")
            words = [program or "cc", self.optimisation, self.target]
            words += [re.sub(r"[^\w.=+-]", "", flag).strip("-") for flag in self.flags]
        elif self.stress or self.hash_seed is not None:
            words = []
        words += [
            self.stress,
            None if self.hash_seed is None else f"hashseed-{self.hash_seed}",
            self.isa,
            {"interp": None, "native": "compiled"}.get(self.backend, self.backend),
            f"{self.threads}threads" if self.threads > 1 else None,
            "split" if self.separate_memory else None,
        ]
        return re.sub(r"[^\w.=+-]", "-", "-".join(filter(None, words)))[:100]
