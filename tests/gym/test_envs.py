import copy
import dataclasses
import subprocess
import sys

import numpy as np
import pytest

import retick as rt
from retick_replay import Player
from retick_runner import load
from retick_scenes.arena import Armies, Body, Match, Order, Tile

gymnasium = pytest.importorskip("gymnasium", reason="needs the extra `gym`")
from gymnasium import spaces  # noqa: E402
from gymnasium.utils.env_checker import check_env, data_equivalence  # noqa: E402
from gymnasium.vector import AutoresetMode, SyncVectorEnv  # noqa: E402

from examples import cart_pole  # noqa: E402
from retick_gym import Env, Task, VectorEnv  # noqa: E402

POLE = dataclasses.replace(
    cart_pole.TASK,
    info=lambda worlds: {
        "tick": worlds.ticks,
        "hash": worlds.state_hashes(),
        "x": cart_pole.observe(worlds)[:, 0],
        "seen": cart_pole.observe(worlds),
        "stopped": worlds.stopped,
        "word": np.where(worlds.stopped, "down", "up"),
    },
)
ARENA = Task(
    observation_space=spaces.Dict(
        places=spaces.Box(0, 48, (8, 2)), state=spaces.Tuple([spaces.Discrete(3, start=-1)])
    ),
    action_space=spaces.MultiDiscrete([48, 24]),
    observe=lambda worlds: {
        "places": worlds.read(Body, rows=8).position,
        "state": (worlds.read(Match).winner,),
    },
    act=lambda actions: [rt.columns(Order, x=actions[:, 0], y=actions[:, 1])],
    reward=lambda worlds: worlds.read(Armies).soldiers @ [1, -1],
    terminated=lambda worlds: worlds.ticks >= 600,
    draw=lambda engine: np.repeat(engine.world.read(Tile).wall.T[..., None], 3, 2).astype("u1"),
    ticks_per_step=4,
)


@pytest.fixture(scope="module")
def pole():
    with load(cart_pole.build) as engine:
        yield engine


@pytest.fixture(scope="module")
def arena():
    with load("arena", parameters={"count": 20}, backend="interp") as engine:
        yield engine


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["pole", "arena"])
def test_gymnasiums_checker_passes_a_registered_environment(name, request, monkeypatch):
    monkeypatch.setattr(gymnasium.envs.registration, "registry", {})
    given = {"model": request.getfixturevalue(name), "task": POLE if name == "pole" else ARENA}
    gymnasium.register(
        "Try-v0", Env, vector_entry_point=VectorEnv, kwargs=given, max_episode_steps=3
    )
    check_env(gymnasium.make("Try-v0").unwrapped)
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec("Try-v0", 4))
    assert isinstance(envs.unwrapped, VectorEnv)
    assert envs.reset(seed=1)[0] in envs.observation_space
    *_, truncated, info = [envs.step(envs.action_space.sample()) for _ in range(3)][-1]
    assert truncated.all() and info["episode"]["l"].tolist() == [3] * 4


def test_the_example_moves_as_gymnasiums_own_cart_pole(pole):
    ours, theirs = Env(pole, POLE), gymnasium.make("CartPole-v1").unwrapped
    theirs.reset(seed=0)
    theirs.state, fell = ours.reset(seed=0)[0].astype(float), False
    ours.action_space.seed(0)
    while not fell:
        action = ours.action_space.sample()
        seen, reward, fell, _, _ = ours.step(action)
        assert (pytest.approx(seen, abs=1e-4), reward, fell) == theirs.step(action)[:3]


def test_the_example_finds_a_policy_and_records_it(tmp_path, capsys):
    cart_pole.main(str(tmp_path))
    assert "lasted 500 of 500" in capsys.readouterr().out
    with Player(tmp_path / "episode-000000.rtl") as player:
        assert player.step(999) == 501


def play(env, actions):
    results = []
    for action in actions:
        results.append(env.step(action))
        if isinstance(env, Env) and (results[-1][2] or results[-1][3]):
            results.append(env.reset())
    return results


