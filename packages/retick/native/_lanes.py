"""A parallel plan without branches, so that a C compiler can run rows as the lanes of a vector.

Both sides of every branch are computed, and assignments choose between them. A row that reaches
something which has no such form, or would fail, sets `slow` and keeps its fields as they were:
the frame then runs it again from its start, through a more general body.
"""

from dataclasses import dataclass

from retick.native._body import Body
from retick.native._routine import Routine, canonical, choice, value_type
from retick.native._stencils import first_site
from retick.script._plan import NONE, Context, Domain, Instruction, Opcode, Order, Type, UseKind

# Beyond this, compiling the plan twice costs more than it is likely to gain.
_MOST_INSTRUCTIONS = 3000
_MOST_TOTALS = 16
# Of a row's own arrays. An index that varies costs a choice for each element.
_MOST_ELEMENTS = 32
_LONGEST_INDEXED = 8

_OPENERS = (Opcode.BLOCK, Opcode.IF, Opcode.LOOP, Opcode.EACH)
_PLAIN = (Opcode.CONTEXT, Opcode.VARIABLE, Opcode.SET, Opcode.GET)

# These hold a loop, a call, an integer division or a 128-bit product.
_SCALAR_FAMILIES = ("floordiv_", "mod_", "pow_i", "pow_u", "ratio_")
_SCALAR = (*_SCALAR_FAMILIES, "offset_fx", "integers_i64", "integers_u64")
# Compilers turn these into multiplications when the divisor is a constant.
_BY_CONSTANT = ("floordiv_i32", "floordiv_u32", "mod_i32", "mod_u32", "mod_fx")
# Each of these has `rtk_<family>_near_<type>`, which is good where `…_is_near_…` holds.
_NEAR = ("mod_f32", "sin_fx", "cos_fx", "normalize2_fx", "normalize3_fx")
# Each of these has `rtk_<family>_wide_<type>`, which is good everywhere.
_WIDE = ("floordiv_i32", "mod_i32", "mod_fx")
# Each of these costs more than all the rest of a typical system.
_COSTLY = ("random_bits", "normal_", "sin_", "cos_", "tan_", "atan2_", "exp_", "log_", "pow_")


@dataclass
class Scope:
    opener: int
    guard: str | None = None
    """What is true for the rows that run here, given that they run in the scope outside."""


def _element(key: tuple[int, int, int]) -> str:
    return "element{}_{}_{}".format(*key)


