import dataclasses
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from structlog.testing import capture_logs

import retick as rt
import retick_checkpoint
from retick_cli import main
from retick_runner import (
    _cluster,
    _job_runs,
    _jobs,
    _parcels,
    load,
    load_run_manifest,
    start,
    sweep,
)
from tests.cli.commands import RETICK, started, wait_until
from tests.embedding.toolchain import EXAMPLES, ROOT, build, needs

distributed = pytest.importorskip("distributed", reason="needs the extra: pip install '.[sweep]'")
pq = pytest.importorskip("pyarrow.parquet", reason="needs the extra: pip install '.[sweep]'")

WALK = """
import os, time
from typing import Annotated
import retick as rt
from steps import STRIDE

@rt.component
class Walker:
    x: rt.real = 0.0

@rt.resource
class Spread:
    total: rt.real = 0.0
    sides: Annotated[rt.Array[rt.i32], 2] = 0

@rt.resource
class Clock:
    ticks: rt.i32 = 0

@rt.system
def walk(walker: rt.Mut[Walker], spread: rt.Total[Spread], rng: rt.Random) -> None:
    walker.x += rng.uniform(-STRIDE, STRIDE)
    spread.total.add(abs(walker.x))
    spread.sides[rt.i32(walker.x > 0.0)].add(1)

def build(context):
    fault, pause = context.parameter("fault", ""), float(os.environ.get("WALK_PAUSE", 0))

    @rt.host_system
    def count(clock: rt.Mut[Clock]) -> None:
        clock.ticks += 1
        time.sleep(pause)
        if clock.ticks == 5 and fault:
            os._exit(1) if fault == "die" else 1 / 0

    engine = context.engine()
    engine.world.add_system(walk)
    engine.world.add_system(count)
    engine.world.spawn(context.parameter("count", 10), Walker)
    engine.measure(Spread, every=2)
    engine.measure(Clock, every=5)
    return engine
"""
GRID = {"count": [5, 10, 20, 40]}
COMMAND = "sweep walk.py --seeds 1..16 --grid count=[5,10,20,40] --ticks 20 --backend interp"


@pytest.fixture(autouse=True)
def model(in_empty_folder):
    Path("walk.py").write_text(WALK)
    Path("steps.py").write_text("STRIDE = 1.0\n")


@pytest.fixture(scope="module")
def client():
    """Two threads of this process, which start quickly."""
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1"}
    with distributed.Client(**options, protocol="tcp", dashboard_address="127.0.0.1:0") as client:
        yield client


def run(client, model="walk.py", **options):
    defaults = {"seeds": range(2), "ticks": 20, "output": "out", "backend": "interp"}
    reports = []
    table = sweep(model, **defaults | options, scheduler=client, progress=reports.append)
    return table, reports[-1]


def dask(stack, folder, *arguments, **environment):
    """A Dask process in a folder of its own, where neither the model nor the output is."""
    Path(folder).mkdir()
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    process = subprocess.Popen(
        command, cwd=folder, env=os.environ | environment, stderr=subprocess.DEVNULL
    )
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def test_64_jobs_give_one_table_on_any_cluster_and_each_repeats_alone(capsys):
    for workers in 1, 2:
        assert main([*COMMAND.split(), "--output", f"on{workers}", "--workers", str(workers)]) == 0
    assert "jobs=64 failed=0 skipped=0" in capsys.readouterr().out
    with ExitStack() as stack:
        address = Path("address.json").absolute()
        dask(stack, "scheduler", "scheduler", "--port", "0", "--scheduler-file", address)
        wait_until(lambda: address.exists() and address.read_text().strip().endswith("}"))
        scheduler = json.loads(address.read_text())["address"]
        worker = ("worker", scheduler, "--nthreads", "1", "--no-nanny")
        workers = [dask(stack, name, *worker, WALK_PAUSE="0.002") for name in "ab"]
        with distributed.Client(scheduler) as client:
            client.wait_for_workers(2, timeout=60)

        def kill_half_way(now):
            if now.finished == 32:
                workers[0].kill()

        options = {"seeds": range(1, 17), "grid": GRID, "ticks": 20, "backend": "interp"}
        sweep("walk.py", **options, output="far", scheduler=scheduler, progress=kill_half_way)
        assert [each.poll() for each in workers] == [-signal.SIGKILL, None]
    one, two, far = (pq.read_table(f"{name}/results.parquet") for name in ("on1", "on2", "far"))
    assert one == two == far
    assert len(set(one["hash"].to_pylist())) == 64
    for row in one.to_pylist():
        parameters = json.loads(row["parameters"])
        with load("walk.py", seed=row["seed"], parameters=parameters, backend="interp") as engine:
            engine.step(20)
            assert row["hash"] == f"{engine.state_hash():016x}"
            spread = engine.measurements(engine.world.types["Spread"])
        at = [row["tick"].index(tick) for tick in spread.tick]
        assert [row["Spread.total"][n] for n in at] == spread.total.tolist()
        assert [row["Spread.sides"][n] for n in at] == spread.sides.tolist()
        assert row["Clock.ticks"] == [None if tick % 5 else tick for tick in row["tick"]]
    assert main(["run-manifest", "on1/manifest.json", "--job", row["job"], "--overwrite"]) == 0
    assert f"hash={row['hash']}" in capsys.readouterr().out


