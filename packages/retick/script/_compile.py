"""Runs the compiler's passes in order."""

from retick._errors import RetickError
from retick._floats import pinned
from retick._schema import real_scalar
from retick._systems import System
from retick.script._assemble import assemble
from retick.script._check import check
from retick.script._lower import lower
from retick.script._plan import Plan, Type
from retick.script._prune import keep_totals, prune
from retick.script._tree import TooLarge


def compile_system(system: System, *, math: str, tick_rate_hz: int) -> Plan:
    """Compiles a system, with the values that its constants have now."""
    if not isinstance(system, System):
        raise RetickError(f"{system!r} is not a script; put @rt.system on a function")
    real = Type(real_scalar(math))
    try:
        # Parsing a decimal literal rounds, as does converting a constant.
        with pinned():
            checked = check(system, real, tick_rate_hz)
            return assemble(keep_totals(checked, prune(lower(checked))))
    except RecursionError:
        problem = "is nested too deeply"
    except TooLarge as error:
        problem = str(error)
    fix = "split it into several systems, or replace repeated code with loops and tables"
    raise system._origin.error(f"system {system.name!r} {problem}", fix)
