"""What one plan's rows share: names, column pointers, and values that no row changes.

Only numbers and checked operation names pass from a plan into the C text.
"""

import re
from collections.abc import Iterable

from retick._errors import RetickError
from retick.script._plan import (
    NONE,
    Context,
    Domain,
    Instruction,
    Opcode,
    Order,
    Plan,
    TotalMode,
    Type,
    UseKind,
)

_OPERATION = re.compile(r"[a-z][a-z0-9_]*")
_SINGLE_ROW = (UseKind.RESOURCE, UseKind.INPUT)
_SITE_AXES = {Context.SITE_X: "site_x", Context.SITE_Y: "site_y", Context.SITE_Z: "site_z"}
_STACK_BYTES = 8192

Column = tuple[int, int]
"""A use, and a column of its type."""


def suffix(type: Type) -> str:
    return Type(type).name.lower()


def value_type(type: Type) -> str:
    return f"rtk_{suffix(type)}"


def stored_type(type: Type) -> str:
    return "unsigned char" if type == Type.BOOL else value_type(type)


def size_of(type: Type) -> int:
    wide = (Type.I64, Type.U64, Type.F64, Type.ENTITY)
    return 1 if type == Type.BOOL else 8 if type in wide else 4


def canonical(type: Type, value: str) -> str:
    return f"rtk_canonical_{suffix(type)}({value})" if type in (Type.F32, Type.F64) else value


def choice(type: Type, condition: str, a: str, b: str) -> str:
    return f"rtk_choose_{suffix(type)}({condition}, {a}, {b})"


def scope(head: str, lines: Iterable[str]) -> list[str]:
    return [f"{head} {{", *indented(lines), "}"]


def indented(lines: Iterable[str]) -> list[str]:
    return ["    " + line for line in lines]


