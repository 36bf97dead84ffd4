"""Keeps Python's picture of the systems in step with a core that has exchanged them."""

import copy
from collections.abc import Iterable

from retick._backends import Backend
from retick._ffi import ffi, lib
from retick._host import Caller
from retick._program import Program
from retick._reflect import _adopt_system
from retick._systems import HostSystem, System


def callers_for(program: Program, systems: Iterable[System | HostSystem]) -> dict[str, Caller]:
    """What would call those of the systems that are host systems with code, by name."""
    hosted = (each for each in systems if isinstance(each, HostSystem) and each.function)
    return {each.name: Caller(program, each) for each in hosted}


def rehearse(backend: Backend, program: Program, source: Program) -> None:
    """Compile the source's plans, so that a back end refuses them while the old ones still run."""
    trial, future = copy.copy(backend), copy.copy(program)
    future.plans = source.plans
    trial.forget()
    trial.compile(future)


def catch_up(program: Program, callers: dict[str, Caller]) -> None:
    """Read the systems back. A host system without one of `callers` keeps its namesake's code."""
    callers = callers_for(program, program.systems) | callers
    program.systems, program.plans, handles = [], [], []
    for number in range(lib.rtk_system_count(program.core.pointer)):
        _adopt_system(program, number)
    for place, system in enumerate(program.systems):
        if isinstance(system, HostSystem) and system.name in callers:
            caller, name = callers[system.name], system.name.encode()
            handles.append(ffi.new_handle(caller))
            lib.rtk_system_attach(program.core.pointer, name, lib.run_host_system, handles[-1])
            program.systems[place] = caller._system
    program._handles = handles
