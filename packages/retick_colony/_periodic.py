"""Taking a run to its end, with a checkpoint at each multiple of a period."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from pathlib import Path

from retick import RetickError

SUFFIX = r"(?i:\.cm2\.json|\.json|\.rtk)"


def periodic_name(output: str, step: int, usual_suffix: str = ".json") -> str:
    """Where the checkpoint of a step goes. Its ending gives it the form that `output` has."""
    found = re.search(rf"{SUFFIX}\Z", output)
    stem, suffix = (output[: found.start()], found[0]) if found else (output, usual_suffix)
    return f"{stem}.step-{step:08}{suffix}"


def existing_periodic(
    output: str, every: int, start: int, end: int | None, usual_suffix: str = ".json"
) -> list[str]:
    """The periodic checkpoints that a run from step `start` to `end` would replace."""
    folder = os.path.dirname(output) or os.curdir
    names = os.listdir(folder) if every and os.path.isdir(folder) else []
    steps = {int(step) for each in names for step in re.findall(r"\.step-([0-9]+)", each)}
    due = (s for s in sorted(steps) if s % every == 0 and start < s <= (s if end is None else end))
    return [*filter(os.path.lexists, (periodic_name(output, s, usual_suffix) for s in due))]


def refuse_existing(output: str, every: int, steps: int, error: type[RetickError]) -> None:
    for taken in filter(os.path.lexists, [output, *existing_periodic(output, every, 0, steps)]):
        raise error(f"{taken} already exists; choose another name, or allow overwriting")


class PeriodicRun(ABC):
    """A run of at most `most` steps, of which `steps` have been taken. `every` is 0 for never."""

    failure = RetickError

    def __init__(self, most: int, every: int, steps: int = 0) -> None:
        self.most, self.every, self.steps = most, every, steps

    @property
    @abstractmethod
    def ended(self) -> str | None:
        """Why the run is complete, if it is."""

    @abstractmethod
    def advance(self, limit: int) -> int:
        """Take a short stretch of at most `limit` steps, and return how many that was."""

    @abstractmethod
    def save(self, path: str) -> None: ...

    def stretches(self) -> Iterator[bool]:
        """Run to the end, and say after each stretch whether a checkpoint is due."""
        every = self.every or self.most + 1
        while self.ended is None:
            if ran := self.advance(min(self.most - self.steps, every - self.steps % every)):
                self.steps += ran
                yield self.steps % every == 0

    def finish(self, output: str, progress: Callable[[], object]) -> tuple[Path, ...]:
        """Run to the end and save it. Returns the checkpoints that were written on the way."""
        try:
            os.makedirs(os.path.dirname(output) or os.curdir, exist_ok=True)
        except OSError as error:
            raise self.failure(
                f"cannot make the folder of {output}: {error.strerror}; choose another place",
                code="io_error",
            ) from None
        periodic = []
        for is_due in self.stretches():
            progress()
            if is_due:
                periodic.append(periodic_name(output, self.steps))
                self.save(periodic[-1])
        self.save(output)
        return tuple(map(Path, periodic))
