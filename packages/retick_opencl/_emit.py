"""Plans as OpenCL C: the native back end's statements for one row, in a frame for a work-item.

The C headers in `native/core/gpu` give the names that the text relies on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from retick._ffi import lib
from retick.native._body import RowBody
from retick.native._routine import Routine, indented, scope, size_of, stored_type, suffix
from retick.script._plan import (
    NONE,
    Context,
    EachMode,
    Instruction,
    Opcode,
    Plan,
    TotalMode,
    Type,
    UseKind,
)

# These repeat core/gpu/launch.h, and the emitted text asserts that they agree.
_DIRECT_WORDS = 96
_INBOX_FIRST, _INBOX_COUNT, _INBOX_SLOTS, _INBOX_ROWS = range(4)
_SPACE_COUNT, _SPACE_SIDE, _SPACE_PLANE, _SPACE_LAYER, _SPACE_EXTENT, _SPACE_AXES = range(6)
_AGREEMENT = (
    f"typedef char rtk_agrees[RTK_DIRECT_WORDS == {_DIRECT_WORDS} && RTK_INBOX_ROWS == "
    f"{_INBOX_ROWS} && RTK_SPACE_AXES == {_SPACE_AXES} ? 1 : -1];"
)
# A work-item's larger arrays go to the device's memory.
_PRIVATE_BYTES = 1024

Need = tuple[int, int, int]
"""An rtk_need: its kind, a use, and a column, an axis or a word."""


@dataclass(frozen=True)
class Kernel:
    """A plan's kernel, and what the core must know to launch it."""

    name: str
    text: str
    needs: tuple[Need, ...]
    scratch_size: int
    can_fail: bool


def floats_in(plan: Plan) -> set[str]:
    """Which of "f32" and "f64" a plan computes with."""
    return {suffix(step.type) for step in plan.instructions if step.type in (Type.F32, Type.F64)}


def program_text(kernels: Sequence[Kernel]) -> str:
    texts = [kernel.text for kernel in kernels]
    headers = ["plan", "query"] if any("_open(" in text for text in texts) else ["plan"]
    return "\n".join([*(f'#include "core/gpu/{name}.h"' for name in headers), _AGREEMENT, *texts])


