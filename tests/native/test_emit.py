"""Emitted code against the interpreter, with every instruction in both the vector and row forms."""

import dataclasses
import shutil
import subprocess
from typing import Annotated

import numpy as np
import pytest

import retick as rt
from retick import _paths
from retick.native import _compilers
from retick.native._emit import emit
from retick.script import compile_system
from retick.script._plan import Opcode
from retick_scenes.flock import fly

WEIGHTS = np.array([0.5, -1.25, 3.0, 0.0])


@rt.component
class Unit:
    position: rt.vec2
    velocity: rt.vec2
    team: rt.i32
    friend: rt.Entity
    history: Annotated[rt.Array[rt.i32], 3]
    lit: bool = False
    wealth: rt.i64 = 0
    exact: rt.f64 = 0.0


@rt.component
class Marked:
    since: rt.i64 = 0


@rt.resource
class Rules:
    costs: Annotated[rt.Array[rt.i32], 4]
    size: rt.real = 20.0
    gold: rt.i64 = 0


@rt.resource
class Census:
    teams: Annotated[rt.Array[rt.i32], 4]
    speed: rt.real = 0.0
    richest: rt.i64 = 0
    lowest: rt.real = 0.0


@rt.resource
class Odds:
    players: rt.i32 = 0
    winnings: rt.real = 0.0


@rt.resource
class Ground:
    grass: rt.real = 1.0
    wet: bool = False


@rt.input
class Wind:
    force: rt.real = 0.25


@rt.event
class Gift:
    amount: rt.i32


@rt.system
def steer(unit: rt.Mut[Unit], rules: Rules, wind: Wind, tick: rt.Tick, rng: rt.Random) -> None:
    unit.velocity += rt.vec2(rng.uniform(-1.0, 1.0), wind.force) * WEIGHTS[unit.team]
    speed = rt.length(unit.velocity)
    if speed > 3.0:
        unit.velocity = unit.velocity * (3.0 / speed)
        unit.lit = not unit.lit
    elif speed < 0.5:
        return
    unit.position += unit.velocity * tick.dt * 30.0
    unit.position = rt.vec2(unit.position.x % rules.size, unit.position.y % 20.0)


@rt.system
def tax(unit: rt.Mut[Unit], rules: Rules, census: rt.Total[Census], rng: rt.Random) -> None:
    unit.wealth += rt.i64(rules.costs[unit.team])
    unit.exact = unit.exact * 0.5 + rt.f64((unit.position.x, unit.position.y)[unit.team % 2])
    census.speed.add(rt.length(unit.velocity))
    if unit.lit:
        census.teams[unit.team].add(1)
        census.richest.max(unit.wealth)
    if rng.chance(0.1):  # These rows are run again, and must still count once.
        unit.history[rng.integers(0, 3)] += 1
        while unit.wealth > 5:
            unit.wealth //= 2
        census.lowest.min(unit.position.y)


@rt.system
def gamble(
    unit: rt.Mut[Unit],
    me: rt.Entity,
    marks: rt.Lookup[Marked],
    odds: rt.Total[Odds],
    tick: rt.Tick,
    rng: rt.Random,
) -> None:
    unit.wealth += 2 if me in marks else 1
    unit.history[0] += unit.history[2] // (unit.team - 1) + 7 % (unit.team - 2)
    unit.velocity += rt.normalize(rt.vec2(rt.cos(unit.position.x), 1.0)) / (unit.team + 9)
    odds.players.add(1)
    # On some ticks few rows take this branch, and on others most do.
    if unit.position.x < tick.index * 2:
        odds.winnings.add(rt.sin(unit.position.y) * rng.normal())
        if rng.chance(0.1):
            unit.history[2] += 1