@pytest.mark.parametrize("vector", [False, True])
def test_a_deep_copy_goes_on_exactly_and_apart(arena, vector, tmp_path):
    options = {"max_episode_steps": 40, "record": tmp_path}
    env = VectorEnv(arena, ARENA, 2, **options) if vector else Env(arena, ARENA, **options)
    env.reset(seed=4)
    env.action_space.seed(4)
    actions = [env.action_space.sample() for _ in range(110)]
    play(env, actions[:10])
    twin, other = copy.deepcopy(env), copy.deepcopy(env)
    expected = play(twin, actions[10:])
    assert data_equivalence(play(env, actions[10:]), expected, exact=True)
    assert not data_equivalence(play(other, actions[9:-1]), expected, exact=True)
    assert (len(env.logs), twin.logs) == (4 if vector else 2, [])


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("name", ["pole", "arena"])
def test_the_vector_form_gives_what_sync_vector_env_gives(name, mode, request):
    given = request.getfixturevalue(name), POLE if name == "pole" else ARENA
    ours = VectorEnv(*given, 4, autoreset_mode=mode, max_episode_steps=18)
    theirs = SyncVectorEnv([lambda: Env(*given, max_episode_steps=18)] * 4, autoreset_mode=mode)
    assert ours.metadata["autoreset_mode"] is mode
    assert ours.observation_space == theirs.observation_space

    def same(call):
        mine, reference = call(ours), call(theirs)
        assert data_equivalence(plain(mine), plain(reference), exact=True)
        assert ours.np_random_seed == theirs.np_random_seed
        return mine

    ours.action_space.seed(0)
    same(lambda envs: envs.reset(seed=9))
    ends = 0
    for _ in range(60):
        actions = ours.action_space.sample()
        _, _, terminated, truncated, _ = same(lambda envs: envs.step(actions))  # noqa: B023
        ended = terminated | truncated
        ends += ended.sum()
        if mode is AutoresetMode.DISABLED and ended.any():
            with pytest.raises(gymnasium.error.ResetNeeded):
                ours.step(actions)
            same(lambda envs: envs.reset(options={"reset_mask": ended}))  # noqa: B023
    assert ends >= 12
    same(lambda envs: envs.reset(seed=[3, None, 3, None]))


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple) or getattr(value, "dtype", None) == np.dtype(object):
        return [plain(item) for item in value]
    return value


def test_chosen_episodes_become_logs_and_none_is_replaced(pole, tmp_path):
    hashes = []
    for _ in range(2):
        with Env(pole, POLE, record=tmp_path / "logs", record_when=lambda n: n != 1) as env:
            for steps in (3, 4, 0, 5):
                env.reset()
                play(env, [0, 1, 0, 1, 0][:steps])
                hashes.append((steps + 1, env.engine.state_hash()))
    assert [path.name for path in env.logs] == ["episode-000000-2.rtl", "episode-000003-2.rtl"]
    assert len(list((tmp_path / "logs").iterdir())) == 4
    for path, last in zip(env.logs, [hashes[4], hashes[7]], strict=True):
        with Player(path) as player:
            assert list(player.hashes())[-1] == last


@pytest.mark.parametrize(
    ("change", "action", "words"),
    [
        ({"observe": lambda worlds: np.zeros(4)}, 0, r"observe.*shape \(4,\); give shape \(1, 4\)"),
        ({"reward": lambda worlds: 1.0}, 0, r"reward.*give shape \(1,\)"),
        ({"info": lambda worlds: {"a": 1}}, 0, "a value for each world"),
        ({"action_space": spaces.Text(3)}, 0, "a fixed shape"),
        ({"act": None}, 0, "give a function"),
        ({}, [0, 1], r"the action has shape \(2,\)"),
        ({}, 7, "Push.right: 7"),
    ],
)
def test_a_bad_task_or_action_is_explained(pole, change, action, words):
    with pytest.raises(rt.RetickError, match=words):
        env = Env(pole, dataclasses.replace(POLE, **change))
        env.reset()
        env.step(action)


@pytest.mark.parametrize("seed", [1.5, -1, [1, 2.5], "ab"])
def test_a_seed_is_a_whole_number(pole, seed):
    with pytest.raises(rt.RetickError, match=r"seed is .*; give an integer"):
        VectorEnv(pole, POLE, 2).reset(seed=seed)


def test_stepping_needs_a_reset(pole):
    for env, action in (Env(pole, POLE), 0), (VectorEnv(pole, POLE, 2), [0, 0]):
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(action)


def test_without_gymnasium_the_import_names_the_extra():
    code = "import sys; sys.modules['gymnasium'] = None; import retick_gym"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError" in result.stderr and "[gym]" in result.stderr
