"""A world of dicts and lists, which runs a model one row at a time. It never imports retick."""

import collections
import math
import re
import traceback
from dataclasses import dataclass

import numpy as np

from tests.ops import oracle
from tests.oracle import language, parameters
from tests.oracle.language import Hint, Type
from tests.oracle.values import Failure, Number, Real, Record

GENERATION = 2**32


@dataclass(frozen=True)
class Setup:
    """All of a case but its source. `Body` has the space, and `Cell` is the grid."""

    math: str
    seed: int
    rows: int
    tick_rate_hz: int
    radius: float
    wrap: tuple
    shape: tuple
    edges: str


@dataclass
class Failed(Exception):
    tick: int
    system: str
    entity: int
    line: int
    phrase: str


class TooSlow(Exception):
    """The loops have turned too often for a test that runs in Python."""


class World:
    def __init__(self, source, setup, turns=60_000):
        Real.kind = "fx" if setup.math == "fpx16_16" else "f32"
        self.source, self.setup, self.turns = source, setup, turns
        self.names = language.load(source, self.spend)
        self.types = {
            name: each
            for name, each in self.names.items()
            if isinstance(each, type) and issubclass(each, Record)
        }
        self.systems = {name: each for name, each in self.names.items() if hasattr(each, "script")}
        self.tick, self.stopped = 0, False
        self.entities, self.free, self.slots = {}, [], 0
        self.tables = collections.defaultdict(list)
        self.resources = {cls: cls() for cls in self.types.values() if cls.role == "resource"}
        del self.resources[self.types["Cell"]]
        self.sites = [self.types["Cell"]() for _ in range(math.prod(setup.shape))]
        self.inputs, self.events = [], []
        self.seen = dict.fromkeys(self.systems, 0)

    def spend(self):
        self.turns -= 1
        if self.turns < 0:
            raise TooSlow

    def table_of(self, entity):
        return self.tables[tuple(sorted(cls.__name__ for cls in self.entities[entity]))]

    def leave_table(self, entity):
        table = self.table_of(entity)
        table[table.index(entity)] = table[-1]
        table.pop()

    def spawn(self, components):
        entity = self.free.pop() if self.free else GENERATION + self.slots
        self.slots = max(self.slots, entity % GENERATION + 1)
        self.entities[entity] = {type(each): each for each in components}
        self.table_of(entity).append(entity)

    def despawn(self, entity):
        if entity in self.entities:
            self.leave_table(entity)
            del self.entities[entity]
            self.free.append(entity + GENERATION)

    def change(self, entity, cls, value):
        """Add a component, or remove it if `value` is None."""
        if entity not in self.entities:
            return
        components = self.entities[entity]
        moves = (cls in components) == (value is None)
        if moves:
            self.leave_table(entity)
        components[cls] = value
        if value is None:
            del components[cls]
        if moves:
            self.table_of(entity).append(entity)

    def matching(self, wanted, unwanted=()):
        return [
            entity
            for _, table in sorted(self.tables.items())
            for entity in table
            if all(cls in self.entities[entity] for cls in wanted)
            and not any(cls in self.entities[entity] for cls in unwanted)
        ]

    def step(self, inputs):
        """Run a tick with a list of (player, input), or raise Failed."""
        self.inputs = sorted(inputs, key=lambda pair: pair[0])
        with np.errstate(all="ignore"):
            for name, system in self.systems.items():
                if self.tick % system.every == 0:
                    Run(self, name, system).all_rows()
        self.tick += 1


def unwrapped(hint):
    return hint.of if isinstance(hint, Hint) and hint.role == "Mut" else hint


class Run:
    """One system in one tick."""

    def __init__(self, world, name, system):
        self.world, self.name, self.system = world, name, system
        hints = system.script.__annotations__
        self.hints = [unwrapped(hint) for name, hint in hints.items() if name != "return"]
        roles = collections.defaultdict(list)
        for hint in self.hints:
            if not isinstance(hint, Type):
                roles[hint.role].append(hint.of if isinstance(hint, Hint) else hint)
        wanted = roles["component"] + roles["With"]
        self.per_entity, self.once = bool(wanted), not (wanted or roles["Site"])
        self.sequential = self.once or system.order is not None
        self.totals = roles["Total"]
        self.rows = [0] if self.once else list(range(len(world.sites)))
        if wanted:
            self.rows = world.matching(wanted, roles["Without"])
        self.key = parameters.mix(world.setup.seed, parameters.mix(0, name))
        self.key = parameters.mix(self.key, world.tick)
        if system.order == "random":
            self.shuffle()
        self.unseen = world.events[world.seen[name] :]
        world.seen[name] = len(world.events)
        self.effects, self.terms = [], collections.defaultdict(list)

    def shuffle(self):
        key, rows = parameters.mix(self.key, "order"), self.rows
        for i in range(len(rows)):
            other = oracle.integers(oracle.threefry(key, i, 0), 0, i + 1)
            rows[i], rows[other] = rows[other], rows[i]

    def shared(self, hint):
        if isinstance(hint, Hint):
            cls = getattr(parameters, hint.role, parameters.Parameter)
            return cls(self, unwrapped(hint.of))
        if getattr(hint, "role", "") == "input":
            return self.world.inputs[-1][1] if self.world.inputs else hint()
        return self.world.resources.get(hint)

    def all_rows(self):
        world, shared = self.world, list(map(self.shared, self.hints))
        for row in self.rows:
            self.row, self.entity, self.draws = row, row if self.per_entity else 0, 0
            arguments = [
                Number("entity", self.entity)
                if isinstance(hint, Type)
                else world.entities[row][hint]
                if value is None
                else value
                for hint, value in zip(self.hints, shared, strict=True)
            ]
            try:
                self.system.script(*arguments)
            except Failure as failure:
                frames = traceback.extract_tb(failure.__traceback__)
                line = [frame.lineno for frame in frames if frame.filename == language.FILE][-1]
                raise Failed(world.tick, self.name, self.entity, line, str(failure)) from None
        for cls in self.totals:
            self.store_totals(world.resources[cls])
        for effect in self.effects:
            effect()

    def store_totals(self, resource):
        """Each field that the system's text totals restarts. Its name begins with its mode."""
        text = self.world.source.split(f"def {self.name}(")[1].split("\n@")[0]
        for field in set(re.findall(r"total\.(?:\w+\()?(\w{3}_\d+)", text)):
            mode, kind = field[:3], resource.kinds[field]
            if isinstance(kind, tuple):
                value = [
                    parameters.fold(mode, kind[0], self.terms[field, i]) for i in range(kind[1])
                ]
            else:
                value = parameters.fold(mode, kind, self.terms[field, None])
            setattr(resource, field, value)
