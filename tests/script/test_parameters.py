"""Each kind of system parameter, through an engine."""

from typing import Annotated

import numpy as np
import pytest
import structlog

import retick as rt
from tests.script.models import Row


@rt.component
class Marked:
    pass


@rt.component
class Body:
    position: rt.vec2
    mass: rt.i32 = 1


@rt.resource
class Bank:
    gold: rt.i32 = 0
    top: rt.real = 0.0
    centre: rt.vec2 = rt.vec2(0.0, 0.0)
    teams: Annotated[rt.Array[rt.i32], 2] = rt.Array([0, 0])


@rt.resource
class Soil:
    grass: rt.i32 = 0
    wind: rt.vec2 = rt.vec2(0.0, 0.0)


@rt.input
class Order:
    amount: rt.i32 = 7


@rt.event
class Hit:
    damage: rt.i32


def test_filters_choose_the_entities(engine):
    @rt.system
    def marked(row: rt.Mut[Row], _: rt.With[Marked]):
        row.n = 1

    @rt.system(after=marked)
    def unmarked(row: rt.Mut[Row], _: rt.Without[Marked]):
        row.n += 2

    world = engine.world
    world.add_system(marked)
    world.add_system(unmarked)
    entities = np.concatenate([world.spawn(1, Row(), Marked()), world.spawn(1, Row())])
    engine.step(1)
    assert world.read(Row, entities).n.tolist() == [1, 2]


def test_tick_gives_the_clock(engine, run):
    @rt.system
    def clock(row: rt.Mut[Row], tick: rt.Tick):
        row.big, row.x, row.n, row.wide = tick.index, tick.dt, tick.rate_hz, tick.dt

    run(clock, Row())
    engine.step(2)
    result = engine.world.read(Row)
    assert (result.big[0], result.x[0], result.n[0], result.wide[0]) == (2, 1 / 64, 64, 1 / 64)


def test_draws_have_their_distributions(run):
    @rt.system
    def draw(row: rt.Mut[Row], rng: rt.Random):
        row.x, row.y = rng.uniform(2, 4), rng.normal(5, 2)
        row.n, row.flag = rng.integers(-1, 2), rng.chance(0.25)
        row.big = rng.integers(0, 2**40)

    result = run(draw, Row(), count=4000)
    assert 2 <= result.x.min() < 2.01 < 3.99 < result.x.max() < 4
    assert (result.y.mean(), result.y.std()) == pytest.approx((5, 2), abs=0.15)
    assert set(result.n.tolist()) == {-1, 0, 1}
    assert result.flag.mean() == pytest.approx(0.25, abs=0.03)
    assert result.big.max() > 2**39


def test_draws_are_numbered_in_the_order_that_they_run(maths):
    @rt.function
    def roll(rng: rt.Random) -> rt.i32:
        return rng.integers(0, 10**9)

    @rt.system(name="dice")
    def straight(row: rt.Mut[Row], rng: rt.Random):
        row.ints = [roll(rng), roll(rng), roll(rng), roll(rng), 0, 0, 0, 0]

    @rt.system(name="dice")
    def winding(row: rt.Mut[Row], rng: rt.Random):
        for i in range(row.n):
            row.ints[i] = roll(rng)
        if row.n < 3:
            row.ints[row.n] = roll(rng)
        row.ints[3] = roll(rng)

    results = []
    for system in (straight, winding):
        with rt.Engine(rt.Config(math=maths), backend="interp") as engine:
            engine.world.add_system(system)
            engine.world.spawn(2, Row(n=[2, 3]))
            engine.step(1)
            results.append(engine.world.read(Row).ints[:, :4])
    assert results[0].tolist() == results[1].tolist()
    assert len(set(results[0].flat)) == 8


