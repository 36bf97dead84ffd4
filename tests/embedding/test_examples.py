"""The examples build outside the checkout, and agree with Python."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import retick_checkpoint
from retick_scenes.arena import Order
from tests.cli.commands import retick
from tests.embedding.toolchain import EXAMPLES, STRICT, build, config, needs, output

pytestmark = needs("cc")


@pytest.fixture(scope="module")
def expected(arena):
    """The hash lines of the C host's game, as Python plays it."""
    with retick_checkpoint.load(arena, backend="interp", threads=1) as engine:
        lines = [f"0 {engine.state_hash():016x}"]
        for tick in range(600):
            engine.step(inputs=[Order(x=24, y=20 if tick % 200 else 4)] * (tick % 100 == 0))
            lines.append(f"{engine.tick} {engine.state_hash():016x}")
    return lines


def with_config(*options):
    flags = shlex.split(retick("config", "--cflags", "--libs", *options).stdout)
    output("cc", "-std=c11", *STRICT, "host.c", *flags, "-o", "host")


def with_pkg_config(libraries):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "retick", env=environment))
    output("cc", "host.c", *flags, f"-Wl,-rpath,{libraries}", "-o", "host")


def with_cmake(libraries, target):
    lists = Path("CMakeLists.txt")
    lists.write_text(lists.read_text().replace("retick::retick", target))
    output("cmake", "-S", ".", "-B", "build", "-GNinja", f"-Dretick_DIR={libraries}/cmake/retick")
    output("cmake", "--build", "build")
    shutil.copy("build/host", "host")


@pytest.fixture
def libraries():
    return Path(config()["cmake_dir"]).parents[1]


needs_cmake = needs("cmake", "ninja", package="cmake ninja-build")
WAYS = [
    pytest.param(lambda _: with_config(), True, id="config"),
    pytest.param(lambda _: with_config("--static"), False, id="config-static"),
    pytest.param(
        with_pkg_config, True, id="pkg-config", marks=needs("pkg-config", package="pkg-config")
    ),
    pytest.param(lambda at: with_cmake(at, "retick::retick"), True, id="cmake", marks=needs_cmake),
    pytest.param(
        lambda at: with_cmake(at, "retick::static"), False, id="cmake-static", marks=needs_cmake
    ),
]


@pytest.mark.parametrize(("make", "is_shared"), WAYS)
def test_the_host_gives_pythons_hashes_and_a_log_that_verifies(
    make, is_shared, libraries, arena, expected, cli
):
    shutil.copytree(EXAMPLES / "host", ".", dirs_exist_ok=True)
    make(libraries)
    linked = output("ldd", "host")
    assert ("libretick" in linked) == is_shared and "python3" not in linked.split("libretick")[0]
    assert output("./host", arena, "game.rtl", env={}).splitlines() == expected
    replay = cli("replay", "game.rtl", "--backend", "interp", "--threads", 1)
    assert (replay.returncode, replay.stdout.splitlines()) == (0, expected)


def test_the_host_is_short_and_explains_a_bad_file():
    source = EXAMPLES / "host" / "host.c"
    assert len(source.read_text().splitlines()) < 100
    result = subprocess.run([build("./host", source), source, "x.rtl"], capture_output=True)
    assert result.returncode == 2 and b"is not a Retick checkpoint" in result.stderr


def test_a_c_peer_and_a_python_peer_end_on_one_hash(arena):
    peer = build("./peer", EXAMPLES / "udp" / "peer.c")
    with subprocess.Popen([peer, arena], stdout=subprocess.PIPE, text=True) as in_c:
        try:
            port = in_c.stdout.readline().split()[1]
            lines = [output(sys.executable, EXAMPLES / "udp" / "peer.py", arena, port)]
            lines.append(in_c.communicate(timeout=120)[0])
        finally:
            in_c.kill()
    ours, theirs = (dict(word.split("=") for word in line.split()) for line in lines)
    assert ours["tick"] == theirs["tick"] == "300"
    assert min(int(side[count]) for side in (ours, theirs) for count in ("rollbacks", "lost")) > 0

    # The same orders with no network, each two ticks after it is given.
    with retick_checkpoint.load(arena, backend="interp", threads=1) as engine:
        for tick in range(-2, 298):
            first = [Order(x=24, y=4 if tick % 80 == 10 else 20)] * (tick % 40 == 10)
            second = [Order(x=22, y=20 if tick % 80 == 30 else 4)] * (tick % 40 == 30)
            engine.step(inputs={0: first, 1: second})
        assert ours["hash"] == theirs["hash"] == f"{engine.state_hash():016x}"


def test_config_needs_a_question(cli):
    assert cli("config").returncode == 2
    assert cli("config", "--version").stdout == config()["version"] + "\n"
