"""A plan that loops over neighbours, for a group of nearby rows as the lanes of a vector.

Each row that any lane finds is visited once, with the other lanes masked off, so every lane sees
its own neighbours in their own order. The plan is cut into stages at each loop's ends. A stage is
a loop over the lanes, and values pass between stages through arrays.
"""

import re
from dataclasses import dataclass, field

from retick.native._lanes import LaneBody, Scope
from retick.native._routine import Routine, scope, value_type
from retick.script._plan import Domain, EachMode, Instruction, Opcode, Type

# A wider counter would have to be narrowed in every vector that tests its own bit.
_BY_LANE = "for (int lane = 0; lane < RTK_GROUP_WIDTH; lane++)"


@dataclass
class _Stage:
    lines: list[str] = field(default_factory=list)
    is_vector: bool = True
    loop: int | None = None
    """The EACH whose body this is."""


class GroupBody(LaneBody):
    """Runs `rows[first]` onwards, and sets a bit of `done` for each that is not slow."""

    def __init__(self, routine: Routine) -> None:
        self._stages: list[_Stage] = []
        self._locals: dict[str, tuple[Type, bool, int]] = {}
        """By name: the type, whether it changes, and the stage that declares it."""
        super().__init__(routine, thrifty=False)

    def local(self, type: Type, name: str, value: str, *, changes: bool) -> None:
        self._locals[name] = (type, changes, len(self._stages) - 1)
        super().local(type, name, value, changes=changes)

    def _begin(self, stage: _Stage) -> None:
        self._stages.append(stage)
        self.lines = stage.lines

    def _translate(self) -> None:
        routine = self.routine
        loops = any(step.opcode == Opcode.EACH for step in routine.code)
        self.useful = loops and routine.plan.domain == Domain.ENTITY
        if not self.useful:
            return
        self._begin(_Stage(is_vector=False))
        self.local(Type.U32, "row", "rows[first + lane]", changes=False)
        self.local(Type.BOOL, "slow", "0", changes=True)
        self.load_fields()
        self.line(f"group.slots[lane] = (rtk_u32){routine.entities()}[row];")
        self._begin(_Stage())
        self.useful = all(
            at in routine.uniform or self._instruction(at, step)
            for at, step in enumerate(routine.code)
        )
        self._begin(_Stage(is_vector=False))
        self.line("if (slow) continue;")
        self.line("done |= 1u << lane;")
        for _, place, value in self.field_stores():
            self.line(f"{place} = {value};")
        self.lines = self._joined()

    def _instruction(self, at: int, step: Instruction) -> bool:
        routine, loop = self.routine, self._stages[-1].loop
        match step.opcode:
            case Opcode.EACH:
                is_within = step.immediates[1] == EachMode.WITHIN
                if loop is not None or not is_within or step.operands[3] not in routine.uniform:
                    return False
                self._open_loop(at, step)
            case Opcode.END if self._scopes[-1].opener == loop:
                self._scopes.pop()
                self._begin(_Stage())
            case Opcode.LEAVE if loop is not None and step.immediates[0] <= loop:
                return False  # By itself, a row would be spared the rest of its search.
            case Opcode.TOTAL:
                return False
            case Opcode.KEY:
                self.data(at, step)
            case Opcode.OP if loop is None:
                # An operation that has no vector form holds back only its own stage.
                if not self._operation(at, step):
                    self.data(at, step)
            case Opcode.OP if routine.operation(step).startswith("offset_"):
                self._near(at, step)
            case _:
                return super()._instruction(at, step)
        return True

    def _open_loop(self, at: int, step: Instruction) -> None:
        for axis, operand in enumerate(step.operands[:3]):
            self.line(f"group.points[{axis}][lane] = (rtk_u32){self.routine.packed(operand)};")
        self.line(f"asking[lane] = {' & '.join([*self._guards(), '1'])};")
        self._begin(_Stage(loop=at))
        self.local(Type.BOOL, f"in{at}", "finders >> lane & 1", changes=False)
        self._scopes.append(Scope(at, f"in{at}"))

    def _joined(self) -> list[str]:
        words = [set(re.findall(r"\w+", " ".join(stage.lines))) for stage in self._stages]
        kept = {
            name: local
            for name, local in self._locals.items()
            if any(name in later for later in words[local[2] + 1 :])
        }
        lines = ["rtk_group group;", "rtk_bool asking[RTK_GROUP_LANES];"]
        lines.append("size_t ahead = last;")
        lines.append("const size_t far = rtk_min_u64(last + RTK_GROUP_WIDTH, part->end);")
        lines += [f"{value_type(kept[name][0])} kept_{name}[RTK_GROUP_LANES];" for name in kept]
        for number, stage in enumerate(self._stages):
            loads, stores = [], []
            for name, (type, changes, origin) in kept.items():
                is_loaded = origin < number and name in words[number]
                if is_loaded:
                    loads.append(f"{value_type(type)} {name} = kept_{name}[lane];")
                if origin == number or (is_loaded and changes):
                    stores.append(f"kept_{name}[lane] = {name};")
            by_lane = ["RTK_VECTORISE()"] if stage.is_vector else []
            by_lane += scope(_BY_LANE, loads + stage.lines + stores)
            lines += by_lane if stage.loop is None else self._search(stage.loop, by_lane)
        return lines

    def _search(self, at: int, by_lane: list[str]) -> list[str]:
        step = self.routine.code[at]
        radius = self.routine.packed(step.operands[3])
        found = [f"const rtk_u32 v{at} = group.cursor.rows[i], finders = group.lanes[i];"]
        # The next group's rows are scattered. Fetched all at once, they would wait for each other.
        fetch = [f"__builtin_prefetch({own} + rows[ahead]);" for own in self.routine.own_columns()]
        found += scope("if (ahead < far)", [*fetch, "ahead++;"])
        batch = scope("for (size_t i = 0, n = group.cursor.count; i < n; i++)", found + by_lane)
        at_seam = [line.replace("rtk_offset_", "rtk_seam_offset_") for line in batch]
        if at_seam != batch:
            batch = [*scope("if (group.at_seam)", at_seam), *scope("else", batch)]
        return [
            f"rtk_group_open(&group, 0, (rtk_u32){radius});",
            f"{_BY_LANE} group.waiting |= asking[lane] << lane;",
            *scope(
                f"while (rtk_group_fill(launch->bindings + {step.immediates[0]:d}, &group))", batch
            ),
        ]