@pytest.mark.parametrize(("order", "expected"), [(None, [13, 21, 32]), ("rows", [13, 33, 63])])
def test_lookups_see_earlier_writes_only_in_a_sequential_system(engine, order, expected):
    @rt.system(order=order)
    def follow(row: rt.Mut[Row], rows: rt.Lookup[Row], bodies: rt.Lookup[Body]):
        if row.other in rows and row.other not in bodies:
            row.n = row.n * 10 + rows[row.other].n

    engine.world.add_system(follow)
    entities = engine.world.spawn(3, Row(n=[1, 2, 3]))
    engine.world.write(Row, entities, other=np.roll(entities, 1))
    engine.step(1)
    assert engine.world.read(Row).n.tolist() == expected


def test_a_write_through_a_lookup_shows_in_ones_own_row(run):
    @rt.system(order="rows")
    def alias(me: rt.Entity, row: rt.Mut[Row], rows: rt.Lookup[rt.Mut[Row]]):
        same = rows[me]
        row.n = 1
        same.n += 1
        row.m = row.n
        row.n = 5
        row.big = rt.i64(same.n)

    result = run(alias, Row())
    assert (result.m[0], result.big[0]) == (2, 5)


@pytest.mark.parametrize("order", [None, "rows"])
def test_neighbours(engine, run, order):
    @rt.system(order=order)
    def look(row: rt.Mut[Row], body: Body, near: rt.Neighbours[Body], bodies: rt.Lookup[Body]):
        for other in near.within(body.position, 2):
            row.n += bodies[other].mass
            row.v += near.offset(body.position, bodies[other].position)
        for rank, other in enumerate(near.nearest(body.position, 5, k=2)):
            row.ints[rank] = bodies[other].mass
            row.other = other

    engine.world.add_space(Body, "position", radius=2, wrap=(20, 20))
    places = [(0.5, 1), (19.5, 1), (2, 1), (10, 10)]
    result = run(look, Row(), Body(position=places, mass=[1, 2, 4, 8]), count=4)
    assert result.n.tolist() == [6, 1, 1, 0]
    assert result.v[:, 0].tolist() == [0.5, 1, -1.5, 0]
    assert result.ints[:, :2].tolist() == [[2, 4], [1, 4], [1, 2], [0, 0]]
    assert result.other.tolist() == [*result.entity[[2, 2, 1]], 0]


def test_commands(engine):
    @rt.component
    class Trail:
        points: Annotated[rt.Array[rt.vec2], 2]
        age: rt.i32 = 9

    @rt.system
    def act(me: rt.Entity, body: Body, commands: rt.Commands):
        if body.mass == 1:
            commands.despawn(me)
            commands.spawn(Trail(points=[body.position, rt.vec2(3, 4)]), Marked())
        elif body.mass == 2:
            commands.add(me, Row(n=5))
            commands.remove(me, Body)
        else:
            commands.stop()

    engine.world.add_system(act)
    engine.world.spawn(3, Body(position=(1, 2), mass=[1, 2, 3]))
    assert engine.step(5) == 1
    trail = engine.world.read(Trail)
    assert (trail.points.tolist(), trail.age.tolist()) == ([[[1, 2], [3, 4]]], [9])
    assert engine.world.read(Row).n.tolist() == [5]
    assert engine.world.read(Body).mass.tolist() == [3]


def test_events_reach_one_entity_or_all(engine, run):
    @rt.system
    def send(me: rt.Entity, row: Row, emit: rt.Emit[Hit]):
        emit.to(me, Hit(damage=row.n))
        if row.n == 1:
            emit.all(Hit(9))

    @rt.system(after=[send])
    def receive(row: rt.Mut[Row], hits: rt.Events[Hit]):
        for hit in hits:
            row.m = row.m * 10 + hit.damage

    @rt.system(after="send")
    def audit(bank: rt.Mut[Bank], hits: rt.Events[Hit]):
        bank.gold = sum(hit.damage for target, hit in hits.with_targets() if target)

    engine.world.add_system(send)
    engine.world.add_system(audit)
    assert run(receive, Row(n=[1, 2]), count=2).m.tolist() == [19, 92]
    assert engine.world.resource(Bank).gold == 3


