"""Runs Python in a new process, which shares nothing with this one but files."""

import json
import subprocess
import sys


def in_new_process(script, *arguments):
    """Return what the script prints, as JSON."""
    command = [sys.executable, "-c", script, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)
