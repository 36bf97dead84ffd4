"""The viewer's command and its server, with a page played by the test."""

import http.client
import os
import re
import time
from importlib import resources
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from websockets.exceptions import InvalidStatus

import retick_checkpoint
from retick_cli import main
from retick_replay import Player, Recorder
from retick_runner import load
from retick_scenes.flock import Boid
from tests.viewer.serving import Page, page_of, socket_of, viewer

FLOCK = ("flock", "--parameter", "count=50")


def flock(count=50):
    return load("flock", parameters={"count": count}, backend="interp", threads=1)


def record(path, ticks, nudge_at=None):
    with flock() as engine:
        engine.attach(Recorder(path))
        for tick in range(ticks):
            if tick == nudge_at:
                engine.world.write(Boid, engine.world.read(Boid).entity[7], heading=(0, 1))
            engine.step()


def hash_after(ticks, count=50):
    with flock(count) as engine:
        engine.step(ticks)
        return engine.state_hash()


@pytest.fixture(scope="module")
def url():
    with viewer(*FLOCK) as address:
        yield address


def status_of(url, path=None, **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=30)
    connection.request("GET", path or parts.path, headers=headers)
    return connection.getresponse().status


@pytest.mark.skipif(not os.path.exists("/proc/net/tcp"), reason="needs Linux's /proc")
def test_it_listens_on_the_loopback_address_alone(url):
    tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
    listening = re.findall(rf"(\w+):{urlsplit(url).port:04X} \w+:0000 0A", "".join(tables))
    assert listening == ["0100007F"]


def test_a_foreign_host_or_origin_is_refused(url):
    port = urlsplit(url).port
    assert status_of(url) == status_of(url, Host=f"localhost:{port}") == 200
    for host in f"example.invalid:{port}", "127.0.0.1", f"127.0.0.1.example.invalid:{port}":
        assert status_of(url, Host=host) == 403
    for origin in "http://example.invalid", "null", f"http://127.0.0.1:{port + 1}":
        assert status_of(url, Origin=origin) == 403
        with pytest.raises(InvalidStatus, match="403"), socket_of(url, origin=origin):
            pass
    with socket_of(url, origin=f"http://127.0.0.1:{port}") as socket:
        assert Page(socket).frame()["tick"] == "0"


def test_only_the_printed_address_serves_and_only_the_page(url):
    root = urlsplit(url).path
    assert [status_of(url, path) for path in ("/", "/frames", "/index.html")] == [403] * 3
    assert [status_of(url, root + name) for name in ("../_server.py", "absent")] == [404] * 2
    assert status_of(url, root + "?id=1") == 200


def test_no_request_opens_a_tunnel_or_writes_a_file(tmp_path):
    """A hook in the viewer's process would see any connection that it made, or program it ran."""
    Path("watched.py").write_text(
        "import os, sys\n"
        "from retick_scenes.flock import build\n"
        "OUTWARD = ('socket.connect', 'socket.getaddrinfo', 'subprocess.Popen', 'os.fork')\n"
        "sys.addaudithook(lambda event, _: event in OUTWARD and os._exit(9))\n"
    )
    with page_of("watched.py") as page:
        for text in '{"type": "ShareUrlRequest"}', '{"do": "share"}', "[", "[" * 3000, b"\xff":
            page.socket.send(text)
        for action in "speed", "seek", "pick", "colour", "grid", "axis", "layer":
            for value in None, -1, "x", [], {}, "9" * 30:
                page.ask(action, value)
        page.ask("save", "chosen-by-the-page.rtk")
        assert not page.frame(lambda head: "--output" in head["message"])["canSave"]
    assert os.listdir(tmp_path) == ["watched.py"]


def test_the_page_names_no_other_place_and_builds_no_markup():
    for file in (resources.files("retick_viewer") / "page").iterdir():
        assert not re.search(r"https?://|innerHTML|outerHTML|insertAdjacent", file.read_text())


def test_a_live_run_is_the_batch_run_whatever_the_page_does():
    with page_of(*FLOCK, "--output", "saved.rtk") as page:
        page.ask("step")
        page.ask("step")
        head = page.frame(lambda head: head["tick"] == "2")
        ids, geometry, _ = page.bodies(head["panes"][0])
        with flock() as engine:
            engine.step(2)
            boids = engine.world.read(Boid)
        assert np.array_equal(ids[:, 0], boids.entity)
        assert np.allclose(geometry[:, :2], boids.position)
        page.ask("reset")
        page.frame(lambda head: head["tick"] == "0")
        page.ask("speed", 0)
        page.ask("play")
        page.ask("colour", "Boid.heading.x")
        page.frame(lambda head: int(head["tick"]) > 100)
        page.ask("pause")
        page.ask("save")
        head = page.frame(lambda head: "saved" in head["message"])
    assert [plot["name"] for plot in head["plots"]] == ["tick time (ms)", "entities"]
    assert retick_checkpoint.describe("saved.rtk").hash == hash_after(int(head["tick"]))
    with page_of("saved.rtk") as page:
        page.ask("step")
        page.frame(lambda after: int(after["tick"]) == int(head["tick"]) + 1)


