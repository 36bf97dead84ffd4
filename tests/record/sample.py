"""A small model that puts some of everything into a file.

Run with a folder, it writes the fuzzers' first inputs there.
"""

import sys
from pathlib import Path
from typing import Annotated

import retick as rt
import retick_colony as rc
from retick_replay import RollbackSession
from tests.record import files, library

TICKS = 10


@rt.component
class Ball:
    position: rt.vec2
    mass: rt.f64 = 1.0
    marks: Annotated[rt.Array[bool], 2] = rt.Array([True, False])


@rt.component
class Hot:
    pass


@rt.resource
class Score:
    touches: Annotated[rt.Array[rt.i32], 2] = rt.Array([0, 0])
    bonus: rt.i64 = 0


@rt.resource
class Floor:
    owner: rt.Entity = rt.Entity(0)
    wear: rt.f32 = 0.0


@rt.input
class Push:
    force: rt.real = 0.0


@rt.event
class Touch:
    push: rt.vec2


@rt.system
def drift(ball: rt.Mut[Ball], pushes: rt.Inputs[Push], rng: rt.Random, tick: rt.Tick) -> None:
    ball.position.y += rt.sin(rng.uniform(-1.0, 1.0)) * tick.dt
    for player, push in pushes.with_players():
        ball.position.x += push.force * player


@rt.system
def touch(
    ball: Ball,
    near: rt.Neighbours[Ball],
    balls: rt.Lookup[Ball],
    emit: rt.Emit[Touch],
    score: rt.Total[Score],
) -> None:
    for other in near.nearest(ball.position, 1.0, k=1):
        emit.to(other, Touch(push=near.offset(ball.position, balls[other].position) * 0.01))
        score.touches[rt.i32(ball.marks[0])].add(1)


@rt.system(every=2)
def recoil(me: rt.Entity, ball: rt.Mut[Ball], touches: rt.Events[Touch], do: rt.Commands) -> None:
    seen = [0] * 3
    for event in touches:
        ball.position += event.push
        seen[rt.i32(event.push.x > 0)] += 1
    if seen[1] > 1:
        do.add(me, Hot())
    elif seen[0] > 3:
        do.despawn(me)
        do.spawn(Ball(position=ball.position))


@rt.system(order="random")
def claim(me: rt.Entity, ball: Ball, floor: rt.Grid[rt.Mut[Floor]], push: Push) -> None:
    rt.check(push.force < 100, "the push is too hard")
    tile = floor.sample(ball.position)
    if not tile.owner:
        tile.owner = me
    floor.deposit(ball.position, wear=1.0)


@rt.system(after=claim)
def mend(tile: rt.Site[Floor], floor: rt.Grid[Floor]) -> None:
    tile.wear = (tile.wear + floor[tile.x + 1, tile.y].wear) * 0.25


@rt.host_system
def reward(score: rt.Mut[Score]) -> None:
    score.bonus += int(score.touches.sum())


def build(math="fpx16_16", systems=(drift, touch, recoil, claim, mend, reward)):
    engine = rt.Engine(rt.Config(seed=5, math=math), backend="interp", threads=1)
    world = engine.world
    world.add_space(Ball, "position", radius=1.0, wrap=(4.0, None))
    world.add_grid(Floor, shape=(3, 2), edges="wrap")
    for system in systems:
        world.add_system(system)
    ids = world.spawn(7, Ball(position=[(0.4 * i, 0.1 * i * i) for i in range(7)]))
    world.add(ids[:2], Hot)
    world.despawn(ids[5:])
    return engine


def checkpoint(math="fpx16_16"):
    """Return a checkpoint with free slots, pending events and queued inputs."""
    with build(math) as engine:
        engine.step(2)
        engine.feed({0: [Push(force=0.1)], 3: [Push(force=0.2)]})
        return library.encode(engine)


def record(path, math="fpx16_16", *, last_force=0.0):
    """Record a run with each kind of command, and return its hashes."""
    with build(math) as engine:
        engine.step(0)
        library.start_recording(engine, path, keyframe_ticks=4)
        hashes, world = [engine.state_hash()], engine.world
        for tick in range(TICKS):
            if tick == 1:
                ids = world.spawn(2, Ball(position=[(1, 1), (2, 2)]))
                world.write(Ball, ids, mass=3.0)
                world.add(ids, Hot)
                world.remove(ids[0], Hot)
                world.despawn(ids[1])
                world.write(Floor, wear=2.0)
                engine.reseed(9)
            force = last_force if tick == TICKS - 1 else 0.125
            engine.step(inputs={1: [Push(force=force)]} if tick % 3 == 0 else None)
            hashes.append(engine.state_hash())
    return hashes


