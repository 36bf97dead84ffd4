"""Models with one fault each, between two systems that have none."""

import ctypes
import os
import time

import numpy as np

import retick as rt

config = rt.Config(math="fp32_pinned")

COUNT = 6
NAMES = ("ant", "bee", "cod", "doe", "eel", "fox", "gnu", "hen", "ibis", "jay")


@rt.component
class Body:
    position: rt.vec2
    heat: rt.f32 = 1.0


@rt.system
def drift(body: rt.Mut[Body], rng: rt.Random) -> None:
    body.position.x += rng.uniform(-1.0, 1.0)


@rt.system
def spread(body: rt.Mut[Body], near: rt.Neighbours[Body]) -> None:
    """It writes both fields too, so only running can tell that it is not the culprit."""
    body.heat *= 1.0
    for other in near.within(body.position, 3.0):
        body.position.y = body.position.y * 0.5 + rt.f32(rt.u64(other) % 7) * body.heat


def engine_with(context, *systems):
    engine = context.engine()
    engine.world.add_space(Body, "position", radius=3.0)
    for system in (drift, *systems, spread):
        engine.world.add_system(system)
    engine.world.spawn(COUNT, Body(position=[(n, 0) for n in range(COUNT)]))
    return engine


def sound(context):
    return engine_with(context)


def is_odd_one_out():
    return os.environ.get("PYTHONHASHSEED") == "1"


@rt.host_system
def cool(body: rt.Mut[Body]) -> None:
    body.heat *= 0.5


def hosted(context):
    engine = engine_with(context, cool)

    class Wind:
        def on_tick(self, engine):
            engine.world.spawn(1, Body(position=(engine.tick, 0)))

    engine.attach(Wind())
    return engine


@rt.host_system
def stamp(body: rt.Mut[Body], tick: rt.Tick) -> None:
    if tick.index == 4:
        body.heat[2] = time.time_ns() % 2**24


def clock(context):
    return engine_with(context, stamp)


def outside_state(context):
    calls = []

    @rt.host_system(every=3)
    def tally(body: rt.Mut[Body]) -> None:
        calls.append(None)
        body.heat[1] = len(calls)

    return engine_with(context, tally)


def set_of_strings(context):
    engine = engine_with(context)
    for place, name in enumerate(set(NAMES)):
        engine.world.spawn(1, Body(position=(place, 1), heat=NAMES.index(name)))
    engine.reseed(5)
    return engine


def set_of_systems(context):
    engine = context.engine()
    for name in set(NAMES):

        @rt.system(name=name)
        def stir(body: rt.Mut[Body], rng: rt.Random) -> None:
            body.heat = body.heat * 0.5 + rng.uniform(0.0, 1.0)

        engine.world.add_system(stir)
    engine.world.spawn(1, Body(position=(0, 0)))
    return engine


def sorted_strings(context):
    """Another hash seed gives it another heap too."""
    junk = [bytearray(hash(name) % 2**16) for name in set(NAMES)]
    engine = engine_with(context)
    for place, name in enumerate(sorted(set(NAMES))):
        engine.world.spawn(1, Body(position=(place / 4, 1), heat=NAMES.index(name)))
    del junk
    return engine


def flipped_bit(context):
    flips = context.parameter("flip", False) or is_odd_one_out()

    @rt.host_system
    def glitch(body: rt.Mut[Body], tick: rt.Tick) -> None:
        if tick.index == 136 and flips:
            body.heat.view(np.uint32)[3] ^= 1

    return engine_with(context, glitch)


def stray_command(context):
    engine = engine_with(context)
    first = engine.world.read(Body).entity[:1]

    class Hand:
        def on_tick(self, engine):
            if engine.tick == 3 and is_odd_one_out():
                engine.world.write(Body, first, heat=2.0)

    engine.attach(Hand())
    return engine


def write_around(context):
    engine = context.engine()
    engine.world.add_system(drift)
    engine.world.spawn(COUNT, Body(position=(0, 0)))
    [table] = engine.world.tables(Body)

    @rt.host_system
    def sneak(tick: rt.Tick) -> None:
        if tick.index == 2:
            ctypes.c_float.from_address(table.heat.ctypes.data).value = 8.0

    engine.world.add_system(sneak)
    return engine


def crash(context):
    @rt.host_system
    def fall(tick: rt.Tick) -> None:
        if tick.index == 2 and is_odd_one_out():
            os.write(2, b"last words\n")
            os.abort()

    return engine_with(context, fall)


def failure(context):
    always = context.parameter("always", False)

    @rt.host_system
    def trip(tick: rt.Tick) -> None:
        if tick.index == 2 and (always or is_odd_one_out()):
            raise ValueError("tripped")

    return engine_with(context, trip)


@rt.component
class Terms:
    a: rt.f32
    b: rt.f32
    c: rt.f32
    result: rt.f32 = 1.0


@rt.system
def multiply_and_add(terms: rt.Mut[Terms]) -> None:
    terms.result = terms.a * terms.b + terms.c


@rt.system
def wave(terms: rt.Mut[Terms]) -> None:
    terms.c = rt.sin(terms.a)
    terms.result = rt.exp(terms.b)


def fusable(context):
    """(1 + 2^-12)^2 rounds to 1 + 2^-11, and only a fused operation keeps the 2^-24 beyond."""
    engine = engine_with(context, multiply_and_add)
    engine.world.spawn(300, Terms(a=1 + 2**-12, b=1 + 2**-12, c=-(1 + 2**-11)))
    return engine


def polynomials(context):
    """Fusing changes about one result in a thousand, so it takes many, with all their bits."""
    engine = engine_with(context, wave)
    values = np.arange(20_000) / 1237
    engine.world.spawn(len(values), Terms(a=values, b=-values, c=0.0))
    return engine
