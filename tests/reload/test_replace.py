import pickle
from pathlib import Path

import msgpack
import pytest

import retick as rt
import retick_checkpoint
from retick_replay import MismatchError, Player, Recorder, recover
from tests.record import files
from tests.record.test_play import play


@rt.component
class Dot:
    x: rt.i32 = 0


@rt.event
class Ping:
    pass


@rt.resource
class Heard:
    early: rt.i32 = 0
    late: rt.i32 = 0


def adding(amount):
    @rt.system
    def move(dot: rt.Mut[Dot]) -> None:
        dot.x += amount

    return move


def hosted(amount):
    @rt.host_system
    def move(dot: rt.Mut[Dot]) -> None:
        dot.x += amount

    return move


def engine_with(*systems, config=None, backend="interp", **options):
    engine = rt.Engine(config, backend=backend, threads=1, **options)
    engine.world.register(Ping, Heard)
    for system in systems:
        engine.world.add_system(system)
    engine.world.spawn(1, Dot)
    return engine


def x_of(engine):
    return engine.world.read(Dot).x[0]


@pytest.mark.parametrize(
    "options", [{}, {"backend": "native"}, {"_separate_memory": True}], ids=str
)
@pytest.mark.parametrize(("old", "new"), [(adding, adding), (hosted, hosted), (hosted, adding)])
def test_the_state_stays_and_each_snapshot_keeps_its_systems(options, old, new):
    engine = engine_with(old(1), **options)
    engine.step(2)
    before, hash = engine.snapshot(), engine.state_hash()
    with engine_with(new(100)) as source:
        engine.replace_program(source)
        assert (engine.state_hash(), engine.program_digest) == (hash, source.program_digest)
    engine.step()
    assert x_of(engine) == 102
    after, twin = engine.snapshot(), engine.clone()
    for snapshot, expected in [(before, 3), (after, 202), (before, 3)]:
        engine.restore(snapshot)
        engine.step()
        assert x_of(engine) == expected
    twin.step()
    assert x_of(twin) == 202


def test_a_device_takes_new_systems_and_a_batch_leaves_it(tmp_path):
    try:
        engine = engine_with(adding(1), backend="opencl")
    except rt.RetickError as error:
        pytest.skip(str(error))
    engine.step()
    before = engine.snapshot()
    engine.replace_program(engine_with(adding(100)))
    engine.restore(before)
    with engine:
        engine.attach(Recorder(tmp_path / "a.rtl"))
        engine.step()
        engine.replace_program(engine_with(adding(100)))
        engine.step()
        assert (x_of(engine), engine.backend) == (102, "opencl")
        batch = rt.Batch(engine, 2)
    batch.step()
    assert batch.read(Dot).x.tolist() == [[202], [202]] and batch[0].backend != "opencl"
    with Player(tmp_path / "a.rtl", backend="opencl") as player:
        assert player.step(2) == 2


def test_systems_that_the_back_end_cannot_build_change_nothing(monkeypatch):
    from retick import native

    def refuse(*_, **__):
        raise native.Unavailable("the compiler has gone")

    engine = engine_with(adding(1), backend="native")
    engine.step()
    monkeypatch.setattr(native, "build", refuse)
    with pytest.raises(rt.RetickError, match="the compiler has gone"):
        engine.replace_program(engine_with(adding(100)))
    engine.step()
    assert x_of(engine) == 2


def test_an_observer_may_replace_between_the_ticks_of_one_step():
    engine, source = engine_with(adding(1)), engine_with(hosted(100))

    class Swap:
        def on_tick(self, engine):
            if engine.tick == 2:
                engine.replace_program(source)

    engine.attach(Swap())
    engine.step(4)
    assert x_of(engine) == 202


def test_a_host_system_may_not_replace():
    source = engine_with(adding(1))

    @rt.host_system
    def meddle() -> None:
        engine.replace_program(source)

    engine = engine_with(meddle)
    with pytest.raises(rt.RetickError, match="from inside system 'meddle'"):
        engine.step()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"x": 0, "y": 0}, "Dot has other fields"),
        ({"z": 0}, "Dot has other fields"),
        ({"x": 5}, "Dot has other defaults"),
    ],
)
def test_a_changed_schema_asks_for_a_restart_and_changes_nothing(fields, words):
    other = type("Dot", (), {"__annotations__": dict.fromkeys(fields, rt.i32), **fields})
    engine, source = engine_with(adding(1)), rt.Engine(backend="interp", threads=1)
    source.world.register(Ping, Heard, rt.component(other))
    with pytest.raises(rt.RetickError, match=f"{words}.*restart"):
        engine.replace_program(source)
    engine.step()
    assert x_of(engine) == 1


def test_other_types_and_settings_are_named():
    engine, bare = engine_with(), rt.Engine(threads=1)
    with pytest.raises(rt.RetickError, match="Ping is gone"):
        engine.replace_program(bare)
    with pytest.raises(rt.RetickError, match="Ping is new"):
        bare.replace_program(engine)
    with pytest.raises(rt.RetickError, match="tick_rate_hz has changed"):
        engine.replace_program(engine_with(config=rt.Config(tick_rate_hz=30)))


@rt.system
def early(heard: rt.Mut[Heard], pings: rt.Events[Ping]) -> None:
    for _ in pings:
        heard.early += 1


@rt.system
def late(heard: rt.Mut[Heard], pings: rt.Events[Ping]) -> None:
    for _ in pings:
        heard.late += 1


