import numpy as np
import pytest

import retick as rt
from retick_runner import load
from retick_scenes.flock import PERSONAL_SPACE, SIGHT, SPEED, Boid, Rules

MATHS = ["fpx16_16", "fp32_pinned"]


def short_way(offsets, side):
    return (offsets + side / 2) % side - side / 2


def pairs(boids, side):
    position = boids.position.astype(float)
    offsets = short_way(position[None] - position[:, None], side)
    distances = np.linalg.norm(offsets, axis=2)
    np.fill_diagonal(distances, np.inf)
    return offsets, distances


def local_alignment(engine):
    boids = engine.world.read(Boid)
    _, distances = pairs(boids, engine.world.resource(Rules).side)
    return (boids.heading @ boids.heading.T)[distances <= SIGHT].mean()


@pytest.mark.parametrize("math", MATHS)
@pytest.mark.parametrize("tick", [0, 200])
def test_a_tick_matches_a_brute_force_search(math, tick):
    with load("flock", parameters={"count": 600}, math=math) as engine:
        engine.step(tick)
        before, rules = engine.world.read(Boid), engine.world.resource(Rules)
        engine.step()
        after = engine.world.read(Boid)

    offsets, distances = pairs(before, rules.side)
    seen, close = (distances <= SIGHT)[..., None], (distances < PERSONAL_SPACE)[..., None]
    follow = ((offsets * rules.cohesion + before.heading * rules.alignment) * seen).sum(1)
    turn = follow / np.maximum(seen.sum(1), 1) - (offsets * close).sum(1) * rules.separation
    heading = before.heading + turn / 60
    heading /= np.linalg.norm(heading, axis=1, keepdims=True)
    error = short_way(before.position + heading * SPEED / 60 - after.position, rules.side)

    # Rounding may put a pair that lies on a threshold on either side of it.
    clear = np.minimum(abs(distances - SIGHT), abs(distances - PERSONAL_SPACE)).min(1) > 2e-5
    assert clear.mean() > 0.98
    assert np.abs(heading - before.heading).max() > 0.02
    assert np.abs(heading - after.heading)[clear].max() < 1e-4
    assert np.abs(error)[clear].max() < 1e-4


@pytest.mark.parametrize("math", MATHS)
def test_boids_align_with_their_neighbours(math):
    with load("flock", parameters={"count": 600}, math=math) as engine:
        assert abs(local_alignment(engine)) < 0.1
        engine.step(600)
        assert local_alignment(engine) > 0.9


def test_without_the_rule_of_alignment_they_do_not():
    with load("flock", parameters={"count": 600, "alignment": 0}) as engine:
        engine.step(600)
        assert local_alignment(engine) < 0.5


def test_a_misspelt_parameter_gets_a_suggestion():
    with pytest.raises(rt.RetickError, match="did you mean 'cohesion'"):
        load("flock", parameters={"cohesoin": 2})
