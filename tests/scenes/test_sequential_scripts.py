"""Game logic that needs an order, or memory of its own, can be a script."""

import numpy as np
import pytest

import retick as rt
from tests.scenes.paths import distances_from

SIDE = 24
TILES = SIDE * SIDE
UNSEEN = 10_000
WAYS = ((1, 0), (0, 1), (-1, 0), (0, -1))

pytestmark = pytest.mark.parametrize("backend", ["interp", "native"])


@rt.resource
class Maze:
    wall: bool
    on_path: bool = False


@rt.resource
class Route:
    start: rt.i32
    goal: rt.i32
    length: rt.i32 = -1


@rt.function
def manhattan(a: rt.i32, b: rt.i32) -> rt.i32:
    return abs(a % SIDE - b % SIDE) + abs(a // SIDE - b // SIDE)


@rt.system
def a_star(maze: rt.Grid[rt.Mut[Maze]], route: rt.Mut[Route]) -> None:
    cost = rt.Array([UNSEEN] * TILES)
    came_from = rt.Array([-1] * TILES)
    frontier = rt.Array([0] * (4 * TILES))
    cost[route.start] = 0
    frontier[0] = route.start
    waiting = 1
    while waiting > 0:
        best, lowest = 0, UNSEEN
        for i in range(waiting):
            estimate = cost[frontier[i]] + manhattan(frontier[i], route.goal)
            if estimate < lowest:
                best, lowest = i, estimate
        tile = frontier[best]
        waiting -= 1
        frontier[best] = frontier[waiting]
        if tile == route.goal:
            route.length = cost[tile]
            while tile >= 0:
                maze[tile % SIDE, tile // SIDE].on_path = True
                tile = came_from[tile]
            return
        for dx, dy in WAYS:
            x, y = tile % SIDE + dx, tile // SIDE + dy
            if not maze.contains(x, y) or maze[x, y].wall:
                continue
            neighbour = y * SIDE + x
            if cost[tile] + 1 < cost[neighbour]:
                cost[neighbour] = cost[tile] + 1
                came_from[neighbour] = tile
                frontier[waiting] = neighbour
                waiting += 1


def test_a_star_finds_a_shortest_path_whenever_there_is_one(backend):
    generator = np.random.default_rng(5)
    detours = dead_ends = 0
    with rt.Engine(backend=backend) as engine:
        world = engine.world
        world.add_grid(Maze, shape=(SIDE, SIDE))
        world.add_system(a_star)
        for _ in range(60):
            walls = generator.random((SIDE, SIDE)) < 0.35
            start, goal = map(tuple, generator.choice(np.argwhere(~walls), 2))
            route = Route(start=start[1] * SIDE + start[0], goal=goal[1] * SIDE + goal[0])
            world.write(Maze, wall=walls, on_path=False)
            world.set_resource(route)
            engine.step()

            shortest, path = distances_from(start, walls)[goal], world.read(Maze).on_path
            assert world.resource(Route).length == shortest
            assert path.sum() == shortest + 1
            assert distances_from(start, walls | ~path)[goal] == shortest
            detours += shortest > manhattan(route.start, route.goal)
            dead_ends += shortest < 0
    assert min(detours, dead_ends) >= 10


@rt.resource
class Treasury:
    gold: rt.i32


@rt.component
class Buyer:
    price: rt.i32
    bought: bool = False


def buy(buyer: rt.Mut[Buyer], treasury: rt.Mut[Treasury]) -> None:
    buyer.bought = treasury.gold >= buyer.price
    if buyer.bought:
        treasury.gold -= buyer.price


PRICES = np.random.default_rng(1).integers(1, 100, 5000)
GOLD = 100_000


def purchases(order, backend, ticks):
    """For each tick, starting with GOLD: who bought, and what was left."""
    with rt.Engine(backend=backend, threads=7) as engine:
        world = engine.world
        world.add_system(rt.system(order=order)(buy))
        world.spawn(len(PRICES), rt.columns(Buyer, price=PRICES))
        for _ in range(ticks):
            world.set_resource(Treasury(gold=GOLD))
            engine.step()
            yield world.read(Buyer).bought, world.resource(Treasury).gold


def test_gold_spent_in_row_order_goes_to_the_first_who_can_afford_it(backend):
    gold, expected = GOLD, []
    for price in PRICES:
        expected.append(gold >= price)
        gold -= price * expected[-1]
    [(bought, left)] = purchases("rows", backend, 1)
    assert (bought.tolist(), left) == (expected, gold)


def test_gold_spent_in_random_order_is_never_overdrawn_and_favours_no_row(backend):
    wins = np.zeros(len(PRICES))
    for bought, left in purchases("random", backend, 40):
        assert 0 <= left == GOLD - PRICES[bought].sum()
        assert left < PRICES[~bought].min()
        wins += bought
    shares = wins.reshape(10, -1).mean(1) / 40
    assert shares == pytest.approx(GOLD / PRICES.sum(), abs=0.02)
    assert 0 < wins.min() <= wins.max() < 40
