"""Where a colony can run."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from retick import Engine, RetickError
from retick._arguments import shown
from retick_colony._enums import BackendKind
from retick_colony._errors import ColonyTypeError, ColonyValueError
from retick_colony._struct import as_integer


class BackendInfo(NamedTuple):
    kind: BackendKind
    name: str
    device: str
    device_index: int
    native: bool


def _checked(backend: object) -> BackendKind:
    if not isinstance(backend, BackendKind):
        raise ColonyTypeError(f"backend is {shown(backend)}; give a BackendKind, such as its CPU")
    return backend


def _devices(backend: BackendKind) -> Sequence[Any]:
    try:
        import retick_opencl

        return retick_opencl.devices(backend.name.lower())
    except (ImportError, RetickError):
        return ()


def backend_device_count(backend: BackendKind) -> int:
    return 1 if _checked(backend) is BackendKind.CPU else len(_devices(backend))


def backend_available(backend: BackendKind, device_index: int = 0) -> bool:
    return as_integer(device_index, "device_index") < backend_device_count(backend)


def engine_backend(backend: BackendKind, device_index: int) -> str:
    """The engine's name for a device."""
    index = as_integer(device_index, "device_index")
    if _checked(backend) is not BackendKind.CPU:
        return f"{backend.name.lower()}:{index}"
    if index != 0:
        raise ColonyValueError(f"device_index is {index}, and the CPU is one device; use 0")
    return "auto"


def backend_of(engine: Engine) -> BackendInfo:
    driver: Any = engine._backend.device
    if driver is None:
        return BackendInfo(BackendKind.CPU, "retick-cpu", "host", 0, True)
    device = driver.device
    kind = BackendKind[device.kind.upper()]
    return BackendInfo(kind, "retick-opencl", device.name, device.index, True)
