import ctypes

import numpy as np
import pytest

import retick as rt
from retick._views import view
from retick_checkpoint import save
from retick_replay import Recorder, diff
from tests.replay.models import (
    SYSTEMS,
    Ball,
    Bump,
    Marked,
    Score,
    Soil,
    Wind,
    blow,
    count,
    game,
    move,
    play,
    record,
    tally,
)

FIRST = 2**32


@pytest.fixture
def pair(tmp_path):
    return tmp_path / "a.rtl", tmp_path / "b.rtl"


def compare(a, b, **options):
    return diff(a, b, backend="interp", threads=1, **options)


def flipping(bit):
    @rt.system
    def scramble(ball: rt.Mut[Ball], me: rt.Entity, tick: rt.Tick) -> None:
        if tick.index == 136 and rt.u64(me) == FIRST:
            ball.bits ^= rt.u32(bit)

    return (blow, move, scramble, count, tally)


def test_one_flipped_bit_is_traced_to_its_tick_system_entity_and_field(pair):
    record(pair[0], 150, systems=flipping(0))
    record(pair[1], 150, systems=flipping(1))
    with game() as engine:
        play(engine, 137)
        bits = int(engine.world.read(Ball, FIRST).bits[0])
    found = compare(*pair)
    [only] = found.differences
    assert (found.result, found.tick, only.system) == ("divergent", 137, "scramble")
    assert (only.entity, only.type, only.field) == (FIRST, "Ball", "bits")
    assert (only.a, only.b) == (bits, bits ^ 1)
    assert found.notes == ("the code or period of system 'scramble' differs",)


def test_a_host_system_that_acts_differently_is_named(pair):
    for path, step in zip(pair, (0, 1), strict=True):

        @rt.host_system
        def oracle(score: rt.Mut[Score], tick: rt.Tick) -> None:
            score.points += step * (tick.index == 9)  # noqa: B023

        record(path, systems=(*SYSTEMS, oracle))
    found = compare(*pair)
    [only] = found.differences
    assert (found.tick, only.place, only.system) == (10, "resource Score.points", "oracle")


def test_a_command_that_one_side_lacks_is_named(pair):
    record(pair[0])
    record(pair[1], meddle=lambda e: e.tick == 20 and e.world.write(Ball, FIRST, mood=1))
    found = compare(*pair)
    [only] = found.differences
    assert (found.tick, only.field, only.a, only.b, only.system) == (21, "mood", 0, 1, None)
    assert only.command == f"write Ball(mood=1) of entity {FIRST} in B"


@pytest.mark.parametrize(("tick", "note"), [(10, "keyframe at tick 16"), (26, "no later keyframe")])
def test_a_change_that_no_log_holds_is_placed_and_shown_from_a_keyframe(pair, tick, note):
    def flip_in_memory(engine):
        if engine.tick == tick:
            score = view(engine._core, engine._program.types["Score"], 0, 0)
            ctypes.c_uint8.from_address(score.ctypes.data).value ^= 64

    record(pair[0])
    record(pair[1], meddle=flip_in_memory)
    found = compare(*pair)
    assert (found.result, found.tick) == ("divergent", tick + 1)
    assert found.notes[0].startswith(f"B does not play as it was recorded at tick {tick + 1}")
    assert note in found.notes[1]
    assert [(each.a, each.b) for each in found.differences] == [(16, 80)] * (tick < 16)


def test_an_input_that_differs_is_named(pair):
    record(pair[0])
    record(pair[1], meddle=lambda e: e.tick == 20 and e.feed({3: [Wind(force=(0, 8))]}))
    found = compare(*pair)
    assert found.notes == ("only B has the input: feed Wind(force=[0.0, 8.0]) from player 3",)
    systems = {each.field: each.system for each in found.differences if each.type == "Ball"}
    assert systems == {"velocity": "blow", "position": "move"}


def test_equal_runs_are_identical_whatever_their_keyframes_and_back_end(pair):
    record(pair[0], keyframe_ticks=3)
    record(pair[1], backend="native")
    found = compare(*pair)
    assert (found.result, found.tick, found.differences, found.notes) == ("identical", None, (), ())


def test_a_run_that_ends_early_differs_there(pair):
    record(pair[0], 12)
    record(pair[1], 30)
    found = compare(*pair)
    assert (found.result, found.tick, found.ticks_a) == ("length_divergence", 13, (0, 12))


def test_logs_are_compared_over_the_ticks_that_both_hold(pair):
    record(pair[0], 30)
    with game() as engine:
        play(engine, 19)
        engine.attach(Recorder(pair[1]))
        play(engine, 11)
    assert compare(*pair).result == "identical"
    record(pair[0], 10)
    with pytest.raises(rt.RetickError, match=r"ticks 0 to 10 and .* ticks 19 to 30"):
        compare(*pair)


