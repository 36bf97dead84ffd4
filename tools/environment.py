"""Keep `.venv` in step with the checkout, doing only the steps whose inputs have changed.

Usage: environment.py [--no-build] [DEPENDENCY_GROUP ...]
"""

import fcntl
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
PIP_INSTALL = [str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check"]
EDITABLE = ["--config-settings=build-dir=build/editable", "--editable", "."]
BUILD_INPUTS = [
    "pyproject.toml",
    "CMakeLists.txt",
    "tools/generate_ffi.py",
    "packages/retick/_callbacks.cdef",
    "native/CMakeLists.txt",
    "native/cmake/*",
    "native/**/*.[ch]",
]


def run(doing: str, command: list[str], fix: str) -> None:
    """Run one step, and show its output only if it fails."""
    print(f"retick: {doing}", file=sys.stderr, flush=True)
    result = subprocess.run(
        command,
        cwd=ROOT,
        env={**os.environ, "PATH": f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if result.returncode != 0:
        sys.exit(f"{result.stdout}\nretick: {doing} failed; {fix}")


def recall(name: str) -> list[str]:
    try:
        return list(json.loads((VENV / f"retick-{name}.json").read_text()))
    except (OSError, ValueError):
        return []


def remember(name: str, values: list[str]) -> None:
    (VENV / f"retick-{name}.json").write_text(json.dumps(values))


def create() -> None:
    # An environment holds absolute paths, so one that moved with its checkout is made again.
    if PYTHON.exists() and recall("root") == [str(ROOT)]:
        return
    if recall("root"):
        shutil.rmtree(ROOT / "build" / "editable", ignore_errors=True)
        shutil.rmtree(VENV)
    python = Path(sys.base_prefix) / "bin" / "python{}.{}".format(*sys.version_info)
    run(
        "creating .venv",
        [str(python) if python.exists() else sys.executable, "-m", "venv", str(VENV)],
        "on Debian and Ubuntu, install python3-venv",
    )
    remember("root", [str(ROOT)])


def install(requirements: list[str]) -> None:
    installed = recall("requirements")
    if missing := sorted(set(requirements) - set(installed)):
        run(
            "installing Python packages into .venv",
            [*PIP_INSTALL, *missing],
            "check that pip can reach its package index",
        )
        remember("requirements", installed + missing)


def build() -> None:
    digest = hashlib.sha256()
    for pattern in BUILD_INPUTS:
        for path in sorted(ROOT.glob(pattern)):
            digest.update(os.fsencode(path) + path.read_bytes())
    # An editable install finds new Python modules by itself, but remembers those that have gone.
    if recall("sources") == [digest.hexdigest()] and all(map(os.path.exists, recall("modules"))):
        return
    compiler = shlex.split(os.environ.get("CC", ""))[:1] or ["cc", "gcc", "clang"]
    if not any(map(shutil.which, compiler)):
        sys.exit(
            f"retick: found no C compiler named {compiler[0]}; install gcc or clang, or set CC"
        )
    run(
        "building the C core",
        [*PIP_INSTALL, "--no-build-isolation", "--no-deps", *EDITABLE],
        "see the errors above (Python's headers are in python3-dev on Debian and Ubuntu)",
    )
    remember("modules", [str(path) for path in ROOT.glob("packages/**/*.py")])
    remember("sources", [digest.hexdigest()])


def main(arguments: list[str]) -> None:
    with (ROOT / "pyproject.toml").open("rb") as file:
        # Two commands started together must not build into the same directory at once.
        fcntl.flock(file, fcntl.LOCK_EX)
        project = tomllib.load(file)
        groups = project["dependency-groups"]
        wanted = [name for name in arguments if name != "--no-build"]
        if unknown := [name for name in wanted if name not in groups]:
            sys.exit(f"retick: no dependency group {unknown[0]!r}; choose from {', '.join(groups)}")
        requirements = [requirement for name in wanted for requirement in groups[name]]
        create()
        if "--no-build" in arguments:
            install(requirements)
            return
        requirements += project["build-system"]["requires"] + groups["build"]
        install(requirements + project["project"]["dependencies"])
        build()


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit("retick: set-up was interrupted; the same command carries on from here")
