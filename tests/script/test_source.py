"""Where a script's text and its annotations' names come from."""

import subprocess
import sys

import pytest

import retick as rt
from tests.script.models import Row, load

MODEL = """
from __future__ import annotations
from typing import Annotated
import retick as rt

def build():
    size = 3
    Count = rt.i64

    @rt.component
    class Box:
        items: Annotated[rt.Array[Count], size] = rt.Array([0] * size)

    def inner():
        @rt.system
        def fill(box: rt.Mut[Box]) -> None:
            step: Count = 1
            box.items[-1] += step
        return fill

    return inner(), Box()
"""

NOTEBOOK = '''
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
for cell in [
    "import retick as rt",
    "@rt.component\\nclass Counter:\\n    n: rt.i32 = 0",
    "@rt.function\\ndef step(n: rt.i32) -> rt.i32:\\n    return n + 1",
    "@rt.function\\ndef step(n: rt.i32) -> rt.i32:\\n    return n + rt.i32(2.5)",
    "%xmode Plain\\n@rt.system\\ndef count(c: rt.Mut[Counter]):\\n    c.n = step(c.n)",
    """engine = rt.Engine(backend="interp")
engine.world.add_system(count)
engine.world.spawn(1, Counter())
engine.step(3)
print("counted", engine.world.read(Counter).n[0])""",
    "@rt.system\\ndef faulty(c: Counter):\\n    c.n = 1",
    """try:
    rt.Engine().world.add_system(faulty)
except rt.ScriptError as error:
    print("refused", error.line, error.source)""",
]:
    shell.run_cell(cell, store_history=True).raise_error()
'''


def test_nested_definitions_work_with_postponed_annotations(tmp_path, run):
    assert run(*load(tmp_path / "model.py", MODEL).build()).items.tolist() == [[0, 0, 1]]


def test_an_edit_after_decoration_is_not_picked_up(tmp_path, run):
    path = tmp_path / "model.py"
    parts = load(path, MODEL).build()
    path.write_text(MODEL.replace("= 1", "= 22"))
    assert run(*parts).items[0, 2] == 1


@pytest.mark.parametrize("edit", [("= 1", "= 22"), ("+= step", "-=  step"), ("def b", "\ndef b")])
def test_an_edit_between_loading_and_decoration_is_refused(tmp_path, run, edit):
    path = tmp_path / "model.py"
    module = load(path, MODEL)
    path.write_text(MODEL.replace(*edit))
    with pytest.raises(rt.ScriptError, match="has changed"):
        run(*module.build())


def test_loading_an_edited_file_again_gives_the_new_script(tmp_path, run):
    path = tmp_path / "model.py"
    load(path, MODEL).build()
    assert run(*load(path, MODEL.replace("= 1", "= 22")).build()).items[0, 2] == 22


def test_a_script_without_source_is_refused(run):
    names = {"rt": rt, "Row": Row}
    exec("@rt.system\ndef lost(row: Row): pass", names)
    with pytest.raises(rt.ScriptError, match="file or a notebook"):
        run(names["lost"], Row())


def test_scripts_can_be_defined_in_a_notebook(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    result = subprocess.run([sys.executable, "-c", NOTEBOOK], capture_output=True, text=True)
    assert result.stdout.splitlines()[-2:] == ["counted 6", "refused 3 c.n = 1"], result.stderr
