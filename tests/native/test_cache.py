import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import retick as rt
from retick import _paths
from retick.native import _cache
from tests.native.counter import count

MODEL = """
import retick as rt

STEP = 2

@rt.component
class Counter:
    value: rt.i32 = 1

@rt.function
def changed(value: rt.i32) -> rt.i32:
    return value + STEP

@rt.system
def advance(counter: rt.Mut[Counter]) -> None:
    counter.value = changed(counter.value)

with rt.Engine(rt.Config(), backend="native") as engine:
    engine.world.add_system(advance)
    engine.world.spawn(1, Counter())
    engine.step()
    print(engine.world.read(Counter).value[0])
"""


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    return tmp_path / "model.py"


def run(model):
    return int(subprocess.run([sys.executable, model], stdout=subprocess.PIPE, check=True).stdout)


def test_each_edit_recompiles_and_a_new_process_alone_does_not(model, use_compiler, monkeypatch):
    compiler = use_compiler()

    def result_and_runs():
        before = len(compiler.runs)
        return run(model), len(compiler.runs) - before

    assert result_and_runs() == (3, 2)  # the self-test, and the model
    assert result_and_runs() == (3, 0)
    model.write_text("# Moving a script changes no code.\n" + MODEL)
    assert result_and_runs() == (3, 0)
    model.write_text(MODEL.replace("STEP = 2", "STEP = 5"))
    assert result_and_runs() == (6, 1)
    model.write_text(MODEL.replace("value + STEP", "value - STEP"))
    assert result_and_runs() == (-1, 1)
    monkeypatch.setenv("RETICK_CC", f"{compiler.path} -DA_FLAG")
    assert result_and_runs() == (-1, 2)
    assert result_and_runs() == (-1, 0)


def test_another_compiler_header_or_path_recompiles(use_compiler, tmp_path, monkeypatch):
    compiler = use_compiler()
    assert count(isa="baseline") == (5, "native")
    use_compiler(last="-DUPGRADED")
    count(isa="baseline")
    assert len(compiler.runs) == 4

    for folder in ("ops", "core"):
        shutil.copytree(_paths.c_root() / folder, tmp_path / folder)
    header = tmp_path / "ops" / "ops.h"
    header.write_text(header.read_text() + "#define rtk_add_f32 rtk_sub_f32\n")
    monkeypatch.setattr(_paths, "c_root", lambda: tmp_path)
    assert count(isa="baseline") == (-3, "native")

    if "avx2" in rt.instruction_sets():
        count(isa="avx2")
        assert "-mavx2" in compiler.runs[-1]


def test_processes_that_start_together_all_succeed(model, cache, use_compiler):
    compiler = use_compiler()
    children = [subprocess.Popen([sys.executable, model], stdout=subprocess.PIPE) for _ in range(4)]
    assert [(child.communicate()[0], child.returncode) for child in children] == [(b"3\n", 0)] * 4
    assert not list(cache.glob("work-*"))
    runs = compiler.runs
    assert run(model) == 3
    assert compiler.runs == runs


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], lambda data: data[:20] + b"\xff" + data[21:]],
    ids=["truncated", "altered"],
)
def test_a_damaged_entry_is_rebuilt(model, cache, use_compiler, damage):
    compiler = use_compiler()
    run(model)
    for pattern, runs in (("*.so", 1), ("*", 2)):
        before = len(compiler.runs)
        for path in cache.glob(pattern):
            path.write_bytes(damage(path.read_bytes()))
        assert run(model) == 3
        assert len(compiler.runs) == before + runs


def test_compiling_keeps_the_cache_within_its_limit(cache, monkeypatch):
    monkeypatch.setattr(_cache, "MOST_FILES", 4)
    assert [count(step)[0] for step in (2.0, 3.0, 4.0, 5.0)] == [5, 10, 17, 26]
    assert len(list(cache.iterdir())) <= 4 + 2


def test_an_entry_cannot_serve_another_key(cache, tmp_path):
    store = _cache.open_cache()
    (tmp_path / "built.so").write_bytes(b"code")
    path = store.put_library("first", tmp_path / "built.so")
    shutil.copy(cache / "first", cache / "second")
    assert (store.library("first"), store.library("second")) == (path, None)


def test_the_cache_is_private_whatever_the_umask(cache):
    before = os.umask(0)
    try:
        count()
    finally:
        os.umask(before)
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    assert list(cache.glob("*.so"))


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ("open", "other users have access"),
        ("parent", "any user could replace it"),
        ("file", "File exists"),
        ("foreign", "belongs to another user"),
        ("foreign parent", "another user could replace it"),
    ],
)
def test_an_unsafe_folder_is_left_alone(cache, events, monkeypatch, flaw, reason):
    cache.parent.mkdir()
    if flaw == "file":
        cache.touch()
    else:
        cache.mkdir(0o700)
    if flaw in ("open", "parent"):
        (cache if flaw == "open" else cache.parent).chmod(0o777)
    if flaw.startswith("foreign"):
        real = Path.stat

        def foreign(path, **options):
            status = real(path, **options)
            owner = status.st_uid + (path == (cache if flaw == "foreign" else cache.parent))
            return os.stat_result((*status[:4], owner, *status[5:]))

        monkeypatch.setattr(Path, "stat", foreign)

    assert count() == count() == (5, "native")
    assert not list(cache.parent.rglob("*.so"))
    [warning] = [event for event in events if event["event"] == "native/cache_unusable"]
    assert reason in warning["message"]
    assert stat.S_IMODE(_cache.open_cache().folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("limit", [("MOST_FILES", 8), ("MOST_BYTES", 4 * 1064)])
def test_a_full_cache_drops_what_was_used_longest_ago(cache, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(_cache, *limit)
    store = _cache.open_cache()
    (cache / "work-abandoned").mkdir()
    os.utime(cache / "work-abandoned", (0, 0))
    for number in range(20):
        (tmp_path / "built.so").write_bytes(bytes(1000))
        path = store.put_library(str(number), tmp_path / "built.so")
        for file in (path, cache / str(number)):
            os.utime(file, (number, number))
        assert store.library("0")
        store.prune()
    assert len(list(cache.iterdir())) == 8
    assert [n for n in range(20) if store.library(str(n))] == [0, 17, 18, 19]
