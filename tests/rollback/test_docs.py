import re
from pathlib import Path


def test_the_example_of_the_manual_runs():
    page = (Path(__file__).parents[2] / "docs" / "rollback.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(example, names)
    assert names["theirs"].agreed_tick > 290
