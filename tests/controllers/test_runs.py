import hashlib
import json
import re
import sys
from pathlib import Path

import pytest

import retick as rt
import retick_colony as rc
import retick_runner
from tests.controllers.models import colony

COUNTER = """
from {package} import CellInit, ChannelMetadata
from {package}.checkpoint import CheckpointBundle, JSONValue
from {package}.runner import native_simulation

open("ran", "a").close()


class Counter:
    channel_metadata = ChannelMetadata(species=("x",))

    def __init__(self, simulation, count, fails_at):
        self.simulation, self.count, self.fails_at = simulation, count, fails_at

    def step(self, dt):
        import {package} as late

        self.simulation.add_cell(late.CellInit(position=late.Vec3(0, 2 * self.count + 2, 0)))
        self.simulation.step(dt / 2)
        self.simulation.step(dt / 2)
        self.count += 1 // (self.count + 1 != self.fails_at)

    def controller_state(self):
        return self.count


def build(context):
    simulation = context.simulation(species_count=1)
    simulation.add_cell(CellInit())
    return Counter(simulation, 0, context.parameters.get("fails_at"))


def resume(context, checkpoint):
    model = Counter(checkpoint.simulation, checkpoint.controller, None)
    how = context.parameters.get("resume")
    if how == "rebuild":
        return build(context)
    if how == "relabel":
        model.channel_metadata = ChannelMetadata(species=("y",))
    return native_simulation(model) if how == "bare" else model
"""
BARE = """
import retick_colony as rc

def build(context):
    simulation = context.simulation()
    simulation.add_cell(rc.CellInit())
    return simulation
"""


@pytest.fixture
def counter():
    Path("counter.py").write_text(COUNTER.format(package="microsimulator"))
    return "counter.py"


def read(path):
    return json.loads(Path(path).read_text())


@pytest.mark.parametrize("package", ["microsimulator", "cellmodeller2"])
def test_only_the_model_can_import_the_successors_names(package):
    Path("model.py").write_text(COUNTER.format(package=package))
    with retick_runner.start("model.py", dt=0.1) as run:
        assert run.step(3) == run.engine.tick == run.model.count == 3
    assert not [name for name in sys.modules if name.startswith(package)]
    with pytest.raises(ImportError):
        __import__(package)


def test_the_runner_always_passes_a_model_context():
    def build(context):
        assert isinstance(context, rc.ModelContext) and isinstance(context, rt.Context)
        assert (context.backend, context.device_index) == (rc.BackendKind.CPU, 0)
        assert context.rng.random() == 0.6394267984578837
        with pytest.raises(TypeError):
            context.parameters["a"] = 2
        return context.engine()

    assert isinstance(retick_runner.load(build, seed=42, parameters={"a": 1}), rt.Engine)


def test_a_run_takes_the_seeds_flags_and_says_what_it_wrote(cli, counter):
    flags = "--steps 5 --dt 0.1 --seed 7 --checkpoint-every 2 --progress-every 4 --backend cpu"
    done = cli("run", "--model", counter, *flags.split(), "--output", "out/a.cm2.json")
    lines = done.stdout.splitlines()
    assert lines[0] == "retick-run headless ticks=5 dropped_ticks=0 dropped_frames=0 status=ok"
    assert lines[-1] == "wrote out/a.cm2.json steps=5 time=0.500000007 cells=6 stop=step_limit"
    assert "step 4/5 time=0.400000006 cells=5\n" in done.stderr
    names = ["a.cm2.json", "a.step-00000002.cm2.json", "a.step-00000004.cm2.json"]
    assert sorted(path.name for path in Path("out").iterdir()) == names
    last, early = read("out/a.cm2.json"), read(f"out/{names[1]}")
    assert (last["controller"], early["controller"]) == (5, 2)
    digest = hashlib.sha256(Path(counter).read_bytes()).hexdigest()
    assert last["provenance"] == {
        "model": {
            "path": str(Path(counter).absolute()),
            "sha256": digest,
            "seed": 7,
            "parameters": {},
        },
        "run": {
            "status": "complete",
            "completed_steps": 5,
            "requested_steps": 5,
            "dt": 0.1,
            "stop_reason": "step_limit",
            "stopping": {"maximum_steps": 5, "cell_count": None},
        },
    }
    assert early["provenance"]["run"]["status"] == "running"
    again = cli("run", counter, *flags.split(), "--output", "out/a.cm2.json")
    assert (again.returncode, "exists" in again.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flags", "ending"),
    [
        ("--steps 9 --stop-cell-count 3", "steps=2 time=2 cells=3 stop=cell_count"),
        ("--stop-cell-count 1", "steps=0 time=0 cells=1 stop=cell_count"),
        ("--steps 0", "steps=0 time=0 cells=1 stop=step_limit"),
        ("--ticks 2 --pace", "steps=2 time=2 cells=3 stop=step_limit"),
    ],
)
def test_a_run_ends_at_its_first_limit(cli, counter, flags, ending):
    done = cli("run", counter, "--dt", 1, "--output", "a.json", *flags.split())
    assert done.stdout.endswith(f"wrote a.json {ending}\n")


