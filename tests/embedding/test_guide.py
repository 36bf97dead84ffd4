import re
import subprocess
import sys
from pathlib import Path

from tests.embedding.toolchain import ROOT, STRICT, needs, output


@needs("cc")
def test_the_guides_program_builds_runs_and_replays_by_its_own_commands(monkeypatch):
    page = (ROOT / "docs" / "embedding-c.md").read_text()
    Path("game.c").write_text("\n".join(re.findall(r"```c\n(.*?)```", page, re.DOTALL)))
    prose = re.sub(r"```.*?```", "", page, flags=re.DOTALL)
    make, link, plugin, replay = re.findall(r"^    ((?:retick|cc) .*)", prose, re.MULTILINE)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    for command in (make, f"{link} {' '.join(STRICT)}", plugin):
        output("sh", "-c", command)

    found = re.fullmatch(r"hero .* rank (\d+); damage (\d+); 301 ticks, .*\n", output("./game"))
    assert 20 < int(found[1]) < 60 and int(found[2]) > 0  # 300 draws of one in eight
    result = subprocess.run(f"{replay} --backend interp", shell=True, capture_output=True)
    assert result.stderr.endswith(b"frames=300 hash_lines=301 result=ok\n")
