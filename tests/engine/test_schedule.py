import pytest

import retick as rt
from tests.engine.models import Frozen, Score, decay, engine_with, move, named, refused


def writer(digit, host=False, **options):
    def append(score: rt.Mut[Score]) -> None:
        score.total = score.total * 10 + digit

    return (rt.host_system if host else rt.system)(name=f"s{digit}", **options)(append)


def order(*systems, ticks=1):
    engine = engine_with(*systems)
    engine.step(ticks)
    return str(engine.world.resource(Score).total)


def test_systems_run_in_the_order_added():
    assert order(writer(3), writer(1, host=True), writer(2)) == "312"


def test_the_earliest_system_whose_dependencies_have_run_goes_next():
    second = writer(2, after="s4")
    assert (
        order(writer(1, after=[second, "s3"]), second, writer(3), writer(4), writer(5)) == "34215"
    )


def test_every_counts_from_tick_zero():
    assert order(writer(1), writer(2, every=3), writer(3, True, every=2), ticks=4) == "12311312"


def test_a_missing_dependency_is_refused_and_can_still_be_added(log):
    engine = engine_with(writer(1, after="s2"))
    with pytest.raises(rt.RetickError, match=r"s1.*s2"):
        engine.step()
    [event] = named(log, "system/dep_missing")
    assert (event["system"], event["missing_dep"], event["position"]) == ("s1", "s2", 0)
    engine.world.add_system(writer(2))
    engine.step()
    assert engine.world.resource(Score).total == 21


@pytest.mark.parametrize(
    ("after", "cycle"), [({1: "s1"}, "s1"), ({1: "s2", 2: "s3", 3: "s2"}, "s2,s3")]
)
def test_a_cycle_is_refused_with_its_members(log, after, cycle):
    engine = engine_with(*(writer(digit, after=other) for digit, other in after.items()))
    with pytest.raises(rt.RetickError, match=cycle):
        engine.step()
    assert named(log, "system/dependency_cycle")[0]["cycle"] == cycle


@pytest.mark.parametrize("late", [decay, writer(1, host=True)])
@pytest.mark.parametrize("seal", ["step", "snapshot"])
def test_a_system_added_after_the_seal_is_refused_as_stale(log, seal, late):
    engine = engine_with(move)
    getattr(engine, seal)()
    with refused(engine, "sealed"):
        engine.world.add_system(late)
    assert named(log, "system/schedule_stale")
    assert engine.step() == 1


def test_a_type_first_used_after_the_seal_is_refused_with_the_fix():
    early, late = engine_with(), engine_with()
    early.world.register(Frozen)
    early.step(), late.step()
    assert len(early.world.spawn(1, Frozen)) == 1
    with refused(late, r"call world.register\(Frozen\) before"):
        late.world.spawn(1, Frozen)


def test_a_repeated_name_is_refused_and_registers_none_of_its_types(log):
    engine = engine_with(move)
    with refused(engine, "move"):
        engine.world.add_system(rt.system(name="move")(decay.function))
    assert named(log, "system/duplicate")


def test_a_budget_is_optional_and_no_part_of_the_digest():
    digests = {
        engine_with(writer(1, **options)).program_digest for options in ({}, {"budget_ms": 9})
    }
    assert len(digests) == 1


def test_a_plain_function_is_no_system():
    engine = engine_with()
    with refused(engine, "@rt.system or @rt.host_system"):
        engine.world.add_system(move.function)
