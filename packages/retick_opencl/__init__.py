"""The OpenCL back end: the same bits on a GPU as on the processor. See docs/opencl.md."""

from retick_opencl._devices import Device, devices
from retick_opencl._traffic import Traffic, traffic

__all__ = ["Device", "Traffic", "devices", "traffic"]
