"""Movers and steer: the scripts, their starting values, and the same work in NumPy.

Steer has 30 flops, two comparisons, a square root, a divide, two selects and a draw from a
linear congruential generator. loops.c holds the versions in C. All give the same bits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import retick as rt
from retick_opencl._steer import (
    BIAS,
    DRAG,
    DT,
    FULL_TANK,
    GOAL,
    INCREMENT,
    MULTIPLIER,
    PULL,
    TOP_SPEED,
    UNIT,
    Body,
    Columns,
    _aligned,
    build,
    columns_of,
    starting_columns,
    steer,
)

__all__ = ["build", "columns_of", "starting_columns", "steer"]


@rt.system
def movers(body: rt.Mut[Body]) -> None:
    body.position += body.velocity


def numpy_movers(ticks: int, columns: Columns) -> None:
    x, y, vx, vy = columns[:4]
    for _ in range(ticks):
        x += vx
        y += vy


def numpy_steer(ticks: int, columns: Columns) -> None:
    """Works in place, on slices that fit the cache, which is the fastest that NumPy gets."""
    size = 20_000
    spare = [_aligned(np.zeros(size, np.float32)) for _ in range(5)]
    slices = [[c[at : at + size] for c in columns] for at in range(0, len(columns[0]), size)]
    slices = [[*own, *(column[: len(own[0])] for column in spare)] for own in slices]
    for _ in range(ticks):
        for arrays in slices:
            _steer_slice(*arrays)


def _steer_slice(*arrays: NDArray[Any]) -> None:
    x, y, vx, vy, fuel, noise, swerve, ahead_x, ahead_y, force, term = arrays
    noise *= MULTIPLIER
    noise += INCREMENT
    swerve[:] = noise.view(np.int32)
    swerve *= UNIT
    swerve += BIAS
    np.subtract(GOAL[0], x, out=ahead_x)
    np.subtract(GOAL[1], y, out=ahead_y)
    for velocity, ahead, across, turn in (
        (vx, ahead_x, ahead_y, np.subtract),
        (vy, ahead_y, ahead_x, np.add),
    ):
        np.multiply(ahead, PULL, out=force)
        turn(force, np.multiply(across, swerve, out=term), out=force)
        force -= np.multiply(velocity, DRAG, out=term)
        force *= DT
        velocity += force
    speed = np.multiply(vx, vx, out=force)
    speed += np.multiply(vy, vy, out=term)
    np.sqrt(speed, out=speed)
    scale = np.divide(TOP_SPEED, speed, out=swerve)
    scale.clip(0, 1, out=scale)
    for position, velocity in (x, vx), (y, vy):
        velocity *= scale
        position += np.multiply(velocity, DT, out=term)
    speed *= DT
    fuel -= speed
    np.copyto(fuel, FULL_TANK, where=fuel < 0)
