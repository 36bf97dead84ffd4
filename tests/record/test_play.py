"""rtk-play, as the wheel installs it."""

import subprocess
import sysconfig
from pathlib import Path

import pytest

import retick as rt
from tests.record import files, sample


def play(*arguments):
    program = Path(sysconfig.get_path("scripts")) / "rtk-play"
    return subprocess.run([program, *arguments], capture_output=True, text=True)


def lines(hashes):
    return "".join(f"{tick} {value:016x}\n" for tick, value in enumerate(hashes))


@pytest.mark.parametrize("isa", rt.instruction_sets())
@pytest.mark.parametrize("threads", ["1", "3"])
def test_it_prints_the_hash_lines_of_a_log_without_its_model(recording, isa, threads):
    path, hashes = recording
    result = play("--isa", isa, path, "--threads", threads)
    assert (result.returncode, result.stdout, result.stderr) == (0, lines(hashes), "")


def test_a_mismatch_ends_it_with_both_hashes(log, recording, tmp_path):
    records, hashes = files.read(log), recording[1]
    [record for record in records if record[0] == files.TICK][2][1] = 255
    (tmp_path / "a.rtl").write_bytes(files.write(records))
    result = play(tmp_path / "a.rtl")
    assert (result.returncode, result.stdout) == (1, lines(hashes[:4]))
    assert f"00000000000000ff at tick 3, and this run has {hashes[3]:016x}" in result.stderr
    assert play("--no-verify", tmp_path / "a.rtl").stdout == lines(hashes)


def test_a_failed_run_leaves_a_partial_log_that_ends_with_its_failure(tmp_path):
    with pytest.raises(rt.RetickError, match="the push is too hard"):
        sample.record(tmp_path / "a.rtl", last_force=200.0)
    assert [path.name for path in tmp_path.iterdir()] == ["a.rtl.partial"]
    result = play(tmp_path / "a.rtl.partial")
    assert result.returncode == 2 and "retick recover" in result.stderr

    records = files.read((tmp_path / "a.rtl.partial").read_bytes())
    assert records[-1] == [files.FAILURE, [3, 7]]
    end = [0, 9, files.bodies(records, files.TICK)[-1], 3, 11, True]
    (tmp_path / "a.rtl").write_bytes(files.write([*records, [files.END, end]]))
    result = play(tmp_path / "a.rtl")
    assert result.returncode == 1 and len(result.stdout.splitlines()) == 10
    assert "system 'claim' failed at tick 9" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--threads"], "lacks a good value"),
        (["--threads", "-1"], "lacks a good value"),
        (["--threads", "999"], "999 threads"),
        (["--isa", "mmx"], "lacks a good value"),
        (["--memory-limit", "1000"], "memory limit of 1000 bytes"),
        (["second.rtl"], "is unknown"),
    ],
)
def test_bad_options_are_refused(recording, arguments, cause):
    result = play(recording[0], *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_it_stops_after_the_ticks_that_it_is_given(recording):
    path, hashes = recording
    assert play("--ticks", "0", path).stdout == lines(hashes[:1])
    assert play("--ticks", "3", "--separate-memory", path).stdout == lines(hashes[:4])


def test_a_plugin_that_cannot_be_loaded_is_refused(recording):
    result = play("--plugin", "none.so", recording[0])
    assert result.returncode == 2 and "the plugin 'none.so' cannot be loaded" in result.stderr