def test_commands_after_the_last_tick_count(pair):
    for path, number in zip(pair, (1, 2), strict=True):
        with game() as engine:
            engine.attach(Recorder(path))
            engine.step(2)
            engine.world.spawn(number)
    found = compare(*pair)
    assert (found.result, found.differences[0].command) == ("divergent", "spawn x 2 in B")


def test_different_seeds_differ_at_the_start(pair):
    record(pair[0])
    record(pair[1], seed=8)
    found = compare(*pair)
    assert (found.tick, found.differences[0].place) == (0, "world seed")


def test_a_checkpoint_is_compared_with_a_log_at_its_tick(log):
    record(log)
    saved = log.with_name("a.rtk")
    with game() as engine:
        play(engine, 21)
        save(engine, saved)
        assert compare(log, saved).result == compare(saved, log).result == "identical"
        engine.world.write(Score, points=-1)
        save(engine, saved)
    found = compare(saved, log)
    assert (found.tick, found.differences[0].a, found.differences[0].b) == (21, -1, 21)


def worn(world):
    wear = np.zeros((4, 3), int)
    wear[3, 1] = 5
    world.write(Soil, wear=wear)


def reordered(world):
    world.add(FIRST, Marked())
    world.remove(FIRST, Marked)


@pytest.mark.parametrize(
    ("change", "place", "a", "b"),
    [
        (lambda w: w.write(Ball, FIRST + 2, position=(4, 9)), "Ball.position", [4, 5], [4, 9]),
        (lambda w: w.add(FIRST + 1, Marked()), f"entity {FIRST + 1} Marked", None, True),
        (lambda w: w.despawn(FIRST + 3), f"entity {FIRST + 3}", True, None),
        (lambda w: w.spawn(1), f"entity {FIRST + 4}", None, True),
        (lambda w: w.despawn(w.spawn(1)), "allocator slots", 4, 5),
        (lambda w: w.write(Score, recent=(0, 0, 6)), "resource Score.recent[2]", 0, 6),
        (worn, "grid Soil[3, 1].wear", 0, 5),
        (lambda w: w._engine.feed([Wind()]), "input Wind.count", 0, 1),
        (lambda w: w._engine.reseed(9), "world seed", 7, 9),
        (reordered, "allocator row_order[0]", FIRST, FIRST + 3),
    ],
)
def test_each_kind_of_state_is_compared(tmp_path, change, place, a, b):
    with game() as engine:
        save(engine, tmp_path / "a.rtk")
        change(engine.world)
        save(engine, tmp_path / "b.rtk")
    first = compare(tmp_path / "a.rtk", tmp_path / "b.rtk").differences[0]
    assert first.place.endswith(place)
    assert (first.a, first.b) == (a, b)


def test_the_order_of_free_ids_is_compared(tmp_path):
    for name, order in ("a", [0, 1]), ("b", [1, 0]):
        with game() as engine:
            engine.world.despawn(engine.world.spawn(2)[order])
            save(engine, tmp_path / name)
    first = compare(tmp_path / "a", tmp_path / "b").differences[0]
    assert (first.place, first.a, first.b) == ("allocator free_id[0]", 2**33 + 5, 2**33 + 4)


def test_pending_events_are_compared(pair):
    def shouting(strength):
        @rt.system
        def shout(bumps: rt.Emit[Bump]) -> None:
            bumps.all(Bump(strength=strength))

        return [count, shout]

    record(pair[0], systems=shouting(1))
    record(pair[1], systems=shouting(2))
    [only] = compare(*pair).differences
    assert (only.place, only.a, only.b, only.system) == ("event Bump[0].strength", 1, 2, "shout")


def test_bits_are_compared_and_the_limit_keeps_the_lowest_slots(tmp_path):
    for name, zero in ("a", 0.0), ("b", -0.0):
        with game(math="fp32_pinned") as engine:
            engine.world.write(Ball, position=(np.nan, 1), velocity=(zero, 1))
            save(engine, tmp_path / name)
    found = compare(tmp_path / "a", tmp_path / "b", limit=2)
    assert found.counts == {"Ball.velocity": 4}
    assert [each.entity for each in found.differences] == [FIRST, FIRST + 1]


def test_other_schemas_and_maths_are_described(tmp_path):
    save(game(), tmp_path / "a")
    save(game(math="fp32_pinned"), tmp_path / "b")
    save(rt.Engine(rt.Config(seed=7), backend="interp"), tmp_path / "c")
    found = compare(tmp_path / "a", tmp_path / "b")
    assert (found.result, found.differences) == ("divergent", ())
    assert found.notes[0] == "math is fpx16_16 in A, and fp32_pinned in B"
    notes = compare(tmp_path / "a", tmp_path / "c").notes
    assert "Soil is 4x3 grid (wear: i32) in A, and absent in B" in notes
    assert "only A has the system 'blow'" in notes