@rt.system
def live(
    me: rt.Entity,
    unit: rt.Mut[Unit],
    commands: rt.Commands,
    emit: rt.Emit[Gift],
    tick: rt.Tick,
    rng: rt.Random,
) -> None:
    luck = rng.integers(0, 60)
    if luck == 0:
        commands.despawn(me)
    elif luck == 1:
        commands.spawn(unit, Marked(since=tick.index))
    elif luck == 2:
        commands.add(me, Marked(since=unit.wealth))
    elif luck < 9:
        commands.remove(me, Marked)
        emit.to(unit.friend, Gift(amount=luck))
    elif luck == 9 and unit.team == 0:
        emit.all(Gift(amount=1))
    if tick.index == 9:
        commands.stop()


@rt.system
def mingle(
    unit: rt.Mut[Unit],
    near: rt.Neighbours[Unit],
    units: rt.Lookup[Unit],
    marks: rt.Lookup[Marked],
    gifts: rt.Events[Gift],
    ground: rt.Grid[Ground],
) -> None:
    for other in near.nearest(unit.position, 2.0, 2):
        unit.friend = other
    for other in near.within(unit.position, 1.0):
        if other in marks:
            unit.wealth += marks[other].since
            break
        unit.velocity += near.offset(unit.position, units[other].position) * 0.125
    for gift in gifts:
        unit.wealth = unit.wealth * 3 + rt.i64(gift.amount)
    ground.deposit(unit.position, grass=-0.25 * ground.sample(unit.position).grass)


@rt.system
def herd(unit: rt.Mut[Unit], near: rt.Neighbours[Unit], units: rt.Lookup[Unit]) -> None:
    pull = unit.velocity * 0.5
    if unit.team != 2:
        for other in near.within(unit.position, 1.5):
            if units[other].team == unit.team:
                continue
            pull = pull * 0.5 + near.offset(unit.position, units[other].position)
            unit.wealth = unit.wealth * 3 + rt.i64(units[other].history[unit.team % 3])
            unit.history[units[other].team % 3] += unit.history[0] % 5 + 1
    if pull.x > 1.0:
        return
    for other in near.within(unit.position + pull, 0.75):
        unit.friend = other
    unit.velocity = rt.normalize(pull)


@rt.system
def grow(site: rt.Site[Ground], rng: rt.Random) -> None:
    site.grass += rng.uniform(0.0, 0.125) * (site.x - site.y)
    site.wet = site.grass > 1.0


@rt.system
def spread(site: rt.Site[Ground], ground: rt.Grid[Ground]) -> None:
    if site.wet:
        site.grass = (ground[site.x - 1, site.y].grass + ground[site.x, site.y + 1].grass) / 2


@rt.system(order="random")
def trade(
    unit: rt.Mut[Unit], units: rt.Lookup[rt.Mut[Unit]], me: rt.Entity, rules: rt.Mut[Rules]
) -> None:
    unit.wealth += 1
    units[me].wealth *= 2  # the very row that is running
    rules.gold = rules.gold * 3 + unit.wealth
    if unit.friend in units:
        units[unit.friend].history[1] += unit.team


@rt.system
def survey(rules: rt.Mut[Rules], ground: rt.Grid[rt.Mut[Ground]], winds: rt.Inputs[Wind]) -> None:
    large = [rt.i64(1)] * 5000
    larger = [2] * 6000
    small = [False] * 4
    for i in range(1, 5000):
        large[i] = large[i - 1] + rt.i64(larger[i + 1000]) + rules.gold
        small[i % 4] = large[i] % 3 == 0
    for player, wind in winds.with_players():
        ground[player, ground.shape[1] - 1].grass += wind.force
    rules.costs[0] = rt.i32(large[4999] % 7) + rt.i32(small[2])
    rt.check(rules.costs[0] < 9, '"); a message that is not C */ \\')
    rt.trace(rules.gold)


SYSTEMS = [steer, tax, gamble, live, mingle, herd, grow, spread, trade, survey]


