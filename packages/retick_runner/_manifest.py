"""Run manifests: lists of jobs as plain data, in MicroSimulator's format."""

import hashlib
import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from retick import RetickError
from retick._arguments import advice, shown
from retick._files import FilePath, path_bytes
from retick._locale import as_path, as_text
from retick._reading import read_bytes
from retick_checkpoint import _json_rules as rules
from retick_checkpoint._json_text import Fault, parse
from retick_colony._periodic import SUFFIX, periodic_name

FORMATS = ("microsimulator-run-manifest", "cellmodeller2-run-manifest")
BACKENDS = ("cpu", "metal", "cuda", "interp", "native", "opencl")
MAX_BYTES = 2**24

_PERIODIC = re.compile(rf"(.*)\.step-([0-9]{{8,20}})({SUFFIX})", re.DOTALL)


class RunManifestError(RetickError, ValueError):
    """A manifest that is not valid, or a job that it lacks."""


@dataclass(frozen=True, kw_only=True)
class RunJob:
    """One run. Its paths are as the manifest gives them, relative to its folder."""

    id: str
    model: str
    sha256: str
    backend: str = "cpu"
    device_index: int = 0
    seed: int
    parameters: Mapping[str, Any]
    maximum_steps: int
    dt: float
    cell_count: int | None = None
    checkpoint_every: int = 0
    output: str


@dataclass(frozen=True)
class RunManifest:
    source: Path
    sha256: str
    jobs: tuple[RunJob, ...]

    def job(self, job_id: str) -> RunJob:
        for job in self.jobs:
            if job.id == job_id:
                return job
        hint = advice(job_id, [job.id for job in self.jobs])[:300]
        raise RunManifestError(f"{self.source.name} has no job {shown(job_id)}; {hint}")


def _matching(pattern: str, wanted: str) -> rules.Rule:
    def check(value: object) -> None:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise rules.wrong(value, wanted)

    return check


def _duration(value: Any) -> None:
    rules.f64(value)
    if value < 0:
        raise rules.wrong(value, "0 or more")


_PATH = _matching(r"[^\0\ud800-\udfff]+", "a path")
_JOB = {
    "id": _matching(
        r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}", "1 to 128 letters, digits, dots, dashes or underscores"
    ),
    "model": rules.closed(
        {"path": _PATH, "sha256": _matching("[0-9a-f]{64}", "64 lower-case hexadecimal digits")}
    ),
    "backend": rules.one_of(*BACKENDS),
    "device_index": rules.u32,
    "seed": rules.u64,
    "parameters": rules.any_object,
    "stopping": rules.closed(
        {
            "maximum_steps": rules.u64,
            "dt": _duration,
            "cell_count": rules.nullable(rules.identifier),
        }
    ),
    "checkpoint_every": rules.u64,
    "output": _PATH,
}
_MANIFEST = rules.closed(
    {
        "format": rules.one_of(*FORMATS),
        "version": rules.one_of(1),
        "jobs": rules.array(rules.closed(_JOB)),
    }
)


def load_run_manifest(path: FilePath) -> RunManifest:
    """Read and check a manifest. Nothing that it names is opened."""
    name = os.fsdecode(path_bytes(path))
    try:
        data = read_bytes(name, MAX_BYTES, "split it")
    except RetickError as error:
        raise RunManifestError(error.message, code=error.code) from None
    try:
        _MANIFEST(document := parse(data))
        source = Path(name).absolute()
        jobs = tuple(map(_job, document["jobs"]))
        _check_apart(jobs, source)
    except Fault as fault:
        raise RunManifestError(f"{name}: {fault}", code="malformed_input") from None
    return RunManifest(source, hashlib.sha256(data).hexdigest(), jobs)


def manifest_bytes(jobs: Sequence[RunJob]) -> bytes:
    """A manifest with one job to a line."""
    lines = [
        json.dumps(
            {
                "id": job.id,
                "model": {"path": as_text(job.model), "sha256": job.sha256},
                "backend": job.backend,
                "device_index": job.device_index,
                "seed": job.seed,
                "parameters": job.parameters,
                "stopping": {
                    key: getattr(job, key) for key in ("maximum_steps", "dt", "cell_count")
                },
                "checkpoint_every": job.checkpoint_every,
                "output": as_text(job.output),
            }
        )
        for job in jobs
    ]
    head = f'{{"format": "{FORMATS[0]}", "version": 1, "jobs": [\n'
    if len(data := (head + ",\n".join(lines) + "\n]}\n").encode()) > MAX_BYTES:
        raise RetickError(f"{len(jobs):,} jobs are more than a manifest holds; split the sweep")
    return data


def _job(given: dict[str, Any]) -> RunJob:
    model, stopping = given.pop("model"), given.pop("stopping")
    given["output"] = as_path(given["output"])
    return RunJob(model=as_path(model["path"]), sha256=model["sha256"], **stopping, **given)


def _check_apart(jobs: Sequence[RunJob], source: Path) -> None:
    """No two jobs may share an id, or be able to write one file, and none may write an input."""
    if not jobs:
        raise Fault("it is empty; list at least one job", ".jobs")

    def full(path: str) -> str:
        return os.path.normcase(os.path.realpath(source.parent / path))

    ids: set[str] = set()
    finals = {full(path): "an input" for path in {source.name, *(job.model for job in jobs)}}
    periodic: dict[str, list[RunJob]] = {}

    def clash(index: int, key: str, reason: str) -> Fault:
        return Fault(f"{reason}; give each job its own").within(key).within(index).within("jobs")

    for index, job in enumerate(jobs):
        if job.id in ids:
            raise clash(index, "id", f"an earlier job is called {job.id!r} too")
        ids.add(job.id)
        if (output := full(job.output)) in finals:
            raise clash(index, "output", f"that file is {finals[output]}")
        finals[output] = f"the output of job {job.id!r}"
        if job.checkpoint_every:
            periodic.setdefault(periodic_name(output, 0), []).append(job)

    def writes(job: RunJob, step: int) -> bool:
        return 0 < step <= job.maximum_steps and step % job.checkpoint_every == 0

    for index, job in enumerate(jobs):
        output = full(job.output)
        if found := _PERIODIC.fullmatch(output):
            for other in periodic.get(periodic_name(found[1] + found[3], 0), ()):
                if writes(other, int(found[2])):
                    raise clash(index, "output", f"job {other.id!r} saves that file on its way")
        for other in periodic.get(periodic_name(output, 0), ()) if job.checkpoint_every else ():
            first = math.lcm(job.checkpoint_every, other.checkpoint_every)
            if other is not job and writes(job, first) and writes(other, first):
                raise clash(index, "output", f"job {other.id!r} has the same periodic files")
