"""Artifacts, baselines, merged results, and what the command refuses."""

import hashlib
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

import retick as rt
from retick_detcheck import Cell, CellResult, _artifacts, _baselines, check
from retick_runner._scenes import scene_modules
from tests.detcheck import faults

ROOT = Path(__file__).parents[2]
ONE = ("--cell", "installed-baseline")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder of artifacts with one cell of each verdict, and its result."""
    folder = tmp_path_factory.mktemp("one")
    cells = [Cell(), Cell(hash_seed=1), Cell(compiler="no-such-cc")]
    return folder, check(faults.flipped_bit, matrix=cells, ticks=140, output=folder)


def test_the_json_holds_each_cell_and_reads_back(made):
    folder, result = made
    [run] = json.loads((folder / "matrix.json").read_text())["runs"]
    assert [cell["verdict"] for cell in run["cells"]] == ["OK", "DIVERGED", "SKIPPED"]
    assert all({"toolchain", "flags", "digest"} <= set(cell) for cell in run["cells"])
    lines = subprocess.check_output(
        [Path(sys.executable).with_name("rtk-play"), folder / run["log"]]
    )
    assert run["cells"][0]["digest"] == run["digest"] == hashlib.sha256(lines).hexdigest()
    [read] = _artifacts.read(folder / "matrix.json")
    assert str(read) == str(result) and read.cells[1].finding == result.cells[1].finding


def test_every_format_tells_of_the_fault_and_survives_any_text(made, tmp_path):
    nasty = CellResult(name="x|<b>", verdict="CRASHED", detail="<script>\x00\x1b[2J\udc80 ]]>")
    _artifacts.write([replace(made[1], cells=(*made[1].cells, nasty))] * 2, tmp_path)
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    counts = [root[0].get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["4", "1", "1", "1"] and root.get("tests") == "8"
    markdown, page = ((tmp_path / f"matrix.{end}").read_text() for end in ("md", "html"))
    for text in (markdown, page, root.find(".//failure").text):
        assert "0x3f800001" in text and "\x1b" not in text
    assert r"| x\|\<b\> | CRASHED |" in markdown
    assert not re.search(r"<script|<link|src=|url\(|https?:", page)


def test_results_of_two_machines_merge_and_their_logs_name_the_culprit(made, detcheck):
    folder = made[0]
    check(faults.flipped_bit, matrix=[Cell()], ticks=140, output="same")
    code, out, _ = detcheck("compare", "same", "same/matrix.json", "--json")
    assert code == 0 and len(json.loads(out)["runs"][0]["cells"]) == 2

    # As though the model's Python gave another result there.
    other = check(
        faults.flipped_bit, matrix=[Cell()], ticks=140, parameters={"flip": True}, output="mac"
    )
    _artifacts.write([replace(other, parameters={})], Path("mac"))
    code, out, _ = detcheck("compare", "same", "mac", "--output", "merged")
    assert code == 1 and re.search(r"OK +same/installed.*\n +DIVERGED +mac/installed", out)
    assert "tick 137, in system 'glitch'" in out and Path("merged/matrix.html").exists()

    _artifacts.write([other], Path("mac"))
    code, _, err = detcheck("compare", folder, "mac")
    assert code == 2 and "no run in common" in err


def test_a_merge_tells_a_shorter_run_from_a_divergence_and_hides_none(made, detcheck):
    agreed, _, skipped = made[1].cells
    whole = replace(made[1], cells=(agreed,), log="")
    short = replace(whole, hashes=whole.hashes[:21])
    wrong = replace(whole, hashes=(*whole.hashes[:30], "0" * 16))

    def compare(*machines, options=()):
        for name, runs in zip("abc", machines, strict=False):
            _artifacts.write(runs, _artifacts.prepare(name))
        return detcheck("compare", *"abc"[: len(machines)], *options)[:2]

    for order in ([short], [whole]), ([whole], [short]):
        code, out = compare(*order)
        assert code == 0 and "only to tick 20" in out
    for machines, tick in [
        (([whole], [replace(short, stopped=True)]), 21),
        (([short], [whole], [wrong]), 30),
        (([whole], [replace(wrong, cells=(skipped,))]), 30),
    ]:
        code, out = compare(*machines)
        assert code == 1 and f"first_diff_tick={tick}\n" in out
    code, out = compare([whole, replace(whole, seed=9)], [whole], options=["--require-all"])
    assert code == 1 and re.search("SKIPPED +b +it has no run", out)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"version": 1', '"version": 2'),
        ('"runs": [', '"runs": 5, "x": ['),
        ('"verdict": "OK"', '"verdict": "FINE"'),
        ('"first_tick": 0', '"first_tick": "0"'),
        ('"name": ', '"nome": '),
        ('"lines": [', '"lines": [null, '),
        ('"hashes": [', '"hashes": ["\\ud800", '),
        ('"first_diff_tick"', f'"seconds": 1{"0" * 400}, "first_diff_tick"'),
        ("}", ""),
    ],
)
def test_a_damaged_result_is_refused(made, detcheck, old, new):
    Path("bad.json").write_text((made[0] / "matrix.json").read_text().replace(old, new))
    code, _, err = detcheck("compare", made[0], "bad.json")
    assert code == 2 and "bad.json is not a result of detcheck" in err and "__init__" not in err


def test_a_baseline_changes_only_with_a_line_in_the_changelog(detcheck):
    run = ("simtick", *ONE)
    kept = Path("baselines/hashes/simtick.fpx16_16.hashes")
    assert detcheck(*run, "--ticks", 5, "--update")[0] == 0
    before = kept.read_text()
    code, out, _ = detcheck(*run, "--expect")
    assert code == 0 and "ticks=6" in out and re.search("OK +baseline", out)

    code, _, err = detcheck(*run, "--seed", 1, "--update")
    assert (code, kept.read_text()) == (2, before) and "--reason" in err
    assert detcheck(*run, "--seed", 1, "--update", "--reason", "another seed")[0] == 0
    line = f"- `{_baselines.folder_digest(kept.parent)}` (simtick): another seed\n"
    assert kept.read_text() != before and Path("CHANGELOG.md").read_text().endswith(line)


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_an_update_that_was_cut_short_is_finished_by_the_next(writes, made, tmp_path, monkeypatch):
    results = [replace(made[1], name=name) for name in "ab"]
    arguments = results, tmp_path / "hashes", "a reason", tmp_path / "CHANGELOG.md"
    allowed = [_baselines.write_whole] * writes
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(_baselines, "write_whole", lambda *given: allowed.pop()(*given))
        _baselines.update(*arguments)
    _baselines.update(*arguments)
    line = f"- `{_baselines.folder_digest(tmp_path / 'hashes')}` (a, b): a reason\n"
    assert (tmp_path / "CHANGELOG.md").read_text().endswith(f"baselines\n\n{line}")


def test_a_stream_that_is_not_its_baseline_fails(made, tmp_path):
    result, path = replace(made[1], cells=made[1].cells[:1]), tmp_path / "a.hashes"
    assert _baselines.expect(result, path).failures[0].verdict == "MISSING"
    hashes = list(result.hashes)
    for kept, stopped, tick in [
        (hashes, False, None),
        ([*hashes[:9], "0" * 16, *hashes[10:]], False, 9),
        (hashes[:100], False, 100),
        ([*hashes, "0" * 16], False, None),
        ([*hashes, "0" * 16], True, 141),
    ]:
        path.write_text("".join(f"{tick} {value}\n" for tick, value in enumerate(kept)))
        compared = _baselines.expect(replace(result, stopped=stopped), path)
        assert (compared.first_diff_tick, compared.ok) == (tick, tick is None)


def test_every_scene_has_a_baseline_which_the_changelog_names():
    folder = ROOT / "baselines" / "hashes"
    kept = {path.stem.rpartition(".")[0] for path in folder.glob("*.hashes")}
    advice = "run: tools/retick detcheck --scenes --update --reason TEXT"
    assert kept == {*scene_modules(), "edges"}, advice
    assert f"`{_baselines.folder_digest(folder)}`" in (ROOT / "CHANGELOG.md").read_text(), advice


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "nothing to check"),
        (["flok"], "did you mean the scene 'flock'"),
        (["none.rtl"], "cannot be read"),
        (["none.rtl", "--seed", "1"], "whose seed cannot change"),
        (["flock", "--matrix", "ful"], "give quick, full or a TOML file"),
        (["flock", "--cell", "gcc*"], "--list names them"),
        (["flock", "--source", "none.c"], "there is no C file"),
        (["flock", "--timeout", "nan"], "is not a time"),
        (["flock", "--reason", "why"], "for --update"),
        (["flock", "--output", os.devnull], "cannot use the folder"),
        (["compare", "a.json"], "nothing to compare"),
        (["compare", "a.json", "b.json"], "cannot read 'a.json'"),
        (["compare", "a.json", "b.json", "--ticks", "0"], "no meaning for compare"),
    ],
)
def test_bad_input_is_refused_with_its_cause(detcheck, arguments, cause):
    code, out, err = detcheck(*arguments)
    assert (code, out) == (2, "") and cause in err


def test_a_terminal_gets_a_live_table(tmp_path):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    command = [Path(sys.executable).with_name("detcheck"), "simtick", "--ticks", "3", *ONE]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=environment) as child:
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError), open(ours, "rb", buffering=0) as terminal:
            while data := terminal.read(4096):
                shown += data
            raise OSError
        assert child.stdout.read().startswith(b"detcheck scenario=simtick result=OK ticks=4\n")
    assert re.search(rb"installed-baseline.*waiting", shown)
    assert re.search(rb"installed-baseline[^\n]*OK", shown)


@pytest.mark.parametrize("options", [{"ticks": -1}, {"jobs": 0}, {"timeout": 0}, {"matrix": [1]}])
def test_check_refuses_bad_arguments(options):
    with pytest.raises(rt.RetickError, match=f"{next(iter(options))} is"):
        check("simtick", **options)
