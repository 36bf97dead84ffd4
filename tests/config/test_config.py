import dataclasses
import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from retick import Config, ConfigWatcher, RetickError

EVERYTHING = {
    "tick_rate_hz": 1000,
    "entity_budget": 2**32 - 2,
    "churn_per_frame_budget": 0,
    "seed": 2**53,
    "determinism": {"enabled": False, "math": "float_pinned_32"},
    "budgets": {"system_time_default_ms": 2, "draw_calls_per_frame": 3, "particles_per_frame": 4},
    "camera": {"fov_degrees": 180, "zoom": 0.5, "follow_lerp_per_sec": 0},
    "asset_roots": ["art", "bühne"],
}


@pytest.fixture
def write(tmp_path):
    def write(content=None, **keys):
        content = json.dumps({"version": 1, **keys}) if content is None else content
        path = tmp_path / "config.json"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def refusal(action, *arguments, **keywords):
    with capture_logs() as events, pytest.raises(RetickError) as caught:
        action(*arguments, **keywords)
    return caught.value, events


def names(events):
    return [event["event"].removeprefix("config/") for event in events]


def test_a_bare_file_gives_the_defaults(write):
    expected = (60, 0, 256, 0, True, "fpx16_16", (1.5, 30, 4096), (45, 1, 8), ())
    assert dataclasses.astuple(Config.load(write())) == expected


def test_every_key_is_read(write):
    expected = (1000, 2**32 - 2, 0, 2**53, False, "fp32_pinned", (2, 3, 4), (180, 0.5, 0))
    assert dataclasses.astuple(Config.load(write(**EVERYTHING))) == (*expected, ("art", "bühne"))


def test_laiges_files_load(shared):
    config = Config.load(shared / "data/laige/hello/config.json")
    assert config == Config(entity_budget=8, seed=0x1F055EED)


@pytest.mark.parametrize("number", ["50", "50.0", "5e1"])
def test_a_whole_number_may_be_spelt_as_a_float(write, number):
    rate = Config.load(write(f'{{"tick_rate_hz": {number}, "version": 1.0}}')).tick_rate_hz
    assert (rate, type(rate)) == (50, int)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_files_as_editors_save_them_give_the_same_config(write, encoding):
    text = json.dumps({"version": 1, **EVERYTHING}, indent="\t", ensure_ascii=False) + "\n\n"
    saved = Config.load(write(text.replace("\n", "\r\n").encode(encoding)))
    assert saved == Config.load(write(**EVERYTHING))


@pytest.mark.parametrize(
    ("path", "stem", "values"),
    [
        ("tick_rate_hz", "tick_rate", [0, 1001, 59.5, "60", True, None]),
        ("entity_budget", "entity_budget", [-1, 2**32 - 1]),
        ("churn_per_frame_budget", "churn_budget", [-1, 2**32]),
        ("seed", "seed", [-1, 2**53 + 2, 10**400]),
        ("determinism", "determinism", [True]),
        ("determinism.enabled", "determinism_enabled", [1, "true"]),
        ("determinism.math", "determinism_math", ["double", 0, []]),
        ("budgets", "budgets", [[]]),
        ("budgets.system_time_default_ms", "system_time_budget", [0, 10**400]),
        ("budgets.draw_calls_per_frame", "draw_calls_budget", [0.5]),
        ("budgets.particles_per_frame", "particles_budget", [-1]),
        ("camera", "camera", [None]),
        ("camera.fov_degrees", "camera_fov", [0, 180.5]),
        ("camera.zoom", "camera_zoom", [0, True]),
        ("camera.follow_lerp_per_sec", "camera_follow_lerp", [-0.1]),
        ("asset_roots", "asset_roots", ["art", [""], [1]]),
        ("version", "version", ["1", -1, 1.5]),
    ],
)
def test_a_bad_value_is_named_with_its_fix_and_its_event(write, path, stem, values):
    *block, leaf = path.split(".")
    for value in values:
        keys = {block[0]: {leaf: value}} if block else {leaf: value}
        error, events = refusal(Config.load, write(**keys))
        assert error.code == "invalid_argument"
        assert f"config.json: {path} is " in str(error)
        assert "must be" in str(error)
        if value is values[0]:  # the rate limit holds back the others
            assert [(e["event"], e["key"]) for e in events] == [(f"config/{stem}_invalid", leaf)]