class Routine:
    """The facts about a plan, and the declarations that stand before its loop over rows."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.code = plan.instructions
        self.scratch_size = 0
        self.prologue: dict[str, str] = {}
        self.epilogue: list[str] = []
        self.uniform: dict[int, str] = {}
        """By instruction, the expression of a result that is the same for every row."""
        self.fields: dict[Column, Type] = {}
        """The row's own scalars, which live in locals from its start to its end."""
        self.written: set[Column] = set()
        self.always_written: set[Column] = set()
        self.certain: set[int] = set()
        """The instructions that every row reaches, unless it fails."""
        self.changed = {step.operands[0] for step in self.code if step.opcode == Opcode.SET}
        """The variables that do not keep their first value."""
        self.needs_site = False
        self._stack_size = 0
        self._tables: dict[tuple[Type, tuple[int, ...]], str] = {}
        self._survey()
        self._hoist()

    def _survey(self) -> None:
        uses = self.plan.uses
        # In a sequential plan, a lookup or a grid may reach the very row that is running.
        aliased = {
            use.name
            for use in uses
            if use.kind in (UseKind.LOOKUP, UseKind.GRID) and self.plan.order != Order.PARALLEL
        }
        scopes: list[int] = []
        avoidable: set[int] = set()
        for at, step in enumerate(self.code):
            if not avoidable:
                self.certain.add(at)
            if step.opcode in (Opcode.BLOCK, Opcode.IF, Opcode.LOOP, Opcode.EACH):
                scopes.append(at)
                if step.opcode != Opcode.BLOCK:
                    avoidable.add(at)
            elif step.opcode == Opcode.END:
                avoidable.discard(scopes.pop())
            elif step.opcode == Opcode.LEAVE:
                avoidable.add(step.immediates[0])
            elif step.opcode == Opcode.CONTEXT:
                self.needs_site |= step.immediates[0] in _SITE_AXES
            elif step.opcode in (Opcode.READ, Opcode.WRITE):
                use, column, length = step.immediates
                if uses[use].kind == UseKind.OWN and length == 1 and uses[use].name not in aliased:
                    self.fields[use, column] = self.element_type(step)
                if step.opcode == Opcode.WRITE:
                    self.written.add((use, column))
                    if at in self.certain:
                        self.always_written.add((use, column))

    def _hoist(self) -> None:
        for at, step in enumerate(self.code):
            if step.opcode == Opcode.CONST:
                low, high = step.immediates
                self.uniform[at] = f"rtk_unpack_{suffix(step.type)}({high << 32 | low:#x}u)"
            elif step.opcode == Opcode.TABLE:
                self.uniform[at] = self._table(step)
            elif at not in self.changed and (expression := self._uniform_expression(step)):
                self.uniform[at] = self.declare(
                    f"const {value_type(step.type)}", f"v{at}", expression
                )

    def _uniform_expression(self, step: Instruction) -> str | None:
        match step.opcode:
            case Opcode.OP | Opcode.SELECT | Opcode.VARIABLE:
                if all(operand in self.uniform for operand in step.operands):
                    return self.pure(step)
            case Opcode.CONTEXT if step.immediates[0] == Context.TICK:
                return "(rtk_i64)launch->tick"
            case Opcode.CONTEXT if step.immediates[0] == Context.RANDOM_KEY:
                return "launch->random_key"
            case Opcode.EXTENT:
                use, axis = step.immediates
                if self.plan.uses[use].kind == UseKind.SPACE:
                    wrap = f"launch->bindings[{use:d}].wrap[{axis:d}]"
                    return f"rtk_unpack_{suffix(step.type)}({wrap})"
                if self.plan.uses[use].kind == UseKind.OWN:
                    return f"launch->shape[{axis:d}]"
                return f"launch->bindings[{use:d}].shape[{axis:d}]"
            case Opcode.READ:
                use, column, length = step.immediates
                index = 0 if step.operands[1] == NONE else self.constant(step.operands[1])
                steady = (
                    self.plan.uses[use].kind in _SINGLE_ROW and (use, column) not in self.written
                )
                if steady and index is not None and index < length:
                    return f"{self.column(use, column, step.type)}[{index:d}]"
        return None

    def _table(self, step: Instruction) -> str:
        key = (step.type, step.immediates)
        if key not in self._tables:
            pairs = zip(step.immediates[::2], step.immediates[1::2], strict=True)
            items = [f"{high << 32 | low:#x}u," for low, high in pairs]
            rows = ("\n        " + " ".join(items[at : at + 8]) for at in range(0, len(items), 8))
            word = "rtk_u64" if size_of(step.type) == 8 else "rtk_u32"
            name = f"table{len(self._tables)}"
            self._tables[key] = self.define_table(word, name, "{" + "".join(rows) + "\n    }")
        return self._tables[key]

    def define_table(self, word: str, name: str, items: str) -> str:
        self.declare(f"static const {word}", f"{name}[]", items)
        return name

    def declare(self, type: str, name: str, value: str) -> str:
        """Define `name` before the loop over rows, unless it is there already."""
        self.prologue.setdefault(name, f"{type} {name} = {value};")
        return name

    def value(self, operand: int) -> str:
        return self.uniform.get(operand) or f"v{operand:d}"

    def packed(self, operand: int) -> str:
        if operand == NONE:
            return "0"
        if self.code[operand].type == Type.ROW:
            return self.value(operand)
        return f"rtk_pack_{suffix(self.code[operand].type)}({self.value(operand)})"

    def constant(self, operand: int) -> int | None:
        """The bits of an operand that is a constant."""
        step = self.code[operand]
        return (
            step.immediates[1] << 32 | step.immediates[0] if step.opcode == Opcode.CONST else None
        )

    def element_type(self, step: Instruction) -> Type:
        """The type that an instruction reads, or else that of the value which it takes last."""
        return step.type if step.type != Type.VOID else self.code[step.operands[-1]].type

    def operation(self, step: Instruction) -> str:
        name = self.plan.strings[step.immediates[0]]
        if not _OPERATION.fullmatch(name):
            raise RetickError(f"a plan names no operation by {name!r}", code="malformed_input")
        return name

    def pure(self, step: Instruction) -> str:
        """The expression of an OP, a SELECT or a variable's first value."""
        values = [self.value(operand) for operand in step.operands]
        if step.opcode == Opcode.OP:
            return f"rtk_{self.operation(step)}({', '.join(values)})"
        return "{} ? {} : {}".format(*values) if step.opcode == Opcode.SELECT else values[0]

    def context(self, which: int) -> str:
        """The expression of a CONTEXT that differs by row."""
        if which in _SITE_AXES:
            return _SITE_AXES[Context(which)]
        if self.plan.domain == Domain.ENTITY:
            entities = self.entities()
            return f"{entities}[row]" if which == Context.ENTITY else f"(rtk_u32){entities}[row]"
        is_site = self.plan.domain == Domain.SITE
        return "(rtk_u32)row" if is_site and which == Context.RANDOM_ID else "0"

    def entities(self) -> str:
        return self.declare("const rtk_entity *const", "entities", "launch->entities")

    def own_columns(self) -> list[str]:
        """The columns from which a row loads as it starts."""
        columns = [self.column(*key, type) for key, type in self.fields.items()]
        return [*columns, self.entities()] if self.plan.domain == Domain.ENTITY else columns

    def binding(self, use: int) -> str:
        """A copy of the use's binding, which the compiler knows that no store can change."""
        return self.declare("const rtk_binding", f"use{use:d}", f"launch->bindings[{use:d}]")

    def column(self, use: int, column: int, type: Type) -> str:
        pointer = f"launch->bindings[{use:d}].columns[{column:d}]"
        return self.declare(f"{stored_type(type)} *const", f"column{use:d}_{column:d}", pointer)

    def array(self, at: int) -> None:
        """Make room for a local array: on the stack while that stays small, else in scratch."""
        step = self.code[at]
        length, type = step.immediates[0], stored_type(step.type)
        size = length * size_of(step.type)
        if self._stack_size + size <= _STACK_BYTES:
            self._stack_size += size
            self.prologue[f"v{at}"] = f"{type} v{at}[{length:d}];"
        else:
            start = f"(void *)((char *)part->scratch + {self.scratch_size:d})"
            self.declare(f"{type} *const", f"v{at}", start)
            self.scratch_size += -(-size // 64) * 64

    def total(self, step: Instruction, index: str, value: str) -> str:
        """The statement that takes `value` into a total."""
        use, column, length, mode = step.immediates
        kind = f"{TotalMode(mode).name.lower()}_{suffix(self.element_type(step))}"
        name, words = f"total{use:d}_{column:d}", f"RTK_TOTAL_WORDS_{kind}"
        shared = f"part->totals + launch->bindings[{use:d}].total_offsets[{column:d}]"
        if length > 1:
            self.declare("rtk_u64 *const", name, shared)
            return f"rtk_total_{kind}({name} + (size_t){index} * {words}, {value});"
        if name not in self.prologue:
            self.prologue[name] = f"rtk_u64 {name}[{words}] = {{0}};"
            self.epilogue.append(f"rtk_total_merge_{kind}({shared}, {name});")
        return f"rtk_total_{kind}({name}, {value});"
