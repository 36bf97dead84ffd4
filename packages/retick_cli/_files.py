"""Checks of the files that a command will read and write, made before it does anything."""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from retick_cli._exits import Refusal, stage
from retick_cli._hints import command_name

if TYPE_CHECKING:
    from retick_runner import Run

_KINDS = {".rtk": "a checkpoint", ".rtl": "a log", ".json": "JSON", ".py": "a model"}


def check_output(flag: str, path: str, suffix: str, *, overwrite: bool) -> None:
    """Refuse a place where a log or a checkpoint cannot go, or may not."""
    folder, ending = os.path.dirname(path) or os.curdir, os.path.splitext(path)[1].lower()
    if not os.path.basename(path) or (os.path.exists(path) and not os.path.isfile(path)):
        raise Refusal(f"{flag} is {path!r}, which is not a plain file; give a name like a{suffix}")
    if ending != suffix and ending in _KINDS:
        raise Refusal(
            f"{flag} writes {_KINDS[suffix]}, but {path} is named as {_KINDS[ending]}; "
            f"end it in {suffix}"
        )
    if not os.path.isdir(folder):
        raise Refusal(f"cannot write {path!r}: there is no folder {folder!r}; create it first")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise Refusal(f"cannot write {path!r}: its folder is not writable; choose another place")
    if not overwrite:
        refuse_existing([path])


def check_checkpoint(path: str, *, overwrite: bool) -> None:
    """Refuse a place where --output cannot go. A colony's JSON may name a folder to be made."""
    is_json = path.lower().endswith(".json")
    if not is_json or os.path.lexists(os.path.dirname(path) or os.curdir):
        check_output("--output", path, ".json" if is_json else ".rtk", overwrite=overwrite)


def prepare_checkpoint(run: "Run", path: str) -> None:
    """Refuse a kind of file that the model cannot be saved as, and make its folder."""
    with stage("output"):
        run._check_output(path)
    try:
        os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
    except OSError as error:
        raise Refusal(f"cannot write {path!r}: {error.strerror}; choose another place") from None


def refuse_existing(paths: Iterable[str]) -> None:
    for path in filter(os.path.lexists, paths):
        raise Refusal(f"{path} exists; choose another name, or give --overwrite")


def check_apart(outputs: Mapping[str, str | None], inputs: Iterable[str | None]) -> None:
    """Refuse outputs, by their flags, that would replace an input or one another."""
    taken = {path: "an input" for path in inputs if path and os.path.isfile(path)}
    for flag, path in outputs.items():
        if path and (os.path.isfile(path) or not os.path.exists(path)):
            for other, role in taken.items():
                if _same(path, other):
                    raise Refusal(f"{flag} would replace {other}, {role}; choose another name")
            taken[path] = f"which {flag} writes"


def check_hashes(path: str | None) -> None:
    """A file of hashes is replaced without asking, so it must not be named as anything else."""
    if path and (ending := os.path.splitext(path)[1].lower()) in (".rtk", ".rtl", ".py"):
        raise Refusal(f"--hashes writes text, but {path} is named as {_KINDS[ending]}; rename it")


def check_report(flag: str, path: str | None) -> None:
    """A report is replaced without asking, so it must not be a log, a checkpoint or a model."""
    if path == "":
        raise Refusal(f"{flag} is empty; give the name of a file")
    if path and (ending := os.path.splitext(path)[1].lower()) in (".rtk", ".rtl", ".py"):
        raise Refusal(f"{flag} writes a report, but {path} is named as {_KINDS[ending]}; rename it")


def _same(left: str, right: str) -> bool:
    if os.path.exists(left) and os.path.exists(right):
        return os.path.samefile(left, right)
    return os.path.realpath(left) == os.path.realpath(right)


def recovery_command(partial: str) -> str:
    log = partial.removesuffix(".partial")
    if log == partial or os.path.lexists(log):
        log = f"{log.removesuffix('.rtl')}.recovered.rtl"
    return f"{command_name()} recover {shlex.quote(partial)} --output {shlex.quote(log)}"


@contextmanager
def reading(name: str, path: str) -> Iterator[None]:
    """As `stage`, with better advice for a Laige log and for a recording that never finished."""
    from retick_replay._laige import is_laige_log

    if is_laige_log(path):
        raise Refusal(
            f"{name}: malformed_input | {path} is a Laige log, which holds no state and no "
            f"program; `{command_name()} inspect` checks and describes it"
        )
    if not os.path.exists(path) and os.path.isfile(partial := f"{path}.partial"):
        raise Refusal(
            f"{name}: io_error | there is no {path}, since its run has not finished; "
            f"to keep what it recorded, run: {recovery_command(partial)}"
        )
    with stage(name):
        yield
