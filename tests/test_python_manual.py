import re
import runpy
from pathlib import Path

import pytest

pytest.importorskip("gymnasium", reason="needs the extra `gym`")
from tools import generate_reference

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize(("page", "left"), [("embedding-python", 2), ("batch", 1)])
def test_the_examples_run_as_one_file(page, left, tmp_path, monkeypatch):
    examples = re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)
    (tmp_path / "host.py").write_text("\n".join(examples))
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(tmp_path / "host.py"))
    assert len(list(tmp_path.iterdir())) == 1 + left


def test_the_reference_is_what_the_code_says():
    is_current = generate_reference.PAGE.read_text(encoding="utf-8") == generate_reference.page()
    assert is_current, "a public name or docstring has changed; run tools/generate_reference.py"


def test_the_reference_has_every_member_of_the_main_classes():
    import retick as rt

    sections = dict(re.findall(r"### (\w+)\n(.*?)(?=\n##)", generate_reference.page(), re.DOTALL))
    for cls in (rt.Engine, rt.World, rt.Batch):
        listed = set(re.findall(r"^- `(\w+)", sections[cls.__name__], re.MULTILINE))
        assert listed - {cls.__name__} == {name for name in dir(cls) if not name.startswith("_")}
