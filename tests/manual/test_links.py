import re
from functools import cache

from tests.manual.pages import PAGES, ROOT, anchors, links

anchors = cache(anchors)


def broken(page):
    for target in links(page):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        if not path.exists() or (anchor and anchor not in anchors(path)):
            yield f"{page.name}: {target}"


def test_every_link_leads_to_a_file_and_a_heading():
    assert [fault for page in PAGES for fault in broken(page)] == []


def test_a_planted_link_is_found(tmp_path):
    (page := tmp_path / "a.md").write_text("# A `b`\n\n[1](#a-b) [2](a.md#b) ![3](c.png)")
    assert list(broken(page)) == ["a.md: a.md#b", "a.md: c.png"]


def test_the_readme_lists_every_page():
    listed = {ROOT / target for target in links(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page not in listed] == []


def test_every_page_that_the_source_names_exists():
    folders = (ROOT / name for name in ("native", "packages", "tools"))
    files = (f for folder in folders for end in ("c", "h", "py") for f in folder.rglob(f"*.{end}"))
    named = {page for file in files for page in re.findall(rb"docs/[\w-]+\.md", file.read_bytes())}
    assert named and [page for page in named if not (ROOT / page.decode()).exists()] == []
