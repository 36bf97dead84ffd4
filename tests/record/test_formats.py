"""Other libraries read and write both formats as docs/formats.md gives them."""

import re
import struct
import sys
from pathlib import Path

import pytest

import retick as rt
from retick_runner import start
from retick_runner._scenes import scene_modules
from tests.record import files, library, sample

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "formats.md").read_text()


def test_a_checkpoint_is_its_documented_records(checkpoint):
    records = files.read(checkpoint)
    assert [kind for kind, _ in records] == [0, 1, 2, 3, 4]
    header, provenance, program, state, data = (body for _, body in records)
    assert (header, provenance) == (["retick checkpoint", 1], {})
    with sample.build() as engine:
        engine.step(2)
        engine.feed({0: [sample.Push(force=0.1)], 3: [sample.Push(force=0.2)]})
        assert (program["digest"], program["seed"]) == (engine.program_digest, 5)
        assert (state["tick"], state["hash"]) == (2, engine.state_hash())
        assert (state["entities"], state["bytes"]) == (engine.world.count(), len(data))
        columns = files.columns(records)
        for name, table in zip(("Ball", "Ball+Hot"), engine.world.tables(sample.Ball), strict=True):
            assert columns[f"{name}:id"] == table.entity.tobytes()
            assert columns[f"{name}:position1"] == table.position[:, 1].tobytes()
            assert columns[f"{name}:marks"] == table.marks.tobytes()
    assert struct.unpack("<2Q", columns["Push:player"]) == (0, 3)
    assert [system["kind"] for system in program["systems"]] == ["plan"] * 5 + ["callback"]


def test_a_log_is_its_documented_records(log, recording):
    hashes, records = recording[1], files.read(log)
    assert records[0] == [files.HEADER, ["retick log", 1]]
    assert files.bodies(records, files.TICK) == hashes[1:]
    states = {at: body for at, kind, body in files.walk(log) if kind == files.STATE}
    assert [state["hash"] for state in states.values()] == hashes[::4]

    ((root, last_tick, last_hash, keyframes, commands, failed),) = files.bodies(records, files.END)
    assert log[-60:-57] == b"\x93\x0a\xc4"
    assert (last_tick, last_hash, keyframes, failed) == (sample.TICKS, hashes[-1], 3, False)
    assert commands == len(files.bodies(records, files.COMMAND))
    index = next(body for at, _, body in files.walk(log) if at == root)
    assert index == [[state["tick"], at] for at, state in states.items()]

    names = [entry["name"] for entry in files.bodies(records, files.PROGRAM)[0]["types"]]
    push = names.index("Push")
    feed = [6, 1, 1, b"", [push], [[push, 0, struct.pack("<i", 1 << 13)]]]
    assert files.bodies(records, files.COMMAND)[0] == feed
    assert {change[0] for change in files.bodies(records, files.CHANGE)} == {5}


def test_a_colony_is_its_documented_records(tmp_path):
    hashes, checkpoint = sample.record_colony(tmp_path / "a.rtl")
    log = (tmp_path / "a.rtl").read_bytes()
    assert library.play(log) == library.load(checkpoint) == hashes[max(hashes)]
    assert ["colony", "step", [struct.pack("<f", 0.05)]] in files.bodies(
        files.read(log), files.COMMAND
    )
    records = files.read(checkpoint)
    program = files.bodies(records, files.PROGRAM)[0]
    assert list(program)[-3:] == ["types", "modules", "systems"]
    assert program["modules"] == [["colony", 1]]
    columns = files.columns(records)
    assert struct.unpack("<2Q", columns["Lineage:child"]) == (3, 4)
    assert struct.unpack("<2Q", columns["Lineage:parent"]) == (1, 1)


def test_a_replacement_is_its_documented_records(tmp_path):
    last_hash = sample.record_replacement(tmp_path / "a.rtl")
    log = (tmp_path / "a.rtl").read_bytes()
    assert library.play(log) == library.play(log, seek=6) == last_hash
    records = files.read(log)
    [replacement] = files.bodies(records, files.REPLACEMENT)
    first, later = files.bodies(records, files.PROGRAM)
    assert later == replacement
    assert {key for key in first if first[key] != later[key]} == {"digest", "systems"}
    programs = [at for at, kind, _ in files.walk(log) if kind == files.PROGRAM]
    assert files.bodies(records, files.INDEX)[0][1] == [4, programs[1]]


@pytest.mark.parametrize("path", sorted(ROOT.glob("fixtures/*/*.rt[kl]")), ids=lambda p: p.name)
def test_the_documented_script_walks_every_kept_file(path, monkeypatch, capsys):
    [script] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    monkeypatch.setattr(sys, "argv", ["walk.py", str(path)])
    exec(script, {})
    kinds = [int(line.split()[0]) for line in capsys.readouterr().out.splitlines()]
    assert kinds == [kind for kind, _ in files.read(path.read_bytes())]


def test_files_that_another_library_wrote_are_read(checkpoint, log, recording):
    records = files.read(checkpoint)
    data = records.pop()[1]
    records += [[files.DATA, data[:5]], [64, {"later": "optional"}], [files.DATA, data[5:]]]
    assert library.load(files.write(records)) == library.load(checkpoint)

    records = files.read(log)
    records.insert(-3, [127, None])
    assert library.play(files.write(records)) == recording[1][-1]
    assert library.play(files.write(records), seek=9) == recording[1][9]


def test_the_walk_finds_a_flipped_bit(checkpoint):
    with pytest.raises(AssertionError):
        files.read(checkpoint[:-20] + bytes([checkpoint[-20] ^ 1]) + checkpoint[-19:])


def test_the_documented_bytes_are_those_of_a_real_log(tmp_path):
    with rt.Engine(backend="interp") as engine:
        library.start_recording(engine, tmp_path / "a.rtl")
        engine.step(1)
    data = (tmp_path / "a.rtl").read_bytes()
    examples = re.findall(r"^at (\d+): +([0-9a-f ]+)$", PAGE, re.MULTILINE)
    assert len(examples) == 3
    for offset, digits in examples:
        assert data[int(offset) :].startswith(bytes.fromhex(digits))


@pytest.mark.parametrize("scene", sorted(scene_modules()))
def test_each_scene_passes_the_checks_of_a_state(scene):
    with start(scene, backend="interp", threads=1) as run:
        run.step(3)
        engine = run.engine
        data = library.encode(engine)
        assert library.load(data) == engine.state_hash()
    assert all(len(body) < 2**16 for body in files.bodies(files.read(data), files.DATA))
