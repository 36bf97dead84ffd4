import pytest

import retick_checkpoint
import retick_runner
from tests.cli.conftest import cli, in_empty_folder  # noqa: F401


@pytest.fixture(scope="session")
def arena(tmp_path_factory):
    """The path of the scene's checkpoint."""
    path = tmp_path_factory.mktemp("arena") / "arena.rtk"
    with retick_runner.load("arena", backend="interp", threads=1) as engine:
        retick_checkpoint.save(engine, path)
    return path
