import json
import pickle
import random
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import structlog

import retick_colony as rc
from retick_runner import start, start_from
from tests.legacy.models import EVERYTHING, write
from tests.replay.processes import in_new_process


def build(text="", options="jitter_z=False", seed=1, **parameters):
    context = rc.ModelContext(rc.BackendKind.CPU, 0, seed, parameters)
    return rc.build_legacy_model(write(text, options), context)[0]


def stepped(model, steps, dt=0.05):
    for _ in range(steps):
        model.step(dt)
    return model


def test_a_model_is_an_ordinary_controller_and_its_modules_are_its_own():
    model = build(
        """
        def update(rods):
            from CellModeller.GUI import Renderers
        """
    )
    assert isinstance(stepped(model, 2), rc.SimulationController)
    assert model.simulation.engine.tick == 2
    assert not [name for name in sys.modules if name.startswith("CellModeller")]


def test_attributes_have_cellmodellers_meanings():
    model = build(
        """
        def populate(sim, rods):
            sim.addCell(pos=(0, 0, 0), length=2.0)
            sim.addCell(pos=(0, 0.9, 0), cellType=3, cellAdh=4)

        def init(rod):
            rod.limit, rod.length = 9, 2.0
        """,
        "compNeighbours=True",
    )
    first, second = model.cells.values()
    assert (second.id, second.idx, second.cellType, second.cellAdh) == (2, 1, 3, 4)
    assert (second.volume, second.startVol, second.color) == (2, 2, [0.5] * 3)
    model.step(0.1)
    assert first.length == 2, "a founder's speed starts at 0"
    before = np.array(first.pos)
    model.step(0.1)
    cell, gained = model.simulation.cell(1), model.simulation.cell(1).length - 2
    assert first.length == first.volume == first.oldLen == cell.length == pytest.approx(2.2, 1e-3)
    assert (first.pos, first.dir) == (list(cell.position), list(cell.direction))
    assert first.vel == list(first.pos - before)
    assert (first.strainRate, first.effGrowth, first.cellAge) == (gained / 2, gained / 2, 2)
    assert (first.time, first.neighbours, first.cts) == (0.1, [2], 1)
    np.testing.assert_allclose(first.ends[1] - first.ends[0], np.multiply(first.dir, first.length))


def test_daughters_are_deep_copies_and_join_the_end_of_the_dict():
    model = build(
        """
        def populate(sim, rods):
            sim.addCell()
            sim.addCell(pos=(0, 5, 0), length=1.0)

        def init(rod):
            rod.limit, rod.notes = 3, {"seen": []}

        def divide(mother, first, second):
            first.notes["seen"].append((mother.length, first.length, first.cellAge, first.dir))
            second.color[0] = 1
        """,
        "alternate_divisions=True",
    )
    model.step(0.1)
    assert [(id, cell.idx) for id, cell in model.cells.items()] == [(2, 1), (3, 0), (4, 2)]
    assert model.cells[3].notes == {"seen": [(3.5, 1.25, 0, [0, 1, 0])]}
    assert (model.cells[4].notes, model.cells[3].color) == ({"seen": []}, [0.5] * 3)


def test_every_write_reaches_the_engine_but_those_to_parents_and_copies():
    model = build(
        """
        import copy

        def populate(sim, rods):
            global colony
            colony = sim.cellStates
            for row in range(4):
                sim.addCell(pos=(0, 5 * row, 0))

        def update(rods):
            if 1 in rods:
                rods[2].divideFlag = True
                rods[2].divideFlag = numpy.False_
                rods[3].growthRate = numpy.array(1.0)
                rods[1].divideFlag = 1
            else:
                rods[3].growthRate[...] = 0.25
            twin = copy.deepcopy(rods[4])
            twin.divideFlag, twin.growthRate = True, twin.growthRate + 7

        def divide(mother, first, second):
            mother.divideFlag, mother.cellType = True, 9
            colony[2].cellType, second.growthRate = 5, 0.5
        """
    )
    simulation = stepped(model, 2).simulation
    assert simulation.column("id").tolist() == [5, 2, 3, 4, 6]
    assert simulation.column("cell_type").tolist() == [0, 5, 0, 0, 0]
    assert simulation.column("growth_rate").tolist() == [2, 2, 0.25, 2, 0.5]


