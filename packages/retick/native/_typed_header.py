"""A program's types as C: a header of structs and typed calls, and the tables behind it."""

import math
import re
from collections.abc import Iterator
from typing import Any

from retick._errors import RetickError
from retick._program import NOUNS, Program, Stored
from retick._schema import Field, Kind, Scalar

_C_TYPES = {
    Scalar.BOOL: "bool",
    Scalar.I32: "int32_t",
    Scalar.U32: "uint32_t",
    Scalar.I64: "int64_t",
    Scalar.U64: "uint64_t",
    Scalar.FX: "int32_t",
    Scalar.F32: "float",
    Scalar.F64: "double",
    Scalar.ENTITY: "rtk_entity",
}

# Words of C and C++ that Python allows as names, and macros of common headers and compilers.
_TAKEN = re.compile(
    r"""alignas|alignof|asm|auto|bitand|bitor|bool|case|catch|char|class|compl|concept|const
    |consteval|constexpr|constinit|decltype|default|delete|do|double|enum|errno|explicit|export
    |extern|false|far|float|friend|goto|inline|int|linux|long|mutable|namespace|near|new|noexcept
    |nullptr|operator|private|protected|public|register|requires|restrict|short|signed|sizeof
    |static|struct|switch|template|this|throw|true|typedef|typeid|typename|typeof|union|unix
    |unsigned|using|virtual|void|volatile|xor|and|or|not|if|else|for|while|break|continue|return
    |try|NULL|\w+_t""",
    re.VERBOSE,
)


def identifier(name: str) -> str:
    """The nearest thing to a name that both C and C++ accept."""
    word = re.sub(r"[^A-Za-z0-9_]", lambda c: "_" if c[0].isascii() else f"u{ord(c[0]):x}", name)
    word = word if re.match(r"[A-Za-z_]", word) else f"n{word}"
    return f"{word}_" if _TAKEN.fullmatch(word) else word


def literal(text: str) -> str:
    """A C string. A name may come from a file, so nothing of it is taken on trust."""
    characters = (
        chr(byte) if re.fullmatch(rb"[\w .-]", bytes([byte])) else f"\\{byte:03o}"
        for byte in text.encode()
    )
    return f'"{"".join(characters)}"'


def header(program: Program, prefix: str) -> str:
    """The text of `<prefix>.h`."""
    capitals = prefix.upper()
    names = [f"{prefix}_bind"]
    body = []
    for stored in _types(program):
        body += ["", *_declarations(program, stored, prefix, names)]
    enums = {field.enum for stored in _types(program) for field in stored.fields if field.enum}
    for enum in sorted(enums, key=lambda enum: enum.__name__):
        members = {
            f"{prefix}_{identifier(enum.__name__)}_{identifier(name)}": int(member)
            for name, member in enum.__members__.items()
        }
        names += members
        body += ["", "enum {", *(f"    {name} = {n}," for name, n in members.items()), "};"]
    _check_distinct(names, "two of the model's types or enums")
    return "\n".join(
        [
            "// Written by `retick build --emit-c`. Edit the model instead.",
            f"#ifndef {capitals}_RETICK_H",
            f"#define {capitals}_RETICK_H",
            "",
            "#include <retick/retick.h>",
            "",
            '#ifdef __cplusplus\nextern "C" {\n#endif',
            "",
            f"#define {capitals}_TICK_RATE_HZ {program.tick_rate_hz}",
            "",
            "/// Checks that the engine has these types and scripts, and from then on runs the",
            "/// scripts as compiled code. A program that differs gives RTK_ERR_MISMATCH.",
            f"rtk_status {prefix}_bind(rtk_engine *engine);",
            *body,
            "",
            "#ifdef __cplusplus\n}\n#endif",
            "",
            "#endif",
            "",
        ]
    )


