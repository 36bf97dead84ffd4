"""A signal grid's description, as values."""

import enum
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from retick._arguments import shown
from retick_colony._errors import ColonyTypeError, ColonyValueError
from retick_colony._parts import EMPTY, Part, Reals, Words, check, words_of
from retick_colony._struct import (
    Field,
    Struct,
    as_integer,
    as_reals,
    choice,
    integer,
    nested,
    optional,
    real,
    reals,
    vector,
)
from retick_colony._vector import Vec3, as_vec3, binary32

FACES = ("x_lower", "x_upper", "y_lower", "y_upper", "z_lower", "z_upper")
MOST_LEVELS = 2**31 - 1

_HEAD_WORDS = 21
_SIGNAL_WORDS = 10


class GridBoundaryKind(enum.Enum):
    NO_FLUX = 0
    PERIODIC = 1
    FIXED = 2


class SignalIntegrationKind(enum.Enum):
    FORWARD_EULER = 0
    CRANK_NICOLSON = 1
    BACKWARD_EULER = 2


class GridRules(enum.IntEnum):
    """The numbers of rtk_grid_rules."""

    NATIVE = 0
    CELLMODELLER = 1
    CELLMODELLER_MIRROR = 2


class SignalSolveReport(NamedTuple):
    """How the last step's implicit solve went. Forward Euler reports True, 0 and 0."""

    converged: bool
    iterations: int
    residual_rms: float


def sized(values: Any, count: int, path: str, each: str) -> Any:
    if len(values) != count:
        raise ColonyValueError(f"{path} has {len(values)} entries; give {count}, one per {each}")
    return values


class GridShape(Struct):
    x = integer(1)
    y = integer(1)
    z = integer(1)


class GridBoundary(Struct):
    """One face of the grid. A fixed one has a value for each signal, one spacing outside."""

    kind = choice(GridBoundaryKind.NO_FLUX)
    values = reals()

    def validate(self, signal_count: int) -> None:
        _plain_spec(signal_count, x_lower=self, x_upper=self).validate()


class SignalSolveParameters(Struct):
    max_iterations = integer(10000)
    absolute_tolerance = real(1e-7)
    relative_tolerance = real(1e-5)

    def validate(self) -> None:
        _plain_spec(1, solver=self).validate()


class SignalGridAffineReaction(Struct):
    """Adds `source - loss * level` to each level's rate. Both are indexed as levels are."""

    source_rates = reals()
    loss_rates = reals()

    def validate(self, level_count: int) -> None:
        _plain_spec(level_count, reaction=self).validate()


class SignalGridVelocityField(Struct):
    """The velocity across each face of each site. An axis has one face more than it has sites."""

    x_faces = reals()
    y_faces = reals()
    z_faces = reals()


def _as_shape(value: Any, name: str) -> GridShape:
    sizes = vars(value).values() if isinstance(value, GridShape) else value
    if not isinstance(sizes, Iterable) or len(sizes := list(sizes)) != 3:
        raise ColonyTypeError(f"{name} is {shown(value)}; give a GridShape or three integers")
    return GridShape(**dict(zip("xyz", sizes, strict=True)))


def _as_vectors(value: Any, name: str) -> list[Vec3]:
    if not isinstance(value, Iterable):
        raise ColonyTypeError(f"{name} is {shown(value)}; give a Vec3 for each signal")
    return [as_vec3(each, f"{name}[{index}]") for index, each in enumerate(value)]


def _as_mask(value: Any, name: str) -> Words:
    flags = as_reals(value, name)
    if len(bad := np.flatnonzero((flags != 0) & (flags != 1))):
        raise ColonyValueError(
            f"obstacles[{bad[0]}] is {flags[bad[0]]:g}; give 0 for fluid or 1 for solid"
        )
    return flags.astype(np.uint32)


class SignalGridSpec(Struct):
    """Site (x, y, z) lies at origin + (x, y, z) * spacing, and has index (x * Y + y) * Z + z.

    Signal s at that site is level s * site_count + index.
    """

    signal_count = integer(0)
    shape = Field[GridShape](GridShape(), _as_shape)
    origin = vector()
    spacing = vector(1, 1, 1)
    diffusion = reals()
    advection = Field[list[Vec3]]((), _as_vectors, lambda each: [*map(as_vec3, each)])
    reaction = optional(SignalGridAffineReaction)
    obstacles = Field[list[int]]((), _as_mask, np.ndarray.tolist)
    velocity_field = optional(SignalGridVelocityField)
    integration = choice(SignalIntegrationKind.FORWARD_EULER)
    solver = nested(SignalSolveParameters)
    x_lower = nested(GridBoundary)
    x_upper = nested(GridBoundary)
    y_lower = nested(GridBoundary)
    y_upper = nested(GridBoundary)
    z_lower = nested(GridBoundary)
    z_upper = nested(GridBoundary)

    @property
    def site_count(self) -> int:
        return math.prod(sizes_of(self))

    @property
    def level_count(self) -> int:
        return self.signal_count * self.site_count

    @property
    def voxel_volume(self) -> float:
        return binary32(binary32(self.spacing.x * self.spacing.y) * self.spacing.z)

    def validate(self) -> None:
        """Raise a `ValueError` that names the first field that is not valid."""
        check(parts_of(self))


