from collections import deque

import numpy as np

# Their tests are with the controllers', since they are stepped and saved as colonies.
COLONY_SCENES = ("growth", "quorum", "toggle", "trap")


def distances_from(goal, walls):
    """Each tile's steps from `goal`, by breadth-first search; -1 where there is no way."""
    distances = np.full(walls.shape, -1)
    distances[goal] = 0
    queue = deque([goal])
    while queue:
        x, y = queue.popleft()
        for tile in (x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1):
            inside = 0 <= tile[0] < walls.shape[0] and 0 <= tile[1] < walls.shape[1]
            if inside and not walls[tile] and distances[tile] < 0:
                distances[tile] = distances[x, y] + 1
                queue.append(tile)
    return distances
