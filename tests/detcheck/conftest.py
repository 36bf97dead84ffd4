import pytest

from retick_cli import main


@pytest.fixture
def detcheck(capfd, tmp_path, monkeypatch):
    """Run the command in this process and an empty folder; give its code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        code = main(["detcheck", *map(str, arguments)])
        return code, *capfd.readouterr()

    return run
