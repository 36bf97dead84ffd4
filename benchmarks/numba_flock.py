"""The scene `flock` in Numba, over a uniform grid that a counting sort rebuilds every tick.

It follows Numba's performance tips: plain loops in nopython mode, `fastmath` and `prange`. Boids
are copied into cell order, a field to an array, and visited in that order. Each row of three cells
is then one run of memory, which is summed with vector instructions.
"""

import numba
import numpy as np

from retick_scenes.flock import PERSONAL_SPACE, SIGHT, SPEED

F = np.float32
SIGHT_SQUARED = F(SIGHT**2)
PERSONAL_SQUARED = F(PERSONAL_SPACE**2)

jit = numba.njit(fastmath=True, error_model="numpy", parallel=True)


class Flock:
    def __init__(self, boids, rules, dt):
        self.state = np.hstack([boids.position, boids.heading]).astype(F)
        self._rules = tuple(map(F, (rules.side, rules.cohesion, rules.alignment, rules.separation)))
        self._dt = F(dt)
        self._across = int(rules.side / SIGHT)
        self._cells = np.empty(len(self.state), np.uint32)
        self._order = np.empty_like(self._cells)
        self._starts = np.empty(self._across**2 + 2, np.uint32)
        self._sorted = np.empty((4, len(self.state)), F)

    def step(self, ticks):
        grid = self._across, self._starts, self._order, self._sorted
        for _ in range(ticks):
            _sort(self.state, self._rules[0], self._cells, *grid)
            _fly(self.state, *self._rules, self._dt, *grid)


@jit
def _sort(state, side, cells, across, starts, order, by_cell):
    scale = F(across) / side
    for i in numba.prange(len(state)):
        column = min(int(state[i, 0] * scale), across - 1)
        cells[i] = min(int(state[i, 1] * scale), across - 1) * across + column
    for cell in range(len(starts)):
        starts[cell] = 0
    for cell in cells:
        starts[cell + 2] += 1
    for cell in range(2, len(starts)):
        starts[cell] += starts[cell - 1]
    for i, cell in enumerate(cells):
        order[starts[cell + 1]] = i
        starts[cell + 1] += 1
    for k in numba.prange(len(state)):
        for field in range(4):
            by_cell[field, k] = state[order[k], field]


@numba.njit(fastmath=True, inline="always")
def _scan(by_cell, first, end, x, y, sums):
    seen, centre_x, centre_y, heading_x, heading_y, crowd_x, crowd_y = sums
    # Unsigned indices spare the test for a negative one, which would stop this vectorising.
    for j in range(np.uint64(first), np.uint64(end)):
        dx, dy = by_cell[0, j] - x, by_cell[1, j] - y
        squared = dx * dx + dy * dy
        # Weights of 0 or 1, where branches would be mispredicted.
        near, close = F(squared <= SIGHT_SQUARED), F(squared < PERSONAL_SQUARED)
        seen += near
        centre_x += dx * near
        centre_y += dy * near
        heading_x += by_cell[2, j] * near
        heading_y += by_cell[3, j] * near
        crowd_x += dx * close
        crowd_y += dy * close
    return seen, centre_x, centre_y, heading_x, heading_y, crowd_x, crowd_y


@numba.njit(fastmath=True, inline="always")
def _around(by_cell, starts, across, side, x, y, sums):
    scale = F(across) / side
    column, own_row = min(int(x * scale), across - 1), min(int(y * scale), across - 1)
    for row in range(own_row - 1, own_row + 2):
        base, from_y = row * across, y
        if row < 0:
            base, from_y = (across - 1) * across, y + side
        elif row == across:
            base, from_y = 0, y - side
        first, end = base + max(column - 1, 0), base + min(column + 2, across)
        sums = _scan(by_cell, starts[first], starts[end], x, from_y, sums)
        if column == 0:
            last = base + across - 1
            sums = _scan(by_cell, starts[last], starts[last + 1], x + side, from_y, sums)
        elif column == across - 1:
            sums = _scan(by_cell, starts[base], starts[base + 1], x - side, from_y, sums)
    return sums


@numba.njit(fastmath=True, inline="always")
def _wrapped(x, side):
    return x + side if x < 0 else x - side if x >= side else x


@jit
def _fly(state, side, cohesion, alignment, separation, dt, across, starts, order, by_cell):
    for k in numba.prange(len(state)):
        x, y, u, v = by_cell[0, k], by_cell[1, k], by_cell[2, k], by_cell[3, k]
        # A boid finds itself too, so the sums start from minus its own part.
        sums = _around(by_cell, starts, across, side, x, y, (F(-1), F(0), F(0), -u, -v, F(0), F(0)))
        seen, centre_x, centre_y, heading_x, heading_y, crowd_x, crowd_y = sums
        if seen > 0:
            u += ((centre_x * cohesion + heading_x * alignment) / seen - crowd_x * separation) * dt
            v += ((centre_y * cohesion + heading_y * alignment) / seen - crowd_y * separation) * dt
            length = np.sqrt(u * u + v * v)
            u, v = u / length, v / length
        i = order[k]
        state[i, 0] = _wrapped(x + u * F(SPEED) * dt, side)
        state[i, 1] = _wrapped(y + v * F(SPEED) * dt, side)
        state[i, 2] = u
        state[i, 3] = v
