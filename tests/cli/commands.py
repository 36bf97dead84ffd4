"""Runs the installed `retick` command as a user would."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

RETICK = str(Path(sys.executable).with_name("retick"))
HEADLESS = Path(__file__).resolve().parents[2] / "fixtures" / "headless.json"


def retick(*arguments):
    return subprocess.run(
        [RETICK, *map(str, arguments)], capture_output=True, text=True, timeout=300
    )


@contextmanager
def started(*arguments, stderr=subprocess.PIPE, env=None):
    command = [RETICK, *map(str, arguments)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=stderr, text=True, env=env
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
