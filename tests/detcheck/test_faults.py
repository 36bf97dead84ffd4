"""Each fault that a model can have is caught, and traced to its cause."""

import pickle
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import retick as rt
import retick_checkpoint
import retick_colony as rc
from retick_detcheck import Cell, check
from retick_detcheck._localise import ulps
from retick_replay import Recorder, diff
from retick_runner import load
from tests.detcheck import faults

RERUN, PLAY = Cell(hash_seed=1), Cell()


def entity(slot):
    return 2**32 + slot


@pytest.fixture
def found(tmp_path):
    def find(model, cell, ticks=8):
        result = check(model, matrix=[cell], ticks=ticks, output=tmp_path)
        [cell] = result.cells
        assert (cell.verdict, result.ok) == ("DIVERGED", False), result
        assert cell.first_diff_tick == cell.finding.tick == result.first_diff_tick
        return cell.finding

    return find


def test_a_sound_model_passes_the_quick_matrix_in_one_line(assert_deterministic):
    result = assert_deterministic(faults.hosted, ticks=12, seed=3)
    assert {cell.verdict for cell in result.cells} == {"OK"}
    assert {cell.digest for cell in result.cells} == {result.digest}
    assert pickle.loads(pickle.dumps(result)) == result

    verified = {cell.name for cell in result.cells if not cell.unverified}
    assert {"hashseed-1", "hashseed-2", "rollback", "drop-caches", "rehash"} < verified
    assert {cell.unverified for cell in result.cells if "installed" in cell.name} == {("cool",)}
    assert "played, not verified: cool" in str(result)


def test_the_fixture_fails_a_test_with_the_cause(assert_deterministic):
    with pytest.raises(pytest.fail.Exception, match=r"(?s)DIVERGED.*in system 'stamp'"):
        assert_deterministic(faults.clock, ticks=6, matrix=[RERUN])


def test_the_stream_is_that_of_a_plain_run():
    result = check(faults.sound, matrix=[PLAY], ticks=3, seed=9)
    with load(faults.sound, seed=9, backend="interp") as engine:
        hashes = [engine.state_hash()] + [engine.step() and engine.state_hash() for _ in range(3)]
    assert result.hashes == tuple(f"{value:016x}" for value in hashes)


def test_a_host_system_that_reads_the_clock(found):
    finding = found(faults.clock, Cell(stress="drop-caches"))
    assert (finding.tick, finding.cause, finding.name) == (5, "system", "stamp")
    assert (finding.file, finding.source) == (
        faults.__file__,
        ("body.heat[2] = time.time_ns() % 2**24",),
    )
    assert [(each.entity, each.type, each.field) for each in finding.values] == [
        (entity(2), "Body", "heat")
    ]
    assert "clock" in finding.notes[-1]


def test_a_host_system_that_keeps_state_outside_the_world(tmp_path):
    cells = [RERUN, Cell(stress="rollback")]
    rerun, rollback = check(faults.outside_state, matrix=cells, ticks=8, output=tmp_path).cells
    assert (rerun.verdict, rollback.verdict) == ("OK", "DIVERGED")
    finding = rollback.finding
    assert (finding.tick, finding.name) == (1, "tally")
    assert finding.source == ("body.heat[1] = len(calls)",)
    [value] = finding.values
    assert (value.entity, value.expected, value.actual) == (entity(1), "1.0", "2.0")
    assert "outside the world" in finding.notes[-1]


def test_a_build_that_iterates_over_a_set_of_strings(found):
    """Row 15 of the known faults."""
    finding = found(faults.set_of_strings, RERUN)
    assert (finding.tick, finding.cause) == (0, "build")
    assert finding.source == (
        "engine.world.spawn(1, Body(position=(place, 1), heat=NAMES.index(name)))",
    )
    assert list(finding.counts) == ["Body.heat"]
    assert all(value.entity >= entity(faults.COUNT) for value in finding.values)


def test_systems_that_are_added_in_the_order_of_a_set_are_the_fault_of_build(found):
    finding = found(faults.set_of_systems, RERUN)
    assert (finding.tick, finding.cause) == (1, "build")
    assert finding.source == ("def set_of_systems(context):",)
    assert "the systems run in another order" in finding.notes


def test_a_log_plays_in_every_way_across_a_change_of_program(tmp_path):
    with load(faults.sound, backend="interp") as engine, load(faults.fusable) as other:
        engine.world.register(faults.Terms)
        engine.step(2)
        engine.attach(Recorder(tmp_path / "a.rtl"))
        engine.step(2)
        engine.replace_program(other)
        engine.world.spawn(1, faults.Terms(a=1, b=2, c=3))
        engine.step(2)
    result = check(tmp_path / "a.rtl", matrix=[Cell(stress="rollback", backend="auto")])
    assert (result.ok, result.first_tick, len(result.hashes)) == (True, 2, 5), result
    player = Path(sys.executable).with_name("rtk-play")
    played = subprocess.check_output([player, "--stress", "rollback", tmp_path / "a.rtl"])
    assert played.decode().split()[1::2] == list(result.hashes)


def test_hash_seed_and_heap_history_change_no_neighbour_order():
    """Row 15: `spread` folds its neighbours in a way that shows their order."""
    assert check(faults.sorted_strings, matrix=[RERUN, Cell(hash_seed=2)], ticks=20).ok


