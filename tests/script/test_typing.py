"""Models pass mypy --strict, the language reference's examples among them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = "\n\n".join(
    re.findall(r"```python\n(.*?)```", (ROOT / "docs/scripts.md").read_text(), re.DOTALL)
)

REST = """
import numpy as np

@rt.input(name="order")
class Order:
    urgent: bool = False
    goal: rt.vec3

@rt.function()
def first(path: Annotated[rt.Array[rt.i32], 2], rng: rt.Random) -> tuple[rt.i32, rt.f64]:
    return path[rng.integers(0, 2)], rt.f64(rt.clamp(rng.normal(), -1, 1))

@rt.system(name="other", after=["fall", touch], budget_ms=1)
def obey(
    score: rt.Mut[Score], orders: rt.Inputs[Order], rng: rt.Random, commands: rt.Commands
) -> None:
    for player, order in orders.with_players():
        score.touching[player], _ = first(score.touching, rng)
        commands.spawn(Ball(position=rt.normalize(rt.vec2(order.goal.x, rt.floor(2.5)))))

many = Ball(position=np.zeros((3, 2)), velocity=(0.0, 0.0))
scores = Score(touching=[1, 2])
"""

WRONG = """
@rt.system
def wrong(ball: rt.Mut[Ball], balls: rt.Lookup[Ball], emit: rt.Emit[Touch], me: rt.Entity) -> None:
    ball.speed = 1  # wrong
    balls[me].position.z = 1  # wrong
    ball.position += rt.vec3(1, 2, 3)  # wrong
    emit.all(ball)  # wrong
    Score().touching[0] = 0.5  # wrong
    Touch()  # wrong
"""


@pytest.fixture(scope="module")
def complaints(tmp_path_factory):
    """mypy's errors, by file and line. One run checks every model, since a run is slow."""
    folder = tmp_path_factory.mktemp("typing")
    models = {"right.py": REFERENCE + REST, "wrong.py": REFERENCE + WRONG}
    interface = ROOT.parent / "shared/interface.md"
    if interface.exists():
        models["interface.py"] = re.search(r"```python\n(.*?)```", interface.read_text(), re.S)[1]
    for name, text in models.items():
        (folder / name).write_text(text)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent"]
    paths = [folder / name for name in models]
    result = subprocess.run([*command, *paths], cwd=ROOT, capture_output=True, text=True)
    found = {name: {} for name in models}
    for name, line, message in re.findall(r"(\w+\.py):(\d+): error: (.*)", result.stdout):
        found[name][int(line)] = message
    assert result.returncode == 1, result.stderr
    return found


def test_a_model_that_uses_every_declaration_passes(complaints):
    assert complaints["right.py"] == {}


def test_the_interfaces_example_passes(complaints, shared):
    assert complaints["interface.py"] == {}


def test_each_mistake_in_a_model_is_found(complaints):
    lines = enumerate((REFERENCE + WRONG).splitlines(), 1)
    assert set(complaints["wrong.py"]) == {n for n, line in lines if line.endswith("# wrong")}
