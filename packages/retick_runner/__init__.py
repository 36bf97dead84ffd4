"""Load models and run them, alone, from a manifest or as a sweep, and export what they leave."""

from retick_runner._export import export
from retick_runner._job_runs import JobSummary, execute_run_job
from retick_runner._ledger import SweepProgress
from retick_runner._manifest import RunJob, RunManifest, RunManifestError, load_run_manifest
from retick_runner._models import load, start
from retick_runner._reload import Reloader
from retick_runner._resume import resume, start_from
from retick_runner._runs import Run
from retick_runner._sweep import sweep

__all__ = [
    "JobSummary",
    "Reloader",
    "Run",
    "RunJob",
    "RunManifest",
    "RunManifestError",
    "SweepProgress",
    "execute_run_job",
    "export",
    "load",
    "load_run_manifest",
    "resume",
    "start",
    "start_from",
    "sweep",
]
