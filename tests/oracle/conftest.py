import pytest


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    """Keep random models out of the user's cache of compiled code."""
    monkeypatch.setenv("RETICK_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "oracle-cache"))
