import pytest
import structlog.testing


@pytest.fixture
def log():
    """The log events of the test, as structlog's dicts."""
    capture = structlog.testing.LogCapture()
    structlog.configure(processors=[capture])
    return capture.entries