@pytest.mark.parametrize(
    ("text", "event"),
    [
        ("[]", "not_an_object"),
        ('{"seed": -1}', "version_missing"),
        ('{"seed": -1, "version": 2}', "version_unsupported"),
        ('{"version": 1, "seed": -1, "tick_rate_hz": 0}', "seed_invalid"),
    ],
)
def test_the_version_is_judged_first_and_then_keys_in_file_order(write, text, event):
    assert names(refusal(Config.load, write(text))[1]) == [event]


@pytest.mark.parametrize(
    ("keys", "key", "hint"),
    [
        ({"tick_rate": 30}, "tick_rate", "tick_rate_hz"),
        ({"camera": {"zom": 2}}, "zom", '"zoom" inside "camera"'),
        ({"math": "fp32_pinned"}, "math", '"math" inside "determinism"'),
        ({"camera.zoom": 2}, "camera.zoom", '"zoom" inside "camera"'),
    ],
)
def test_an_unknown_key_is_skipped_with_a_hint(write, keys, key, hint):
    with capture_logs() as events:
        assert Config.load(write(**keys)) == Config()
    assert [(e["event"], e["key"]) for e in events] == [("config/unknown_key", key)]
    assert hint in events[0]["message"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ('{"version": 1,\n}', "comma"),
        ('{\n// note\n"version": 1}', ":2:1: not valid JSON: JSON has no comments"),
        ("{'version': 1}", 'use "'),
        ('{"version": 1} 2', "Extra data"),
        ('{"version": 1', "end of the file"),
        ('{"version": 1, "version": 1}', "twice"),
        ('{"version": NaN}', "NaN"),
        ('{"a": "\\ud800"}', "surrogate"),
        ('{"a": "\n"}', "control character"),
        (b'{"a": "\xff"}', "UTF-8"),
        pytest.param("[" * 33 + "]" * 33, "32 deep", id="deep"),
        pytest.param("[" * 500_000, "32 deep", id="very deep"),
    ],
)
def test_bad_json_is_refused_with_its_cause_and_no_event(write, content, cause):
    error, events = refusal(Config.load, write(content))
    assert (error.code, events) == ("malformed_input", [])
    assert cause in str(error)


def test_the_bounds_are_inclusive(write):
    text = '{"version": 1, "asset_roots": ["%s"], "x": %s}' % ("[" * 40, "[" * 31 + "]" * 31)  # noqa: UP031
    assert Config.load(write(text.ljust(2**20))).asset_roots == ("[" * 40,)
    error, events = refusal(Config.load, write(text.ljust(2**20 + 1)))
    assert (error.code, events[0]["bound_bytes"]) == ("malformed_input", 2**20)


@pytest.mark.parametrize("name", ["absent.json", "."])
def test_an_unreadable_file_is_an_io_error(tmp_path, name):
    error, events = refusal(Config.load, tmp_path / name)
    assert (error.code, names(events)) == ("io_error", ["file_read_failed"])


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(0, 300), st.integers(0, 8), st.binary(max_size=4))
def test_a_damaged_file_loads_or_is_refused_cleanly(write, start, length, junk):
    data = json.dumps({"version": 1, **EVERYTHING}).encode()
    try:
        config = Config.load(write(data[:start] + junk + data[start + length :]))
    except RetickError as error:
        assert "config.json" in str(error)
    else:
        assert 1 <= config.tick_rate_hz <= 1000


