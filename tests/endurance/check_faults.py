"""Kills, interrupts and fills the disk under commands at random points: nothing finished is lost.

RETICK_FAULT_SCALE multiplies the trials, RETICK_FAULT_SEED picks others, and `-s` counts them.
"""

import hashlib
import json
import os
import random
import shutil
import signal
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import retick_scenes
from retick import RetickError
from retick_checkpoint import describe
from retick_replay import Player, recover
from tests.embedding.toolchain import needs
from tests.endurance.victim import FULL_DISK, Fault, Victim

SCALE = float(os.environ.get("RETICK_FAULT_SCALE", 1))
SEED = os.environ.get("RETICK_FAULT_SEED", "0")
KINDS = (signal.SIGKILL, FULL_DISK, signal.SIGINT, signal.SIGTERM)
PLAIN = ["--backend", "interp", "--threads", "1"]
ECOSYSTEM = ["ecosystem", "--parameter", "count=30"]

pytestmark = needs("cc")


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    made = Victim(tmp_path_factory.mktemp("victim"))
    yield made
    made.close()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


class Scenario:
    """A command in a folder that holds earlier files, which it replaces."""

    command = ()
    unsettled = ()
    """Endings of the files that need not be as they were, nor as an unbroken run leaves them."""

    def __init__(self, victim, scratch):
        self.victim, self.folder, self._start = victim, scratch / "work", scratch / "start"
        self.folder.mkdir()
        self.prepare()
        shutil.copytree(self.folder, self._start)
        self.earlier = contents(self.folder)
        self.unbroken = self.succeed(*self.command)
        self.expected = contents(self.folder)

    def succeed(self, *arguments):
        outcome = self.victim.run(self.folder, arguments)
        assert outcome.code == 0, outcome.said
        return outcome

    def endure(self, trials):
        choices, codes = random.Random(f"{SEED} {type(self).__name__}"), Counter()
        losses = []
        for trial in range(round(trials * SCALE)):
            kind = KINDS[trial % len(KINDS)]
            fault = Fault(kind, choices.randrange(self.unbroken.moments))
            if kind == FULL_DISK:
                fault = replace(fault, logs_to_disk=choices.random() < 0.3)
            elif choices.random() < 0.3:
                fault = Fault(kind, delay=choices.uniform(0, self.unbroken.seconds))
            outcome = self.strike(fault)
            try:
                self.check(fault, outcome)
            except Exception as error:
                losses.append(f"{fault}: {str(error)[:300]}\n{outcome.said[-600:]}")
            codes[f"{getattr(kind, 'name', 'full disk')} -> {outcome.code}"] += 1
        print(f"\n{type(self).__name__}, {self.unbroken.moments} moments: {sorted(codes.items())}")
        assert not losses, "\n\n".join(losses)

    def strike(self, fault):
        shutil.rmtree(self.folder)
        shutil.copytree(self._start, self.folder)
        return self.victim.run(self.folder, self.command, fault)

    def check(self, fault, outcome):
        assert outcome.code in (0, 1, 2, -fault.kind) and "Traceback" not in outcome.said
        assert not outcome.orphans
        if fault.kind == FULL_DISK and outcome.code and not fault.logs_to_disk:
            assert "No space left" in outcome.said
        found = contents(self.folder)
        for name in sorted(found.keys() | self.earlier.keys()):
            if name.endswith(".tmp"):
                assert fault.kind == signal.SIGKILL, f"{name} was left behind"
            elif not name.endswith(self.unsettled):
                assert name in found, f"{name} is gone"
                assert found[name] in (self.earlier.get(name), self.expected.get(name)), name
        if outcome.code == 0 and fault.kind == FULL_DISK:
            self.check_complete()
        self.carry_on(fault, outcome, found)

    def carry_on(self, fault, outcome, found):
        self.succeed(*self.command)
        self.check_complete()

    def check_complete(self):
        found = contents(self.folder)
        for name, data in self.expected.items():
            assert name in found and (name.endswith(self.unsettled) or found[name] == data), name