def test_a_job_that_fails_or_kills_its_worker_leaves_the_rest(capsys, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    command = "sweep walk.py --seeds 1 --ticks 9 --output out --workers 1 --backend interp --json"
    with started(*command.split(), "--grid", 'fault=["raise","die",""]') as process:
        output, errors = process.communicate(timeout=200)
    assert process.returncode == 1 and json.loads(output)["failed"] == 2
    assert re.search(r"failed: walk.py:\d+: .*ZeroDivisionError", errors), errors
    rows = pq.read_table("out/results.parquet").to_pylist()
    assert [row["status"] for row in rows] == ["failed", "failed", "step_limit"]
    assert "died" in rows[1]["error"] and rows[1]["hash"] is None


def test_an_interrupted_sweep_carries_on_from_its_checkpoints(client, monkeypatch):
    whole, _ = run(client, ticks=300, output=None)

    def interrupt(_):
        if list(Path("out/jobs").glob("*.step-*.rtk")):
            raise KeyboardInterrupt

    monkeypatch.setenv("WALK_PAUSE", "0.05")
    options = {"seeds": range(2), "ticks": 300, "checkpoint_every": 3, "backend": "interp"}
    with pytest.raises(KeyboardInterrupt):
        sweep("walk.py", **options, output="out", scheduler=client, progress=interrupt)
    wait_until(lambda: not _jobs._steps)
    monkeypatch.delenv("WALK_PAUSE")
    monkeypatch.setattr(_job_runs, "start_from", counted := Counted(_job_runs.start_from))
    table, end = run(client, ticks=300)
    assert table == whole and counted.calls == end.resumed > 0
    assert not list(Path("out/jobs").glob("*.step-*"))


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, *arguments, **options):
        self.calls += 1
        return self.function(*arguments, **options)


def test_again_it_runs_only_what_is_new_longer_or_damaged(client):
    first, _ = run(client)
    again, end = run("tcp://127.0.0.1:1")
    assert again == first and end.skipped == 2
    assert run(client, seeds=range(3))[1].skipped == 2
    Path("out/jobs/s0.parquet").write_bytes(b"PAR1")
    os.remove("out/jobs/s1.rtk")
    longer, end = run(client, seeds=range(3), ticks=31)
    assert (end.skipped, end.resumed) == (0, 1)
    assert longer == run(client, seeds=range(3), ticks=31, output=None)[0]
    assert retick_checkpoint.describe("out/jobs/s2.rtk").tick == 31
    assert len(load_run_manifest("out/manifest.json").jobs) == 3


