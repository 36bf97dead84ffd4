"""The files that earlier releases wrote. Never write them again to make a test pass."""

import json
from pathlib import Path

import numpy as np
import pytest

import retick as rt
from retick._ffi import lib
from retick_checkpoint import describe, load
from retick_replay import Player
from tests.replay.models import play

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
LOGS = sorted(FIXTURES.glob("v*/*.rtl"))
VERSIONS = {
    "format": lib.RTK_FORMAT_VERSION,
    "program": lib.RTK_PROGRAM_VERSION,
    "arithmetic": lib.RTK_ARITHMETIC_VERSION,
    "hash": lib.RTK_HASH_VERSION,
}


def each_of(logs):
    return pytest.mark.parametrize("log", logs, ids=lambda log: f"{log.parent.name}/{log.stem}")


def hashes_of(log):
    lines = log.with_suffix(".hashes").read_text().splitlines()
    return {int(tick): int(hash, 16) for tick, hash in map(str.split, lines)}


def changed_results(log):
    return [
        part for part in ("arithmetic", "hash") if describe(log).versions[part] != VERSIONS[part]
    ]


def test_the_present_versions_have_fixtures():
    assert VERSIONS in [describe(log).versions for log in LOGS]


@each_of(LOGS)
@pytest.mark.parametrize("backend", ["interp", "native"])
def test_a_kept_log_verifies_or_is_refused_with_what_changed(log, backend):
    if changed := changed_results(log):
        with pytest.raises(rt.RetickError, match=f"{changed[0]} version"):
            Player(log)
        return
    hashes = hashes_of(log)
    with Player(log, backend=backend) as player:
        assert {0: player.engine.state_hash(), **dict(player.hashes())} == hashes
        tick = max(hashes) * 2 // 3
        player.seek(tick)
        assert player.engine.state_hash() == hashes[tick]


@each_of([log for log in LOGS if log.with_suffix(".rtk").exists()])
def test_a_kept_checkpoint_holds_its_values_and_runs_on(log):
    expected, path = json.loads(log.with_suffix(".json").read_text()), log.with_suffix(".rtk")
    with load(path, backend="interp") as engine:
        world = engine.world
        assert (engine.tick, engine.config.math) == (expected["tick"], expected["math"])
        for name, fields in expected["values"].items():
            found = (world.resource if name == "Score" else world.read)(world.types[name])
            assert {
                field: np.asarray(each).tolist() for field, each in vars(found).items()
            } == fields
        assert engine.clone().world.spawn(3).tolist() == expected["next_ids"]
        if not changed_results(log):
            ticks = 0 if describe(path).host_systems else 17
            assert play(engine, ticks).items() <= hashes_of(log).items()
