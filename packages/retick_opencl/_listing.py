"""Devices and their self-tests as plain data."""

from typing import Any

from retick import RetickError
from retick_opencl._devices import Device, choose, devices
from retick_opencl._selftest import self_test


def listing(kind: str, *, again: bool) -> dict[str, Any]:
    try:
        choose(kind, 0)
    except RetickError as error:
        return {"backend": kind, "available": False, "devices": [], "reason": str(error)}
    described = [describe(device, again=again) for device in devices(kind)]
    available = any("error" not in device for device in described)
    return {"backend": kind, "available": available, "devices": described}


def describe(device: Device, *, again: bool) -> dict[str, Any]:
    facts = {key: value for key, value in vars(device).items() if key not in ("kind", "_handle")}
    try:
        return facts | vars(self_test(device, again=again))
    except RetickError as error:
        return facts | {"error": str(error)}