def test_jobs_of_another_model_are_never_mixed_in(client):
    before, _ = run(client)
    with pytest.raises(rt.RetickError, match="more than 5"):
        run(client, ticks=5)
    Path("steps.py").write_text("STRIDE = 2.0\n")
    with pytest.raises(rt.RetickError, match="another version of the model"):
        run(client)
    assert Path("out/model/steps.py").read_text() == "STRIDE = 1.0\n"
    assert run(client, overwrite=True)[0]["hash"] != before["hash"]


def test_a_worker_runs_nothing_whose_digest_is_wrong(client):
    run(client, ticks=0)
    [job, _], (parcel, _) = load_run_manifest("out/manifest.json").jobs, _parcels.pack("walk.py")
    files = {**parcel.files, "walk.py": b"open('ran', 'w')"}
    for changes, cause in (
        ({"files": files}, "did not arrive whole"),
        ({"files": files, "check": _parcels._check(files, None)}, "SHA-256"),
    ):
        shared = _jobs.Sweep("", _jobs.version(), dataclasses.replace(parcel, **changes), 1)
        assert cause in _jobs.run_task(shared, _jobs.Task(job))
    assert not os.path.exists("ran")


BARE = """
import retick_colony as rc

def build(context):
    simulation = context.simulation()
    simulation.add_cell(rc.CellInit(length=2.0))
    return simulation
"""


@pytest.mark.parametrize("model", ["toggle", "bare.py"])
def test_a_colony_gives_its_counts_and_totals_and_runs_on_exactly(client, model):
    Path("bare.py").write_text(BARE)
    run(client, model, ticks=25, dt=0.05)
    longer, end = run(client, model, ticks=60, dt=0.05)
    assert end.resumed == 2 and longer == run(client, model, ticks=60, dt=0.05, output=None)[0]
    row = longer.to_pylist()[1]
    with start(model, seed=1, dt=0.05, backend="interp") as alone:
        alone.step(60)
        cells = alone.simulation.cells()
        assert row["hash"] == f"{alone.engine.state_hash():016x}"
    assert row["tick"] == list(range(61)) and row["cells"][-1] == len(cells)
    assert row["length"][-1] == pytest.approx(sum(cell.length for cell in cells))


def test_a_colony_needs_a_time_step_and_can_stop_at_a_count(client):
    Path("bare.py").write_text(BARE)
    assert "--dt" in run(client, "bare.py", output=None)[0]["error"][0].as_py()
    table, _ = run(client, "growth", ticks=10_000, stop_cell_count=4)
    assert [(row["status"], row["cells"][-1]) for row in table.to_pylist()] == [
        ("cell_count", 4)
    ] * 2


def test_detcheck_spreads_seeds_and_brings_a_finding_home(capsys):
    source = WALK.replace("clock.ticks += 1", "clock.ticks += os.getpid() * (context.seed == 2)")
    Path("walk.py").write_text(source)
    command = "detcheck walk.py --seeds 1..2 --ticks 3 --workers 2 --output found --json"
    assert main([*command.split(), "--cell", "hashseed-1"]) == 1
    text = capsys.readouterr().out
    assert text.count("DIVERGED") == text.count('"OK"') > 0 and "retick-" not in text.replace(
        "retick-detcheck", ""
    )
    logs = re.findall(r'"([^" ]+tick-1[^" ]*\.rtl)"', text)
    assert logs and all(Path(log).is_file() and "seed-2" in log for log in logs)


NOTEBOOK = """
import sys
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
for cell in [*["pass"] * int(sys.argv[1]), *open("cells.txt").read().split("#")]:
    shell.run_cell(cell, store_history=True).raise_error()
"""
CELLS = """
import enum, threading, numpy as np, retick as rt, retick_runner
lock = speed = threading.Lock()
config = rt.Config(math="fp32_pinned")
TABLE = np.array([1.0, FACTOR])
#
class Mood(enum.IntEnum):
    CALM = 0

@rt.resource
class Pot:
    level: rt.real = 0.0
    mood: Mood = Mood.CALM

@rt.function
def double(speed: rt.real) -> rt.real:
    return speed * TABLE[1]

@rt.system
def fill(pot: "rt.Mut[Pot]", rng: rt.Random) -> None:
    pot.level += double(rng.uniform(0.0, 1.0))
#
def build(context):
    engine = context.engine()
    engine.world.add_system(fill)
    engine.measure(Pot)
    return engine
#
reports = []
options = dict(seeds=[7], ticks=3, output="out", workers=1, backend="interp")
[row] = retick_runner.sweep(build, progress=reports.append, **options).to_pylist()
alone = retick_runner.load(build, seed=7, backend="interp")
alone.step(3)
print("RESULT", row["error"], row["hash"] == f"{alone.state_hash():016x}", reports[-1].skipped)
"""


