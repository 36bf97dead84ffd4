"""The core's driver for an OpenCL device. It moves bytes and launches kernels, and no more."""

import collections
import struct
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from retick import RetickError, _log
from retick._arguments import advice
from retick._core import Core, callback, text
from retick._ffi import ffi, lib
from retick.script._plan import Order, Plan, decode
from retick_opencl import _programs
from retick_opencl._devices import build_options, choose, group_size, largest_group, opencl
from retick_opencl._emit import emit, floats_in, program_text
from retick_opencl._memory import Memory
from retick_opencl._selftest import self_test

_OPTIONS = ("inexact", "junk", "strided", "group=N")
# An upload is queued from a copy. Beyond this many bytes of copies, the host waits.
_MOST_STAGED_BYTES = 256 << 20
_count = struct.Struct("<I").pack


class Driver:
    """One engine's queue and memory on a device; a `retick._backends.Device`."""

    def __init__(self, kind: str, index: int, options: Sequence[str]) -> None:
        self.device = device = choose(kind, index)
        self.group = group_size(device)
        for option in options:
            name, _, size = option.partition("=")
            if name == "group" and size.isascii() and size.isdigit() and len(size) < 9:
                self.group = int(size)
            elif option not in _OPTIONS[:-1]:
                raise RetickError(
                    f"the back end has no option {option!r}; {advice(option, _OPTIONS)}"
                )
        most = largest_group(device)
        if not 1 <= self.group <= most:
            raise RetickError(f"group is {self.group}; {device} takes 1 to {most}")
        self._allows_inexact = kind == "metal" or "inexact" in options
        self._prefers_runs = not device.is_gpu and "strided" not in options
        self.verdict = self_test(device)
        self.build_options = build_options(device) + self.verdict._options()
        self.is_exact = True

        self.cl = cl = opencl()
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        try:
            self.queue = cl.CommandQueue(_programs.context(device._handle), properties=profiling)
        except cl.Error as error:
            raise RetickError(
                f"{device} cannot be opened ({error}); see that no other program has it or all "
                "its memory, or choose another device",
                code="unknown",
            ) from None
        self.memory = Memory(device, self.queue, junk="junk" in options)
        self._kernels: list[tuple[Any, int]] = []
        self._plans: dict[bytes, tuple[Any, Any]] = {}
        self._launches: list[tuple[int, Any]] = []
        # pyopencl waits for a transfer whose event is dropped.
        self._transfers: list[Any] = []
        self._staged_bytes = 0

    @property
    def description(self) -> str:
        return f"{self.device.name}, {self.device.platform} {self.device.driver}"

    def attach(self, core: Core) -> None:
        self._core = weakref.ref(core)
        self._handle = ffi.new_handle(self)
        driver = ffi.new("rtk_driver *", lib.rtk_driver_default())
        driver.user, driver.prefers_runs = self._handle, self._prefers_runs
        for name, member in ffi.typeof("rtk_driver").fields:
            if member.type.kind == "function":
                setattr(driver, name, getattr(lib, f"device_{name}"))
        core.check(lib.rtk_engine_use_device(core.pointer, driver))

    def close(self) -> None:
        """Give back the device's memory, once the core has left it."""
        self.memory.buffer = None
        self._kernels.clear()

    def admit(self, floats: Iterable[str], core: Core) -> None:
        """Refuse work in "f32" or "f64" that would be inexact here, unless that is allowed."""
        floats, verdict = set(floats), self.verdict
        if "f64" in floats and verdict.f64 == "absent":
            raise RetickError(
                f"a parallel system uses f64, which {self.device} lacks; use f32 or fixed point, "
                "or choose another device"
            )
        if floats and verdict.failures:
            reason = f"it fails the self-test for {', '.join(verdict.failures)}"
        elif "f64" in floats and verdict.f64 != "exact":
            reason = "it fails the self-test for f64"
        else:
            return
        device = self.device
        cause = f"this program uses floats, and {device} cannot give the processor's bits: {reason}"
        if not self._allows_inexact:
            raise RetickError(
                f"{cause}; use fixed point (math fpx16_16) or another device, or accept that with "
                f"--allow-inexact (in Python, backend='{device.kind}:{device.index},inexact')"
            )
        recorder = ffi.new("rtk_recorder_info *")
        lib.rtk_recorder_get_info(core.pointer, recorder)
        if recorder.active:
            raise RetickError(f"{cause}, so its log would not replay; finish the recording first")
        if self.is_exact:
            self.is_exact = False
            _log.emit("warn", "opencl", "inexact", f"{cause}; results will differ from other runs")

    def admit_plans(self, plans: Iterable[Plan], core: Core) -> None:
        parallel = (plan for plan in plans if plan.order == Order.PARALLEL)
        self.admit((name for plan in parallel for name in floats_in(plan)), core)

    def compile(self, plans: Iterable[Plan], core: Core) -> None:
        """Build the parallel plans that are new, in one program, which is quicker than several."""
        encoded = {plan.encode(): plan for plan in plans if plan.order == Order.PARALLEL}
        new = {key: plan for key, plan in encoded.items() if key not in self._plans}
        self.admit_plans(encoded.values(), core)
        if new:
            self._build_plans(new)

    def _build_plans(self, plans: dict[bytes, Plan]) -> None:
        kernels = [emit(plan, f"plan{number}") for number, plan in enumerate(plans.values())]
        has_f64 = any("f64" in floats_in(plan) for plan in plans.values())
        program = self._build(program_text(kernels), has_f64, "the scripts")
        for key, kernel in zip(plans, kernels, strict=True):
            needs = ffi.new("rtk_need[]", kernel.needs)
            number = self._add_kernel(program, kernel.name)
            built = (number, needs, len(needs), kernel.scratch_size, kernel.can_fail)
            self._plans[key] = ffi.new("rtk_built_plan *", built), needs

    def _build(self, source: str, has_f64: bool, what: str) -> Any:
        options = self.build_options + (() if has_f64 else ("-DRTK_NO_F64",))
        return _programs.build(self.device, source, options, what)

    def _add_kernel(self, program: Any, name: str) -> int:
        try:
            kernel = self.cl.Kernel(program, name)
            largest = self.cl.kernel_work_group_info.WORK_GROUP_SIZE
            most = kernel.get_work_group_info(largest, self.device._handle)
        except self.cl.Error as error:
            raise RetickError(
                f"{self.device} could not load the kernel {name} ({error}); update its driver, or "
                "use the back end 'cpu'",
                code="unknown",
            ) from None
        self._kernels.append((kernel, min(self.group, most)))
        return len(self._kernels) - 1

    def _owner(self) -> Core:
        core = self._core()
        assert core is not None
        return core

    def build_plan(self, encoded: bytes) -> Any:
        if encoded not in self._plans:
            plan = decode(encoded)
            self.admit_plans([plan], self._owner())
            self._build_plans({encoded: plan})
        return self._plans[encoded][0][0]

    def build_routine(self, file: str, name: str) -> int:
        # The core's own use floats only on behalf of a plan or a module.
        if not file.startswith("core/"):
            self.admit(["f32"], self._owner())
        program = self._build(f'#include "{file}"\n', name.endswith("_f64"), file)
        return self._add_kernel(program, name)

    def upload(self, to: int, data: bytes) -> None:
        if self._staged_bytes > _MOST_STAGED_BYTES:
            self._forget_transfers()
        buffer, offset = self.memory.locate(to)
        event = self.cl.enqueue_copy(self.queue, buffer, data, dst_offset=offset, is_blocking=False)
        self._transfers.append(event)
        self._staged_bytes += len(data)

    def download(self, to: Any, source: int) -> None:
        buffer, offset = self.memory.locate(source)
        event = self.cl.enqueue_copy(self.queue, to, buffer, src_offset=offset, is_blocking=False)
        self._transfers.append(event)

    def copy(self, to: int, source: int, size: int) -> None:
        (target, to), (origin, source) = self.memory.locate(to), self.memory.locate(source)
        event = self.cl.enqueue_copy(
            self.queue, target, origin, byte_count=size, dst_offset=to, src_offset=source
        )
        self._transfers.append(event)

    def launch(self, number: int, count: int, arguments: Any, row: int) -> None:
        kernel, group = self._kernels[number]
        kernel.set_arg(0, self.memory.buffer)
        kernel.set_arg(1, _count(count))
        kernel.set_arg(2, arguments)
        size = -(-count // group) * group
        self._launches.append(
            (row, self.cl.enqueue_nd_range_kernel(self.queue, kernel, (size,), (group,)))
        )

    def _forget_transfers(self) -> None:
        self.queue.finish()
        transfers, self._transfers, self._staged_bytes = self._transfers, [], 0
        # Finishing need not report a command that was dropped; waiting for its event must.
        if transfers:
            self.cl.wait_for_events(transfers)

    def wait(self, engine: Any) -> None:
        launches, self._launches = self._launches, []
        self._forget_transfers()
        start, end = self.cl.profiling_info.START, self.cl.profiling_info.END
        times: dict[int, int] = collections.defaultdict(int)
        for row, event in launches:
            # Asking also raises for a kernel that did not complete.
            times[row] += event.get_profiling_info(end) - event.get_profiling_info(start)
        for row, duration_ns in times.items():
            lib.rtk_profile_add_device_time(engine, row, max(duration_ns, 0))

    def failure(self, error: Exception) -> RetickError:
        is_memory = isinstance(error, self.cl.MemoryError)
        return RetickError(
            f"{self.device} has {'run out of memory' if is_memory else 'failed'} ({error}), and "
            "the state that it held is lost; resume from the last checkpoint",
            code="out_of_memory" if is_memory else "unknown",
        )


def _call(user: Any, method: Any, *arguments: object) -> int:
    driver = ffi.from_handle(user)
    try:
        method(driver, *arguments)
    except driver.cl.Error as error:
        raise driver.failure(error) from None
    return 0


@callback(gives_status=True)
def device_allocate(user: Any, size: int, address: Any) -> int:
    def allocate(driver: Driver) -> None:
        address[0] = driver.memory.allocate(size)

    return _call(user, allocate)


@callback(gives_status=False)
def device_release(user: Any, address: int) -> None:
    ffi.from_handle(user).memory.release(address)


@callback(gives_status=True)
def device_upload(user: Any, to: int, source: Any, size: int) -> int:
    return _call(user, Driver.upload, to, ffi.buffer(source, size)[:])


@callback(gives_status=True)
def device_download(user: Any, to: Any, source: int, size: int) -> int:
    return _call(user, Driver.download, ffi.buffer(to, size), source)


@callback(gives_status=True)
def device_copy(user: Any, to: int, source: int, size: int) -> int:
    return _call(user, Driver.copy, to, source, size)


@callback(gives_status=True)
def device_build_routine(user: Any, file: Any, name: Any, kernel: Any) -> int:
    def build(driver: Driver) -> None:
        kernel[0] = driver.build_routine(text(file), text(name))

    return _call(user, build)


@callback(gives_status=True)
def device_build_plan(user: Any, plan: Any, size: int, built: Any) -> int:
    def build(driver: Driver) -> None:
        built[0] = driver.build_plan(ffi.buffer(plan, size)[:])

    return _call(user, build)


@callback(gives_status=True)
def device_launch(user: Any, kernel: int, count: int, arguments: Any, size: int, row: int) -> int:
    return _call(user, Driver.launch, kernel, count, ffi.buffer(arguments, size), row)


@callback(gives_status=True)
def device_wait(user: Any, engine: Any) -> int:
    return _call(user, Driver.wait, engine)
