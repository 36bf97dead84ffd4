import numpy as np
import pytest

from retick_runner import load
from retick_scenes.ecosystem import HUNGER, Animal, Fox, Meadow, Rabbit


@pytest.mark.parametrize("math", ["fpx16_16", "fp32_pinned"])
def test_both_species_persist_and_the_census_counts_them(math):
    with load("ecosystem", math=math) as engine:
        engine.step(4000)
        census = engine.measurements()
        assert census.rabbits[-1] == engine.world.count(Rabbit)
        assert census.foxes[-1] == engine.world.count(Fox)
    assert min(census.rabbits.min(), census.foxes.min()) > 50
    assert max(census.rabbits.max(), census.foxes.max()) < 10_000


def test_foxes_that_catch_nothing_starve():
    with load("ecosystem", parameters={"count": 500, "skill": 0}) as engine:
        engine.step(202)
        assert engine.world.count(Fox) == 0
        assert engine.world.count(Rabbit) > 400


def test_what_rabbits_gain_the_meadow_loses():
    with load("ecosystem", parameters={"growth": 0, "skill": 0}) as engine:
        world = engine.world
        world.write(Animal, energy=1.0)
        grass = world.read(Meadow).grass.sum()
        engine.step(10)
        eaten = grass - world.read(Meadow).grass.sum()
        burnt = 10 * 3000 * round(HUNGER * 65536) / 65536
        assert eaten > 100
        assert world.read(Animal).energy.sum() == 3000 + eaten - burnt


def test_two_foxes_cannot_eat_one_rabbit():
    with load("ecosystem", parameters={"count": 0, "skill": 1, "growth": 0}) as engine:
        world = engine.world
        world.write(Meadow, grass=0)
        places = np.array([(0.6, 1.0), (1.4, 1.0)])
        foxes = world.spawn(2, Animal(position=places, heading=0, energy=1), Fox())
        world.spawn(1, Animal(position=(1, 1), heading=0, energy=1), Rabbit())
        engine.step()
        assert world.count(Rabbit) == 0
        assert world.read(Animal, foxes).energy + HUNGER == pytest.approx([1.5, 1], abs=1e-4)
