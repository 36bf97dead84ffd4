import numpy as np
import pytest

import retick as rt
from retick_runner import load
from retick_scenes.schelling import Census, Household, Lot

AROUND = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y]


def similar_and_all(lots):
    """Each household's count of neighbours from its group, and of all neighbours."""
    around = np.stack([np.roll(lots, shift, (0, 1)) for shift in AROUND])
    return (around == lots).sum(0)[lots != 0], (around != 0).sum(0)[lots != 0]


@pytest.mark.parametrize("occupancy", [0.8, 1.0])
def test_households_are_conserved_and_never_share_a_lot(occupancy):
    with load("schelling", parameters={"count": 2000, "occupancy": occupancy}) as engine:
        for _ in range(8):
            engine.step()
            assert engine.world.resource(Census).moved > 0
            homes, lots = engine.world.read(Household), engine.world.read(Lot).group
            assert np.bincount(lots.ravel())[1:].tolist() == [1000, 1000]
            assert len(set(zip(homes.x, homes.y, strict=True))) == 2000
            np.testing.assert_array_equal(lots[homes.x, homes.y], homes.group)


@pytest.mark.parametrize("math", ["fpx16_16", "fp32_pinned"])
def test_a_mixed_town_segregates_until_all_are_content(math):
    with load("schelling", math=math) as engine:
        similar, neighbours = similar_and_all(engine.world.read(Lot).group)
        assert similar.sum() / neighbours.sum() == pytest.approx(0.5, abs=0.02)
        engine.step(200)
        similar, neighbours = similar_and_all(engine.world.read(Lot).group)
        assert similar.sum() / neighbours.sum() > 0.8
        assert (2 * similar >= neighbours).all()
        assert engine.world.resource(Census).moved == 0


def test_nobody_moves_in_a_town_without_preferences():
    with load("schelling", parameters={"similar": 0}) as engine:
        before = engine.world.read(Lot).group
        engine.step(3)
        np.testing.assert_array_equal(engine.world.read(Lot).group, before)


def test_a_town_with_more_households_than_lots_is_refused():
    with pytest.raises(rt.RetickError, match=r"occupancy. is 1\.5; give a number from"):
        load("schelling", parameters={"occupancy": 1.5})
