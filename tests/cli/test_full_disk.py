"""Commands whose streams cannot be written, or that are told to end."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

import retick_checkpoint
from tests.cli.commands import RETICK


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(("stream", "code"), [("stderr", 0), ("stdout", 1)])
def test_a_full_disk_under_a_stream_costs_no_result(stream, code):
    command = [RETICK, "run", "growth", "--steps=3", "--progress-every=1", "--output=a.rtk"]
    with open("/dev/full", "w") as full:
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: full}
        done = subprocess.run([*command, "--backend=interp"], text=True, **streams)
    assert (done.returncode, retick_checkpoint.describe("a.rtk").tick) == (code, 3)
    if stream == "stdout":
        assert done.stderr.endswith("results: No space left on device; make room\n")


def test_sigterm_lets_any_command_clear_up(cli, monkeypatch):
    before = signal.signal(signal.SIGTERM, lambda *_: None)
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    try:
        done = cli("build", "growth", "--output", "a.json")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert done.returncode == 1 and "interrupted" in done.stderr and not list(Path().iterdir())
