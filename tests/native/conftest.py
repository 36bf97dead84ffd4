import shutil

import pytest
import structlog


class Wrapper:
    """A compiler that counts its runs, and may add options after all the others."""

    def __init__(self, path, compiler, last):
        if not shutil.which(compiler):
            pytest.skip(f"{compiler} is not installed")
        self.path, self.log = path, path.with_suffix(".log")
        self.log.touch()
        path.write_text(f'#!/bin/sh\necho "$@" >> "{self.log}"\nexec {compiler} "$@" {last}\n')
        path.chmod(0o700)

    @property
    def runs(self):
        return self.log.read_text().splitlines()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The folder of an empty cache, which this test and its child processes use."""
    monkeypatch.setenv("RETICK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "native"


@pytest.fixture
def use_compiler(tmp_path, monkeypatch, cache):
    def use(compiler="cc", last=""):
        wrapper = Wrapper(tmp_path / "wrapper", compiler, last)
        monkeypatch.setenv("RETICK_CC", str(wrapper.path))
        return wrapper

    return use


@pytest.fixture
def events():
    """The log events of the test."""
    with structlog.testing.capture_logs() as captured:
        yield captured
