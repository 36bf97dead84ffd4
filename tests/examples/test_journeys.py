"""Two models that are no scene: their results, and their way through the tools."""

import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import retick as rt
from examples import epidemic, platformer
from examples.epidemic import Census, Person, Stage
from examples.platformer import GRAVITY, HEIGHT, JUMP_SPEED, Kind, Pad, Platform, Runner
from retick_cli import main
from retick_detcheck import Cell, check
from retick_runner import load
from tests.embedding.toolchain import build, needs, output

DT = 1 / 64
PLAIN = {"backend": "interp", "threads": 1}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def path_of(start, platform, pads, ticks, math="fpx16_16"):
    """Where a runner is after each tick, given the pad of some ticks."""
    context = rt.Context(platformer.config.merge(math=math), **PLAIN)
    with platformer.empty_level(context, 100) as engine:
        engine.world.spawn(1, platform)
        engine.world.spawn(1, Runner(position=start, player=1))
        path = []
        for tick in range(ticks):
            # Player 0 has no runner, and must move none.
            engine.step(inputs={0: [Pad(run=-1, jump=True)], 1: pads.get(tick, [])})
            path.append(engine.world.read(Runner).position[0])
    return np.array(path)


def parabola(speed, ticks):
    n = np.arange(1, ticks + 1)
    return speed * DT * n - GRAVITY * DT * DT * n * (n + 1) / 2


@pytest.mark.parametrize("math", ["fpx16_16", "fp32_pinned"])
def test_a_jump_passes_up_through_a_one_way_platform_lands_on_it_and_drops_off(math):
    pads = {0: [Pad(jump=True)], 10: [Pad(jump=True)], 70: [Pad(drop=True)]}
    heights = path_of((5, 0), Platform(position=(5, 3)), pads, 110, math)[:, 1]
    flight = parabola(JUMP_SPEED, 70)
    flight[flight.argmax() :] = flight[flight.argmax() :].clip(3)
    assert heights.tolist() == [*flight, *(3 - 0.125 + parabola(0, 40)).clip(0)]


def test_a_solid_platform_stops_a_head_and_lets_nobody_drop():
    solid = Platform(position=(5, 3), kind=Kind.SOLID)
    heights = path_of((5, 0), solid, {0: [Pad(jump=True)]}, 60)[:, 1]
    assert (heights.max(), heights[-1]) == (3 - HEIGHT, 0)
    assert set(path_of((5, 3), solid, {5: [Pad(drop=True)]}, 20)[:, 1]) == {3}


def test_a_runner_rides_a_platform_there_and_back_until_it_runs_off_the_end():
    lift = Platform(position=(5, 3), velocity=(2, -1), turn_ticks=32)
    path = path_of((5, 3), lift, {96: [Pad(run=1)]}, 200)
    travel = 32 - abs(np.arange(1, 97) % 64 - 32)
    # It lands in the first ticks, and keeps that place on the platform.
    offsets = path[:96] - (np.array([5, 3]) + np.outer(travel, (2, -1)) * DT)
    assert np.ptp(offsets[4:], axis=0).tolist() == [0, 0] and offsets[-1, 1] == 0
    assert path[-1, 1] == 0 and path[-1, 0] - path[-2, 0] == platformer.RUN_SPEED * DT


def outbreak(count, edges, cases, **parameters):
    context = rt.Context(rt.Config(), parameters=parameters, **PLAIN)
    return epidemic.outbreak(context, np.zeros((count, 2)), edges, cases)


def test_a_certain_infection_spreads_as_a_breadth_first_search():
    edges = np.random.default_rng(1).integers(300, size=(400, 2)).tolist()
    distances, front = {}, {0, 1}
    while front:
        distances |= dict.fromkeys(front, len(set(distances.values())))
        front = {b for pair in edges for a, b in (pair, pair[::-1]) if a in front} - set(distances)
    assert 100 < len(distances) < 300

    def stage(person, day):
        since = day - 3 * distances.get(person, math.inf)  # a day to pass it on, and two exposed
        return (since >= -2) + (since >= 0) + (since >= 4)

    with outbreak(300, edges, [0, 1], chance=1, exposed_days=2, infectious_days=4) as engine:
        engine.measure(Census)
        assert engine.step(1000) == 3 * max(distances.values()) + 4
        for row in engine.measurements():
            counts = Counter(stage(person, int(row.tick)) for person in range(300))
            assert row.people.tolist() == [counts[each] for each in Stage]
        people = engine.world.read(Person)
    ids = people.entity.tolist()
    for person in set(distances) - {0, 1}:
        source = ids.index(people.source[person])
        assert distances[source] == distances[person] - 1
        assert [source, person] in edges or [person, source] in edges