class _DeviceRoutine(Routine):
    """Takes from the launch's words what the native one finds by following pointers."""

    def __init__(self, plan: Plan, name: str) -> None:
        self.name = name
        self.needs: dict[Need, int] = {}
        self.constants: list[str] = []
        self.has_effects = any(step.opcode >= Opcode.SPAWN for step in plan.instructions)
        self.has_totals = False
        super().__init__(plan)

    def word(self, kind: int, use: int, index: int = 0) -> str:
        number = self.needs.setdefault((kind, use, index), len(self.needs))
        if number < _DIRECT_WORDS:
            return f"arguments.words[{number}]"
        return f"RTK_AT(rtk_u64, launch->more)[{number - _DIRECT_WORDS}]"

    def pointer(self, type: str, name: str, address: str) -> str:
        return self.declare(f"__global {type} *const", name, f"RTK_AT({type}, {address})")

    def _uniform_expression(self, step: Instruction) -> str | None:
        if step.opcode != Opcode.EXTENT:
            return super()._uniform_expression(step)
        is_space = self.plan.uses[step.immediates[0]].kind == UseKind.SPACE
        word = self.word(lib.RTK_NEED_WRAP if is_space else lib.RTK_NEED_SHAPE, *step.immediates)
        return f"rtk_unpack_{suffix(step.type)}({word})"

    def define_table(self, word: str, name: str, items: str) -> str:
        self.constants.append(f"__constant {word} {self.name}_{name}[] = {items};")
        return f"{self.name}_{name}"

    def entities(self) -> str:
        return self.pointer("rtk_entity", "entities", "launch->entities")

    def column(self, use: int, column: int, type: Type) -> str:
        address = self.word(lib.RTK_NEED_COLUMN, use, column)
        return self.pointer(stored_type(type), f"column{use:d}_{column:d}", address)

    def bits(self, at: int) -> str:
        """Like `packed`, but any NaN stays as it is.

        With AVX-512, PoCL pairs two tests for NaN, and then vectorises nothing across work-items.
        """
        type = self.code[at].type
        is_float = type in (Type.F32, Type.F64)
        return f"rtk_bits_{suffix(type)}({self.value(at)})" if is_float else self.packed(at)

    def keys(self, use: int) -> str:
        return self.pointer("rtk_u64", f"keys{use:d}", self.word(lib.RTK_NEED_KEYS, use))

    def space(self, use: int, is_fixed: bool, dimensions: int) -> str:
        def source(index: int) -> str:
            return self.word(lib.RTK_NEED_SOURCE, use, index)

        axes = range(dimensions)
        members = [
            f"{is_fixed:d}, {dimensions}, {source(_SPACE_COUNT)}, {source(_SPACE_SIDE)}",
            "{" + ", ".join(self.word(lib.RTK_NEED_WRAP, use, axis) for axis in axes) + "}",
            self.keys(use),
            f"RTK_AT(rtk_u64, {source(_SPACE_PLANE)}), RTK_AT(rtk_u64, {source(_SPACE_LAYER)})",
            f"RTK_AT(rtk_u32, {source(_SPACE_EXTENT)})",
            "{" + ", ".join(f"RTK_AT(rtk_u32, {source(_SPACE_AXES + a)})" for a in axes) + "}",
        ]
        return self.declare("const rtk_gpu_space", f"space{use:d}", f"{{{', '.join(members)}}}")

    def inbox(self, use: int) -> str:
        first, count, slots, rows = (
            self.word(lib.RTK_NEED_SOURCE, use, index)
            for index in (_INBOX_FIRST, _INBOX_COUNT, _INBOX_SLOTS, _INBOX_ROWS)
        )
        addressed = self.plan.uses[use].kind == UseKind.EVENTS
        members = f"{first}, {count}, {addressed:d}, {self.keys(use)}"
        members += f", RTK_AT(rtk_u64, {slots}), RTK_AT(rtk_u32, {rows})"
        return self.declare("const rtk_gpu_inbox", f"inbox{use:d}", f"{{{members}}}")

    def array(self, at: int) -> None:
        step = self.code[at]
        length, type = step.immediates[0], stored_type(step.type)
        size = length * size_of(step.type)
        if self._stack_size + size <= _PRIVATE_BYTES:
            self._stack_size += size
            self.prologue[f"v{at}"] = f"{type} v{at}[{length:d}];"
        else:
            self.pointer(type, f"v{at}", f"scratch + {self.scratch_size:d}")
            self.scratch_size += -(-size // 64) * 64

    def total(self, step: Instruction, index: str, value: str) -> str:
        self.has_totals = True
        use, column, length, mode = step.immediates
        kind = f"{TotalMode(mode).name.lower()}_{suffix(self.element_type(step))}"
        name, words = f"total{use:d}_{column:d}", f"RTK_TOTAL_WORDS_{kind}"
        offset = self.word(lib.RTK_NEED_TOTAL, use, column)
        in_total = f"if (!launch->counts) RTK_IN_TOTAL({words}, {offset}"
        if length > 1:
            return f"{in_total} + (size_t){index} * {words}, rtk_total_{kind}(words, {value}))"
        if name not in self.prologue:
            self.prologue[name] = f"rtk_u64 {name}[{words}] = {{0}};"
            self.epilogue.append(f"{in_total}, rtk_total_merge_{kind}(words, {name}))")
        return f"rtk_total_{kind}({name}, {value});"


class _DeviceBody(RowBody):
    routine: _DeviceRoutine

    def field_stores(self) -> list[tuple[Type, str, str]]:
        guard = "if (!launch->counts) " * self.routine.has_effects
        return [(type, guard + place, value) for type, place, value in super().field_stores()]

    def lookup_column(self, use: int, column: int, type: Type, found: str) -> str:
        address = self.routine.word(lib.RTK_NEED_COLUMN, use, column)
        by_table = self.routine.pointer("rtk_u64", f"columns{use:d}_{column:d}", address)
        return f"RTK_AT({stored_type(type)}, {by_table}[{found}.table])"

    def _instruction(self, at: int, step: Instruction) -> None:
        routine = self.routine
        if step.opcode == Opcode.SELECT:
            self.data(at, step)
        elif step.opcode == Opcode.KEY:
            key = f"{routine.keys(step.immediates[0])}[{routine.value(step.operands[0])}]"
            self.define(at, f"rtk_unpack_{suffix(step.type)}({key})")
        elif step.opcode == Opcode.SITE:
            self._site(at, step)
        else:
            super()._instruction(at, step)

    def _site(self, at: int, step: Instruction) -> None:
        routine, use = self.routine, step.immediates[0]
        sizes = ", ".join(routine.word(lib.RTK_NEED_SHAPE, use, axis) for axis in range(3))
        routine.declare("const rtk_i32", f"shape{use:d}[]", f"{{{sizes}}}")
        routine.declare("rtk_u64", "outside", "0")
        grid = f"shape{use:d}, {routine.word(lib.RTK_NEED_EDGES, use)}"
        site = ", ".join("0" if each == NONE else routine.value(each) for each in step.operands)
        self.line(f"const rtk_u32 v{at} = rtk_site_row({grid}, {site}, &outside);")
        self._require(f"v{at} != RTK_NONE", at, "SITE", "outside")

    def find(self, use: int, entity: str, place: str) -> str:
        return f"rtk_gpu_find(memory, launch, {self.routine.keys(use)}, {entity}, &{place})"

    def _each(self, at: int, step: Instruction) -> None:
        routine = self.routine
        use, mode = step.immediates
        operands = [routine.context(Context.ENTITY)]
        if mode == EachMode.ALL:
            walk, source = "mail", routine.inbox(use)
        else:
            walk = "within" if mode == EachMode.WITHIN else "nearest"
            is_fixed = routine.code[step.operands[0]].type == Type.FX
            source = routine.space(use, is_fixed, 2 if step.operands[2] == NONE else 3)
            operands += [f"(rtk_u32){routine.packed(each)}" for each in step.operands[:4]]
            operands += [routine.value(each) for each in step.operands[4:] if each != NONE]
        self.line(f"rtk_{walk} walk{at};")
        self.line(f"rtk_{walk}_open(&{source}, &walk{at}, {', '.join(operands)});")
        following = f"rtk_{walk}_next(&{source}, &walk{at})"
        self._open(at, f"for (rtk_u32 v{at}; (v{at} = {following}) != RTK_NONE;) {{")

    def _end(self, at: int) -> None:
        if self.routine.code[self._scopes[-1]].opcode == Opcode.LOOP:
            self.line("RTK_GIVE_UP_IF_LATE(turns + 1)")
        super()._end(at)

    def _queue(self, at: int, step: Instruction) -> None:
        routine = self.routine
        words = [routine.context(Context.ENTITY), *map(routine.packed, step.operands)]
        stores = [f"words[{number}] = {word};" for number, word in enumerate(words)]
        for line in scope("if (record < records_end)", [f"RTK_RECORD({at});", *stores]):
            self.line(line)
        self.line("record++;")


def emit(plan: Plan, name: str) -> Kernel:
    """The kernel of a parallel plan that the core has verified."""
    routine = _DeviceRoutine(plan, name)
    row = _DeviceBody(routine).lines
    can_fail = any("RTK_REQUIRE(" in line for line in row)
    if routine.has_effects:
        row = ["RTK_OPEN_RECORDS();", *row, "RTK_CLOSE_RECORDS();"]
    if routine.needs_site:
        row.insert(0, "RTK_FIND_SITE();")
    is_ordered = any(use.kind == UseKind.SPACE for use in plan.uses)
    row.insert(0, f"const size_t row = {'RTK_ROW_OF(turn)' if is_ordered else 'turn'};")
    if routine.has_totals or routine.scratch_size:
        rows = scope("RTK_FOR_EACH_TURN(turn)", row)
    else:
        rows = ["const size_t turn = item;", *row]
    shared = [routine.bits(at) for at in routine.uniform if routine.code[at].opcode == Opcode.READ]
    lines = [
        "const rtk_gpu_launch *const launch = &arguments.launch;",
        "const size_t item = get_global_id(0);",
        f"const rtk_u64 scratch = launch->scratch + item * {routine.scratch_size:d};",
        *routine.prologue.values(),
        f"RTK_RETURN_IF_IDLE({can_fail:d}, {' | '.join(['0', *shared])});",
        *rows,
        *routine.epilogue,
    ]
    words = min(max(len(routine.needs), 1), _DIRECT_WORDS)
    text = [
        *routine.constants,
        f"typedef struct {{ rtk_gpu_launch launch; rtk_u64 words[{words}]; }} {name}_arguments;",
        f"__kernel void {name}(__global char *memory, rtk_u32 count, {name}_arguments arguments)",
        *("{", *indented(lines), "}", ""),
    ]
    return Kernel(name, "\n".join(text), tuple(routine.needs), routine.scratch_size, can_fail)
