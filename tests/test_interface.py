"""interface.txt and the references say what the code does, and a break cannot slip into them."""

import re
import sys

import pytest

import retick as rt
from retick_cli import _main

pytest.importorskip("gymnasium", reason="needs the extra `gym`")
from tools import describe_c_api, generate_ffi, generate_reference, interface

FIX = "run .venv/bin/python -m tools.interface"
LISTED = interface.LISTING.read_text(encoding="utf-8")
pytestmark = pytest.mark.skipif(sys.maxsize < 2**32, reason="the layouts are of 64-bit targets")


def test_the_interface_is_the_listed_one():
    now = interface.listing()
    assert interface.broken(LISTED, now) == [], "users may rely on these"
    assert interface.broken(now, LISTED) == [], f"these are new: make them private, or {FIX}"


@pytest.mark.parametrize("reference", [describe_c_api, generate_reference], ids=["c", "python"])
def test_a_reference_is_what_the_code_says(reference):
    is_current = reference.PAGE.read_text(encoding="utf-8") == reference.page()
    assert is_current, f"a public name or its description has changed; {FIX}"


def test_the_reference_has_every_member_of_the_main_classes():
    page = generate_reference.PAGE.read_text(encoding="utf-8")
    sections = dict(re.findall(r"### (\w+)\n(.*?)(?=\n##)", page, re.DOTALL))
    for cls in (rt.Engine, rt.World, rt.Batch):
        listed = set(re.findall(r"^- `(\w+)", sections[cls.__name__], re.MULTILINE))
        assert listed - {cls.__name__} == {name for name in dir(cls) if not name.startswith("_")}


def test_planted_breaks_are_refused_by_name_and_additions_are_not(monkeypatch, tmp_path, capsys):
    def declarations(*arguments, read=generate_ffi.declarations):
        for text in read(*arguments):
            yield text.replace("restore(uint64_t saved)", "restore(uint32_t saved)").replace(
                "(rtk_isa isa)", "(rtk_isa renamed)"
            )

    monkeypatch.setattr(generate_ffi, "declarations", declarations)
    monkeypatch.setattr(rt.Engine, "step", lambda self, ticks=1, *, inputs=None, new=0: 0)
    monkeypatch.setattr(rt.Engine, "reseed", lambda self, seed, *, needed: None)
    monkeypatch.setattr(rt.Batch, "step", lambda self, ticks=1, *, inputs=(), mask=None: 0)
    monkeypatch.setattr(rt, "__all__", [name for name in rt.__all__ if name != "lerp"])
    monkeypatch.delitem(_main.COMMANDS, "config")
    monkeypatch.setattr(interface, "LISTING", tmp_path / "interface.txt")
    interface.LISTING.write_text(LISTED, encoding="utf-8")

    assert interface.main([]) == 1
    assert interface.LISTING.read_text(encoding="utf-8") == LISTED
    lost = [text.strip() for text in capsys.readouterr().out.splitlines()[1:]]
    assert "retick config --cflags" in lost
    assert [text for text in lost if not text.startswith("retick config")] == [
        "retick.Batch.step(ticks=1) | inputs=None",
        "retick.Engine.reseed(seed)",
        "retick.lerp(a, b, t)",
        "void rtk_floats_restore(uint64_t)",
    ]