class Run(Scenario):
    model, output, ticks, every = ECOSYSTEM, "out.rtk", 60, 10
    resumer = ()

    @property
    def command(self):
        files = ["--hashes", "h.txt", "--replay", "r.rtl", "--output", self.output, "--overwrite"]
        periods = ["--checkpoint-every", self.every, "--keyframe-every", 7]
        return ["run", *self.model, *PLAIN, "--ticks", self.ticks, *files, *periods]

    @property
    def unsettled(self):
        return ("h.txt", "r.rtl", "r.rtl.partial", self.output)

    def prepare(self):
        files = ["--replay", "r.rtl", "--output", self.output]
        self.succeed("run", *self.model, *PLAIN, "--ticks", 3, "--seed", 99, *files)

    def carry_on(self, fault, outcome, found):
        hashes = found.get("h.txt", b"")
        assert self.expected["h.txt"].startswith(hashes)
        reached = hashes.count(b"\n") - 1
        saved = sorted(name for name in found if ".step-" in name and not name.endswith(".tmp"))
        due = sorted(name for name in self.expected if ".step-" in name)
        assert saved == due[: len(saved)] and len(saved) >= (reached - 1) // self.every
        new = {name for name in ("r.rtl", self.output) if found[name] != self.earlier[name]}
        if outcome.code == 0:
            assert len(new) == 2 and "r.rtl.partial" not in found
        if "r.rtl" in new:
            assert self.verify("r.rtl") >= reached
        elif "r.rtl.partial" in found:
            self.salvage(reached)
        for name in [*saved[-1:], *new & {self.output}]:
            self.resume(name)

    def salvage(self, reached):
        try:
            recover(self.folder / "r.rtl.partial", self.folder / "kept.rtl")
        except RetickError:
            assert reached < 0  # Not even its first state was written.
        else:
            assert self.verify("kept.rtl") >= reached - 256

    def verify(self, log):
        with Player(self.folder / log, backend="interp", threads=1) as player:
            lines = [b"%d %016x\n" % each for each in player.hashes()]
            assert b"".join(lines) in self.expected["h.txt"]
            return player.last_tick

    def resume(self, checkpoint):
        command = ["run", *self.resumer, *PLAIN, "--resume", checkpoint, "--hashes", "more.txt"]
        self.succeed(*command, "--steps", 0)
        tick = int((self.folder / "more.txt").read_text().split()[0])
        self.succeed(*command, "--steps", self.ticks - tick)
        assert self.expected["h.txt"].endswith((self.folder / "more.txt").read_bytes())


class ColonyRun(Run):
    model = resumer = ("growth",)
    ticks, every = 40, 8


class ColonyRunToJson(ColonyRun):
    output = "out.json"

    def resume(self, checkpoint):
        """JSON holds no tick count, so the colonies are compared instead of their hashes."""
        saved = json.loads((self.folder / checkpoint).read_bytes())
        steps = self.ticks - saved["provenance"]["run"]["completed_steps"]
        files = ["--resume", checkpoint, "--output", "more.json", "--overwrite"]
        self.succeed("run", *self.model, *PLAIN, "--steps", steps, *files)
        ours = json.loads((self.folder / "more.json").read_bytes())
        assert ours["simulation"] == json.loads(self.expected[self.output])["simulation"]


class Recording(Run):
    """With no hook in Python, the core runs by itself and writes the log in long stretches."""

    ticks = 700
    command = ("run", *ECOSYSTEM, *PLAIN, "--ticks", ticks, "--replay", "r.rtl", "--overwrite")

    def prepare(self):
        self.succeed(*self.command, "--seed", 99)
        self.succeed("run", *ECOSYSTEM, *PLAIN, "--ticks", self.ticks, "--hashes", "h.txt")

    def carry_on(self, fault, outcome, found):
        if found["r.rtl"] != self.earlier["r.rtl"]:
            self.verify("r.rtl")
        else:
            assert outcome.code != 0
        if len(partial := found.get("r.rtl.partial", b"")) > 0:
            assert self.expected["r.rtl"].startswith(partial) or fault.kind != FULL_DISK
            self.salvage(-1)


class Recover(Scenario):
    command = ("recover", "r.rtl.partial", "--output", "r.rtl", "--overwrite")

    def prepare(self):
        recording = ["--replay", "r.rtl", "--keyframe-every", 5]
        self.succeed("run", *ECOSYSTEM, *PLAIN, "--ticks", 100, *recording)
        (self.folder / "r.rtl.partial").write_bytes((self.folder / "r.rtl").read_bytes()[:-1000])


class Manifest(Scenario):
    command = ("run-manifest", "jobs.json", "--threads", 1, "--overwrite")

    def prepare(self):
        jobs = [self.job("ecosystem", "a.rtk", count=30), self.job("growth", "runs/b.json")]
        manifest = {"format": "microsimulator-run-manifest", "version": 1, "jobs": jobs}
        (self.folder / "jobs.json").write_text(json.dumps(manifest))
        self.succeed("run", *ECOSYSTEM, *PLAIN, "--ticks", 1, "--output", "a.rtk")

    def job(self, scene, output, **parameters):
        text = Path(retick_scenes.__file__).with_name(f"{scene}.py").read_bytes()
        (self.folder / f"{scene}.py").write_bytes(text)
        return {
            "id": scene,
            "model": {"path": f"{scene}.py", "sha256": hashlib.sha256(text).hexdigest()},
            "backend": "interp",
            "device_index": 0,
            "seed": 1,
            "parameters": parameters,
            "stopping": {"maximum_steps": 12, "dt": 0.025, "cell_count": None},
            "checkpoint_every": 5,
            "output": output,
        }


