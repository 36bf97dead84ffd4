"""`inspect` and `diff`."""

import functools
import json
import struct
from pathlib import Path

import pytest

import retick as rt
from retick_checkpoint import save
from tests.cli.models import INTERP
from tests.replay.models import SYSTEMS, Ball, game, nudge, play, record

FIRST = 2**32


@pytest.fixture(autouse=True)
def hashes(in_empty_folder):
    with game() as engine:
        play(engine, 4)
        save(engine, "a.rtk")
    return record("a.rtl")


@pytest.fixture
def inspect(cli):
    return lambda *flags: json.loads(cli("inspect", *flags, *INTERP, "--json").stdout)


def test_inspect_describes_a_log_and_a_checkpoint(cli, inspect, hashes):
    hosted = record("b.rtl", systems=(*SYSTEMS, nudge))
    log, saved = inspect("b.rtl"), inspect("a.rtk")
    assert (log["kind"], log["ticks"], log["last_hash"]) == ("log", 30, f"{hosted[30]:016x}")
    assert log["systems"][-1] == {"name": "nudge", "kind": "host", "every": 1}
    assert (saved["kind"], saved["tick"], saved["hash"]) == ("checkpoint", 4, f"{hashes[4]:016x}")
    assert (saved["types"]["Ball"]["rows"], saved["config"]["seed"]) == (6, 7)
    assert "  grid Soil(wear: i32) rows=4x3\n" in cli("inspect", "a.rtk").stdout


def test_inspect_prints_the_entities_at_a_tick(cli, inspect):
    with game() as engine:
        play(engine, 19)
        balls = engine.world.read(Ball)
    state = inspect("a.rtl", "--tick", 19, "--limit", 0)["state"]
    shown = {each["id"]: each["components"]["Ball"]["position"] for each in state["entities"]}
    assert shown == dict(zip(balls.entity.tolist(), balls.position.tolist(), strict=True))
    assert state["resources"]["Score"] == {"points": 19, "recent": [18, 16, 17]}
    text = cli("inspect", "a.rtl", "--limit", 1).stdout
    assert text.endswith(
        f"entity {FIRST} slot=0 generation=1\n"
        "  Ball position=[0.0, 1.0] velocity=[0.25, 0.5] bits=0 mood=0\n"
        "... and 3 more entities; --limit 0 prints all\n"
    )


def test_inspect_filters_by_type_and_entity(inspect):
    def ids(*flags):
        return [each["id"] for each in inspect("a.rtk", *flags)["state"]["entities"]]

    assert ids("--type", "Marked") == ids("--type", "Marked", "--type", "Ball") == [FIRST + 4]
    assert ids("--entity", FIRST + 2, "--entity", 1) == [FIRST + 1, FIRST + 2]
    soil = inspect("a.rtk", "--type", "Soil", "--limit", 0)["state"]["grids"]["Soil"]
    assert (soil["count"], soil["rows"][5]["site"]) == (12, [1, 1])
    assert sum(row["values"]["wear"] for row in soil["rows"]) == 4 * 4 + 2


def test_a_cut_log_is_described_and_is_an_error_unless_it_is_named_partial(cli, inspect, hashes):
    data = Path("a.rtl").read_bytes()
    for name in "b.rtl.partial", "b.rtl":
        Path(name).write_bytes(data[: data.index(hashes[13].to_bytes(8, "big"))])
    report = inspect("b.rtl.partial", "--tick", 12)
    assert (report["complete"], report["last_tick"]) == (False, 12)
    assert report["state"]["hash"] == f"{hashes[12]:016x}"
    assert cli("inspect", "b.rtl.partial").returncode == 0
    result = cli("inspect", "b.rtl")
    assert (result.returncode, "last_tick: 12" in result.stdout) == (2, True)
    assert "retick recover b.rtl --output b.recovered.rtl" in result.stderr
    assert "first_divergent_tick=13" in cli("diff", "a.rtl", "b.rtl.partial", *INTERP).stdout
    assert cli("diff", "a.rtl", "b.rtl").returncode == 2


def test_text_from_a_file_cannot_steer_the_terminal_and_nan_is_json(cli):
    with game(math="fp32_pinned") as engine:
        engine.world.write(Ball, position=(float("nan"), 0.1))
        save(engine, "b.rtk", provenance={"by\x1b[2J": "x\x9b\nkind: log\u202e"})
    assert "  by\\x1b[2J: x\\x9b\\nkind: log\\u202e\n" in cli("inspect", "b.rtk").stdout
    text = cli("inspect", "b.rtk", "--entities", "--json").stdout
    assert text.isascii()
    assert json.loads(text)["state"]["entities"][0]["components"]["Ball"]["position"] == [
        "nan",
        0.1,
    ]


