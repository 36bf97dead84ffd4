"""The files of `run`, and `build` and `recover`."""

import json
import shlex
import signal
from pathlib import Path

import pytest

import retick as rt
from retick_checkpoint import describe, save
from tests.cli.commands import started, wait_until
from tests.cli.models import FAILS, HOSTED, INTERP, files, lines, write_model

RUN = ("run", "m.py", *INTERP)


@pytest.fixture(autouse=True)
def model(in_empty_folder):
    write_model()


@pytest.mark.parametrize(
    ("name", "output", "periodic", "first_byte"),
    [
        ("m.py", "a.v2", "a.v2.step-00000001.rtk", b"\x93"),
        ("m.py", "a.RTK", "a.step-00000001.RTK", b"\x93"),
        ("growth", "a.RTK", "a.step-00000001.RTK", b"\x93"),
        ("growth", "a.v2", "a.v2.step-00000001.json", b"{"),
    ],
)
def test_a_periodic_checkpoint_has_the_form_of_the_last(cli, name, output, periodic, first_byte):
    cli("run", name, *INTERP, "--ticks", 1, "--output", output, "--checkpoint-every", 1)
    assert [Path(each).read_bytes()[:1] for each in (output, periodic)] == [first_byte] * 2


def test_a_run_writes_its_log_and_checkpoints_and_says_so(cli):
    outputs = ("--replay", "a.rtl", "--output", "a.rtk", "--checkpoint-every", 4)
    result = cli(*RUN, "--ticks", 10, *outputs, "--hashes", "h")
    assert (result.returncode, result.stdout.count("\n")) == (0, 2)
    assert files() == ["a.rtk", "a.rtl", "a.step-00000004.rtk", "a.step-00000008.rtk", "h"]
    for name, tick in ("a.rtk", 10), ("a.rtl", 10), ("a.step-00000008.rtk", 8):
        assert f"{tick} {describe(name).last_hash:016x}" == lines("h")[tick]
    assert "recorded 10 ticks in a.rtl" in result.stderr
    assert "saved tick 10 in a.rtk" in result.stderr
    summary = json.loads(cli(*RUN, "--ticks", 10, *outputs, "--overwrite", "--json").stdout)
    assert (summary["log"], summary["output"]) == ("a.rtl", "a.rtk")
    assert summary["periodic_checkpoints"] == 2


@pytest.mark.parametrize(("build", "model"), [("", ()), ("", ("m.py",)), (HOSTED, ("m.py",))])
def test_a_resumed_run_gives_the_unbroken_runs_hashes(cli, build, model):
    write_model(build=build)
    settings = ("--seed", 9, "--math", "fp32_pinned", "--parameter", "step=3")
    cli(*RUN, *settings, "--ticks", 20, "--hashes", "all")
    cli(*RUN, *settings, "--ticks", 8, "--output", "a.rtk")
    resume = ("run", *model, *INTERP, "--resume", "a.rtk", "--ticks", 6, "--hashes", "rest")
    outputs = ("--output", "a.rtk", "--overwrite", "--replay", "a.rtl")
    for start, repeated in (8, ()), (14, settings):
        assert cli(*resume, *outputs, *repeated).returncode == 0
        assert lines("rest") == lines("all")[start : start + 7]
    check = ("--model", "m.py", "--math", "fp32_pinned", "--expect", "rest")
    assert cli("replay", "a.rtl", *check, *INTERP).returncode == 0


def test_host_systems_resume_only_with_the_very_model_and_none_of_another_runs(cli):
    write_model(build=HOSTED)
    cli(*RUN, "--ticks", 3, "--output", "a.rtk")
    Path("ran").unlink()
    result = cli("run", "--resume", "a.rtk", "--ticks", 3)
    assert result.returncode == 2
    assert "(m.py) with --model" in result.stderr
    write_model(build=HOSTED, script="# edited")
    result = cli("run", "--resume", "a.rtk", "--model", "m.py", "--ticks", 3)
    assert result.returncode == 2
    assert describe("a.rtk").provenance["model_sha256"] in result.stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--resume", "a.rtk", "--seed", 4), "seed is 0 in a.rtk"),
        (("--resume", "a.rtk", "--math", "fp32_pinned"), "math is fpx16_16"),
        (("--resume", "a.rtk", "--parameter", "step=2"), "'step' was not given"),
        (("--resume", "a.rtk", "--hashes", "a.rtk"), "would replace a.rtk"),
        (("--resume", "a.rtl"), "is a log"),
        (("--resume", "m.py"), "malformed_input"),
        (("--resume", "none.rtk"), "io_error"),
        (("--resume", "bare.rtk", "m.py"), "has no digest"),
        (("a.rtk",), "retick run --resume"),
        (("m.py", "--output", "a.rtk"), "a.rtk exists"),
        (("m.py", "--replay", "a.rtl"), "a.rtl exists"),
        (("m.py", "--replay", "b.rtl"), "retick recover b.rtl.partial --output b.rtl"),
        (("m.py", "--output", "b.rtk", "--checkpoint-every", 2), "b.step-00000004.rtk exists"),
        (("m.py", "--checkpoint-every", 2), "give that too"),
        (("m.py", "--replay-limit", "1G"), "give --replay"),
        (("m.py", "--replay", "c.rtl", "--replay-limit", "lots"), "not a size"),
        (("m.py", "--replay", "c.rtl", "--replay-limit", "100"), "raise the cap"),
        (("m.py", "--replay", "c.rtl", "--hashes", "none/h"), "none/h"),
        (("m.py", "--replay", "c", "--output", "./c"), "which --replay writes"),
        (("m.py", "--output", "none/c.rtk"), "no folder"),
        (("m.py", "--output", ".", "--overwrite"), "not a plain file"),
        (("m.py", "--output", "m.py", "--overwrite"), "an input"),
        (("m.py", "--output", "c.rtl"), "end it in .rtk"),
        (("m.py", "--hashes", "a.rtl"), "named as a log"),
    ],
)
def test_a_refused_run_changes_no_file(cli, flags, message):
    cli(*RUN, "--ticks", 2, "--output", "a.rtk", "--replay", "a.rtl")
    save(rt.Engine(backend="interp"), "bare.rtk")
    for name in "b.rtl.partial", "b.step-00000004.rtk":
        Path(name).write_text("mine")
    before = {name: Path(name).read_bytes() for name in files()}
    result = cli("run", *flags, "--ticks", 5, *INTERP)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert {name: Path(name).read_bytes() for name in files()} == before


