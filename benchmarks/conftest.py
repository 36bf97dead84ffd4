import functools
from pathlib import Path

import pytest

import retick as rt
from benchmarks import compiled
from benchmarks.ratios import Ratios, interleave

RATIOS = pytest.StashKey[Ratios]()


def pytest_addoption(parser):
    parser.addoption("--isa", help="the instruction set of Retick and its C peers (default: best)")


def pytest_terminal_summary(terminalreporter, config):
    if RATIOS in config.stash:
        terminalreporter.section(
            f"ratios on {config.getoption('isa') or rt.instruction_sets()[-1]}"
        )
        for line in config.stash[RATIOS].lines():
            terminalreporter.line(line)


@pytest.fixture(scope="session")
def isa(pytestconfig):
    return pytestconfig.getoption("isa") or rt.instruction_sets()[-1]


@pytest.fixture(scope="session")
def ratios(pytestconfig):
    return pytestconfig.stash.setdefault(RATIOS, Ratios())


@pytest.fixture
def side_by_side(benchmark):
    """`ratios.interleave`, for this test."""
    return functools.partial(interleave, benchmark)


@pytest.fixture(scope="session")
def c_peer(isa, tmp_path_factory):
    """Loads a C file of this folder by its name."""
    folder = tmp_path_factory.mktemp("peers")
    return functools.cache(lambda name: compiled.load(Path(__file__).parent / name, isa, folder))
