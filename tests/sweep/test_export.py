import csv
import json
import os
import threading
from pathlib import Path
from typing import Annotated

import numpy as np
import pytest

import retick as rt
import retick_checkpoint
import retick_colony
from retick_cli import main
from retick_replay import Player, Recorder
from retick_runner import export, load, start
from tests.cli.commands import started, wait_until

REASON = "needs the extra: pip install '.[sweep]'"
pq, zarr = (pytest.importorskip(name, reason=REASON) for name in ("pyarrow.parquet", "zarr"))


def record(path, ticks, scene="ecosystem", **parameters):
    with start(scene, parameters=parameters, backend="interp", threads=1) as run:
        run.engine.attach(Recorder(path))
        run.step(ticks)


def rows_at(path, tick):
    table = pq.read_table(path, filters=[("tick", "=", tick)])
    return {name: table[name].to_numpy() for name in table.column_names}


def test_a_log_gives_every_entity_resource_and_site_at_every_tick(monkeypatch):
    monkeypatch.setattr("retick_runner._tables._GROUP_BYTES", 5000)
    monkeypatch.setattr("retick_runner._arrays._CHUNK_FRAMES", 4)
    record("a.rtl", 9, count=60)
    rows = export("a.rtl", "out", backend="interp")
    assert pq.read_metadata("out/Animal.parquet").num_row_groups > 1
    meadow, total = zarr.open_group("out/grids.zarr", mode="r")["Meadow"], 0
    assert meadow["tick"][:].tolist() == list(range(10))
    with Player("a.rtl", backend="interp") as player:
        world, types = player.engine.world, player.engine.world.types
        for tick in range(10):
            player.seek(tick)
            animals, got = world.read(types["Animal"]), rows_at("out/Animal.parquet", tick)
            assert np.array_equal(got["entity"], animals.entity)
            assert np.array_equal(got["position.y"], animals.position[:, 1])
            assert set(rows_at("out/Fox.parquet", tick)["entity"]) == set(
                world.read(types["Fox"]).entity
            )
            assert (
                rows_at("out/Census.parquet", tick)["foxes"]
                == world.resource(types["Census"]).foxes
            )
            assert np.array_equal(meadow["grass"][tick], world.read(types["Meadow"]).grass)
            total += len(animals)
    assert rows["Animal.parquet"] == total
    assert json.loads(Path("out/export.json").read_text())["rows"] == rows


def test_a_colony_gives_cells_lineage_contacts_and_signals():
    with start("quorum", backend="interp", threads=1) as run:
        run.engine.attach(Recorder("a.rtl"))
        while run.model.simulation.cell_count < 12:
            run.step()
        run.save("a.json")
        last = run.engine.tick
    assert main(["export", "a.rtl", "--output", "log", "--from", str(last - 2)]) == 0
    assert main(["export", "a.json", "--output", "saved"]) == 0
    bundle = retick_colony.load_checkpoint_bundle("a.json")
    colony, labels = bundle.simulation, bundle.channel_metadata
    for folder, tick in ("log", last), ("saved", colony.engine.tick):
        cells = rows_at(f"{folder}/cells.parquet", tick)
        assert cells["id"].tolist() == [cell.id for cell in colony.cells()]
        assert cells[f"species.{labels.species[0]}"].tolist() == [
            c.species[0] for c in colony.cells()
        ]
        assert set(cells["time"]) == {colony.time}
        lineage = pq.read_table(f"{folder}/lineage.parquet").to_pylist()
        assert lineage and all(
            colony.lineage_parent(row["id"]) == row["parent_id"] for row in lineage
        )
        contacts = rows_at(f"{folder}/contacts.parquet", tick)
        expected = [(c.first_id, c.second_id) for c in colony.find_cell_contacts().contacts]
        assert list(zip(contacts["first_id"], contacts["second_id"], strict=True)) == expected != []
        signals = zarr.open_group(f"{folder}/grids.zarr", mode="r")["signals"]
        assert signals["levels"][-1].ravel().tolist() == colony.signal_levels
        assert signals.attrs["signals"] == list(labels.signals)
    assert "Cell.parquet" not in os.listdir("log")