@rt.system
def send(emit: rt.Emit[Ping], tick: rt.Tick) -> None:
    if tick.index == 0:
        emit.all(Ping())


@rt.host_system
def idle() -> None:
    pass


@rt.host_system
def rest() -> None:
    pass


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ((early, send, late), (idle, rest, early, send, late)),
        ((idle, rest, early, send, late), (early, send, late)),
        ((early, send, late), (early, late)),
        ((send, early, late), (early, late)),
    ],
)
def test_each_reader_sees_a_pending_event_once(old, new):
    engine = engine_with(*old)
    engine.step()
    engine.replace_program(engine_with(*new))
    engine.step(2)
    assert engine.world.resource(Heard) == Heard(early=1, late=1)


@pytest.fixture
def recorded(tmp_path):
    """A log of 12 ticks whose program is replaced after 3, 7 and 12, and the x after each tick."""
    path, xs = tmp_path / "swaps.rtl", [0]
    swaps = {3: [hosted(10)], 7: [idle, adding(100)], 12: [adding(5)]}
    with engine_with(adding(1)) as engine:
        engine.attach(Recorder(path, keyframe_ticks=2))
        for tick in range(1, 13):
            engine.step()
            xs.append(x_of(engine))
            if tick in swaps:
                engine.replace_program(engine_with(*swaps[tick]))
    assert xs[-1] == 3 + 4 * 10 + 5 * 100
    return path, xs


@pytest.mark.parametrize("backend", ["interp", "native"])
def test_a_log_verifies_and_seeks_across_replacements(recorded, backend):
    path, xs = recorded
    with Player(path, backend=backend) as player:
        assert player.step(99) == 12
        for tick in [0, 12, 3, 4, 9, 2, 7, 8, 5, 1, 11]:
            player.seek(tick)
            assert x_of(player.engine) == xs[tick]
        with retick_checkpoint.loads(retick_checkpoint.dumps(player.engine)) as saved:
            assert saved.program_digest == engine_with(idle, adding(100)).program_digest


def test_a_keyframe_with_its_program_follows_the_next_tick(tmp_path):
    with engine_with(adding(1)) as engine:
        engine.attach(Recorder(tmp_path / "a.rtl"))
        engine.step()
        engine.replace_program(engine_with(adding(2)))
        engine.step(2)
    with (tmp_path / "a.rtl").open("rb") as file:
        kinds = [kind for kind, _, _ in msgpack.Unpacker(file)]
    assert kinds == [0, 1, 2, 3, 4, 7, 11, 7, 2, 3, 4, 7, 9, 10]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda program: program.update(digest=1), "does not match its digests"),
        (lambda program: program["types"].pop(0), "other types than the first program"),
        (lambda program: program["systems"][-1].update(plan=b"RTKP"), "plan of system 'move'"),
        (lambda program: program["systems"][0].update(after=["idle"]), "cycle"),
    ],
)
def test_a_bad_replacement_is_refused_and_the_player_can_go_back(recorded, spoil, words):
    path, xs = recorded
    records = files.read(path.read_bytes())
    spoil(files.bodies(records, 11)[1])
    path.write_bytes(files.write(records))
    with Player(path, backend="interp") as player:
        with pytest.raises(rt.RetickError, match=f"replacement record.*{words}"):
            player.step(12)
        player.seek(1)
        assert x_of(player.engine) == xs[1]


def test_a_kept_log_with_replacements_still_plays():
    with Player(Path(__file__).with_name("swaps.rtl"), backend="interp", verify=False) as player:
        assert player.step(12) == 12
        player.seek(5)
        assert x_of(player.engine) == 23


def test_rtk_play_plays_it(recorded):
    result = play(recorded[0])
    assert (result.returncode, len(result.stdout.splitlines())) == (0, 13)


def test_a_log_cut_at_any_record_recovers(recorded, tmp_path):
    path, xs = recorded
    data, cut, reached = path.read_bytes(), tmp_path / "cut.partial", set()
    with path.open("rb") as file:
        records = msgpack.Unpacker(file)
        ends = [records.tell() for _ in records]
    for end in ends[4:]:
        cut.write_bytes(data[: end + 3])
        recover(cut, tmp_path / "whole.rtl")
        with Player(tmp_path / "whole.rtl", backend="interp", threads=1) as player:
            player.seek(player.last_tick)
            assert x_of(player.engine) == xs[player.tick]
            player.seek(0)
            reached.add(player.step(99))
    assert reached == set(range(13))


def test_a_driven_engine_follows_the_log_only_if_it_has_its_program(recorded):
    path, xs = recorded
    with Player(path, engine=engine_with(adding(1))) as player:
        player.step(12)
        assert x_of(player.engine) == xs[12]
    with Player(path, engine=engine_with(adding(2)), verify=False) as player:
        player.step(12)
        assert x_of(player.engine) == 24
    with Player(path, engine=engine_with(adding(2))) as player, pytest.raises(MismatchError):
        player.step(12)


def test_a_snapshot_pickles_even_after_its_engine_is_gone():
    with engine_with(hosted(7)) as engine:
        engine.step(3)
        snapshot, hash = engine.snapshot(), engine.state_hash()
    copy, other = pickle.loads(pickle.dumps(snapshot)), engine_with(hosted(7))
    other.restore(copy)
    assert (copy.tick, other.state_hash()) == (3, hash)
    with pytest.raises(rt.RetickError, match="the snapshot is of program"):
        engine_with(adding(1)).restore(copy)
