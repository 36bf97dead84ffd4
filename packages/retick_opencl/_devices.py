"""Finding devices, and what each vendor's need."""

import functools
import os
import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from retick import RetickError, _extras
from retick._arguments import one_of

KINDS = ("opencl", "cuda", "metal")
INSTALL_POCL = "apt-get install pocl-opencl-icd"

_NVIDIA_VENDOR_ID = 0x10DE
_ARGUMENT_BYTES = 1024
_WHERE_TO_GET = {
    "opencl": f"install your GPU's driver, or PoCL to run on the processor ({INSTALL_POCL})",
    "cuda": "install NVIDIA's driver with its OpenCL library, and check that nvidia-smi works",
    "metal": "it needs a Mac with Apple's own GPU",
}
_NOUNS = {"opencl": "OpenCL device", "cuda": "NVIDIA GPU", "metal": "Apple GPU"}


@dataclass(frozen=True)
class Device:
    """One OpenCL device. `index` counts those of `kind`, GPUs first, as `--device-index` does."""

    kind: str
    index: int
    name: str
    platform: str
    driver: str
    is_gpu: bool
    memory_bytes: int
    """The most that a world can use: the size of the largest buffer."""
    _handle: Any = field(repr=False, compare=False)

    def __str__(self) -> str:
        return f"{self.kind}:{self.index} ({self.name})"


def opencl() -> Any:
    """pyopencl, which is imported only once it is needed."""
    _extras.require("opencl", "pyopencl")
    try:
        import pyopencl
        import pyopencl.characterize
    except ImportError as error:
        raise RetickError(f"pyopencl does not load ({error}); {_WHERE_TO_GET['opencl']}") from None
    return pyopencl


@functools.cache
def _handles() -> tuple[Any, ...]:
    cl, found = opencl(), []
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # The loader reports having no driver as an error.
        platforms = []
    for platform in platforms:
        try:
            found += platform.get_devices()
        except cl.Error:  # Likewise a driver that has no device.
            continue
    return tuple(sorted(found, key=lambda handle: not handle.type & cl.device_type.GPU))


def _vendor_kind(handle: Any) -> str:
    if handle.type & opencl().device_type.GPU:
        if handle.vendor_id == _NVIDIA_VENDOR_ID:
            return "cuda"
        if handle.vendor.startswith("Apple"):
            return "metal"
    return "opencl"


def devices(kind: str = "opencl") -> list[Device]:
    """All devices; or for "cuda" NVIDIA's GPUs, and for "metal" Apple's."""
    one_of("kind", kind, KINDS)
    handles = [each for each in _handles() if kind in ("opencl", _vendor_kind(each))]
    return [
        Device(
            kind,
            index,
            handle.name.strip(),
            handle.platform.name.strip(),
            handle.driver_version.strip(),
            bool(handle.type & opencl().device_type.GPU),
            handle.max_mem_alloc_size,
            handle,
        )
        for index, handle in enumerate(handles)
    ]


def choose(kind: str, index: int) -> Device:
    found = devices(kind)
    if not found:
        raise RetickError(
            f"the back end {kind!r} found no {_NOUNS[kind]}; {_WHERE_TO_GET[kind]}, "
            "or use the back end 'cpu'"
        )
    if index >= len(found):
        raise RetickError(f"there is no {kind}:{index}; choose from {', '.join(map(str, found))}")
    return found[index]


def shortcoming(device: Device) -> str | None:
    """Why no kernel of ours can run on the device, if that is so."""
    handle = device._handle
    if not (handle.available and handle.compiler_available):
        return "it is not available, or has no compiler"
    # A device of OpenCL 1.0 does not know the second question.
    for name in ("version", "opencl_c_version"):
        text = getattr(handle, name).strip()
        found = re.search(r"(\d+)\.(\d+)", text)
        if found is None or (int(found[1]), int(found[2])) < (1, 2):
            return f"it has {text or 'no version'}, and 1.2 is needed"
    if handle.address_bits != 64 or not handle.endian_little:
        return "it lacks 64-bit addresses, or is big-endian"
    # The embedded profile promises neither of these.
    if handle.profile.strip() != "FULL_PROFILE" and "cles_khr_int64" not in handle.extensions:
        return "it lacks 64-bit integers"
    if handle.max_parameter_size < _ARGUMENT_BYTES:
        return f"its kernels take fewer than {_ARGUMENT_BYTES} bytes of arguments"
    return None


def build_options(device: Device) -> tuple[str, ...]:
    """The options for every program on a device, and after them RETICK_OPENCL_OPTIONS."""
    cl, handle = opencl(), device._handle
    options = ["-cl-std=CL1.2", "-w"]
    # Without it a quotient may be 2.5 ulp out. A device that lacks the bit must refuse the option.
    if handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
        options.append("-cl-fp32-correctly-rounded-divide-sqrt")
    match _vendor_kind(handle):
        case "cuda":
            # A PTX multiply and add that name no rounding mode may be fused by the assembler,
            # after the compiler that heeded the pragma and in a way that varies with the kernel.
            options.append("-DRTK_GUARD_PRODUCTS")
        case "metal":
            options.append("-DRTK_NO_F64")  # Apple's GPUs have no double.
    try:
        return (*options, *shlex.split(os.environ.get("RETICK_OPENCL_OPTIONS", "")))
    except ValueError as error:
        raise RetickError(f"RETICK_OPENCL_OPTIONS cannot be read ({error}); mend it") from None


def group_size(device: Device) -> int:
    """One size for every launch, since some drivers compile a kernel again for each that is new."""
    # Four of NVIDIA's warps of 32. Apple's GPUs take at most 256, and fewer for a large kernel.
    wanted = {"cuda": 128, "metal": 64}.get(
        _vendor_kind(device._handle), 64 if device.is_gpu else 256
    )
    return min(wanted, largest_group(device))


def largest_group(device: Device) -> int:
    """A group has a limit in all, and another along each axis."""
    return int(min(device._handle.max_work_group_size, device._handle.max_work_item_sizes[0]))
