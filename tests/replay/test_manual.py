import re
from pathlib import Path

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "replay.md"


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL):
        exec(example, {})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["flock.rtk", "match.rtl"]
