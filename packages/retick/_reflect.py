"""Python's picture of a program that the core has read from a file."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from retick import _modules, _types
from retick._config import Config
from retick._core import Core, text
from retick._declare import Declaration, Position2D, equip
from retick._errors import printable
from retick._ffi import ffi, lib
from retick._program import Program, Stored, is_default_budget
from retick._schema import SCALAR_TYPES, Field, Kind, Layout, Scalar, real_scalar
from retick._source import Origin
from retick._systems import HostSystem, System
from retick._views import single

MATHS = {lib.RTK_MATH_FPX16_16: "fpx16_16", lib.RTK_MATH_FP32_PINNED: "fp32_pinned"}

_NOWHERE = Origin("", 0, (), {}, {})
_ANNOTATIONS = {scalar: annotation for annotation, scalar in SCALAR_TYPES.items()}


@dataclass(frozen=True, eq=False)
class Kernel(HostSystem):
    """A system written in C, whose code a plugin gives."""

    version: int


def config_of(core: Core) -> Config:
    """The settings that the core knows. The rest have their defaults."""
    settings = ffi.new("rtk_engine_def *")
    core.check(lib.rtk_engine_describe(core.pointer, settings))
    return Config(
        tick_rate_hz=settings.tick_rate_hz,
        entity_budget=settings.entity_budget,
        churn_per_frame_budget=settings.churn_budget,
        seed=settings.seed,
        deterministic=settings.deterministic,
        math=MATHS[settings.math],
    )


def adopt_program(program: Program, first_type: int = 0, first_system: int = 0) -> None:
    """Fill a `Program` with the types, grids and systems that its core has from these numbers."""
    with program.core as engine:
        for number in range(first_type, lib.rtk_type_count(engine)):
            _adopt_type(program, number)
        for number in range(first_system, lib.rtk_system_count(engine)):
            _adopt_system(program, number)
        _modules.supply(program.core)


def _adopt_type(program: Program, number: int) -> None:
    core, described = program.core, ffi.new("rtk_type_description *")
    core.check(lib.rtk_type_describe(core.pointer, number, described))
    name, kind = printable(text(described.name)), Kind(described.kind)
    if name == Position2D.__name__:
        return
    fields: list[Field] = []
    for index in range(described.field_count):
        fields.append(_field(core, number, index, sum(field.width for field in fields)))
    declared = Kind.RESOURCE if kind is Kind.GRID else kind
    layout = Layout(name, declared, tuple(fields), from_file=True)
    program.types[name] = Stored(_make_class(layout, program.math), layout, kind, number)
    if described.dimensions:
        program.grids[name] = (tuple(described.shape[0 : described.dimensions]), described.edges)


def _field(core: Core, number: int, index: int, column: int) -> Field:
    described = ffi.new("rtk_field_def *")
    core.check(lib.rtk_field_describe(core.pointer, number, index, described))
    scalar, width, length = Scalar(described.scalar), described.width, described.length
    initial = ffi.buffer(described.initial, length * width * scalar.dtype.itemsize)[:]
    shape = [extent for extent in (length, width) if extent > 1]
    default = np.frombuffer(initial, scalar.dtype).reshape(shape)
    name = printable(text(described.name))
    return Field(name, scalar, width, length, length > 1, None, column, default)


def _make_class(layout: Layout, math: str) -> type:
    annotations = {field.name: (_annotation(field), _NOWHERE) for field in layout.fields}
    defaults = {f.name: single(f, f.default) for f in layout.fields if f.default is not None}
    cls = type(layout.name, (), {"__retick_layouts__": {real_scalar(math): layout}})
    return equip(cls, Declaration(layout.name, layout.kind, annotations, defaults))


def _annotation(field: Field) -> object:
    element: Any = {2: _types.vec2, 3: _types.vec3}.get(field.width) or _ANNOTATIONS[field.scalar]
    return Annotated[_types.Array[element], field.length] if field.is_array else element


def _adopt_system(program: Program, number: int) -> None:
    # Loaded on demand, like the compiler that it belongs to.
    from retick.script._plan import Order, decode

    core, described = program.core, ffi.new("rtk_system_description *")
    core.check(lib.rtk_system_describe(core.pointer, number, described))
    after = (lib.rtk_system_after(core.pointer, number, n) for n in range(described.after_count))
    place = (text(described.name), tuple(map(text, after)), described.budget_ms, described.every)
    program.mute_budget(place[0], core.from_file or is_default_budget(described.budget_ms))
    if described.version:
        program.systems.append(Kernel(*place, None, _NOWHERE, described.version))
        return
    if not described.plan:
        program.systems.append(HostSystem(*place, None, _NOWHERE))
        return
    plan = decode(ffi.buffer(described.plan, described.plan_size)[:])
    order: Any = None if plan.order is Order.PARALLEL else plan.order.name.lower()
    system = System(*place, None, _NOWHERE, order)
    program.systems.append(system)
    program.plans.append((system, plan))
