"""`retick build --emit-c`."""

import platform
import shutil
from pathlib import Path

import pytest

import retick as rt
import retick_runner
from retick.native import c_files
from retick_colony import Simulation
from tests.embedding import zoo
from tests.embedding.toolchain import STRICT, build, config, hashes, needs, output

pytestmark = needs("cc")

# It is both C and C++.
HOST = r"""
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "zoo.h"

#define OK(call) assert((call) == RTK_OK)

int main(void)
{
    rtk_load_def file = rtk_load_def_default();
    file.path = "zoo.rtk";
    rtk_engine *engine;
    OK(rtk_checkpoint_load(&file, &engine, NULL, NULL, 0));
    OK(zoo_bind(engine));

    rtk_entity bare;
    rtk_value nothing = {"Animal", NULL, 0};
    zoo_Animal animal;
    OK(rtk_world_spawn(engine, &nothing, 1, &bare));
    OK(zoo_Animal_get(engine, bare, &animal));
    assert(memcmp(&animal, &zoo_Animal_initial, sizeof animal) == 0);
    assert(animal.mood == zoo_Mood_WILD && animal.default_ == UINT64_MAX);

    animal.trail[1][2] = 4;
    animal.friend_ = bare;
    rtk_value values[] = {zoo_Animal_value(&animal), zoo_the_____tag____value()};
    OK(rtk_world_spawn(engine, values, 2, NULL));
    zoo_Weather weather = {{0.8f, -0.6f}};
    OK(zoo_Weather_set(engine, &weather));

    rtk_step_def step = rtk_step_def_default();
    for (int tick = 0; tick < ZOO_TICK_RATE_HZ; tick++) {
        zoo_Treat treat = {true, tick};
        uint64_t hash;
        OK(zoo_Treat_feed(engine, 0, &treat));
        OK(rtk_engine_step(engine, &step, NULL));
        OK(rtk_engine_hash(engine, &hash));
        printf("%" PRIu64 "\n", hash);
    }
    rtk_engine_destroy(engine);
}
"""


def load(model=zoo.__file__, **options):
    return retick_runner.load(model, backend="interp", threads=1, **options)


def plugin_of(engine, *flags, edit=lambda text: text, compiler="cc"):
    for name, text in c_files(engine, "model").items():
        Path(name).write_text(edit(text))
    return build("model.so", "-DRTK_AS_PLUGIN", *flags, "model.c", compiler=compiler)


@needs("c++")
def test_a_host_in_c_or_cpp_uses_the_typed_header(cli):
    assert cli("build", zoo.__file__, "--output", "zoo.rtk", "--emit-c", "made").returncode == 0
    build("zoo.o", "-O2", "-c", "made/zoo.c", "-Wconversion", "-Wno-unused-command-line-argument")
    with load() as engine:
        world = engine.world
        [bare] = world.spawn(1, rt.columns(zoo.Animal, position=(0, 0)))
        trail = [(1, -2.5, 0.1), (1, -2.5, 4)]
        world.spawn(1, rt.columns(zoo.Animal, position=(0, 0), trail=trail, friend=bare), zoo.Tag())
        world.set_resource(zoo.Weather(turn=(0.8, -0.6)))
        expected = []
        for tick in range(60):
            engine.step(inputs=[zoo.Treat(fresh=True, new=tick)])
            expected.append(str(engine.state_hash()))
    for compiler, source in ("cc", "host.c"), ("c++", "host.cc"):
        Path(source).write_text(HOST)
        assert (
            output(build("./host", "-Imade", source, "zoo.o", compiler=compiler)).split()
            == expected
        )


@pytest.mark.slow
def test_a_scene_gives_the_interpreters_hashes_on_each_path():
    with load("arena") as engine:
        plugin = plugin_of(engine, "-O2")
        expected = hashes(engine, 200)
    for isa in rt.instruction_sets():
        with load("arena", isa=isa) as engine:
            engine.load_plugin(plugin)
            assert hashes(engine, 200) == expected


