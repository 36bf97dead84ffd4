"""How declared types are stored, and the conversion of host numbers to and from storage."""

from __future__ import annotations

import enum
import re
import typing
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from retick import _types
from retick._declare import Declaration, Kind, declaration_of
from retick._errors import RetickError, ScriptError
from retick._floats import pinned
from retick._types import FX_ONE

__all__ = ["Field", "Kind", "Layout", "Scalar", "from_raw", "layout", "real_scalar", "to_raw"]

MAX_FIELDS = 256
MAX_ARRAY_LENGTH = 2**24

_FIELD_TYPES = (
    "use rt.real, vec2, vec3, f32, fx, f64, i32, u32, i64, u64, Entity, bool, an IntEnum, "
    "or Annotated[rt.Array[T], n]"
)


class Scalar(enum.IntEnum):
    """The numbers of rtk_scalar."""

    BOOL = 1
    I32 = 2
    U32 = 3
    I64 = 4
    U64 = 5
    FX = 6
    F32 = 7
    F64 = 8
    ENTITY = 9

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of a raw column."""
        return _DTYPES[self - 1]


_DTYPES = [np.dtype(code) for code in ("?", "i4", "u4", "i8", "u8", "i4", "f4", "f8", "u8")]

# To a type checker these are all int or float, so they are fetched by name.
SCALAR_TYPES: dict[object, Scalar] = {
    bool: Scalar.BOOL,
    **{
        getattr(_types, name): Scalar[name.upper()]
        for name in ("i32", "u32", "i64", "u64", "fx", "f32", "f64", "Entity")
    },
}


class Element(NamedTuple):
    """A scalar or a vector."""

    scalar: Scalar
    width: int = 1
    enum: type[enum.IntEnum] | None = None


@dataclass(frozen=True, eq=False)
class Field:
    """`length` elements of `width` scalars, stored as `width` columns from `first_column`."""

    name: str
    scalar: Scalar
    width: int
    length: int
    is_array: bool
    enum: type[enum.IntEnum] | None
    first_column: int
    default: NDArray[Any] | None  # raw, contiguous and of this field's shape

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one row's value: (), (width,), (length,) or (length, width)."""
        return _shape(self.width, self.length if self.is_array else None)

    @property
    def initial(self) -> bytes:
        """The default's bytes less trailing zeros, so that no default equals one of zeros."""
        return b"" if self.default is None else self.default.tobytes().rstrip(b"\0")

    @property
    def title(self) -> str:
        """How it is stored: i32, fx[2], f32[8][3]."""
        return self.scalar.name.lower() + "".join(f"[{extent}]" for extent in self.shape)


@dataclass(frozen=True, eq=False)
class Layout:
    """A declared type under one math. `kind` is as declared, so never GRID."""

    name: str
    kind: Kind
    fields: tuple[Field, ...]
    from_file: bool = False


def real_scalar(math: str) -> Scalar:
    """What `real` means under a config's math."""
    if math in ("fpx16_16", "fixed_point_16_16"):
        return Scalar.FX
    if math in ("fp32_pinned", "float_pinned_32"):
        return Scalar.F32
    raise RetickError(f"math={math!r} is unknown; use 'fpx16_16' or 'fp32_pinned'")


def element_of(annotation: object, real: Scalar) -> Element | None:
    """The scalar or vector that an annotation names, if it names one."""
    if not isinstance(annotation, type):
        return None
    if annotation in SCALAR_TYPES:
        return Element(SCALAR_TYPES[annotation])
    if annotation is _types.real:
        return Element(real)
    if annotation in (_types.vec2, _types.vec3):
        return Element(real, 2 if annotation is _types.vec2 else 3)
    if issubclass(annotation, enum.IntEnum | enum.IntFlag):
        return Element(Scalar.I32, 1, typing.cast("type[enum.IntEnum]", annotation))
    return None


def layout(cls: type, math: str) -> Layout:
    """The fields of a declared type, in order."""
    declared = declaration_of(cls)
    if declared is None:
        raise RetickError(
            f"{getattr(cls, '__name__', cls)!r} is not a declared type; give a class with "
            "@rt.component, @rt.resource, @rt.input or @rt.event"
        )
    real = real_scalar(math)
    if "__retick_layouts__" not in vars(cls):
        cls.__retick_layouts__ = {}  # type: ignore[attr-defined]
    known: dict[Scalar, Layout] = vars(cls)["__retick_layouts__"]
    if real not in known:
        if len(declared.annotations) > MAX_FIELDS:
            raise RetickError(
                f"{declared.name} has over {MAX_FIELDS} fields; split it, or use arrays"
            )
        fields: list[Field] = []
        for name in declared.annotations:
            fields.append(_field(declared, name, real, sum(field.width for field in fields)))
        known[real] = Layout(declared.name, declared.kind, tuple(fields))
    return known[real]


def _shape(width: int, length: int | None) -> tuple[int, ...]:
    return (() if length is None else (length,)) + (() if width == 1 else (width,))


