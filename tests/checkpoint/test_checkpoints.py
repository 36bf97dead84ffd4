import copy
import hashlib
import json
import linecache
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import retick as rt
import retick_runner
from retick.script._plan import decode
from retick_checkpoint import describe, dumps, load, loads, restore, save
from retick_runner._scenes import scene_file
from tests.cli.commands import wait_until
from tests.replay.models import SYSTEMS, Ball, Bump, Marked, Mood, Score, Soil, game, nudge, play
from tests.replay.processes import in_new_process


@pytest.fixture
def path(tmp_path):
    return tmp_path / "game.rtk"


@pytest.mark.parametrize("backend", ["interp", "native"])
@pytest.mark.parametrize("math", ["fpx16_16", "fp32_pinned"])
def test_a_loaded_engine_runs_on_as_the_saved_one_does(path, math, backend):
    with game(math=math, entity_budget=500, tick_rate_hz=30) as engine:
        play(engine, 17)
        save(engine, path)
        with load(path, backend=backend, threads=2) as loaded:
            assert (loaded.config, loaded.program_digest) == (engine.config, engine.program_digest)
            assert play(loaded, 40) == play(engine, 40)
            assert (loaded.backend, loaded.threads) == (backend, 2)


def test_saving_what_was_loaded_gives_the_same_bytes(path):
    with game() as engine:
        play(engine, 17)
        save(engine, path)
        data = dumps(engine)
    assert data == path.read_bytes() == dumps(loads(data, backend="interp"))
    assert loads(memoryview(bytearray(data))).tick == 17


def test_plans_decode_to_what_the_compiler_made():
    with game() as engine:
        for _, plan in engine._program.plans:
            assert decode(plan.encode()).instructions == plan.instructions
            assert decode(plan.encode()).encode() == plan.encode()


def test_the_users_classes_work_by_name_and_the_files_own_without_them():
    with game() as engine:
        play(engine, 9)
        world, original = loads(dumps(engine)).world, engine.world
        assert world.resource(Score) == original.resource(Score)
        assert np.array_equal(world.read(Soil).wear, original.read(Soil).wear)
        types = world.types
        assert set(types) == set(original.types)
        assert types["Ball"] is not Ball
        assert np.array_equal(world.read(types["Ball"]).position, original.read(Ball).position)
        assert world.resource(types["Score"]).points == 9
        ours = world.spawn(1, types["Ball"](position=(1, 2)), types["Marked"]())
        assert ours == original.spawn(1, Ball(position=(1, 2)), Marked())
        assert world._engine.state_hash() == engine.state_hash()
        assert original.count(types["Ball"]) == world.count(Ball)
        with pytest.raises(rt.RetickError, match="is no Mood"):
            world.write(Ball, ours, mood=9)
        world.write(Ball, ours, mood=Mood.CROSS)


def test_a_class_that_has_changed_is_refused_with_the_saved_fields():
    @rt.component(name="Ball")
    class Newer:
        position: rt.vec3

    with pytest.raises(rt.RetickError, match=r"position: fx\[2\].*world.types\['Ball'\]"):
        loads(dumps(game())).world.read(Newer)


def test_a_loaded_engine_snapshots_measures_and_gives_events():
    with game() as engine, loads(dumps(engine), backend="interp") as loaded:
        start = loaded.snapshot()
        loaded.measure(Score)
        assert (loaded.step(5), engine.step(5)) == (5, 5)
        assert loaded.measurements().points.tolist() == [1, 2, 3, 4, 5]
        assert loaded.events(Bump).target.tolist() == engine.events(Bump).target.tolist() != []
        engine.restore(start)
        loaded.restore(start)
        assert play(loaded, 12) == play(engine, 12)


def test_a_copy_of_a_loaded_engine_is_equal_and_apart():
    with game() as engine:
        play(engine, 10)
        loaded = loads(dumps(engine), backend="interp")
        twin, before = copy.deepcopy(loaded), loaded.state_hash()
        assert play(twin, 100) == play(engine, 100)
        assert loaded.state_hash() == before
        play(loaded, 100)
        for name, values in vars(twin.world.read(Ball)).items():
            assert values.tobytes() == getattr(loaded.world.read(Ball), name).tobytes()


def test_a_new_process_issues_the_same_ids_after_despawns(path):
    script = (
        "import sys, retick_checkpoint; "
        "print(retick_checkpoint.load(sys.argv[1]).world.spawn(3).tolist())"
    )
    with rt.Engine(backend="interp") as engine:
        engine.world.despawn(engine.world.spawn(4)[[3, 1]])
        save(engine, path)
        assert in_new_process(script, path) == engine.world.spawn(3).tolist()


