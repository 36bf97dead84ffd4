"""Runs a model for every seed and every point of a grid of parameters, on a Dask cluster."""

import hashlib
import json
import os
import secrets
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import Any

from retick import RetickError
from retick._arguments import one_of, shown, whole
from retick._extras import require
from retick._files import FilePath, path_bytes
from retick._writing import write_whole
from retick_checkpoint._json_text import Fault, json_copy
from retick_runner import _jobs
from retick_runner._cluster import cluster
from retick_runner._jobs import Sweep
from retick_runner._ledger import Ledger, SweepProgress
from retick_runner._manifest import BACKENDS, RunJob, load_run_manifest, manifest_bytes
from retick_runner._models import Build, start
from retick_runner._parcels import Parcel, pack, with_plugins

MANIFEST = "manifest.json"
MOST_JOBS = 40_000


def sweep(
    model: str | os.PathLike[str] | Build,
    *,
    seeds: Iterable[int],
    ticks: int,
    grid: Mapping[str, Iterable[object]] | None = None,
    output: FilePath | None = None,
    parameters: Mapping[str, object] | None = None,
    dt: float | None = None,
    stop_cell_count: int | None = None,
    checkpoint_every: int = 0,
    workers: int | None = None,
    scheduler: object = None,
    backend: str = "auto",
    threads: int = 1,
    plugins: Iterable[FilePath] = (),
    overwrite: bool = False,
    progress: Callable[[SweepProgress], object] | None = None,
) -> Any:
    """Run a job for each seed and each combination in `grid`, and return a `pyarrow.Table`.

    A job that fails has its `error` in its row. With `output`, that folder gets the manifest, the
    checkpoints and the table, and a second call runs only what is left. `scheduler` is a Dask
    address, cluster or client; without it, `workers` processes are started on this machine.
    `plugins` are libraries of systems in C, which are sent with the model.
    """
    require("sweep", "distributed", "pyarrow")
    from retick_runner._results import Folder

    parcel, opened = pack(model)
    parcel = with_plugins(parcel, plugins)
    if dt is None and opened.is_legacy:
        # It says its time step only as it is set up.
        with start(opened, backend="interp", threads=1) as run:
            dt = run.dt
    template = RunJob(
        id="",
        model=f"model/{parcel.name}",
        sha256=parcel.sha256,
        backend=one_of("backend", "cpu" if backend == "auto" else backend, BACKENDS),
        seed=0,
        parameters={},
        maximum_steps=whole("ticks", ticks),
        dt=_checked_dt((opened.dt or None) if dt is None else dt),
        cell_count=None
        if stop_cell_count is None
        else whole("stop_cell_count", stop_cell_count, 1),
        checkpoint_every=whole("checkpoint_every", checkpoint_every),
        output="",
    )
    jobs = _expand(template, seeds, grid or {}, parameters or {})
    shared = Sweep(secrets.token_hex(8), _jobs.version(), parcel, whole("threads", threads, 1, 256))
    with ExitStack() as stack:
        if output is None:
            output = stack.enter_context(tempfile.TemporaryDirectory(prefix="retick-"))
        folder = Folder(Path(os.fsdecode(path_bytes(output))))
        _claim(folder.path, stack)
        ledger = Ledger(folder, jobs, parcel, overwrite, progress or (lambda _: None))
        if ledger.left:
            client = stack.enter_context(cluster(scheduler, workers, len(ledger.left)))
        if overwrite:
            # Were this interrupted, the next call would take what is left of them for its own.
            folder.discard(jobs)
        _write_manifest(folder.path, jobs, parcel)
        ledger.report()
        if ledger.left:
            ledger.run(client, shared)
        return folder.tabulate(jobs, ledger.records, ledger.errors)


def _checked_dt(dt: object) -> float:
    if dt is None:
        return 0.0
    if isinstance(dt, bool) or not isinstance(dt, int | float) or not 0 < dt < float("inf"):
        raise RetickError(f"dt is {shown(dt)}; give the length of a step, above 0")
    return float(dt)


def _expand(
    template: RunJob, seeds: object, grid: Mapping[str, object], fixed: Mapping[str, object]
) -> list[RunJob]:
    numbers = [whole("a seed", seed) for seed in _listed("seeds", seeds, "range(8)")]
    axes = {name: _listed(f"the grid's {name}", values, "[1, 2]") for name, values in grid.items()}
    for name in fixed.keys() & axes.keys():
        raise RetickError(f"{name} is both a parameter and in the grid; keep one")
    count = len(numbers)
    for values in axes.values():
        count *= len(values)
    if count > MOST_JOBS:
        raise RetickError(f"a sweep takes {MOST_JOBS:,} jobs, and this has more; split it")
    jobs = []
    for point in product(*axes.values()):
        try:
            parameters = json_copy({**fixed, **dict(zip(axes, point, strict=True))})
        except Fault as fault:
            raise RetickError(f"a parameter is not JSON: {fault}") from None
        for seed in numbers:
            name = _id(job := replace(template, parameters=parameters, seed=seed))
            jobs.append(replace(job, id=name, output=f"jobs/{name}.rtk"))
    [(name, times)] = Counter(job.id for job in jobs).most_common(1)
    if times > 1:
        job = next(job for job in jobs if job.id == name)
        raise RetickError(
            f"seed {job.seed} with the parameters {shown(job.parameters)} comes twice; "
            "list each seed and value once"
        )
    return jobs


def _id(job: RunJob) -> str:
    """It follows from what the job is, so a sweep that is widened finds its old jobs."""
    digest = hashlib.sha256(json.dumps(job.parameters).encode()).hexdigest()[:10]
    return f"p{digest}-s{job.seed}" if job.parameters else f"s{job.seed}"


def _listed(name: str, values: object, example: str) -> list[object]:
    is_ordered = not isinstance(values, str | bytes | Mapping | set)
    if is_ordered and isinstance(values, Iterable) and (found := [*islice(values, MOST_JOBS + 1)]):
        return found
    raise RetickError(f"{name} is {shown(values)}; give one or more in order, such as {example}")


def _claim(folder: Path, stack: ExitStack) -> None:
    """Make the folder, or check that it is a sweep's, and keep a second sweep out of it."""
    import locket

    lock = folder / "jobs" / ".lock"
    try:
        is_used = os.path.lexists(folder) and os.listdir(folder)
        # A copy of a sweep may have lost its hidden files.
        if is_used and not lock.exists() and not _has_our_manifest(folder):
            raise RetickError(f"{folder} holds files that are not a sweep's; choose a new folder")
        lock.parent.mkdir(parents=True, exist_ok=True)
        stack.enter_context(locket.lock_file(str(lock), timeout=0))
    except locket.LockError:
        raise RetickError(f"another sweep is running in {folder}; wait for it to end") from None
    except OSError as error:
        message = f"cannot use {str(folder)!r}: {error.strerror}; choose another folder"
        raise RetickError(message, code="io_error") from None


def _has_our_manifest(folder: Path) -> bool:
    try:
        jobs = load_run_manifest(folder / MANIFEST).jobs
    except RetickError:
        return False
    return all(job.output == f"jobs/{job.id}.rtk" and job.id == _id(job) for job in jobs)


def _write_manifest(folder: Path, jobs: Sequence[RunJob], parcel: Parcel) -> None:
    for name, data in parcel.files.items():
        with suppress(OSError):
            (folder / "model" / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(folder / "model" / name, [data])
    write_whole(folder / MANIFEST, [manifest_bytes(jobs)])
