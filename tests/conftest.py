import signal
from pathlib import Path

import pytest
import structlog

from retick import _log


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, and the tests that send one would hang.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def fresh_log():
    """Keep one test's rate limit and structlog configuration from reaching the next."""
    yield
    _log.flush()
    structlog.reset_defaults()


@pytest.fixture
def shared():
    """The folder of outside data that may lie beside the checkout."""
    path = Path(__file__).resolve().parents[2] / "shared"
    if not path.is_dir():
        pytest.skip("../shared is absent")
    return path
