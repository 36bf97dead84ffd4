"""Plans as data, and their encoding. docs/plans.md defines the format."""

from __future__ import annotations

import enum
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field

from retick._schema import Kind, Scalar

VERSION = 1
NONE = 0xFFFFFFFF

MAX_USES = 256
MAX_INSTRUCTIONS = 262_144
MAX_DEPTH = 256
MAX_ARRAY_ELEMENTS = 2**24
MAX_BYTES = 64 * 2**20
MAX_TRACED = 32


class Domain(enum.IntEnum):
    ONCE = 0
    ENTITY = 1
    SITE = 2


class Order(enum.IntEnum):
    PARALLEL = 0
    ROWS = 1
    RANDOM = 2


class Type(enum.IntEnum):
    VOID = 0
    BOOL = Scalar.BOOL.value
    I32 = Scalar.I32.value
    U32 = Scalar.U32.value
    I64 = Scalar.I64.value
    U64 = Scalar.U64.value
    FX = Scalar.FX.value
    F32 = Scalar.F32.value
    F64 = Scalar.F64.value
    ENTITY = Scalar.ENTITY.value
    ROW = 10


class UseKind(enum.IntEnum):
    OWN = 0
    WITH = 1
    WITHOUT = 2
    RESOURCE = 3
    INPUT = 4
    LOOKUP = 5
    SPACE = 6
    GRID = 7
    EVENTS = 8
    INPUTS = 9
    TOTAL = 10
    MENTION = 11


class Opcode(enum.IntEnum):
    CONST = 0
    OP = 1
    SELECT = 2
    CONTEXT = 3
    VARIABLE = 4
    SET = 5
    ARRAY = 6
    TABLE = 7
    GET = 8
    PUT = 9
    READ = 10
    WRITE = 11
    HAS = 12
    FIND = 13
    SITE = 14
    EXTENT = 15
    KEY = 16
    BLOCK = 17
    LOOP = 18
    EACH = 19
    IF = 20
    ELSE = 21
    END = 22
    LEAVE = 23
    CHECK = 24
    TOTAL = 25
    SPAWN = 26
    DESPAWN = 27
    ADD = 28
    REMOVE = 29
    STOP = 30
    EMIT_TO = 31
    EMIT_ALL = 32
    DEPOSIT = 33
    TRACE = 34


class Context(enum.IntEnum):
    ENTITY = 0
    TICK = 1
    RANDOM_KEY = 2
    RANDOM_ID = 3
    SITE_X = 4
    SITE_Y = 5
    SITE_Z = 6


class EachMode(enum.IntEnum):
    ALL = 0
    WITHIN = 1
    NEAREST = 2


class TotalMode(enum.IntEnum):
    ADD = 0
    MIN = 1
    MAX = 2


@dataclass(frozen=True)
class Use:
    """How a plan reaches the type of this name."""

    kind: UseKind
    name: str


@dataclass(frozen=True, slots=True)
class Instruction:
    """An optional operand that is absent is NONE, and keeps its place."""

    opcode: Opcode
    type: Type
    immediates: tuple[int, ...] = ()
    operands: tuple[int, ...] = ()
    file: str = ""
    line: int = 0


@dataclass(frozen=True)
class Plan:
    """A compiled system. `types` lists what must be registered before it is added."""

    domain: Domain
    order: Order
    strings: tuple[str, ...]
    uses: tuple[Use, ...]
    instructions: tuple[Instruction, ...]
    types: tuple[tuple[type, Kind], ...] = field(default=(), compare=False)

    def encode(self) -> bytes:
        """The bytes that rtk_system_add takes. Uses add their names to the strings."""
        names = (use.name for use in self.uses if use.name not in self.strings)
        strings = [*self.strings, *dict.fromkeys(names)]
        files = {name: n for n, name in enumerate(dict.fromkeys(i.file for i in self.instructions))}
        code = [len(self.uses)]
        for use in self.uses:
            code += (use.kind, strings.index(use.name))
        code.append(len(self.instructions))
        for step in self.instructions:
            code += (step.opcode, step.type, len(step.immediates), *step.immediates)
            code += (len(step.operands), *step.operands)
        locations = [word for step in self.instructions for word in (files[step.file], step.line)]
        header = b"RTKP" + _words([VERSION, self.domain, self.order])
        return header + _strings(strings) + _words(code) + _strings(list(files)) + _words(locations)


def decode(encoded: bytes) -> Plan:
    """The plan in bytes that the core has verified. Nothing is checked again here."""
    words = struct.unpack(f"<{len(encoded) // 4}I", encoded)
    at = 4

    def take(count: int) -> tuple[int, ...]:
        nonlocal at
        at += count
        return words[at - count : at]

    def word() -> int:
        return take(1)[0]

    def string() -> str:
        size, start = word(), 4 * at
        take((size + 3) // 4)
        return encoded[start : start + size].decode(errors="replace")

    strings = tuple(string() for _ in range(word()))
    uses = tuple(Use(UseKind(word()), strings[word()]) for _ in range(word()))
    code = [(Opcode(word()), Type(word()), take(word()), take(word())) for _ in range(word())]
    files = [string() for _ in range(word())]
    instructions = tuple(Instruction(*step, files[word()], word()) for step in code)
    return Plan(Domain(words[2]), Order(words[3]), strings, uses, instructions)


def _words(words: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(words)}I", *words)


def _strings(strings: Sequence[str]) -> bytes:
    encoded = [string.encode(errors="replace") for string in strings]
    return _words([len(encoded)]) + b"".join(
        _words([len(text)]) + text + bytes(-len(text) % 4) for text in encoded
    )
