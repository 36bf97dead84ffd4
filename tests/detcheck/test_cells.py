"""Matrices, and builds by a compiler that only pretends."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import retick as rt
from retick import _paths
from retick.script._plan import Opcode, Order
from retick_detcheck import Cell, _edges, check
from retick_detcheck._matrix import as_toml, cells_of
from retick_runner import load
from tests.detcheck import faults
from tests.detcheck.test_faults import record

COMPILER = """#!/bin/sh
[ "$1" = --version ] && exec echo pretend 1.0
echo "$@" >> "$0.calls"
case "$*" in *-DBROKEN*) echo "error: no such luck" >&2; exit 1;; esac
for word; do [ "$last" = -o ] && output=$word; last=$word; done
cp "$0.player" "$output"
"""
PLAYER = f"""#!/bin/sh
case "$*" in
*"--threads 5"*) echo "out of cheese" >&2; exit 3;;
*"--threads 7"*) exit 0;;
esac
exec {Path(sys.executable).with_name("rtk-play")} "$@"
"""


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("RETICK_CACHE_DIR", str(tmp_path / "cache"))
    path = tmp_path / "pretend"
    path.write_text(COMPILER)
    path.chmod(0o755)
    path.with_suffix(".player").write_text(PLAYER)
    return path


def compiled(compiler):
    """The sources that it was given since the last time."""
    calls = compiler.with_suffix(".calls")
    text = calls.read_text() if calls.exists() else ""
    calls.unlink(missing_ok=True)
    return sorted(Path(name) for name in re.findall(r"-c (\S+)", text))


def test_objects_are_built_once_and_again_only_if_what_they_include_changes(
    compiler, tmp_path, monkeypatch
):
    root = shutil.copytree(_paths.c_root(), tmp_path / "c", ignore=shutil.ignore_patterns("lib"))
    (root / "module").mkdir()
    (root / "module" / "new.c").write_text('#define NAME "module/new.h"\n#include NAME\n')
    (root / "module" / "new.h").write_text('#include "inner.h"\n')
    (root / "module" / "inner.h").write_text("")
    monkeypatch.setattr(_paths, "c_root", lambda: root)
    stresses = ["rollback", "drop-caches", "rehash", "hostile-floats"]
    cells = [Cell(compiler=str(compiler), threads=2, stress=stress) for stress in stresses]
    log = record(tmp_path / "a.rtl", faults.hosted, 10)

    result = check(log, matrix=cells)
    assert result.ok and {cell.toolchain for cell in result.cells} == {"pretend 1.0"}
    assert {cell.unverified for cell in result.cells} == {("cool",)}
    sources = compiled(compiler)
    assert len(set(sources)) == len(sources)
    assert {*root.glob("core/*.c"), root / "module/new.c", root / "player/main.c"} < set(sources)

    (root / "module" / "inner.h").write_text("// edited")
    assert check(log, matrix=cells[:1]).ok
    assert compiled(compiler) == [root / "module" / "new.c"]


def test_each_way_to_go_wrong_has_its_verdict_and_its_stderr(compiler, tmp_path):
    cells = [Cell(compiler=str(compiler), threads=threads) for threads in (5, 7)]
    cells += [Cell(compiler=str(compiler), flags=("-DBROKEN",)), Cell(compiler="no-such-cc")]
    crashed, silent, broken, missing = check(faults.sound, matrix=cells, ticks=3).cells
    assert crashed.verdict == silent.verdict == "CRASHED"
    assert "status 3\nout of cheese" in crashed.detail and "with 0 of 4 hashes" in silent.detail
    assert broken.verdict == "BUILD_FAILED" and "no such luck" in broken.detail
    assert missing.verdict == "SKIPPED" and "install no-such-cc" in missing.detail


def test_a_process_that_makes_no_progress_is_killed_and_one_that_does_is_not(tmp_path):
    from retick_detcheck._check import _verdict
    from retick_detcheck._processes import Processes

    options = {"timeout": 0.5, "output": tmp_path / "out", "to_stdout": True}
    hung = Processes(1).run(["sh", "-c", "echo thinking >&2; exec sleep 60"], **options)
    assert _verdict(hung, 0, False) == "HUNG" and hung.account.endswith("killed\nthinking")
    slow = "for n in 1 2 3 4 5 6 7 8 9 10; do echo $n; sleep 0.1; done"
    assert Processes(1).run(["sh", "-c", slow], **options).code == 0


def test_a_missing_tool_is_never_a_pass(detcheck, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "ziglang", None)
    record("a.rtl", faults.sound, 3)
    built = ["a.rtl", "--matrix", "full", "--cell", "gcc-O0-*", "--cell", "zig-O3-wasm32"]
    code, out, _ = detcheck(*built)
    assert code == 1 and "result=FAILED" in out
    assert re.search(r"SKIPPED +gcc-O0.* install gcc\n.*SKIPPED +zig.*pip install.*\[matrix\]", out)
    code, out, _ = detcheck(*built, "--cell", "installed-baseline")
    assert code == 0 and "1 of 3 cells agree; 2 skipped" in out
    assert detcheck(*built, "--cell", "installed-baseline", "--require-all")[0] == 1
    assert all(cell.compiler is None and cell.backend == "interp" for cell in cells_of("quick"))


def test_the_full_matrix_spans_what_is_promised():
    built = [cell for cell in cells_of("full") if cell.compiler]
    assert len(built) >= 16
    assert {cell.compiler for cell in built} == {"gcc", "clang", "zig"}
    assert {cell.target for cell in built} == {"x86_64", "aarch64", "riscv64", "wasm32"}
    assert {cell.optimisation for cell in built} == {"O0", "O3", "native", "sanitize"}
    assert {cell.isa for cell in built} == {None, *rt.instruction_sets()}


def test_a_file_multiplies_its_lists(tmp_path):
    path = tmp_path / "m.toml"
    path.write_text(
        'include = "quick"\n[[cell]]\ncompiler = ["gcc", "zig"]\nthreads = [1, 2]\nflags = ["-g"]'
    )
    own = [Cell(compiler=c, threads=t, flags=("-g",)) for c in ("gcc", "zig") for t in (1, 2)]
    assert cells_of(path) == [*cells_of("quick"), *own]
    for cell in [*cells_of("full"), *own]:
        path.write_text(as_toml(cell))
        assert cells_of(path) == [cell]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no cells"),
        ("[[cell", "not valid TOML"),
        ("version = 2", "this Retick reads 1"),
        ("include = ['quick']", "include is"),
        ("[cell]\nthreads = 1", r"start each with \[\[cell\]\]"),
        ("[[cell]]\nthread = 1", "did you mean 'threads'"),
        ("[[cell]]\nthreads = 0", "from 1 to 256"),
        ("[[cell]]\nthreads = []", "threads is"),
        ("[[cell]]\nisa = {a = 1}", "isa is"),
        ("[[cell]]\ntarget = 'wasm32'", "give a compiler too"),
        ("[[cell]]\ncompiler = 'gcc'\nflags = '-g'", "give a list"),
        ("[[cell]]\ncompiler = 'gcc'\nflags = [\"\\u0000\"]", "give a list"),
        ("[[cell]]\nname = '../up'", "use letters"),
        ("[[cell]]\nname = 'a'\nthreads = [1, 2]", "2 cells are named 'a'"),
    ],
)
def test_a_bad_matrix_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(rt.RetickError, match=cause):
        cells_of(tmp_path / "m.toml")


def test_the_edges_model_has_every_operation_in_both_executors():
    table = (_paths.c_root() / "ops" / "table.h").read_text()
    used = {Order.PARALLEL: set(), Order.ROWS: set()}
    for math in ("fpx16_16", "fp32_pinned"):
        with load(_edges.build, math=math, backend="interp") as engine:
            for _, plan in engine._program.plans:
                steps = (step for step in plan.instructions if step.opcode is Opcode.OP)
                used[plan.order] |= {plan.strings[step.immediates[0]] for step in steps}
    every = set(re.findall(r"^RTK_OP\d\((\w+),", table, re.MULTILINE))
    assert len(every) > 200 and used == dict.fromkeys(used, every)
    assert {len(values) for values in _edges.VALUES.values()} == {_edges.COUNT}