def test_what_setup_draws_at_random_is_drawn_again_on_a_resume():
    text = """
        PACE = random.uniform(1, 2)

        def populate(sim, rods):
            global LIMIT
            LIMIT = 2.5 + numpy.random.rand()
            for row in range(random.randint(1, 9)):
                sim.addCell(pos=(0, 2 * row, 0))

        def update(rods):
            for rod in rods.values():
                rod.growthRate, rod.divideFlag = PACE, rod.length > LIMIT
        """
    with start(write(text), seed=77, dt=0.05) as run:
        run.step(5)
        run.save("a.json")
        with start_from("a.json", "model.py") as resumed:
            run.step(20)
            resumed.step(20)
            assert resumed.simulation.cells() == run.simulation.cells()


def test_attributes_that_nobody_reads_are_not_made():
    model = stepped(build(), 20)
    cell = next(iter(model.cells.values()))
    assert {"pos", "ends", "neighbours"}.isdisjoint(vars(cell._view))
    assert cell.pos and "pos" in vars(cell._view)


def test_the_seed_governs_both_generators_and_the_hosts_are_left_alone():
    text = """
    early = random.random(), numpy.random.random()

    def update(rods):
        rods[1].draws = *early, random.random(), numpy.random.random()
    """
    hosts = random.getstate(), np.random.get_state()[1].tolist()
    draws = stepped(build(text, seed=7), 1).cells[1].draws
    python, numpy = random.Random(7), np.random.RandomState(7)
    first, _, third = (python.random() for _ in range(3))
    assert draws == (first, numpy.random_sample(), third, numpy.random_sample())
    assert hosts == (random.getstate(), np.random.get_state()[1].tolist())
    assert stepped(build(text, seed=2**64 - 1), 1).cells[1].draws != draws


QUIRKS = """
def populate(sim, rods):
    for y in 0, 5:
        sim.addCell(pos=(0, y, 0), dir=(2, 0, 0), len=3.0, color=(1, 1, 1))

def update(rods):
    for rod in rods.values():
        rod.asymm, rod.divideFlag = [1, 3], True
        rod.pos = [9, 9, 9]
"""


def test_what_does_nothing_in_cellmodeller_does_nothing_and_warns_once():
    with structlog.testing.capture_logs() as events:
        model = stepped(build(QUIRKS), 1, 0)
    assert [cell.length for cell in model.cells.values()] == [1.25] * 4
    assert model.cells[3].color == [0.5] * 3 and abs(model.cells[3].pos[1]) < 0.1
    names = [
        event["event"].removeprefix("legacy/")
        for event in events
        if event["log_level"] == "warning"
    ]
    expected = ["asymm", "color", "geometry", "len"]
    assert sorted(names) == [f"{name}_ignored" for name in expected] + ["normalised"]


def test_the_successors_rule_honours_them_and_writes_its_payload():
    model = stepped(build(QUIRKS, growth="free"), 1, 0)
    assert [cell.length for cell in model.cells.values()] == [0.5, 1.5] * 2
    assert model.cells[3].color == (1, 1, 1)
    payload = model.controller_state()
    assert (payload["kind"], payload["version"]) == ("microsimulator-legacy-python", 4)
    assert set(payload) == {"kind", "version", "options", "random_state", "setup_cell_ids", "cells"}


def test_a_tick_length_splits_a_step():
    whole, split = (stepped(build("def update(_): pass", o), 3) for o in ("", "dt=0.02"))
    assert split.cells[1].length == pytest.approx(whole.cells[1].length, 1e-6)
    assert whole.cells[1].length == pytest.approx(3.5 * 1.1**2)
    crowded = (stepped(build("", f"jitter_z=False, {o}"), 40) for o in ("", "dt=0.02"))
    assert next(crowded).simulation.cells() != next(crowded).simulation.cells()


RUN_ON = """
import json
from retick_runner import start_from

for form in ("json", "rtk"):
    with start_from(f"a.{form}", "model.py", backend="native", threads=2) as run:
        run.step(25)
        run.save(f"{form}.json")
print(json.dumps(list(run.model.cells)))
"""


