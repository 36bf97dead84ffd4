"""Files with good checksums that this release did not write."""

import os
from pathlib import Path

import pytest

import retick as rt
from retick_checkpoint import save
from tests.cli.models import FAILS, INTERP, write_model
from tests.record import files
from tests.replay.models import game, record


def rewrite(path, kind, change):
    records = files.read(Path(path).read_bytes())
    change(files.bodies(records, kind)[0])
    Path(path).write_bytes(files.write(records))


@pytest.mark.parametrize("part", ["arithmetic", "hash"])
def test_a_log_of_an_older_version_is_not_verified_but_opens_and_resumes(cli, part):
    record("a.rtl")
    rewrite("a.rtl", files.PROGRAM, lambda program: program.update({f"{part}_version": 0}))
    result = cli("replay", "a.rtl", *INTERP)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"{part} version 0" in result.stderr
    assert f"{part}=0" in cli("inspect", "a.rtl", "--tick", 9, *INTERP).stdout
    export = ("--no-verify", "--to", 16, "--output", "a.rtk")
    assert cli("replay", "a.rtl", *export, *INTERP).returncode == 0
    assert cli("run", "--resume", "a.rtk", "--ticks", 3, *INTERP).returncode == 0


def test_a_newer_format_is_refused_by_every_command(cli):
    record("a.rtl")
    rewrite("a.rtl", files.HEADER, lambda header: header.__setitem__(1, 2))
    for command in (
        ("replay",),
        ("inspect",),
        ("diff", "a.rtl"),
        ("recover", "--output", "b.rtl"),
        ("run", "--ticks", 1, "--resume"),
    ):
        result = cli(*command, "a.rtl")
        assert (result.returncode, "format version 2" in result.stderr) == (2, True)


def test_a_hash_that_the_run_does_not_give_is_reported_at_its_tick(cli):
    hashes = record("a.rtl")
    records = files.read(Path("a.rtl").read_bytes())
    records[records.index([files.TICK, hashes[11]])][1] = 2**63
    Path("a.rtl").write_bytes(files.write(records))
    for flags in (), ("--to", 13):
        result = cli("replay", "a.rtl", *flags, *INTERP)
        assert result.returncode == 1
        assert f"  baseline: 11 {2**63:016x}\n  replay:   11 {hashes[11]:016x}\n" in result.stderr


@pytest.mark.parametrize("backend", ["interp", "native"])
def test_the_source_file_that_a_plan_names_is_not_read(cli, backend):
    write_model(script=FAILS)
    cli("build", "m.py", "--output", "a.rtk")
    Path("m.py").write_text("secret\n" * 100)
    result = cli("run", "--resume", "a.rtk", "--ticks", 9, "--backend", backend)
    assert result.returncode == 1
    assert f"{os.getcwd()}/m.py:" in result.stderr
    assert "secret" not in result.stderr


def test_names_from_a_file_print_no_control_characters(cli):
    @rt.component(name="placeholder")
    class Strange:
        value: rt.i32

    @rt.system
    def fail(strange: Strange) -> None:
        rt.check(strange.value < 0, "\x1b]0;title\x07")

    # A declaration refuses such names, but a C host may give them.
    object.__setattr__(Strange.__retick_type__, "name", "\x1b[31mtype")
    object.__setattr__(fail, "name", "\x1b[32msystem")
    for name, value in ("a.rtk", 1), ("b.rtk", 2):
        with game(systems=[fail]) as engine:
            engine.world.spawn(1, Strange(value=value))
            save(engine, name)
    for command in (
        ("inspect", "a.rtk", "--entities"),
        ("diff", "a.rtk", "b.rtk"),
        ("run", "--resume", "a.rtk", "--ticks", 1),
    ):
        result = cli(*command, *INTERP)
        shown = result.stdout + result.stderr
        assert "\\x1b[3" in shown
        assert shown.replace("\n", "").isprintable()


def test_parameters_that_are_not_json_are_refused(cli):
    write_model()
    cli("build", "m.py", "--output", "a.rtk")
    rewrite("a.rtk", files.PROVENANCE, lambda notes: notes.update(parameters="[" * 60_000))
    result = cli("run", "m.py", "--resume", "a.rtk", "--ticks", 1)
    assert (result.returncode, "not JSON" in result.stderr) == (2, True)