def laige_log(ticks=(1, 2), *, version=1, reserved=0, payload=b"", size=None, count=None):
    body = b"LGRP" + struct.pack(
        "<HHQIQIQ", version, reserved, 42, 60, 0xDDDD09DA84419311, 0, 0x35D132B01F3208D2
    )
    for tick in ticks:
        body += struct.pack("<QI", tick, size or len(payload)) + payload
    checksum = functools.reduce(
        lambda value, byte: (value ^ byte) * 0x100000001B3 % 2**64, body, 0xCBF29CE484222325
    )
    return body + struct.pack("<QQ", len(ticks) if count is None else count, checksum)


@pytest.mark.parametrize(("ticks", "checksum"), [(2, "4063854209c89545"), (32, "58434d7a16ab6966")])
def test_laiges_logs_are_described_but_not_played(cli, inspect, ticks, checksum):
    Path("laige").write_bytes(laige_log(range(1, ticks + 1)))
    report = inspect("laige")
    assert (report["frames"], report["seed"], report["checksum"]) == (ticks, 42, checksum)
    assert "config_hash: 35d132b01f3208d2\n" in cli("inspect", "laige").stdout
    for command in ("replay",), ("diff", "a.rtl"), ("inspect", "--tick", 1):
        result = cli(*command, "laige")
        assert (result.returncode, "Laige log" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (laige_log()[:55], "cut short"),
        (laige_log()[:-1], "runs into the trailer"),
        (laige_log(version=2), "version 2"),
        (laige_log(reserved=1), "reserved"),
        (laige_log((1, 3)), "is tick 3"),
        (laige_log(size=2**20 + 1), "over the limit"),
        (laige_log(size=13), "runs into the trailer"),
        (laige_log(count=3), "counts 3"),
        (laige_log(payload=b"ab").replace(b"ab", b"ba"), "checksum"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_laige_log_is_refused_with_the_cause(cli, data, message):
    Path("laige").write_bytes(data)
    result = cli("inspect", "laige")
    assert (result.returncode, message in result.stderr) == (2, True)


def test_diff_prints_the_tick_and_both_values(cli):
    record("b.rtl", meddle=lambda e: e.tick == 20 and e.world.write(Ball, FIRST, mood=1))
    result = cli("diff", "a.rtl", "b.rtl", *INTERP)
    command = f"write Ball(mood=1) of entity {FIRST}"
    assert result.returncode == 1
    assert result.stdout.splitlines() == [
        "replay_diff result=divergent",
        *("frames_a=30", "frames_b=30", "first_divergent_tick=21"),
        *("length_divergence=false", "full_state_divergent=true"),
        *("differing_items=1", "reported_items=1"),
        "item slot=0 component=Ball presence=both a=00000000 b=01000000",
        f"  entity {FIRST} Ball.mood: 0 in A, 1 in B; set by {command} in B",
        f"note: only B has the command: {command}",
    ]
    report = json.loads(cli("diff", "a.rtl", "b.rtl", *INTERP, "--json").stdout)
    assert (report["first_divergent_tick"], report["items"][0]["field"]) == (21, "mood")


@pytest.mark.parametrize("a", ["a.rtl", "a.rtk"])
@pytest.mark.parametrize("b", ["a.rtl", "a.rtk"])
def test_diff_takes_any_pairing(cli, a, b):
    result = cli("diff", a, b, *INTERP)
    assert (result.returncode, result.stdout.split()[1]) == (0, "result=identical")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("inspect", "none"), "io_error"),
        (("inspect", "empty"), "malformed_input"),
        (("inspect", "a.rtl", "--tick", 31), "ticks 0 to 30"),
        (("inspect", "a.rtk", "--tick", 0), "only tick 4"),
        (("inspect", "a.rtk", "--type", "ball"), "did you mean 'Ball'"),
        (("inspect", "a.rtk", "--entity", 77), "no entity"),
        (("inspect", "big.rtk", "--memory-limit", "1M"), "limit"),
        (("diff", "a.rtl", "none"), "none"),
        (("diff", "empty", "a.rtl"), "empty"),
        (("diff", "a.rtl"), "required"),
    ],
)
def test_bad_input_is_refused(cli, command, message):
    Path("empty").touch()
    save(rt.Engine(rt.Config(entity_budget=10**6), backend="interp"), "big.rtk")
    result = cli(*command, *INTERP)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
