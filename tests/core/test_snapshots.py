"""Snapshots copy only what differs, which must never show."""

import random

import pytest

import retick as rt
from tests.core.busy import Ant, Queen, Rain, populate


@pytest.mark.parametrize("separate_memory", [False, True])
def test_any_mix_of_changes_snapshots_and_restores_gives_back_each_state(separate_memory):
    config = rt.Config(churn_per_frame_budget=0)
    choices = random.Random(5)
    with rt.Engine(config, backend="interp", _separate_memory=separate_memory) as engine:
        world = populate(engine, ants=40).world
        twin = engine.clone()

        def some_ants():
            ants = world.read(Ant).entity
            return ants[: choices.choice([1, 2, len(ants) // 2, len(ants)])]

        def describe(which):
            ants = which.world.read(Ant).entity
            # Reading by id goes through the slots, which are not in the hash.
            return which.state_hash(), which.world.read(Ant, ants).entity.tolist()

        changes = [
            engine.step,
            lambda: world.write(Ant, some_ants(), age=choices.randrange(3)),
            lambda: world.add(some_ants(), Queen()),
            lambda: world.remove(some_ants(), Queen),
            lambda: world.despawn(some_ants()),
            lambda: world.spawn(choices.randrange(1, 30), Ant(position=(1, 2))),
            lambda: engine.feed([Rain(amount=1.0)]),
        ]
        kept = [(engine.snapshot(), describe(engine))]
        for _ in range(3000):
            action = choices.random()
            if action < 0.4:
                choices.choice(changes)()
            elif action < 0.7:
                kept.append((engine.snapshot(), describe(engine)))
                if len(kept) > 3:
                    del kept[choices.randrange(4)]
            else:
                snapshot, expected = choices.choice(kept)
                target = engine if action < 0.95 else twin
                target.restore(snapshot)
                assert describe(target) == expected
                if target is twin:
                    kept[0] = (twin.snapshot(), expected)
        twin.shutdown()


def test_taking_snapshots_again_and_again_allocates_nothing():
    with rt.Engine(backend="interp") as engine:
        engine.world.spawn(1000, rt.Position2D(position=(1, 2)))
        for _ in range(2):
            engine.snapshot()
        allocations = engine._core.info().allocations
        for _ in range(5):
            engine.restore(engine.snapshot())
        assert engine._core.info().allocations == allocations
