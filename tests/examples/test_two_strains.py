"""The example colony: its rules, and its way through every tool."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import retick_colony as rc
from examples import two_strains
from retick_cli import main
from retick_runner import start, sweep
from tests.embedding.toolchain import EXAMPLES, build, needs, output

MODEL = two_strains.__file__
QUICK = ("--backend", "interp", "--threads", 1)
STEPS = 240


def retick(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def duel(tmp_path_factory):
    """A run's files, and its hash at each tick."""
    folder = tmp_path_factory.mktemp("duel")
    log, end, lines = (folder / name for name in ("a.rtl", "a.rtk", "hashes"))
    files = "--replay", log, "--output", end, "--hashes", lines, "--checkpoint-every", STEPS - 20
    assert retick("run", MODEL, "--steps", STEPS, "--seed", 1, *files, *QUICK) == 0
    hashes = [line.split()[1] for line in lines.read_text().splitlines()]
    [earlier] = folder.glob("a.step-*")
    return SimpleNamespace(log=log, end=end, earlier=earlier, lines=lines, hashes=hashes)


def test_toxin_follows_its_equation_in_the_prey_that_an_attacker_touches_and_in_no_other():
    with start(MODEL, backend="interp", threads=1) as run:
        colony = run.model.simulation
        ids = colony.column("id")
        # Prey and attackers alternate. The first prey lies between two, and the second end to end.
        places = [(0, 0), (0, 1.05), (9, 0), (0, -1.05), (-9, 0), (12.05, 0), (-9, 1.05), (-9, -2)]
        colony.update_cells(
            ids, position=[(*xy, 0) for xy in places], direction=(1, 0, 0), length=2, fixed=True
        )
        assert two_strains.attackers_in_reach(colony).tolist() == [2, 0, 1, 0, 0, 0, 0, 0]
        run.step()  # A founder waits a step to grow, so nothing is diluted.
        each = 4.0 * 0.025 * (1 - 0.5 * 0.025)
        assert colony.column("species")[:, 0] == pytest.approx([2 * each, 0, each, 0, 0, 0, 0, 0])


def test_every_cell_is_accounted_for_and_stays_between_the_walls(duel):
    saved = rc.load_checkpoint_bundle(duel.end)
    colony, state = saved.simulation, saved.controller["state"]
    divisions = len(colony.export_state().children) // 2
    assert state["lysed"] > 0 and state["washed_out"] > 0
    assert colony.cell_count == 8 + divisions - state["lysed"] - state["washed_out"]
    reach = np.abs(colony.column("direction")[:, 1]) * colony.column("length") / 2 + 0.5
    assert (np.abs(colony.column("position")[:, 1]) + reach).max() < two_strains.HALF_WIDTH + 0.1
    for cell in colony.cells():
        founder = cell.id
        while parent := colony.lineage_parent(founder):
            founder = parent
        assert cell.cell_type == (founder - 1) % 2


def test_it_replays_and_resumes(duel):
    assert retick("replay", duel.log, "--expect", duel.lines, "--quiet", *QUICK) == 0
    rest = "--steps", 20, "--hashes", "rest"
    assert retick("run", MODEL, "--resume", duel.earlier, *rest, *QUICK) == 0
    assert Path("rest").read_text().split()[1::2] == duel.hashes[-21:]


def test_a_checkpoint_from_its_log_is_refused_for_having_no_controller(duel, capsys):
    assert retick("replay", duel.log, "--to", 5, "--output", "bare.rtk", *QUICK) == 0
    assert retick("run", MODEL, "--resume", "bare.rtk", "--steps", 1) == 2
    assert "saved from a log" in capsys.readouterr().err


def test_detcheck_rolls_its_steps_back():
    assert retick("detcheck", MODEL, "--ticks", 30, "--cell", "rollback") == 0


def test_bench_holds_it_to_a_baseline(monkeypatch):
    monkeypatch.setenv("PATH", "")  # Counting instructions under valgrind takes seconds.
    command = "bench", MODEL, "--counts-only", "--baseline", "b.json", "--ticks", 4, "--warmup"
    assert [retick(*command, *more) for more in ((0, "--update"), (0,), (90,))] == [0, 0, 3]


def test_a_picture_shows_each_strain_in_its_share(duel):
    assert retick("render", duel.end, "--output", "a.png", *QUICK) == 0
    pixels = np.asarray(Image.open("a.png").convert("RGB"))[:, :620]  # without the legend
    shown = [(pixels == rgb).all(axis=2).sum() for rgb in [(0, 0x72, 0xB2), (0xD5, 0x5E, 0)]]
    colony = rc.load_checkpoint_bundle(duel.end).simulation
    areas = np.bincount(colony.column("cell_type"), colony.column("length") + np.pi / 4)
    assert shown[0] / sum(shown) == pytest.approx(areas[0] / areas.sum(), abs=0.02)


def test_a_sweep_shows_that_the_prey_leads_only_when_unharmed(duel):
    distributed = pytest.importorskip("distributed", reason="needs the extra `sweep`")
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1"}
    with distributed.Client(**options, protocol="tcp", dashboard_address="127.0.0.1:0") as client:
        given = {"seeds": [1], "grid": {"dose": [0]}, "backend": "interp", "scheduler": client}
        [peace] = sweep(MODEL, ticks=STEPS, **given).to_pylist()
    war = np.bincount(rc.load_checkpoint_bundle(duel.end).simulation.column("cell_type"))
    assert peace["cells.type_0"][-1] > peace["cells.type_1"][-1] and war[0] < war[1] / 2
    assert not any(peace["species.toxin"])


@needs("cc")
def test_a_c_host_plays_it_and_steps_it_on_as_python_does(duel):
    printed = output(build("./channel", EXAMPLES / "colony" / "channel.c"), duel.log).split()
    colony, hashes = rc.load_checkpoint_bundle(duel.end).simulation, list(duel.hashes)
    count = colony.cell_count
    for _ in range(40):
        with colony.transaction():
            colony.remove_cells(colony.column("id")[np.abs(colony.column("position")[:, 0]) > 20])
            colony.step_yielding(0.025)
        hashes.append(f"{colony.engine.state_hash():016x}")
    assert printed == hashes and colony.cell_count < count