class LaneBody(Body):
    """Expects `lane`, the row's place in its block, and `slow`. Check `useful` before use.

    A thrifty body also takes a row for slow if it reaches a costly operation that other rows may
    avoid. The other kind follows it, so its `slow` may be set from the start.
    """

    def __init__(self, routine: Routine, *, thrifty: bool) -> None:
        super().__init__(routine)
        self.has_slow_rows = not thrifty
        self.has_saved_work = False
        self._thrifty = thrifty
        self.buffers: list[str] = []
        """Declarations of arrays by lane."""
        self.totals: list[str] = []
        """Statements to run for each lane that is not slow, once the block is done."""
        self.sites: dict[int, str] = {}
        """Statements to run before the block, which may shorten it."""
        self._elements: dict[tuple[int, int, int], tuple[Type, str]] = {}
        """By use, column and index, the type and place of what lives in locals as fields do."""
        self._written: set[tuple[int, int, int]] = set()
        self._scopes: list[Scope] = []
        self._depths: dict[int, int] = {}
        self._left = {s.immediates[0] for s in routine.code if s.opcode == Opcode.LEAVE}
        plan = routine.plan
        self.useful = (
            plan.order == Order.PARALLEL
            and plan.domain != Domain.ONCE
            and len(routine.code) <= _MOST_INSTRUCTIONS
        )
        if self.useful:
            self._translate()

    def _translate(self) -> None:
        routine = self.routine
        self.useful = all(use.kind != UseKind.SPACE for use in routine.plan.uses)
        self.load_fields()
        at = 0
        while at < len(routine.code) and self.useful:
            if at in routine.uniform or self._instruction(at, routine.code[at]):
                at += 1
            else:
                self.useful = at not in routine.certain
                self._slow_if("1")
                at = self._scope_end(at)
        for type, place, value in self.field_stores():
            chosen = choice(type, "slow", place, value) if self.has_slow_rows else value
            self.line(f"{place} = {chosen};")

    def _indices(self, step: Instruction) -> list[int]:
        """The elements that a READ or a WRITE may reach, or none if it is no use to hold them."""
        operand, length = step.operands[1], step.immediates[2]
        index = 0 if operand == NONE else self.routine.constant(operand)
        if index is not None and index < length:
            return [index]
        return list(range(length)) if length <= _LONGEST_INDEXED else []

    def _is_own_array(self, step: Instruction) -> bool:
        return (
            step.opcode in (Opcode.READ, Opcode.WRITE)
            and self.routine.plan.uses[step.immediates[0]].kind == UseKind.OWN
            and step.immediates[:2] not in self.routine.fields
        )

    def load_fields(self) -> None:
        super().load_fields()
        for step in filter(self._is_own_array, self.routine.code):
            (use, column, length), type = step.immediates, self.routine.element_type(step)
            for index in self._indices(step):
                key = (use, column, index)
                if key not in self._elements and len(self._elements) < _MOST_ELEMENTS:
                    pointer = self.routine.column(use, column, type)
                    place = f"{pointer}[(size_t)row * {length:d} + {index:d}]"
                    self._elements[key] = (type, place)
                    self.local(type, _element(key), place, changes=True)

    def field_stores(self) -> list[tuple[Type, str, str]]:
        elements = [(*self._elements[key], _element(key)) for key in sorted(self._written)]
        return super().field_stores() + elements

    def _own_array(self, at: int, step: Instruction) -> bool:
        use, column, length = step.immediates
        keys = [(use, column, index) for index in self._indices(step)]
        if not keys or any(key not in self._elements for key in keys):
            return False
        type, index = self.routine.element_type(step), self.index(at, step.operands[1], length)
        if step.opcode == Opcode.READ:
            value = _element(keys[0])
            for key in keys[1:]:
                value = choice(type, f"{index} == {key[2]:d}", _element(key), value)
            self.define(at, value)
            return True
        self._written.update(keys)
        value = canonical(type, self.routine.value(step.operands[2]))
        for key in keys:
            name = _element(key)
            chosen = choice(type, f"{index} == {key[2]:d}", value, name) if keys[1:] else value
            self.assign(type, name, chosen)
        return True

    def _site(self, at: int, step: Instruction) -> bool:
        if (first := first_site(self.routine, step)) is None:
            return False
        grid = self.routine.binding(step.immediates[0])
        found = f"rtk_sites_along(&{grid}, {', '.join(first)}, &count)"
        self.sites[at] = f"const rtk_u32 site{at} = {found};"
        self._slow_if(f"(site{at} == RTK_NONE)")
        self.line(f"const size_t v{at} = (size_t)(site{at} + (site{at} == RTK_NONE)) + lane;")
        return True

    def _is_own_entity(self, operand: int) -> bool:
        step = self.routine.code[operand]
        is_entity = step.opcode == Opcode.CONTEXT and step.immediates[0] == Context.ENTITY
        return is_entity and self.routine.plan.domain == Domain.ENTITY

    def _scope_end(self, at: int) -> int:
        depth = 0
        for end in range(at, len(self.routine.code)):
            opcode = self.routine.code[end].opcode
            if depth == 0 and opcode in (Opcode.END, Opcode.ELSE):
                return end
            depth += (opcode in _OPENERS) - (opcode == Opcode.END)
        return len(self.routine.code)

    def _guards(self, depth: int = 0) -> list[str]:
        return [scope.guard for scope in self._scopes[depth:] if scope.guard]

    def _slow_if(self, condition: str) -> None:
        self.has_slow_rows = True
        self.line(f"slow |= {' & '.join([*self._guards(), condition])};")

    def assign(self, type: Type, target: str, value: str, variable: int | None = None) -> None:
        # Rows that skip a variable's declaration never read it, so outer guards do not matter.
        guards = self._guards(0 if variable is None else self._depths[variable])
        chosen = choice(type, " & ".join(guards), value, target) if guards else value
        self.line(f"{target} = {chosen};")

    def checked(self, at: int, index: str, length: int) -> str:
        self._slow_if(f"((rtk_u32){index} >= {length:d}u)")
        return f"(rtk_i32)rtk_min_u32((rtk_u32){index}, {length - 1:d}u)"

    def _instruction(self, at: int, step: Instruction) -> bool:
        """Emit an instruction, or return False if it has no form without branches."""
        routine = self.routine
        match step.opcode:
            case Opcode.OP:
                return self._operation(at, step)
            case Opcode.SELECT:
                self.define(at, choice(step.type, *map(routine.value, step.operands)))
            case Opcode.READ | Opcode.WRITE:
                if self._is_own_array(step):
                    return self._own_array(at, step)
                self.data(at, step)
            case Opcode.SITE:
                return self._site(at, step)
            case Opcode.HAS if self._is_own_entity(step.operands[0]):
                # All the rows of a launch are in one table, and so have the same components.
                lookup = f"launch->bindings + {step.immediates[0]:d}"
                find = f"rtk_find(launch, {lookup}, launch->entities[0], &(rtk_location){{0, 0}})"
                found = f"part->begin < part->end && {find}"
                self.define(at, routine.declare("const rtk_bool", f"has{at}", found))
            case Opcode.BLOCK:
                self._scopes.append(Scope(at))
                if at in self._left:
                    self.local(Type.BOOL, f"in{at}", "1", changes=True)
            case Opcode.IF:
                self.local(Type.BOOL, f"in{at}", routine.value(step.operands[0]), changes=False)
                self._scopes.append(Scope(at, f"in{at}"))
            case Opcode.ELSE:
                self._scopes[-1].guard = f"(in{self._scopes[-1].opener} ^ 1)"
            case Opcode.END:
                self._scopes.pop()
            case Opcode.LEAVE:
                self._leave(step.immediates[0], step.operands[0])
            case Opcode.CHECK:
                self._slow_if(f"({routine.value(step.operands[0])} ^ 1)")
            case Opcode.TOTAL if len(self.totals) < _MOST_TOTALS:
                self._total(at, step)
            case plain if plain in _PLAIN:
                self._depths[at] = len(self._scopes)
                self.data(at, step)
            case _:
                return False
        return True

    def _operation(self, at: int, step: Instruction) -> bool:
        routine = self.routine
        name = routine.operation(step)
        if self._thrifty and name.startswith(_COSTLY) and at not in routine.certain:
            self.has_saved_work |= not name.startswith(_SCALAR)
            return False
        by_constant = name in _BY_CONSTANT and routine.constant(step.operands[1]) is not None
        if name in _NEAR:
            self._near(at, step)
        elif name in _WIDE and not by_constant:
            family, _, type = name.rpartition("_")
            values = ", ".join(map(routine.value, step.operands))
            self.define(at, f"rtk_{family}_wide_{type}({values})")
        elif by_constant or not name.startswith(_SCALAR):
            self.data(at, step)
        else:
            return False
        return True

    def _near(self, at: int, step: Instruction) -> None:
        family, _, type = self.routine.operation(step).rpartition("_")
        values = ", ".join(map(self.routine.value, step.operands))
        self._slow_if(f"(rtk_{family}_is_near_{type}({values}) ^ 1)")
        self.define(at, f"rtk_{family}_near_{type}({values})")

    def _leave(self, block: int, condition: int) -> None:
        depth = [scope.opener for scope in self._scopes].index(block)
        leaves = [
            *self._guards(depth + 1),
            "1" if condition == NONE else self.routine.value(condition),
        ]
        self.line(f"in{block} &= ({' & '.join(leaves)}) ^ 1;")
        self._scopes[depth].guard = f"in{block}"

    def _total(self, at: int, step: Instruction) -> None:
        def kept(type: str, name: str, value: str) -> str:
            self.buffers.append(f"{type} {name}{at}[RTK_BLOCK_ROWS];")
            self.line(f"{name}{at}[lane] = {value};")
            return f"{name}{at}[lane]"

        routine = self.routine
        index = self.index(at, step.operands[0], step.immediates[2])
        index = index if index.isdigit() else kept("rtk_i32", "keys", index)
        term = routine.uniform.get(step.operands[1]) or kept(
            value_type(routine.element_type(step)), "terms", routine.value(step.operands[1])
        )
        statement = routine.total(step, index, term)
        if guards := self._guards():
            statement = f"if ({kept('rtk_bool', 'counts', ' & '.join(guards))}) {statement}"
        self.totals.append(statement)
