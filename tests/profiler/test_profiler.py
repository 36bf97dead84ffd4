"""The profiler from Python. Exact times come from a clock that only the tests move."""

import json

import numpy as np
import pytest
from structlog.testing import capture_logs

import retick as rt
from retick._ffi import ffi, lib
from retick_profiler import Profiler, ProfileReport, Stats, Trace
from retick_replay import Recorder
from retick_runner import load

MS = 1_000_000


class Staged:
    """An engine whose one system takes the next of `costs_ns` each tick."""

    def __init__(self, costs_ns, config=None, **options):
        self.now_ns, costs = 1, iter(costs_ns)

        @rt.host_system(**options)
        def spend() -> None:
            self.now_ns += int(next(costs))

        self.engine = rt.Engine(config, backend="interp", threads=1)
        self.engine.world.add_system(spend)
        self._now = ffi.callback("uint64_t (void *)", lambda _: self.now_ns)
        lib.rtk_profile_set_clock(self.engine._core.pointer, ffi.new("rtk_clock *", [self._now]))
        self.profiler = Profiler(self.engine)


def events(logs, prefix):
    return [entry for entry in logs if entry["event"].startswith(prefix)]


@pytest.mark.parametrize("count", [1, 2, 19, 20, 21, 64, 101, 512, 700])
def test_percentiles_are_numpys_inverted_cdf_of_the_newest_samples(count):
    costs = np.random.default_rng(count).integers(1, MS, count)
    staged = Staged(costs)
    staged.engine.step(count)
    profile = staged.profiler.read()
    windows = {512: profile.tick_ms, 256: profile.frame_ms, 64: profile.systems[0].window}
    for length, stats in windows.items():
        kept = costs[-length:] / MS
        expected = np.percentile(kept, [0, 50, 95, 99, 100], method="inverted_cdf").tolist()
        for each in stats, Stats.of(kept):
            assert [each.min, each.p50, each.p95, each.p99, each.max] == expected
            assert (each.n, each.mean) == (len(kept), pytest.approx(kept.mean()))
    assert profile.ticks == profile.systems[0].runs == count
    assert staged.profiler.tick_times_ms().tolist() == (costs[-512:] / MS).tolist()