def sizes_of(spec: SignalGridSpec) -> tuple[int, int, int]:
    return spec.shape.x, spec.shape.y, spec.shape.z


def rules_of(grid: Words) -> GridRules:
    return GridRules(grid[_HEAD_WORDS - 1])


def _plain_spec(signal_count: int, **fields: object) -> SignalGridSpec:
    as_integer(signal_count, "the count", 1, MOST_LEVELS)
    spec = SignalGridSpec(signal_count=signal_count, diffusion=np.zeros(signal_count), **fields)
    vars(spec)["advection"] = [Vec3()] * signal_count
    return spec


def _face_counts(spec: SignalGridSpec) -> list[int]:
    return [spec.site_count // size * (size + 1) for size in sizes_of(spec)]


def reaction_words(
    spec: SignalGridSpec, reaction: SignalGridAffineReaction | None
) -> Reals | Words:
    if reaction is None:
        return EMPTY
    count, arrays = spec.level_count, vars(reaction).items()
    return np.concatenate([sized(a, count, f"reaction.{name}", "level") for name, a in arrays])


def face_words(spec: SignalGridSpec, field: SignalGridVelocityField | None) -> Reals | Words:
    if field is None:
        return EMPTY
    arrays = zip(vars(field).items(), _face_counts(spec), strict=True)
    return np.concatenate(
        [sized(a, n, f"velocity_field.{name}", "face") for (name, a), n in arrays]
    )


def parts_of(
    spec: SignalGridSpec, rules: GridRules = GridRules.NATIVE
) -> dict[Part, Reals | Words]:
    """Checks only the lengths of lists. The core checks their values."""
    count, stored = spec.signal_count, vars(spec)
    if count == 0:
        raise ColonyValueError("signal_count is 0; give 1 or more")
    if not 0 < spec.level_count <= MOST_LEVELS:
        raise ColonyValueError(
            f"shape is {sizes_of(spec)}, which makes {spec.level_count} levels; give sizes of 1 or "
            f"more, and at most {MOST_LEVELS} levels"
        )
    diffusion = sized(stored["diffusion"], count, "diffusion", "signal")
    advection = sized(stored["advection"], count, "advection", "signal, even if it is zero")
    signals = np.zeros((count, _SIGNAL_WORDS), np.float32)
    signals[:, 0], signals[:, 1:4] = diffusion, [tuple(each) for each in advection]
    for index, face in enumerate(FACES):
        path, values = f"boundaries.{face}.values", vars(stored[face])["values"]
        if stored[face].kind is GridBoundaryKind.FIXED:
            signals[:, 4 + index] = sized(values, count, path, "signal")
        elif len(values):
            raise ColonyValueError(f"{path} is not empty; only a fixed boundary takes values")
    if len(obstacles := stored["obstacles"]):
        sized(obstacles, spec.site_count, "obstacles", "site")
    solver = spec.solver
    head = [
        count,
        *sizes_of(spec),
        *words_of([*spec.origin, *spec.spacing]),
        *(stored[face].kind.value for face in FACES),
        spec.integration.value,
        solver.max_iterations,
        *words_of([solver.absolute_tolerance, solver.relative_tolerance]),
        rules,
    ]
    return {
        Part.GRID: np.concatenate([np.array(head, np.uint32), words_of(signals)]),
        Part.OBSTACLES: obstacles,
        Part.REACTION: reaction_words(spec, spec.reaction),
        Part.FACES: face_words(spec, spec.velocity_field),
    }


def spec_of(parts: Mapping[Part, Words]) -> SignalGridSpec:
    head = parts[Part.GRID][:_HEAD_WORDS]
    numbers, floats = head.tolist(), head.view(np.float32).tolist()
    signals = parts[Part.GRID][_HEAD_WORDS:].view(np.float32).reshape(-1, _SIGNAL_WORDS)
    spec = SignalGridSpec(
        signal_count=numbers[0],
        shape=numbers[1:4],
        origin=floats[4:7],
        spacing=floats[7:10],
        diffusion=signals[:, 0],
        advection=signals[:, 1:4].tolist(),
        obstacles=parts.get(Part.OBSTACLES, EMPTY),
        integration=SignalIntegrationKind(numbers[16]),
        solver=SignalSolveParameters(
            max_iterations=numbers[17],
            absolute_tolerance=floats[18],
            relative_tolerance=floats[19],
        ),
    )
    for index, face in enumerate(FACES):
        kind = GridBoundaryKind(numbers[10 + index])
        values = signals[:, 4 + index] if kind is GridBoundaryKind.FIXED else ()
        setattr(spec, face, GridBoundary(kind=kind, values=values))
    if len(reaction := parts.get(Part.REACTION, EMPTY)):
        source, loss = reaction.view(np.float32).reshape(2, -1)
        spec.reaction = SignalGridAffineReaction(source_rates=source, loss_rates=loss)
    if len(faces := parts.get(Part.FACES, EMPTY)):
        x, y, z = np.split(faces.view(np.float32), np.cumsum(_face_counts(spec))[:2])
        spec.velocity_field = SignalGridVelocityField(x_faces=x, y_faces=y, z_faces=z)
    return spec