def test_a_notebooks_function_is_sent_and_known_again_after_a_restart():
    def notebook(earlier_cells, factor):
        Path("cells.txt").write_text(CELLS.replace("FACTOR", factor))
        command = [sys.executable, "-c", NOTEBOOK, str(earlier_cells)]
        environment = os.environ | {"IPYTHONDIR": os.getcwd()}
        return subprocess.run(command, capture_output=True, text=True, env=environment).stdout

    assert "RESULT None True 0" in notebook(0, "2.0")
    assert "RESULT None True 1" in notebook(3, "2.0")
    assert "another version of the model" in notebook(0, "3.0")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("--seeds 5..1", "range of seeds"),
        ("--seeds 0..99999999999", "split it"),
        ("--grid count=5", "such as [1, 2]"),
        ("--grid count=[]", "one or more"),
        ("--grid count=[1,1]", "twice"),
        ("--grid count=[1] --parameter count=2", "keep one"),
        ("--output .", "not a sweep's"),
        ("--output walk.py", "choose another folder"),
        ("--backend natve", "did you mean 'native'"),
        ("--scheduler nonsense://", "no Dask scheduler"),
    ],
)
def test_bad_input_is_refused(text, cause, capsys):
    assert main(f"sweep walk.py --seeds 1..2 --ticks 1 --output out {text}".split()) == 2
    assert cause in capsys.readouterr().err


def test_two_sweeps_cannot_share_a_folder(client):
    def second(_):
        with pytest.raises(rt.RetickError, match="another sweep"):
            run(client)

    sweep("walk.py", seeds=[1], ticks=1, output="out", scheduler=client, progress=second)


def test_a_folder_is_not_a_sweeps_just_for_having_jobs(client):
    Path("out/jobs").mkdir(parents=True)
    Path("out/manifest.json").write_text("mine")
    with pytest.raises(rt.RetickError, match="not a sweep's"):
        run(client)
    assert Path("out/manifest.json").read_text() == "mine"
    run(client, output="real", ticks=1)
    os.remove("real/jobs/.lock")
    assert run(client, output="real", ticks=1)[1].skipped == 2


def test_an_interrupted_overwrite_leaves_nothing_of_the_old_jobs(client):
    def interrupt(_):
        raise KeyboardInterrupt

    run(client, ticks=1)
    Path("steps.py").write_text("STRIDE = 2.0\n")
    options = {"seeds": range(2), "ticks": 1, "output": "out", "scheduler": client}
    with pytest.raises(KeyboardInterrupt):
        sweep("walk.py", **options, overwrite=True, progress=interrupt)
    assert os.listdir("out/jobs") == [".lock"] and not os.path.exists("out/results.parquet")
    assert run(client, ticks=1)[1].finished == 2


SWITCH = """
import retick_colony as rc

def build(context):
    simulation, kind = context.simulation(), context.seed
    simulation.add_cell(rc.CellInit(length=2.0))
    def regulate(step):
        return rc.StepPlan(updates=rc.ColumnUpdate(step.columns.id, cell_type=[kind]))
    return rc.NativeController(
        simulation, rng=context.rng, model_id="switch", model_version=1, regulate=regulate
    )
"""