def test_a_run_without_an_output_says_that_it_saved_nothing(cli):
    assert "saved nothing" in cli("run", "growth", "--ticks", 1).stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("counter.py --steps 1", "give --dt"),
        ("counter.py --steps 1 --dt nan", "not a time step"),
        ("growth --steps 1 --parameter growth_rat=1", "did you mean 'growth_rate'"),
        ("particles --steps 1 --dt 1", "dt is for a colony"),
        ("particles --steps 1 --stop-cell-count 1", "is for a colony"),
        ("particles --steps 1 --output a.json", "end it in .rtk"),
    ],
)
def test_a_run_that_cannot_start_says_why(cli, counter, arguments, expected):
    done = cli("run", *arguments.split())
    assert (done.returncode, expected in done.stderr) == (2, True), done.stderr


def test_a_failed_step_shows_the_models_line_and_leaves_the_last_checkpoint(cli, counter):
    flags = "--steps 9 --dt 1 --checkpoint-every 2 --output a.json --parameter fails_at=3"
    done = cli("run", counter, *flags.split())
    assert done.returncode == 1
    assert "ZeroDivisionError" in done.stderr and 'counter.py", line 21, in step' in done.stderr
    assert "wrote" not in done.stdout and not Path("a.json").exists()
    assert rc.load_checkpoint_bundle("a.step-00000002.json").simulation.cell_count == 3


def test_the_runner_takes_back_any_controllers_failed_step(counter):
    with retick_runner.start(counter, dt=1, parameters={"fails_at": 1}) as run:
        before = run.engine.state_hash()
        with pytest.raises(rc.BatchError, match=r"counter\.py:21"):
            run.step()
        assert run.engine.state_hash() == before


@pytest.mark.parametrize("name", ["a.json", "a.rtk"])
def test_no_code_runs_before_the_digest_is_checked(cli, counter, name):
    cli("run", counter, "--steps", 1, "--dt", 1, "--output", name)
    Path("ran").unlink()
    done = cli("run", "--resume", name, "--steps", 1)
    assert (done.returncode, "with --model" in done.stderr) == (2, True)
    Path(counter).write_text(Path(counter).read_text() + "\n")
    done = cli("run", "--model", counter, "--resume", name, "--steps", 1)
    assert (done.returncode, "SHA-256" in done.stderr) == (2, True)
    with pytest.raises(rc.BatchError, match="SHA-256"):
        rc.build_model(counter, rc.ModelContext(), checkpoint=rc.load_checkpoint_bundle(name))
    assert not Path("ran").exists()


def test_a_resume_takes_its_seed_parameters_and_dt_from_the_checkpoint(cli, counter):
    flags = "--steps 1 --dt 1 --seed 3 --parameter a=1 --output a.json"
    cli("run", counter, *flags.split())
    resume = ["run", counter, "--resume", "a.json", "--steps", 2]
    assert "steps=2 time=3 cells=4" in cli(*resume, "--seed", 9, "--output", "b.json").stdout
    provenance = read("b.json")["provenance"]
    assert provenance["model"] == read("a.json")["provenance"]["model"]
    assert provenance["resume"]["sha256"] == hashlib.sha256(Path("a.json").read_bytes()).hexdigest()
    assert [cli(*resume, "--parameter", f"a={value}").returncode for value in (1, 2)] == [2, 2]
    bundle = rc.load_checkpoint_bundle("a.json")
    for seed, parameters, word in ((4, {"a": 1}, "seed"), (3, {"a": True}, "parameters")):
        context = rc.ModelContext(rc.BackendKind.CPU, 0, seed, parameters)
        with pytest.raises(rc.BatchError, match=word):
            rc.build_model(counter, context, checkpoint=bundle)


