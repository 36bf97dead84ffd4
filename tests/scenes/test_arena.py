import numpy as np
import pytest

from retick_cli import main
from retick_runner import load
from retick_scenes.arena import NOBODY, Base, Body, Match, Order, Rules, Soldier, Tile
from tests.scenes.paths import distances_from

# Corners with walls between them and the bases.
CORNERS = {0: (17, 3), 1: (31, 20)}
ORDERS = {player: [Order(x=x, y=y)] for player, (x, y) in CORNERS.items()}


def soldiers(world):
    return world.read(Body, world.read(Soldier).entity)


def test_the_paths_are_the_shortest_even_after_a_change_of_goal():
    with load("arena", parameters={"count": 0}) as engine:
        engine.step(100)
        engine.step(100, inputs=ORDERS)
        tiles = engine.world.read(Tile)
    for team, goal in CORNERS.items():
        expected = distances_from(goal, tiles.wall)
        np.testing.assert_array_equal(tiles.steps[~tiles.wall, team], expected[~tiles.wall])


def test_armies_obey_one_order_and_go_round_the_walls():
    with load("arena", parameters={"count": 40}) as engine:
        world = engine.world
        walls = world.read(Tile).wall
        engine.step(inputs=ORDERS)
        for _ in range(700):
            engine.step()
            x, y = soldiers(world).position.astype(int).T
            assert not walls[x, y].any()
        army = soldiers(world)
    for team, goal in CORNERS.items():
        x, y = army.position[army.team == team].astype(int).T
        assert len(x) == 20
        assert distances_from(goal, walls)[x, y].max() <= 4


@pytest.mark.parametrize(
    "inputs",
    [[Order(x=0, y=0)], [Order(x=-5, y=9)], [Order(x=9, y=2**31 - 1)], {2: [Order(x=3, y=3)]}],
)
def test_an_impossible_order_changes_nothing(inputs):
    with load("arena") as ordered, load("arena") as left_alone:
        ordered.step(3, inputs=inputs)
        left_alone.step(3)
        assert ordered.state_hash() == left_alone.state_hash()


@pytest.mark.parametrize("seed", range(3))
def test_bots_fight_until_the_base_of_the_loser_falls(seed):
    with load("arena", seed=seed) as engine:
        world = engine.world
        first_soldiers = world.read(Soldier).entity
        assert engine.step(20_000) < 20_000
        assert engine.stopped
        bases = world.read(Body, world.read(Base).entity)
        assert bases.health[1 - world.resource(Match).winner] <= 0
        assert world.alive(first_soldiers).mean() < 0.5
        assert not np.isin(world.read(Soldier).entity, first_soldiers).all()


@pytest.mark.parametrize("loser", [0, 1])
def test_a_player_who_leaves_the_base_unguarded_loses_to_the_bot(loser):
    corner = [Order(x=45, y=2), Order(x=2, y=21)][1 - loser]
    with load("arena", parameters={"count": 60}) as engine:
        engine.step(20_000, inputs={loser: [corner]})
        match = engine.world.resource(Match)
    assert match.human.tolist() == [loser == 0, loser == 1]
    assert match.winner == 1 - loser


def test_an_endless_match_rebuilds_a_fallen_base():
    with load("arena", parameters={"endless": True}) as engine:
        world = engine.world
        bases = world.read(Base).entity
        world.write(Body, bases, health=0)
        assert engine.step(2) == 2
        assert (world.read(Body, bases).health == world.resource(Rules).base_health).all()
        assert world.resource(Match).winner == NOBODY


def test_a_run_with_no_count_of_ticks_ends(capsys):
    assert main(["run", "arena", "--ticks", "0", "--quiet"]) == 0
    assert "status=ok" in capsys.readouterr().out
