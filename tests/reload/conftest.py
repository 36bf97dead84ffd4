import os

import pytest

MODEL = """\
import retick as rt

@rt.component
class Dot:
    x: rt.i32 = 0

@rt.system
def move(dot: rt.Mut[Dot]) -> None:
    dot.x += 1

def build(context):
    engine = context.engine()
    engine.world.add_system(move)
    engine.world.spawn(context.parameter("count", 1), Dot)
    return engine
"""


class ModelFile:
    def __init__(self, path):
        self.path = path
        self.save()

    def save(self, *edits):
        """Write the model as an editor would, with each pair of texts replaced."""
        text = MODEL
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        draft = self.path.with_suffix(".draft")
        draft.write_text(text)
        os.replace(draft, self.path)


@pytest.fixture
def model(tmp_path):
    return ModelFile(tmp_path / "dots.py")