def test_a_failed_run_says_how_to_recover_and_that_works(cli):
    write_model(script=FAILS)
    outputs = ("--replay", "a b.rtl", "--output", "a.rtk", "--checkpoint-every", 5)
    result = cli(*RUN, "--ticks", 10, *outputs, "--quiet")
    assert result.returncode == 1
    assert files() == ["a b.rtl.partial", "a.step-00000005.rtk"]
    recovered = cli(*shlex.split(result.stderr.rpartition("run: retick")[2]))
    assert recovered.stdout.startswith("wrote a b.rtl ticks=7 first_tick=0 last_tick=7")
    result = cli("replay", "a b.rtl", *INTERP)
    assert result.returncode == 1
    assert "failed at tick 7" in result.stderr
    assert result.stderr.endswith("frames=7 hash_lines=8 result=failed\n")
    assert "rt.check" not in result.stderr
    assert cli("replay", "a b.rtl", "--to", 7, "--output", "before.rtk", *INTERP).returncode == 0
    write_model()
    result = cli("replay", "a b.rtl", "--model", "m.py", *INTERP)
    assert (result.returncode, "now completes" in result.stderr) == (0, True)


def test_the_cap_fails_the_run_and_its_flag_raises_it(cli):
    run = (*RUN, "--ticks", 2000, "--replay", "a.rtl", "--overwrite", "--replay-limit")
    result = cli(*run, "8K")
    assert (result.returncode, files()) == (1, ["a.rtl.partial"])
    assert "status=budget_exhausted" in result.stdout
    assert "--replay-limit raises" in result.stderr
    assert (cli(*run, "1MiB").returncode, files()) == (0, ["a.rtl"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_finishes_the_files_and_a_kill_leaves_what_recovers(cli, number):
    outputs = ("--replay", "a.rtl", "--output", "a.rtk", "--hashes", "h")
    with started(*RUN, "--pace", *outputs) as process:
        wait_until(lambda: Path("h").exists() and len(lines("h")) > 8)
        process.send_signal(number)
        process.communicate(timeout=60)
    if number == signal.SIGKILL:
        assert files() == ["a.rtl.partial", "h"]
        assert "retick recover a.rtl.partial" in cli("replay", "a.rtl").stderr
        report = json.loads(cli("recover", "a.rtl.partial", "--output", "a.rtl", "--json").stdout)
        assert report["ticks"] >= 5
        assert cli("replay", "a.rtl", "--expect", "h", "--to", 5, *INTERP).returncode == 0
    else:
        assert process.returncode == 0
        assert cli("replay", "a.rtl", "--expect", "h", *INTERP).returncode == 0
        assert describe("a.rtk").hash == describe("a.rtl").last_hash


def test_what_build_writes_runs_as_the_model_does(cli):
    settings = ("--seed", 2, "--parameter", "step=5")
    built = json.loads(cli("build", "m.py", "--output", "m.rtk", *settings, "--json").stdout)
    cli(*RUN, *settings, "--ticks", 9, "--hashes", "direct")
    cli("run", "--resume", "m.rtk", *INTERP, "--ticks", 9, "--hashes", "built")
    assert lines("built") == lines("direct")
    assert (lines("built")[0], built["entities"]) == (f"0 {built['hash']}", 3)
    assert cli("build", "m.py", "--output", "m.rtk").returncode == 2
    write_model(build=HOSTED)
    result = cli("build", "m.py", "--output", "m.rtk", "--overwrite")
    assert result.stdout.startswith("wrote m.rtk tick=0 entities=3 ")
    assert "host systems: meddle" in result.stderr


@pytest.mark.parametrize(
    "flags",
    [
        ("none.partial", "--output", "b.rtl"),
        ("m.py", "--output", "b.rtl"),
        ("a.rtk", "--output", "b.rtl"),
        ("a.rtl", "--output", "a.rtl", "--overwrite"),
        ("a.rtl", "--output", "a.rtk"),
        ("a.rtl",),
    ],
)
def test_recover_refuses_what_it_cannot_use(cli, flags):
    cli(*RUN, "--ticks", 2, "--output", "a.rtk", "--replay", "a.rtl")
    assert (cli("recover", *flags).returncode, files()) == (2, ["a.rtk", "a.rtl"])
