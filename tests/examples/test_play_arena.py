import itertools
import sys

import numpy as np
import pytest

from retick_replay import Player
from retick_runner import load
from retick_scenes.arena import Match

pygame = pytest.importorskip("pygame", reason="needs `pip install pygame-ce`")
from examples import play_arena  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:no fast renderer")


@pytest.fixture(autouse=True)
def display(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame.display.init()
    pygame.font.init()
    yield
    pygame.quit()


def test_a_click_orders_the_army_and_the_match_replays(tmp_path, monkeypatch):
    click = pygame.Event(pygame.MOUSEBUTTONDOWN, button=1, pos=(10 * 24 + 5, 20 * 24 + 5))
    events = iter([[], [click], *[[]] * 10, [pygame.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE)]])
    monkeypatch.setattr(pygame.event, "get", lambda: next(events))
    log, picture = tmp_path / "match.rtl", tmp_path / "last.png"
    monkeypatch.setattr(sys, "argv", ["", "--replay", str(log), "--screenshot", str(picture)])
    play_arena.main()
    with Player(log, backend="interp") as player:
        assert player.step(10_000) > 0
        match = player.engine.world.resource(Match)
    assert (match.goals[0].tolist(), match.human.tolist()) == ([10, 20], [True, False])
    pixels = pygame.surfarray.array3d(pygame.image.load(picture))
    for colour in play_arena.TEAMS:
        assert (pixels == colour).all(axis=2).sum() > 3000


def test_frames_between_two_ticks_differ(monkeypatch):
    shown = []

    def flip():
        field = pygame.surfarray.array3d(pygame.display.get_surface())[:, : -play_arena.BAR]
        shown.append((engine.tick, engine.alpha, field))

    monkeypatch.setattr(pygame.display, "flip", flip)
    with load("arena", backend="interp", parameters={"count": 40}) as engine:
        engine.step(100)
        times_ns = itertools.count(0, 10**9 // 240 + 1)
        play_arena.play(engine, 12, lambda: next(times_ns))
    ticks, alphas, pictures = zip(*shown[-4:], strict=True)
    assert ticks == (102,) * 4
    assert alphas == pytest.approx([0, 0.25, 0.5, 0.75], abs=1e-3)
    assert not any(np.array_equal(*pair) for pair in itertools.pairwise(pictures))


def test_the_window_stays_up_once_the_match_is_over():
    with load("arena", backend="interp", parameters={"count": 10}) as engine:
        ticks = engine.step(100_000)
        assert engine.stopped
        pygame.event.post(pygame.Event(pygame.MOUSEBUTTONDOWN, button=1, pos=(99, 99)))
        before, times_ns = engine.state_hash(), itertools.count(0, 10**8)
        play_arena.play(engine, 3, lambda: next(times_ns))
        assert (engine.tick, engine.state_hash()) == (ticks, before)