def _field(declared: Declaration, name: str, real: Scalar, column: int) -> Field:
    annotation, origin = declared.annotations[name]

    def refuse(problem: str, fix: str | None) -> NoReturn:
        lines = range(origin.line, len(origin.lines) + 1)
        line = next(
            (n for n in lines if re.match(rf"{name}\s*:", origin.text(n) or "")), origin.line
        )
        message = f"field {declared.name}.{name} {problem}"
        where = origin.file or None
        raise ScriptError(
            message, file=where, line=line, source=origin.text(line), fix=fix
        ) from None

    if name == "entity":
        refuse("has a reserved name: world.read() puts the ids there", "rename it, say to target")
    try:
        annotation = origin.evaluate(annotation)
    except Exception as error:
        refuse(f"has an unknown type ({error})", "define that type before this one is used")
    notes: list[object] = []
    if typing.get_origin(annotation) is Annotated:
        annotation, *notes = typing.get_args(annotation)
    length = None
    if typing.get_origin(annotation) is _types.Array:
        length = next((int(note) for note in notes if isinstance(note, int | np.integer)), 0)
        if not 0 < length <= MAX_ARRAY_LENGTH:
            refuse(
                f"needs a length from 1 to {MAX_ARRAY_LENGTH}", "write Annotated[rt.Array[T], n]"
            )
        annotation = typing.get_args(annotation)[0]
    element = element_of(annotation, real)
    if element is None:
        title = annotation.__name__ if isinstance(annotation, type) else annotation
        refuse(f"has the type {title}, which has no fixed size", _FIELD_TYPES)
    default = None
    if name in declared.defaults:
        value, shape = declared.defaults[name], _shape(element.width, length)
        try:
            default = np.broadcast_to(to_raw(value, element.scalar), shape).copy()
        except RetickError as error:
            refuse(f"has a bad default: {error}", None)
        except ValueError:
            refuse(f"has the default {value!r}", f"give one value, or an array of shape {shape}")
        default.flags.writeable = False
    is_array = length is not None
    scalar, width, members = element
    return Field(name, scalar, width, length or 1, is_array, members, column, default)


def to_raw(values: object, scalar: Scalar) -> NDArray[Any]:
    """Host numbers as `scalar` stores them, in the same shape. It may return `values` itself.

    Reals round to the nearest value, ties to even. Anything out of range is an error.
    """
    title = "Entity" if scalar is Scalar.ENTITY else scalar.name.lower()
    is_real = scalar in (Scalar.FX, Scalar.F32, Scalar.F64)
    if not is_real and type(values) is np.ndarray and values.dtype.kind in "biu":
        return _to_integers(values, scalar, title)
    with pinned(), np.errstate(all="ignore"):
        try:
            array = np.asarray(values)
            if array.dtype.kind == "f" and not is_real and not isinstance(values, np.ndarray):
                # NumPy turns a list of integers of mixed sizes into floats, which drops bits.
                array = np.asarray(values, dtype=object)
            if array.dtype.kind not in "biufO" or (
                array.dtype.kind == "O"
                and not all(isinstance(v, int | float | np.number | np.bool_) for v in array.flat)
            ):
                raise TypeError
            if is_real and array.dtype.kind == "O":
                array = array.astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            raise RetickError(
                f"{values!r:.80} is not {title}; give a number, or numbers in a regular array"
            ) from None
        if scalar is Scalar.FX:
            scaled = np.multiply(array, FX_ONE, out=np.empty(array.shape), dtype=np.float64)
            np.rint(scaled, out=scaled)
            fits = (scaled >= -(2**31)) & (scaled < 2**31)
            _require(array, fits, title, "a number from -32768 to 32767.99998")
            return np.asarray(scaled, dtype=np.int32)
        if not is_real:
            return _to_integers(array, scalar, title)
        raw: NDArray[Any] = array.astype(scalar.dtype, copy=False)
        if not np.isfinite(raw).all():
            fits = np.isfinite(raw) | ~np.isfinite(array)
            _require(array, fits, title, f"a number within ±{np.finfo(scalar.dtype).max:.7g}")
            raw = np.where(np.isnan(raw), scalar.dtype.type("nan"), raw)
        return raw


def _to_integers(array: NDArray[Any], scalar: Scalar, title: str) -> NDArray[Any]:
    if array.dtype == scalar.dtype or array.dtype.kind == "b":
        return array.astype(scalar.dtype, copy=False)
    if scalar is Scalar.BOOL:
        lowest, highest, wanted = 0, 1, "True or False"
    else:
        lowest, highest = np.iinfo(scalar.dtype).min, np.iinfo(scalar.dtype).max
        wanted = f"a whole number from {lowest} to {highest}"
    if array.dtype.kind == "f":
        array = array.astype(np.float64)
    fits = (array >= lowest) & (array < highest + 1)
    _require(array, fits, title, wanted)
    if array.dtype.kind in "fO":
        _require(array, array % 1 == 0, title, wanted)
    return array.astype(scalar.dtype)


def _require(array: NDArray[Any], fits: Any, title: str, wanted: str) -> None:
    if not np.asarray(fits).all():
        first = int(np.argmin(fits))
        index = [int(axis) for axis in np.unravel_index(first, array.shape)]
        place = f" at index {index}" if index else ""
        raise RetickError(f"{array.flat[first]}{place} does not fit {title}; give {wanted}")


def from_raw(array: NDArray[Any], scalar: Scalar) -> NDArray[Any]:
    """Stored values as a host sees them: fx as float64, which is exact, and the rest as is."""
    return np.asarray(array / FX_ONE) if scalar is Scalar.FX else array
