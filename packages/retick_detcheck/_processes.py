"""Runs programs, a limited number at a time, and ends those that stop making progress."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

_POLL_S = 0.2
_KEPT_CHARACTERS = 6000


@dataclass(frozen=True)
class Outcome:
    code: int | None
    """Negative for a signal, and None if it hung."""
    stderr: str
    seconds: float

    @property
    def ending(self) -> str:
        if self.code is None:
            return "it made no progress within the time that --timeout allows, and was killed"
        if self.code >= 0:
            return f"it exited with status {self.code}"
        return f"it was killed by signal {-self.code} ({signal.strsignal(-self.code)})"

    @property
    def account(self) -> str:
        return f"{self.ending}\n{self.stderr}".strip()


class Processes:
    def __init__(self, jobs: int) -> None:
        self._slots = threading.Semaphore(jobs)
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def run(
        self,
        command: Sequence[str | Path],
        *,
        timeout: float,
        output: Path | None = None,
        to_stdout: bool = False,
        environment: Mapping[str, str] | None = None,
        watch: Callable[[], object] = lambda: None,
    ) -> Outcome:
        """`output` is the file whose growth shows progress: the stdout, or one that it writes."""
        with self._slots, ExitStack() as stack:
            if self._cancelled.is_set():
                raise CancelledError
            stdout = stack.enter_context(output.open("wb")) if output and to_stdout else None
            began = time.monotonic()
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout or subprocess.PIPE,
                    stderr=subprocess.PIPE if stdout else subprocess.STDOUT,
                    env={**os.environ, **(environment or {})},
                )
            except OSError as error:
                return Outcome(127, f"{command[0]} cannot be run: {error.strerror}", 0.0)
            stack.enter_context(process)
            stack.callback(process.kill)
            said = self._wait(process, timeout, output, watch).decode(errors="replace").strip()
            if len(said) > _KEPT_CHARACTERS:
                half = _KEPT_CHARACTERS // 2
                said = f"{said[:half]}\n[...]\n{said[-half:]}"
            return Outcome(process.poll(), said, time.monotonic() - began)

    def _wait(
        self,
        process: subprocess.Popen[bytes],
        timeout: float,
        output: Path | None,
        watch: Callable[[], object],
    ) -> bytes:
        size, progressed = 0, time.monotonic()
        while not self._cancelled.is_set():
            watch()
            # A child of its own may hold the pipe open after it has gone.
            has_ended = process.poll() is not None
            try:
                return b"".join(filter(None, process.communicate(timeout=_POLL_S)))
            except subprocess.TimeoutExpired as waited:
                if output and output.exists() and output.stat().st_size != size:
                    size, progressed = output.stat().st_size, time.monotonic()
                if has_ended or time.monotonic() - progressed > timeout:
                    return waited.stdout or waited.stderr or b""
        raise CancelledError
