import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_example_runs(tmp_path, capsys):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    file = tmp_path / "example.py"
    file.write_text(example)
    exec(compile(example, file, "exec"), {"__name__": "example"})
    # 600 ticks at 1 unit a second, with 1/60 rounded to 1092/65536.
    assert f"[{600 * 1092 / 65536:.8f}" in capsys.readouterr().out


def test_every_page_is_listed_and_every_link_leads_somewhere():
    readme = (ROOT / "README.md").read_text()
    pages = sorted((ROOT / "docs").glob("*.md"))
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme] == []
    for page in [ROOT / "README.md", *pages]:
        for target in re.findall(r"\]\(([\w./]+\.md)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
