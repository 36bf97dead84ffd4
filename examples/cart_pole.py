"""A pole on a cart as a Gymnasium task, and a search for a policy over a thousand worlds at once.

python examples/cart_pole.py [FOLDER]     # with a folder, the best policy's episode is recorded
"""

import math
import sys
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

import retick as rt
import retick_gym

config = rt.Config(tick_rate_hz=50, math="fp32_pinned")

GRAVITY, FORCE = 9.8, 10.0
POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5
TRACK, TILT = 2.4, math.radians(12)
STEPS = 500


@rt.component
class Cart:
    x: rt.real = 0.0
    speed: rt.real = 0.0
    angle: rt.real = 0.0
    spin: rt.real = 0.0


@rt.input
class Push:
    right: bool = False


@rt.system
def balance(
    cart: rt.Mut[Cart], push: Push, tick: rt.Tick, rng: rt.Random, commands: rt.Commands
) -> None:
    if tick.index == 0:  # Each episode has its own seed, and so its own start.
        cart.x, cart.speed = rng.uniform(-0.05, 0.05), rng.uniform(-0.05, 0.05)
        cart.angle, cart.spin = rng.uniform(-0.05, 0.05), rng.uniform(-0.05, 0.05)
        return
    sin, cos = rt.sin(cart.angle), rt.cos(cart.angle)
    swing = POLE_MASS * HALF_LENGTH / TOTAL_MASS
    pull = (FORCE if push.right else -FORCE) / TOTAL_MASS + swing * cart.spin * cart.spin * sin
    turn = (GRAVITY * sin - cos * pull) / (HALF_LENGTH * 4 / 3 - swing * cos * cos)
    cart.x += cart.speed * tick.dt
    cart.speed += (pull - swing * turn * cos) * tick.dt
    cart.angle += cart.spin * tick.dt
    cart.spin += turn * tick.dt
    if abs(cart.x) > TRACK or abs(cart.angle) > TILT:
        commands.stop()


def build(context: rt.Context) -> rt.Engine:
    engine = context.engine()
    engine.world.add_system(balance)
    engine.world.spawn(1, Cart)
    return engine


def observe(worlds: rt.Batch) -> NDArray[Any]:
    cart = worlds.read(Cart, rows=1)
    return np.concatenate([cart.x, cart.speed, cart.angle, cart.spin], axis=1)


LIMITS = np.array([2 * TRACK, 100, 2 * TILT, 100], np.float32)
TASK = retick_gym.Task(
    observation_space=gymnasium.spaces.Box(-LIMITS, LIMITS),
    action_space=gymnasium.spaces.Discrete(2),
    observe=observe,
    act=lambda actions: [rt.columns(Push, right=actions)],
    reward=lambda worlds: np.ones(len(worlds)),
    setup_ticks=1,
)


def search(count: int = 1000) -> NDArray[np.float64]:
    """Try a random linear policy in each world, and return the one that fell least often."""
    policies, falls = np.random.default_rng(0).normal(size=(count, 4)), np.zeros(count)
    envs = retick_gym.VectorEnv(build, TASK, count)
    seen, _ = envs.reset(seed=0)
    for _step in range(2 * STEPS):
        seen, _, fell, _, _ = envs.step((seen * policies).sum(axis=1) > 0)
        falls += fell
    envs.close()
    drift = np.abs(seen).sum(axis=1)
    return np.array(policies[np.lexsort([drift, falls])[0]])


def main(folder: str | None = None) -> None:
    policy, total, is_over = search(), 0.0, False
    with retick_gym.Env(build, TASK, max_episode_steps=STEPS, record=folder) as env:
        seen, _ = env.reset(seed=1)
        while not is_over:
            seen, reward, fell, timed_out, _ = env.step(int(seen @ policy > 0))
            total, is_over = total + reward, fell or timed_out
        print(f"the policy {policy.round(2)} lasted {total:.0f} of {STEPS} steps", *env.logs)


if __name__ == "__main__":
    main(*sys.argv[1:2])