def test_playing_is_never_faster_than_the_chosen_speed():
    with page_of(*FLOCK) as page:
        page.frame()
        began = time.monotonic()
        page.ask("speed", 0.25)
        page.ask("play")
        ticks = int(page.frame(lambda head: int(head["tick"]) >= 5)["tick"])
        assert ticks - 1 <= (time.monotonic() - began) * 15


def test_a_stalled_page_holds_nothing_up():
    arguments = ("particles", "--parameter", "count=100000")
    with (
        viewer(*arguments) as url,
        socket_of(url, max_queue=1) as stalled,
        socket_of(url) as socket,
    ):
        page, seen = Page(socket), []
        page.ask("speed", 0)
        page.ask("play")
        # These frames are far more than the sockets between the two can hold.
        for _ in range(8):
            stalled.send("next")
            seen.append(int(page.frame(lambda head: head["playing"])["tick"]))
    assert seen[-1] - seen[0] > len(seen)


def test_a_log_is_scrubbed_and_ends():
    record("a.rtl", 40)
    with page_of("a.rtl", "--output", "then.rtk") as page, Player("a.rtl") as player:
        assert page.frame()["span"] == ["0", "40"]
        for tick in 30, 12:
            page.ask("seek", str(tick))
            head = page.frame(lambda head, tick=tick: head["tick"] == str(tick))
            player.seek(tick)
            positions = player.engine.world.read(Boid).position
            assert np.allclose(page.bodies(head["panes"][0])[1][:, :2], positions)
        page.ask("save")
        page.ask("play")
        assert page.frame(lambda head: "ends" in head["message"])["tick"] == "40"
    assert retick_checkpoint.describe("then.rtk").hash == hash_after(12)


def test_two_logs_open_at_their_first_difference_with_it_marked():
    record("a.rtl", 30)
    record("b.rtl", 30, nudge_at=20)
    with flock() as engine:
        nudged = engine.world.read(Boid).entity[7]
    with page_of("a.rtl", "b.rtl") as page:
        head = page.frame()
        assert head["tick"] == "21" and "first differ at tick 21" in head["message"]
        for pane in head["panes"]:
            ids, _, colours = page.bodies(pane)
            marked = ids[colours[:, 3] == 1]
            assert nudged in marked and len(marked) < 25
        page.ask("seek", "20")
        head = page.frame(lambda head: head["tick"] == "20")
        assert not page.bodies(head["panes"][0])[2][:, 3].any()


FAILING = """
import retick as rt

@rt.host_system
def stumble(tick: rt.Tick) -> None:
    assert tick.index < 3, "too far"

def build(context):
    engine = context.engine()
    engine.world.add_system(stumble)
    return engine
"""


def test_a_failed_tick_is_shown_and_reset_starts_again():
    Path("model.py").write_text(FAILING)
    with page_of("model.py", "--play", "--output", "start.rtk") as page:
        assert not page.frame(lambda head: "too far" in head["message"])["playing"]
        page.ask("reset")
        page.ask("save")
        assert page.frame(lambda head: "saved" in head["message"])["tick"] == "0"
    with page_of("start.rtk") as page:
        head = page.frame()
        assert not head["canRun"] and "--model" in head["message"]


OBSERVED = """
class Stumbler:
    def on_tick(self, engine):
        assert engine.tick < 3, "too far"

    def on_finish(self, engine):
        assert engine.tick == 0, "too late"

def build(context):
    engine = context.engine()
    engine.attach(Stumbler())
    return engine
"""


def test_an_observer_that_raises_does_not_end_the_viewer():
    Path("model.py").write_text(OBSERVED)
    with page_of("model.py", "--play") as page:
        assert "model.py:4" in page.frame(lambda head: "too far" in head["message"])["message"]
        page.ask("reset")
        assert page.frame(lambda head: "too late" in head["message"])["tick"] == "0"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("flok", "flock"),
        ("absent.rtl", "absent.rtl"),
        ("flock --colour Boid.headin", "did you mean 'Boid.heading'?"),
        ("flock --output a.rtl", "end it in .rtk"),
        ("flock --output a.rtk", "--overwrite"),
        ("a.rtl --seed 3", "leave --seed out"),
        ("a.rtl a.rtk", "only logs"),
    ],
)
def test_bad_input_is_refused(arguments, cause, capsys):
    record("a.rtl", 1)
    with flock() as engine:
        retick_checkpoint.save(engine, "a.rtk")
    assert main(["view", *arguments.split(), "--backend", "interp"]) == 2
    assert cause in capsys.readouterr().err


def test_a_taken_port_is_refused(url, capsys):
    assert main(["view", *FLOCK, "--backend", "interp", "--port", str(urlsplit(url).port)]) == 2
    assert "cannot listen" in capsys.readouterr().err