def test_one_flipped_bit_at_tick_137(found, detcheck):
    finding = found(faults.flipped_bit, RERUN, ticks=200)
    assert (finding.tick, finding.cause, finding.name) == (137, "system", "glitch")
    assert finding.counts == {"Body.heat": 1}
    [value] = finding.values
    assert (value.entity, value.expected, value.actual) == (entity(3), "1.0", "1.0000001")
    assert (value.expected_hex, value.actual_hex, value.ulps) == ("0x3f800000", "0x3f800001", 1)

    for log in finding.logs:
        described = retick_checkpoint.describe(log)
        assert (described.tick, described.last_tick) == (136, 137)
    code, out, _ = detcheck(*shlex.split(finding.reproduce)[2:])
    assert code == 1 and "first_diff_tick=137" in out and "in system 'glitch'" in out


def record(path, model, ticks, parameters=None, **options):
    with load(model, parameters=parameters, backend="interp") as engine:
        engine.attach(Recorder(path, **options))
        engine.step(ticks)
    return path


def test_two_logs_name_the_tick_the_system_the_entity_and_both_values(detcheck):
    """Row 7."""
    record("a.rtl", faults.flipped_bit, 150)
    record("b.rtl", faults.flipped_bit, 150, {"flip": True})
    code, out, _ = detcheck("compare", "a.rtl", "b.rtl", "--output", "out")
    assert code == 1
    assert "first differs at tick 137, in system 'glitch' (tick.index 136)" in out
    assert (
        f"entity {entity(3)} Body.heat: expected 1.0 (0x3f800000), got 1.0000001 (0x3f800001), "
        "1 ulp apart"
    ) in out
    assert detcheck("compare", "a.rtl", "a.rtl")[0] == 0


def test_a_script_is_traced_to_its_line(detcheck):
    def model(factor):
        @rt.system
        def warm(body: rt.Mut[faults.Body]) -> None:
            body.position.x += 0.0
            body.heat *= factor

        return lambda context: faults.engine_with(context, warm)

    for name, factor in ("a", 1.5), ("b", -1.5):
        with model(factor)(rt.Context(faults.config, backend="interp")) as engine:
            engine.attach(Recorder(f"{name}.rtl"))
            engine.step(2)
    out = detcheck("compare", "a.rtl", "b.rtl", "--output", "out")[1]
    line = Path(__file__).read_text().split("\n").index("            body.heat *= factor") + 1
    assert "in system 'warm'" in out and f"  {__file__}:{line}\n" in out
    assert "the code or period of system 'warm' differs" in out


def test_a_command_that_only_one_run_gives(found):
    finding = found(faults.stray_command, RERUN)
    assert (finding.tick, finding.cause) == (4, "command")
    assert finding.name == f"write Body(heat=2.0) of entity {entity(0)}"
    assert [(value.expected, value.actual) for value in finding.values] == [("1.0", "2.0")]


def test_a_command_of_a_module_is_named_by_detcheck_and_by_diff(detcheck):
    for name, rate in ("a", 1.0), ("b", 1.5):
        colony = rc.Simulation()
        colony.engine.attach(recorder := Recorder(f"{name}.rtl"))
        colony.step(0.1)
        colony.add_cell(rc.CellInit(growth_rate=rate))
        colony.step(0.1)
        recorder.finish()
    out = detcheck("compare", "a.rtl", "b.rtl", "--output", "out")[1]
    assert "tick 2, in the command: call colony.add_cells" in out
    assert "Cell.growth_rate: expected 1.0 (0x3f800000), got 1.5" in out
    assert "only B has the command: call colony.add_cells" in diff("a.rtl", "b.rtl").notes


def test_a_write_that_goes_around_the_engine(found):
    finding = found(faults.write_around, Cell(stress="rehash"))
    assert (finding.tick, finding.cause) == (3, "unknown")
    assert [(each.field, each.actual) for each in finding.values] == [("heat", "8.0")]
    assert "around the engine" in finding.notes[0]


def test_a_log_that_does_not_play_as_recorded_gives_the_values_of_its_next_keyframe(
    found, tmp_path
):
    with load(faults.sound, backend="interp") as engine:
        engine.attach(Recorder(tmp_path / "a.rtl", keyframe_ticks=5))
        engine.step(2)
        [table] = engine.world.tables(faults.Body)
        faults.ctypes.c_float.from_address(table.heat.ctypes.data).value = 8.0
        engine.step(6)
    finding = found(tmp_path / "a.rtl", PLAY)
    assert finding.tick == 3 and "keyframe at tick 5" in finding.notes[1]
    assert ("heat", "8.0", "1.0") in [(v.field, v.expected, v.actual) for v in finding.values]


def test_a_cell_that_crashes_is_reported_with_its_stderr():
    [cell] = check(faults.crash, matrix=[RERUN], ticks=5).cells
    assert cell.verdict == "CRASHED"
    assert "signal 6" in cell.detail and "last words" in cell.detail


def test_a_tick_that_fails_in_one_cell_is_a_divergence():
    [cell] = check(faults.failure, matrix=[RERUN], ticks=5).cells
    assert (cell.verdict, cell.first_diff_tick) == ("DIVERGED", 3)
    assert "ValueError: tripped" in cell.detail


def test_a_model_that_cannot_be_recorded_is_an_error():
    with pytest.raises(rt.RetickError, match="system 'trip' failed at tick 2"):
        check(faults.failure, parameters={"always": True})
    with pytest.raises(rt.RetickError, match="define it at the top level"):
        check(lambda context: context.engine())


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_ulps_count_the_steps_of_nextafter(kind):
    for start in (1.0, -1.0, -2 * np.finfo(kind).smallest_subnormal, 1 - np.finfo(kind).eps):
        value = start = kind(start)
        for steps in range(5):
            assert ulps(start, value) == ulps(value, start) == steps
            value = np.nextafter(value, kind(np.inf))
    assert ulps(kind(np.nan), kind(1)) is None
    assert ulps(np.int32(-(2**31)), np.int32(2**31 - 1)) == 2**32 - 1
