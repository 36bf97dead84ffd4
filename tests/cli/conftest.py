from subprocess import CompletedProcess

import pytest

from retick_cli import main


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    """Run a command line in this process, which is quicker than starting another."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return CompletedProcess(arguments, code, *capsys.readouterr())

    return run
