"""The command-line forms of Laige's laige-detcheck."""

import itertools
from pathlib import Path

import pytest

from retick_detcheck import _laige

HASHES = [f"{tick} {tick * 255:016x}\n" for tick in range(4)]


def program(name, text, code=0):
    Path(f"{name}.out").write_text(text)
    Path(name).write_text(f'#!/bin/sh\necho "$@" > {name}.args\ncat {name}.out\nexit {code}\n')
    Path(name).chmod(0o755)
    return f"./{name}"


def test_the_generator_gives_laiges_numbers():
    assert list(itertools.islice(_laige.generator(0x1234567890ABCDEF), 3)) == [
        0x6C6322B836E9CA2A,
        0x80CBB0CE4F5F5B15,
        0xC1C40F25ED01D33B,
    ]


def test_the_built_in_scenarios(detcheck):
    label = "synthetic[seed=0x2a ticks=16 build=Release]"
    assert detcheck("--scenario=synthetic", "--ticks=16", "--seed=42")[:2] == (
        0,
        f"detcheck scenario=synthetic result=OK ticks=16\n  run-a: {label}\n  run-b: {label}\n",
    )
    assert detcheck("--scenario=synthetic-perturbed")[:2] == (
        1,
        "detcheck scenario=synthetic-perturbed result=DIVERGED first_diff_tick=7\n"
        "  run-a: 7 bc1c2c4482fb9e20\n  run-b: 7 f083a4375d8bc5ed\n",
    )


@pytest.mark.parametrize(
    ("second", "code", "ending"),
    [
        ("".join(HASHES).replace("\n", "\r\n").strip(), 0, "OK ticks=4\n  run-a: "),
        ("".join(HASHES).replace("1fe", "1ff"), 1, "tick=2\n  run-a: 2 00000000000001fe\n"),
        ("".join(HASHES[:3]), 1, "tick=3\n  run-a: stream ends: 4 ticks\n  run-b: stream ends: 3"),
    ],
)
def test_two_programs_are_compared_and_so_is_their_kept_output(detcheck, second, code, ending):
    a, b = program("a", "".join(HASHES)), program("b", second)
    status, out, _ = detcheck(f"--run-a={a}", f"--run-b={b}", "--", "--ticks", "a b", "-x")
    assert status == code and ending in out
    assert Path("b.args").read_text() == "--ticks a b -x\n"
    Path("both").write_text(out)
    status, out, _ = detcheck("--compare-combined=both")
    assert status == code and ending in out and out.startswith("detcheck scenario=combined ")


@pytest.mark.parametrize(
    ("text", "code", "cause"),
    [
        ("", 0, "has no lines"),
        ("".join(HASHES), 3, "exited with status 3"),
        ("".join(HASHES).upper(), 0, "line 2 of run-b"),
        ("".join(HASHES[1:]), 0, "it must be `0 `"),
        (f"0{HASHES[0]}", 0, "line 1"),
        (f"{HASHES[0]}\n", 0, "line 2"),
        pytest.param("".join(f"{n} {n:016x}\n" for n in range(65537)), 0, "over 65536", id="long"),
    ],
)
def test_a_failed_program_or_a_bad_stream_is_no_divergence(detcheck, text, code, cause):
    a, b = program("a", "".join(HASHES)), program("b", text, code)
    status, out, err = detcheck(f"--run-a={a}", f"--run-b={b}")
    assert status == 2 and cause in err and "result=" not in out


@pytest.mark.parametrize(
    "arguments",
    [
        ["--scenario=other"],
        ["--scenario=synthetic", "--ticks=0"],
        ["--scenario=synthetic", "--ticks=65537"],
        ["--scenario=synthetic", "--run-a=a", "--run-b=b"],
        ["--scenario=synthetic", "flock"],
        ["--scenario=synthetic", "--matrix=full"],
        ["--run-a=true"],
        ["--run-a=./none", "--run-b=./none"],
        ["--compare-combined=none"],
        [f"--compare-combined={__file__}"],
    ],
)
def test_misuse_exits_with_2(detcheck, arguments):
    code, out, err = detcheck(*arguments)
    assert (code, out) == (2, "") and err
