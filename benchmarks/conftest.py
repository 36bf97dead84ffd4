import functools
from pathlib import Path

import pytest

import retick as rt
from benchmarks import compiled


def pytest_addoption(parser):
    parser.addoption("--isa", help="the instruction set of Retick and its C peers (default: best)")


@pytest.fixture(scope="session")
def isa(pytestconfig):
    return pytestconfig.getoption("isa") or rt.instruction_sets()[-1]


@pytest.fixture(scope="session")
def c_peer(isa, tmp_path_factory):
    """Loads a C file of this folder by its name."""
    folder = tmp_path_factory.mktemp("peers")
    return functools.cache(lambda name: compiled.load(Path(__file__).parent / name, isa, folder))