@pytest.mark.parametrize("load", [Config.load, ConfigWatcher])
def test_a_number_is_no_path_and_closes_no_file(write, load):
    with open(write('{"version": 1}')) as file:
        with pytest.raises(RetickError, match=f"path is {file.fileno()}; give the name"):
            load(file.fileno())
        assert file.read() == '{"version": 1}'


def test_a_file_overrides_its_base_only_where_it_speaks(write):
    base = Config(tick_rate_hz=30, math="fp32_pinned").merge(zoom=3, fov_degrees=9)
    config = Config.load(write(tick_rate_hz=60, camera={"zoom": 1}), base=base)
    assert config == Config(math="fp32_pinned").merge(fov_degrees=9)


def test_merge_replaces_the_given_leaves_in_a_copy():
    base = Config(tick_rate_hz=30, asset_roots=("a", "b"))
    merged = base.merge(seed=2**64 - 1, zoom=2, asset_roots=["c"], tick_rate_hz=None)
    assert (merged.tick_rate_hz, merged.seed, merged.camera.zoom) == (30, 2**64 - 1, 2)
    assert (merged.asset_roots, base.asset_roots) == (("c",), ("a", "b"))


def test_merge_checks_in_table_order_and_suggests_names():
    assert names(refusal(Config().merge, zoom=0, seed=2**64)[1]) == ["seed_invalid"]
    assert "did you mean 'seed'" in str(refusal(Config().merge, sede=1)[0])


def test_a_config_made_in_code_is_checked_and_normalised():
    _, events = refusal(Config, tick_rate_hz=0)
    assert (names(events), events[0]["tick_rate_hz"]) == (["tick_rate_invalid"], 0)
    assert "merge" in str(refusal(Config, camera={"zoom": 2})[0])
    config = Config(math="fixed_point_16_16", seed=np.uint64(2**63 + 1))
    assert (config.math, config.seed, type(config.seed)) == ("fpx16_16", 2**63 + 1, int)


def test_reload_applies_edits_and_keeps_overrides_of_other_keys(write):
    watcher = ConfigWatcher(write(camera={"zoom": 2}))
    live = watcher.config.merge(seed=5, zoom=7)
    with capture_logs() as events:
        assert watcher.poll(live) is live
        write(camera={"zoom": 2.0})
        assert watcher.poll(live) == live
        write(asset_roots=["a"], camera={"zoom": 2, "fov_degrees": 90})
        assert watcher.poll(live) == live.merge(fov_degrees=90, asset_roots=["a"])
        assert watcher.poll(live) is live
    assert [(e["event"], e["keys"], e["count"]) for e in events] == [
        ("config/hot_reload_applied", "camera.fov_degrees,asset_roots", 2)
    ]


def test_reload_refuses_the_whole_edit_until_the_simulation_key_is_put_back(write):
    watcher = ConfigWatcher(write())
    write(camera={"zoom": 2}, seed=1, tick_rate_hz=30)
    _, events = refusal(watcher.poll, Config())
    assert [(e["event"], e["log_level"], e["key"], e["old"], e["new"]) for e in events] == [
        ("config/hot_reload_rejected", "error", "tick_rate_hz", 60, 30)
    ]
    assert refusal(watcher.poll, Config())[0].code == "invalid_argument"
    write(camera={"zoom": 2})
    assert watcher.poll(Config()).camera.zoom == 2


def test_reload_outlives_a_missing_or_half_written_file(write):
    path = write()
    watcher = ConfigWatcher(path)
    path.unlink()
    events = refusal(watcher.poll, Config())[1]
    assert names(events) == ["file_read_failed", "hot_reload_read_failed"]
    write('{"version": 1, "cam')
    assert refusal(watcher.poll, Config())[0].code == "malformed_input"
    write(camera={"zoom": 2})
    assert watcher.poll(Config()).camera.zoom == 2