class Sweep(Scenario):
    """It lengthens two finished jobs, and adds a third."""

    unsettled = (".rtk", ".parquet")

    def __init__(self, victim, scratch, cluster):
        self.sweep = ["sweep", *ECOSYSTEM, *PLAIN, "--output", "study", *cluster]
        self.command = [*self.sweep, "--seeds", "1..3", "--ticks", 30, "--checkpoint-every", 4]
        super().__init__(victim, scratch)

    def prepare(self):
        self.succeed(*self.sweep, "--seeds", "1..2", "--ticks", 10)

    def carry_on(self, fault, outcome, found):
        from pyarrow.parquet import read_table

        table = "study/results.parquet"
        assert found[table] in (self.earlier[table], self.expected[table])
        counts = json.loads(self.succeed(*self.command, "--json", "--quiet").said.splitlines()[-1])
        assert counts["skipped"] + counts["resumed"] >= 2
        self.check_complete()
        assert contents(self.folder)[table] == self.expected[table]
        for row in read_table(self.folder / table).to_pylist():
            saved = describe(self.folder / "study" / "jobs" / f"{row['job']}.rtk")
            assert saved.hash == int(row["hash"], 16)


class HashBaselines(Scenario):
    check_all = (
        "detcheck",
        "life",
        "simtick",
        "--cell",
        "installed-baseline",
        "--jobs",
        1,
        "--ticks",
        3,
    )
    command = (*check_all, "--seed", 2, "--update", "hashes", "--reason", "another seed")

    def prepare(self):
        self.succeed(*self.check_all, "--seed", 1, "--update", "hashes", "--reason", "the first")


class BenchBaseline(Scenario):
    brief = (*PLAIN, "--seconds", 0.01, "--rounds", 6, "--warmup", 1, "--ticks", 2, "--update")
    command = ("bench", *ECOSYSTEM, *brief)
    unsettled = ("bench.json",)

    def prepare(self):
        self.succeed("bench", "particles", "--parameter", "count=10", *self.brief)

    def carry_on(self, fault, outcome, found):
        [kept] = json.loads(self.earlier["baselines/bench.json"])["suites"]
        suites = json.loads(found["baselines/bench.json"])["suites"]
        assert kept in suites and (len(suites) == 2 or outcome.code != 0)


@pytest.mark.parametrize(
    ("scenario", "trials"),
    [
        (Run, 4),
        (ColonyRun, 4),
        (ColonyRunToJson, 4),
        (Recording, 4),
        (Recover, 4),
        (Manifest, 4),
        (HashBaselines, 0.4),
        (BenchBaseline, 1),
    ],
)
def test_nothing_finished_is_lost(scenario, trials, victim, tmp_path):
    if round(trials * SCALE) == 0:
        pytest.skip("needs a larger RETICK_FAULT_SCALE")
    scenario(victim, tmp_path).endure(trials)


def test_a_sweep_on_a_standing_cluster(victim, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the extra 'sweep'")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(1, threads_per_worker=1, processes=False, **local) as cluster:
        Sweep(victim, tmp_path, ["--scheduler", cluster.scheduler_address]).endure(2)


@pytest.mark.skipif(SCALE < 10, reason="needs a RETICK_FAULT_SCALE of 10")
def test_a_sweep_with_workers_of_its_own(victim, tmp_path):
    pytest.importorskip("distributed", reason="needs the extra 'sweep'")
    Sweep(victim, tmp_path, ["--workers", 1]).endure(0.4)


def test_each_kind_of_loss_is_noticed(victim, tmp_path):
    run = Run(victim, tmp_path)
    fault = Fault(signal.SIGKILL, run.unbroken.moments * 7 // 8)
    for name, spoil in [
        ("out.rtk", lambda data: data[:-1]),
        ("r.rtl", lambda data: b""),
        ("out.step-00000020.rtk", lambda data: data[:-1]),
        ("out.step-00000020.rtk", None),
        ("r.rtl.partial", lambda data: data[:100]),
        ("h.txt", lambda data: data.replace(b"\n7 ", b"\n8 ")),
    ]:
        outcome, path = run.strike(fault), run.folder / name
        path.write_bytes(spoil(path.read_bytes())) if spoil else path.unlink()
        with pytest.raises((AssertionError, RetickError)):
            run.check(fault, outcome)