def test_the_share_of_partners_infected_is_that_of_independent_days():
    pairs, share = 20_000, 1 - (1 - 0.125) ** 6
    edges = np.arange(2 * pairs).reshape(pairs, 2)
    with outbreak(2 * pairs, edges, edges[:, 0]) as engine:
        engine.step(100)
        infected = engine.world.resource(Census).people[Stage.RECOVERED] - pairs
    assert abs(infected - pairs * share) < 4 * math.sqrt(pairs * share * (1 - share))


SMALL = {platformer: {"towers": 2, "bots": 8}, epidemic: {"side": 12, "chance": 0.25}}
both = pytest.mark.parametrize("model", SMALL, ids=["platformer", "epidemic"])


def retick(command, model, *arguments):
    settings = [f"--parameter={name}={value}" for name, value in SMALL[model].items()]
    return main([command, model.__file__, *settings, *arguments])


@both
def test_it_is_recorded_checked_measured_and_drawn(model, monkeypatch):
    interp = ("--backend=interp", "--threads=1")
    assert retick("run", model, *interp, "--ticks=30", "--replay=a.rtl", "--hashes=a.txt") == 0
    assert main(["replay", "a.rtl", *interp, f"--model={model.__file__}", "--expect=a.txt"]) == 0
    assert check("a.rtl", matrix=[Cell(stress="rollback", threads=3)]).ok

    assert main(["render", "a.rtl", "--output=a.png", "--width=300"]) == 0
    pixels = np.asarray(Image.open("a.png").convert("HSV"))
    assert (pixels[..., 1] > 128).mean() > 0.02

    monkeypatch.setenv("PATH", "")  # Counting instructions under valgrind takes seconds.
    bench = ("--counts-only", "--warmup=2", "--ticks=8", "--baseline=b.json")
    assert retick("bench", model, *bench, "--update") == 0
    assert retick("bench", model, *bench) == 0
    assert main(["bench", model.__file__, *bench]) == 3  # At full size it costs more.


HOST = """
#include <inttypes.h>
#include <stdio.h>

#include "model.h"

int main(void)
{
    rtk_load_def file = rtk_load_def_default();
    file.path = "model.rtk";
    rtk_engine *engine;
    if (rtk_checkpoint_load(&file, &engine, NULL, NULL, 0) || model_bind(engine)) {
        return 1;
    }
    const rtk_step_def step = rtk_step_def_default();
    for (int tick = 0; tick < 40; tick++) {
        uint64_t hash;
        if (FEED || rtk_engine_step(engine, &step, NULL) || rtk_engine_hash(engine, &hash)) {
            return 1;
        }
        printf("%" PRIu64 "\\n", hash);
    }
    rtk_engine_destroy(engine);
}
"""
FEED = "model_Pad_feed(engine, 0, &(model_Pad){.run = tick / 9 % 3 - 1, .jump = tick == 5})"


@needs("cc")
@both
def test_a_c_host_gives_pythons_hashes(model):
    assert retick("build", model, "--output=model.rtk", "--emit-c=.") == 0
    Path("host.c").write_text(HOST.replace("FEED", FEED if model is platformer else "false"))
    printed = output(build("./host", "host.c", "model.c"))
    with load(model.build, parameters=SMALL[model], **PLAIN) as engine:
        expected = []
        for tick in range(40):
            pad = Pad(run=tick // 9 % 3 - 1, jump=tick == 5)
            engine.step(inputs=[pad] * (model is platformer))
            expected.append(engine.state_hash())
    assert list(map(int, printed.split())) == expected
    assert len(set(expected)) == 40
