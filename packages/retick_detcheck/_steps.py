"""The steps of one tick: each command and each system, with the hash that it leaves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import retick_checkpoint
from retick import Engine
from retick._core import callback, text
from retick._ffi import ffi, lib
from retick_replay._blame import Witness


@dataclass(frozen=True)
class Step:
    is_system: bool
    name: str
    """A system's, or the command in words."""
    hash: int


class Steps(Witness):
    """Lists an engine's steps from now on, and shows each to `after` with its number."""

    def __init__(self, engine: Engine, after: Callable[[int, Step], object] | None = None) -> None:
        super().__init__(engine)
        self.steps: list[Step] = []
        self._after = after
        with engine._core as pointer:
            engine._core.check(lib.rtk_engine_probe(pointer, lib.probe_system, self._handle))

    def note(self, command: Any) -> None:
        super().note(command)
        self.add(False, self.commands[-1].text)

    def add(self, is_system: bool, name: str) -> None:
        self.steps.append(Step(is_system, name, self.engine.state_hash()))
        if self._after:
            self._after(len(self.steps) - 1, self.steps[-1])


@callback(gives_status=False)
def probe_system(user: Any, _: Any, system: Any) -> None:
    ffi.from_handle(user).add(True, text(system))


def write_steps(path: Path, tick: int, steps: Sequence[Step]) -> None:
    """The file that `rtk-play --follow` reads."""
    path.write_text("".join([f"{tick}\n", *(f"{step.hash:016x}\n" for step in steps)]))


def read_steps(path: Path) -> tuple[int, list[int]]:
    tick, *hashes = path.read_text().split()
    return int(tick), [int(value, 16) for value in hashes]


def follow(engine: Engine, expected: Sequence[int], save: Path) -> Steps:
    """Save the state after the first step whose hash is not the expected one, as rtk-play does."""

    def compare(number: int, step: Step) -> None:
        if (number >= len(expected) or step.hash != expected[number]) and not save.exists():
            notes = {"step": str(number), **({"system": step.name} if step.is_system else {})}
            retick_checkpoint.save(engine, save, provenance=notes)

    return Steps(engine, compare)