@pytest.mark.parametrize("scene", ["ecosystem", "flock", "life", "schelling", "a colony"])
def test_what_other_models_give_is_valid_c(scene):
    owner = Simulation() if scene == "a colony" else load(scene)
    for name, text in c_files(getattr(owner, "engine", owner), "model").items():
        Path(name).write_text(text)
    output("cc", "-std=c11", *STRICT, *config()["cflags"], "-fsyntax-only", "model.c")


def test_it_is_the_emitted_code_that_runs():
    with load() as honest, load() as planted:
        planted.load_plugin(
            plugin_of(planted, edit=lambda c: c.replace("= rtk_sin_", "= rtk_cos_"))
        )
        assert hashes(planted, 1) != hashes(honest, 1)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_hosts_eager_flags_give_the_same_bits_or_a_refusal(compiler):
    if not shutil.which(compiler):
        pytest.skip(f"run: apt-get install {compiler}")
    native = ["-march=native"] * (platform.machine() == "x86_64")
    with load() as honest, load() as engine:
        plugin = plugin_of(engine, "-O3", *native, "-ffp-contract=fast", compiler=compiler)
        try:
            engine.load_plugin(plugin)
        except rt.RetickError as error:
            assert compiler == "clang" and "has fused or reordered" in str(error)
        assert hashes(engine, 20) == hashes(honest, 20)


@pytest.fixture(scope="module")
def zoo_plugin(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, load() as engine:
        patch.chdir(tmp_path_factory.mktemp("zoo"))
        return Path(plugin_of(engine)).resolve()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("0.125", "0.25", "has a system 'circle' that the program lacks, or has with other code"),
        ("friend: rt.Entity", "friend: rt.u64", "has a type 'Animal'"),
        ("fp32_pinned", "fpx16_16", "has a type 'Animal'"),
        ("    engine.world.register(Tag)\n", "", "has a type 'the"),
        ("    return engine", "    engine.world.add_system(idle)\n    return engine", "'idle'"),
    ],
)
def test_code_of_another_program_is_refused_by_name(zoo_plugin, old, new, words):
    idle = "\n@rt.system\ndef idle(weather: Weather) -> None:\n    pass\n"
    Path("edited.py").write_text(Path(zoo.__file__).read_text().replace(old, new) + idle)
    with load("edited.py") as engine, pytest.raises(rt.RetickError, match=words) as caught:
        engine.load_plugin(zoo_plugin)
    assert caught.value.code == "mismatch"


def test_comments_and_line_numbers_do_not_count(zoo_plugin):
    Path("edited.py").write_text("# More.\n\n" + Path(zoo.__file__).read_text())
    with load("edited.py") as engine, load() as honest:
        engine.load_plugin(zoo_plugin)
        assert hashes(engine, 3) == hashes(honest, 3)


def test_code_of_another_release_is_refused():
    with rt.Engine(backend="interp") as engine:
        plugin = plugin_of(engine, edit=lambda c: c.replace('.release = "', '.release = "9'))
        with pytest.raises(rt.RetickError, match=r"emitted by Retick 9\d"):
            engine.load_plugin(plugin)


def test_files_are_replaced_only_if_asked_and_if_they_are_ours(cli):
    command = ("build", "particles", "--output", "2 game.rtk", "--emit-c", "made")
    assert cli(*command).stdout.splitlines()[1:] == ["wrote made/n2_game.c", "wrote made/n2_game.h"]
    Path("2 game.rtk").unlink()
    assert "--overwrite" in cli(*command).stderr and not Path("2 game.rtk").exists()
    assert cli(*command, "--overwrite").returncode == 0
    Path("made/n2_game.c").write_text("// My own.\n")
    assert "was not written by --emit-c" in cli(*command, "--overwrite").stderr
    assert Path("made/n2_game.c").read_text() == "// My own.\n"
    assert cli(*command[:-1], "2 game.rtk", "--overwrite").returncode == 2


def test_names_that_clash_in_c_are_refused():
    with rt.Engine(backend="interp") as engine:
        for name in ("a b", "a_b"):
            engine.world.register(rt.component(name=name)(type("Tag", (), {})))
        with pytest.raises(rt.RetickError, match="both give the C name m_a_b_value"):
            c_files(engine, "m")
