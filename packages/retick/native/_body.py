"""The C statements for one row of a plan. They expect `row`, and `site_x` to `site_z` if used."""

from retick.native._routine import Routine, canonical, choice, stored_type, suffix, value_type
from retick.script._plan import NONE, Context, EachMode, Instruction, Opcode, Type, UseKind

_EACH = {
    EachMode.ALL: "RTK_EACH_ALL",
    EachMode.WITHIN: "RTK_EACH_WITHIN",
    EachMode.NEAREST: "RTK_EACH_NEAREST",
}


class Body:
    """The instructions that read the same whether rows run one by one or as a vector's lanes."""

    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        self.lines: list[str] = []
        self.depth = 0

    def assign(self, type: Type, target: str, value: str, variable: int | None = None) -> None:
        """Change a variable, or else one of the row's fields."""
        raise NotImplementedError

    def checked(self, at: int, index: str, length: int) -> str:
        """Return an expression for `index` that is safe to use."""
        raise NotImplementedError

    def line(self, text: str) -> None:
        self.lines.append("    " * self.depth + text)

    def define(self, at: int, expression: str) -> None:
        self.local(self.routine.code[at].type, f"v{at}", expression, changes=False)

    def local(self, type: Type, name: str, value: str, *, changes: bool) -> None:
        self.line(f"{'' if changes else 'const '}{value_type(type)} {name} = {value};")

    def load_fields(self) -> None:
        for (use, column), type in self.routine.fields.items():
            place = f"{self.routine.column(use, column, type)}[row]"
            self.local(type, f"field{use}_{column}", place, changes=True)

    def field_stores(self) -> list[tuple[Type, str, str]]:
        """The type, place and final value of each field that the plan writes."""
        routine, stores = self.routine, []
        for key, type in routine.fields.items():
            if key in routine.written:
                value = "field{}_{}".format(*key)
                value = canonical(type, value) if key in routine.always_written else value
                stores.append((type, f"{routine.column(*key, type)}[row]", value))
        return stores

    def index(self, at: int, operand: int, length: int) -> str:
        constant = 0 if operand == NONE else self.routine.constant(operand)
        if constant is not None and constant < length:
            return f"{constant:d}"
        return self.checked(at, self.routine.value(operand), length)

    def element(self, at: int, step: Instruction) -> str:
        """The place in an array or a table that a GET or a PUT names."""
        array = self.routine.code[step.operands[0]]
        length = array.immediates[0] if array.opcode == Opcode.ARRAY else len(array.immediates) // 2
        return f"{self.routine.value(step.operands[0])}[{self.index(at, step.operands[1], length)}]"

    def place(self, at: int, step: Instruction) -> str:
        """The place that a READ or a WRITE names."""
        routine = self.routine
        use, column, length = step.immediates
        index = self.index(at, step.operands[1], length)
        if (use, column) in routine.fields:
            return f"field{use}_{column}"
        kind, type = routine.plan.uses[use].kind, routine.element_type(step)
        if kind == UseKind.LOOKUP:
            found = routine.value(step.operands[0])
            pointer, row = self.lookup_column(use, column, type, found), f"{found}.row"
        elif kind in (UseKind.RESOURCE, UseKind.INPUT):
            return f"{routine.column(use, column, type)}[{index}]"
        else:
            pointer = routine.column(use, column, type)
            row = "row" if kind == UseKind.OWN else routine.value(step.operands[0])
        return (
            f"{pointer}[{row}]"
            if length == 1
            else f"{pointer}[(size_t){row} * {length:d} + {index}]"
        )

    def lookup_column(self, use: int, column: int, type: Type, found: str) -> str:
        binding = self.routine.binding(use)
        number = f"(size_t){found}.table * {binding}.column_count + {column:d}"
        return f"(({stored_type(type)} *){binding}.columns[{number}])"

    def data(self, at: int, step: Instruction) -> None:
        """Emit an instruction that computes or moves a value."""
        routine = self.routine
        match step.opcode:
            case Opcode.OP | Opcode.SELECT:
                self.define(at, routine.pure(step))
            case Opcode.CONTEXT:
                self.define(at, routine.context(step.immediates[0]))
            case Opcode.VARIABLE:
                self.local(step.type, f"v{at}", routine.pure(step), changes=True)
            case Opcode.SET:
                variable, value = step.operands
                type = routine.element_type(step)
                self.assign(type, routine.value(variable), routine.value(value), variable)
            case Opcode.GET if routine.code[step.operands[0]].opcode == Opcode.TABLE:
                self.define(at, f"rtk_unpack_{suffix(step.type)}({self.element(at, step)})")
            case Opcode.GET:
                self.define(at, self.element(at, step))
            case Opcode.KEY:
                keys, row = routine.binding(step.immediates[0]), routine.value(step.operands[0])
                self.define(at, f"rtk_unpack_{suffix(step.type)}({keys}.keys[{row}])")
            case Opcode.READ:
                self.define(at, self.place(at, step))
            case Opcode.WRITE:
                key, text = step.immediates[:2], routine.value(step.operands[2])
                # A field that is always written is made canonical once, as it is stored.
                if key not in routine.fields or key not in routine.always_written:
                    text = canonical(routine.element_type(step), text)
                self.assign(routine.element_type(step), self.place(at, step), text)
            case _:
                raise AssertionError(f"no C for {step.opcode!r}")


