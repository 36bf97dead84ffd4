"""What a colony gets from the engine, with no code of its own."""

import copy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import retick as rt
import retick_checkpoint
from retick._ffi import lib
from retick_colony import CellInit, CylinderConstraintInit, Simulation
from retick_profiler import Profiler
from retick_replay import Player, Recorder, diff
from tests.colony.colonies import Culture, add_walls, scatter, square
from tests.record import files


def colony(**options):
    engine = rt.Engine(rt.Config(math="fp32_pinned"), **options)
    return Simulation(species_count=1, engine=engine)


def life(simulation, jitter_z=False, steps=100):
    """Yield the hash after each tick of a run that uses every command."""
    add_walls(simulation, [*square(7), CylinderConstraintInit(center=(0, 3, 0))])
    culture = Culture(simulation, jitter_z=jitter_z)
    for tick in range(steps):
        with simulation.transaction():
            if tick % 2:
                culture.step(0.05, max_substeps=8)
            else:
                culture.step(0.05)
                simulation.relax_frontier(3, extend=tick % 4 == 0)
            if tick % 25 == 24:
                simulation.remove_cell(int(simulation.column("id")[-1]))
                culture.targets = culture.targets[:-1]
                simulation.set_cell_fixed(int(simulation.column("id")[0]), tick == 49)
        yield simulation.engine.state_hash()


@pytest.mark.parametrize("jitter_z", [False, True])
def test_no_instruction_set_thread_or_cache_changes_a_bit(jitter_z):
    expected = list(life(colony(threads=1), jitter_z))
    for options in ({"isa": isa} for isa in rt.instruction_sets()):
        for separate in (False, True):
            simulation = colony(threads=1 + 2 * separate, _separate_memory=separate, **options)
            for ours, theirs in zip(life(simulation, jitter_z), expected, strict=True):
                assert ours == theirs
                lib.rtk_engine_drop_caches(simulation.engine._core.pointer)
    assert simulation.cell_count > 50


@pytest.mark.parametrize("jitter_z", [False, True])
@pytest.mark.parametrize("dt", [0.02, 0.2])
def test_the_list_of_near_pairs_finds_what_the_grid_does_and_in_its_order(jitter_z, dt):
    """Only the processor's own memory keeps a list. The longer step outruns it."""
    cultures = [
        Culture(colony(threads=1, _separate_memory=separate), jitter_z=jitter_z)
        for separate in (False, True)
    ]
    while cultures[0].simulation.cell_count < 600:
        for culture in cultures:
            culture.step(dt, max_substeps=8)
        assert len({culture.simulation.engine.state_hash() for culture in cultures}) == 1


def test_threads_share_a_large_colony_without_changing_a_bit():
    hashes = set()
    for threads in (1, 3):
        simulation = scatter(20_000, 330, flat=True, simulation=colony(threads=threads))
        simulation.relax_frontier(3)
        hashes.add(simulation.engine.state_hash())
    assert len(hashes) == 1


@pytest.fixture
def recording(tmp_path):
    simulation, path = colony(threads=1), tmp_path / "colony.rtl"
    simulation.engine.attach(Recorder(path, keyframe_ticks=30))
    hashes = list(life(simulation))
    simulation.engine.shutdown()
    return path, hashes


def test_a_log_plays_and_seeks_without_the_code_that_drove_it(recording):
    path, hashes = recording
    with Player(path) as player:
        assert [value for _, value in player.hashes()][-len(hashes) :] == hashes
        player.seek(47)
        assert player.engine.state_hash() == hashes[46]
        assert Simulation.from_engine(player.engine).time == pytest.approx(47 * 0.05)
    program = shutil.which("rtk-play", path=Path(sys.executable).parent)
    lines = subprocess.run([program, path], capture_output=True, text=True, check=True).stdout
    assert lines.splitlines()[-1] == f"100 {hashes[-1]:016x}"


def test_a_command_that_a_log_has_garbled_is_refused(recording):
    path, _ = recording
    records = files.read(path.read_bytes())
    step = next(body for kind, body in records if kind == files.COMMAND and body[1] == "step")
    for change, cause in [
        ((2, [b"\0"]), "has 1 bytes; give 4"),
        ((1, "leap"), "no operation 'leap'"),
    ]:
        step[change[0]] = change[1]
        path.write_bytes(files.write(records))
        with pytest.raises(rt.RetickError, match=cause), Player(path) as player:
            player.step(100)


def test_a_checkpoint_and_a_snapshot_continue_bit_for_bit():
    simulation = colony()
    list(life(simulation, steps=60))
    saved = simulation.engine.snapshot()
    loaded = retick_checkpoint.loads(retick_checkpoint.dumps(simulation.engine))

    def go_on(each):
        Culture(each, seed=9).grow_to(each.cell_count + 20, max_substeps=8)
        return each.engine.state_hash()

    twins = [copy.copy(simulation), Simulation.from_engine(loaded)]
    expected = go_on(simulation)
    simulation.engine.restore(saved)
    assert [go_on(each) for each in (simulation, *twins)] == [expected] * 3


