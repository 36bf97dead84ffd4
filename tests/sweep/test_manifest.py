import copy
import hashlib
import json
import os
import re
from pathlib import Path

import pytest

import retick_checkpoint
import retick_colony
from retick_cli import main
from retick_runner import RunManifestError, execute_run_job, load, load_run_manifest
from retick_runner._scenes import scene_file

MODELS = {"life.py": "life", "growth.py": "growth"}


def job(name, model="life.py", output=None, **changes):
    source = scene_file(MODELS[model]).read_bytes()
    return {
        "id": name,
        "model": {"path": model, "sha256": hashlib.sha256(source).hexdigest()},
        "backend": "interp",
        "device_index": 0,
        "seed": 2**64 - 1,
        "parameters": {},
        "stopping": {"maximum_steps": 6, "dt": 0.05, "cell_count": None},
        "checkpoint_every": 0,
        "output": output or f"out/{name}.rtk",
    } | changes


def write(*jobs, encoding="utf-8", **changes):
    os.makedirs("study", exist_ok=True)
    for file, scene in MODELS.items():
        Path("study", file).write_bytes(scene_file(scene).read_bytes())
    document = {"format": "microsimulator-run-manifest", "version": 1, "jobs": jobs} | changes
    text = json.dumps(document, indent=2).replace("\n", "\r\n")
    Path("study/m.json").write_bytes(text.encode(encoding))
    return "study/m.json"


def test_all_jobs_run_beside_the_manifest_and_a_failure_stops_no_other(capsys):
    path = write(
        job("a", parameters={"width": 8}, checkpoint_every=4),
        job("bad", parameters={"widht": 8}),
        job("c", "growth.py", "out/c.cm2.json", checkpoint_every=3),
    )
    assert main(["run-manifest", path]) == 1
    output, errors = capsys.readouterr()
    assert "job bad" in errors and "did you mean 'width'" in errors
    assert re.search(r"c.cm2.json steps=6 time=0.300000004 cells=\d+ stop=step_limit", output)
    periodic = [f"c.step-0000000{step}.cm2.json" for step in (3, 6)]
    assert sorted(os.listdir("study/out")) == [
        "a.rtk",
        "a.step-00000004.rtk",
        "c.cm2.json",
        *periodic,
    ]
    with load("life", seed=2**64 - 1, parameters={"width": 8}, backend="interp") as engine:
        engine.step(6)
        assert retick_checkpoint.describe("study/out/a.rtk").hash == engine.state_hash()
    provenance = retick_colony.load_checkpoint_bundle("study/out/c.cm2.json").provenance
    assert provenance["experiment"]["job_id"] == "c"
    assert provenance["experiment"]["manifest"]["sha256"] == load_run_manifest(path).sha256
    assert provenance["run"]["stop_reason"] == "step_limit"
    assert main(["run-manifest", path, "--job", "a"]) == 2
    assert "already exists" in capsys.readouterr().err
    assert main(["run-manifest", path, "--job", "a", "--overwrite", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["steps"] == 6


def test_a_colony_stops_at_its_cell_count():
    stopping = {"maximum_steps": 1000, "dt": 0.05, "cell_count": 4}
    summary = execute_run_job(
        load_run_manifest(write(job("c", "growth.py", stopping=stopping))), "c"
    )
    assert (summary.stop_reason, summary.cell_count) == ("cell_count", 4)


def test_a_changed_model_is_not_run(capsys):
    path = write(job("a"))
    Path("study/life.py").write_text("open('ran', 'w')")
    assert main(["run-manifest", path]) == 2
    assert "SHA-256" in capsys.readouterr().err and not os.path.exists("ran")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_it_is_read_as_people_save_it(encoding):
    clean = load_run_manifest(write(job("a"))).jobs
    other = write(job("a"), encoding=encoding, format="cellmodeller2-run-manifest")
    assert load_run_manifest(other).jobs == clean


def without(key):
    return {name: value for name, value in copy.deepcopy(job("a")).items() if name != key}


@pytest.mark.parametrize(
    ("jobs", "cause"),
    [
        ([], r"\$.jobs: it is empty"),
        ([without("seed")], r"jobs\[0\].seed: this key is missing"),
        ([job("a", resume=True)], r"jobs\[0\].resume: this key is unknown"),
        ([job("-a")], r"jobs\[0\].id"),
        ([job("a", seed=-1)], r"jobs\[0\].seed"),
        ([job("a", backend="tpu")], r"jobs\[0\].backend"),
        ([job("a", output="a\0")], r"jobs\[0\].output"),
        ([job("a", stopping={"maximum_steps": 1, "dt": -1, "cell_count": 1})], "stopping.dt"),
        ([job("a", stopping={"maximum_steps": 1, "dt": 1, "cell_count": 0})], "cell_count"),
        ([job("a"), job("a", output="b.rtk")], r"jobs\[1\].id"),
        ([job("a"), job("b", output="out/../out/a.rtk")], "the output of job 'a'"),
        ([job("a", output="life.py")], "an input"),
        ([job("a", checkpoint_every=2), job("b", output="out/a.step-00000004.rtk")], "on its way"),
        (
            [
                job("a", output="x", checkpoint_every=2),
                job("b", output="x.json", checkpoint_every=3),
            ],
            "the same periodic files",
        ),
    ],
)
def test_a_wrong_manifest_is_refused_with_its_path(jobs, cause):
    with pytest.raises(RunManifestError, match=cause):
        load_run_manifest(write(*jobs))


def test_jobs_whose_periodic_files_never_meet_are_accepted():
    jobs = job("a", checkpoint_every=4), job("b", output="out/a.step-00000006.rtk")
    assert len(load_run_manifest(write(*jobs)).jobs) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"version": 1, "version": 1}', "twice"), ("[NaN]", "finite"), (" " * (2**24 + 1), "larger")],
    ids=["repeated", "nan", "huge"],
)
def test_loose_json_is_refused(text, cause):
    Path("m.json").write_text(text)
    with pytest.raises(RunManifestError, match=cause):
        load_run_manifest("m.json")


@pytest.mark.parametrize(
    ("given", "arguments", "cause"),
    [
        (job("abc"), ["--job", "abd"], "did you mean 'abc'"),
        (job("a", output="a.json"), [], "end it in .rtk"),
        (job("a", stopping={"maximum_steps": 1, "dt": 0, "cell_count": 5}), [], "no colony"),
    ],
)
def test_a_job_that_cannot_run_is_refused(given, arguments, cause, capsys):
    assert main(["run-manifest", write(given), *arguments]) == 2
    assert cause in capsys.readouterr().err