class RowBody(Body):
    """Every instruction, for one row at a time. A failure jumps to `row_end`, with `failed` set."""

    def __init__(self, routine: Routine) -> None:
        super().__init__(routine)
        self._scopes: list[int] = []
        self._left = {s.immediates[0] for s in routine.code if s.opcode == Opcode.LEAVE}
        self.load_fields()
        if any(step.opcode == Opcode.LOOP for step in routine.code):
            self.line("rtk_u32 turns = 0;")
        for at, step in enumerate(routine.code):
            if at not in routine.uniform:
                self._instruction(at, step)
        self.line("row_end:;")
        for _, place, value in self.field_stores():
            self.line(f"{place} = {value};")

    def assign(self, type: Type, target: str, value: str, variable: int | None = None) -> None:
        self.line(f"{target} = {value};")

    def checked(self, at: int, index: str, length: int) -> str:
        self._require(f"(rtk_u32){index} < {length:d}u", at, "INDEX", f"(rtk_u32){index}")
        return index

    def _require(self, condition: str, at: int, fault: str, value: str = "0") -> None:
        self.line(f"RTK_REQUIRE({condition}, {at}, RTK_FAULT_{fault}, {value});")

    def _open(self, at: int, text: str) -> None:
        self.line(text)
        self._scopes.append(at)
        self.depth += 1

    def _instruction(self, at: int, step: Instruction) -> None:
        routine = self.routine
        values = [routine.value(operand) if operand != NONE else "0" for operand in step.operands]
        match step.opcode:
            case Opcode.ARRAY:
                routine.array(at)
                self.line("RTK_VECTORISE()")
                self.line(
                    f"for (size_t i = 0; i < {step.immediates[0]:d}; i++) v{at}[i] = {values[0]};"
                )
            case Opcode.SELECT if any(routine.code[s].opcode == Opcode.EACH for s in self._scopes):
                # What differs from one neighbour to the next cannot be predicted.
                self.define(at, choice(step.type, *values))
            case Opcode.PUT:
                self.line(f"{self.element(at, step)} = {values[2]};")
            case Opcode.HAS | Opcode.FIND:
                self._find(at, step, values[0])
            case Opcode.SITE:
                grid = routine.binding(step.immediates[0])
                routine.declare("uint64_t", "outside", "0")
                self.line(
                    f"const rtk_u32 v{at} = rtk_site(&{grid}, {', '.join(values)}, &outside);"
                )
                self._require(f"v{at} != RTK_NONE", at, "SITE", "outside")
            case Opcode.BLOCK:
                self._open(at, "{")
            case Opcode.LOOP:
                self._open(at, "for (;;) {")
            case Opcode.EACH:
                self._each(at, step)
            case Opcode.IF:
                self._open(at, f"if ({values[0]}) {{")
            case Opcode.ELSE:
                self.depth -= 1
                self._open(self._scopes.pop(), "} else {")
            case Opcode.END:
                self._end(at)
            case Opcode.LEAVE:
                jump = f"goto after{step.immediates[0]:d};"
                self.line(jump if step.operands[0] == NONE else f"if ({values[0]}) {jump}")
            case Opcode.CHECK:
                self._require(values[0], at, "CHECK")
            case Opcode.TOTAL:
                index = self.index(at, step.operands[0], step.immediates[2])
                self.line(routine.total(step, index, values[1]))
            case effect if effect >= Opcode.SPAWN:
                self._queue(at, step)
            case _:
                self.data(at, step)

    def find(self, use: int, entity: str, place: str) -> str:
        """The expression that says whether a lookup has `entity`, and if so sets `place`."""
        world = self.routine.declare("const rtk_launch", "world", "*launch")
        return f"rtk_find(&{world}, &{self.routine.binding(use)}, {entity}, &{place})"

    def _find(self, at: int, step: Instruction, entity: str) -> None:
        place = f"v{at}" if step.opcode == Opcode.FIND else f"place{at}"
        found = self.find(step.immediates[0], entity, place)
        self.line(f"rtk_location {place};")
        if step.opcode == Opcode.FIND:
            self._require(found, at, "MISSING", entity)
        else:
            self.define(at, found)

    def _each(self, at: int, step: Instruction) -> None:
        routine = self.routine
        use, mode = step.immediates
        # One cursor serves all the loops at a depth, which bounds the stack.
        cursor = f"cursor{len(self._scopes)}"
        routine.prologue[cursor] = f"rtk_cursor {cursor};"
        operands = (*step.operands, *[NONE] * 5)[:5]
        reals = ", ".join(f"(rtk_u32){routine.packed(operand)}" for operand in operands[:4])
        limit = "0" if operands[4] == NONE else routine.value(operands[4])
        caller = routine.context(Context.ENTITY)
        self.line(
            f"rtk_cursor_open(&{cursor}, {_EACH[EachMode(mode)]}, {caller}, {reals}, {limit});"
        )
        fill = f"rtk_cursor_fill(launch->bindings + {use:d}, &{cursor})"
        self.line(f"for (rtk_u32 n{at}; (n{at} = {fill}) != 0;)")
        self._open(at, f"for (size_t i{at} = 0; i{at} < n{at}; i{at}++) {{")
        self.line(f"const rtk_u32 v{at} = {cursor}.rows[i{at}];")

    def _end(self, at: int) -> None:
        opener = self._scopes.pop()
        if self.routine.code[opener].opcode == Opcode.LOOP:
            self._require("++turns < RTK_ITERATION_LIMIT", at, "ITERATIONS")
        self.depth -= 1
        self.line(f"}} after{opener}:;" if opener in self._left else "}")

    def _queue(self, at: int, step: Instruction) -> None:
        self.line(f"RTK_QUEUE(record{at}, {at}, {len(step.operands)});")
        for number, operand in enumerate(step.operands):
            self.line(f"record{at}[{number}] = {self.routine.packed(operand)};")
