"""Builds C against the installation, as its documentation says to."""

import json
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.cli.commands import retick

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "native" / "examples"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]


def needs(*programs, package="build-essential"):
    return pytest.mark.skipif(
        sys.platform != "linux" or not all(map(shutil.which, programs)),
        reason=f"needs Linux with {' and '.join(programs)}; run: apt-get install {package}",
    )


def output(*command, timeout=900, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options
    )
    assert result.returncode == 0, f"{command[0]}: {result.stdout[-2000:]}{result.stderr[-4000:]}"
    return result.stdout


@cache
def config():
    return json.loads(retick("config", "--json").stdout)


def build(target, *arguments, compiler="cc"):
    """Compile and link a program, or a plugin if `target` ends in .so."""
    shared = ["-shared", "-fPIC"] * (Path(target).suffix == ".so")
    standard = "-std=c++17" if "++" in compiler else "-std=c11"
    flags = [standard, *STRICT, *shared, *config()["cflags"]]
    output(compiler, *flags, *arguments, *config()["libs"], "-o", target)
    return target


def hashes(engine, ticks):
    return [engine.state_hash() for _ in range(ticks) if engine.step()]
