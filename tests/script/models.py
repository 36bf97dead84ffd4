"""What the script tests share."""

import importlib.util
from typing import Annotated

import retick as rt


@rt.component
class Row:
    n: rt.i32 = 0
    m: rt.i32 = 0
    x: rt.real = 0.0
    y: rt.real = 0.0
    v: rt.vec2 = rt.vec2(0.0, 0.0)
    w: rt.vec3 = rt.vec3(0.0, 0.0, 0.0)
    big: rt.i64 = 0
    bits: rt.u32 = 0
    wide: rt.f64 = 0.0
    flag: bool = False
    other: rt.Entity = rt.Entity(0)
    ints: Annotated[rt.Array[rt.i32], 8] = rt.Array([0] * 8)
    reals: Annotated[rt.Array[rt.real], 8] = rt.Array([0.0] * 8)


def load(path, text):
    """Writes a module and runs it, without putting it in sys.modules."""
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    exec(compile(text, str(path), "exec", dont_inherit=True), vars(module))
    return module
