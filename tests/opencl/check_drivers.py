"""What the specification lets a GPU's driver do, and PoCL never does."""

import dataclasses
from types import SimpleNamespace

import pytest

import retick as rt
from retick.native._cache import open_cache
from retick_opencl import _devices, _programs
from retick_runner import load

SOURCE = "__kernel void mine(__global int *a) { *a = 1; }"
APPLE_M1 = {
    "available": True,
    "compiler_available": True,
    "version": "OpenCL 1.2 ",
    "opencl_c_version": "OpenCL C 1.2 ",
    "address_bits": 64,
    "endian_little": True,
    "profile": "FULL_PROFILE",
    "extensions": "",
    "max_parameter_size": 4096,
}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, None),
        ({"version": "OpenCL 3.0 CUDA"}, None),
        ({"profile": "EMBEDDED_PROFILE", "extensions": "cles_khr_int64"}, None),
        ({"profile": "EMBEDDED_PROFILE"}, "64-bit integers"),
        ({"max_parameter_size": 256}, "fewer than 1024 bytes"),
        ({"compiler_available": False, "opencl_c_version": ""}, "no compiler"),
        ({"version": "OpenCL 1.0", "opencl_c_version": None}, "OpenCL 1.0, and 1.2 is needed"),
        ({"opencl_c_version": "OpenCL C 1.1 Mesa"}, "1.2 is needed"),
    ],
)
def test_a_device_that_falls_short_is_told_why(device, change, reason):
    other = dataclasses.replace(device, _handle=SimpleNamespace(**APPLE_M1 | change))
    found = _devices.shortcoming(other)
    assert found is None if reason is None else reason in found


def test_a_group_fits_the_first_axis(device):
    handle = SimpleNamespace(type=0, max_work_group_size=1024, max_work_item_sizes=[16, 16, 4])
    assert _devices.group_size(dataclasses.replace(device, _handle=handle)) == 16


def test_programs_are_kept_for_a_driver_with_no_cache(device, monkeypatch):
    monkeypatch.setattr(_devices.opencl().characterize, "has_src_build_cache", lambda _: False)
    compiled, built, folder = _programs._compiled, [], open_cache("opencl").folder
    monkeypatch.setattr(_programs, "_compiled", lambda *a: built.append(a) or compiled(*a))
    (folder / "lock").touch()  # as a killed pyopencl leaves it

    def build():
        [kernel] = _programs._built.__wrapped__(device._handle, SOURCE, ()).all_kernels()
        assert kernel.function_name == "mine"
        return len(built)

    assert (build(), build()) == (1, 1)
    for binary in folder.glob("*.bin"):
        binary.write_bytes(binary.read_bytes()[:-9])
    assert (build(), build()) == (2, 2)
    with pytest.raises(rt.RetickError, match="could not build it"):
        _programs.build(device, "no C", (), "it")


def test_a_transfer_that_the_driver_drops_is_noticed(monkeypatch):
    cl = _devices.opencl()

    def dropped(queue, *_, **__):
        event = cl.UserEvent(queue.context)
        event.set_status(cl.status_code.OUT_OF_RESOURCES)
        return event

    with load("life", backend="opencl") as engine:
        engine.step()
        monkeypatch.setattr(cl, "enqueue_copy", dropped)
        with pytest.raises(rt.RetickError, match="has failed"):
            engine.state_hash()
