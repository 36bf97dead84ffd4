"""Warns of a resource that scripts read, and that nothing has given a value."""

from retick import _log
from retick._program import Program
from retick._views import view


def warn_of_unset_resources(program: Program) -> None:
    """Call it before the first tick. Only scripts are known well enough to be sure of."""
    if program.core.from_file or not program.plans or len(program.systems) > len(program.plans):
        return
    from retick.script._plan import Opcode, UseKind

    read, written = set(), set(program.written)
    for _, plan in program.plans:
        read |= {use.name for use in plan.uses if use.kind is UseKind.RESOURCE}
        written |= {use.name for use in plan.uses if use.kind is UseKind.TOTAL}
        writes = (step for step in plan.instructions if step.opcode is Opcode.WRITE)
        written |= {plan.uses[step.immediates[0]].name for step in writes}
    for stored in (program.types[name] for name in sorted(read - written)):
        unset = [
            field.name
            for index, field in enumerate(stored.fields)
            if field.default is None and not view(program.core, stored, 0, index).any()
        ]
        if unset:
            fix = f"call world.set_resource({stored.cls.__name__}(...)), or give it a default"
            message = f"{stored.name}.{unset[0]} was never set, so scripts read 0; {fix}"
            _log.emit("warn", "ecs", "resource_unset", message, resource=stored.name)
