"""A Dask cluster, ours or the user's, and calls spread over it."""

import logging
import os
import queue
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from retick import RetickError
from retick._arguments import whole
from retick._extras import require

Key = TypeVar("Key")

_MOST_CALLS = 2000  # that the scheduler is told of at a time
_MOST_BYTES = 1 << 28
_CONNECT_SECONDS = 10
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
    common = client.submit(_itself, _Opaque(shared), pure=False)

    def submit(argument: object) -> Any:
        return client.submit(_call, function, common, _Opaque(argument), pure=False)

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


def _results(
    client: Any,
    submit: Callable[[object], Any],
    calls: Iterable[tuple[Key, object, int]],
    while_waiting: Callable[[], None],
) -> Iterator[tuple[tuple[Key, object, int], Any]]:
    ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
    running: dict[Any, tuple[Key, object, int]] = {}
    waiting, held = iter(calls), 0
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
            with suppress(queue.Empty):
                call = running.pop(future := ended.get(timeout=0.25))
                held -= call[2]
                yield call, _outcome(client, future)
    finally:
        if running and client.status == "running":
            client.cancel(list(running))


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
