"""Writes what each tool stores, once for each release that changes one of those formats.

Copy the .py, .c and .toml files and config.json of the last release into a new folder, and from
the root of the repository run: python -m tests.releases.make_fixtures fixtures/releases/NAME
"""

import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import retick_colony as rc
from tests.cli.commands import RETICK
from tests.embedding.toolchain import build, output

COMMANDS = """\
run walk.py --ticks 3 --seed 5 --parameter count=3 --output walk.rtk --prof-out profile.json
run walk.py --ticks 3 --plugin ./nudge.so --replay nudged.rtl
run cells.py --ticks 3 --seed 5 --output cells.rtk
run cells.py --ticks 3 --seed 5 --output cells.json
run legacy.py --ticks 3 --seed 5 --output legacy.rtk
run legacy.py --ticks 3 --seed 5 --output legacy.json
detcheck walk.py --ticks 3 --matrix matrix.toml --output report --update hashes
bench walk.py --ticks 3 --rounds 9 --baseline bench.json --update
sweep walk.py --seeds 1..1 --grid count=[2,3] --ticks 3 --workers 1 --output sweep
"""


def main(folder):
    os.environ["RETICK_BENCH_MACHINE"] = "fixture"
    # Files note their model's whole path, which should not be that of somebody's checkout.
    with tempfile.TemporaryDirectory(prefix="retick-") as scratch, chdir(scratch):
        shutil.copytree(folder, ".", dirs_exist_ok=True)
        build("nudge.so", "nudge.c")
        for command in COMMANDS.splitlines():
            output(RETICK, *command.split())
        colony = rc.load_checkpoint_bundle("cells.json").simulation
        rc.save_scene(rc.capture_scene(colony), "scene.json")
        Path("report/matrix.json").rename("detcheck.json")
        left_out = shutil.ignore_patterns("report", "*.so", ".lock", "__pycache__")
        shutil.copytree(".", folder, ignore=left_out, dirs_exist_ok=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
