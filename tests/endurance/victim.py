"""Runs `retick` commands under faults.c, each in a fork of one process that has the imports."""

import contextlib
import importlib
import json
import os
import signal
import struct
import subprocess
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

from tests.embedding.toolchain import ROOT, STRICT, output

FULL_DISK, NEVER = 0, 2**62
_PLAN = struct.Struct("4q4096s")


@dataclass(frozen=True)
class Fault:
    kind: int = FULL_DISK
    """Or a signal. Ctrl-C goes to all of the command's processes, and any other to the first."""
    moment: int = NEVER
    delay: float | None = None
    """Seconds from the start, for a signal that falls anywhere instead of at a moment."""
    logs_to_disk: bool = False


@dataclass(frozen=True)
class Outcome:
    code: int
    moments: int
    seconds: float
    orphans: bool
    said: str


class Victim:
    def __init__(self, scratch):
        self._scratch, shim = scratch, scratch / "faults.so"
        source = Path(__file__).with_name("faults.c")
        output("cc", *STRICT, "-shared", "-fPIC", source, "-ldl", "-o", shim)
        (scratch / "plan").write_bytes(_PLAN.pack(0, NEVER, 0, 0, b"nowhere"))
        self._server = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=ROOT,
            env=os.environ | {"LD_PRELOAD": str(shim), "FAULT_PLAN": str(scratch / "plan")},
        )

    def run(self, folder, arguments, fault=None):
        fault = fault or Fault()
        said = folder / "said.txt" if fault.logs_to_disk else self._scratch / "said.txt"
        said.touch()
        order = [str(folder), [*map(str, arguments)], str(said), vars(fault)]
        print(json.dumps(order), file=self._server.stdin, flush=True)
        outcome = Outcome(*json.loads(self._server.stdout.readline()), said.read_text())
        said.unlink()
        return outcome

    def close(self):
        self._server.communicate()


def _target(pid, fault):
    return -pid if fault.kind == signal.SIGINT else pid


def _obey(folder, arguments, said, fault):
    from retick_cli import main

    os.setsid()
    os.chdir(folder)
    os.dup2(os.open(said, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)
    os.dup2(1, 2)
    with open(os.environ["FAULT_PLAN"], "r+b") as plan:
        target = _target(os.getpid(), fault)
        plan.write(_PLAN.pack(0, fault.moment, fault.kind, target, os.fsencode(folder)))
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        code = main(arguments)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        sys.stdout.flush()
    except KeyboardInterrupt:  # It came as the options were read.
        code = 1
    except BaseException:
        code = 70
        traceback.print_exc()
    finally:
        os._exit(code)


def _is_running(group):
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, its_group = status.read_text().rpartition(")")[2].split()[:3]
            if state != "Z" and int(its_group) == group:
                return True
    return False


def _leaves_orphans(group):
    deadline = time.monotonic() + 120
    while _is_running(group):
        if time.monotonic() > deadline:
            os.killpg(group, signal.SIGKILL)
            return True
        time.sleep(0.1)
    return False


def _serve():
    for name in ("retick_cli", "retick_runner", "retick_detcheck", "distributed", "pyarrow"):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for line in sys.stdin:
        *order, fields = json.loads(line)
        fault, began = Fault(**fields), time.monotonic()
        if (pid := os.fork()) == 0:
            _obey(*order, fault)
        if fault.delay is not None:
            time.sleep(fault.delay)
            with contextlib.suppress(ProcessLookupError):
                os.kill(_target(pid, fault), fault.kind)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        seconds, orphans = time.monotonic() - began, _leaves_orphans(pid)
        moments = _PLAN.unpack(Path(os.environ["FAULT_PLAN"]).read_bytes())[0]
        print(json.dumps([code, moments, seconds, orphans]), flush=True)


if __name__ == "__main__":
    _serve()