def test_a_new_process_goes_on_bit_for_bit_and_in_the_same_order():
    with start(write(EVERYTHING), seed=3, backend="interp", threads=1) as run:
        assert run.dt == 0.05
        run.step(25)
        run.save("a.json")
        run.save("a.rtk")
        run.step(25)
        run.save("unbroken.json")
        assert in_new_process(RUN_ON) == list(run.model.cells)
        assert list(run.model.cells) != run.simulation.column("id").tolist()
        assert run.simulation.cell_count > 16 and min(run.simulation.signal_levels) > 0
    unbroken, resumed = (json.loads(Path(f"{n}.json").read_text()) for n in ("unbroken", "json"))
    assert resumed["controller"] == unbroken["controller"]
    assert json.loads(Path("rtk.json").read_text())["integrity"] == unbroken["integrity"]
    assert resumed["integrity"] == unbroken["integrity"]
    assert unbroken["provenance"]["model"]["compatibility"] == "legacy-python-callbacks-v1"


@pytest.mark.parametrize("growth", ["yielding", "free", "extending"])
@pytest.mark.parametrize("steps", [0, 20])
def test_each_rule_is_kept_by_its_checkpoint(growth, steps):
    with start(write(options="compNeighbours=True"), parameters={"growth": growth}, dt=0.05) as run:
        run.step(steps)
        run.save("a.json")
        with start_from("a.json", "model.py") as resumed:
            run.step(20)
            resumed.step(20)
            assert resumed.simulation.cells() == run.simulation.cells()
            assert resumed.model.controller_state() == run.model.controller_state()


def test_a_run_records_and_replays_without_the_model(cli):
    done = cli("run", "--legacy-model", write(EVERYTHING), "--steps", 30, "--replay", "a.rtl")
    assert done.returncode == 0, done.stderr
    assert cli("replay", "a.rtl", "--quiet", "--model", "model.py").returncode == 0
    Path("model.py").unlink()
    assert cli("replay", "a.rtl", "--quiet", "--backend", "interp").returncode == 0


def test_an_exception_stops_the_run_with_the_users_traceback(cli):
    text = """
    def helper(rod):
        return rod.misspelt

    def update(rods):
        helper(rods[1])
    """
    done = cli("run", write(text), "--steps", 3, "--output", "a.json")
    assert done.returncode == 1 and not Path("a.json").exists()
    for part in ("Traceback", "in update", "in helper", "AttributeError", "misspelt"):
        assert part in done.stderr
    assert "retick_colony" not in done.stderr
    model = build(text)
    with pytest.raises(AttributeError):
        model.step(0.1)
    with pytest.raises(rc.LegacyCompatibilityError, match="resume from a checkpoint"):
        model.controller_state()


def test_exit_ends_a_run_cleanly(cli):
    text = """
    def update(rods):
        rods[1].growthRate += 1
        if rods[1].cellAge == 3:
            exit()
    """
    done = cli("run", write(text), "--steps", 9, "--output", "a.json")
    assert (done.returncode, "steps=3 " in done.stdout) == (0, True)
    assert done.stdout.endswith("stop=model_exit\n")
    assert cli("run", "model.py", "--resume", "a.json", "--steps", 0).returncode == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("del update", "no function update"),
        ("def setup(sim): pass", r"needs sim\.init"),
        ("def setup(sim): sim.addCell()", r"model\.py:\d+: addCell\(\) needs"),
        ("def populate(sim, rods): sim.init(rods, None, None, None)", "twice"),
        ("def populate(sim, rods): rods.addSphere((0, 0, 0), 1, 1, 0)", "-1 to keep"),
        ("import CellModeller.Biophysics.GeneralModels", "GeneralModels is not .* CLBacterium"),
        ("from CellModeller.Simulator import Simulator", "Simulator is not .* retick run"),
        ("def update(rods): rods.clear()", "deleted from it"),
        ("def update(rods): rods[1].growthRate = 'fast'", "cell 1 has the growthRate 'fast'"),
        ("def update(rods): rods[1].hook = print", "attribute hook of cell 1"),
    ],
)
def test_what_cannot_run_is_explained(text, expected):
    with pytest.raises(rc.LegacyCompatibilityError, match=expected):
        stepped(build(text), 1).controller_state()


@pytest.mark.parametrize(
    ("keys", "value", "expected"),
    [
        (["kind"], "other", r"\$\.controller\.kind"),
        (["setup_cell_ids"], [], "calls addCell 1 times"),
        (["cells", 0, "attributes", "length"], 1.0, r"cells\[0\]\.attributes\.length"),
        (["cells", 0, "attributes", "limit"], [1], r"attributes\.limit: it is a bare array"),
        (["cells", 0, "attributes", "limit"], {"$type": "object"}, r"attributes\.limit"),
        (["random_state"], 3, r"controller\.random_state"),
    ],
)
def test_a_payload_that_does_not_fit_is_refused(keys, value, expected):
    with start(write()) as run:
        run.save("a.json")
    bundle = rc.load_checkpoint_bundle("a.json")
    holder = bundle.controller
    for key in keys[:-1]:
        holder = holder[key]
    holder[keys[-1]] = value
    with pytest.raises(rc.LegacyCompatibilityError, match=expected):
        rc.resume_legacy_model("model.py", rc.ModelContext(), bundle)


