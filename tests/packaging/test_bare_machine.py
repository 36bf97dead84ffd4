"""An installation on a machine with no compiler, OpenCL or display."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from retick import _extras

HASHES = Path(__file__).resolve().parents[2] / "baselines" / "hashes"
# Two colonies, one of them with a scripted rate function, and a scene of scripted systems.
RUNS = {"growth": "fp32_pinned", "toggle": "fp32_pinned", "arena": "fpx16_16"}
PROGRAM = """
import sys

sys.modules.update(dict.fromkeys(["pyopencl", "ziglang", "tkinter", "pygame", "websockets"]))
from retick_cli import main

for scene in sys.argv[1:]:
    assert main(["run", scene, "--ticks=40", "--threads=1", "--quiet", f"--hashes={scene}"]) == 0
"""


def test_colonies_and_scripts_run_and_give_the_usual_hashes(tmp_path):
    environment = {"PATH": str(tmp_path), "HOME": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM, *RUNS],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("native/unavailable") == 1
    assert _extras.install_command("native") in result.stderr
    for scene, math in RUNS.items():
        expected = (HASHES / f"{scene}.{math}.hashes").read_text().splitlines()
        assert (tmp_path / scene).read_text().splitlines() == expected[:41]


GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("origin", "requirement"),
    [
        ({"url": "file:///a%20b/retick.whl"}, "/a b/retick.whl[view]"),
        ({"url": "ssh://example.org/r", **GIT}, "retick[view] @ git+ssh://example.org/r@abc"),
        ({"url": "file:///r", **GIT}, "retick[view] @ git+file://localhost/r@abc"),
    ],
)
def test_an_extra_comes_from_where_retick_did(monkeypatch, origin, requirement):
    found = SimpleNamespace(read_text=lambda name: json.dumps(origin))
    monkeypatch.setattr("importlib.metadata.distribution", lambda name: found)
    assert shlex.split(_extras.install_command("view"))[-2:] == ["install", requirement]
