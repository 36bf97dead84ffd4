"""What the tools of earlier releases stored. Never write it again to make a test pass.

tests/replay, tests/controllers and tests/sweep open the rest of fixtures/.
"""

import json
import shutil
from pathlib import Path

import pytest

import retick as rt
import retick_colony as rc
from retick_budget._results import read_suites
from retick_checkpoint import describe
from retick_replay import Player
from retick_runner import execute_run_job, load_run_manifest, start, start_from
from tests.cli.conftest import cli, in_empty_folder  # noqa: F401
from tests.embedding.toolchain import ROOT, build, needs

RELEASES = sorted((ROOT / "fixtures" / "releases").iterdir())
PLAIN = {"backend": "interp", "threads": 1}


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def report(cli):  # noqa: F811
    def run(command):
        result = cli(*command.split(), "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return run


def test_a_config_gives_its_settings():
    config = rt.Config.load("config.json")
    assert (config.tick_rate_hz, config.entity_budget, config.seed) == (90, 500, 11)
    assert (config.churn_per_frame_budget, config.math) == (64, "fp32_pinned")
    assert (config.budgets.system_time_default_ms, config.camera.fov_degrees) == (2.5, 50.5)
    assert config.asset_roots == ("assets",)


def test_a_model_with_a_host_system_resumes_as_if_unbroken():
    with (
        start_from("walk.rtk", "walk.py", **PLAIN) as resumed,
        start("walk.py", seed=5, parameters={"count": 3}, **PLAIN) as unbroken,
    ):
        resumed.step(4)
        unbroken.step(7)
        assert resumed.engine.state_hash() == unbroken.engine.state_hash()


@pytest.mark.parametrize("model", ["cells", "legacy"])
def test_a_controller_resumes_with_its_state_from_both_forms(model):
    stored, ends = json.loads(Path(f"{model}.json").read_text(encoding="utf-8")), set()
    for path in f"{model}.json", f"{model}.rtk":
        with start_from(path, f"{model}.py", **PLAIN) as run:
            assert run.model.controller_state() == stored["controller"]["controller"]
            cells = [(cell.id, cell.length) for cell in run.model.simulation.cells()]
            kept = stored["simulation"]["world"]["cells"]
            assert cells == [(cell["id"], cell["length"]) for cell in kept]
            run.step(4)
            assert run.model.simulation.cell_count > len(cells) > 1
            ends.add(repr(run.model.simulation.cells()))
    assert len(ends) == 1


def test_a_scene_holds_its_colony():
    assert rc.load_scene("scene.json").cells == (
        rc.capture_scene(rc.load_checkpoint_bundle("cells.json").simulation).cells
    )


@needs("cc")
def test_a_plugin_still_builds_and_its_log_verifies():
    with Player("nudged.rtl", **PLAIN) as player:
        player.engine.load_plugin(Path(build("nudge.so", "nudge.c")).absolute())
        assert list(player.hashes())[-1] == (3, describe("nudged.rtl").last_hash)


def test_a_manifest_runs_its_job_to_the_stored_hash():
    manifest = load_run_manifest("sweep/manifest.json")
    job = manifest.jobs[1]
    stored = describe(Path("sweep", job.output)).hash
    assert execute_run_job(manifest, job.id, overwrite=True, threads=1).hash == stored


def test_detcheck_takes_its_matrix_baseline_and_results(report):
    [run] = report("detcheck walk.py --matrix matrix.toml --expect hashes --output now")["runs"]
    assert [cell["verdict"] for cell in run["cells"]] == ["OK"] * 3
    [merged] = report("detcheck compare detcheck.json now/matrix.json --output both")["runs"]
    assert (merged["result"], len(merged["cells"])) == ("OK", 5)


def test_a_bench_baseline_gives_its_figures():
    [stored] = json.loads(Path("bench.json").read_text(encoding="utf-8"))["suites"]
    results = read_suites("bench.json")["walk"].results
    assert [(each.name, each.kind, each.value) for each in results] == [
        (each["name"], each["kind"], each["value"]) for each in stored["results"]
    ]


def test_a_profile_report_compares_with_a_new_one(cli):  # noqa: F811
    cli("run", "walk.py", "--ticks", 3, "--backend", "interp", "--prof-out", "now.json")
    result = cli("profile", "--compare", "profile.json", "now.json")
    [row] = [text.split() for text in result.stdout.splitlines() if text.startswith("walk ")]
    assert result.returncode == 0 and "-" not in row
