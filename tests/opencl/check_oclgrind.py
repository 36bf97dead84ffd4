"""No kernel races, reads what nobody wrote, or steps outside its allocation."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


def grind(*arguments):
    if not shutil.which("oclgrind"):
        message = "Oclgrind is missing; run: apt-get install oclgrind"
        (pytest.fail if os.environ.get("RETICK_REQUIRE_OPENCL") else pytest.skip)(message)
    checks = ["--data-races", "--uniform-writes", "--uninitialized"]
    # Oclgrind lacks some of the instructions that optimising and inlining bring in.
    options = {**os.environ, "RETICK_OPENCL_OPTIONS": "-cl-opt-disable -Dalways_inline=noinline"}
    command = ["oclgrind", *checks, sys.executable, "-m", "tests.opencl.grind", *arguments]
    root = Path(__file__).parents[2]
    return subprocess.run(
        command, capture_output=True, text=True, cwd=root, env=options, timeout=600
    )


def test_oclgrind_finds_nothing():
    done = grind()
    # Its compiler counts warnings aloud, even when told to give none.
    report = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", done.stderr)
    assert (done.returncode, done.stdout, report) == (0, "ran on Oclgrind\n", "")


def test_oclgrind_finds_planted_faults():
    report = grind("planted").stderr
    assert all(each in report for each in ("data race", "Invalid write", "ninitialized value"))
