"""A Dask cluster, ours or the user's, and calls spread over it."""

import logging
import os
import queue
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from retick import RetickError
from retick._arguments import whole
from retick._extras import require
from retick._log import emit

Key = TypeVar("Key")

_MOST_CALLS = 2000  # that the scheduler is told of at a time
_MOST_BYTES = 1 << 28
_CONNECT_SECONDS = 10
_SILENT_SECONDS = 2.0  # between looks for workers, while no result comes
_DIED = object()


@contextmanager
def cluster(scheduler: Any, workers: int | None, calls: int) -> Iterator[Any]:
    """A client of `scheduler`, which is an address, a cluster or a client, or else of our own."""
    require("sweep", "distributed")
    import dask
    import distributed

    if scheduler is not None and workers is not None:
        raise RetickError("an existing cluster has workers of its own; leave the number out")
    with ExitStack() as stack:
        if scheduler is None:
            count = processors() if workers is None else whole("workers", workers, 1, 4096)
            # Sampling stacks for a dashboard that we do not show would only cost time.
            settings = {"distributed.worker.profile.enabled": False}
            stack.enter_context(dask.config.set(settings))
            # Dask sets these for its workers in our own environment, and leaves them there.
            names = (
                "PYTHONHASHSEED",
                "__DASK_PARENT_PID",
                *dask.config.get("distributed.nanny.pre-spawn-environ"),
            )
            for name in set(names) - os.environ.keys():
                stack.callback(os.environ.pop, name, None)
            with _deaf_to_ctrl_c():
                scheduler = stack.enter_context(
                    distributed.LocalCluster(
                        n_workers=min(count, max(calls, 1)),
                        threads_per_worker=1,
                        host="127.0.0.1",
                        dashboard_address="127.0.0.1:0",
                        scheduler_kwargs={"dashboard": False},
                        memory_limit=0,
                        preload=[__name__],
                        silence_logs=logging.CRITICAL,
                    )
                )
        if not isinstance(client := scheduler, distributed.Client):
            try:
                client = distributed.Client(
                    scheduler, timeout=_CONNECT_SECONDS, set_as_default=False
                )
            except (OSError, ValueError, TypeError) as error:
                raise RetickError(
                    f"no Dask scheduler answers at {scheduler} ({error}); give the address that "
                    "`dask scheduler` printed",
                    code="io_error",
                ) from None
            stack.enter_context(client)
        if client.status != "running" or client.asynchronous:
            raise RetickError(
                "the Dask client is closed or asynchronous; give a plain one, or its address"
            )
        yield client


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Hold it back from the threads and processes that the block starts.

    A terminal sends it to the workers too, which would each print a traceback. We close them.
    """
    resource_tracker.ensure_running()  # Starting it later would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def dask_setup(_worker: object) -> None:
    """Dask calls this as a worker starts. Programs that it runs must hear Ctrl-C again."""
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


def spread(
    client: Any,
    function: Callable[..., object],
    shared: object,
    calls: Iterable[tuple[Key, object, int]],
    while_waiting: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Key, Any]]:
    """Call `function(shared, argument)` for each key, argument and its size in bytes.

    Yields each key, as it ends, with its result, or a `RetickError` if its workers died of it.
    """
    common = _submit(client, _itself, _Opaque(shared))

    def submit(argument: object) -> Any:
        return _submit(client, _call, function, common, _Opaque(argument))

    # Dask blames a worker's death on the calls that it had queued too, so each is tried alone.
    suspects = []
    for call, result in _results(client, submit, calls, while_waiting):
        if result is _DIED:
            suspects.append(call)
        else:
            yield call[0], result
    for call in suspects:
        [(_, result)] = _results(client, submit, [call], while_waiting)
        died = RetickError("each worker that ran it died; it may need more memory")
        yield call[0], died if result is _DIED else result


def _submit(client: Any, *call: object) -> Any:
    import dask

    # Dask would advise scattering a large checkpoint, but what is scattered dies with its worker.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": 1 << 62}):
        return client.submit(*call, pure=False)


def _results(
    client: Any,
    submit: Callable[[object], Any],
    calls: Iterable[tuple[Key, object, int]],
    while_waiting: Callable[[], None],
) -> Iterator[tuple[tuple[Key, object, int], Any]]:
    ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
    running: dict[Any, tuple[Key, object, int]] = {}
    waiting, held, watch = iter(calls), 0, _WorkerWatch(client)
    try:
        while True:
            while len(running) < _MOST_CALLS and held < _MOST_BYTES:
                if (call := next(waiting, None)) is None:
                    break
                running[future := submit(call[1])] = call
                held += call[2]
                future.add_done_callback(ended.put)
            if not running:
                return
            while_waiting()
            try:
                call = running.pop(future := ended.get(timeout=0.25))
            except queue.Empty:
                watch.look()
            else:
                held -= call[2]
                yield call, _outcome(client, future)
    finally:
        if running and client.status == "running":
            client.cancel(list(running))


class _WorkerWatch:
    """Says so when a scheduler has no workers. We wait on, since a batch queue may start some."""

    def __init__(self, client: Any) -> None:
        self._client, self._due = client, time.monotonic() + _SILENT_SECONDS
        self._looks_in_vain = 0

    def look(self) -> None:
        if time.monotonic() < self._due or self._client.status != "running":
            return
        with suppress(OSError):
            self._looks_in_vain = 0 if self._client.nthreads() else self._looks_in_vain + 1
            # The first may have fallen between a worker's death and its restart.
            if self._looks_in_vain == 2:
                address = self._client.scheduler.address
                message = (
                    f"the scheduler has no workers, so nothing runs until one joins; start one "
                    f"with `dask worker {address} --nthreads 1`, or wait for your batch queue"
                )
                emit("warn", "cluster", "no_workers", message)
        self._due = time.monotonic() + _SILENT_SECONDS


def _outcome(client: Any, future: Any) -> object:
    import distributed

    try:
        return future.result()
    except distributed.KilledWorker:
        return _DIED
    except Exception as error:
        if client.status != "running" or future.cancelled():
            message = "the scheduler has gone; start it again, and run this again"
            raise RetickError(message, code="io_error") from error
        return RetickError(f"{type(error).__name__}: {error}")
    finally:
        future.release()


class _Opaque:
    """Keeps Dask from looking into an argument for tasks and keys."""

    def __init__(self, value: object) -> None:
        self.value = value


def _itself(value: object) -> object:
    return value


def _call(function: Callable[..., object], shared: _Opaque, argument: _Opaque) -> object:
    return function(shared.value, argument.value)


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
