from tests.manual.pages import ROOT
from tests.manual.reader import follow


def test_each_example_runs_or_says_why_not(request):
    follow(ROOT / "docs" / "sweeps.md", request)