def test_a_tag_that_no_system_names_comes_back(path):
    with game() as engine:
        [marked] = engine.world.spawn(1, Marked())
        save(engine, path)
        engine.world.despawn(marked)
        restore(engine, path)
        assert engine.world.has(marked, Marked)
        assert load(path).world.has(marked, Marked)


def test_host_systems_get_their_code_only_from_an_engine_with_the_same_program(path):
    with game(systems=(*SYSTEMS, nudge)) as engine, game(systems=(*SYSTEMS, nudge)) as fresh:
        play(engine, 5)
        save(engine, path)
        for loaded in load(path), load(path).clone():
            assert loaded.state_hash() == engine.state_hash()
            with pytest.raises(rt.RetickError, match="'nudge' is a host system"):
                loaded.step()
        with pytest.raises(rt.RetickError, match="holds the program"):
            restore(game(), path)
        restore(fresh, path)
        assert play(fresh, 9) == play(engine, 9)


def test_provenance_names_the_model_and_passes_to_descendants(path):
    options = {"seed": 5, "parameters": {"count": np.int64(20)}, "backend": "interp"}
    with retick_runner.load("particles", **options) as engine:
        save(engine.clone(), path, provenance={"trial": "7"})
    notes = describe(path).provenance
    assert notes["model_sha256"] == hashlib.sha256(scene_file("particles").read_bytes()).hexdigest()
    assert (notes["model"], notes["seed"], notes["backend"]) == ("particles", "5", "interp")
    assert (json.loads(notes["parameters"]), notes["trial"]) == ({"count": 20}, "7")
    assert notes["producer"].startswith("retick ")
    save(load(path, backend="interp"), path)
    assert describe(path).provenance == {key: notes[key] for key in notes if key != "trial"}


@rt.system
def complain(tick: rt.Tick) -> None:
    rt.check(tick.index < 0, "\x1b[2Jgotcha")


def test_a_failure_opens_no_recorded_path_and_prints_no_escape(monkeypatch):
    with game(systems=[complain]) as engine:
        loaded = loads(dumps(engine), backend="interp")
        with pytest.raises(rt.RetickError, match=r"rt\.check\(tick"):
            engine.step()
    for each in loaded.clone(), loaded:
        with monkeypatch.context() as patch, pytest.raises(rt.RetickError) as failure:
            patch.setattr(linecache, "getline", None)
            each.step()
        assert str(failure.value).endswith(r"\x1b[2Jgotcha")
        assert Path(__file__).name in str(failure.value)


def test_every_cut_and_every_flipped_byte_is_refused():
    data = dumps(game(systems=()))
    cuts = [data[:size] for size in range(len(data))]
    flips = [data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :] for at in range(len(data))]
    for bad in (*cuts, *flips, data + b"\0"):
        with pytest.raises(rt.RetickError) as failure:
            loads(bad, backend="interp", threads=1)
        assert failure.value.code == "malformed_input"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda path: load(path), "game.rtk"),
        (lambda path: load(None), "path is None"),
        (lambda path: load("a\0b"), "give the name of a file"),
        (lambda path: loads(path), "give bytes"),
        (lambda path: save(path, game()), "give the name of a file"),
        (lambda path: save(None, path), "give an rt.Engine"),
        (lambda path: save(game(), path / "none" / "x.rtk"), "x.rtk"),
        (lambda path: save(game(), path, provenance={"n": 1}), "dict of strings"),
        (lambda path: loads(dumps(game()), backend="fast"), "not installed"),
        (lambda path: loads(dumps(game()), threads=0), "threads is 0"),
        (lambda path: loads(dumps(game(entity_budget=10**6)), memory_limit=10**6), "limit"),
    ],
)
def test_bad_arguments_are_named(path, call, message):
    with pytest.raises(rt.RetickError, match=message):
        call(path)
    assert not list(path.parent.iterdir())


def test_a_writer_that_is_killed_leaves_a_whole_checkpoint(path):
    script = """
import sys, retick as rt, retick_checkpoint
engine = rt.Engine(backend="interp")
engine.world.spawn(300_000, rt.Position2D(position=(1, 2)))
while engine.step():
    retick_checkpoint.save(engine, sys.argv[1])
"""
    for delay in (0.002, 0.007, 0.013):
        with subprocess.Popen([sys.executable, "-c", script, path]) as writer:
            try:
                wait_until(path.exists)
                time.sleep(delay)
            finally:
                writer.kill()
        assert load(path).world.count() == 300_000
        path.unlink()
