"""The scenes `flock` and `schelling` in Mesa 3, on the spaces that its own examples use.

Each starts from a scene's state and follows the same rules. Neither collects data per agent.
"""

import mesa
import numpy as np
from mesa.discrete_space import CellAgent, OrthogonalMooreGrid
from mesa.experimental.continuous_space import ContinuousSpace, ContinuousSpaceAgent

from retick_scenes.flock import PERSONAL_SPACE, SIGHT, SPEED


class Bird(ContinuousSpaceAgent):
    def __init__(self, model, position, heading):
        super().__init__(model.space, model)
        self.position = position
        self.heading = self.next_heading = heading

    def look(self):
        others, distances = self.get_neighbors_in_radius(SIGHT)
        if others:
            rules = self.model.rules
            offsets = self.space.calculate_difference_vector(self.position, agents=others)
            headings = np.array([other.heading for other in others])
            follow = offsets.sum(0) * rules.cohesion + headings.sum(0) * rules.alignment
            crowding = offsets[distances < PERSONAL_SPACE].sum(0)
            turn = follow / len(others) - crowding * rules.separation
            heading = self.heading + turn * self.model.dt
            self.next_heading = heading / np.linalg.norm(heading)

    def fly(self):
        self.heading = self.next_heading
        self.position = self.position + self.heading * (SPEED * self.model.dt)


class Flock(mesa.Model):
    def __init__(self, boids, rules, dt):
        super().__init__(seed=0)
        self.rules, self.dt = rules, dt
        count = len(boids.position)
        bounds = [[0, rules.side]] * 2
        self.space = ContinuousSpace(bounds, torus=True, random=self.random, n_agents=count)
        Bird.create_agents(self, count, boids.position.astype(float), boids.heading.astype(float))

    def step(self):
        self.agents.do("look")
        self.agents.do("fly")


class Household(CellAgent):
    def __init__(self, model, cell, group):
        super().__init__(model)
        self.cell = cell
        self.group = group

    def settle(self):
        groups = [other.group for other in self.cell.neighborhood.agents]
        if groups.count(self.group) < self.model.similar * len(groups):
            self.cell = self.model.grid.select_random_empty_cell()
            self.model.moved += 1


class Schelling(mesa.Model):
    def __init__(self, lots, similar):
        super().__init__(seed=0)
        self.similar = similar
        self.moved = 0
        self.grid = OrthogonalMooreGrid(lots.shape, torus=True, capacity=1, random=self.random)
        for cell in self.grid.all_cells:
            _ = cell.neighborhood  # Mesa caches it on first use, which is set-up and not a step.
            if group := int(lots[cell.coordinate]):
                Household(self, cell, group)

    def step(self):
        self.agents.shuffle_do("settle")