def test_inputs_come_by_player_and_then_by_arrival(engine):
    @rt.system
    def obey(bank: rt.Mut[Bank], orders: rt.Inputs[Order], last: Order):
        bank.gold, bank.top = 0, last.amount
        for player, order in orders.with_players():
            bank.gold = bank.gold * 100 + player * 10 + order.amount

    engine.world.add_system(obey)
    engine.step(1, inputs={2: [Order(1)], 1: [Order(3), Order(2)]})
    bank = engine.world.resource(Bank)
    assert (bank.gold, bank.top) == (131221, 1)
    engine.step(1)
    assert engine.world.resource(Bank).top == 7


def test_totals_restart_each_tick(engine, run):
    @rt.system
    def count(row: Row, total: rt.Total[Bank]):
        total.add(gold=row.n, centre=row.v)
        total.centre.y.add(1)
        total.top.max(row.v.x)
        total.teams[row.n % 2].add(1)

    run(count, Row(n=[1, 2, 3], v=[(-1, 0), (-2, 0), (-4, 1)]), count=3)
    engine.step(1)
    bank = engine.world.resource(Bank)
    assert (bank.gold, bank.top, list(bank.centre), list(bank.teams)) == (6, -1, [-7, 4], [1, 2])


def test_a_total_restarts_even_if_the_optimiser_finds_it_unreachable(engine, run):
    @rt.system
    def count(row: Row, total: rt.Total[Bank]):
        rounds = 0
        if rounds > 0:
            total.gold.add(row.n)
            total.teams[row.n].add(1)

    engine.world.write(Bank, gold=9, teams=[4, 5])
    run(count, Row(n=1))
    bank = engine.world.resource(Bank)
    assert (bank.gold, list(bank.teams)) == (0, [0, 0])


def test_sites_read_their_grid_as_it_was(engine):
    @rt.system
    def shift(site: rt.Site[Soil], grid: rt.Grid[Soil]):
        width, height = grid.shape
        site.grass = grid[site.x - 1, site.y].grass
        site.wind = rt.vec2(width * 10 + height, rt.i32(grid.contains(site.x - 1, site.y + 1)))

    engine.world.add_grid(Soil, shape=(3, 2), edges="wrap")
    engine.world.add_system(shift)
    engine.world.write(Soil, grass=[[1, 2], [3, 4], [5, 6]])
    engine.step(1)
    soil = engine.world.read(Soil)
    assert soil.grass.tolist() == [[5, 6], [1, 2], [3, 4]]
    assert soil.wind[..., 1].tolist() == [[0, 0], [1, 0], [1, 0]]
    assert set(soil.wind[..., 0].flat) == {32}


def test_entities_sample_and_deposit_in_three_dimensions(engine, run):
    @rt.system
    def graze(row: rt.Mut[Row], grid: rt.Grid[Soil]):
        grid.deposit(row.w, grass=-1, wind=(0.5, 1))
        row.n = grid.sample(row.w).grass * 10 + grid.shape[2]

    engine.world.add_grid(Soil, shape=(2, 2, 3), edges="wrap")
    engine.world.write(Soil, grass=np.arange(12).reshape(2, 2, 3))
    assert run(graze, Row(w=(-0.25, 0.75, 2)), count=2).n.tolist() == [83, 83]
    soil = engine.world.read(Soil)
    assert (soil.grass[1, 0, 2], soil.wind[1, 0, 2].tolist()) == (6, [1, 2])


