import json
import re
from pathlib import Path

import pytest

from retick_checkpoint import describe
from retick_replay import Recorder
from retick_runner import load
from tests.cli.models import HOSTED, INTERP, files, lines, write_model

REPLAY = ("replay", "a.rtl", *INTERP)
MODEL = (*REPLAY, "--model", "m.py")
LATE = "cell.value += 1 if tick.index == 12 else 0"


@pytest.fixture(autouse=True)
def recorded(in_empty_folder, cli):
    write_model()
    settings = ("--seed", 5, "--parameter", "step=2", "--keyframe-every", 8)
    cli("run", "m.py", *INTERP, *settings, "--ticks", 20, "--replay", "a.rtl", "--hashes", "h")


def test_replay_prints_the_hash_stream_and_a_summary_without_the_model(cli):
    Path("m.py").unlink()
    result = cli(*REPLAY)
    assert (result.returncode, result.stdout) == (0, Path("h").read_text())
    assert result.stderr == "retick-replay frames=20 hash_lines=21 result=ok\n"
    assert (cli(*REPLAY, "--hashes", "again").stdout, lines("again")) == ("", lines("h"))
    report = json.loads(cli(*REPLAY, "--json").stdout)
    assert (report["result"], f"{report['tick']} {report['hash']}") == ("ok", lines("h")[-1])


@pytest.mark.parametrize("tick", [0, 8, 13, 20])
def test_to_seeks_and_writes_a_checkpoint(cli, tick):
    assert cli(*REPLAY, "--to", tick, "--output", "a.rtk").returncode == 0
    saved = describe("a.rtk")
    assert f"{saved.tick} {saved.hash:016x}" == lines("h")[tick]
    assert saved.provenance["model_sha256"] == describe("a.rtl").provenance["model_sha256"]
    assert cli(*REPLAY, "--to", tick, "--expect", "h", "--hashes", "part").returncode == 0
    assert lines("part") == lines("h")[: tick + 1]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
        lambda text: text.upper().replace(" ", "\t").rstrip().encode(),
    ],
)
def test_a_baseline_may_be_saved_in_any_usual_way(cli, resave):
    Path("saved").write_bytes(resave(Path("h").read_text()))
    assert cli(*REPLAY, "--expect", "saved").returncode == 0


def test_a_baseline_may_be_of_any_length(cli):
    Path("c.json").write_text('{"version": 1}')
    cli("run", "--config", "c.json", *INTERP, "--ticks", 70_000, "--replay", "b.rtl")
    Path("long").write_text(cli("replay", "b.rtl", *INTERP).stdout)
    result = cli("replay", "b.rtl", *INTERP, "--expect", "long", "--quiet")
    assert result.stderr == "retick-replay frames=70000 hash_lines=70001 result=ok\n"


def test_the_first_mismatch_with_a_baseline_is_reported(cli):
    edited = lines("h")
    edited[7], edited[9] = f"7 {1:016x}", f"9 {1:016x}"
    Path("bad").write_text("\n".join(edited))
    result = cli(*REPLAY, "--expect", "bad", "--output", "a.rtk")
    assert (result.returncode, result.stdout) == (1, Path("h").read_text())
    assert result.stderr.splitlines() == [
        "retick-replay: hash mismatch at tick 7 (first divergence)",
        f"  baseline: {edited[7]}",
        f"  replay:   {lines('h')[7]}",
        "retick-replay frames=20 hash_lines=21 result=mismatch",
    ]
    assert "a.rtk" not in files()


@pytest.mark.parametrize("count", [5, 22])
def test_a_baseline_of_another_length_is_reported(cli, count):
    Path("bad").write_text("\n".join([*lines("h"), f"21 {0:016x}"][:count]))
    result = cli(*REPLAY, "--expect", "bad")
    assert result.returncode == 1
    assert "baseline stream length mismatch" in result.stderr
    assert f"first missing/extra at tick {min(count, 21)}\n" in result.stderr
    assert result.stderr.endswith("result=length_mismatch\n")


@pytest.mark.parametrize("line", ["3 12ab", f"4 {0:016x}", "\x1b[2J", "9" * 10_000])
def test_a_malformed_baseline_is_refused_before_playing(cli, line):
    Path("bad").write_text("\n".join([*lines("h")[:3], line]))
    result = cli(*REPLAY, "--expect", "bad")
    assert (result.returncode, result.stdout) == (2, "")
    assert "malformed baseline line 3" in result.stderr
    assert "\x1b" not in result.stderr


def test_a_model_that_was_only_reworded_passes_with_the_recorded_seed_and_parameters(cli):
    write_model(script="cell.value += 0")
    assert cli(*MODEL, "--expect", "h").returncode == 0


