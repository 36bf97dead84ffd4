"""Commands take names that the locale cannot spell, and write files that other locales read."""

import importlib.util
import json
import os
import shlex
import subprocess
import sys

from retick_cli import main

IN_ORDER = "import json, sys, retick_cli; sys.exit(any(map(retick_cli.main, json.load(sys.stdin))))"
PLAIN = "--backend interp --threads 1"
COMMANDS = [
    "new été.py --from life",
    f"run été.py {PLAIN} --ticks 2 --replay é.rtl --hashes é.txt --prof-out é.json",
    f"replay é.rtl {PLAIN} --expect é.txt",
    "inspect é.rtl",
    "new côlonie.py --from growth",
    f"run côlonie.py {PLAIN} --steps 2 --output cé.json",
    f"run côlonie.py {PLAIN} --steps 2 --resume cé.json --output dé.json",
]
STUDIES = [
    f"export é.rtl {PLAIN} --output éx",
    f"sweep été.py {PLAIN} --seeds 1 --ticks 2 --workers 1 --output sé",
    "run-manifest sé/manifest.json --overwrite",
]


def test_commands_in_the_ascii_locale(tmp_path, monkeypatch):
    (folder := tmp_path / "mes données 東").mkdir()
    studies = STUDIES if importlib.util.find_spec("distributed") else []
    # As Python decodes a command line there.
    lines = (each.encode().decode("ascii", "surrogateescape") for each in COMMANDS + studies)
    result = subprocess.run(
        [sys.executable, "-c", IN_ORDER],
        input=json.dumps([*map(shlex.split, lines)]).encode(),
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        cwd=folder,
        capture_output=True,
    )
    assert result.returncode == 0, result.stderr.decode()
    assert "Wrote été.py" in result.stdout.decode()
    origin = json.loads((folder / "dé.json").read_bytes())["provenance"]
    assert origin["model"]["path"] == str(folder / "côlonie.py")
    assert origin["resume"]["path"] == str(folder / "cé.json")
    if studies:
        monkeypatch.chdir(folder)
        assert main(shlex.split(studies[-1])) == 0
