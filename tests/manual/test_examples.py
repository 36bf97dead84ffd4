import pytest

from tests.manual.pages import PAGES, ROOT, blocks
from tests.manual.reader import faults, follow

ELSEWHERE = {
    "c-reference": "its C is the declarations of the headers, which the build compiles",
    "python-reference": "it is generated from the code",
    "performance": "its one command measures every suite, which takes many minutes",
    "sweeps": "tests/sweep/test_manual.py follows it, where Dask is installed",
}
WRITTEN = [page for page in PAGES if page.stem not in ELSEWHERE and blocks(page)]


def test_the_page_that_needs_dask_is_well_marked():
    assert list(faults(blocks(ROOT / "docs" / "sweeps.md"))) == []


@pytest.mark.parametrize("page", WRITTEN, ids=lambda page: page.stem)
def test_each_example_runs_or_says_why_not(page, request):
    follow(page, request)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("    retick run life --ticks 1", "fence it"),
        ("```bash\ntrue\n```", "fence it"),
        ("```text\n$ retick demo\n```", "belongs in a block of sh"),
        ("```c\nint main(void);\n```", "give it a file"),
        ("<!-- file: a.py -->\n```python\n1 / 0\n```", "no later command uses a.py"),
        ("<!-- not run -->\n```sh\nfalse\n```", "says nothing"),
        ("<!-- not run `view`: waits -->\n```sh\ntrue\n```", "no command has"),
        ("<!-- not run: slow -->\n\nWords.\n\n```sh\nfalse\n```", "exited with 1"),
        ("<!-- not run: slow -->\n```sh\nretick run life --tics 1\n```", "retick refuses"),
        ("<!-- not run: slow -->\n```python\ndef\n```", "syntax"),
        ("```json\n{,}\n```", "Expecting"),
        ("```sh\nretick run absent.py --ticks 1\n```", "exited with 2"),
        ("```python\ndef test_it():\n    assert 0, 'planted'\n```", "planted"),
        ("```python\nprint(1)\n```\n<!-- output -->\n```text\n2\n```", "got"),
    ],
    ids=range(14),
)
def test_a_planted_fault_is_found(text, cause, tmp_path, request):
    (tmp_path / "a.md").write_text(text)
    with pytest.raises(AssertionError, match=cause):
        follow(tmp_path / "a.md", request)
