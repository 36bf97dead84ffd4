"""The figures of docs/limits.md. tests/readers holds those of files."""

import re

import pytest

import retick as rt
from tests.manual.pages import ROOT

CONSTANTS = {
    "Entities": ("native/core", "RTK_MAX_ROWS"),
    "Sites": ("native/core", "MAX_SITES"),
    "Types": ("native/include", "RTK_MAX_TYPES"),
    "Systems": ("native/include", "RTK_MAX_SYSTEMS"),
    "Fields": ("native/include", "RTK_MAX_FIELDS"),
    "Elements": ("native/include", "RTK_MAX_ARRAY_LENGTH"),
    "Bytes": ("native/include", "RTK_MAX_NAME"),
    "Ticks": ("native/core", "MAX_TICK_RATE"),
    "Threads": ("native/core", "RTK_MAX_THREADS"),
    "Modules": ("native/include", "RTK_MAX_MODULES"),
    "Nested": ("native/include", "RTK_MAX_TRANSACTIONS"),
    "Instructions": ("native/colony", "MOST_INSTRUCTIONS"),
    "Outputs": ("native/colony", "MOST_CHANNELS"),
    "Players": ("native/include", "RTK_MAX_PLAYERS"),
}


def stated(what):
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    return int(re.search(rf"^\| {what}\b[^|]*\| ([\d,]+)", page, re.M)[1].replace(",", ""))


@pytest.mark.parametrize("what", CONSTANTS)
def test_a_stated_limit_is_the_cores(what):
    folder, name = CONSTANTS[what]
    source = b"".join(file.read_bytes() for file in (ROOT / folder).rglob("*.[ch]")).decode()
    assert int(re.search(rf"#define {name} (\w+?)u?\b", source)[1], 0) == stated(what)


def test_an_engine_takes_the_stated_types_and_systems_and_names_the_limit_beyond():
    def tag(number):
        return rt.component(type(f"Tag{number}", (), {}))

    def idle() -> None:
        pass

    with rt.Engine(backend="interp", threads=1) as engine:
        engine.world.register(*map(tag, range(stated("Types") - 1)))
        with pytest.raises(rt.RetickError, match=str(stated("Types"))):
            engine.world.register(tag("s"))
        for number in range(stated("Systems")):
            engine.world.add_system(rt.host_system(name=f"idle{number}")(idle))
        with pytest.raises(rt.RetickError, match=str(stated("Systems"))):
            engine.world.add_system(rt.host_system(idle))
        assert engine.step() == 1