def test_a_model_says_where_its_behaviour_first_changed(cli):
    write_model(script=LATE)
    result = cli(*MODEL, "--to", 20)
    assert result.returncode == 1
    assert "hash mismatch at tick 13 (first divergence)" in result.stderr
    expected = "Cell.value: 26 in the log, 27 in the model; last written by system 'grow'"
    assert f"entity {2**32} {expected}" in result.stderr
    report = json.loads(cli(*MODEL, "--json", "--entries", 1).stdout)
    assert (report["mismatch"]["tick"], report["change"]["differing_items"]) == (13, 3)
    assert [(each["a"], each["b"]) for each in report["change"]["items"]] == [(26, 27)]


def test_a_new_host_system_is_named(cli):
    write_model(build=HOSTED)
    result = cli(*MODEL)
    assert "2 in the log, 102 in the model; last written by system 'meddle'" in result.stderr
    assert "only the model has the system 'meddle'" in result.stderr


def test_a_change_of_set_up_shows_at_tick_0_unless_the_start_is_kept(cli):
    result = cli(*MODEL, "--parameter", "step=3")
    assert result.returncode == 1
    assert "hash mismatch at tick 0" in result.stderr
    assert "resource Pace.step: 2 in the log, 3 in the model" in result.stderr
    assert cli(*MODEL, "--parameter", "step=3", "--keep-start").returncode == 0


def test_what_a_host_did_before_recording_is_not_laid_on_the_model(cli):
    with load("m.py", backend="interp") as engine:
        engine.world.spawn(2)
        engine.attach(Recorder("a.rtl"))
        engine.step(3)
    assert cli(*MODEL).returncode == 0


def test_a_model_that_now_fails_fails_the_replay(cli):
    write_model(script='rt.check(tick.index < 4, "new fault")')
    result = cli(*MODEL)
    assert (result.returncode, result.stderr.split()[-1]) == (1, "result=failed")
    assert "failed at tick 4" in result.stderr


@pytest.mark.parametrize(
    ("flags", "build", "rows"),
    [
        ((*MODEL, "--seed", 6), "", ["seed"]),
        ((*MODEL, "--math", "fp32_pinned"), "", ["math_backend_id"]),
        ((*MODEL, "--config", "c.json"), "", ["tick_rate_hz", "config_hash"]),
        ((*REPLAY, "--config", "c.json"), "", ["tick_rate_hz", "config_hash"]),
        (MODEL, "engine.world.register(rt.event(type('Ping', (), {})))", ["component_schema_hash"]),
    ],
)
def test_a_log_that_cannot_belong_is_refused_with_each_differing_part(cli, flags, build, rows):
    write_model(build=build)
    Path("c.json").write_text('{"version": 1, "tick_rate_hz": 30, "entity_budget": 9}')
    result = cli(*flags)
    assert (result.returncode, result.stdout) == (2, "")
    assert "replay identity mismatch" in result.stderr
    assert re.findall(r"^  (\w+) +DIFFERS  log=\w+  config=\w+$", result.stderr, re.M) == rows
    assert result.stderr.count(" match  log=") == 5 - len(rows)
    assert ("Ping is absent in the log" in result.stderr) == bool(build)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("none.rtl",), "io_error"),
        (("h",), "malformed_input"),
        ((".",), "log: "),
        (("cut.rtl",), "retick recover"),
        (("flipped.rtl", "--quiet"), "malformed_input"),
        (("a.rtl", "--to", 21), "holds ticks 0 to 20"),
        (("a.rtl", "--expect", "none"), "baseline: io_error"),
        (("a.rtl", "--expect", "h", "--hashes", "h"), "an input"),
        (("a.rtl", "--output", "h"), "h exists"),
        (("a.rtl", "--parameter", "step=1"), "give --model"),
        (("a.rtl", "--model", "none.py"), "cannot read the model"),
        (("a.rtl", "--model", "m.py", "--parameter", "stop=1"), "did you mean 'step'"),
    ],
)
def test_bad_input_is_refused(cli, flags, message):
    data = bytearray(Path("a.rtl").read_bytes())
    Path("cut.rtl").write_bytes(data[:-9])
    data[data.index(bytes.fromhex(lines("h")[5].split()[1]))] ^= 1
    Path("flipped.rtl").write_bytes(data)
    result = cli("replay", *flags, *INTERP)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_the_model_gets_the_settings_that_the_run_was_given_and_no_others(cli):
    Path("c.json").write_text('{"version": 1, "tick_rate_hz": 30}')
    given = ("--config", "c.json", "--math", "fp32_pinned")
    cli("run", "m.py", *INTERP, *given, "--ticks", 3, "--replay", "b.rtl", "--output", "b.rtk")
    cli("run", "--resume", "b.rtk", *INTERP, "--ticks", 3, "--replay", "c.rtl")
    for log in ("b.rtl", "c.rtl"):
        assert cli("replay", log, *INTERP, "--model", "m.py").returncode == 0
    with Path("m.py").open("a") as model:
        model.write("config = rt.Config(tick_rate_hz=20)")
    assert cli("replay", "b.rtl", *INTERP, "--model", "m.py").returncode == 0
    assert "tick_rate_hz is 60 in the log, and 20 here" in cli(*MODEL).stderr
