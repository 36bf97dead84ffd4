"""A sweep's folder keeps a finished job wherever the storing of a longer run is cut off."""

import os
from pathlib import Path

import pytest

from retick_runner._jobs import Progress
from retick_runner._manifest import RunJob

results = pytest.importorskip("retick_runner._results", reason="needs: pip install '.[sweep]'")

JOB = RunJob(
    id="a", model="", sha256="", seed=0, parameters={}, maximum_steps=9, dt=0, output="jobs/a.rtk"
)


def ended_at(steps):
    return Progress(steps, steps, "step_limit", b"state %d" % steps, {})


@pytest.mark.parametrize(("renames", "kept"), [(0, 5), (1, 5), (2, 9)])
def test_a_note_always_has_its_own_checkpoint(monkeypatch, renames, kept):
    Path("jobs").mkdir()
    folder, replace, done = results.Folder(Path()), os.replace, []
    folder.store(JOB, "", ended_at(5))

    def failing(old, new):
        if os.path.exists(old) and len(done) == renames:
            raise KeyboardInterrupt
        replace(old, new)
        done.append(new)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", failing)
        patch.setattr(Path, "replace", failing)
        folder.store(JOB, "", ended_at(9))
    assert folder.load(JOB, folder.record(JOB)) == ended_at(kept)
    folder.store(JOB, "", ended_at(9))
    assert sorted(os.listdir("jobs")) == ["a.parquet", "a.rtk"]