def tables(program: Program, prefix: str) -> Iterator[str]:
    """The lines that define each initial value, and `types`, which the engine checks."""
    entries = []
    for number, stored in enumerate(_types(program)):
        fields = "NULL"
        if stored.fields:
            struct, fields = f"{prefix}_{identifier(stored.name)}", f"fields_{number}"
            values = ", ".join(
                _initialiser(field.default) if field.initial else "{0}" if field.shape else "0"
                for field in stored.fields
            )
            yield f"const {struct} {struct}_initial = {{{values}}};"
            yield f"static const rtk_field_def {fields}[] = {{"
            for f in stored.fields:
                yield f"    {{{literal(f.name)}, RTK_{f.scalar.name}, {f.width}, {f.length}, 0}},"
            yield "};"
        entries.append(
            f"    {{.name = {literal(stored.name)}, .kind = RTK_{stored.kind.name}, "
            f".fields = {fields}, .field_count = {len(stored.fields)}}},"
        )
    yield from ["static const rtk_type_def types[] = {", *entries, "};"]


def _types(program: Program) -> list[Stored]:
    return [program.types[name] for name in sorted(program.types)]


def _check_distinct(names: list[str], whose: str) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise RetickError(f"{whose} would both give the C name {repeated[0]}; rename one")


def _member(field: Field) -> str:
    extents = "".join(f"[{extent}]" for extent in field.shape)
    note = " // Q16.16" if field.scalar is Scalar.FX else ""
    return f"    {_C_TYPES[field.scalar]} {identifier(field.name)}{extents};{note}"


def _declarations(program: Program, stored: Stored, prefix: str, names: list[str]) -> Iterator[str]:
    struct, name = f"{prefix}_{identifier(stored.name)}", literal(stored.name)
    shape = " x ".join(map(str, program.grids.get(stored.name, ((), 0))[0]))
    yield f"/// {name} is {NOUNS[stored.kind]}{f' of {shape} sites' if shape else ''}."
    takes, passes = "", "NULL, 0"
    if stored.fields:
        _check_distinct([identifier(f.name) for f in stored.fields], f"two fields of {stored.name}")
        names += [struct, f"{struct}_initial"]
        yield from [f"typedef struct {struct} {{", *map(_member, stored.fields), f"}} {struct};"]
        yield f"extern const {struct} {struct}_initial;"
        takes, passes = f"const {struct} *value", "value, sizeof *value"

    def call(verb: str, function: str, first: list[str], own: str = takes) -> Iterator[str]:
        names.append(f"{struct}_{verb}")
        parameters = ", ".join(filter(None, [*(p for p in first if p != "0"), own]))
        arguments = ", ".join([*(re.split(r"[ *]", p)[-1] for p in first), name, passes])
        yield f"static inline rtk_status {struct}_{verb}({parameters})"
        yield from ["{", f"    return {function}({arguments});", "}"]

    engine = "rtk_engine *engine"
    if stored.fields and stored.kind in (Kind.COMPONENT, Kind.RESOURCE):
        owner = "rtk_entity entity" if stored.kind is Kind.COMPONENT else "0"
        yield from call("get", "rtk_world_get", [engine, owner], f"{struct} *value")
        yield from call("set", "rtk_world_set", [engine, owner])
    if stored.kind is Kind.COMPONENT:
        names.append(f"{struct}_value")
        yield f"static inline rtk_value {struct}_value({takes or 'void'})"
        yield from ["{", f"    rtk_value named = {{{name}, {passes}}};", "    return named;", "}"]
    elif stored.kind is Kind.INPUT:
        player, session = "uint32_t player", "rtk_rollback *session"
        yield from call("feed", "rtk_world_feed", [engine, player])
        yield from call("feed_session", "rtk_rollback_feed_value", [session, player])
    elif stored.kind is Kind.EVENT:
        yield from call("send", "rtk_defer_event", [engine, "rtk_entity target"])


def _initialiser(default: Any) -> str:
    if default.ndim:
        return f"{{{', '.join(_initialiser(default[i, ...]) for i in range(len(default)))}}}"
    value = default.item()
    if not isinstance(value, float):
        return f"{int(value)}u" if value >= 0 else f"({value + 1} - 1)"
    if math.isfinite(value):
        return value.hex()
    return '__builtin_nan("")' if math.isnan(value) else f"{'-' * (value < 0)}__builtin_inf()"