def test_a_transaction_that_fails_leaves_no_trace_in_the_state_or_the_log(tmp_path):
    def run(path, stumbles):
        simulation = colony()
        simulation.engine.attach(Recorder(path))
        simulation.add_cell(CellInit())

        def stumble():
            with pytest.raises(ValueError, match="too short"), simulation.transaction():
                add_walls(simulation, square(3))
                simulation.step(0.5)
                simulation.divide_equal(simulation.add_cell(CellInit(length=0)))

        for _ in range(3):
            stumbles and stumble()
            with simulation.transaction():
                simulation.step(0.1)
                stumbles and stumble()
                simulation.step(0.1)
        assert simulation.engine.tick == 3
        simulation.engine.shutdown()
        return [record for record in files.read(path.read_bytes()) if record[0] != files.PROVENANCE]

    assert run(tmp_path / "a.rtl", False) == run(tmp_path / "b.rtl", True)


def test_nothing_steps_or_restores_inside_a_transaction():
    simulation = colony()
    saved = simulation.engine.snapshot()
    with simulation.transaction():
        for call in (simulation.engine.step, lambda: simulation.engine.restore(saved)):
            with pytest.raises(rt.RetickError, match="inside a transaction"):
                call()
    assert simulation.engine.tick == 1


@rt.resource
class Beats:
    count: rt.i32 = 0


@rt.system
def beat(beats: rt.Mut[Beats]) -> None:
    beats.count += 1


def test_a_commit_runs_the_schedule_and_the_observers():
    class Watcher:
        def on_tick(self, engine):
            seen.append((engine.world.resource(Beats).count, simulation.time))

    seen, simulation = [], colony(backend="interp")
    simulation.engine.world.add_system(beat)
    simulation.engine.attach(Watcher())
    simulation.step(0.5)
    with simulation.transaction():
        simulation.step(0.5)
        simulation.step(0.5)
    assert seen == [(1, 0.5), (2, 1.5)]


def test_the_profiler_has_a_row_for_each_command_inside_the_tick():
    simulation = colony()
    profiler = Profiler(simulation.engine)
    list(life(simulation, steps=10))
    rows = {row.name: row for row in profiler.read().rows}
    assert (rows["colony.step"].runs, rows["colony.relax"].runs) == (5, 10)
    inside = rows["colony.relax"].total_ms + rows["colony.step_yielding"].total_ms
    assert profiler.tick_times_ms().sum() > inside > 0


def test_a_diff_reaches_into_the_lineage(tmp_path):
    paths = tmp_path / "a.rtk", tmp_path / "b.rtk"
    for parent, path in enumerate(paths, 1):
        simulation = colony()
        simulation.add_cells(length=[3, 3])
        simulation.divide_equal(parent)
        retick_checkpoint.save(simulation.engine, path)
    found = [each for each in diff(*paths).differences if each.kind == "array"]
    assert [(each.type, each.field, each.row, each.a, each.b) for each in found] == [
        ("Lineage", "parent", (row,), 1, 2) for row in (0, 1)
    ]


def test_what_a_plain_write_has_spoilt_is_refused_by_name():
    simulation = scatter(20, 6)
    world, cell = simulation.engine.world, simulation.engine._program.types["Cell"].cls
    entities = world.read(cell).entity
    world.write(cell, entities[4:5], position=(np.nan, 0, 0))
    for call in (simulation.relax_cell_mechanics, simulation.validate):
        with pytest.raises(ValueError, match="cell 5 "):
            call()
    world.add(entities[:1], rt.Position2D(position=(0, 0)))
    with pytest.raises(RuntimeError, match="other components"):
        simulation.step(0.1)


def test_an_engine_that_cannot_hold_a_colony_is_left_as_it_was():
    engine = rt.Engine(rt.Config(math="fpx16_16"))
    digest = engine.program_digest
    with pytest.raises(rt.RetickError, match="math to fp32_pinned"):
        Simulation(engine=engine)
    assert engine.program_digest == digest
    with pytest.raises(ValueError, match="holds no colony"):
        Simulation.from_engine(engine)


def test_an_entity_budget_refuses_a_division_whole():
    engine = rt.Engine(rt.Config(math="fp32_pinned", entity_budget=8))
    simulation = Simulation(engine=engine)
    ids = simulation.add_cells(length=np.full(7, 3))
    before = engine.state_hash()
    with pytest.raises(RuntimeError, match="entity_budget is 8"):
        simulation.divide_cells(ids[:2])
    assert engine.state_hash() == before
