"""The state hash against its definition in docs/determinism.md, by the xxhash package."""

import numpy as np
import pytest
from xxhash import xxh3_64_intdigest as xxh3

import retick as rt
from tests.core.busy import Ant, Census, Queen, Rain, Soil, populate

CHUNK = 16384


def words(*values):
    return np.array(values, "<u8").tobytes()


def mix(a, b):
    return xxh3(words(a, b))


def column_hash(values):
    data = np.ascontiguousarray(values).tobytes()
    return xxh3(words(*(xxh3(data[at : at + CHUNK]) for at in range(0, len(data), CHUNK))))


def table_hash(names, columns):
    digest = 0
    for name in names:
        digest = mix(digest, xxh3(name.encode()))
    digest = mix(digest, len(columns[0]))
    for column in columns:
        digest = mix(digest, column_hash(column))
    return digest


def ant_columns(ants):
    return [
        np.array(ants.entity, "<u8"),
        *np.array(ants.position, "<f4").T,
        np.array(ants.carries, "u1"),
        np.array(ants.trail, "<i4"),
        np.array(ants.friend, "<u8"),
        np.array(ants.age, "<i4"),
    ]


@pytest.mark.parametrize("separate_memory", [False, True])
@pytest.mark.parametrize("isa", rt.instruction_sets())
def test_the_hash_is_the_documented_tree(isa, separate_memory):
    config = rt.Config(seed=2**63 + 5, math="fp32_pinned", churn_per_frame_budget=0)
    with rt.Engine(config, backend="interp", isa=isa, _separate_memory=separate_memory) as engine:
        world = engine.world
        count = 200_000
        places = np.random.default_rng(0).normal(size=(count, 2))
        ants = world.spawn(count, rt.columns(Ant, position=places, age=np.arange(count)))
        world.add_grid(Soil, shape=(3, 2), edges="wrap")
        world.set_resource(Census(ants=-7, spread=0.5))
        engine.state_hash()  # so that the changes below must each invalidate the right leaves
        world.write(Ant, ants[150_000:150_001], trail=(1, 2, 3), carries=True)
        world.add(ants[5000:5003], Queen())
        world.despawn(ants[[9, 70_000]])
        engine.feed({3: [Rain(amount=2.0)], 1: [Rain(amount=4.0)]})

        workers, queens = world.tables(Ant)
        tables = [
            table_hash([], [ants[[9, 70_000]] + np.uint64(1 << 32)]),
            table_hash(["Ant"], ant_columns(workers)),
            table_hash(["Ant", "Queen"], ant_columns(queens)),
            table_hash(["Census"], [np.array([-7], "<i8"), np.array([0.5], "<f4")]),
            table_hash(["Rain"], [np.array([1, 3], "<u8"), np.array([4, 2], "<f4")]),
            table_hash(["Soil"], [np.zeros(6, "<f4")]),
        ]
        expected = xxh3(words(1, 0, config.seed, 0, count, 2))
        for table in tables:
            expected = mix(expected, table)
        assert engine.state_hash() == expected


@pytest.mark.parametrize("separate_memory", [False, True])
def test_kept_leaves_give_the_hash_that_a_fresh_copy_has(separate_memory):
    config = rt.Config(churn_per_frame_budget=0)
    with rt.Engine(config, backend="interp", _separate_memory=separate_memory) as engine:
        populate(engine, ants=9000)
        seen = set()
        for _ in range(8):
            engine.step()
            with engine.clone() as fresh:
                assert fresh.state_hash() == engine.state_hash()
            seen.add(engine.state_hash())
        assert len(seen) == 8
