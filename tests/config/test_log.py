import re
import subprocess
import sys
from datetime import UTC, datetime

import pytest
import structlog
from structlog.testing import capture_logs

from retick import _log

MILLISECOND = 1_000_000


def test_a_line_has_the_documented_shape():
    when = datetime(2026, 1, 2, 3, 4, 5, 60, tzinfo=UTC)
    line = _log.format_line(when, "warn", "loop/tick_dropped", "late", {"n": 2, "on": True})
    assert line == "2026-01-02T03:04:05.000060Z [warn] loop/tick_dropped: late | n=2 | on=true"


def test_an_event_stays_on_one_line(capsys):
    _log.emit("warn", "a", "b", "one\ntwo", path="x\r\ny")
    assert len(capsys.readouterr().err.splitlines()) == 1


@pytest.mark.parametrize(
    ("info", "shown"),
    [
        (False, ["script/trace", "a/warning", "a/error"]),
        (True, ["engine/run_started", "script/trace", "a/warning", "a/error"]),
    ],
)
def test_stderr_shows_what_the_reader_can_act_on(capsys, info, shown):
    with _log.showing_info(info):
        _log.emit("debug", "a", "detail", "")
        _log.emit("info", "engine", "run_started", "")
        _log.emit("info", "ecs", "archetype_grow", "")
        _log.emit("info", "script", "trace", "")
        _log.emit("warn", "a", "warning", "")
        _log.emit("error", "a", "error", "")
    output = capsys.readouterr()
    assert re.findall(r"\] (\S+):", output.err) == shown
    assert output.out == ""


def test_a_configured_structlog_gets_every_event_and_stderr_none(capsys):
    with capture_logs() as events:
        _log.emit("info", "ecs", "archetype_grow", "grew", rows=8, level=25)
    expected = {"event": "ecs/archetype_grow", "message": "grew", "rows": 8, "level": 25}
    assert events == [{**expected, "log_level": "info"}]
    assert capsys.readouterr().err == ""


def test_the_hosts_own_threshold_and_renderer_apply(capsys):
    structlog.configure(
        processors=[structlog.processors.KeyValueRenderer(sort_keys=True)],
        wrapper_class=structlog.make_filtering_bound_logger(40),
    )
    _log.emit("warn", "a", "b", "hidden")
    _log.emit("error", "a", "c", "shown")
    assert capsys.readouterr().out == "event='a/c' message='shown'\n"


def test_logging_leaves_structlog_unconfigured():
    code = "import structlog, retick._log as log; log.emit('warn', 'a', 'b', '')\n"
    subprocess.run(
        [sys.executable, "-c", code + "assert not structlog.is_configured()"], check=True
    )


def test_repeats_within_a_second_are_counted_and_reported_before_the_next(capsys):
    times = iter([0, 1, 999, 1000, 1001, 2000, 3000])
    log = _log.Log(clock=lambda: next(times) * MILLISECOND)
    for index in range(7):
        log.emit("warn", "loop", "tick_dropped", "late", index=index)
    assert [line.split(" ", 2)[2] for line in capsys.readouterr().err.splitlines()] == [
        "loop/tick_dropped: late | index=0",
        "loop/rate_limited: repeats were left out | event=tick_dropped | suppressed=2",
        "loop/tick_dropped: late | index=3",
        "loop/rate_limited: repeats were left out | event=tick_dropped | suppressed=1",
        "loop/tick_dropped: late | index=5",
        "loop/tick_dropped: late | index=6",
    ]


def test_the_limit_is_per_subsystem_event_and_level_and_spares_info():
    log = _log.Log(clock=lambda: 0)
    keys = [("warn", "a", "x"), ("error", "a", "x"), ("warn", "b", "x"), ("warn", "a", "y")]
    with capture_logs() as events:
        for key in [*keys, ("info", "a", "x")] * 2:
            log.emit(*key, "")
        assert len(events) == 6
        log.flush()
        log.flush()
    assert [(e["event"], e["log_level"], e["event_name"], e["suppressed"]) for e in events[6:]] == [
        ("a/rate_limited", "warning", "x", 1),
        ("a/rate_limited", "error", "x", 1),
        ("b/rate_limited", "warning", "x", 1),
        ("a/rate_limited", "warning", "y", 1),
    ]
