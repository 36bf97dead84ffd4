import gc
from pathlib import Path

import pytest
from structlog.testing import capture_logs

import retick as rt
from retick_checkpoint import describe
from retick_replay import Player, Recorder, recover
from tests.replay.models import SYSTEMS, game, play, record


@rt.system
def limit(tick: rt.Tick) -> None:
    rt.check(tick.index < 6, "too late")


def events(logs):
    return [each["event"] for each in logs if each["event"].startswith("replay/")]


def test_a_log_appears_at_its_path_only_once_it_is_complete(log):
    recorder = Recorder(log)
    with capture_logs() as logs, game() as engine:
        engine.attach(recorder)
        engine.step(5)
        assert (recorder.active, recorder.ticks, log.exists()) == (True, 5, False)
        assert Path(recorder.partial_path).exists()
    assert events(logs) == ["replay/record_started", "replay/record_finished"]
    assert (recorder.active, recorder.published, recorder.ticks) == (False, True, 5)
    assert [*log.parent.iterdir()] == [log]
    assert recorder.bytes_written == log.stat().st_size


def test_finishing_early_leaves_the_engine_running(log):
    with game() as engine:
        engine.attach(recorder := Recorder(log))
        engine.step(3)
        recorder.finish()
        assert engine.step(3) == 3
    assert describe(log).last_tick == 3


def test_an_engine_that_is_dropped_finishes_its_log(log):
    engine = game()
    engine.attach(Recorder(log))
    engine.step(3)
    del engine
    gc.collect()
    assert describe(log).last_tick == 3


def test_attaching_seals_the_program_and_works_once(log):
    with game() as engine, game() as other:
        engine.attach(recorder := Recorder(log))
        with pytest.raises(rt.RetickError, match="sealed"):
            engine.world.add_system(limit)
        with capture_logs() as logs, pytest.raises(rt.RetickError, match="already"):
            engine.attach(Recorder(log.with_name("second.rtl")))
        assert events(logs) == ["replay/record_already_started"]
        with pytest.raises(rt.RetickError, match="create another"):
            other.attach(recorder)
    assert [*log.parent.iterdir()] == [log]


@pytest.mark.parametrize(("name", "cap"), [("none/game.rtl", None), ("game.rtl", 55)])
def test_a_recording_that_cannot_start_leaves_nothing_and_can_be_tried_again(log, name, cap):
    with game() as engine:
        with capture_logs() as logs, pytest.raises(rt.RetickError):
            engine.attach(Recorder(log.parent / name, max_bytes=cap))
        assert events(logs) == ["replay/record_start_failed"]
        assert not [*log.parent.iterdir()]
        engine.attach(Recorder(log))
    assert describe(log).complete


def test_the_cap_stops_the_run_and_what_fitted_can_be_recovered(log):
    with capture_logs() as logs, game() as engine:
        engine.attach(recorder := Recorder(log, max_bytes=20_000))
        with pytest.raises(rt.RetickError) as failure:
            engine.step(10_000)
        stopped_at = engine.tick
    assert failure.value.code == "budget_exhausted"
    assert events(logs)[1:] == ["replay/record_failed", "replay/record_aborted"]
    assert not log.exists()
    assert Path(recorder.partial_path).stat().st_size <= 20_000
    assert recover(recorder.partial_path, log).last_tick == stopped_at - 1
    assert Player(log, backend="interp").step(10_000) == stopped_at - 1


def test_a_recording_failure_that_no_step_has_raised_is_raised_at_shutdown(log):
    with pytest.raises(rt.RetickError, match="cap"), game() as engine:
        engine.attach(Recorder(log, max_bytes=20_000))
        engine.world.spawn(5000, rt.Position2D(position=[(n, n) for n in range(5000)]))
    assert not log.exists()


def test_a_failed_run_leaves_a_partial_log_whose_failure_replays(log):
    with game(systems=(*SYSTEMS, limit)) as engine:
        engine.attach(recorder := Recorder(log))
        with pytest.raises(rt.RetickError, match="too late"):
            play(engine, 10)
    assert not log.exists()
    assert recover(recorder.partial_path, log).failed
    with Player(log, backend="interp") as player:
        assert player.step(6) == 6
        with pytest.raises(rt.RetickError, match="'limit' failed at tick 6: too late"):
            player.step()
        player.seek(2)
        assert not player.engine.failed


def test_a_log_cut_at_every_byte_recovers_exactly_its_complete_ticks(log):
    ends = []
    with game(systems=()) as engine:
        engine.attach(recorder := Recorder(log, keyframe_ticks=5))
        hashes, head = {0: engine.state_hash()}, recorder.bytes_written
        for _ in range(7):
            hashes |= play(engine, 1)
            ends.append(recorder.bytes_written)
    data, cut, whole = log.read_bytes(), log.with_name("cut"), log.with_name("whole.rtl")
    for size in range(len(data) + 1):
        cut.write_bytes(data[:size])
        if size < head:
            with pytest.raises(rt.RetickError):
                describe(cut)
            continue
        # A tick is complete with its hash, which is written ahead of any keyframe.
        expected = sum(data.index(hashes[n].to_bytes(8, "big")) + 8 <= size for n in range(1, 8))
        found = describe(cut)
        assert sum(end <= size for end in ends) <= found.last_tick <= expected
        assert found.last_tick == expected or size < ends[expected - 1]
        assert found.complete == (size == len(data)) == (not found.damage)
        if size % 16 == 0 or size in ends:
            assert recover(cut, whole) == found
            played = dict(Player(whole, backend="interp", threads=1).hashes())
            assert played == {tick: hashes[tick] for tick in range(1, found.last_tick + 1)}


def test_a_tick_without_input_costs_at_most_32_bytes(log):
    with game() as engine:
        engine.attach(recorder := Recorder(log))
        start = recorder.bytes_written
        engine.step(500)
        assert recorder.bytes_written - start <= 32 * 500


def test_a_failed_run_leaves_the_previous_log_whole(log):
    record(log, 4)
    before = log.read_bytes()
    with pytest.raises(rt.RetickError):
        record(log, 10, systems=[limit])
    assert log.read_bytes() == before