def record_replacement(path):
    """Record a run that loses and reorders systems while events are pending."""
    with build() as engine, build(systems=(touch, claim, drift, recoil)) as other:
        engine.step(0)
        library.start_recording(engine, path, keyframe_ticks=4)
        engine.step(3)
        engine.replace_program(other)
        engine.step(3, inputs={1: [Push(force=0.125)]})
        return engine.state_hash()


@rt.function
def decay(cell: rc.RateCell):
    return (1.0 - cell.species[0] * cell.growth_rate,)


@rt.function
def leak(cell: rc.RateCell):
    flux = 0.1 * (cell.species[0] - cell.signals[0])
    return (1.0 - flux / cell.volume,), (flux,)


def grow_colony(simulation):
    """Use each of the colony's commands, and return the hash after each tick."""
    engine, hashes = simulation.engine, {}

    def step(run=simulation.step):
        run(0.05)
        hashes[engine.tick] = engine.state_hash()

    spec = rc.SignalGridSpec(
        signal_count=1,
        shape=(4, 3, 1),
        origin=(-6, -4, 0),
        spacing=(4, 4, 1),
        diffusion=[2],
        advection=[(0, 0, 0)],
        integration=rc.SignalIntegrationKind.BACKWARD_EULER,
        solver=rc.SignalSolveParameters(max_iterations=100),
    )
    simulation.configure_signal_grid(spec)
    first, second = (simulation.add_cell(rc.CellInit(position=(0, y, 0))) for y in (0, 0.9))
    simulation.add_plane_constraint(rc.PlaneConstraintInit(point=(0, -0.4, 0)))
    simulation.set_species_rate_plan(decay)
    step()
    simulation.divide(first, 0.4)
    simulation.set_species(second, [0.5])
    simulation.relax_cell_mechanics()
    step()
    simulation.set_coupled_rate_plan(leak)
    step()
    simulation.add_box_constraint(rc.BoxConstraintInit(center=(0, 2.2, 0)))
    step(simulation.step_yielding)
    flow = rc.SignalGridVelocityField(
        x_faces=[0] * 3 + [0.5] * 9 + [0] * 3, y_faces=[0] * 16, z_faces=[0] * 24
    )
    simulation.set_velocity_field(flow)
    simulation.apply_flow_drift(0.05)
    simulation.set_signal_levels([0.25] * 12)
    simulation.import_state(simulation.export_state())
    step(simulation.step_yielding)
    simulation.remove_cell(second)
    step()
    return hashes


def record_colony(path):
    """Record a colony's run, and return its hashes and a checkpoint of its end."""
    simulation = rc.Simulation(species_count=1, threads=1)
    with simulation.engine as engine:
        library.start_recording(engine, path, keyframe_ticks=4)
        return {0: engine.state_hash()} | grow_colony(simulation), library.encode(engine)


def build_peer():
    return build(systems=(drift, touch, recoil, claim, mend))


def messages_to_a_peer(*, joins_late):
    """What player 0 of three gets in a short game, in the form that fuzz_packet.c takes."""
    settings = {"input_delay": 1, "max_prediction": 3, "repeat": [Push]}
    with build_peer() as ours, build_peer() as theirs:
        host = RollbackSession(theirs, players=3, local=[1, 2, 0][: 2 + joins_late], **settings)
        if joins_late:
            host.advance(3, inputs=[Push(force=0.25)])
            messages = [host.invite(0)]
            peer = RollbackSession.join(ours, messages[0], **settings)
        else:
            messages, peer = [], RollbackSession(ours, players=3, local=0, **settings)
        for turn in range(5):
            host.advance(2, inputs={1 + turn % 2: [Push(force=0.125 * turn)]})
            messages.append(host.packet())
            peer.receive(messages[-1])
            peer.advance(2)
            host.receive(peer.packet())
    return b"".join(message[:-9] + b"\xc1" * 4 for message in messages)


def write_corpus(folder):
    for target in ("checkpoint", "log", "packet", "plan"):
        (folder / target).mkdir(parents=True, exist_ok=True)
    for math in ("fp32_pinned", "fpx16_16"):
        (folder / "checkpoint" / math).write_bytes(checkpoint(math))
        record(folder / "log" / math, math)
    record_replacement(folder / "log" / "replacement")
    (folder / "checkpoint" / "colony").write_bytes(record_colony(folder / "log" / "colony")[1])
    with build_peer() as engine:
        engine.step(0)
        (folder / "peer.rtk").write_bytes(library.encode(engine))
    for name, joins_late in (("start", False), ("invitation", True)):
        (folder / "packet" / name).write_bytes(messages_to_a_peer(joins_late=joins_late))
    (folder / "world.rtk").write_bytes(checkpoint())
    for system in files.bodies(files.read(checkpoint()), files.PROGRAM)[0]["systems"]:
        if "plan" in system:
            (folder / "plan" / system["name"]).write_bytes(system["plan"])


if __name__ == "__main__":
    write_corpus(Path(sys.argv[1]))
