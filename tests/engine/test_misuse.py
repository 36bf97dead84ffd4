"""Mistakes that a new user makes, and what they are told."""

import enum

import pytest

import retick as rt
from retick._arguments import explains_misuse
from retick_replay import Recorder
from retick_runner import load


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda e: rt.Config(tick_rate=3),
            "no option 'tick_rate'; did you mean 'tick_rate_hz'?",
        ),
        (lambda e: rt.Config(zoom=2), "use Config().merge(zoom=...)"),
        (lambda e: rt.Config(60), "write Config(tick_rate_hz=..., "),
        (lambda e: rt.Engine(seed=3), "a setting of its rt.Config(...)"),
        (lambda e: rt.Engine(gpu=True), "write Engine(config, backend=..., threads=..., isa=...)"),
        (lambda e: rt.system(evry=3), "did you mean 'every'?"),
        (lambda e: e.draw(rt.Position2D, color="x"), "did you mean 'colour'?"),
        (lambda e: e.world.add_space(rt.Position2D, "position", 3), "radius=..., wrap=...)"),
        (lambda e: load("flock", params={}), "did you mean 'parameters'?"),
        (lambda e: Recorder("a.rtl", keyframes=3), "did you mean 'keyframe_ticks'?"),
    ],
)
def test_a_call_that_does_not_fit_is_told_the_fix(call, message):
    with rt.Engine(threads=1) as engine, pytest.raises(rt.RetickError) as caught:
        call(engine)
    assert message in str(caught.value)
    assert isinstance(caught.value, TypeError)


def test_a_type_error_from_a_body_is_left_as_it_is():
    with pytest.raises(TypeError) as caught:
        explains_misuse()(lambda value: len(value))(3)
    assert type(caught.value) is TypeError


@pytest.mark.parametrize("scene", ["flock", "growth"])
@pytest.mark.parametrize("setting", [{"backend": "abacus"}, {"isa": "abacus"}])
def test_a_bad_setting_is_not_blamed_on_a_line_of_the_model(scene, setting):
    with pytest.raises(rt.RetickError, match="abacus") as caught:
        load(scene, **setting)
    assert ".py" not in str(caught.value)


class Team(enum.IntEnum):
    RED = 0
    BLUE = 1


@rt.resource
class Turn:
    team: Team = Team.RED


def test_a_script_can_leave_an_enums_members_and_check_that_it_has_not():
    @rt.system
    def advance(turn: rt.Mut[Turn]) -> None:
        rt.check(turn.team in Team, "no such team")
        turn.team = Team(turn.team + 1)

    with rt.Engine(backend="interp", threads=1) as engine:
        engine.world.add_system(advance)
        engine.step()
        assert engine.world.resource(Turn).team is Team.BLUE
        engine.step()
        assert repr(engine.world.resource(Turn).team) == "2"
        with pytest.raises(rt.RetickError, match="no such team"):
            engine.step()
