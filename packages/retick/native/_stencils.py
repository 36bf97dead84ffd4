"""Sites at a fixed shift from a row's own, which neighbouring rows find side by side in memory."""

from retick.native._routine import Routine
from retick.script._plan import NONE, Context, Instruction, Opcode

_AT_FIRST_LANE = {Context.SITE_X: "first_x", Context.SITE_Y: "site_y", Context.SITE_Z: "site_z"}


def first_site(routine: Routine, step: Instruction) -> list[str] | None:
    """A SITE's coordinates for a block's first lane, if each later lane's is the next along x."""
    found = [_coordinate(routine, operand) for operand in step.operands]
    if [each and each[1] for each in found] != [1, 0, 0]:
        return None
    return [each[0] for each in found if each]


def _coordinate(routine: Routine, at: int, depth: int = 8) -> tuple[str, int] | None:
    """An integer's value for the first lane, and how much it grows from one lane to the next."""
    if at == NONE or at in routine.uniform:
        return routine.uniform.get(at, "0"), 0
    step = routine.code[at]
    if step.opcode == Opcode.CONTEXT and step.immediates[0] in _AT_FIRST_LANE:
        which = Context(step.immediates[0])
        return _AT_FIRST_LANE[which], int(which == Context.SITE_X)
    if depth == 0:
        return None
    if step.opcode == Opcode.VARIABLE and at not in routine.changed:
        return _coordinate(routine, step.operands[0], depth - 1)
    if step.opcode == Opcode.OP and (name := routine.operation(step)) in ("add_i32", "sub_i32"):
        a, b = (_coordinate(routine, operand, depth - 1) for operand in step.operands)
        if a and b:
            return f"rtk_{name}({a[0]}, {b[0]})", a[1] + b[1] if name == "add_i32" else a[1] - b[1]
    return None
