"""Run the jobs of a manifest one after another, or just one of them."""

import json
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from retick_cli import _options
from retick_cli._exits import FAILED, OK, Refusal, describe, say, stage

if TYPE_CHECKING:
    from retick_runner import JobSummary, RunManifest


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("manifest", metavar="FILE", help="a run manifest, such as a sweep's manifest.json")
    add("--job", metavar="ID", help="default: all of them")
    add("--threads", type=_options.whole_number(1, 256), metavar="N", help="default: one a core")
    add("--progress-every", type=_options.count, default=0, metavar="N", help="say so each N steps")
    add("--overwrite", action="store_true", help="let outputs replace files")
    add("--quiet", action="store_true", help="show no progress and no info events")
    add("--json", action="store_true", help="print the summaries as JSON")


def execute(arguments: Namespace) -> int:
    from retick import RetickError
    from retick._log import showing_info
    from retick_runner import load_run_manifest
    from retick_runner._job_runs import checked_output

    with stage("manifest"):
        manifest = load_run_manifest(arguments.manifest)
        jobs = manifest.jobs if arguments.job is None else [manifest.job(arguments.job)]
        for job in jobs:
            checked_output(manifest, job, overwrite=arguments.overwrite)
    reports: list[dict[str, object]] = []
    for job in jobs:
        has_begun: list[bool] = []
        try:
            with showing_info(not arguments.quiet):
                summary = _run(manifest, job.id, arguments, has_begun)
        except RetickError as error:
            if len(jobs) == 1 and not has_begun and error.code != "system_failed":
                raise Refusal(describe(f"job {job.id}", error)) from error
            say("run-manifest", describe(f"job {job.id}", error))
            reports.append({"job": job.id, "error": str(error)})
            continue
        facts = _facts(summary)
        reports.append({"job": job.id, "error": None, "output": str(summary.output), **facts})
        if not arguments.json:
            words = (f"{k}={v:.9g}" if k == "time" else f"{k}={v}" for k, v in facts.items())
            print(f"wrote {summary.output}", *words, flush=True)
    if arguments.json:
        print(json.dumps(reports))
    return FAILED if any(report["error"] for report in reports) else OK


def _run(
    manifest: "RunManifest", job: str, arguments: Namespace, has_begun: list[bool]
) -> "JobSummary":
    from retick_cli._progress import counter
    from retick_runner import execute_run_job

    every, said = 0 if arguments.quiet else arguments.progress_every, 0
    with counter(job, "steps", quiet=arguments.quiet) as show:

        def progress(done: int, total: int) -> None:
            nonlocal said
            has_begun[:] = [True]
            show(done, total)
            if every and done // every > said:
                said = done // every
                say("run-manifest", f"job {job}: step {done}/{total}")

        options = {"overwrite": arguments.overwrite, "threads": arguments.threads}
        return execute_run_job(manifest, job, progress=progress, **options)


def _facts(summary: "JobSummary") -> dict[str, object]:
    colony = {} if summary.time is None else {"time": summary.time, "cells": summary.cell_count}
    facts = {"steps": summary.completed_steps, **colony, "stop": summary.stop_reason}
    return facts | {"hash": f"{summary.hash:016x}"}