def test_resuming_an_imported_pickle_says_how_to_go_on(cli):
    rc.save_checkpoint(rc.Simulation(), "a.json", provenance={"legacy_pickle": {}})
    done = cli("run", write(), "--resume", "a.json", "--steps", 1)
    assert (done.returncode, "call sim.loadFromPickle()" in done.stderr) == (2, True)


def test_a_checkpoint_cannot_replace_the_models_functions():
    with start(write()) as run:
        run.save("a.json")
    bundle = rc.load_checkpoint_bundle("a.json")
    bundle.controller["globals"] = {"update": 1, "random": 2, "__builtins__": 3}
    model, _ = rc.resume_legacy_model("model.py", rc.ModelContext(), bundle)
    assert len(stepped(model, 1).cells) == 2


def test_a_model_may_add_and_move_cells_as_it_runs_and_keep_a_parent():
    text = """
    def populate(given, rods):
        global sim, kept
        sim, kept = given, []
        sim.addCell()

    def update(rods):
        if sim.stepNum == 1:
            kept.append(rods[1])
            rods[1].divideFlag = True
            sim.moveCell(sim.addCell(pos=(0, 5, 0), cellType=2), (1, 0, 0))
    """
    model = stepped(build(text), 4)
    sim, [parent] = (model._namespace[name] for name in ("sim", "kept"))
    assert (sim.lineage, sim.idxToId) == ({3: 1, 4: 1}, {0: 3, 1: 2, 2: 4})
    assert model.cells[2].pos == [1, 5, 0] and model.simulation.cell(2).cell_type == 2
    assert (parent.length, parent.cellAge) == (3.5, 1)
    with structlog.testing.capture_logs() as events:
        model.controller_state()
    assert ["the global kept" in event["message"] for event in events] == [True]


def test_what_cannot_be_saved_is_refused_before_the_first_step(cli):
    done = cli("run", write("def init(rod): rod.hook = print"), "--steps", 9, "--output", "a.json")
    assert (done.returncode, "attribute hook" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("method", "level"), [("loadFromPickle", 5), ("loadGeometryFromPickle", 7)]
)
def test_a_pickle_of_another_model_gets_what_it_lacks_from_init(method, level, monkeypatch):
    record = type("CellState", (), {"__module__": "CellModeller.CellState"})
    cell = record()
    vars(cell).update(id=9, idx=0, pos=[1, 2, 0], dir=[0, 2, 0], length=2.0, radius=0.5)
    vars(cell).update(growthRate=0.5, species=np.array([5.0]), mine="kept")
    with monkeypatch.context() as patch:
        for name in ("CellModeller", "CellModeller.CellState"):
            patch.setitem(sys.modules, name, SimpleNamespace(CellState=record))
        data = {"cellStates": {9: cell}, "lineage": {9: 4, 10: 4}, "stepNum": 40}
        Path("a.pickle").write_bytes(pickle.dumps(data))
    text = f"""
    import pickle

    def setup(sim):
        sim.init(CLBacterium(sim), None, None, CLEulerIntegrator(sim, 1, 9))
        sim.{method}(pickle.load(open("a.pickle", "rb")))

    def specRateCL():
        return ""

    def init(rod):
        rod.growthRate, rod.limit, rod.species[0] = 3, 4, 7
    """
    with start(write(text), trust_pickles=True) as run:
        rod, snapshot = run.model.cells[9], run.simulation.cell(9)
        assert (rod.mine, rod.limit, rod.growthRate, rod.dir) == ("kept", 4, 0.5, [0, 1, 0])
        assert (snapshot.species, run.simulation.next_id) == ([level], 11)
        assert run.simulation.time == (method == "loadFromPickle")
        run.step()
        assert rod.length == pytest.approx(2.025)


def test_a_model_passes_detcheck(cli):
    cells = ["--cell", "hostile-floats-2threads-split", "--cell", "hashseed-1"]
    done = cli("detcheck", write(EVERYTHING), "--ticks", 25, *cells)
    assert done.returncode == 0, done.stdout + done.stderr