@rt.component(name="../=Odd")
class Odd:
    tick: rt.i32
    path: Annotated[rt.Array[rt.vec2], 2]


def test_checkpoints_as_csv_keep_names_from_steering_a_spreadsheet_or_a_path():
    with rt.Engine(backend="interp") as engine:
        engine.world.spawn(1, rt.columns(Odd, tick=-5, path=[(1, 2), (3, 4)]))
        for name in "=1+1.rtk", "b.rtk":
            retick_checkpoint.save(engine, name)
    assert main(["export", "=1+1.rtk", "b.rtk", "--output", "out", "--csv"]) == 0
    assert sorted(os.listdir("out")) == ["____Odd.csv", "export.json"]
    with open("out/____Odd.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["file"] for row in rows] == ["'=1+1.rtk", "b.rtk"]
    assert [rows[0][key] for key in ("tick_", "tick", "path.y[1]")] == ["0", "-5", "4"]


@pytest.mark.parametrize("text", ["=A1", "+1", "-1", "@x", "\t=1", " =1", "\uff1d1"])
def test_every_start_of_a_formula_is_quoted(text):
    from retick_runner._tables import inert

    assert inert(text) == f"'{text}"


def test_nothing_is_lost_to_an_export_that_is_refused_or_fails(capsys):
    record("a.rtl", 3, "life", width=4)
    with load("life", parameters={"width": 5}, backend="interp") as engine:
        retick_checkpoint.save(engine, "wider.rtk")
    export("a.rtl", "out", every=2)
    index = Path("out/export.json").read_text()
    for arguments, cause in (
        ("a.rtl --output out", "exists"),
        ("a.rtl --output . --overwrite", "no export wrote"),
        ("a.rtl --output out --overwrite --to 9", "ticks 0 to 3"),
        ("a.rtl wider.rtk --output out --overwrite", "other fields in wider.rtk"),
        ("a.rtl absent.rtk --output out --overwrite", "absent.rtk"),
    ):
        assert main(["export", *arguments.split(), "--backend", "interp"]) == 2
        assert cause in capsys.readouterr().err
    assert sorted(os.listdir()) == ["a.rtl", "out", "wider.rtk"]
    assert Path("out/export.json").read_text() == index
    assert export("a.rtl", "out", overwrite=True)["Census.parquet"] == 4


def test_an_export_that_is_terminated_leaves_nothing():
    record("a.rtl", 20_000, "life", width=4)
    with started("export", "a.rtl", "--output", "out", "--backend", "interp") as process:
        wait_until(lambda: list(Path().glob(".out.*/new/grids.zarr")))
        process.terminate()
        assert "interrupted" in process.communicate(timeout=60)[1]
    assert os.listdir() == ["a.rtl"]


def test_no_other_thread_makes_folders_that_could_outlive_the_clearing_up(monkeypatch):
    record("a.rtl", 3, "life", width=4)
    threads, mkdir = set(), os.mkdir

    def watched(*arguments):
        threads.add(threading.current_thread())
        mkdir(*arguments)

    monkeypatch.setattr(os, "mkdir", watched)
    export("a.rtl", "out", backend="interp")
    assert threads == {threading.current_thread()}


def test_files_of_one_name_are_told_apart_by_their_folders():
    for folder in "a", "b":
        os.mkdir(folder)
        record(f"{folder}/run.rtl", 1, "life", width=4)
    export(["a/run.rtl", Path("b/run.rtl")], "out", start=1, backend="interp")
    assert pq.read_table("out/Census.parquet")["file"].to_pylist() == ["a/run.rtl", "b/run.rtl"]
