import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from retick_cli import _demo
from tests.cli.commands import RETICK


@pytest.mark.parametrize("command", [[], ["run"], ["new"], ["demo"]])
def test_help_loads_no_engine(command):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "retick_cli", *command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.startswith("usage: retick")
    imported = set(re.findall(r"\| +(\w+)", result.stderr))
    assert "argparse" in imported
    assert not imported & {"retick", "numpy", "rich", "structlog"}


def test_no_command_is_a_usage_error(cli):
    assert (cli().returncode, cli("fly").returncode) == (2, 2)


def test_a_closed_pipe_gives_no_traceback():
    read, write = os.pipe()
    os.close(read)
    result = subprocess.run([RETICK, "new", "--list"], stdout=write, stderr=subprocess.PIPE)
    os.close(write)
    assert (result.returncode, result.stderr) == (1, b"")


def test_every_scene_is_listed_with_a_sentence(cli):
    scenes = json.loads(cli("new", "--list", "--json").stdout)
    assert {"particles", "simtick"} <= set(scenes)
    assert all(summary.endswith(".") for summary in scenes.values())
    lines = cli("new", "--list").stdout.splitlines()
    assert dict(line.split(maxsplit=1) for line in lines) == scenes


def test_a_copy_of_each_scene_runs_as_the_scene_does(cli):
    for scene in json.loads(cli("new", "--list", "--json").stdout):
        assert cli("new", f"my_{scene}.py", "--from", scene).returncode == 0
        for model, file in ((scene, "a.txt"), (f"my_{scene}.py", "b.txt")):
            result = cli("run", model, "--ticks", 2, "--hashes", file, "--backend", "interp")
            assert result.returncode == 0, result.stderr
        assert Path("a.txt").read_text() == Path("b.txt").read_text()


def test_new_replaces_a_file_only_when_told_to(cli):
    Path("m.py").write_text("mine")
    result = cli("new", "m.py", "--from", "simtick")
    assert (result.returncode, Path("m.py").read_text()) == (2, "mine")
    assert "--overwrite" in result.stderr
    assert cli("new", "m.py", "--from", "simtick", "--overwrite").returncode == 0
    assert "def build" in Path("m.py").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "FILE --list is required"),
        ("m.py --from simtik", "did you mean the scene 'simtick'?"),
        ("simtick", "simtick.py --from simtick"),
        ("absent/m.py", "cannot write"),
    ],
)
def test_new_refuses_bad_input_and_writes_nothing(cli, arguments, cause):
    result = cli("new", *arguments.split())
    assert (result.returncode, os.listdir()) == (2, [])
    assert cause in result.stderr


def test_the_demo_records_verifies_and_draws_and_its_suggestions_work(cli, monkeypatch):
    monkeypatch.setattr(_demo, "COUNT", 100)
    result = cli("demo")
    assert (result.returncode, result.stderr.count("1200/1200")) == (0, 2)
    assert "bit for bit" in result.stdout
    assert cli("replay", "retick-demo/ecosystem.rtl").returncode == 0
    assert Path("retick-demo/ecosystem.png").read_bytes().startswith(b"\x89PNG")
    lines = result.stdout.split("Next:\n")[1].splitlines()
    view, *others = (shlex.split(line, comments=True)[1:] for line in lines)
    assert view == ["view", "retick-demo/ecosystem.rtl"]
    assert [cli(*command).returncode for command in others] == [0] * len(others)


def test_the_version_is_the_librarys(cli):
    assert cli("--version").stdout == "retick " + cli("config", "--version").stdout