def test_a_sequential_system_swaps_sites_and_spends_a_resource(engine, run):
    @rt.function
    def swap(grid: rt.Grid[rt.Mut[Soil]], x: rt.i32) -> None:
        grid[x, 0], grid[x + 1, 0] = grid[x + 1, 0], grid[x, 0]

    @rt.system(order="rows")
    def spend(row: Row, bank: rt.Mut[Bank], grid: rt.Grid[rt.Mut[Soil]]):
        if bank.gold >= 2:
            bank.gold -= 2
            swap(grid, row.n)

    engine.world.add_grid(Soil, shape=(4, 1))
    engine.world.write(Soil, grass=[[1], [2], [3], [4]])
    engine.world.set_resource(Bank(gold=5))
    run(spend, Row(n=[0, 1, 2]), count=3)
    assert engine.world.read(Soil).grass.ravel().tolist() == [2, 3, 1, 4]
    assert engine.world.resource(Bank).gold == 1


def test_trace_logs_each_value_under_its_expression(run):
    @rt.system
    def tell(row: Row):
        rt.trace("look", row.n + 1, row.v, line=row.flag)

    with structlog.testing.capture_logs() as events:
        run(tell, Row(n=2, v=(0.5, 1)))
    (event,) = (event for event in events if "row.n + 1" in event)
    assert [event[key] for key in ("row.n + 1", "row.v.x", "row.v.y", "line_")] == [
        3,
        0.5,
        1,
        False,
    ]
    assert event["line"] == tell.function.__code__.co_firstlineno + 2


def test_every_spelling_of_a_total_adds(engine):
    @rt.system
    def spend(body: Body, total: rt.Total[Bank]):
        total.gold += body.mass
        total.add("gold", 10)
        total.add(total.gold, 100)
        total.teams[body.mass] += 1
        total.teams.add(body.mass, 10)
        total.add("teams", 0, 7)
        total.centre.y += 0.5
        total.add(Bank(gold=1000, top=0.25))

    engine.world.add_system(spend)
    engine.world.spawn(3, Body(position=(0, 0)))
    engine.step()
    bank = engine.world.resource(Bank)
    assert (bank.gold, list(bank.teams), bank.centre, bank.top) == (3333, [21, 33], (0, 1.5), 0.75)


def test_every_spelling_of_a_deposit_adds(engine):
    @rt.resource
    class Heat:
        level: rt.i32 = 0

    @rt.system
    def warm(body: Body, heat: rt.Grid[Heat]):
        heat.deposit(body.position, 1)
        heat.deposit(body.position, "level", 10)
        heat.deposit(body.position, Heat(level=100))

    engine.world.add_grid(Heat, shape=(2, 2))
    engine.world.add_system(warm)
    engine.world.spawn(2, Body(position=(1.5, 0)))
    engine.step()
    assert engine.world.read(Heat).level.tolist() == [[0, 0], [222, 0]]


def test_a_class_stands_for_its_defaults_in_commands(engine):
    @rt.system
    def mark(me: rt.Entity, _: rt.With[Body], commands: rt.Commands):
        commands.add(me, Marked)
        commands.spawn(Row, Marked)

    engine.world.add_system(mark)
    engine.world.spawn(2, Body(position=(0, 0)))
    engine.step()
    assert (engine.world.count(Marked), engine.world.count(Row)) == (4, 2)


@pytest.mark.parametrize("orders", [0, 3])
def test_inputs_events_and_neighbours_have_a_length_and_a_truth(engine, orders):
    @rt.system
    def count(
        body: rt.Mut[Body], near: rt.Neighbours[Body], given: rt.Inputs[Order], hits: rt.Events[Hit]
    ):
        body.mass = len(near.within(body.position, 1.0)) + 10 * len(given) + len(hits)
        if given and not hits:
            body.mass += 100

    engine.world.add_space(Body, "position", radius=1.0)
    engine.world.add_system(count)
    engine.world.spawn(3, Body(position=[(0, 0), (1, 0), (2, 0)]))
    engine.step(inputs=[Order()] * orders)
    assert (engine.world.read(Body).mass - (130 if orders else 0)).tolist() == [1, 2, 1]
