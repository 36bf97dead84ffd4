"""Kernels, from Python and from the command line."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import retick as rt
import retick_checkpoint
import retick_runner
from retick_replay import Player, Recorder
from retick_scenes import arena
from tests.embedding.toolchain import EXAMPLES, build, hashes, needs, output

pytestmark = needs("cc")

MEDICS = EXAMPLES / "plugin" / "medics.c"
QUICK = ("--backend", "interp", "--threads", 1)

# The same system twice: it counts what a script has sent, and sends something back.
KERNEL = """
#include <retick/retick.h>

static rtk_status answer(void *user, rtk_engine *engine)
{
    (void)user;
    int32_t sum = 0;
    rtk_query pings = rtk_query_begin("Ping.size");
    while (rtk_query_next(engine, &pings)) {
        for (size_t row = 0; row < pings.rows; row++) {
            sum += ((const int32_t *)pings.columns[0])[row];
        }
    }
    const float shift[2] = {(float)sum * 0.1f, 1.5f};
    const rtk_value ball = {"Ball.position", shift, sizeof shift};
    rtk_status status = rtk_defer_event(engine, 0, "Pong", shift, sizeof shift);
    return status ? status : rtk_defer_spawn(engine, &ball, 1);
}

RTK_PLUGIN_API rtk_status retick_plugin(rtk_engine *engine)
{
    rtk_kernel_def def = rtk_kernel_def_default();
    def.name = "answer";
    def.uses = "Ping";
    def.every = 3;
    def.run = answer;
    return rtk_kernel_add(engine, &def);
}
"""


@rt.component
class Ball:
    position: rt.vec2
    size: rt.i32 = 7


@rt.event
class Ping:
    size: rt.i32


@rt.event
class Pong:
    shift: rt.vec2


@rt.system
def call(ball: rt.Mut[Ball], pings: rt.Emit[Ping], pongs: rt.Events[Pong]) -> None:
    pings.all(Ping(size=ball.size))
    for pong in pongs:
        ball.position += pong.shift


@rt.system(every=3)
def answer(pings: rt.Events[Ping], pongs: rt.Emit[Pong], commands: rt.Commands) -> None:
    total = 0
    for ping in pings:
        total += ping.size
    shift = rt.vec2(rt.f32(total) * 0.1, 1.5)
    pongs.all(Pong(shift=shift))
    commands.spawn(Ball(position=shift))


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    (folder / "answer.cc").write_text(KERNEL)
    (folder / "later.c").write_text(MEDICS.read_text().replace("version = 1", "version = 2"))
    (folder / "empty.c").write_text("int nothing;\n")
    for source in (MEDICS, folder / "later.c", folder / "empty.c"):
        build(folder / f"{source.stem}.so", source)
    language = ["-x", "c"] * (not shutil.which("c++"))
    build(
        folder / "answer.so", *language, folder / "answer.cc", compiler="cc" if language else "c++"
    )
    return folder


def calling(**options):
    engine = rt.Engine(rt.Config(math="fp32_pinned"), backend="interp", threads=1, **options)
    engine.world.add_system(call)
    engine.world.spawn(2, Ball(position=(0, 0)))
    return engine


def test_a_kernel_gives_the_bits_of_the_same_script(plugins):
    with calling() as scripted, calling() as in_c:
        scripted.world.add_system(answer)
        in_c.load_plugin(plugins / "answer.so")
        assert hashes(in_c, 20) == hashes(scripted, 20)
        assert in_c.world.count() == 2 + 7


def test_clones_checkpoints_and_players_get_their_kernels(plugins):
    with retick_runner.load("arena", backend="interp", threads=1) as engine:
        engine.load_plugin(plugins / "medics.so")
        engine.attach(Recorder("game.rtl"))
        engine.step(200)
        twin, loaded = engine.clone(), retick_checkpoint.loads(retick_checkpoint.dumps(engine))
        expected = hashes(engine, 100)
        assert engine.world.resource(engine.world.types["Medics"]).healed > 0
    with pytest.raises(rt.RetickError, match="'heal' is a kernel"):
        loaded.step()
    loaded.load_plugin(plugins / "medics.so")
    assert hashes(loaded.clone(), 100) == hashes(twin, 100) == expected
    with Player("game.rtl", backend="interp") as player:
        player.engine.load_plugin(plugins / "medics.so")
        assert [hash for _, hash in player.hashes()][200:] == expected


def test_a_kernel_outlasts_a_replacement_of_the_scripts(plugins):
    with calling() as engine, calling() as source, calling() as unbroken:
        for each in (engine, source, unbroken):
            each.load_plugin(plugins / "answer.so")
        engine.step(4)
        engine.replace_program(source)
        assert hashes(engine.clone(), 6) == hashes(engine, 6) == hashes(unbroken, 10)[4:]


def test_commands_take_a_plugin(plugins, cli):
    plugin = ("--plugin", plugins / "medics.so")
    whole = ("--ticks", 60, "--replay", "a.rtl", "--hashes", "whole.txt")
    assert cli("run", "arena", *whole, *QUICK, *plugin).returncode == 0
    assert cli("replay", "a.rtl", "--to", 30, "--output", "a.rtk", *QUICK, *plugin).returncode == 0
    expected = Path("whole.txt").read_text().splitlines()
    for model in ((), ("arena",)):
        rest = ("--resume", "a.rtk", "--ticks", 30, "--hashes", "rest.txt")
        assert cli("run", *model, *rest, *QUICK, *plugin).returncode == 0
        assert Path("rest.txt").read_text().splitlines() == expected[30:]
    assert (
        cli("replay", "a.rtl", "--model", "arena", *QUICK, *plugin).stdout.split("\n")[:-1]
        == expected
    )
    assert cli("diff", "a.rtl", "a.rtk", *plugin).returncode == 0
    systems = json.loads(cli("inspect", "a.rtk", "--json").stdout)["systems"]
    assert systems[-1] == {"name": "heal", "kind": "kernel", "every": 1, "version": 1}

    player = Path(sys.executable).with_name("rtk-play")
    assert output(player, *plugin, "a.rtl").splitlines() == expected


@pytest.mark.parametrize(
    ("plugin", "words"),
    [
        (None, "load the plugin that has its version 1 (--plugin LIB)"),
        ("later.so", "has version 1 of kernel 'heal', and this code is version 2"),
        ("empty.so", "is not a plugin; define"),
        ("empty.c", "cannot be loaded"),
        ("absent.so", "there is no plugin"),
    ],
)
def test_a_wrong_plugin_is_refused_by_name(plugins, cli, plugin, words):
    cli(
        "run", "arena", "--ticks", 2, "--replay", "a.rtl", *QUICK, "--plugin", plugins / "medics.so"
    )
    result = cli("replay", "a.rtl", *QUICK, *(("--plugin", plugins / plugin) if plugin else ()))
    assert result.returncode == 2 and words in result.stderr


def test_a_run_without_its_plugin_is_refused_before_it_writes(plugins, cli):
    cli("build", "arena", "--output", "a.rtk", "--plugin", plugins / "medics.so")
    result = cli("run", "--resume", "a.rtk", "--ticks", 2, "--replay", "a.rtl", *QUICK)
    assert result.returncode == 2 and "--plugin" in result.stderr
    assert not list(Path().glob("a.rtl*"))


def test_a_kernel_works_on_a_device_with_memory_of_its_own(plugins):
    with calling() as shared, calling(_separate_memory=True) as separate:
        for each in (shared, separate):
            each.load_plugin(plugins / "answer.so")
        assert hashes(separate, 20) == hashes(shared, 20)


def test_a_reloaded_model_keeps_the_plugins_of_its_engine(plugins):
    model = Path("game.py")
    model.write_text(Path(arena.__file__).read_text())
    with retick_runner.load(model, backend="interp", threads=1) as engine:
        engine.load_plugin(plugins / "medics.so")
        engine.step(2)
        before = engine.program_digest
        model.write_text(model.read_text().replace("SPEED = 0.1", "SPEED = 0.2"))
        retick_runner.Reloader().reload(engine)
        engine.step(200)
        assert engine.program_digest != before
        assert engine.world.resource(engine.world.types["Medics"]).healed > 0
