"""Times whole runs of a colony, each in a new process."""

import json
import os
import statistics
import subprocess
from pathlib import Path

import pytest

from retick_budget import Samples

MODELS = Path(__file__).with_name("colony_models")


def setting(name):
    if name not in os.environ:
        pytest.skip(f"{name} is not set")
    return os.environ[name]


def seconds(python, program, model, cells, dt, rounds, **environment):
    """The median of some runs, as one sample: a peer takes too long to be run as often."""
    command = [python, MODELS / "time_run.py", program, model, str(cells), str(dt)]
    found = []
    for _ in range(rounds):
        output = subprocess.check_output(command, env=os.environ | environment)
        result = json.loads(output.splitlines()[-1])
        assert cells <= result["cells"] < 1.2 * cells
        found.append(result["seconds"])
    return Samples((statistics.median(found),), "s")
