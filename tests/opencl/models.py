"""Models that use every parallel feature, and a way to run the processor beside a device."""

from typing import Annotated

import numpy as np

import retick as rt

DEVICES = ("opencl,junk", "opencl,junk,strided,group=24")


@rt.component
class Bug:
    position: rt.vec2
    mood: rt.u32 = 0
    friend: rt.Entity = rt.Entity(0)


@rt.component
class Pack:
    items: Annotated[rt.Array[rt.i64], 3]
    open: bool = False


@rt.component
class Ill:
    pass


@rt.event
class Call:
    caller: rt.Entity
    pitch: rt.real


@rt.input
class Nudge:
    amount: rt.u32 = 0


@rt.resource
class Soil:
    scent: rt.real = 0.0
    tracks: Annotated[rt.Array[rt.i64], 2] = rt.Array([0, 0])


@rt.resource
class Census:
    count: rt.i32 = 0
    spread: rt.real = 0.0
    lowest: rt.real = 0.0
    moods: Annotated[rt.Array[rt.u64], 4] = rt.Array([0, 0, 0, 0])


@rt.system
def mingle(
    bug: rt.Mut[Bug],
    pack: rt.Mut[Pack],
    me: rt.Entity,
    near: rt.Neighbours[Bug],
    bugs: rt.Lookup[Bug],
    calls: rt.Emit[Call],
) -> None:
    for other in near.within(bug.position, 1.5):
        bug.mood = bug.mood * 31 + bugs[other].mood
        pack.items[rt.i32(bug.mood % 3)] += 1
        if pack.items[0] % 2 == 0:
            calls.to(other, Call(caller=me, pitch=bug.position.x))
    if bug.mood % 61 == 0:
        calls.all(Call(caller=me, pitch=1.0))


@rt.system
def wander(
    bug: rt.Mut[Bug],
    calls: rt.Events[Call],
    nudges: rt.Inputs[Nudge],
    soil: rt.Grid[Soil],
    census: rt.Total[Census],
    rng: rt.Random,
) -> None:
    for call in calls:
        bug.friend = call.caller
        bug.mood = bug.mood * 7 + rt.u32(call.pitch)
    for nudge in nudges:
        bug.mood += nudge.amount
    bug.position += rt.vec2(rng.uniform(-1.0, 1.0), soil.sample(bug.position).scent % 1.0 - 0.5)
    soil.deposit(bug.position, scent=rng.uniform(0.0, 3.0))
    census.add(count=1, spread=bug.position.x)
    census.min(lowest=bug.position.y)
    census.moods[rt.i32(bug.mood % 4)].add(rt.u64(bug.mood))


@rt.system
def churn(bug: Bug, me: rt.Entity, census: Census, commands: rt.Commands, rng: rt.Random) -> None:
    if rng.chance(0.1):
        commands.add(bug.friend, Pack(items=(rt.i64(bug.mood), 1, 2), open=True))
    if rng.chance(0.1):
        commands.despawn(bug.friend if rng.chance(0.5) else me)
    if rng.chance(0.12) and census.count < 2000:
        commands.spawn(bug, Pack(items=(3, 4, rt.i64(census.count))))
    if rng.chance(0.05):
        commands.remove(bug.friend, Pack)
    if rng.chance(0.05):
        commands.add(me, Ill())
    if rng.chance(0.01):
        commands.spawn(Ill())


@rt.system
def fade(site: rt.Site[Soil], soil: rt.Grid[Soil]) -> None:
    site.scent = (site.scent + soil[site.x + 1, site.y].scent) * 0.4


def hive(backend, count=300, math="fp32_pinned", extra=(), **settings):
    config = rt.Config(math=math, seed=5, churn_per_frame_budget=0, **settings)
    engine, side = rt.Engine(config, backend=backend), int(count**0.5) + 2
    world = engine.world
    world.add_space(Bug, "position", radius=1.0, wrap=side)
    world.add_grid(Soil, shape=(side, side), edges="wrap")
    for system in (mingle, wander, churn, fade, *extra):
        world.add_system(system)
    places = np.random.default_rng(1).uniform(0, side, (count, 2))
    world.spawn(
        count, rt.columns(Bug, position=places, mood=np.arange(count)), Pack(items=(0, 0, 0))
    )
    engine.measure(Census)
    return engine


@rt.component
class Dot2:
    at: rt.vec2
    radius: rt.real
    k: rt.i32
    seen: rt.u64 = 0


@rt.component
class Dot3:
    at: rt.vec3
    radius: rt.real
    k: rt.i32
    seen: rt.u64 = 0


def _searching(cls):
    @rt.system(name="search")
    def search(dot: rt.Mut[cls], near: rt.Neighbours[cls]) -> None:
        for other in near.within(dot.at, dot.radius):
            dot.seen = dot.seen * 1000003 + rt.u64(other)
        for other in near.nearest(dot.at, dot.radius, dot.k):
            dot.seen = dot.seen * 999331 + rt.u64(other)

    return search


SEARCHES = {2: (Dot2, _searching(Dot2)), 3: (Dot3, _searching(Dot3))}


def dots(backend, math, at, radius, k, *, side, wrap=None):
    """Each dot folds its neighbours in order. Churn first parts the ids' order from the rows'."""
    cls, search = SEARCHES[at.shape[1]]
    engine = rt.Engine(rt.Config(math=math, churn_per_frame_budget=0), backend=backend)
    world = engine.world
    world.add_space(cls, "at", radius=side, wrap=wrap)
    world.add_system(search)
    world.despawn(world.spawn(len(at), Ill())[::3])
    ids = world.spawn(len(at), rt.columns(cls, at=at, radius=radius, k=k))
    world.add(ids[:: 4 if len(at) < 500 else len(at) + 1][1:], Ill())
    return engine


def hashes(engine, ticks, **options):
    found = [engine.state_hash()]
    for _ in range(ticks):
        assert engine.step(**options) == 1
        found.append(engine.state_hash())
    return found


@rt.component
class Number:
    square: rt.f32
    root: rt.f32 = 0.0


@rt.system
def take_root(number: rt.Mut[Number]) -> None:
    number.root = rt.sqrt(number.square)
    number.square += 1.0


def roots(context):
    """In its fifth tick, the third entity takes the root of 9.125."""
    engine = context.engine()
    engine.world.add_system(take_root)
    engine.world.spawn(4, rt.columns(Number, square=[0.5, 1.5, 5.125, 2.0]))
    return engine
