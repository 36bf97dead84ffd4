"""Play `arena` in a window: click to send the blue army, and a bot commands the red one.

The world ticks at its own fixed rate, and is drawn at the display's, between its last two ticks.
Saving the model's file changes the rules while you play. It needs `pip install pygame-ce`.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pygame

import retick as rt
import retick_replay
import retick_runner
from retick_scenes.arena import NOBODY, Base, Body, Match, Order, Rules, Soldier, Tile

WIDTH, BAR = 1152, 36  # pixels
FLOOR, WALL, TEXT = (24, 27, 34), (72, 79, 94), (226, 230, 238)
TEAMS = (86, 180, 233), (230, 97, 70)


class View:
    """Draws a world, and turns pixels into tiles."""

    def __init__(self, engine: rt.Engine) -> None:
        walls = engine.world.read(Tile).wall
        self.scale = max(1, WIDTH // len(walls))
        tiles = pygame.surfarray.make_surface(np.where(walls[..., np.newaxis], WALL, FLOOR))
        self.ground = pygame.transform.scale_by(tiles, self.scale)
        self.size = self.ground.get_width(), self.ground.get_height() + BAR
        self.font = pygame.Font(None, 26)
        engine.present(Body, "position")

    def order_at(self, pixel: tuple[int, int]) -> Order:
        return Order(x=pixel[0] // self.scale, y=pixel[1] // self.scale)

    def draw(self, screen: pygame.Surface, engine: rt.Engine) -> None:
        world, scale = engine.world, self.scale
        screen.fill(FLOOR)
        screen.blit(self.ground)
        match = world.resource(Match)
        pygame.draw.circle(screen, TEAMS[0], (np.asarray(match.goals)[0] + 0.5) * scale, scale, 2)

        soldiers = world.read(Body, world.read(Soldier).entity)
        places = engine.sample(soldiers.entity) * scale
        for place, team in zip(places.tolist(), soldiers.team.tolist(), strict=True):
            pygame.draw.aacircle(screen, TEAMS[team], place, max(1.5, scale / 5))

        for base in world.read(Body, world.read(Base).entity):
            box = pygame.Rect(0, 0, 1.6 * scale, 1.6 * scale)
            box.center = base.position * scale
            pygame.draw.rect(screen, TEAMS[base.team], box, border_radius=4)
            left = max(base.health, 0) / world.resource(Rules).base_health
            pygame.draw.rect(screen, TEXT, (box.x, box.y - 8, box.width * left, 4))

        blue, red = np.bincount(soldiers.team, minlength=2)
        news = {NOBODY: "Click to send your army", 0: "You won", 1: "You lost"}[match.winner]
        line = f"{news}.   Blue {blue}   Red {red}   Tick {engine.tick}   Esc quits"
        screen.blit(self.font.render(line, True, TEXT), (12, self.size[1] - BAR + 9))


def open_window(size: tuple[int, int]) -> tuple[pygame.Surface, int]:
    """The window, and the most frames a second to draw, in case the display does not pace them."""
    pygame.display.set_caption("Retick: arena")
    try:
        screen = pygame.display.set_mode(size, pygame.SCALED | pygame.RESIZABLE, vsync=1)
    except pygame.error:
        screen = pygame.display.set_mode(size)
    rate_hz = pygame.display.get_current_refresh_rate() or 60
    return screen, 2 * rate_hz if pygame.display.is_vsync() else rate_hz


def play(
    engine: rt.Engine, frames: int | None = None, now_ns: Callable[[], int] = time.monotonic_ns
) -> pygame.Surface:
    """Run until the window closes, or for some frames, and return the last picture."""
    view = View(engine)
    (screen, most_hz), clock = open_window(view.size), pygame.Clock()
    while frames != 0:
        orders: list[Any] = []
        for event in pygame.event.get():
            if event.type == pygame.QUIT or getattr(event, "key", None) == pygame.K_ESCAPE:
                return screen
            if event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
                orders.append(view.order_at(event.pos))
        # It runs the ticks that are due, often none; the orders wait for the next one.
        engine.frame(now_ns(), inputs=None if engine.stopped else orders)
        view.draw(screen, engine)
        pygame.display.flip()
        clock.tick(most_hz)
        frames = None if frames is None else frames - 1
    return screen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="arena", help="your copy of the scene")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--replay", metavar="LOG", help="record the match")
    parser.add_argument("--frames", type=int, metavar="N", help="quit after N frames")
    parser.add_argument("--screenshot", metavar="PNG", help="save the last frame")
    arguments = parser.parse_args()
    pygame.display.init()
    pygame.font.init()
    try:
        with retick_runner.load(arguments.model, seed=arguments.seed) as engine:
            engine.attach(retick_runner.Reloader())
            if arguments.replay:
                engine.attach(retick_replay.Recorder(arguments.replay))
            picture = play(engine, arguments.frames)
        if arguments.screenshot:
            pygame.image.save(picture, arguments.screenshot)
    except rt.RetickError as error:
        parser.exit(1, f"{error}\n")
    finally:
        pygame.quit()


if __name__ == "__main__":
    main()
