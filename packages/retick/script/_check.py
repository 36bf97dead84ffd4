"""The check pass: a parsed system to a typed tree, with vectors split and functions inlined."""

from __future__ import annotations

from retick._errors import ScriptError
from retick._systems import System
from retick.script._parse import parse
from retick.script._plan import Type
from retick.script._signature import bind_parameters
from retick.script._state import Hints, Retyped, State
from retick.script._statements import check_body
from retick.script._tree import Tree


def check(system: System, real: Type, rate_hz: int) -> Tree:
    """Checks a system.

    What is made only of literals, such as `x = 0`, gets a guessed type. When a later use shows the
    guess to be wrong, the check starts again with that knowledge, so one walk needs no look-ahead.
    """
    scripts = {system.function: parse(system.function, system._origin, f"system {system.name!r}")}
    hints: Hints = {}
    while True:
        state = State(system, real, rate_hz, hints, scripts)
        try:
            domain, order = bind_parameters(state)
            check_body(state)
        except Retyped:
            continue
        except ScriptError as error:
            raise state.postponed or error from None
        if state.postponed:
            raise state.postponed
        types = tuple(state.types.values())
        return Tree(domain, order, tuple(state.uses), types, state.scopes[0], state.place)