def make(math, systems, count=700, **options):
    random = np.random.default_rng(3)
    engine = rt.Engine(rt.Config(math=math, seed=11), **options)
    world = engine.world
    world.add_space(Unit, "position", radius=1.0, wrap=20.0)
    world.add_grid(Ground, shape=(21, 19), edges="wrap")
    world.set_resource(Rules(costs=[1, 2, 3, 4]))
    for system in systems:
        world.add_system(system)
    units = rt.columns(
        Unit,
        position=random.uniform(-60, 60, (count, 2)),
        velocity=random.normal(size=(count, 2)),
        team=random.integers(0, 4, count),
        friend=0,
        history=[0, 0, 0],
    )
    world.spawn(count, units)
    return engine


def hashes(math, **options):
    with make(math, SYSTEMS, **options) as engine:
        found = []
        while engine.step(inputs={1: [Wind(force=0.5)], 4: [Wind(force=-1.0)]}):
            found.append(engine.state_hash())
    return found


def plans(systems, math="fp32_pinned"):
    return [compile_system(system, math=math, tick_rate_hz=60) for system in systems]


def test_the_model_uses_every_instruction():
    assert {step.opcode for plan in plans(SYSTEMS) for step in plan.instructions} == set(Opcode)


@pytest.mark.parametrize("math", ["fp32_pinned", "fpx16_16"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_compiled_code_gives_the_hashes_of_the_interpreter(math, compiler, monkeypatch):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    monkeypatch.setenv("RETICK_CC", compiler)
    reference = hashes(math, backend="interp", threads=1)
    assert len(set(reference)) == 10
    for isa in rt.instruction_sets()[0 if compiler == "gcc" else -1 :]:
        for threads in (1, 7):
            assert hashes(math, backend="native", isa=isa, threads=threads) == reference, isa


@rt.resource
class Walled:
    height: rt.i32 = 0


@rt.system
def fails_a_check(unit: rt.Mut[Unit]) -> None:
    unit.wealth += 1
    rt.check(unit.position.x < 58.0, "too far east")


@rt.system
def leaves_a_table(unit: rt.Mut[Unit]) -> None:
    if unit.position.x > 58.0:
        unit.velocity.x = WEIGHTS[unit.team - 4]


@rt.system(order="random")
def leaves_a_field(unit: rt.Mut[Unit]) -> None:
    unit.history[unit.team] = 1


@rt.system
def leaves_a_total(unit: Unit, census: rt.Total[Census]) -> None:
    census.teams[unit.team + 1].add(1)


@rt.system
def misses_among_neighbours(
    unit: rt.Mut[Unit], near: rt.Neighbours[Unit], marks: rt.Lookup[Marked]
) -> None:
    for other in near.within(unit.position, 0.1):
        unit.wealth += marks[other].since


@rt.system
def fails_in_a_crowd(unit: Unit, near: rt.Neighbours[Unit], units: rt.Lookup[Unit]) -> None:
    for other in near.within(unit.position, 0.5):
        rt.check(units[other].velocity.x < 3.0, "a neighbour is too fast")


@rt.system
def leaves_a_grid(unit: rt.Mut[Unit], walls: rt.Grid[Walled]) -> None:
    unit.team = walls[1, unit.team].height


@rt.system
def never_ends(unit: rt.Mut[Unit]) -> None:
    while unit.team == 3:
        unit.wealth += 1


@rt.system
def leaves_a_field_in_a_vector(unit: rt.Mut[Unit]) -> None:
    unit.history[unit.team] += 1


@rt.system
def looks_over_a_wall(site: rt.Site[Walled], walls: rt.Grid[Walled]) -> None:
    site.height = walls[site.x + 1, site.y].height


FAILING = [fails_a_check, leaves_a_table, leaves_a_field, leaves_a_total]
FAILING += [leaves_a_field_in_a_vector, looks_over_a_wall]
FAILING += [misses_among_neighbours, fails_in_a_crowd, leaves_a_grid, never_ends]


@pytest.mark.parametrize("system", FAILING, ids=lambda system: system.name)
def test_a_failure_is_reported_as_by_the_interpreter(system):
    messages = set()
    for backend, threads in (("interp", 1), ("native", 1), ("native", 7)):
        with make("fp32_pinned", [], 2000, backend=backend, threads=threads) as engine:
            engine.world.add_grid(Walled, shape=(2, 3), edges="error")
            engine.world.add_system(system)
            with pytest.raises(rt.RetickError, match=system.name) as failure:
                engine.step()
        messages.add(str(failure.value))
    assert len(messages) == 1


@pytest.mark.skipif("avx2" not in rt.instruction_sets(), reason="needs AVX2")
@pytest.mark.parametrize("math", ["fp32_pinned", "fpx16_16"])
def test_branches_rare_commands_and_loops_over_neighbours_are_vectorised(
    math, tmp_path, monkeypatch
):
    @rt.system
    def bounce(me: rt.Entity, unit: rt.Mut[Unit], commands: rt.Commands, rng: rt.Random) -> None:
        unit.position += unit.velocity * rng.uniform(0.5, 1.0)
        if unit.position.y < 0.0:
            unit.velocity.y = -unit.velocity.y / rt.sqrt(unit.position.x)
            if unit.velocity.y < 0.01:
                commands.despawn(me)

    if not shutil.which("gcc"):
        pytest.skip("gcc is not installed")
    monkeypatch.setenv("RETICK_CC", f"gcc -fopt-info-vec-optimized={tmp_path / 'report'}")
    for plan in plans([bounce, fly], math):
        (tmp_path / "report").write_text("")
        text = emit(plan, "run").text
        _compilers.candidates("avx2")[0].compile(text, tmp_path)
        marked = text.count(" RTK_VECTORISE(") - 1  # one defines it
        assert (tmp_path / "report").read_text().count("loop vectorized") >= marked > 0


@rt.system
def blur(site: rt.Site[Walled], walls: rt.Grid[Walled], rules: Rules) -> None:
    x, y = site.x, site.y
    site.height = walls[x - 1, y].height * 3 + walls[x + rules.costs[0], y + 1].height
    if site.height % 3 == 0:
        site.height += walls[x + 40, y - 1].height - walls[x - 30, y].height
    elif site.height % 8 == 1:
        site.height -= walls[x + x, y].height


@pytest.mark.parametrize("edges", ["wrap", "clamp"])
def test_sites_beside_a_rows_own_are_read_as_by_the_interpreter(edges):
    assert emit(*plans([blur]), "run").text.count("= rtk_sites_along(") == 4
    for shape in (1, 3), (37, 5), (1100, 9):
        found = set()
        for backend, threads in (("interp", 1), ("native", 1), ("native", 7)):
            with make("fp32_pinned", [], 0, backend=backend, threads=threads) as engine:
                engine.world.add_grid(Walled, shape=shape, edges=edges)
                engine.world.write(Walled, height=np.random.default_rng(1).integers(99, size=shape))
                engine.world.add_system(blur)
                engine.step(3)
                found.add(engine.state_hash())
        assert len(found) == 1, shape


def test_only_plain_loops_over_neighbours_run_in_groups():
    texts = [emit(plan, "run").text for plan in plans([herd, fails_in_a_crowd, mingle])]
    assert ["rtk_group_fill(" in text for text in texts] == [True, True, False]


def test_the_emitted_text_is_standard_c():
    command = ["cc", "-std=c11", "-pedantic-errors", "-fsyntax-only", "-I", _paths.c_root()]
    for plan in plans(SYSTEMS):
        text = emit(plan, "run").text
        assert subprocess.run([*command, "-xc", "-"], input=text, text=True).returncode == 0


def test_no_name_or_message_reaches_the_c_text():
    text = emit(*plans([survey]), "run").text
    assert [word for word in ("not C", "Rules", "survey", "test_emit") if word in text] == []
    [plan] = plans([steer])
    forged = dataclasses.replace(plan, strings=("add_f32(0, 0); abort",) * len(plan.strings))
    with pytest.raises(rt.RetickError, match="names no operation"):
        emit(forged, "run")
