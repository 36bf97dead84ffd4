"""Random command sequences, against a model made of dicts and lists."""

import copy

import hypothesis.strategies as st
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import retick as rt
from tests.engine.models import Body, Frozen, Health, engine_with, move, refused

TYPES = {"Health": Health, "Frozen": Frozen, "Body": Body}
small = st.integers(-99, 99)
VALUES = {
    "Health": st.fixed_dictionaries({"points": small}),
    "Frozen": st.just({}),
    "Body": st.fixed_dictionaries(
        {name: st.lists(small, min_size=2, max_size=2) for name in ("position", "velocity")}
    ),
}
type_names = st.lists(st.sampled_from(list(TYPES)), unique=True)


class Model:
    def __init__(self):
        self.components, self.tables, self.free, self.dead, self.slots = {}, {}, [], [], 0

    def table(self, entity):
        return self.tables.setdefault(tuple(sorted(self.components[entity])), [])

    def leave_table(self, entity):
        rows = self.table(entity)
        rows[rows.index(entity)] = rows[-1]
        rows.pop()

    def spawn(self, components):
        if self.free:
            entity = self.free.pop()
        else:
            entity, self.slots = 2**32 + self.slots, self.slots + 1
        self.components[entity] = components
        self.table(entity).append(entity)
        return entity

    def despawn(self, entity):
        self.leave_table(entity)
        del self.components[entity]
        self.free.append(entity + 2**32)
        self.dead.append(entity)

    def change(self, entity, components):
        moves = components.keys() != self.components[entity].keys()
        if moves:
            self.leave_table(entity)
        self.components[entity] = components
        if moves:
            self.table(entity).append(entity)

    def rows_with(self, name):
        return [entity for key in sorted(self.tables) if name in key for entity in self.tables[key]]


def as_columns(name, rows):
    return {field: [row[name][field] for row in rows] for field in rows[0][name]}


class Commands(RuleBasedStateMachine):
    separate_memory = False

    def __init__(self):
        super().__init__()
        self.engine = engine_with(_separate_memory=self.separate_memory)
        self.engine.world.register(*TYPES.values())
        self.engine.world.add_system(move)
        self.model, self.saved = Model(), []

    @property
    def world(self):
        return self.engine.world

    def some(self, data, among):
        return data.draw(st.lists(st.sampled_from(sorted(among)), min_size=1, unique=True))

    def values(self, data, names, count):
        rows = [{name: data.draw(VALUES[name]) for name in names} for _ in range(count)]
        return rows, [rt.columns(TYPES[name], **as_columns(name, rows)) for name in names]

    @rule(data=st.data(), names=type_names, count=st.integers(1, 6))
    def spawn(self, data, names, count):
        rows, given = self.values(data, names, count)
        assert self.world.spawn(count, *given).tolist() == [self.model.spawn(row) for row in rows]

    @precondition(lambda self: self.model.components)
    @rule(data=st.data())
    def despawn(self, data):
        ids = self.some(data, self.model.components)
        self.world.despawn(ids)
        for entity in ids:
            self.model.despawn(entity)

    @precondition(lambda self: self.model.components)
    @rule(data=st.data(), names=type_names)
    def add(self, data, names):
        ids = self.some(data, self.model.components)
        rows, given = self.values(data, names, len(ids))
        self.world.add(ids, *given)
        for entity, row in zip(ids, rows, strict=True):
            self.model.change(entity, self.model.components[entity] | row)

    @precondition(lambda self: self.model.components)
    @rule(data=st.data(), names=type_names)
    def remove(self, data, names):
        ids = self.some(data, self.model.components)
        self.world.remove(ids, *map(TYPES.get, names))
        for entity in ids:
            had = self.model.components[entity]
            self.model.change(entity, {name: had[name] for name in had if name not in names})

    @precondition(lambda self: self.model.rows_with("Body"))
    @rule(data=st.data())
    def write(self, data):
        ids = self.some(data, self.model.rows_with("Body"))
        rows, _ = self.values(data, ["Body"], len(ids))
        self.world.write(Body, ids, velocity=as_columns("Body", rows)["velocity"])
        for entity, row in zip(ids, rows, strict=True):
            self.model.components[entity]["Body"]["velocity"] = row["Body"]["velocity"]

    @precondition(lambda self: self.model.dead)
    @rule(data=st.data())
    def despawn_the_dead(self, data):
        with refused(self.engine):
            self.world.despawn([*self.model.components, *self.some(data, self.model.dead)])

    @rule()
    def step(self):
        self.engine.step()
        for entity in self.model.rows_with("Body"):
            body = self.model.components[entity]["Body"]
            body["position"] = [sum(pair) for pair in zip(*body.values(), strict=True)]

    @rule()
    def snapshot(self):
        engine = self.engine
        self.saved.append((engine.snapshot(), engine.state_hash(), copy.deepcopy(self.model)))

    @precondition(lambda self: self.saved)
    @rule(data=st.data())
    def restore(self, data):
        snapshot, expected, model = data.draw(st.sampled_from(self.saved))
        self.engine.restore(snapshot)
        self.model = copy.deepcopy(model)
        assert self.engine.state_hash() == expected

    @rule()
    def go_on_in_a_clone(self):
        # A clone has hashed nothing yet, so this also catches a stale leaf in the original.
        expected, self.engine = self.engine.state_hash(), self.engine.clone()
        assert self.engine.state_hash() == expected

    @invariant()
    def the_world_equals_the_model(self):
        model, world = self.model, self.world
        assert world.count() == len(model.components)
        assert world.alive(list(model.components)).all() and not world.alive(model.dead).any()
        for name, cls in TYPES.items():
            found = {field: array.tolist() for field, array in vars(world.read(cls)).items()}
            ids = model.rows_with(name)
            assert found.pop("entity") == ids
            assert not ids or found == as_columns(name, [model.components[e] for e in ids])


class CommandsOnSeparateMemory(Commands):
    separate_memory = True


TestCommands, TestCommandsOnSeparateMemory = Commands.TestCase, CommandsOnSeparateMemory.TestCase
TestCommands.settings = TestCommandsOnSeparateMemory.settings = settings(
    max_examples=30,
    stateful_step_count=30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def test_the_comparison_notices_rows_in_the_wrong_order():
    machine = Commands()
    machine.world.spawn(2, Frozen)
    machine.model.spawn({"Frozen": {}}), machine.model.spawn({"Frozen": {}})
    machine.the_world_equals_the_model()
    machine.model.tables[("Frozen",)].reverse()
    with pytest.raises(AssertionError):
        machine.the_world_equals_the_model()
