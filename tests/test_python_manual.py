import re

import pytest

pytest.importorskip("gymnasium", reason="needs the extra `gym`")
from tools import generate_reference


def test_the_reference_is_what_the_code_says():
    is_current = generate_reference.PAGE.read_text(encoding="utf-8") == generate_reference.page()
    assert is_current, "a public name or docstring has changed; run tools/generate_reference.py"


def test_the_reference_has_every_member_of_the_main_classes():
    import retick as rt

    sections = dict(re.findall(r"### (\w+)\n(.*?)(?=\n##)", generate_reference.page(), re.DOTALL))
    for cls in (rt.Engine, rt.World, rt.Batch):
        listed = set(re.findall(r"^- `(\w+)", sections[cls.__name__], re.MULTILINE))
        assert listed - {cls.__name__} == {name for name in dir(cls) if not name.startswith("_")}
