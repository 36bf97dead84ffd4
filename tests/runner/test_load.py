import os
import sys
import textwrap

import pytest
from structlog.testing import capture_logs

import retick as rt
from retick_runner import load

COUNTER = """\
import retick as rt
{header}

@rt.component
class Counter:
    value: rt.i32 = 0

@rt.system
def count(counter: rt.Mut[Counter]) -> None:
    counter.value += {step}

def build(context):
    engine = context.engine()
    engine.world.add_system(count)
    engine.world.spawn(context.parameter("count", 3), Counter())
    context.parameter("found", lambda _: None)(Counter)
    return engine
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="model.py", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(textwrap.dedent(text).encode(encoding))
        # Every version of a file looks the same to a cache that goes by size and time.
        os.utime(path, (1_000_000, 1_000_000))
        return path

    return write


def counter(header="", step=1):
    return COUNTER.format(header=header, step=step)


def values_after_a_tick(path, **parameters):
    found = []
    with load(
        path, parameters={"found": lambda kind: found.append(kind), **parameters}, backend="interp"
    ) as engine:
        engine.step(1)
        return engine.world.read(found[0]).value.tolist()


def failure(model, **options):
    with pytest.raises(rt.RetickError) as caught:
        load(model, backend="interp", **options)
    return caught.value


def test_a_file_is_built_with_its_parameters(write):
    assert values_after_a_tick(write(counter(step=2)), count=4) == [2] * 4


def test_a_scene_is_the_same_by_name_path_and_function():
    from retick_scenes import particles

    hashes = []
    for model in ("particles", particles.__file__, particles.build):
        with load(model, seed=3, parameters={"count": 50}, backend="interp") as engine:
            engine.step(20)
            hashes.append(engine.state_hash())
    assert hashes == [hashes[0]] * 3


def test_arguments_override_the_models_config(write):
    path = write(counter('config = rt.Config(tick_rate_hz=25, seed=4, math="fp32_pinned")'))
    with load(path) as engine:
        assert engine.config == rt.Config(tick_rate_hz=25, seed=4, math="fp32_pinned")
    with load(path, seed=0, math="fpx16_16") as engine:
        assert engine.config == rt.Config(tick_rate_hz=25)


@pytest.mark.parametrize(("seed", "ignored"), [(None, []), (1, []), (5, [("seed", 5, 1)])])
def test_a_setting_that_build_ignores_is_warned_of(seed, ignored):
    with capture_logs() as events:
        load(lambda context: rt.Engine(rt.Config(seed=1)), seed=seed).shutdown()
    warnings = [each for each in events if each["event"] == "config/override_ignored"]
    assert [(each["key"], each["given"], each["used"]) for each in warnings] == ignored


def test_an_edit_shows_at_the_next_load_and_no_bytecode_is_left(write, tmp_path):
    for step in (1, 2):
        assert values_after_a_tick(write(counter(step=step))) == [step] * 3
    assert os.listdir(tmp_path) == ["model.py"]


@pytest.mark.parametrize(("module", "file"), [("rules", "rules.py"), ("my.rules", "my/rules.py")])
def test_a_model_imports_the_present_text_of_a_module_beside_it(write, module, file):
    before = list(sys.path), list(sys.meta_path)
    path = write(counter(f"from {module} import STEP", "STEP"))
    for step in (4, 5):
        write(f"STEP = {step}", file)
        assert values_after_a_tick(path) == [step] * 3
    assert (sys.path, sys.meta_path) == before


def test_a_models_name_hides_no_installed_module(write):
    assert values_after_a_tick(write(counter("from colorsys import ONE_THIRD"), "colorsys.py"))


def test_a_file_saved_on_windows_loads(write):
    text = counter("from dataclasses import dataclass  # größe\f").replace("\n", "\r\n")
    path = write("from __future__ import annotations\r\n" + text, "my model.py", "utf-8-sig")
    assert values_after_a_tick(path) == [1] * 3
    assert "save it as UTF-8" in str(failure(write(text, encoding="utf-16")))


def test_a_parameter_that_nothing_asks_for_suggests_the_right_name(write):
    path = write(counter())
    assert "no parameter 'cuont'; did you mean 'count'?" in str(
        failure(path, parameters={"cuont": 1})
    )
    assert "it takes count, found" in str(failure(path, parameters={"zzz": 1}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x = 1\ny = x / 0", "model.py:2: ZeroDivisionError: division by zero\n    y = x / 0"),
        ("\n\ndef build(:", "model.py:3: SyntaxError"),
        ("import json\ndef build(c):\n    json.loads('')", "model.py:3: JSONDecodeError"),
        ("import retick\nconfig = retick.Config(seed=-1)", "model.py:2: seed is -1"),
        ("import no_such_module", "model.py:1: ModuleNotFoundError"),
        ("raise SystemExit", "model.py:1: SystemExit"),
        ("x = 1", "has no function build"),
        ("def build(context): pass", "build() returned None"),
        ("def build(c):\n    with c.engine() as e: return e", "has shut down; make it without"),
        ("config = {}\ndef build(context): pass", "make it an rt.Config"),
        (counter("import random", "random.random()"), "model.py:10:"),
    ],
)
def test_a_fault_in_a_model_names_its_place(write, text, expected):
    assert expected in str(failure(write(text)))


def test_the_original_exception_is_the_cause(write):
    assert isinstance(failure(write("{}[1]")).__cause__, KeyError)


def test_a_missing_model_suggests_a_scene_or_a_file(write):
    assert "did you mean the scene 'particles'?" in str(failure("particle"))
    assert failure("absent.py").code == "io_error"
    assert "model.py?" in str(failure(write("").with_suffix("")))
    assert "a build function" in str(failure(3))
