import pytest

from tests.record import sample


@pytest.fixture(scope="session")
def checkpoint():
    return sample.checkpoint()


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """A log's path, and the hashes that the run had."""
    path = tmp_path_factory.mktemp("record") / "sample.rtl"
    return path, sample.record(path)


@pytest.fixture(scope="session")
def log(recording):
    return recording[0].read_bytes()