def test_an_overrun_is_logged_with_its_system_and_tick_and_then_as_critical():
    staged = Staged([MS // 20, MS], budget_ms=0.1)
    with capture_logs() as logs:
        staged.engine.step(2)
    overrun, critical = events(logs, "system/budget")
    assert (overrun["event"], overrun["log_level"]) == ("system/budget_overrun", "warning")
    assert (critical["event"], critical["log_level"]) == ("system/budget_critical", "error")
    fields = {"system": "spend", "id": 1, "measured_ms": 1.0, "p99_ms": 1.0, "window_samples": 2}
    assert overrun.items() >= {**fields, "budget_ms": 6554 / 65536, "tick": 1}.items()


def test_a_budget_that_nobody_chose_is_counted_but_logged_only_on_request():
    staged = Staged([2 * MS, 2 * MS])
    with capture_logs() as logs:
        staged.engine.step()
        assert not events(logs, "system/budget") and staged.profiler.read().systems[0].warns == 1
        staged.profiler.log_overruns()
        staged.engine.step()
    assert len(events(logs, "system/budget")) == 1


def test_the_configs_default_budget_is_a_chosen_one(tmp_path):
    (tmp_path / "c.json").write_text('{"version": 1, "budgets": {"system_time_default_ms": 1}}')
    with capture_logs() as logs:
        Staged([2 * MS], rt.Config.load(tmp_path / "c.json")).engine.step()
    assert [entry["budget_ms"] for entry in events(logs, "system/budget")] == [1.0]


def test_the_text_report_has_the_counters_that_a_host_fed():
    staged = Staged([MS, 3 * MS], rt.Config(entity_budget=8), budget_ms=4)
    world = staged.engine.world
    world.despawn(world.spawn(3)[:1])
    staged.profiler.reset()
    staged.profiler.count(draw_calls=2, net_bytes=1500)
    staged.profiler.count(draw_calls=1, texture_binds=7)
    staged.engine.run_headless(2, pace=False)
    window = "n=2 min=1 mean=2 p50=1 p95=3 p99=3 max=3"
    assert staged.profiler.read().text().replace("retick-profile ", "").splitlines() == [
        "version=1",
        "counters: ticks=2 frames=2 draw_calls=3 texture_binds=7 net_bytes=1500",
        f"tick_ms: {window}",
        f"frame_ms: {window}",
        "world: entities_alive=2 entities_total=3 entity_capacity=8 sim_allocs=0 systems=1",
        f"system id=1 name=spend budget_ms=4 runs=2 last_ms=3 warns=0 errors=0 window: {window}",
    ]


def test_a_section_is_a_row_without_the_ticks_inside_it():
    staged = Staged([5 * MS])
    with staged.profiler.section("draw", items=4):
        staged.now_ns += 2 * MS
        staged.engine.step()
    [row] = [row for row in staged.profiler.read().rows if row.kind == "module"]
    assert (row.name, row.total_ms, row.items) == ("draw", 2.0, 4)


def test_hashing_recording_commands_and_neighbours_have_rows(tmp_path):
    with load("ecosystem", parameters={"count": 300}, backend="interp") as engine:
        engine.attach(Recorder(tmp_path / "a.rtl"))
        Profiler(engine).reset()
        engine.step(5)
        rows = {row.name: row for row in Profiler(engine).read().rows if row.kind == "engine"}
    assert [rows[name].runs for name in ("hashing", "recording", "neighbours")] == [5, 5, 5]
    assert rows["commands"].items > 0


def test_memory_is_that_of_the_columns():
    with load("flock", parameters={"count": 100}, backend="interp") as engine:
        [boids] = [each for each in Profiler(engine).read().memory if each.name == "Boid"]
    assert (boids.kind, boids.rows, boids.used_bytes) == ("component", 100, 100 * 4 * 4)


def test_turning_it_off_or_tracing_changes_no_hash():
    hashes = set()
    for mode in "on", "off", "traced":
        with load("ecosystem", backend="interp", threads=2) as engine:
            Profiler(engine).enabled = mode != "off"
            if mode == "traced":
                engine.attach(Trace(capacity=7))
            hashes.add(tuple(engine.step() and engine.state_hash() for _ in range(10)))
            assert Profiler(engine).read().ticks == (0 if mode == "off" else 10)
    assert len(hashes) == 1


def test_a_replaced_program_keeps_the_rows_of_its_systems():
    with load("flock", parameters={"count": 10}, backend="interp") as engine:
        engine.step(2)
        engine.replace_program(engine.clone())
        engine.step()
        assert [(row.name, row.runs) for row in Profiler(engine).read().systems] == [("fly", 3)]


def test_a_trace_nests_on_each_track_and_has_one_for_each_thread_that_worked(tmp_path):
    with load("flock", parameters={"count": 5000}, backend="interp", threads=2) as engine:
        engine.attach(trace := Trace())
        while not trace._since(0)["thread"].any():
            assert engine.step() and engine.tick < 2000
    trace.write(tmp_path / "t.json")
    found = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in found if e["name"] == "thread_name"}
    assert tracks == {1: "main", 2: "worker 1"}
    ends = {track: [] for track in tracks}
    for event in (each for each in found if each["ph"] == "X"):
        start, open_ends = round(event["ts"] * 1000), ends[event["tid"]]
        while open_ends and open_ends[-1] <= start:
            open_ends.pop()
        open_ends.append(start + round(event["dur"] * 1000))
        assert open_ends == sorted(open_ends, reverse=True)
        assert event["tid"] == 1 or event["cat"] == "task"
    assert [e["args"]["tick"] for e in found if e["name"] == "tick"] == list(range(engine.tick))


def test_a_full_trace_keeps_the_end_and_device_spans_never_overlap(tmp_path):
    staged = Staged([MS] * 10)
    staged.engine.attach(trace := Trace(capacity=4))
    staged.engine.step(10)
    for _ in range(2):
        lib.rtk_profile_add_device_time(staged.engine._core.pointer, lib.RTK_ROW_HASHING, MS // 2)
    trace.write(tmp_path / "t.json")
    found = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    spans = [(e["name"], e["ts"], e["args"]["tick"]) for e in found if e["ph"] == "X"]
    assert spans == [("tick", 0, 9), ("spend", 0, 9), ("hashing", 500, 10), ("hashing", 1000, 10)]
    assert trace.dropped == 18


def test_a_failed_start_writes_a_report_of_no_ticks(tmp_path):
    engine = rt.Engine()
    engine.attach(report := ProfileReport(tmp_path / "p.json"))
    with capture_logs() as logs, pytest.raises(rt.RetickError):
        engine.run_headless(5, frame_budget_ticks=0)
    document = json.loads((tmp_path / "p.json").read_text())
    assert report.written and (document["counters"]["ticks"], document["tick_time_ms"]) == (0, None)
    assert events(logs, "profiler/")[0]["bytes"] == (tmp_path / "p.json").stat().st_size


def test_a_report_is_refused_twice_or_without_a_path_and_abandoned_without_a_run(tmp_path):
    with capture_logs() as logs, rt.Engine() as engine:
        engine.attach(ProfileReport(tmp_path / "p.json"))
        for path in tmp_path / "q.json", "":
            with pytest.raises(rt.RetickError, match="profile report"):
                engine.attach(ProfileReport(path))
    names = [entry["event"].removeprefix("profiler/report_") for entry in events(logs, "profiler/")]
    assert names == ["started", "already_started", "path_invalid", "aborted"]
    assert list(tmp_path.iterdir()) == []


def test_a_failure_to_write_is_sticky_and_fails_no_run(tmp_path):
    engine = rt.Engine()
    engine.attach(report := ProfileReport(tmp_path / "absent" / "p.json"))
    with capture_logs() as logs:
        assert engine.run_headless(3, pace=False).status == "ok"
    assert (
        report.error.code == events(logs, "profiler/report_write_failed")[0]["error"] == "io_error"
    )
