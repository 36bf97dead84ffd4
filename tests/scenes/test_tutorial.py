"""Follows docs/tutorial.md as a reader would."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from retick_cli import main

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_each_step_runs_and_the_result_is_the_flock_scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```(\w+)\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    assert {language for language, _ in blocks} == {"python", "sh", "text"}
    for language, text in blocks:
        if language == "python":
            with open("birds.py", "a") as model:
                model.write(text)
        elif language == "sh":
            for program, *arguments in map(shlex.split, text.splitlines()):
                assert (program, main(arguments)) == ("retick", 0)
        else:
            assert subprocess.check_output([sys.executable, "birds.py"], text=True) == text

    assert main(["run", "flock", "--ticks", "100", "--hashes", "scene.txt"]) == 0
    slow, fast, scene = (Path(f"{name}.txt").read_text() for name in ("slow", "fast", "scene"))
    assert len(scene.splitlines()) == 101
    assert slow == fast == scene
