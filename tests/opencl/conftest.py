"""These tests need an OpenCL device. Those in check_*.py take longer: tools/test -e devices."""

import os

import pytest

import retick as rt
from retick_opencl._devices import choose
from retick_opencl._selftest import self_test


@pytest.fixture(autouse=True)
def device(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("RETICK_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "opencl-cache"))
    monkeypatch.delenv("RETICK_OPENCL_OPTIONS", raising=False)
    try:
        return choose("opencl", 0)
    except rt.RetickError as error:
        (pytest.fail if os.environ.get("RETICK_REQUIRE_OPENCL") else pytest.skip)(str(error))


@pytest.fixture
def options(monkeypatch):
    return lambda *words: monkeypatch.setenv("RETICK_OPENCL_OPTIONS", " ".join(words))


@pytest.fixture
def pocl(device):
    if device.platform != "Portable Computing Language":
        pytest.skip("what these options do is known only for PoCL")


@pytest.fixture
def fusing(pocl, device, options):
    options("-DRTK_IGNORE_FP_CONTRACT")
    if not self_test(device).fallbacks:
        pytest.skip("this processor has no fused multiply-add")