@pytest.mark.parametrize(
    ("how", "expected"),
    [("rebuild", "does not own"), ("relabel", "labels"), ("bare", "controller would be lost")],
)
def test_a_resume_may_lose_nothing(cli, counter, how, expected):
    cli("build", counter, "--parameter", f'resume="{how}"', "--output", "a.json")
    done = cli("run", counter, "--resume", "a.json", "--steps", 1, "--dt", 1)
    assert (done.returncode, expected in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize("name", ["a.json", "a.rtk"])
@pytest.mark.parametrize("model", [[], ["bare.py"]])
def test_a_bare_simulation_resumes_with_or_without_its_model(cli, name, model):
    Path("bare.py").write_text(BARE)
    cli("run", "bare.py", "--steps", 1, "--dt", 1, "--output", name)
    assert cli("run", *model, "--resume", name, "--steps", 1, "--output", "b.json").returncode == 0
    assert rc.load_checkpoint("b.json").cell(1).length == 14


def test_run_simulation_reports_saves_and_refuses_up_front(counter):
    model, provenance = rc.build_model(counter, rc.ModelContext(rc.BackendKind.CPU, 0, 1))
    seen, options = [], {"steps": 9, "dt": 1, "output": "new/a", "checkpoint_every": 2}
    summary = rc.run_simulation(
        model, stop_cell_count=4, provenance=provenance, progress=seen.append, **options
    )
    periodic = (Path("new/a.step-00000002.json"),)
    assert summary == rc.RunSummary(3, "cell_count", 4, 3.0, 4, Path("new/a"), periodic)
    assert seen == [rc.RunProgress(step, 9, step, step + 1) for step in (1, 2, 3)]
    assert retick_runner.resume("new/a", counter).count == 3
    Path("new/a").unlink()
    with pytest.raises(rc.BatchError, match=r"step-00000002\.json already exists"):
        rc.run_simulation(model, **options)
    assert model.count == 3
    with pytest.raises(rc.BatchError, match="dt is -1"):
        rc.run_simulation(colony(), steps=1, dt=-1, output="b.json")


def test_a_log_plays_without_the_model_and_finds_a_change_in_it(cli):
    cli("new", "model.py", "--from", "growth")
    cli("run", "model.py", "--ticks", 40, "--dt", 0.05, "--replay", "a.rtl", "--output", "a.json")
    assert cli("replay", "a.rtl", "--model", "model.py", "--quiet").returncode == 0
    Path("model.py").write_text(Path("model.py").read_text().replace("passes=2", "passes=3"))
    changed = cli("replay", "a.rtl", "--model", "model.py", "--quiet")
    assert (changed.returncode, "behaviour first changed" in changed.stderr) == (1, True)
    Path("model.py").unlink()
    assert cli("replay", "a.rtl", "--quiet", "--output", "b.json").returncode == 0
    assert read("b.json")["simulation"] == read("a.json")["simulation"]


def test_inspect_and_diff_take_either_form(cli):
    for seed, name in ((1, "a.json"), (1, "a.rtk"), (2, "b.json")):
        cli("run", "toggle", "--ticks", 3, "--seed", seed, "--output", name)
    for name in ("a.json", "a.rtk"):
        report = json.loads(cli("inspect", name, "--json", "--entities").stdout)
        assert report["colony"]["controller"] == "microsimulator-native-controller"
        assert report["channels"]["species"] == ["red", "green"]
        assert report["state"]["matching_entities"] == report["colony"]["cells"] >= 6
        assert "colony: version=9" in cli("inspect", name).stdout
    assert cli("diff", "a.json", "a.rtk").returncode == 0
    done = cli("diff", "a.rtk", "b.json")
    assert done.returncode == 1
    assert "Cell" in done.stdout and "$.controller.random.state[0]" in done.stdout


JAM = """
import retick_colony as rc

dt = 0.05

def build(context):
    colony, inside = context.simulation(), rc.ConstraintRegion.INSIDE
    colony.add_box_constraint(rc.BoxConstraintInit(half_extents=(8, 8, 1), allowed_region=inside))
    for n in range(50):
        colony.add_cell(rc.CellInit(position=(3 * (n % 5) - 6, 1.5 * (n // 5) - 7, 0), length=1))
    mechanics = rc.MechanicsConfig(max_iterations=10)
    return rc.NativeController(
        colony, model_id="jam", model_version=1, rng=context.rng, mechanics=mechanics
    )
"""


def test_a_jam_ends_in_a_named_error_and_the_last_checkpoint_loads(cli):
    Path("jam.py").write_text(JAM)
    done = cli("run", "jam.py", "--steps", 200, "--checkpoint-every", 5, "--output", "a.json")
    assert done.returncode == 1
    assert re.search(r"step \d+ failed: .*converge.*cell \d+.*; ", done.stderr), done.stderr
    assert "Traceback" not in done.stderr
    assert rc.load_checkpoint_bundle(max(Path().glob("a.step-*"))).simulation.cell_count == 50


def test_an_unstable_dt_is_refused_with_one_that_is_stable(cli):
    done = cli("run", "trap", "--steps", 1, "--dt", 1)
    assert done.returncode == 1
    stable = re.findall(r"0\.0\d+", done.stderr.partition("step 1 failed")[2])[-1]
    assert cli("run", "trap", "--steps", 1, "--dt", stable).returncode == 0