@needs("cc")
def test_a_plugin_goes_to_the_workers_and_is_part_of_the_model(client, capsys):
    build("medics.so", EXAMPLES / "plugin" / "medics.c")
    command = "sweep arena --seeds 3 --parameter count=20 --backend interp --output out".split()  # noqa: SIM905
    command += ["--scheduler", client.scheduler.address]
    for ticks in "10", "20":
        assert main([*command, "--ticks", ticks, "--plugin", "medics.so"]) == 0
    with load("arena", seed=3, parameters={"count": 20}, backend="interp") as engine:
        engine.load_plugin("medics.so")
        engine.step(20)
        wanted = f"{engine.state_hash():016x}"
    assert pq.read_table("out/results.parquet")["hash"].to_pylist() == [wanted]
    assert main(["run-manifest", "out/manifest.json", "--overwrite", "--plugin", "medics.so"]) == 0
    assert f"hash={wanted}" in capsys.readouterr().out
    for plugin, cause in ([], "or its plugins"), (["--plugin", "a.so"], "no plugin 'a.so'"):
        assert main([*command, "--ticks", "20", *plugin]) == 2
        assert cause in capsys.readouterr().err


def test_a_scheduler_with_no_workers_is_reported_and_waited_for(monkeypatch):
    monkeypatch.setattr(_cluster, "_SILENT_SECONDS", 0)
    options = {"processes": False, "n_workers": 0, "host": "127.0.0.1", "protocol": "tcp"}
    with (
        distributed.LocalCluster(**options, dashboard_address="127.0.0.1:0") as empty,
        _cluster.cluster(empty, None, 1) as client,
        capture_logs() as events,
    ):
        calls, grow = [("key", 3, 0)], lambda: events and empty.scale(1)
        assert list(_cluster.spread(client, pow, 2, calls, grow)) == [("key", 8)]
        assert [event["event"] for event in events] == ["cluster/no_workers"]
        assert f"dask worker {empty.scheduler_address}" in events[0]["message"]
    with pytest.raises(rt.RetickError, match="client is closed"):
        run(client)


def test_the_local_cluster_leaves_our_environment_as_it_was(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("MKL_NUM_THREADS", "7")
    before = dict(os.environ)
    with _cluster.cluster(None, 1, 1) as client:
        assert client.submit(os.getenv, "OMP_NUM_THREADS").result() == "1"
    assert os.environ == before


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_large_checkpoint_is_sent_without_dasks_advice(client):
    calls = [("key", bytes(11 << 20), 0)]
    assert list(_cluster.spread(client, lambda _, data: len(data), 0, calls)) == [("key", 11 << 20)]


def test_a_type_of_cell_that_is_absent_counts_as_zero(client):
    Path("switch.py").write_text(SWITCH)
    table, _ = run(client, "switch.py", ticks=2, dt=0.01)
    assert table["cells.type_0"].to_pylist() == [[1, 1, 1], [1, 0, 0]]
    assert table["cells.type_1"].to_pylist() == [[0, 0, 0], [0, 1, 1]]


def test_the_local_cluster_is_on_loopback_and_ctrl_c_ends_it_quietly():
    import psutil

    heard = "import signal; assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])\n"
    Path("walk.py").write_text(heard + WALK)
    command = "sweep walk.py --seeds 1 --ticks 100000 --checkpoint-every 1 --output out --quiet"
    with subprocess.Popen(
        [RETICK, *command.split(), "--backend", "interp"],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"WALK_PAUSE": "0.01"},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(lambda: os.path.exists("out/jobs/s1.parquet"))
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            hosts = {link.laddr.ip for each in family for link in each.net_connections()}
        finally:
            os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert hosts == {"127.0.0.1"}
    assert errors == "retick-sweep: interrupted; the same command carries on from here\n"


@pytest.mark.parametrize(
    "kept", sorted(ROOT.glob("fixtures/releases/*/sweep")), ids=lambda p: p.parent.name
)
def test_an_earlier_releases_folder_is_kept_and_run_on(client, kept):
    shutil.copytree(kept, "out")
    options = {"model": "out/model/walk.py", "seeds": [1], "grid": {"count": [2, 3]}}
    table, report = run(client, **options, ticks=3)
    assert (table, report.skipped) == (pq.read_table(kept / "results.parquet"), 2)
    table, report = run(client, **options, ticks=5)
    assert (table, report.resumed) == (run(client, **options, ticks=5, output="new")[0], 2)
